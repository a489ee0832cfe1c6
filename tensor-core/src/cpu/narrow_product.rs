//! Packs the operands of a product of narrow integers, so that each lane makes several products at once.
//!
//! They arrive converted to 32 bits, and neighbours along the sum are joined in place.

use super::lanes::{Lanes, Wide};
use super::{HostView, Vector};
use crate::ops::op;
use crate::{ElementType, Number};

/// Whether two `T` fit a word whose products go to an `A`.
pub const fn has_pairs<A: Number, T: Number>() -> bool {
    matches!(A::TYPE, ElementType::I32 | ElementType::U32)
        && matches!(T::TYPE, ElementType::I8 | ElementType::U8 | ElementType::I16)
}

/// Whether four do, if the CPU has the instruction.
pub const fn has_quads<A: Number, T: Number>() -> bool {
    has_pairs::<A, T>() && matches!(T::TYPE, ElementType::I8)
}

/// `total` plus the products of the `TERMS` numbers that each lane of `a` and `b` holds.
///
/// # Safety
/// With four terms, the CPU has the instruction.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn add_products<L: Lanes, A: Number, const TERMS: usize>(
    on: Vector<'_, L>,
    total: Wide<A, L>,
    a: Wide<A, L>,
    b: Wide<A, L>,
) -> Wide<A, L> {
    if const { TERMS == 1 } {
        return on.op3(op::accumulate, total, a, b);
    }
    let l = on.lanes;
    let (total, a, b) = (word(on, total), word(on, a), word(on, b));
    let sum = if const { TERMS == 2 } {
        l.i32_add(total, l.i16_dot(a, b))
    } else {
        // SAFETY: the caller's promise.
        unsafe { l.byte_dots(true, total, &[a], &[b]) }
    };
    on.op1(op::cast::NEW, Wide::<u32, L>(sum))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn word<L: Lanes, A: Number>(on: Vector<'_, L>, of: Wide<A, L>) -> L::Word {
    on.op1(op::cast::<u32>::NEW, of).0
}

/// Joins each `TERMS` of the `len` numbers along `axis`, for `others` on the other axis. Past `len`,
/// a right operand has zeros, and a left one anything.
///
/// # Safety
/// `matrix` is scratch memory of 32-bit numbers, initialised up to whole vectors along its rows.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn join<L: Lanes, A: Number, const TERMS: usize>(
    on: Vector<'_, L>,
    matrix: HostView<A, 2>,
    (axis, is_left): (usize, bool),
    [mut len, others]: [usize; 2],
) {
    let (l, zero) = (on.lanes, on.lanes.splat32(0));
    let at = |row, column| matrix.pointer([row, column]).cast::<u32>();
    for bits in [8, 16].into_iter().skip(usize::from(TERMS == 2)) {
        let is_flipped = is_left && TERMS == 4 && bits == 16 && !L::DOTS_LEFT_SIGNED;
        let flip = l.splat32(if is_flipped { 0x8080_8080 } else { 0 });
        let (mask, shift) = (l.splat32((1 << bits) - 1), l.splat32(bits));
        macro_rules! joined {
            ($even:expr, $odd:expr) => {
                l.xor(l.or(l.and($even, mask), l.i32_shl($odd, shift)), flip)
            };
        }
        // SAFETY: the caller's promise, for vectors that start inside the live part.
        unsafe {
            if axis == 0 {
                for row in (0..len).step_by(2) {
                    for column in (0..others).step_by(L::WIDTH) {
                        let odd = if row + 1 < len { l.load(at(row + 1, column)) } else { zero };
                        l.store(at(row / 2, column), joined!(l.load(at(row, column)), odd));
                    }
                }
            } else {
                for row in 0..others {
                    for column in (0..len).step_by(2 * L::WIDTH) {
                        let next = column + L::WIDTH;
                        let second = if next < len { l.load(at(row, next)) } else { zero };
                        let both = [l.load(at(row, column)), second];
                        l.store(
                            at(row, column / 2),
                            joined!(l.low_halves(both), l.high_halves(both)),
                        );
                    }
                }
            }
        }
        len = len.div_ceil(2);
    }
}

/// Takes from `total` what the product with `right` will have too much, if the instruction needs each
/// left byte to be 128 more.
///
/// # Safety
/// As for [`join`], which `right` has yet to go through. `total` is a tile that only this thread uses.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn take_excess<L: Lanes, A: Number>(
    on: Vector<'_, L>,
    total: HostView<A, 2>,
    right: HostView<A, 2>,
    [m, n, k]: [usize; 3],
) {
    let l = on.lanes;
    for column in (0..n).step_by(L::WIDTH).take_while(|_| !L::DOTS_LEFT_SIGNED) {
        let at = |matrix: HostView<A, 2>, row| matrix.pointer([row, column]).cast::<u32>();
        let live = super::lanes::Mask::first(l, (n - column).min(L::WIDTH)).flags();
        // SAFETY: the caller's promise, for vectors that start inside the live part.
        unsafe {
            let mut sum = l.splat32(0);
            for row in 0..k {
                sum = l.i32_add(sum, l.load(at(right, row)));
            }
            let excess = l.select(live, l.i32_shl(sum, l.splat32(7)), l.splat32(0));
            for row in 0..m {
                l.store(at(total, row), l.i32_sub(l.load(at(total, row)), excess));
            }
        }
    }
}
