//! Each operation on `f16` and `bf16` rounds, and a cast to them rounds once.

use tensor_core::prelude::*;

use crate::support::{assert_each, everywhere, poisoned, vector};

#[test]
fn a_variable_rounds_at_each_step() {
    #[kernel]
    fn repeat_add<T: Float>(turns: u32, #[shape(n)] mut x: SliceMut<T, 1>) {
        for i in par(n) {
            let mut total = T::ZERO;
            for _ in 0..turns {
                total += x[[i]];
            }
            x[[i]] = total;
        }
    }

    fn check<T: Float>(stalls_at: f64) {
        everywhere(|device| {
            let mut x = vector([T::ONE; 40], device)?;
            repeat_add(2500, &mut x)?;
            assert_each(&x, |_| T::of(stalls_at));
            Ok(())
        });
    }
    check::<f16>(2048.0);
    check::<bf16>(256.0);
}

#[test]
fn widening_shows_no_extra_precision_or_range() {
    #[kernel]
    fn widened(#[shape(n)] x: Slice<f16, 1>, #[shape(n, 5)] mut out: SliceMut<f32, 2>) {
        for i in par(n) {
            let v = x[[i]];
            let squares = par(2).map(|_| v * v).sum();
            let results = [
                (v + v).widen(),
                (f16::ONE / v).widen(),
                v.sqrt().widen(),
                v.mul_add(v, v).widen(),
                squares,
            ];
            out.store::<5>([i, 0], results);
        }
    }

    let values = [60_000.0, 300.0, 3.0, 0.7, 11.1].map(f16::of);
    everywhere(|device| {
        let mut out = poisoned([5, 5], device)?;
        widened(&vector(values, device)?, &mut out)?;
        assert_each(&out, |[i, which]| {
            let v = values[i];
            let square = (v * v).widen();
            [
                (v + v).widen(),
                (f16::ONE / v).widen(),
                v.sqrt().widen(),
                v.mul_add(v, v).widen(),
                square + square,
            ][which]
        });
        Ok(())
    });
}

/// Converts in lanes, from a parameter, and as the operand of a product.
#[kernel]
fn narrowed<T: Number, U: Float>(
    given: T,
    #[shape(1, n)] x: Slice<T, 2>,
    one: Slice<T, 2>,
    #[shape(3, n)] mut out: SliceMut<U, 2>,
) {
    let early = given.cast::<U>();
    for i in par(n) {
        out[[0, i]] = early;
        out[[1, i]] = x[[0, i]].cast::<U>();
    }
    let mut total = Tile::<U, 1, 4>::zeros();
    total.mma(&one.tile::<1, 1>([0, 0]), &x.tile::<1, 4>([0, 0]));
    out.store_tile([2, 0], &total);
}

/// Each case is a value and the nearest `U`.
fn check_casts<T: Number, U: Float>(cases: &[(T, f64)]) {
    for &(value, nearest) in cases {
        assert_eq!(value.cast::<U>().cast::<f64>(), nearest, "of {value}");
        everywhere(|device| {
            if device.supports::<T>() {
                let x = Tensor::from_vec(vec![value; 4], [1, 4])?.to(device)?;
                let one = Tensor::from_vec(vec![T::ONE], [1, 1])?.to(device)?;
                let mut out = poisoned::<U, 2>([3, 4], device)?;
                narrowed(value, &x, &one, &mut out)?;
                assert_each(&out, |_| U::of(nearest));
            }
            Ok(())
        });
    }
}

#[test]
fn a_cast_from_f64_rounds_once() {
    let tiny = 2f64.powi(-24);
    check_casts::<f64, f16>(&[
        (65_519.999_999, 65_504.0),
        (65_520.0, f64::INFINITY),
        (2049.00001, 2050.0),
        (2049.0, 2048.0),
        (-2050.99999, -2050.0),
        (tiny * 0.500_000_000_1, tiny),
        (1e300, f64::INFINITY),
    ]);
    check_casts::<f64, bf16>(&[(257.000_000_1, 258.0), (257.0, 256.0), (-258.999_999_9, -258.0)]);
    let least = 2f64.powi(-133);
    assert_eq!(bf16::of(least * 0.500_000_000_1).cast::<f64>(), least);
    assert!(f16::of(f64::from_bits(f64::INFINITY.to_bits() + 1)).is_nan());
}

#[test]
fn a_cast_from_a_wide_integer_rounds_once() {
    /// Just above a halfway point, on one, and just below one, at each magnitude.
    fn cases<T: Number>(powers: &[u32], signs: &[i64]) -> Vec<(T, f64)> {
        let around = |unit: i64| {
            [(257 * unit + 1, 258 * unit), (257 * unit, 256 * unit), (259 * unit - 1, 258 * unit)]
        };
        let positive = powers.iter().flat_map(|power| around(1 << (power - 8)));
        let signed = positive
            .flat_map(|(x, nearest)| signs.iter().map(move |sign| (x * sign, nearest * sign)));
        signed.map(|(x, nearest)| (x.cast(), nearest as f64)).collect()
    }
    check_casts::<i32, bf16>(&cases(&[23, 24, 30], &[1, -1]));
    check_casts::<u32, bf16>(&cases(&[24, 31], &[1]));
    check_casts::<i64, bf16>(&cases(&[24, 37, 38, 51, 52, 62], &[1, -1]));
    check_casts::<u64, bf16>(&[
        (u64::MAX, 2f64.powi(64)),
        ((257 << 55) + 1, 258.0 * 2f64.powi(55)),
    ]);
}

#[test]
fn mul_add_rounds_once() {
    #[kernel]
    fn fused<T: Float>(#[shape(n, 3)] x: Slice<T, 2>, #[shape(n)] mut out: SliceMut<T, 1>) {
        for i in par(n) {
            out[[i]] = x[[i, 0]].mul_add(x[[i, 1]], x[[i, 2]]);
        }
    }

    /// Each product is halfway between two values, and the addend is too small for an `f32` to keep.
    fn check<T: Float>(cases: [[f64; 4]; 5]) {
        let expected = |[i]: [usize; 1]| T::of(cases[i][3]);
        for (i, [a, b, c, _]) in cases.map(|case| case.map(T::of)).into_iter().enumerate() {
            assert_eq!(a.mul_add(b, c), expected([i]));
        }
        everywhere(|device| {
            let mut out = poisoned([5], device)?;
            fused(&Tensor::from_fn([5, 3], |[i, at]| T::of(cases[i][at]))?.to(device)?, &mut out)?;
            assert_each(&out, expected);
            Ok(())
        });
    }

    let tiny = 2f64.powi(-24);
    check::<f16>([
        [3.0, 683.0, tiny, 2050.0],
        [3.0, 683.0, 0.0, 2048.0],
        [7.0, 293.0, -tiny, 2050.0],
        [-3.0, 683.0, -tiny, -2050.0],
        [f64::INFINITY, 1.0, tiny, f64::INFINITY],
    ]);
    check::<bf16>([
        [3.0, 87.0, tiny, 262.0],
        [3.0, 87.0, 0.0, 260.0],
        [7.0, 37.0, -tiny, 258.0],
        [-7.0, 37.0, tiny, -258.0],
        [1.0, 1.0, f64::INFINITY, f64::INFINITY],
    ]);
}

#[test]
fn a_narrow_accumulator_goes_on_past_its_last_odd_number() {
    #[kernel]
    fn length_squared(#[shape(1, n)] x: Slice<f16, 2>) -> f16 {
        let mut total = Tile::<f16, 1, 1>::zeros();
        for p in (0..n).step_by(16) {
            total.mma(&x.tile::<1, 16>([0, p]), &x.tile::<1, 16>([0, p]).t());
        }
        total[[0, 0]]
    }

    everywhere(|device| {
        let ones = Tensor::from_fn([1, 4096], |_| f16::ONE)?.to(device)?;
        assert_eq!(length_squared(&ones)?, f16::of(4096.0));
        Ok(())
    });
}
