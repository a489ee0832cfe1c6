//! Operations that some or all instruction sets lack, built from the primitives that they have.

use super::primitives::{Lanes, Long};
use super::twice::Twice;

pub const SIGN32: u32 = 1 << 31;
pub const SIGN64: u64 = 1 << 63;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn flags_not<L: Lanes>(l: L, a: L::Flags) -> L::Flags {
    l.flags_xor(a, l.flags_splat(true))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn u32_lt<L: Lanes>(l: L, a: L::Word, b: L::Word) -> L::Flags {
    let sign = l.splat32(SIGN32);
    l.i32_lt(l.xor(a, sign), l.xor(b, sign))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn u64_lt<L: Lanes>(l: L, a: Long<L>, b: Long<L>) -> L::Flags {
    let long = Twice(l);
    let sign = long.splat64(SIGN64);
    l.i64_lt(long.xor(a, sign), long.xor(b, sign))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn i64_shr<L: Lanes>(l: L, a: L::Word, by: L::Word) -> L::Word {
    let sign = l.u64_shr(l.splat64(SIGN64), by);
    l.i64_sub(l.xor(l.u64_shr(a, by), sign), sign)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn count_ones<L: Lanes>(l: L, a: L::Word) -> L::Word {
    let (odd, pair) = (l.splat32(0x5555_5555), l.splat32(0x3333_3333));
    let twos = l.i32_sub(a, l.and(l.u32_shr(a, l.splat32(1)), odd));
    let fours = l.i32_add(l.and(twos, pair), l.and(l.u32_shr(twos, l.splat32(2)), pair));
    let bytes = l.and(l.i32_add(fours, l.u32_shr(fours, l.splat32(4))), l.splat32(0x0f0f_0f0f));
    l.u32_shr(l.i32_mul(bytes, l.splat32(0x0101_0101)), l.splat32(24))
}

/// Reads the exponent of `a` as a float.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn leading_zeros<L: Lanes>(l: L, a: L::Word) -> L::Word {
    // Clearing the bit under the highest keeps the conversion from rounding up to the next power.
    let sparse = l.and(a, l.xor(l.u32_shr(a, l.splat32(1)), l.splat32(u32::MAX)));
    // The half makes zero come out one below the exponent of one.
    let float = l.f32_add(l.u32_to_f32(sparse), l.splat32(0.5f32.to_bits()));
    l.i32_sub(l.splat32(127 + 31), l.u32_shr(float, l.splat32(23)))
}

/// Rounds to nearest even, and leaves the `bf16` in the low bits.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn f32_to_bf16<L: Lanes>(l: L, a: L::Word) -> L::Word {
    let sixteen = l.splat32(16);
    let odd = l.and(l.u32_shr(a, sixteen), l.splat32(1));
    let rounded = l.i32_add(l.i32_add(a, l.splat32(0x7fff)), odd);
    let quiet_nan = l.or(a, l.splat32(0x0040_0000));
    l.u32_shr(l.select(l.f32_eq(a, a), rounded, quiet_nan), sixteen)
}

/// Both halves convert exactly, so only their sum rounds.
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn u32_to_f32<L: Lanes>(l: L, a: L::Word) -> L::Word {
    let high = l.i32_to_f32(l.u32_shr(a, l.splat32(16)));
    let low = l.i32_to_f32(l.and(a, l.splat32(0xffff)));
    l.f32_mul_add(high, l.splat32(65536f32.to_bits()), low)
}

/// NEON has these conversions, so on Arm only the tests' portable lanes need them.
#[cfg(any(test, not(target_arch = "aarch64")))]
pub use halves::{f16_to_f32, f32_to_f16};

#[cfg(any(test, not(target_arch = "aarch64")))]
mod halves {
    use super::{Lanes, SIGN32};

    /// The difference between the exponent biases of `f32` and `f16`, in place in an `f32`.
    const REBIAS: u32 = (127 - 15) << 23;
    const F16_MIN_POSITIVE: u32 = REBIAS + (1 << 23);

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn f16_to_f32<L: Lanes>(l: L, a: L::Word) -> L::Word {
        let magnitude = l.and(a, l.splat32(0x7fff));
        let sign = l.i32_shl(l.xor(a, magnitude), l.splat32(16));
        let normal = l.i32_add(l.i32_shl(magnitude, l.splat32(13)), l.splat32(REBIAS));
        let special = l.i32_add(normal, l.splat32(REBIAS));
        let subnormal =
            l.f32_mul(l.i32_to_f32(magnitude), l.splat32(F16_MIN_POSITIVE - (10 << 23)));
        let finite = l.select(l.i32_lt(magnitude, l.splat32(0x0400)), subnormal, normal);
        l.or(l.select(l.i32_lt(magnitude, l.splat32(0x7c00)), finite, special), sign)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn f32_to_f16<L: Lanes>(l: L, a: L::Word) -> L::Word {
        let magnitude = l.and(a, l.splat32(!SIGN32));
        let sign = l.u32_shr(l.xor(a, magnitude), l.splat32(16));
        let dropped = l.splat32(13);
        let odd = l.and(l.u32_shr(magnitude, dropped), l.splat32(1));
        let rounded = l.i32_add(l.i32_sub(magnitude, l.splat32(REBIAS - 0xfff)), odd);
        let normal = l.u32_shr(rounded, dropped);
        // Floats from a half to one are spaced as the subnormals of `f16` are, so this sum rounds.
        let half = l.splat32(0.5f32.to_bits());
        let subnormal = l.i32_sub(l.f32_add(magnitude, half), half);
        let special = l.select(l.f32_eq(a, a), l.splat32(0x7c00), l.splat32(0x7e00));
        let finite = l.select(l.i32_lt(magnitude, l.splat32(F16_MIN_POSITIVE)), subnormal, normal);
        l.or(l.select(l.i32_lt(magnitude, l.splat32(65536f32.to_bits())), finite, special), sign)
    }
}
