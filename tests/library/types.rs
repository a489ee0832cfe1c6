//! Each family of kernels in element types other than `f32`.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Conv2d, Mask, Pool2d};

use crate::Sample;
use crate::support::{assert_close, assert_each, everywhere, iota, poisoned};

fn check_floats<T: Float>(tolerance: f64) {
    everywhere(|device| {
        if !device.supports::<T>() {
            return Ok(());
        }
        let shape @ [_, _, rows, cols] = [1, 1, 6, 19];
        let (x, mut out) = (Sample::<T, 4>::new(shape, 1, false, device), poisoned(shape, device)?);
        let at = |i, j| x.at([0, 0, i, j]);
        let along = |term: &dyn Fn(usize) -> f64| (0..cols).map(term).sum::<f64>();

        k::silu(x.view(), &mut out)?;
        assert_close(&out, tolerance, |p| x.at(p) / (1.0 + (-x.at(p)).exp()));
        k::softmax(x.view(), 3, &mut out)?;
        assert_close(&out, tolerance, |[.., i, j]| at(i, j).exp() / along(&|j| at(i, j).exp()));
        k::rms_norm(x.view(), x.view().at(0).at(0).at(0), 0.5, &mut out)?;
        assert_close(&out, tolerance, |[.., i, j]| {
            at(i, j) * at(0, j) / (along(&|j| at(i, j).powi(2)) / cols as f64 + 0.5).sqrt()
        });

        k::attention(x.view(), x.view(), x.view(), Mask::None, &mut out)?;
        let weight = |i, key| (along(&|j| at(i, j) * at(key, j)) / (cols as f64).sqrt()).exp();
        assert_close(&out, tolerance, |[.., i, j]| {
            (0..rows).map(|key| weight(i, key) * at(key, j)).sum::<f64>()
                / (0..rows).map(|key| weight(i, key)).sum::<f64>()
        });

        let (filter, mut out) =
            (x.view().window([0; 4], [1, 1, 2, 1]), poisoned([1, 1, rows - 1, cols], device)?);
        k::conv2d(x.view(), filter, Conv2d::default(), &mut out)?;
        assert_close(&out, tolerance, |[.., i, j]| at(i, j) * at(0, 0) + at(i + 1, j) * at(1, 0));
        k::avg_pool2d(x.view(), Pool2d::new([2, 1]).stride([1, 1]), &mut out)?;
        assert_close(&out, tolerance, |[.., i, j]| (at(i, j) + at(i + 1, j)) / 2.0);
        Ok(())
    });
}

#[test]
fn doubles_keep_their_precision() {
    check_floats::<f64>(1e-13);
}

#[test]
fn halves_round_only_their_results() {
    check_floats::<f16>(2e-3);
    check_floats::<bf16>(2e-2);
}

#[test]
fn bytes_are_summed_in_the_output_type() {
    everywhere(|device| {
        let (x, mut sums, mut peaks) = (
            iota::<u8, 2>([2, 100], device)?,
            poisoned::<u32, 2>([2, 1], device)?,
            poisoned([2, 1], device)?,
        );
        k::sum(&x, 1, &mut sums)?;
        assert_eq!(sums.to_vec()?, [4950, 14_950]);
        k::max(&x, 1, &mut peaks)?;
        assert_each(&peaks, |[i, _]| [99, 199][i]);
        Ok(())
    });
}
