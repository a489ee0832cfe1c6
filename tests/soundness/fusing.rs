//! Each operation rounds as it is written, unless the kernel opts in to `fma`.

use tensor_core::__private::lanes::Level;
use tensor_core::prelude::*;

use crate::support::{assert_each, everywhere, on_the_host, poisoned, random, vector};

/// Formulas that a compiler would like to fuse, regroup or cancel.
macro_rules! formulas {
    ($T:ty, $a:ident, $b:ident, $c:ident) => {
        [
            $a * $b + $c,
            $c - $a * $b,
            $a * $a - $b * $b,
            ($a + $c * <$T>::of(1e3)) - $c * <$T>::of(1e3),
            ($a + <$T>::of(1000.1)) + <$T>::of(-1000.0),
            $a * <$T>::of(0.3) * <$T>::of(0.7),
            $a * $b + $a * $c,
            $c + ($a * $b).widen().cast::<$T>(),
            if $a + $b * <$T>::EPSILON * <$T>::of(0.01) > $a { $b } else { $c },
        ]
    };
}

#[kernel(inline)]
fn formulas<T: Float>(a: T, b: T, c: T) -> [T; 9] {
    [
        a * b + c,
        c - a * b,
        a * a - b * b,
        (a + c * T::of(1e3)) - c * T::of(1e3),
        (a + T::of(1000.1)) + T::of(-1000.0),
        a * T::of(0.3) * T::of(0.7),
        a * b + a * c,
        c + (a * b).widen().cast::<T>(),
        if a + b * T::EPSILON * T::of(0.01) > a { b } else { c },
    ]
}

#[kernel]
fn each_formula<T: Float>(#[shape(n, 3)] x: Slice<T, 2>, #[shape(n, 9)] mut out: SliceMut<T, 2>) {
    for i in par(n) {
        out.store::<9>([i, 0], formulas(x[[i, 0]], x[[i, 1]], x[[i, 2]]));
    }
}

fn check_formulas<T: Float>() {
    let values = random([70, 3], 1);
    let x = Tensor::from_fn([70, 3], |p| T::of(f64::from(values[p]) * 1.1)).unwrap();
    everywhere(|device| {
        if device.supports::<T>() {
            let mut out = poisoned([70, 9], device)?;
            each_formula(&x.to(device)?, &mut out)?;
            assert_each(&out, |[i, which]| {
                let [a, b, c] = [0, 1, 2].map(|at| x[[i, at]]);
                formulas!(T, a, b, c)[which]
            });
        }
        Ok(())
    });
}

#[test]
fn formulas_round_as_in_rust() {
    check_formulas::<f32>();
    check_formulas::<f64>();
    check_formulas::<f16>();
    check_formulas::<bf16>();
}

#[test]
fn equal_products_cancel() {
    #[kernel]
    fn leg(
        #[shape(n)] a: Slice<f32, 1>,
        #[shape(n)] b: Slice<f32, 1>,
        #[shape(n)] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(n) {
            out[[i]] = (a[[i]] * a[[i]] - b[[i]] * b[[i]]).sqrt();
        }
    }

    everywhere(|device| {
        let (a, mut out) =
            (vector((1..=64).map(|i| 0.1 * i as f32), device)?, poisoned([64], device)?);
        leg(&a, &a, &mut out)?;
        assert_each(&out, |_| 0.0);
        Ok(())
    });
}

#[test]
fn a_compensated_sum_keeps_its_compensation() {
    #[kernel]
    fn sums<T: Float>(#[shape(rows, n)] x: Slice<T, 2>, #[shape(rows)] mut out: SliceMut<T, 1>) {
        for i in par(rows) {
            let (mut total, mut lost) = (T::ZERO, T::ZERO);
            for j in 0..n {
                let term = x[[i, j]] - lost;
                let next = total + term;
                lost = (next - total) - term;
                total = next;
            }
            out[[i]] = total;
        }
    }

    fn check<T: Float>() {
        let large = T::of(2.0) / T::EPSILON;
        let x = Tensor::from_fn([3, 1001], |[_, j]| if j == 0 { large } else { T::ONE }).unwrap();
        everywhere(|device| {
            if device.supports::<T>() {
                let mut out = poisoned([3], device)?;
                sums(&x.to(device)?, &mut out)?;
                assert_each(&out, |_| large + T::of(1000.0));
            }
            Ok(())
        });
    }
    check::<f32>();
    check::<f64>();
}

const NEAR_ONE: f32 = 1.0 + f32::EPSILON;

#[test]
fn only_what_opts_in_is_fused() {
    #[kernel(inline)]
    fn apart(a: f32, c: f32) -> f32 {
        a * a - c
    }

    #[kernel(inline, fma)]
    fn together(a: f32, c: f32) -> f32 {
        a * a - c
    }

    #[kernel(fma)]
    fn residuals(c: f32, #[shape(n)] x: Slice<f32, 1>, #[shape(3, n)] mut out: SliceMut<f32, 2>) {
        for i in par(n) {
            out[[0, i]] = apart(x[[i]], c);
            out[[1, i]] = together(x[[i]], c);
            out[[2, i]] = x[[i]] * x[[i]] - c;
        }
    }

    let (square, lost) = (NEAR_ONE * NEAR_ONE, f32::EPSILON * f32::EPSILON);
    for level in Level::available() {
        let mut out = poisoned([3, 40], &Device::cpu()).unwrap();
        let x = vector([NEAR_ONE; 40], &Device::cpu()).unwrap();
        level.force(|| residuals(square, &x, &mut out)).unwrap();
        let fuses = !matches!(level, Level::Sse | Level::Portable);
        assert_each(&out, |[row, _]| if fuses && row > 0 { lost } else { 0.0 });
    }
}

#[test]
fn mul_add_rounds_once_on_every_cpu() {
    #[kernel]
    fn fused(#[shape(n, 3)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            out[[i]] = x[[i, 0]].mul_add(x[[i, 1]], x[[i, 2]]);
        }
    }

    // In `f64` the last two sums round to a point halfway between two `f32`s.
    let (below_one, least) = (1.0 - f32::EPSILON, f32::from_bits(1));
    for row in [
        [NEAR_ONE, NEAR_ONE, -1.0],
        [NEAR_ONE, below_one, 16_777_218.0],
        [NEAR_ONE * 2f32.powi(-75), below_one * 2f32.powi(-75), least * 4_194_305.0],
    ] {
        on_the_host(|device| {
            let mut out = poisoned([20], device)?;
            fused(&Tensor::from_fn([20, 3], |[_, at]| row[at])?, &mut out)?;
            assert_each(&out, |_| row[0].mul_add(row[1], row[2]));
            Ok(())
        });
    }
}

#[test]
fn no_compiler_takes_a_value_to_be_finite_or_a_cast_to_be_exact() {
    #[kernel]
    fn tempting(
        #[shape(n)] x: Slice<f32, 1>,
        #[shape(n)] whole: Slice<u32, 1>,
        #[shape(n, 5)] mut out: SliceMut<f64, 2>,
    ) {
        for i in par(n) {
            out[[i, 0]] = whole[[i]] as f32 as f64;
            out[[i, 1]] = (x[[i]] * f32::from(x[[i]] < 0.0)) as f64;
            out[[i, 2]] = (x[[i]] + -x[[i]]) as f64;
            out[[i, 3]] = (x[[i]] - x[[i]]) as f64;
            out[[i, 4]] = (x[[i]].abs() / x[[i]].abs()) as f64;
        }
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([1, 5], device)?;
        tempting(&vector([f32::INFINITY], device)?, &vector([16_777_217], device)?, &mut out)?;
        let out = out.to_vec()?;
        assert!(out[0] == 16_777_216.0 && out[1..].iter().all(|it| it.is_nan()), "{out:?}");
        Ok(())
    });
}
