//! Memory that remembers who last used each element.

use super::RUBBISH;
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::shader::{BufferLayout, Source};

/// What is wrong with a shader.
pub type Flaw = String;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write,
    Atomic,
}

/// One access, by a unit of a team in the stretch between two barriers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Visit {
    pub team: u32,
    pub unit: u32,
    pub stretch: u32,
}

/// The unit of a [`Visit`] that stands for several.
const SEVERAL: u32 = u32::MAX;

pub struct Region {
    pub bytes: Vec<u8>,
    ty: ElementType,
    /// For each element, the latest visit of each [`Kind`]. Empty if it is not watched.
    visits: Vec<[Option<Visit>; 3]>,
    /// Scatters may collide in an argument.
    allows_collisions: bool,
}

impl Region {
    pub fn buffer(bytes: Vec<u8>, BufferLayout { source, ty, written, .. }: BufferLayout) -> Self {
        let is_watched = written && !matches!(source, Source::Claims | Source::Records);
        let visits = vec![[None; 3]; if is_watched { bytes.len() / ty.size() } else { 0 }];
        Self { bytes, ty, visits, allows_collisions: matches!(source, Source::View(_)) }
    }

    pub fn array(ty: ElementType, len: usize, is_watched: bool) -> Self {
        let visits = vec![[None; 3]; if is_watched { len } else { 0 }];
        Self { bytes: vec![RUBBISH; len * ty.size()], ty, visits, allows_collisions: false }
    }

    /// Sets the first elements, and forgets all visits.
    pub fn replace(&mut self, elements: &[Scalar]) {
        let size = self.ty.size();
        for (bytes, element) in self.bytes.chunks_mut(size).zip(elements) {
            bytes.copy_from_slice(&element.raw.to_le_bytes()[..size]);
        }
        self.visits.fill([None; 3]);
    }

    /// Gives the element at `index`, and replaces it with what `change` gives.
    pub fn access(
        &mut self,
        index: u64,
        (kind, visit): (Kind, Visit),
        change: impl FnOnce(Scalar) -> Scalar,
    ) -> Result<Scalar, Flaw> {
        let (len, size) = (self.bytes.len() / self.ty.size(), self.ty.size());
        if index >= len as u64 {
            return Err(format!("unit {} uses element {index} of {len}", visit.unit));
        }
        let bytes = &mut self.bytes[index as usize * size..][..size];
        let old = decode(self.ty, bytes);
        let new = change(old);
        if new.ty != self.ty {
            return Err(format!("a `{}` is stored among `{}`s", new.ty, self.ty));
        }
        bytes.copy_from_slice(&new.raw.to_le_bytes()[..size]);

        let Some(visits) = self.visits.get_mut(index as usize) else { return Ok(old) };
        let is_unordered = |other: Visit| {
            (other.team, other.stretch) == (visit.team, visit.stretch) && other.unit != visit.unit
        };
        let may_repeat = kind != Kind::Write || new == old || self.allows_collisions;
        for (other, earlier) in visits.iter().enumerate() {
            if earlier.is_some_and(is_unordered) && !(other == kind as usize && may_repeat) {
                let unit = visit.unit;
                return Err(format!(
                    "unit {unit} and another use element {index} with no barrier between"
                ));
            }
        }
        let latest = &mut visits[kind as usize];
        *latest = Some(if latest.is_some_and(is_unordered) {
            Visit { unit: SEVERAL, ..visit }
        } else {
            visit
        });
        Ok(old)
    }
}

pub fn decode(ty: ElementType, bytes: &[u8]) -> Scalar {
    let mut raw = [0; 8];
    raw[..ty.size()].copy_from_slice(&bytes[..ty.size()]);
    Scalar { ty, raw: u64::from_le_bytes(raw) }
}
