//! Exponentials and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::format::{Format, pick};
use super::{copysign, outlined, polynomials};
use crate::ops::Machine;
use crate::ops::val::Val;

/// ln 2 as a head, whose product with any exponent is exact, and a tail.
pub(super) const fn ln_2_parts<T: Format>() -> (f64, f64) {
    if T::SINGLE {
        (0.693_145_751_953_125, 1.428_606_820_309_417_3e-6)
    } else {
        (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10)
    }
}

/// Two to a lower power than this rounds to zero.
pub(super) const fn vanishing_exponent<T: Format>() -> i32 {
    T::MIN_EXP - T::MANTISSA_DIGITS.cast_signed() - 2
}

/// `x` as `n ln 2 + r` with `n` whole. `r` is within ±ln 2 / 2 unless `e^x` is far beyond `MAX`,
/// where `n` stops growing and `r` takes the excess. A NaN always reaches `r`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn reduce<M: Machine, T: Format>(x: Val<M, T>) -> (Val<M, T>, Val<M, T>) {
    let (head, tail) = const { ln_2_parts::<T>() };
    let n = (x * LOG2_E).min(T::MAX_EXP + 2).round_ties_even();
    (n, n.mul_add(-tail, n.mul_add(-head, x)))
}

/// `2^-n` for a whole `n`, or something as negligible beside 1.
#[cfg_attr(not(debug_assertions), inline(always))]
fn inverse_power<M: Machine, T: Format>(n: Val<M, T>) -> Val<M, T> {
    (-n).max(-64.0).power_of_two()
}

/// `(e^a + sign e^-a) / 2` for `a >= 0`, from the even and odd parts of the series.
#[cfg_attr(not(debug_assertions), inline(always))]
fn hyperbolic<M: Machine, T: Format>(a: Val<M, T>, sign: f64) -> Val<M, T> {
    let (n, r) = reduce(a);
    let square = r * r;
    let even = square * square.evaluate(&polynomials::COSH);
    let odd = r.odd_series(square, &polynomials::SINH);
    let falling = inverse_power(n + n);
    let (of_even, of_odd) = (falling.mul_add(sign, 1.0), falling.mul_add(-sign, 1.0));
    (of_even + of_even.mul_add(even, of_odd * odd)).scaled(n - 1.0)
}

outlined! {
    pub fn exp(x) {
        let (n, r) = reduce(x);
        r.evaluate(&polynomials::EXP).scaled(n).unless(x.lt(pick::<T>(-104.0, -746.0)), 0.0)
    }

    pub fn exp2(x) {
        let n = x.min(T::MAX_EXP + 2).round_ties_even();
        (x - n).evaluate(&polynomials::EXP2).scaled(n).unless(x.lt(vanishing_exponent::<T>()), 0.0)
    }

    pub fn exp_m1(x) {
        let (n, r) = reduce(x);
        let series = (r * r).mul_add(r.evaluate(&polynomials::EXP_M1), r);
        let result = (series - (inverse_power(n) - 1.0)).scaled(n);
        copysign(result.unless(x.lt(pick::<T>(-17.5, -38.0)), 1.0), x)
    }

    pub fn sinh(x) {
        hyperbolic(x.abs(), -1.0).times_sign_of(x)
    }

    pub fn cosh(x) {
        hyperbolic(x.abs(), 1.0)
    }

    /// With `|x| = n ln 2 / 2 + r`, the addition formula needs only `2^n` and a short series.
    pub fn tanh(x) {
        // A power of two times the step leaves `r` zero, so the limit is 1 on any divider.
        let a = x.abs().min_keeping_nan(pick::<T>(16.0, 32.0) * LN_2);
        let n = (a * (2.0 * LOG2_E)).round_ties_even();
        let r = n.mul_add(-0.5 * LN_2, a);
        let t = r * (r * r).evaluate(&polynomials::TANH);
        let power = n.power_of_two();
        let (below, above) = (power - 1.0, power + 1.0);
        (above.mul_add(t, below) / below.mul_add(t, above)).times_sign_of(x)
    }
}
