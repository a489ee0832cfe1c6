//! Results that rounding would spoil, if they were computed in the plainest way.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_kernels::{Mask, Pool2d};

use crate::support::{assert_close, assert_each, assert_fails, everywhere, vector};

fn filled<T: Element, const R: usize>(
    shape: [usize; R],
    value: T,
    device: &Device,
) -> Result<Tensor<T, R>, Error> {
    Tensor::from_fn(shape, |_| value)?.to(device)
}

#[test]
fn scattered_additions_are_accumulated_widely() {
    everywhere(|device| {
        let (ones, index) = (filled([600, 1], bf16::ONE, device)?, filled([600, 1], 1u32, device)?);
        let mut out = filled([2, 3], bf16::from_f32(8.0), device)?;
        tensor_kernels::scatter_add(&ones, 0, &index, &mut out)?;
        assert_each(&out, |p| bf16::from_f32(if p == [1, 0] { 608.0 } else { 8.0 }));

        let (tenths, mut out) = (filled([100_000], 0.1f32, device)?, filled([2], 0.0f32, device)?);
        tensor_kernels::scatter_add(
            &tenths,
            0,
            &vector((0..100_000).map(|i| i % 2), device)?,
            &mut out,
        )?;
        assert_close(&out, 1e-5, |_| 5000.0);

        let launch = tensor_kernels::scatter_add(
            &tenths,
            0,
            &vector((0..100_000).map(|i| i % 3), device)?,
            &mut out,
        );
        assert_fails(launch, device, ErrorKind::OutOfBounds, &["`out`"]);
        Ok(())
    });
}

#[test]
fn scattered_additions_do_not_drift_among_many_bins() {
    everywhere(|device| {
        // Every third term goes to one bin of its row, and the rest have a bin each.
        let (shape, bin) =
            ([2, 90_000], |[row, i]: [usize; 2]| if i % 3 == 0 { 3 * row } else { i });
        let index = Tensor::from_fn(shape, |p| bin(p) as u32)?.to(device)?;
        let mut out = filled([3, 100_000], 1.0f32, device)?;
        tensor_kernels::scatter_add(&filled(shape, 0.1f32, device)?, 1, &index, &mut out)?;
        assert_close(&out, 2e-5, |[row, i]| match i {
            _ if row == 2 || i >= shape[1] => 1.0,
            _ if i == 3 * row => 3001.0,
            _ if i % 3 == 0 => 1.0,
            _ => 1.1,
        });
        Ok(())
    });
}

#[test]
fn a_deep_product_does_not_drift() {
    everywhere(|device| {
        let (a, b) = (filled([2, 20_000], 0.1f32, device)?, filled([20_000, 2], 1.0, device)?);
        let mut c = filled([2, 2], 9.0, device)?;
        tensor_kernels::matmul(&a, &b, &mut c)?;
        assert_close(&c, 2e-5, |_| 2000.0);
        Ok(())
    });
}

#[test]
fn many_faint_keys_count_beside_a_strong_one() {
    const KEYS: usize = 20_000;
    everywhere(|device| {
        // The strongest key comes first for the first head, and late for the second.
        let is_strong = |[_, head, key, _]: [usize; 4]| key == head * 9000;
        let k = Tensor::from_fn([1, 2, KEYS, 1], |p| if is_strong(p) { 17.0f32 } else { 0.0 })?;
        let v = Tensor::from_fn([1, 2, KEYS, 1], |p| if is_strong(p) { 1.0f32 } else { 0.0 })?;
        let (q, mut out) = (filled([1, 2, 5, 1], 1.0, device)?, filled([1, 2, 5, 1], 9.0, device)?);
        tensor_kernels::attention(&q, &k.to(device)?, &v.to(device)?, Mask::None, &mut out)?;
        assert_close(&out, 2e-5, |_| 1.0 / (1.0 + (KEYS - 1) as f64 * (-17f64).exp()));
        Ok(())
    });
}

#[test]
fn constant_data_has_no_variance() {
    everywhere(|device| {
        let (weight, bias) = (filled([768], 1.0f32, device)?, filled([768], 0.0f32, device)?);
        for value in [100.1f32, 1.234567e7, 3e38] {
            let (x, mut out) = (filled([2, 768], value, device)?, filled([2, 768], 9.0, device)?);
            tensor_kernels::layer_norm(&x, &weight, &bias, 1e-5, &mut out)?;
            assert_each(&out, |_| 0.0);
            let mut spread = filled([2, 1], 9.0, device)?;
            tensor_kernels::variance(&x, 1, 1, &mut spread)?;
            assert_each(&spread, |_| 0.0);
        }
        Ok(())
    });
}

#[test]
fn the_average_of_a_large_window_does_not_drift() {
    everywhere(|device| {
        let (x, mut out) =
            (filled([1, 1, 300, 300], 0.1f32, device)?, filled([1; 4], 9.0, device)?);
        tensor_kernels::avg_pool2d(&x, Pool2d::new([302, 304]).padding([1, 2]), &mut out)?;
        assert_close(&out, 1e-6, |_| 0.1 * (300.0 * 300.0) / (302.0 * 304.0));
        Ok(())
    });
}

/// One long line, a few rows and many columns take different forms on every device.
const LINES: [([usize; 2], usize); 4] =
    [([1, 270_001], 1), ([2, 40_003], 1), ([40, 700], 1), ([2100, 9], 0)];

#[test]
fn a_running_sum_of_non_negative_values_never_falls() {
    everywhere(|device| {
        for (shape, axis) in LINES {
            // Zeros and tiny terms leave no room for a prefix that is rounded in another way.
            let mut random = fastrand::Rng::with_seed(7);
            let x = Tensor::from_fn(shape, |_| random.f32() * [0.0, 1e-7, 1.0][random.usize(..3)])?;
            let mut sums = filled(shape, 0.0f32, device)?;
            tensor_kernels::cumsum(&x.to(device)?, axis, &mut sums)?;
            let sums = sums.view().transpose(axis, 1)?.to_vec()?;
            assert!(sums.chunks(shape[axis]).all(<[f32]>::is_sorted), "along {axis} of {shape:?}");
        }
        Ok(())
    });
}

#[test]
fn a_running_sum_does_not_drift() {
    everywhere(|device| {
        for (shape, axis) in [([1, 400_000], 1), ([1, 250_000], 1), ([60_000, 4], 0)] {
            let mut sums = filled(shape, 0.0f32, device)?;
            tensor_kernels::cumsum(&filled(shape, 0.1f32, device)?, axis, &mut sums)?;
            assert_close(&sums, 2e-5, |p| (p[axis] + 1) as f64 * 0.1);
        }
        Ok(())
    });
}

#[test]
fn a_running_sum_passes_on_what_is_not_finite_and_may_fall() {
    everywhere(|device| {
        let term = |i| match i {
            280_000 => f32::INFINITY,
            290_000 => f32::NAN,
            _ if i % 5000 < 2500 => 1.0,
            _ => -1.0,
        };
        let mut sums = filled([300_000], 0.0f32, device)?;
        tensor_kernels::cumsum(&vector((0..300_000).map(term), device)?, 0, &mut sums)?;
        assert_close(&sums, 0.0, |[i]| match i {
            ..280_000 => ((i + 1) % 5000).min(5000 - (i + 1) % 5000) as f64,
            280_000..290_000 => f64::INFINITY,
            _ => f64::NAN,
        });
        Ok(())
    });
}
