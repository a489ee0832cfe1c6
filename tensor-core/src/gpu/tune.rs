//! Chooses among the candidates for a kernel's constants, by timing them on this device.

use std::any::TypeId;
use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::device::Context;
use super::host::{self, Key};
use super::{Binding, Candidate, Gpu, transfer};
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::plan::Plan;
use crate::gpu_driver::disk::Entry;
use crate::gpu_driver::sync::lock;
use crate::switch::{is_set, is_zero};
use crate::{Error, ErrorKind};

/// A candidate is timed this often, or until it has taken this long.
const MOST_RUNS: usize = 5;
const ENOUGH: Duration = Duration::from_millis(20);
/// A later candidate must take less than this share of the best time, so that noise picks none.
const CLEARLY_FASTER: f64 = 0.97;

thread_local! {
    static FORCED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Lets tests reach candidates that would lose. Positions past the last count from the first.
pub fn with_candidate<R>(position: usize, calls: impl FnOnce() -> R) -> R {
    let before = FORCED.replace(Some(position));
    let result = calls();
    FORCED.set(before);
    result
}

/// A kernel, and a size class: arguments for which the same candidate is likely to win.
type Case = (TypeId, Vec<u8>);

/// What one device has chosen.
#[derive(Default)]
pub struct Choices {
    known: Mutex<HashMap<Case, usize>>,
    /// Two threads that timed at once would measure each other.
    turn: Mutex<()>,
}

/// Runs a kernel and gives its results. There is at least one candidate.
pub fn launch(
    gpu: Gpu,
    kernel: &'static str,
    candidates: &[Candidate],
    scalars: &[Scalar],
    views: &[Binding<'_>],
) -> Result<Vec<Scalar>, Error> {
    let contest = Contest { gpu, context: gpu.context()?, kernel, candidates, scalars, views };
    if candidates.len() == 1 {
        return host::call(gpu, &contest.plan(0), scalars, views);
    }
    let chosen = FORCED.get().map_or_else(|| contest.choose(), |it| it % candidates.len());
    let mut refusal = None;
    for position in [chosen].into_iter().chain((0..candidates.len()).filter(|&it| it != chosen)) {
        let started = host::start(gpu, &contest.plan(position), scalars, views)?;
        match &started.outcome {
            Err(error) if error.kind() == ErrorKind::Limit && !started.has_written => {
                refusal.get_or_insert(error.clone());
            }
            _ => return started.finish(contest.context),
        }
    }
    Err(refusal.expect("there is a candidate"))
}

struct Contest<'a> {
    gpu: Gpu,
    context: &'a Context,
    kernel: &'static str,
    candidates: &'a [Candidate],
    scalars: &'a [Scalar],
    views: &'a [Binding<'a>],
}

impl Contest<'_> {
    fn plan(&self, position: usize) -> Arc<Plan> {
        let candidate = self.candidates[position];
        host::plan(Key::Kernel(candidate.id), &|| candidate.program(self.kernel))
    }

    /// Each extent and `usize` to its power of two, and which axes are dense.
    fn size_class(&self) -> Vec<u8> {
        let sizes = self.scalars.iter().filter(|it| it.ty == ElementType::Usize);
        let sizes = sizes.map(|it| it.raw.checked_ilog2().map_or(0, |log| log as u8 + 1));
        let strides = self.views.iter().flat_map(|view| view.strides);
        sizes.chain(strides.map(|&stride| u8::from(stride == 1))).collect()
    }

    fn choose(&self) -> usize {
        let Choices { known, turn } = &self.context.choices;
        let case = (self.candidates[0].id, self.size_class());
        let recall = || lock(known).get(&case).copied();
        recall().unwrap_or_else(|| {
            let _turn = lock(turn);
            let decided = recall().or_else(|| self.decide(&case.1));
            decided.map_or(0, |position| *lock(known).entry(case.clone()).or_insert(position))
        })
    }

    /// `None` if this call cannot tell, though a later one may.
    fn decide(&self, class: &[u8]) -> Option<usize> {
        if is_zero("TENSOR_TUNE") {
            return Some(0);
        }
        let programs: Vec<_> = self.candidates.iter().map(|it| it.program(self.kernel)).collect();
        let (programs, class) = (format!("{programs:?}"), format!("{class:?}"));
        let key =
            [env!("CARGO_PKG_VERSION"), self.gpu.backend(), self.gpu.model(), &programs, &class];
        let entry = Entry::new("tuning", &key);
        if let Some(&[position]) = entry.read().as_deref()
            && usize::from(position) < self.candidates.len()
        {
            return Some(position.into());
        }
        // A trial must not be the one to report a fault of the caller's.
        if self.context.driver.is_capturing()
            || self.views.iter().any(|view| view.taint().is_spoiled(self.context))
            || self.context.replays.check(self.context).is_err()
        {
            return None;
        }
        match self.fastest() {
            Ok(position) => {
                entry.write(&[position as u8]);
                Some(position)
            }
            // With no room for the scratch outputs, each call would find that out again.
            Err(error) => (error.kind() == ErrorKind::Limit).then_some(0),
        }
    }

    /// Of those that fit and do not fail.
    fn fastest(&self) -> Result<usize, Error> {
        let plans: Vec<_> = (0..self.candidates.len()).map(|it| self.plan(it)).collect();
        let written: BTreeSet<usize> =
            plans.iter().flat_map(|it| &it.views_written).copied().collect();
        let twins = self.views.iter().enumerate();
        let twins = twins.map(|(at, view)| written.contains(&at).then(|| view.twin()).transpose());
        let twins = twins.collect::<Result<Vec<_>, _>>()?;
        let views: Vec<Binding<'_>> = (self.views.iter().zip(&twins))
            .map(|(&view, twin)| match *twin {
                Some((ref buffer, offset)) => Binding { buffer, offset, ..view },
                None => view,
            })
            .collect();
        let (mut best, mut failure) = (None, None);
        for (position, candidate) in self.candidates.iter().enumerate() {
            let time = self.time(&plans[position], &views, &written);
            if is_set("TENSOR_EXPLAIN") {
                let result = time.as_ref().map_or_else(Error::to_string, |it| format!("{it:?}"));
                eprintln!("tuning `{}` with {}: {result}", self.kernel, candidate.constants);
            }
            match time.map(|it| it.as_secs_f64()) {
                Ok(time) if best.is_none_or(|(_, least)| time < CLEARLY_FASTER * least) => {
                    best = Some((position, time));
                }
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::Limit => _ = failure.get_or_insert(error),
                Err(error) => failure = Some(error),
            }
        }
        best.map(|(position, _)| position).ok_or_else(|| failure.expect("there is a candidate"))
    }

    /// The least time of a few runs, after one that compiles.
    fn time(
        &self,
        plan: &Plan,
        views: &[Binding<'_>],
        written: &BTreeSet<usize>,
    ) -> Result<Duration, Error> {
        let run = || {
            // A kernel may read its outputs, and its time may depend on what they hold.
            for &view in written {
                transfer::copy(views[view], self.views[view])?;
            }
            let mut started = None;
            let start = &mut || started = Some(host::start(self.gpu, plan, self.scalars, views));
            let time = self.context.driver.time(start)?;
            let mut started = started.expect("the timer runs its work")?;
            started.taint.check(self.context).and(started.outcome).map(|_| time)
        };
        run()?;
        let mut times = Vec::new();
        while times.len() < MOST_RUNS && times.iter().sum::<Duration>() < ENOUGH {
            times.push(run()?);
        }
        Ok(times.into_iter().min().unwrap_or_default())
    }
}
