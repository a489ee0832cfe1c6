//! Kernels that are called from many threads, and from inside a pool.

use std::sync::mpsc;
use std::thread;

use rayon_core::ThreadPoolBuilder;
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use crate::support::iota;

/// Enough work for the loop to be shared.
const LEN: usize = 1 << 18;

fn triple() {
    let [x, mut y] = [(); 2].map(|()| iota::<u32, 1>([LEN], &Device::cpu()).unwrap());
    axpy(2, &x, &mut y).unwrap();
    assert!(y.iter().copied().eq((0..LEN as u32).map(|it| 3 * it)));
}

#[test]
fn many_threads_launch_at_once() {
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(triple))));
}

#[test]
fn every_worker_of_a_pool_may_launch() {
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.scope(|scope| (0..4).for_each(|_| scope.spawn(|_| triple())));
}

#[test]
fn a_busy_caller_lets_the_pool_run_its_other_jobs() {
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let [x, mut y] = [(); 2].map(|()| iota::<u32, 1>([LEN], &Device::cpu()).unwrap());
    let ran = pool.install(|| {
        let (sender, receiver) = mpsc::channel();
        axpy(2, &x, &mut y).unwrap();
        pool.spawn(move || sender.send(()).unwrap());
        (0..10_000).any(|_| axpy(2, &x, &mut y).is_ok() && receiver.try_recv().is_ok())
    });
    assert!(ran);
}
