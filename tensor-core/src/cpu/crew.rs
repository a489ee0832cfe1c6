//! Lends a job to the threads of a pool.
//!
//! Waking a thread takes as long as a short loop. So the caller never waits for a worker that has
//! not begun, and a worker that has finished stays a moment for the same caller's next job.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, mem, process, ptr, thread};

use super::pool::{self, Team, TeamJob as Job, with_team};

/// How long a thread polls before it sleeps, which is about what waking it again would cost.
const PATIENCE: Duration = Duration::from_micros(100);
/// For the first of that it keeps its core, since one short loop often follows another.
const SPIN: Duration = Duration::from_micros(5);
/// A worker then goes back to the pool, so that a busy caller cannot starve its other jobs.
const TENURE: Duration = Duration::from_millis(5);

/// The workers that help one thread. Its counters change under the lock, and may be polled without.
#[derive(Default)]
struct Crew {
    /// After a fork its workers are gone, and one may have held its lock.
    process: u32,
    state: Mutex<State>,
    jobs_posted: AtomicUsize,
    running: AtomicUsize,
    none_running: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    /// Those that are still in the pool's queue count, so that it cannot grow.
    workers: usize,
    /// Whether the caller sleeps until none runs. Waking nobody is still a system call.
    is_awaited: bool,
    panic: Option<Box<dyn Any + Send>>,
}

thread_local! {
    static CREW: RefCell<Arc<Crew>> = RefCell::default();
}

/// Runs `job` on this thread, and on as many of `workers` others as come before that has returned.
pub fn run_together(workers: usize, job: Job<'_>) {
    if let Some(team) = pool::team() {
        return run_on(team, job);
    }
    let crew = Crew::of_this_thread();
    let missing = {
        let mut state = crew.lock();
        // SAFETY: a worker calls the job only while it counts as running, and `close` ends that
        // before this function returns or unwinds.
        state.job = Some(unsafe { mem::transmute::<Job<'_>, Job<'static>>(job) });
        crew.jobs_posted.fetch_add(1, Relaxed);
        let missing = workers.saturating_sub(state.workers);
        state.workers += missing;
        missing
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        for shared in std::iter::repeat_n(&crew, missing).map(Arc::clone) {
            if !pool::spawn(crew.process, move || shared.serve()) {
                crew.lock().workers -= 1;
            }
        }
        job(position());
    }));
    if let Some(payload) = crew.close().or(outcome.err()) {
        panic::resume_unwind(payload);
    }
}

/// A panic must not unwind into the other run time.
fn run_on(team: Team, job: Job<'_>) {
    let panicked = Mutex::new(None);
    (team.run)(team.threads, &|position| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| with_team(team, || job(position))));
        if let Err(payload) = outcome {
            *panicked.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    });
    if let Some(payload) = panicked.into_inner().unwrap_or_else(PoisonError::into_inner) {
        panic::resume_unwind(payload);
    }
}

fn position() -> usize {
    rayon_core::current_thread_index().map_or(0, |it| it + 1)
}

impl Crew {
    fn of_this_thread() -> Arc<Self> {
        let process = process::id();
        let new = || Arc::new(Self { process, ..Self::default() });
        let own = CREW.try_with(|own| {
            if own.borrow().process != process {
                own.replace(new());
            }
            Arc::clone(&own.borrow())
        });
        // A thread that is ending has lost its crew.
        own.unwrap_or_else(|_| new())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the job back, waits for those that run it, and gives a panic of theirs.
    fn close(&self) -> Option<Box<dyn Any + Send>> {
        self.lock().job = None;
        let is_running = || self.running.load(Relaxed) > 0;
        poll_while(is_running);
        let state = self.none_running.wait_while(self.lock(), |state| {
            state.is_awaited = is_running();
            state.is_awaited
        });
        state.unwrap_or_else(PoisonError::into_inner).panic.take()
    }

    fn serve(&self) {
        // In a busy pool the caller gets its own request back, and would wait for itself.
        if CREW.try_with(|own| ptr::eq(&**own.borrow(), self)) == Ok(true) {
            return self.lock().workers -= 1;
        }
        let (arrived, mut seen) = (Instant::now(), None);
        loop {
            let (mut state, posted) = (self.lock(), self.jobs_posted.load(Relaxed));
            if seen.replace(posted) == Some(posted) {
                return state.workers -= 1;
            }
            if let Some(job) = state.job {
                self.running.fetch_add(1, Relaxed);
                drop(state);
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| job(position())));
                state = self.lock();
                state.panic = state.panic.take().or(outcome.err());
                if self.running.fetch_sub(1, Relaxed) == 1 && state.is_awaited {
                    self.none_running.notify_one();
                }
            }
            if arrived.elapsed() > TENURE {
                return state.workers -= 1;
            }
            drop(state);
            poll_while(|| self.jobs_posted.load(Relaxed) == posted);
        }
    }
}

fn poll_while(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while condition() {
        match start.elapsed() {
            waited if waited < SPIN => hint::spin_loop(),
            waited if waited < PATIENCE => thread::yield_now(),
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_panic_of_either_thread_reaches_the_caller_after_both_have_ended() {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| {
            for panics_in_caller in [false, true] {
                let (caller, both, ended) =
                    (thread::current().id(), Barrier::new(2), AtomicUsize::new(0));
                let job = |_| {
                    both.wait();
                    assert!((thread::current().id() == caller) != panics_in_caller, "as planned");
                    thread::sleep(10 * PATIENCE);
                    ended.fetch_add(1, Relaxed);
                };
                assert!(panic::catch_unwind(|| run_together(1, &job)).is_err());
                assert_eq!(ended.load(Relaxed), 1);
            }
        });
    }

    #[test]
    fn a_lent_team_runs_the_job_and_sees_no_panic() {
        fn run(threads: usize, job: Job<'_>) {
            thread::scope(|scope| {
                let others = Vec::from_iter((1..threads).map(|it| scope.spawn(move || job(it))));
                job(0);
                assert!(others.into_iter().all(|it| it.join().is_ok()));
            });
        }
        let seen = AtomicUsize::new(0);
        let job = |position: usize| {
            seen.fetch_add(pool::thread_count() << (8 * position), Relaxed);
            assert!(position != 2, "as planned");
        };
        let team = Team { threads: 3, run };
        let payload = panic::catch_unwind(|| with_team(team, || run_together(2, &job)));
        assert_eq!(payload.unwrap_err().downcast_ref(), Some(&"as planned"));
        assert_eq!(seen.load(Relaxed), 0x03_03_03);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_fork_gets_workers_of_its_own() {
        let meet = || {
            let both = Barrier::new(2);
            run_together(1, &|_| _ = both.wait());
        };
        meet();
        let crew = Crew::of_this_thread();
        let _held = crew.lock();
        // SAFETY: the child only starts threads, which glibc allows, and then ends without unwinding.
        unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::alarm(60);
                libc::_exit(panic::catch_unwind(meet).is_err().into());
            }
            assert_eq!((libc::waitpid(child, &raw mut status, 0), status), (child, 0));
        }
    }
}
