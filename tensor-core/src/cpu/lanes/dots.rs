//! Exact sums of products of bytes, of which each lane holds four.

use super::primitives::Lanes;
use crate::Value;

/// The registers of bytes that one call of [`Lanes::byte_dots`] takes.
pub const MOST_WORDS: usize = 8;

type Words<L> = [<L as Lanes>::Word; MOST_WORDS];

/// In each lane, the sum of the products of the bytes in the first `len` registers. Those of a side
/// are signed if its type is `i8`.
///
/// An instruction set has one pair of signs, so other bytes are moved by 128: `(a + c) b = a b + c b`.
///
/// # Safety
///
/// As for [`Lanes::byte_dots`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn dot<L: Lanes, A: Value, B: Value>(
    l: L,
    by_instruction: bool,
    mut a: Words<L>,
    mut b: Words<L>,
    len: usize,
) -> L::Word {
    let ones = [l.splat32(0x0101_0101); MOST_WORDS];
    let (zero, mut total) = (l.splat32(0), l.splat32(0));
    macro_rules! add {
        ($total:expr, $a:expr, $b:expr) => {
            // SAFETY: the caller's promise.
            unsafe { l.byte_dots(by_instruction, $total, &$a[..len], &$b[..len]) }
        };
    }
    if const { signed_sides::<A, B>() == 1 && A::__PACKING.is_signed_byte() } {
        (a, b) = (b, a);
    }
    if const { signed_sides::<A, B>() == 0 } {
        flip(l, &mut b);
    }
    if const { (signed_sides::<A, B>() == 2) != L::DOTS_LEFT_SIGNED } {
        flip(l, &mut a);
        let sum = l.i32_shl(add!(zero, ones, b), l.splat32(7));
        total = if L::DOTS_LEFT_SIGNED { sum } else { l.i32_sub(zero, sum) };
        if const { signed_sides::<A, B>() == 0 } {
            total = l.i32_add(total, l.splat32(128 * 128 * 4 * len as u32));
        }
    }
    if const { signed_sides::<A, B>() == 0 } {
        total = l.i32_add(total, l.i32_shl(add!(zero, a, ones), l.splat32(7)));
    }
    add!(total, a, b)
}

const fn signed_sides<A: Value, B: Value>() -> u8 {
    A::__PACKING.is_signed_byte() as u8 + B::__PACKING.is_signed_byte() as u8
}

/// Makes signed bytes unsigned and 128 more, or unsigned ones signed and 128 less.
#[cfg_attr(not(debug_assertions), inline(always))]
fn flip<L: Lanes>(l: L, words: &mut Words<L>) {
    for word in words {
        *word = l.xor(*word, l.splat32(0x8080_8080));
    }
}

/// [`Lanes::byte_dots`] with an unsigned left side, from products of 16 bits.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn through_halves<L: Lanes>(l: L, total: L::Word, a: &[L::Word], b: &[L::Word]) -> L::Word {
    let (low, high, eight) = (l.splat32(0x00ff_00ff), l.splat32(0xff00_ff00), l.splat32(8));
    // A signed byte keeps its sign in the high half of 16 bits, where it counts 256 times.
    let mut scaled = l.splat32(0);
    for (&a, &b) in a.iter().zip(b) {
        let even = l.i16_dot(l.and(a, low), l.and(l.i32_shl(b, eight), high));
        let odd = l.i16_dot(l.and(l.u32_shr(a, eight), low), l.and(b, high));
        scaled = l.i32_add(scaled, l.i32_add(even, odd));
    }
    l.i32_add(total, l.i32_shr(scaled, eight))
}
