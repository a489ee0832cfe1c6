//! Lanes as a [`Machine`].

use std::cell::Cell;
use std::hint::cold_path;

use super::element::kind::{BOOL, DOUBLE, LONG, SHORT, SINGLE};
use super::element::kind_of;
use super::emulated::{self, SIGN32, SIGN64};
use super::index::{Add, Index, Mul, Sub};
use super::mask::Mask;
use super::primitives::Lanes;
use super::twice::Twice;
use super::wide::{Wide, Widen};
use super::{arithmetic, cast, fused};
use crate::Element;
use crate::fault::Problem;
use crate::ops::Machine;

/// Computes in every lane, and faults only in those of `mask`.
#[derive(Clone, Copy)]
pub struct Active<'a, L: Lanes> {
    pub lanes: L,
    pub mask: Mask<L>,
    /// Keeps the first problem.
    pub problem: &'a Cell<Option<Problem>>,
}

macro_rules! ring_operations {
    ($($name:ident $checked:ident: $single:ident $double:ident $short:ident $long:ident $index:ty;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
            let l = self.lanes;
            match const { kind_of::<T>() } {
                SINGLE => cast::rounded(l, l.$single(a.word(), b.word())),
                DOUBLE => Wide::from_plain_long(Twice(l).$double(a.plain_long(), b.plain_long())),
                SHORT => Wide::wrapped(l, l.$short(a.word(), b.word())),
                LONG => Wide::from_plain_long(Twice(l).$long(a.plain_long(), b.plain_long())),
                _ => Wide::from_index(Index::wrapping::<$index>(l, a.index(), b.index())),
            }
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $checked<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
            Wide::from_index(Index::checked::<$index, T>(
                self.lanes,
                a.index(),
                b.index(),
                #[inline(always)]
                move |overflows| self.fail_if(Mask::new(self.lanes, overflows), Problem::Overflow),
            ))
        }
    )*};
}

macro_rules! extremes {
    ($($name:ident: $single:ident $double:ident $less:literal;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
            let l = self.lanes;
            match const { kind_of::<T>() } {
                SINGLE => Wide::from_word(l.$single(a.word(), b.word())),
                DOUBLE => Wide::from_plain_long(Twice(l).$double(a.plain_long(), b.plain_long())),
                _ => arithmetic::pick::<T, L, $less>(l, a, b),
            }
        }
    )*};
}

macro_rules! bit_operations {
    ($($name:ident $operator:tt;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
            let l = self.lanes;
            match const { kind_of::<T>() } {
                BOOL => Wide::from_mask(a.mask() $operator b.mask()),
                SHORT => Wide::from_word(l.$name(a.word(), b.word())),
                _ => Wide::from_long(Twice(l).$name(a.long(l), b.long(l))),
            }
        }
    )*};
}

macro_rules! float_operations {
    ($($name:ident($($operand:ident),*): $single:ident $double:ident;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name<T: Element>(self, $($operand: Wide<T, L>),*) -> Wide<T, L> {
            match const { kind_of::<T>() } {
                SINGLE => Wide::from_word(self.lanes.$single($($operand.word()),*)),
                _ => Wide::from_plain_long(Twice(self.lanes).$double($($operand.plain_long()),*)),
            }
        }
    )*};
}

impl<L: Lanes> Machine for Active<'_, L> {
    type Of<T: Element> = Wide<T, L>;

    const FUSED: bool = true;

    ring_operations! {
        add checked_add: f32_add f64_add i32_add i64_add Add;
        sub checked_sub: f32_sub f64_sub i32_sub i64_sub Sub;
        mul checked_mul: f32_mul f64_mul i32_mul i64_mul Mul;
    }

    extremes! {
        min: f32_min f64_min true;
        max: f32_max f64_max false;
    }

    bit_operations! {
        and &;
        or |;
        xor ^;
    }

    float_operations! {
        floor(a): f32_floor f64_floor;
        ceil(a): f32_ceil f64_ceil;
        trunc(a): f32_trunc f64_trunc;
        round_ties_even(a): f32_round_ties_even f64_round_ties_even;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn constant<T: Element>(self, value: T) -> Wide<T, L> {
        T::__splat(self.lanes, value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn select<T: Element>(self, on: Mask<L>, yes: Wide<T, L>, no: Wide<T, L>) -> Wide<T, L> {
        T::__select(self.lanes, on, yes, no)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cast<T: Element, U: Element>(self, a: Wide<T, L>) -> Wide<U, L> {
        cast::cast(self.lanes, a)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bit_cast<T: Element, U: Element>(self, a: Wide<T, L>) -> Wide<U, L> {
        cast::bit_cast(self.lanes, a)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eq<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Mask<L> {
        arithmetic::eq(self.lanes, a, b)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lt<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Mask<L> {
        arithmetic::lt(self.lanes, a, b)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn le<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Mask<L> {
        let l = self.lanes;
        match const { kind_of::<T>() } {
            SINGLE => Mask::new(l, l.f32_le(a.word(), b.word())),
            DOUBLE => Mask::new(l, l.f64_le(a.plain_long(), b.plain_long())),
            _ => !arithmetic::lt(l, b, a),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn div<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
        let l = self.lanes;
        match const { kind_of::<T>() } {
            SINGLE => cast::rounded(l, l.f32_div(a.word(), b.word())),
            DOUBLE => Wide::from_plain_long(Twice(l).f64_div(a.plain_long(), b.plain_long())),
            _ => arithmetic::quotient(l, a, b),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rem<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
        self.sub(a, self.mul(arithmetic::quotient(self.lanes, a, b), b))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg<T: Element>(self, a: Wide<T, L>) -> Wide<T, L> {
        let (l, long) = (self.lanes, Twice(self.lanes));
        match const { kind_of::<T>() } {
            SINGLE => Wide::from_word(l.xor(a.word(), l.splat32(SIGN32))),
            DOUBLE => Wide::from_plain_long(long.xor(a.plain_long(), long.splat64(SIGN64))),
            _ => self.sub(self.constant(T::default()), a),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sqrt<T: Element>(self, a: Wide<T, L>) -> Wide<T, L> {
        let l = self.lanes;
        match const { kind_of::<T>() } {
            SINGLE => cast::rounded(l, l.f32_sqrt(a.word())),
            _ => Wide::from_plain_long(Twice(l).f64_sqrt(a.plain_long())),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn abs<T: Element>(self, a: Wide<T, L>) -> Wide<T, L> {
        let (l, long) = (self.lanes, Twice(self.lanes));
        match const { kind_of::<T>() } {
            SINGLE => Wide::from_word(l.and(a.word(), l.splat32(!SIGN32))),
            _ => Wide::from_plain_long(long.and(a.plain_long(), long.splat64(!SIGN64))),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not<T: Element>(self, a: Wide<T, L>) -> Wide<T, L> {
        self.xor(a, self.constant(T::__from_raw(u64::MAX)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shl<T: Element>(self, a: Wide<T, L>, by: Wide<u32, L>) -> Wide<T, L> {
        let l = self.lanes;
        match const { kind_of::<T>() } {
            SHORT => Wide::wrapped(l, l.i32_shl(a.word(), by.0)),
            _ => Wide::from_long(Twice(l).i64_shl(a.long(l), l.join_halves(by.0, l.splat32(0)))),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shr<T: Element>(self, a: Wide<T, L>, by: Wide<u32, L>) -> Wide<T, L> {
        let l = self.lanes;
        if const { kind_of::<T>() == SHORT } {
            return Wide::from_word(if const { T::TYPE.is_signed_integer() } {
                l.i32_shr(a.word(), by.0)
            } else {
                l.u32_shr(a.word(), by.0)
            });
        }
        let by = l.join_halves(by.0, l.splat32(0));
        Wide::from_long(if const { T::TYPE.is_signed_integer() } {
            emulated::i64_shr(Twice(l), a.long(l), by)
        } else {
            Twice(l).u64_shr(a.long(l), by)
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn count_ones(self, a: Wide<u32, L>) -> Wide<u32, L> {
        Wide(emulated::count_ones(self.lanes, a.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leading_zeros(self, a: Wide<u32, L>) -> Wide<u32, L> {
        Wide(emulated::leading_zeros(self.lanes, a.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_nan<T: Element>(self, a: Wide<T, L>) -> Mask<L> {
        !arithmetic::eq(self.lanes, a, a)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn to_i32_in_range<T: Element>(self, a: Wide<T, L>) -> Wide<i32, L> {
        Wide(match const { kind_of::<T>() } {
            SINGLE => self.lanes.f32_to_i32(a.word()),
            _ => self.lanes.f64_to_i32(a.plain_long()),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scale_by_power_of_two(self, a: Wide<f32, L>, n: Wide<f32, L>) -> Option<Wide<f32, L>> {
        Some(Wide(self.lanes.f32_scale(a.0, n.0)?))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn quick_mul_add<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>, c: Wide<T, L>) -> Wide<T, L> {
        let l = self.lanes;
        match const { kind_of::<T>() } {
            SINGLE => cast::rounded(l, l.f32_mul_add(a.word(), b.word(), c.word())),
            _ => Wide::from_plain_long(Twice(l).f64_mul_add(
                a.plain_long(),
                b.plain_long(),
                c.plain_long(),
            )),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn mul_add<T: Element>(self, a: Wide<T, L>, b: Wide<T, L>, c: Wide<T, L>) -> Wide<T, L> {
        let l = self.lanes;
        if const { L::FUSED } {
            self.quick_mul_add(a, b, c)
        } else if const { kind_of::<T>() == SINGLE } {
            cast::rounded(l, fused::single(l, a.word(), b.word(), c.word()))
        } else {
            Wide::from_plain_long(fused::double(l, a.plain_long(), b.plain_long(), c.plain_long()))
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fail_if(self, on: Mask<L>, problem: Problem) {
        if (self.mask & on).any() {
            cold_path();
            self.problem.set(self.problem.get().or(Some(problem)));
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn when<T: Element>(
        self,
        on: Mask<L>,
        otherwise: Wide<T, L>,
        then: impl FnOnce(Self) -> Wide<T, L>,
    ) -> Wide<T, L> {
        let mask = self.mask & on;
        if mask.any() { self.select(on, then(Self { mask, ..self }), otherwise) } else { otherwise }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn repeat<T: Element, const N: usize>(
        mut self,
        mut state: [Wide<T, L>; N],
        go: impl Fn(Self, [Wide<T, L>; N]) -> Mask<L>,
        step: impl Fn(Self, [Wide<T, L>; N]) -> [Wide<T, L>; N],
    ) -> [Wide<T, L>; N] {
        loop {
            self.mask = self.mask & go(self, state);
            if !self.mask.any() {
                return state;
            }
            let (next, last) = (Wide(step(self, state)), Wide(state));
            state = <[T; N]>::__select(self.lanes, self.mask, next, last).0;
        }
    }

    #[inline(always)]
    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R {
        let Self { lanes, mask, problem } = self;
        lanes.enter_with(
            problem,
            #[inline(always)]
            move |problem| body(Self { lanes, mask, problem }),
        )
    }
}
