//! Whose threads a loop is shared among: rayon's, or those that another run time has lent.

use std::cell::Cell;
use std::process;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::scoped::with_setting;

/// Another run time's threads. Two pools on the same cores slow each other, since each polls for
/// more work while the other has some.
#[derive(Clone, Copy)]
pub struct Team {
    /// The calling thread is one of them.
    pub threads: usize,
    pub run: fn(usize, TeamJob<'_>),
}

/// [`Team::run`] calls it on up to so many threads, the caller among them, each with its position.
pub type TeamJob<'a> = &'a (dyn Fn(usize) + Sync);

thread_local! {
    static TEAM: Cell<Option<Team>> = const { Cell::new(None) };
}

/// The process that first asked for rayon's pool. A fork keeps the pool and loses its threads.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Shares the loops of the kernels that `calls` launches from this thread among `team`.
pub fn with_team<R>(team: Team, calls: impl FnOnce() -> R) -> R {
    with_setting(&TEAM, Some(team), calls)
}

pub(super) fn team() -> Option<Team> {
    TEAM.get()
}

pub fn thread_count() -> usize {
    team().map_or_else(
        || {
            first_process();
            rayon_core::current_num_threads()
        },
        |team| team.threads.max(1),
    )
}

fn first_process() -> u32 {
    if FIRST_PROCESS.load(Relaxed) == 0 {
        FIRST_PROCESS.store(process::id(), Relaxed);
    }
    FIRST_PROCESS.load(Relaxed)
}

/// Queues `job` on rayon's threads. Gives whether there are any.
pub(super) fn spawn(process: u32, job: impl FnOnce() + Send + 'static) -> bool {
    if process == first_process() || rayon_core::current_thread_index().is_some() {
        rayon_core::spawn(job);
        return true;
    }
    pool_of_fork(process).map(|pool| pool.spawn(job)).is_some()
}

/// It takes no lock, since a thread that held one at the fork would hold it for ever.
fn pool_of_fork(process: u32) -> Option<&'static ThreadPool> {
    static LATEST: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(null_mut());
    loop {
        let latest = LATEST.load(Acquire);
        // SAFETY: it is null, or from a box that is never freed.
        if let Some((_, pool)) = unsafe { latest.as_ref() }.filter(|it| it.0 == process) {
            return Some(pool);
        }
        let pool = ThreadPoolBuilder::new().num_threads(thread_count()).build().ok()?;
        let new = Box::into_raw(Box::new((process, pool)));
        if LATEST.compare_exchange(latest, new, AcqRel, Acquire).is_err() {
            // SAFETY: no other thread has seen the box.
            drop(unsafe { Box::from_raw(new) });
        }
    }
}
