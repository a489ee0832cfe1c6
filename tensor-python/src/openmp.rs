//! Runs a PyTorch operator's loops on PyTorch's own threads.
//!
//! Those poll for a while after each of its operations, and would take the cores from a second pool.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::OnceLock;

use tensor_core::__private::{Team, TeamJob};

type Body = unsafe extern "C" fn(*mut c_void);

/// GNU's, LLVM's and Intel's OpenMP all have these.
struct OpenMp {
    parallel: unsafe extern "C" fn(Body, *mut c_void, c_uint, c_uint),
    thread_num: unsafe extern "C" fn() -> c_int,
    /// In a fork, GNU's would wait for threads that are gone.
    process: u32,
}

static OPENMP: OnceLock<OpenMp> = OnceLock::new();

/// # Safety
/// They must be the addresses of `GOMP_parallel` and `omp_get_thread_num`, in a library that stays loaded.
pub unsafe fn adopt(parallel: usize, thread_num: usize) {
    let [parallel, thread_num] =
        [parallel, thread_num].map(std::ptr::with_exposed_provenance::<()>);
    // SAFETY: the caller promises functions of these types.
    #[expect(clippy::missing_transmute_annotations, reason = "the fields have the types")]
    let (parallel, thread_num) =
        unsafe { (std::mem::transmute(parallel), std::mem::transmute(thread_num)) };
    OPENMP.get_or_init(|| OpenMp { parallel, thread_num, process: std::process::id() });
}

/// `None` where rayon's threads must serve.
pub fn team(threads: usize) -> Option<Team> {
    let is_alive = || OPENMP.get().is_some_and(|it| it.process == std::process::id());
    (threads <= 1 || is_alive()).then_some(Team { threads, run })
}

fn run(threads: usize, job: TeamJob<'_>) {
    unsafe extern "C" fn body(data: *mut c_void) {
        // SAFETY: `run` passes this pair, which outlives the parallel region.
        let (openmp, job) = unsafe { *data.cast::<(&OpenMp, TeamJob<'_>)>() };
        // SAFETY: `adopt` has the promise that it is that function.
        job(unsafe { (openmp.thread_num)() } as usize);
    }
    let Some(openmp) = OPENMP.get() else { return job(0) };
    let mut data = (openmp, job);
    // SAFETY: it returns once `body` has ended on every thread, and a team's job does not unwind.
    unsafe { (openmp.parallel)(body, (&raw mut data).cast(), threads as c_uint, 0) }
}
