//! Logarithms and the inverse hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::format::Format;
use super::pair::{Constant, Pair, head};
use super::{copysign, outlined, polynomials};
use crate::element::Integer;
use crate::ops::Machine;
use crate::ops::val::Val;

/// `2 / (3 ln 2)`.
const TWO_THIRDS_LOG2_E: Constant = Constant(
    [0.961_914_062_5, -1.173_685_740_243_951e-4],
    [0.961_796_700_954_437_3, -7.028_461_650_952_758e-9],
);
const LOG10_2: Constant = Constant(
    [0.301_025_390_625, 4.605_038_981_195_214e-6],
    [0.301_029_995_083_808_9, 5.801_722_962_879_576e-10],
);

/// `ln(1 + f)`, for `1 + f` between √½ and √2.
#[cfg_attr(not(debug_assertions), inline(always))]
fn near_one<M: Machine, T: Format>(f: Val<M, T>) -> Val<M, T> {
    (f * f).mul_add(f.evaluate(&polynomials::LN_1P), f)
}

/// `logarithm` where `x` is positive and finite, and what every logarithm gives elsewhere.
#[cfg_attr(not(debug_assertions), inline(always))]
fn on_domain<M: Machine, T: Format>(x: Val<M, T>, logarithm: Val<M, T>) -> Val<M, T> {
    logarithm
        .unless(!x.is_finite(), x)
        .unless(x.lt(0.0), f64::NAN)
        .unless(x.eq(0.0), f64::NEG_INFINITY)
}

/// A logarithm of `x`, given its value at `m * 2^n`. Positive normal numbers pay for one test.
#[cfg_attr(not(debug_assertions), inline(always))]
fn logarithm<M: Machine, T: Format>(
    x: Val<M, T>,
    of_parts: impl Fn(Val<M, T>, Val<M, T>) -> Val<M, T>,
) -> Val<M, T> {
    let (lowest, highest) = (T::MIN_POSITIVE.to_bits(), T::MAX.to_bits());
    let ordinary = (x.bit_cast::<<T::Int as Integer>::__Unsigned>() - lowest).le(highest - lowest);
    let (m, n) = x.split();
    of_parts(m, n).unless_rarely(
        !ordinary,
        #[inline(always)]
        || {
            let (normal, shift) = x.normalised();
            let (m, n) = normal.split();
            on_domain(x, of_parts(m, n + shift))
        },
    )
}

/// `log2(m * 2^n)` with ten bits to spare, as `2 atanh(s) / ln 2` for `s = (m - 1) / (m + 1)`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn precise_log2<M: Machine, T: Format>(m: Val<M, T>, n: Val<M, T>) -> Pair<M, T> {
    m.m.function(
        #[inline(always)]
        move |_| {
            let (above, below) = (m - 1.0, Pair::sum(m.like(1.0), m));
            let inverse = m.like(1.0) / (m + 1.0);
            let rough = above * inverse;
            let first = head(rough);
            let missing = (-first).mul_add(below.tail, (-first).mul_add(below.head, above));
            let s = Pair { head: first, tail: missing * inverse };

            // 3 atanh(s) / s = 3 + s² + s⁴ p(s²)
            let square = s.value() * s.value();
            let rest = (square * square)
                .mul_add(square.evaluate(&polynomials::LOG_SERIES), s.tail * (first + rough));
            let series = Pair { head: first * first, tail: rest }.plus(m.like(3.0));
            s.times(series).times_constant(TWO_THIRDS_LOG2_E).plus(n)
        },
    )
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn log<M: Machine, T: Format>(x: Val<M, T>, base: Val<M, T>) -> Val<M, T> {
    ln(x) / ln(base)
}

/// Beyond this, `x² ± 1` rounds to `x²`. Below it, `x²` cannot overflow.
const LARGE: f64 = 1e9;

outlined! {
    pub fn ln(x) {
        logarithm(x, #[inline(always)] |m, n| n.mul_add(LN_2, near_one(m - 1.0)))
    }

    pub fn log2(x) {
        logarithm(x, #[inline(always)] |m, n| near_one(m - 1.0).mul_add(LOG2_E, n))
    }

    /// The extra precision makes it exact at powers of ten, where people count digits with it.
    pub fn log10(x) {
        logarithm(x, #[inline(always)] |m, n| precise_log2(m, n).times_constant(LOG10_2).value())
    }

    pub fn ln_1p(x) {
        let rounded = x + 1.0;
        let (m, n) = rounded.split();
        // `m - 1` would lack the digits of `x` that the sum lost, unless the 1 was itself lost.
        let scale = (-n).power_of_two();
        let f = x.mul_add(scale, scale - 1.0).unless(n.gt(T::MANTISSA_DIGITS), m - 1.0);
        on_domain(rounded, copysign(n.mul_add(LN_2, near_one(f)), x))
    }

    pub fn asinh(x) {
        let a = x.abs();
        let large = a.gt(LARGE);
        let excess = a + a * a / (a.mul_add(a, 1.0).sqrt() + 1.0);
        (ln_1p(excess.unless(large, a - 1.0)) + a.like(0.0).unless(large, LN_2)).times_sign_of(x)
    }

    pub fn acosh(x) {
        let (t, large) = (x - 1.0, x.gt(LARGE));
        let excess = t + t.mul_add(t, t + t).sqrt();
        let result = ln_1p(excess.unless(large, t)) + x.like(0.0).unless(large, LN_2);
        result.unless(x.lt(1.0), f64::NAN)
    }

    pub fn atanh(x) {
        let a = x.abs();
        let result = ln_1p((a + a) / (a.like(1.0) - a)) * 0.5;
        result.times_sign_of(x).unless(a.gt(1.0), f64::NAN)
    }
}
