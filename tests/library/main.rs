//! `tensor-kernels` against plain `f64` arithmetic and PyTorch, on every device.

mod attention;
mod candidates;
mod drift;
mod elementwise;
mod lines;
mod pictures;
mod products;
mod pytorch;
mod quantised;
mod random;
mod refusals;
mod sorting;
#[allow(unused, reason = "the behaviour tests use the rest")]
#[path = "../behaviour/support.rs"]
mod support;
mod types;

use tensor_core::prelude::*;

/// Random values on the host, and a copy on `device` with its axes reversed in memory if `turned`.
struct Sample<T, const R: usize> {
    values: Tensor<T, R>,
    stored: Tensor<T, R>,
    turned: bool,
}

impl<T: Number, const R: usize> Sample<T, R> {
    fn new(shape: [usize; R], seed: u64, turned: bool, device: &Device) -> Self {
        let random = support::random(shape, seed);
        let values = Tensor::from_fn(shape, |p| random[p].cast::<T>()).unwrap();
        let stored = if turned {
            Tensor::from_fn(reversed(shape), |p| values[reversed(p)]).unwrap().to(device)
        } else {
            values.to(device)
        };
        Self { values, stored: stored.unwrap(), turned }
    }

    fn view(&self) -> Slice<'_, T, R> {
        let axes = std::array::from_fn(|axis| axis);
        self.stored.view().permute(if self.turned { reversed(axes) } else { axes }).unwrap()
    }

    fn at(&self, point: [usize; R]) -> f64 {
        self.values[point].cast()
    }
}

fn reversed<const R: usize>(mut array: [usize; R]) -> [usize; R] {
    array.reverse();
    array
}

#[track_caller]
fn assert_refused(outcome: Result<(), Error>, parts: &[&str]) {
    support::assert_mentions(&outcome.expect_err("the arguments are bad"), parts);
}
