//! Sorting against `std`'s, at the lengths where runs and blocks end, and in each kind of number.

use tensor_core::prelude::*;
use tensor_kernels::{First, topk};

use crate::support::{everywhere, poisoned, vector};

fn check<T: Number>(sizes: &[(usize, usize)], extremes: &[T]) {
    everywhere(|device| {
        let mut random = fastrand::Rng::with_seed(1);
        for &(len, wanted) in sizes.iter().filter(|_| device.supports::<T>()) {
            let pick = |_| {
                extremes
                    .get(random.usize(..40))
                    .copied()
                    .unwrap_or_else(|| random.i32(-99..99).cast())
            };
            let x: Vec<T> = (0..len).map(pick).collect();
            for first in [First::Smallest, First::Largest] {
                let mut expected: Vec<_> = (0..len).collect();
                expected.sort_by(|a, b| {
                    let order = x[*a].partial_cmp(&x[*b]).unwrap();
                    if first == First::Largest { order.reverse() } else { order }
                });
                let (mut values, mut indices) =
                    (poisoned([wanted], device)?, poisoned([wanted], device)?);
                topk(&vector(x.clone(), device)?, 0, first, &mut values, &mut indices)?;
                assert_eq!(indices.to_vec()?, expected[..wanted], "{wanted} of {len}");
            }
        }
        Ok(())
    });
}

#[test]
fn any_length() {
    check::<f32>(
        &[(0, 0), (1, 1), (5, 0), (16, 16), (17, 17), (33, 2), (257, 257), (700, 130), (2049, 3)],
        &[],
    );
}

#[test]
fn any_type() {
    let sizes = &[(200, 200), (200, 3)];
    check(sizes, &[u8::MAX]);
    check(sizes, &[i32::MIN, i32::MAX]);
    check(sizes, &[i64::MIN, i64::MAX, i64::MAX - 1]);
    check(sizes, &[f64::NEG_INFINITY, -0.0, 1.0 + f64::EPSILON, 1.0]);
}
