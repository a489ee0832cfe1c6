//! Two registers in flight, so that one's latency hides behind the other's.

use std::ops::Deref;

use super::dots::MOST_WORDS;
use super::memory::ShortUnit;
use super::primitives::{Lanes, Long, Sealed, lanewise_primitives, register};

/// Twice the lanes of `L`. The first register holds the lower ones.
#[derive(Clone, Copy, Debug)]
pub struct Twice<L>(pub L);

/// The flags of two registers. rustc would pack a small array into one integer, and masks would then
/// go through general registers to be shifted in and out of it.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Both<F>(pub [F; 2]);

impl<F> From<[F; 2]> for Both<F> {
    #[inline(always)]
    fn from(halves: [F; 2]) -> Self {
        Self(halves)
    }
}

impl<F> Deref for Both<F> {
    type Target = [F; 2];

    #[inline(always)]
    fn deref(&self) -> &[F; 2] {
        &self.0
    }
}

macro_rules! on_both {
    ($name:ident ($($parameter:ident: $type:ident),*) -> $out:ident) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name(self, $($parameter: register!(Self, $type)),*) -> register!(Self, $out) {
            [self.0.$name($($parameter[0]),*), self.0.$name($($parameter[1]),*)].into()
        }
    };
}

impl<L: Lanes> Sealed for Twice<L> {}

impl<L: Lanes> Lanes for Twice<L> {
    const WIDTH: usize = 2 * L::WIDTH;
    const FUSED: bool = L::FUSED;
    const MASKS_ARE_FREE: bool = L::MASKS_ARE_FREE;
    const DOTS_LEFT_SIGNED: bool = L::DOTS_LEFT_SIGNED;

    type Word = [L::Word; 2];
    type Flags = Both<L::Flags>;

    type Base = L::Base;
    type Sixteen = L::Sixteen;

    #[inline(always)]
    fn sixteen(self) -> L::Sixteen {
        self.0.sixteen()
    }

    #[inline(always)]
    fn base(self) -> L::Base {
        self.0.base()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_sorted<U: ShortUnit>(self, from: *const U, into: &mut [Self::Word]) {
        // SAFETY: the caller's promise.
        unsafe { super::records::load_halves(self.0, from, into) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_sorted<U: ShortUnit>(self, to: *mut U, from: &[Self::Word]) {
        // SAFETY: the caller's promise.
        unsafe { super::records::store_halves(self.0, to, from) }
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }

    #[inline(always)]
    fn enter_with<A, R>(self, argument: A, body: impl FnOnce(A) -> R) -> R {
        self.0.enter_with(argument, body)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat32(self, bits: u32) -> Self::Word {
        let half = self.0.splat32(bits);
        [half, half]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat64(self, bits: u64) -> Self::Word {
        let half = self.0.splat64(bits);
        [half, half]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_splat(self, on: bool) -> Self::Flags {
        let half = self.0.flags_splat(on);
        Both([half, half])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_bits(self, Both([low, high]): Self::Flags) -> u64 {
        self.0.flags_bits(low) | self.0.flags_bits(high) << L::WIDTH
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_any(self, Both([low, high]): Self::Flags) -> bool {
        self.0.flags_any(self.0.flags_or(low, high))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_opaque(self, Both([low, high]): Self::Flags) -> Self::Flags {
        Both([self.0.flags_opaque(low), self.0.flags_opaque(high)])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flags_all(self, Both([low, high]): Self::Flags) -> bool {
        self.0.flags_all(self.0.flags_and(low, high))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hand_up(
        self,
        fill: Self::Word,
        of: Self::Word,
        run: usize,
        start: usize,
        unit: usize,
    ) -> Self::Word {
        if run <= L::WIDTH {
            [
                self.0.hand_up(fill[0], of[0], run, start, unit),
                self.0.hand_up(fill[1], of[1], run, start, unit),
            ]
        } else if start == 0 {
            [self.0.hand_up(fill[1], of[1], L::WIDTH, 0, unit); 2]
        } else {
            [fill[0], self.0.hand_up(fill[1], of[0], L::WIDTH, 0, unit)]
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reverse(self, [low, high]: Self::Word) -> Self::Word {
        [self.0.reverse(high), self.0.reverse(low)]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn interleave(self, a: Self::Word, b: Self::Word) -> [Self::Word; 2] {
        [self.0.interleave(a[0], b[0]), self.0.interleave(a[1], b[1])]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn f32_scale(self, a: Self::Word, n: Self::Word) -> Option<Self::Word> {
        Some([self.0.f32_scale(a[0], n[0])?, self.0.f32_scale(a[1], n[1])?])
    }

    lanewise_primitives!(on_both);

    #[inline(always)]
    fn has_dot_instruction() -> bool {
        L::has_dot_instruction()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn byte_dots(
        self,
        by_instruction: bool,
        [low, high]: Self::Word,
        a: &[Self::Word],
        b: &[Self::Word],
    ) -> Self::Word {
        let ([mut a_low, mut a_high, mut b_low, mut b_high], len) =
            ([[low; MOST_WORDS]; 4], a.len());
        for at in 0..len {
            ([a_low[at], a_high[at]], [b_low[at], b_high[at]]) = (a[at], b[at]);
        }
        // SAFETY: the caller's promise.
        unsafe {
            [
                self.0.byte_dots(by_instruction, low, &a_low[..len], &b_low[..len]),
                self.0.byte_dots(by_instruction, high, &a_high[..len], &b_high[..len]),
            ]
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load<U: ShortUnit>(self, from: *const U) -> Self::Word {
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.load(from), self.0.load(from.add(L::WIDTH))] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_f16(self, from: *const u16) -> Self::Word {
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.load_f16(from), self.0.load_f16(from.add(L::WIDTH))] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store<U: ShortUnit>(self, to: *mut U, value: Self::Word) {
        // SAFETY: the caller's promise covers both halves.
        unsafe {
            self.0.store(to, value[0]);
            self.0.store(to.add(L::WIDTH), value[1]);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_masked<U: ShortUnit>(self, on: Self::Flags, from: *const U) -> Self::Word {
        let upper = from.wrapping_add(L::WIDTH);
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.load_masked(on[0], from), self.0.load_masked(on[1], upper)] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_masked<U: ShortUnit>(self, on: Self::Flags, to: *mut U, value: Self::Word) {
        // SAFETY: the caller's promise covers both halves.
        unsafe {
            self.0.store_masked(on[0], to, value[0]);
            self.0.store_masked(on[1], to.wrapping_add(L::WIDTH), value[1]);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_long_masked(self, on: Self::Flags, from: *const u64) -> Long<Self> {
        let upper = from.wrapping_add(L::WIDTH);
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.load_long_masked(on[0], from), self.0.load_long_masked(on[1], upper)] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_long_masked(self, on: Self::Flags, to: *mut u64, value: Long<Self>) {
        // SAFETY: the caller's promise covers both halves.
        unsafe {
            self.0.store_long_masked(on[0], to, value[0]);
            self.0.store_long_masked(on[1], to.wrapping_add(L::WIDTH), value[1]);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather_near(self, on: Self::Flags, base: *const u32, at: Self::Word) -> Self::Word {
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.gather_near(on[0], base, at[0]), self.0.gather_near(on[1], base, at[1])] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather(self, on: Self::Flags, base: *const u32, at: Long<Self>) -> Self::Word {
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.gather(on[0], base, at[0]), self.0.gather(on[1], base, at[1])] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather_long(self, on: Self::Flags, base: *const u64, at: Long<Self>) -> Long<Self> {
        // SAFETY: the caller's promise covers both halves.
        unsafe { [self.0.gather_long(on[0], base, at[0]), self.0.gather_long(on[1], base, at[1])] }
    }
}
