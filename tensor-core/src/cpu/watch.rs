//! The reference form's race detector, for loops that the race proof does not cover.

use std::collections::HashMap;

use super::{Context, Write};
use crate::fault::{Cause, Fault, Site};
use crate::program::Atomic;

/// One entry for each watched loop that is running, the outermost first.
#[derive(Default)]
pub struct Detector(Vec<Watched>);

#[derive(Default)]
struct Watched {
    iteration: usize,
    /// By address, the first use of each kind.
    uses: HashMap<usize, Vec<Use>>,
}

struct Use {
    kind: Kind,
    iteration: usize,
    site: &'static Site,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Write,
    Atomic(Atomic),
}

impl Watched {
    /// Gives the site of an earlier iteration's use that conflicts with this one.
    fn add(&mut self, address: usize, kind: Kind, site: &'static Site) -> Option<&'static Site> {
        let (iteration, uses) = (self.iteration, self.uses.entry(address).or_default());
        let conflicts = |other: &&Use| {
            other.iteration != iteration && (other.kind != kind || kind == Kind::Write)
        };
        let conflict = uses.iter().find(conflicts).map(|other| other.site);
        if uses.iter().all(|other| other.kind != kind) {
            uses.push(Use { kind, iteration, site });
        }
        conflict
    }
}

impl Context {
    pub fn begin_watch(&self) {
        self.detector.borrow_mut().0.push(Watched::default());
    }

    pub fn watch_next_iteration(&self) {
        if let Some(innermost) = self.detector.borrow_mut().0.last_mut() {
            innermost.iteration += 1;
        }
    }

    pub fn end_watch(&self) {
        self.detector.borrow_mut().0.pop();
    }

    /// Notes a read or a write of an element that the innermost `loops` watched loops share.
    #[inline]
    pub fn watch<T: crate::Value>(
        &self,
        element: *const T,
        write: Option<Write>,
        loops: usize,
        index: &[usize],
        site: &'static Site,
    ) -> Option<()> {
        if self.detector.borrow().0.is_empty() || size_of::<T>() == 0 {
            return Some(());
        }
        if !T::__PACKING.is_scalar {
            return self.watch_local(element, write, loops, index, site);
        }
        self.note(element.addr(), write, loops, index, site)
    }

    /// As `watch` for a local variable, which may be used both whole and in parts.
    pub fn watch_local<T>(
        &self,
        part: *const T,
        write: Option<Write>,
        loops: usize,
        index: &[usize],
        site: &'static Site,
    ) -> Option<()> {
        (0..size_of::<T>())
            .try_for_each(|byte| self.note(part.addr() + byte, write, loops, index, site))
    }

    #[inline(never)]
    fn note(
        &self,
        address: usize,
        write: Option<Write>,
        loops: usize,
        index: &[usize],
        site: &'static Site,
    ) -> Option<()> {
        let kind = write.map_or(Kind::Read, |how| how.atomic().map_or(Kind::Write, Kind::Atomic));
        let mut detector = self.detector.borrow_mut();
        let mut watched = detector.0.iter_mut().rev().take(loops);
        let Some(other) = watched.find_map(|it| it.add(address, kind, site)) else {
            return Some(());
        };
        self.raise(Fault { site, cause: Cause::Conflict { index: index.to_vec(), other } });
        None
    }
}
