//! Signs, rounding and remainders.

use std::f64::consts::PI;

use super::format::{Format, pick};
use super::outlined;
use crate::Number;
use crate::ops::Machine;
use crate::ops::val::{Val, repeat};

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn copysign<M: Machine, T: Format>(x: Val<M, T>, sign: Val<M, T>) -> Val<M, T> {
    ((x.bits() & T::Int::MAX) | (sign.bits() & T::Int::MIN)).bit_cast()
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn signum<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    x.like(1.0).times_sign_of(x).unless(x.is_nan(), x)
}

/// Ties go away from zero.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn round<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    // Adding a whole half would carry the float just below 0.5 up to 1.
    let almost_half = pick::<T>(0.5f32.next_down().into(), 0.5f64.next_down());
    (x + x.like(almost_half).times_sign_of(x)).trunc()
}

/// `x * y + z` for 16-bit floats, whose product is exact here. An inexact sum is made odd, so that it
/// is never taken for a tie when it is rounded again.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn mul_add_to_odd<M: Machine>(x: Val<M, f32>, y: Val<M, f32>, z: Val<M, f32>) -> Val<M, f32> {
    let (product, sum) = (x * y, x.mul_add(y, z));
    let z_is_larger = z.abs().gt(product.abs());
    let (larger, smaller) = (product.unless(z_is_larger, z), z.unless(z_is_larger, product));
    let (bits, kept) = (sum.bit_cast::<u32>(), sum - larger);
    let (is_low, is_high) = (kept.lt(smaller), kept.gt(smaller));
    let is_too_large = (is_high & sum.gt(0.0)) | (is_low & sum.lt(0.0));
    let odd = bits.unless(is_too_large, bits - 1) | 1;
    let is_ordinary = kept.abs().lt(f32::INFINITY) & sum.abs().gt(0.0);
    bits.unless((is_low | is_high) & is_ordinary, odd).bit_cast()
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn fract<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    x - x.trunc()
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn recip<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    x.like(1.0) / x
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn rsqrt<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    recip(x.sqrt())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn to_degrees<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    x * (180.0 / PI)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn to_radians<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    x * (PI / 180.0)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn midpoint<M: Machine, T: Format>(a: Val<M, T>, b: Val<M, T>) -> Val<M, T> {
    // Halving first cannot overflow, but would lose the last bit of a subnormal.
    let large = a.abs().max(b.abs()).gt(1.0);
    let before = a.like(1.0).unless(large, 0.5);
    a.mul_add(before, b * before) * a.like(0.5).unless(large, 1.0)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn div_euclid<M: Machine, T: Format>(a: Val<M, T>, b: Val<M, T>) -> Val<M, T> {
    let quotient = (a / b).trunc();
    quotient.unless(remainder(a, b).lt(0.0), quotient - a.like(1.0).times_sign_of(b))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn rem_euclid<M: Machine, T: Format>(a: Val<M, T>, b: Val<M, T>) -> Val<M, T> {
    let rest = remainder(a, b);
    rest.unless(rest.lt(0.0), rest + b.abs())
}

outlined! {
    /// `a % b`, exactly.
    pub fn remainder(a, b) {
        let (x, y) = (a.abs(), b.abs());
        let defined = x.is_finite() & y.gt(0.0) & !y.is_nan();
        let mut pending = defined & x.ge(y);
        let mut rest = x;
        if M::FUSED {
            // A small quotient is right to within one, and a fused product leaves an exact rest.
            let quotient = (x / y).round_ties_even();
            let small = pending & quotient.ge(1.0) & quotient.lt(pick::<T>(1e6, 1e14));
            let nearest = (-quotient).mul_add(y, x);
            rest = rest.unless(small, nearest.unless(nearest.lt(0.0), nearest + y));
            pending = pending & !small;
        }
        let rest = rest.unless_rarely(
            pending,
            #[inline(always)]
            || long_division(x.unless(!pending, 0.0), y.unless(!pending, 1.0)),
        );
        copysign(rest, a).unless(!defined, f64::NAN)
    }
}

/// `x % y` for finite positive numbers, one bit of the quotient at a time. Every step is exact.
#[cfg_attr(not(debug_assertions), inline(always))]
fn long_division<M: Machine, T: Format>(x: Val<M, T>, y: Val<M, T>) -> Val<M, T> {
    let exponent = x.max(T::MIN_POSITIVE).bits() & !T::FRACTION_MASK;
    let fraction = y.normalised().0.bits() & T::FRACTION_MASK;
    let [rest, _] = repeat(
        [x, (exponent | fraction).bit_cast()],
        #[inline(always)]
        |[rest, multiple]| rest.ge(y) & multiple.ge(y),
        #[inline(always)]
        |[rest, multiple]| [rest.unless(rest.ge(multiple), rest - multiple), multiple * 0.5],
    );
    rest
}
