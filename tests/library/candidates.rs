//! Every choice of tile sizes that a GPU may be tuned to. The other tests take the first.

use tensor_core::__private::with_candidate;
use tensor_core::prelude::*;
use tensor_kernels::{self as kernels, Conv2d, Mask};

use crate::Sample;
use crate::support::{Outcome, assert_close, gpus, poisoned};

/// `f16` uses tensor cores where there are any, and `f32` never does.
fn with_each(candidates: usize, tests: [fn(&Device, f64) -> Outcome; 2]) {
    for device in gpus() {
        for (test, tolerance) in tests.into_iter().zip([4e-3, 1e-5]) {
            // Lavapipe takes seconds to compile each, so it gets only the largest.
            let first = if device.to_string().contains("llvmpipe") { candidates - 1 } else { 0 };
            for candidate in first..candidates {
                println!("candidate {candidate} on {device}");
                with_candidate(candidate, || test(&device, tolerance)).unwrap();
            }
        }
    }
}

#[test]
fn matmul() {
    fn check<T: Float>(device: &Device, tolerance: f64) -> Outcome {
        let (a, b) = (
            Sample::<T, 2>::new([131, 72], 1, false, device),
            Sample::new([72, 136], 2, false, device),
        );
        let mut c = poisoned([131, 136], device)?;
        kernels::matmul(a.view(), b.view(), &mut c)?;
        assert_close(&c, tolerance, |[i, j]| (0..72).map(|p| a.at([i, p]) * b.at([p, j])).sum());
        Ok(())
    }
    with_each(8, [check::<f16>, check::<f32>]);
}

#[test]
fn conv2d() {
    fn check<T: Float>(device: &Device, tolerance: f64) -> Outcome {
        let x = Sample::<T, 4>::new([1, 5, 2, 131], 1, false, device);
        let filter = Sample::new([130, 5, 2, 2], 2, false, device);
        let mut out = poisoned([1, 130, 1, 130], device)?;
        kernels::conv2d(x.view(), filter.view(), Conv2d::default(), &mut out)?;
        assert_close(&out, tolerance, |[_, f, _, j]| {
            let term = |[c, u, v]: [usize; 3]| x.at([0, c, u, j + v]) * filter.at([f, c, u, v]);
            par([5, 2, 2]).into_iter().map(term).sum()
        });
        Ok(())
    }
    with_each(4, [check::<f16>, check::<f32>]);
}

#[test]
fn attention() {
    fn check<T: Float>(device: &Device, tolerance: f64) -> Outcome {
        let shape @ [.., len, depth] = [1, 1, 70, 72];
        let [q, k, v] = [1, 2, 3].map(|seed| Sample::<T, 4>::new(shape, seed, false, device));
        let mut out = poisoned(shape, device)?;
        kernels::attention(q.view(), k.view(), v.view(), Mask::Causal, &mut out)?;
        let weights = Tensor::from_fn([len, len], |[i, j]| {
            let score: f64 = (0..depth).map(|d| q.at([0, 0, i, d]) * k.at([0, 0, j, d])).sum();
            (score / (depth as f64).sqrt()).exp()
        })?;
        assert_close(&out, tolerance, |[_, _, i, e]| {
            let total: f64 = (0..=i).map(|j| weights[[i, j]]).sum();
            (0..=i).map(|j| weights[[i, j]] / total * v.at([0, 0, j, e])).sum()
        });
        Ok(())
    }
    with_each(8, [check::<f16>, check::<f32>]);
}
