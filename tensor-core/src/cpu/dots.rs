//! The sums of products of bytes in generated code.
//!
//! A factor comes as its low byte, beside the type that it was converted from, which gives its sign.
//! Each `unsafe fn` here needs the CPU to have the instruction, if it is asked to use that.

use std::marker::PhantomData;

use super::lanes::{Lanes, MOST_WORDS, Wide, dot};
use super::scratch::WIDEST;
use super::{Context, Vector};
use crate::ops::{Machine, op};
use crate::{Element, Number, Value};

type Sources<A, B> = (PhantomData<A>, PhantomData<B>);

/// The low bytes of four integers, with the first lowest.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn pack<M: Machine, T: Element>(m: M, factors: [M::Of<T>; 4]) -> M::Of<u32> {
    let mut word = m.constant(0u32);
    for (position, factor) in factors.into_iter().enumerate() {
        let byte = m.and::<u32>(m.cast::<T, u32>(factor), m.constant(255u32));
        word = m.or::<u32>(word, m.shl::<u32>(byte, m.constant(8 * position as u32)));
    }
    word
}

#[expect(clippy::missing_safety_doc, reason = "the module states the contract")]
impl Context {
    #[inline(always)]
    pub fn has_dot_instruction<L: Lanes>(&self) -> bool {
        L::has_dot_instruction()
    }

    #[inline(always)]
    pub fn is_among<T: Value, const TYPES: u32>(&self, _: PhantomData<T>) -> bool {
        const { T::__PACKING.is_among(TYPES) }
    }

    #[inline(always)]
    pub fn pack<T: Number>(&self, factors: [T; 4]) -> u32 {
        // In this form LLVM joins four neighbouring loads.
        let [a, b, c, d] = factors.map(|it| self.op1(op::cast::<u32>::NEW, it) & 255);
        a | b << 8 | c << 16 | d << 24
    }

    /// `total` plus `times` the products of all the bytes of two arrays.
    #[inline(always)]
    pub fn dot<A: Value, B: Value, const N: usize>(
        &self,
        _: Sources<A, B>,
        _by_instruction: bool,
        [a, b]: [[u32; N]; 2],
        times: i32,
        total: i32,
    ) -> i32 {
        fn bytes<T: Value>(word: u32) -> [i32; 4] {
            let is_signed = const { T::__PACKING.is_signed_byte() };
            word.to_le_bytes().map(|it| if is_signed { it.cast_signed().into() } else { it.into() })
        }
        let pairs = a.into_iter().flat_map(bytes::<A>).zip(b.into_iter().flat_map(bytes::<B>));
        total.wrapping_add(times.wrapping_mul(pairs.map(|(a, b)| a * b).sum()))
    }

    /// As `dot`, with a part of the total in each lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn dot_in_parts<L: Lanes, A: Value, B: Value, const N: usize>(
        &self,
        l: L,
        _: Sources<A, B>,
        by_instruction: bool,
        [a, b]: [[u8; N]; 2],
        times: i32,
        mut parts: [i32; WIDEST],
    ) -> [i32; WIDEST] {
        let len = N.div_ceil(size_of::<L::Word>());
        assert!(len <= MOST_WORDS && L::WIDTH <= WIDEST);
        let [mut left, mut right] = [[l.splat32(0); MOST_WORDS]; 2];
        // SAFETY: the caller's promise. The registers have room for the bytes, and `parts` for a register. Any bits are valid in both.
        unsafe {
            left.as_mut_ptr().cast::<[u8; N]>().write(a);
            right.as_mut_ptr().cast::<[u8; N]>().write(b);
            let gain = l.i32_mul(
                dot::<L, A, B>(l, by_instruction, left, right, len),
                l.splat32(times as u32),
            );
            let first = parts.as_mut_ptr().cast::<u32>();
            l.store(first, l.i32_add(l.load(first), gain));
        }
        parts
    }
}

#[expect(clippy::missing_safety_doc, reason = "the module states the contract")]
impl<L: Lanes> Vector<'_, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pack<T: Number>(self, factors: Wide<[T; 4], L>) -> Wide<u32, L> {
        self.with(
            #[inline(always)]
            |m| pack::<_, T>(m, factors.0),
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn dot<A: Value, B: Value, const N: usize>(
        self,
        _: Sources<A, B>,
        by_instruction: bool,
        [a, b]: [Wide<[u32; N], L>; 2],
        times: Wide<i32, L>,
        total: Wide<i32, L>,
    ) -> Wide<i32, L> {
        let l = self.lanes;
        let [mut left, mut right] = [[l.splat32(0); MOST_WORDS]; 2];
        for at in 0..N {
            (left[at], right[at]) = (a.0[at].0, b.0[at].0);
        }
        // SAFETY: the caller's promise.
        let sum = unsafe { dot::<L, A, B>(l, by_instruction, left, right, N) };
        Wide(l.i32_add(total.0, l.i32_mul(sum, times.0)))
    }
}
