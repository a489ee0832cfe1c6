//! Kernels that are called from many threads, and from inside a pool.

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
