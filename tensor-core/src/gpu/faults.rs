//! Carries faults from the device to whoever reads what they spoiled, without making launches wait.
//!
//! A call that may fault takes one record in the device's log. Buffers remember which records they
//! depend on. The log is read only when a call waits, or when it is full. A fault that no buffer
//! remembers any more is a stray, and goes to the next call of its thread that waits.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use super::device::Context;
use super::replays;
use crate::Error;
use crate::fault::{Cause, Fault};
use crate::gpu_compiler::shader::{Check, RECORD_WORDS, Shader};
use crate::gpu_driver::interface::{Allocation, not_in_capture};
use crate::gpu_driver::sync::lock;
use crate::scoped::with_setting;

const RECORDS: usize = 1024;
/// A thread that never asks keeps no more than its first so many faults.
const MOST_UNREPORTED: usize = 256;

pub struct Failure {
    error: Error,
    is_reported: AtomicBool,
    /// The user has cleared it from a tensor, so only `sync` may still return it.
    is_excused: AtomicBool,
}

impl Failure {
    fn is_reported(&self) -> bool {
        self.is_reported.load(Ordering::Relaxed)
    }

    fn report(&self) -> Error {
        self.is_reported.fetch_or(!IS_PEEKING.get(), Ordering::Relaxed);
        self.error.clone()
    }
}

/// Each fault is with the address of its device's log.
type Inbox = Arc<Mutex<VecDeque<(usize, Arc<Failure>)>>>;

thread_local! {
    static INBOX: Inbox = Inbox::default();
    static IS_PEEKING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a read that has no way to return an error, and so must leave each fault for a call that has.
pub fn peeking<R>(read: impl FnOnce() -> R) -> R {
    with_setting(&IS_PEEKING, true, read)
}

fn inbox() -> Inbox {
    INBOX.try_with(Arc::clone).unwrap_or_default()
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
        context.replays.check(context)
    }

    /// Waits if it must, but reports nothing. The device must not be capturing.
    pub fn is_spoiled(&mut self, context: &Context) -> bool {
        self.failure(context).is_some()
    }

    /// Waits if it must, so that its fault does not become a stray.
    pub fn excuse(mut self, context: &Context) {
        if !context.driver.is_capturing()
            && let Some(failure) = self.failure(context)
        {
            failure.is_excused.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_clean(&self) -> bool {
        self.known.is_none() && self.pending.is_none()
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
        !self.is_clean()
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
pub struct Log {
    state: Mutex<State>,
    /// The marks of the buffers that have had a taint.
    marked: Mutex<Vec<Weak<Mutex<Taint>>>>,
}

#[derive(Default)]
pub struct State {
    /// A word for each record that a unit takes to write it, and the records. All zero if no fault
    /// is waiting to be read.
    pub buffers: Option<[Allocation; 2]>,
    batch: Batch,
    /// Whom to tell about each record that is in use.
    callers: Vec<Inbox>,
    /// The checks of all shaders, with their kernels' names.
    checks: Vec<(&'static str, Check)>,
}

impl Log {
    /// A device's context never moves.
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The calling thread's faults here that no call has returned yet, the first first.
    fn unreported(&self) -> Vec<Arc<Failure>> {
        let inbox = inbox();
        let mut inbox = lock(&inbox);
        inbox.retain(|(_, failure)| !failure.is_reported());
        inbox.iter().filter(|(log, _)| *log == self.id()).map(|(_, it)| it.clone()).collect()
    }

    /// Waits, and takes the calling thread's first fault that no call has returned yet.
    pub fn check_all(&self, context: &Context) -> Result<(), Error> {
        self.settle(context);
        self.unreported().first().map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// As `check_all`, for the faults that no buffer would give.
    pub fn check_strays(&self, context: &Context) -> Result<(), Error> {
        self.settle(context);
        let is_remembered = |failure: &Arc<Failure>| {
            lock(&self.marked).iter().filter_map(Weak::upgrade).any(|mark| {
                let mut taint = lock(&mark);
                taint.update();
                taint.known.as_ref().is_some_and(|it| Arc::ptr_eq(it, failure))
            })
        };
        let mut unreported = self.unreported().into_iter();
        let stray =
            unreported.find(|it| !it.is_excused.load(Ordering::Relaxed) && !is_remembered(it));
        stray.filter(|_| !IS_PEEKING.get()).map_or(Ok(()), |failure| Err(failure.report()))
    }

    /// A buffer's place for its taint.
    pub fn new_mark(&self) -> Arc<Mutex<Taint>> {
        let (mark, mut marked) = (Arc::default(), lock(&self.marked));
        if marked.len() == marked.capacity() {
            marked.retain(|it| it.strong_count() > 0);
            let live = marked.len();
            marked.reserve(live);
        }
        marked.push(Arc::downgrade(&mark));
        mark
    }

    /// Gives the position of the shader's first check.
    pub fn register(&self, shader: &Shader) -> usize {
        let checks = &mut lock(&self.state).checks;
        checks.extend(shader.checks.iter().map(|&check| (shader.name, check)));
        checks.len() - shader.checks.len()
    }

    /// Gives a call a record unless it still has one. That stays its own while the guard lives.
    ///
    /// # Errors
    /// If the call is known to have faulted.
    pub fn open(
        &self,
        context: &Context,
        ticket: &mut Option<Ticket>,
    ) -> Result<MutexGuard<'_, State>, Error> {
        let mut state = lock(&self.state);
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
        state.callers.push(inbox());
        Ok(state)
    }

    /// Waits for the calls that hold records, and learns how they ended.
    pub fn settle(&self, context: &Context) {
        lock(&self.state).settle(context);
    }

    /// The fault in a record, if it holds one.
    pub fn decode(&self, record: &[u8]) -> Option<Error> {
        lock(&self.state).decode(record)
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
        for (record, (inbox, error)) in self.callers.drain(..).zip(errors).enumerate() {
            let Some(error) = error else { continue };
            let failure =
                Arc::new(Failure { error, is_reported: false.into(), is_excused: false.into() });
            let mut inbox = lock(&inbox);
            inbox.retain(|(_, failure)| !failure.is_reported());
            if inbox.len() < MOST_UNREPORTED {
                inbox.push_back((context.log.id(), failure.clone()));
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
        let (kernel, check) = self.checks[word(0).checked_sub(1)?];
        let detail = |at: usize| word(1 + 2 * at) | word(2 + 2 * at) << 32;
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
