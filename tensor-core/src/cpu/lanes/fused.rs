//! `mul_add` with one rounding where there is no such instruction, so that every level gives the
//! same bits.

use super::emulated::SIGN32;
use super::primitives::{Lanes, Long};
use super::register::{lanes32, lanes32_mut, lanes64, lanes64_mut};
use super::twice::Twice;

/// The bits of an `f64` that an `f32` lacks.
const EXCESS: u32 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;

/// The product is exact in `f64`. Rounding the sum twice goes wrong only if it first lands halfway
/// between two `f32`s, which has one pattern of bits unless they are subnormal.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn single<L: Lanes>(l: L, a: L::Word, b: L::Word, c: L::Word) -> L::Word {
    l.enter(
        #[inline(always)]
        move || {
            let long = Twice(l);
            let sum = long.f64_add(long.f64_mul(l.f32_to_f64(a), l.f32_to_f64(b)), l.f32_to_f64(c));
            let (result, unsigned) = (l.f64_to_f32(sum), l.splat32(!SIGN32));
            let excess = l.and(l.low_halves(sum), l.splat32(EXCESS));
            let is_halfway = l.i32_eq(excess, l.splat32(EXCESS / 2 + 1));
            let is_tiny = l.flags_and(
                l.f32_le(l.and(result, unsigned), l.splat32(f32::MIN_POSITIVE.to_bits())),
                l.i32_lt(l.splat32(0), l.and(l.high_halves(sum), unsigned)),
            );
            if l.flags_any(l.flags_or(is_halfway, is_tiny)) {
                single_by_lane(l, a, b, c)
            } else {
                result
            }
        },
    )
}

#[cold]
#[inline(never)]
fn single_by_lane<L: Lanes>(_: L, mut a: L::Word, b: L::Word, c: L::Word) -> L::Word {
    for ((a, &b), &c) in
        lanes32_mut::<L>(&mut a).iter_mut().zip(lanes32::<L>(&b)).zip(lanes32::<L>(&c))
    {
        *a = f32::from_bits(*a).mul_add(f32::from_bits(b), f32::from_bits(c)).to_bits();
    }
    a
}

#[inline(never)]
pub fn double<L: Lanes>(_: L, mut a: Long<L>, b: Long<L>, c: Long<L>) -> Long<L> {
    for ((a, &b), &c) in
        lanes64_mut::<L>(&mut a).iter_mut().zip(lanes64::<L>(&b)).zip(lanes64::<L>(&c))
    {
        *a = f64::from_bits(*a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits();
    }
    a
}
