//! The products of bytes, with the CPU's instruction and without.

use std::array::from_fn;

use super::at_every_level;
use crate::Number;
use crate::cpu::lanes::register::{lanes32, lanes32_mut};
use crate::cpu::lanes::{Lanes, MOST_WORDS, dot};
use crate::cpu::{Context, Operand};
use crate::fault::Site;

/// The first cases are the extremes, which would saturate.
fn byte(case: usize, side: usize, position: usize) -> u8 {
    match case {
        ..9 => [0x80, 0xff, 0x7f][[case / 3, case % 3][side]],
        _ => ((position + 977 * case + 131 * side).wrapping_mul(2_654_435_761) >> 11) as u8,
    }
}

fn check_dots<L: Lanes, A: Number, B: Number>(l: L) {
    for (case, len) in (0..9).map(|it| (it, MOST_WORDS)).chain((9..).zip(0..=MOST_WORDS)) {
        let [a, b] = [0, 1].map(|side| {
            from_fn(|at| {
                let mut word = l.splat32(0);
                for (lane, bytes) in lanes32_mut::<L>(&mut word).iter_mut().enumerate() {
                    *bytes =
                        u32::from_le_bytes(from_fn(|k| byte(case, side, 64 * lane + 4 * at + k)));
                }
                word
            })
        });
        let term = |at| {
            byte(case, 0, at).cast::<A>().cast::<i32>()
                * byte(case, 1, at).cast::<B>().cast::<i32>()
        };
        let expected =
            (0..L::WIDTH).map(|lane| (64 * lane..).take(4 * len).map(term).sum::<i32>() as u32);
        for by_instruction in [false, L::has_dot_instruction()] {
            // SAFETY: it is asked for only if it is there.
            let sums = unsafe { dot::<L, A, B>(l, by_instruction, a, b, len) };
            assert_eq!(
                lanes32::<L>(&sums),
                Vec::from_iter(expected.clone()),
                "case {case}, {by_instruction}"
            );
        }
    }
}

#[test]
fn every_pair_of_signs_is_exact() {
    at_every_level!(l => {
        check_dots::<_, i8, i8>(l);
        check_dots::<_, i8, u8>(l);
        check_dots::<_, u8, i8>(l.sixteen());
        check_dots::<_, u8, u8>(l);
    });
}

fn check_product<L: Lanes, T: Number, const TRANSPOSED: bool>(l: L, site: &'static Site) {
    const SIZE: usize = 48;
    let context = Context::cpu();
    for (case, [m, n, k]) in [0, 4, 9, 10, 11].into_iter().zip([
        [6, 48, 48],
        [1, 1, 1],
        [11, 19, 37],
        [5, 33, 2],
        [7, 3, 35],
    ]) {
        let number = |side, [i, j]: [usize; 2]| byte(case, side, i * SIZE + j).cast::<T>();
        let total = context.scratch::<i32, 2>([SIZE; 2], 1, site).unwrap();
        let operands = [(); 2].map(|()| context.scratch::<T, 2>([SIZE; 2], 1, site).unwrap());
        let (total, [a, b]) = (total.view(), operands.each_ref().map(|it| it.view()));
        // SAFETY: the tiles have these shapes, and each element is written first.
        unsafe {
            for [i, j] in crate::par([SIZE; 2]) {
                let at = if TRANSPOSED { [j, i] } else { [i, j] };
                total.pointer([i, j]).write(5);
                [(a, 0), (b, 1)]
                    .into_iter()
                    .for_each(|(it, side)| it.pointer(at).write(number(side, [i, j])));
            }
            let operands = (Operand(a), Operand(b));
            context
                .multiply::<L, i32, T, SIZE, SIZE, SIZE, TRANSPOSED, TRANSPOSED>(
                    l,
                    total,
                    operands,
                    [m, n, k],
                    (None, None),
                    site,
                )
                .unwrap();
            for [i, j] in crate::par([SIZE; 2]) {
                let term = |p| number(0, [i, p]).cast::<i32>() * number(1, [p, j]).cast::<i32>();
                let product: i32 = if i < m && j < n { (0..k).map(term).sum() } else { 0 };
                assert_eq!(
                    total.pointer([i, j]).read(),
                    5 + product,
                    "{:?} of {:?}",
                    [i, j],
                    [m, n, k]
                );
            }
        }
    }
}

#[test]
fn tiles_of_bytes_leave_out_their_padding() {
    let site = &crate::fault::NOWHERE;
    at_every_level!(l => {
        check_product::<_, i8, false>(l, site);
        check_product::<_, i8, true>(l, site);
        check_product::<_, u8, false>(l, site);
    });
}
