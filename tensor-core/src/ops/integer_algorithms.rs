//! Integer steps that several operations share.

use super::Machine;
use super::val::{Val, repeat};
use crate::Element;
use crate::element::Unsigned;

/// The upper half of the full product, without a wider type.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn high_product<M: Machine, T: Unsigned>(a: Val<M, T>, b: Val<M, T>) -> Val<M, T> {
    let half = T::__WIDTH / 2;
    let mask = (1u64 << half) - 1;
    let (a_low, a_high, b_low, b_high) = (a & mask, a >> half, b & mask, b >> half);
    let first = a_high * b_low + ((a_low * b_low) >> half);
    let second = a_low * b_high + (first & mask);
    a_high * b_high + (first >> half) + (second >> half)
}

/// `base` to the power `exponent`, where `T` is an integer of 32 bits or more. No product is made
/// that the result does not need, so `multiply` may fault on overflow.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn power_by_squaring<M: Machine, T: Element>(
    base: Val<M, T>,
    exponent: Val<M, u32>,
    one: Val<M, T>,
    multiply: impl Fn(Val<M, T>, Val<M, T>) -> Val<M, T>,
) -> Val<M, T> {
    // Exponents below 8 are spelled out, so that a constant one leaves no loop.
    let square = squared_if(exponent.ge(2), base, one, &multiply);
    let fourth = squared_if(exponent.ge(4), square, one, &multiply);
    let low =
        multiply(base.unless((exponent & 1).eq(0), one), square.unless((exponent & 2).eq(0), one));
    let low = multiply(low, fourth.unless((exponent & 4).eq(0), one));
    low.unless_rarely(
        exponent.ge(8),
        #[inline(always)]
        || {
            let [power, ..] = repeat(
                [low, fourth, (exponent >> 3).cast()],
                #[inline(always)]
                |[_, _, rest]| rest.gt(0),
                #[inline(always)]
                |[power, factor, rest]| {
                    let factor = squared_if(rest.gt(0), factor, one, &multiply);
                    [multiply(power, factor.unless((rest & 1).eq(0), one)), factor, rest >> 1]
                },
            );
            power
        },
    )
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn squared_if<M: Machine, T: Element>(
    needed: Val<M, bool>,
    factor: Val<M, T>,
    one: Val<M, T>,
    multiply: &impl Fn(Val<M, T>, Val<M, T>) -> Val<M, T>,
) -> Val<M, T> {
    let factor = one.unless(needed, factor);
    (*multiply)(factor, factor)
}
