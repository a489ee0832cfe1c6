//! Carries faults from the device to whoever reads what they spoiled, without making launches wait.
//!
//! A call that may fault takes one record in the device's log. Buffers remember which records they
//! depend on. The log is read only when one of those is needed, or when it is full.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::device::{Context, lock};
use super::driver::{Allocation, not_in_capture};
use super::shader::{Check, Shader};
use super::{Gpu, replays};
use crate::fault::{Cause, Fault};
use crate::{Error, MAX_RANK};

/// A record holds a launch's sequence number, a check, and an index and a shape of two words each.
pub const RECORD_WORDS: usize = 2 + 4 * MAX_RANK;
const RECORDS: usize = 1024;
/// A thread that never asks keeps no more than its first so many faults.
const MOST_UNREPORTED: usize = 256;

pub struct Failure {
    error: Error,
    is_reported: AtomicBool,
}

impl Failure {
    fn is_reported(&self) -> bool {
        self.is_reported.load(Ordering::Relaxed)
    }

    fn report(&self) -> Error {
        self.is_reported.store(true, Ordering::Relaxed);
        self.error.clone()
    }
}

type Inbox = Arc<Mutex<VecDeque<(Gpu, Arc<Failure>)>>>;

thread_local! {
    static INBOX: Inbox = Inbox::default();
}

/// Takes the calling thread's first fault on `gpu` that no call has returned yet.
pub fn next_unreported(gpu: Gpu) -> Result<(), Error> {
    let inbox = INBOX.try_with(Arc::clone).unwrap_or_default();
    let mut inbox = lock(&inbox);
    inbox.retain(|(_, failure)| !failure.is_reported());
    let first = inbox.iter().find(|(device, _)| *device == gpu);
    first.map_or(Ok(()), |(_, failure)| Err(failure.report()))
}

/// The records that failed between two readings of the log, once that is known.
type Batch = Arc<OnceLock<Vec<(usize, Arc<Failure>)>>>;

/// The faults that some data may have been computed from.
#[derive(Clone, Default)]
pub struct Taint {
    known: Option<Arc<Failure>>,
    /// A bit for each record.
    pending: Option<(Batch, [u64; RECORDS / 64])>,
}

impl Taint {
    fn update(&mut self) {
        if let Some((batch, records)) = self.pending.take_if(|(batch, _)| batch.get().is_some()) {
            let mut failures = batch.get().into_iter().flatten();
            let ours = failures.find(|(record, _)| records[record / 64] >> (record % 64) & 1 != 0);
            self.known = self.known.take().or(ours.map(|(_, failure)| failure.clone()));
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        // A batch starts only when the one before it is known, so at most one stays pending.
        self.update();
        other.update();
        self.known = self.known.take().or(other.known);
        match (&mut self.pending, other.pending) {
            (Some((_, ours)), Some((_, theirs))) => {
                ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
            }
            (ours @ None, theirs) => *ours = theirs,
            (Some(_), None) => {}
        }
    }

    /// Waits if it must.
    fn failure(&mut self, context: &Context) -> Option<&Failure> {
        self.update();
        if self.known.is_none() && self.pending.is_some() {
            context.log.settle(context);
            self.update();
        }
        self.known.as_deref()
    }

    /// Waits if it must, and gives the earliest fault. Any replay of a graph may have written the data.
    pub fn check(&mut self, context: &Context) -> Result<(), Error> {
        if context.driver.is_capturing() {
            return Err(not_in_capture("read from the device"));
        }
        self.failure(context).map_or(Ok(()), |failure| Err(failure.report()))?;
        context.replays.take_fault(context)
    }

    /// Waits if it must, but reports nothing. The device must not be capturing.
    pub fn is_spoiled(&mut self, context: &Context) -> bool {
        self.failure(context).is_some()
    }

    /// Gives the earliest fault if that takes no waiting.
    pub fn check_known(&mut self) -> Result<(), Error> {
        self.update();
        self.known.as_ref().map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// Gives whether a fault that no call has returned may remain.
    pub fn forget_reported(&mut self) -> bool {
        self.known.take_if(|failure| failure.is_reported());
        self.update();
        self.known.take_if(|failure| failure.is_reported());
        self.known.is_some() || self.pending.is_some()
    }
}

/// A call's record.
pub enum Ticket {
    Logged {
        batch: Batch,
        record: usize,
    },
    /// Of a call that is being captured in a graph.
    Captured(Allocation),
}

impl Ticket {
    pub fn record(&self) -> usize {
        match *self {
            Self::Logged { record, .. } => record,
            Self::Captured(_) => replays::CAPTURED_RECORD,
        }
    }

    pub fn taint(&self) -> Taint {
        let Self::Logged { batch, record } = self else { return Taint::default() };
        let mut records = [0; RECORDS / 64];
        records[record / 64] = 1 << (record % 64);
        Taint { known: None, pending: Some((batch.clone(), records)) }
    }
}

#[derive(Default)]
pub struct Log(Mutex<State>);

#[derive(Default)]
pub struct State {
    /// A word for each record that a unit takes to write it, and the records. All zero if no fault
    /// is waiting to be read.
    pub buffers: Option<[Allocation; 2]>,
    batch: Batch,
    /// Whom to tell about each record that is in use.
    callers: Vec<(Gpu, Inbox)>,
    /// The checks of all shaders, with their kernels' names.
    checks: Vec<(&'static str, Check)>,
}

impl Log {
    /// Gives the position of the shader's first check.
    pub fn register(&self, shader: &Shader) -> usize {
        let checks = &mut lock(&self.0).checks;
        checks.extend(shader.checks.iter().map(|&check| (shader.name, check)));
        checks.len() - shader.checks.len()
    }

    /// Gives a call a record unless it still has one. That stays its own while the guard lives.
    ///
    /// # Errors
    /// If the call is known to have faulted.
    pub fn open(
        &self,
        gpu: Gpu,
        context: &Context,
        ticket: &mut Option<Ticket>,
    ) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = lock(&self.0);
        match ticket {
            Some(Ticket::Captured(_)) => return Ok(state),
            Some(Ticket::Logged { batch, record: held }) => {
                let Some(failures) = batch.get() else { return Ok(state) };
                if let Some((_, failure)) = failures.iter().find(|(record, _)| record == held) {
                    return Err(failure.report());
                }
            }
            None if context.driver.is_capturing() => {
                *ticket = Some(Ticket::Captured(replays::captured_record(context)?));
                return Ok(state);
            }
            None => {}
        }
        if state.callers.len() == RECORDS {
            state.settle(context);
        }
        if state.buffers.is_none() {
            let zeros = |words| context.driver.zeroed(4 * words);
            state.buffers = Some([zeros(RECORDS)?, zeros(RECORDS * RECORD_WORDS)?]);
        }
        *ticket = Some(Ticket::Logged { batch: state.batch.clone(), record: state.callers.len() });
        state.callers.push((gpu, INBOX.try_with(Arc::clone).unwrap_or_default()));
        Ok(state)
    }

    /// Waits for the calls that hold records, and learns how they ended.
    pub fn settle(&self, context: &Context) {
        lock(&self.0).settle(context);
    }

    /// The fault in a record, if it holds one.
    pub fn decode(&self, record: &[u8]) -> Option<Error> {
        lock(&self.0).decode(record)
    }
}

impl State {
    fn settle(&mut self, context: &Context) {
        let Some([_, records]) = self.buffers.as_ref().filter(|_| !self.callers.is_empty()) else {
            return;
        };
        let mut errors = Vec::new();
        let in_use = 0..self.callers.len() * RECORD_WORDS * 4;
        let outcome = context.driver.read(records, in_use, &mut |bytes| {
            errors.extend(bytes.chunks(RECORD_WORDS * 4).map(|record| self.decode(record)));
        });
        if let Err(error) = outcome {
            errors = vec![Some(error); self.callers.len()];
        }
        let mut failures = Vec::new();
        for (record, ((gpu, inbox), error)) in self.callers.drain(..).zip(errors).enumerate() {
            let Some(error) = error else { continue };
            let failure = Arc::new(Failure { error, is_reported: AtomicBool::new(false) });
            let mut inbox = lock(&inbox);
            inbox.retain(|(_, failure)| !failure.is_reported());
            if inbox.len() < MOST_UNREPORTED {
                inbox.push_back((gpu, failure.clone()));
            }
            failures.push((record, failure));
        }
        if !failures.is_empty() {
            self.buffers = None;
        }
        std::mem::take(&mut self.batch).get_or_init(|| failures);
    }

    fn decode(&self, record: &[u8]) -> Option<Error> {
        let word = |at: usize| u32::from_le_bytes(record.as_chunks().0[at]) as usize;
        if word(0) == 0 {
            return None;
        }
        let (kernel, check) = self.checks[word(1)];
        let detail = |at: usize| word(2 + 2 * at) | word(3 + 2 * at) << 32;
        let (site, cause) = match check {
            Check::Problem(problem, site) => (site, Cause::Problem(problem)),
            Check::Index { rank, site } => {
                let [index, shape] = [0, rank].map(|at| (at..at + rank).map(detail).collect());
                (site, Cause::OutOfBounds { index, shape })
            }
        };
        Some(Fault { site, cause }.into_error(kernel))
    }
}
