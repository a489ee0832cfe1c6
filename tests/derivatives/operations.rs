//! The numbers' own operations, their kinks, and the interface itself.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::compare::{checked, each_checked, sample, view};
use crate::support::{
    assert_close, assert_each, assert_fails, assert_mentions, everywhere, poisoned, random, vector,
};

each_checked! {
    fn arithmetic(v) { -(v * v - 3.0 / (v + 2.0)) + (v + 5.0) % (v * 0.1 + 1.5) + v.mul_add(v + 1.0, v * 2.0) }
    fn powers(v) {
        let p = v + 1.5;
        p.sqrt() + p.rsqrt() + p.cbrt() + p.recip() + p.powf(v) + v.powi(3) + p.powi(-2) + v.hypot(p)
    }
    fn exponentials(v) {
        let p = v + 1.5;
        v.exp() + v.exp2() + v.exp_m1() + p.ln() + p.ln_1p() + p.log2() + p.log10() + p.log(p + 2.0)
    }
    fn angles(v) {
        let (sin, cos) = v.sin_cos();
        let h = v * 0.9;
        sin * cos + v.tan() + h.asin() + 2.0 * h.acos() + v.atan() + v.atan2(v * v - 0.3) + v.to_degrees() + v.to_radians()
    }
    fn hyperbolic(v) {
        v.sinh() + v.cosh() + v.tanh() + v.asinh() + (v + 2.5).acosh() + (v * 0.9).atanh() + v.erf() + 2.0 * v.erfc()
    }
    fn pieces(v) {
        let steps = (v * 3.0).floor() + v.ceil() + v.round() + v.trunc() + v.signum() + (v * 4.0) as i32 as f64;
        let kinks = v.abs() + v.max(v * v) + v.min(0.2) + v.clamp(-0.5, v * v) + v.copysign(0.3 - v);
        v * steps + kinks + (v * 3.0).fract() + v.rem_euclid(v * 0.1 + 0.4) + v.midpoint(v * v)
    }
}

checked! {
    #[kernel(grad(x, weight, eps))]
    fn scalars_have_gradients(
        #[shape(rows, cols)] x: Slice<f64, 2>,
        #[shape(cols)] weight: Slice<f64, 1>,
        eps: f64,
        #[shape(rows, cols)] mut out: SliceMut<f64, 2>,
    ) {
        for i in par(rows) {
            let scale = (par(cols).map(|j| x[[i, j]] * x[[i, j]]).sum() / cols as f64 + eps).rsqrt();
            for j in par(cols) {
                out[[i, j]] = x[[i, j]] * scale * weight[[j]];
            }
        }
    }
    |d| (view!(d, 3, 19), view!(d, 19), 0.5, view!(d, 3, 19));

    #[kernel(grad(a, b))]
    fn a_kernel_with_no_view(a: f64, n: u32, b: [f64; 2]) -> (f64, u32) { (a * b[0].sin() + b[1] * f64::from(n), n + 1) }
    |d| (d, 0.7, 3, [0.2, -1.0]);
}

#[kernel(grad(x, gain))]
fn scale<T: Float, const R: usize>(
    #[shape(..dims)] x: Slice<T, R>,
    gain: T,
    #[shape(..dims)] mut signs: SliceMut<i32, R>,
    #[shape(..dims)] mut out: SliceMut<T, R>,
) -> T::Acc {
    for at in par(dims) {
        signs[at] = i32::from(x[at] > T::ZERO);
        out[at] = x[at] * x[at] * gain;
    }
    par(dims).map(|at| x[at]).sum()
}

#[test]
fn each_parameter_takes_its_form() {
    everywhere(|device| {
        let (host, dout) = (random([3, 21], 1), random([3, 21], 2));
        let (x, mut dx) = (host.to(device)?, Tensor::from_fn([3, 21], |_| 10.0)?.to(device)?);
        let mut dgain = Tensor::zeros([], device)?;
        scale::backward((&x, &mut dx), (3.0, &mut dgain), &dout.to(device)?, 0.5)?;
        assert_close(&dx, 1e-6, |at| f64::from(10.0 + 6.0 * host[at] * dout[at] + 0.5));
        let squares = host.iter().zip(dout.iter()).map(|(x, by)| f64::from(x * x * by));
        let expected = squares.sum();
        assert_close(&dgain, 1e-5, |_| expected);

        let [mut out, mut vout] = [poisoned([3, 21], device)?, poisoned([3, 21], device)?];
        let mut signs = Tensor::zeros([3, 21], device)?;
        let (sum, change) =
            scale::tangent((&x, &dout.to(device)?), (3.0, 2.0), &mut signs, (&mut out, &mut vout))?;
        assert_close(&out, 1e-6, |at| f64::from(3.0 * host[at] * host[at]));
        assert_close(&vout, 1e-6, |at| {
            f64::from(6.0 * host[at] * dout[at] + 2.0 * host[at] * host[at])
        });
        assert_each(&signs, |at| i32::from(host[at] > 0.0));
        assert!(
            (sum - host.iter().sum::<f32>()).abs() < 1e-4
                && (change - dout.iter().sum::<f32>()).abs() < 1e-4
        );
        scale::check(&x, 3.0, &signs, &out).map(drop)
    });
}

#[test]
fn a_gradient_must_have_the_shape_of_its_view() {
    everywhere(|device| {
        let (x, mut dx, mut dgain) =
            (sample([4], 1, device)?, sample([5], 2, device)?, sample([], 3, device)?);
        let launch = scale::backward((&x, &mut dx), (1.0, &mut dgain), &x, 0.0);
        assert_fails(
            launch,
            device,
            ErrorKind::Shape,
            &["scale::backward", "[4] in `x`", "[5] in `x_gradient`"],
        );
        let launch = scale::backward((&dx.to(device)?, &mut dx), (1.0, &mut dgain), &x, 0.0);
        assert_fails(launch, device, ErrorKind::Shape, &["[5] in `x`", "[4] in `out`"]);
        Ok(())
    });
}

#[test]
fn kinks_and_ties_are_as_in_pytorch() {
    #[kernel(grad(x))]
    fn kinks(#[shape(10)] x: Slice<f32, 1>) -> f32 {
        let guarded = if x[[5]] > 0.0 { x[[5]].sqrt() } else { 0.0 };
        let peak = par(7..10).map(|i| x[[i]]).max();
        x[[0]].abs()
            + x[[1]].max(x[[2]])
            + x[[3]].clamp(0.0, 1.0)
            + x[[4]].powf(0.0)
            + guarded
            + x[[6]].hypot(0.0)
            + peak
    }

    everywhere(|device| {
        let (x, mut dx) = (
            vector([0.0, 2.0, 2.0, 1.0, 0.0, 0.0, 0.0, 4.0, 3.0, 4.0], device)?,
            Tensor::zeros([10], device)?,
        );
        kinks::backward((&x, &mut dx), 1.0)?;
        assert_eq!(dx.to_vec()?, [0.0, 0.5, 0.5, 1.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.5]);
        assert_eq!(kinks::tangent((&x, &vector([1.0; 10], device)?))?.1, 3.0);
        Ok(())
    });
}

#[test]
fn a_remainder_has_the_slope_of_its_own_quotient() {
    #[kernel(grad(b))]
    fn rests(b: f32) -> [f32; 2] {
        [1.0 % b, (-1f32).rem_euclid(b)]
    }

    // A little over a tenth goes into one nine times, though the quotient rounds to ten.
    everywhere(|device| {
        rests::tangent(device, (0.1, 1.0)).map(|it| assert_eq!(it.1, [-9.0, 10.0]))
    });
}

#[test]
fn a_check_names_the_worst_element() {
    #[kernel(inline)]
    fn slope_of_cube(x: f32, dy: f32) -> f32 {
        dy * if x > 4.0 { 2.0 * x * x } else { 3.0 * x * x }
    }

    #[kernel(inline, grad(backward = slope_of_cube, tangent = slope_of_cube))]
    fn cube(x: f32) -> f32 {
        x * x * x
    }

    #[kernel(grad(x))]
    fn cubes(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
        for at in par([m, n]) {
            out[at] = cube(x[at]);
        }
    }

    everywhere(|device| {
        let (mut x, out) = (random([3, 5], 1), poisoned([3, 5], device)?);
        assert!(
            cubes::check(&x.to(device)?, &out)?.to_string().contains("the worst element is `x[[")
        );
        x[[1, 3]] = 5.0;
        let error = cubes::check(&x.to(device)?, &out).expect_err("the slope is wrong there");
        assert_mentions(&error, &["kernel `cubes`", "`x[[1, 3]]`", "`backward` gives"]);
        Ok(())
    });
}

#[test]
fn nothing_passes_through_detach() {
    #[kernel(grad(x))]
    fn rounded(x: f32) -> f32 {
        let exponent = detach(x).to_bits() >> 23;
        (x + detach(x.round() - x)) * detach(x) * exponent as f32
    }

    everywhere(|device| {
        let mut dx = Tensor::zeros([], device)?;
        rounded::backward(device, (2.25, &mut dx), 1.0)?;
        assert_eq!(dx.to_vec()?, [2.25 * 128.0]);
        assert_eq!(rounded::tangent(device, (2.25, 1.0))?, (2.0 * 2.25 * 128.0, 2.25 * 128.0));
        Ok(())
    });
}

#[test]
fn what_a_choice_passes_over_gives_no_nan() {
    #[kernel(grad(x))]
    fn guarded(#[shape(7)] x: Slice<f32, 1>, zero: f32) -> f32 {
        let unused = x[[4]] * zero.ln();
        x[[0]].max(0.0).sqrt()
            + x[[1]].clamp(-1.0, 1.0).acos()
            + x[[2]].clamp(0.0, 1.0).powf(0.4)
            + par(2).map(|i| x[[3]] * i as f32).max().sqrt()
            + if zero > 0.0 { unused } else { 0.0 }
            + (x[[5]] * zero.recip()).min(x[[6]])
    }

    everywhere(|device| {
        let x = vector([-2.0, 1.5, -0.5, -1.0, 2.0, 1.0, 1.0], device)?;
        let mut dx = Tensor::zeros([7], device)?;
        guarded::backward((&x, &mut dx), 0.0, 1.0)?;
        assert_eq!(dx.to_vec()?, [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(guarded::tangent((&x, &vector([1.0; 7], device)?), 0.0)?.1, 1.0);
        Ok(())
    });
}

#[test]
fn a_parameter_may_have_the_name_of_its_kernel() {
    #[kernel(grad(gain))]
    fn gain(gain: f32) -> f32 {
        gain * gain
    }

    everywhere(|device| gain::check(device, 1.5).map(drop));
}
