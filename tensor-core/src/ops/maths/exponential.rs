//! Exponentials and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::format::{Format, pick};
use super::{outlined, polynomials};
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

/// `x` as `n ln 2 + r` with `n` whole. `r` is within ±ln 2 / 2 unless `e^x` is far beyond `MAX`,
/// where `n` stops growing and `r` takes the excess. A NaN always reaches `r`.
#[inline(always)]
fn reduce<M: Machine, T: Format>(x: Val<M, T>) -> (Val<M, T>, Val<M, T>) {
    let (head, tail) = const { ln_2_parts::<T>() };
    let n = (x * LOG2_E).min(T::MAX_EXP + 2).round_ties_even();
    (n, n.mul_add(-tail, n.mul_add(-head, x)))
}

outlined! {
    pub fn exp(x) {
        let (n, r) = reduce(x);
        r.evaluate(&polynomials::EXP).scaled(n).unless(x.lt(pick::<T>(-104.0, -746.0)), 0.0)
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
