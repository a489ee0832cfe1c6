//! A machine's value with operators, so that formulas read as formulas.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use super::Machine;
use crate::Element;
use crate::element::convert;
use crate::fault::Problem;

/// Each operator and method is the bare [`Machine`] primitive of that name.
#[derive(Clone, Copy)]
pub struct Val<M: Machine, T: Element> {
    pub m: M,
    pub raw: M::Of<T>,
}

/// A [`Val`], or a constant that is converted to its type.
pub trait Operand<M: Machine, T: Element>: Copy {
    fn on(self, m: M) -> M::Of<T>;
}

impl<M: Machine, T: Element> Operand<M, T> for Val<M, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn on(self, _: M) -> M::Of<T> {
        self.raw
    }
}

impl<M: Machine, T: Element, C: Element> Operand<M, T> for C {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn on(self, m: M) -> M::Of<T> {
        m.constant(convert(self))
    }
}

macro_rules! unary {
    ($($name:ident -> $out:ty),*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(self) -> Val<M, $out> {
            Val { m: self.m, raw: self.m.$name::<T>(self.raw) }
        }
    )*};
}

macro_rules! binary {
    ($($name:ident -> $out:ty),*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(self, other: impl Operand<M, T>) -> Val<M, $out> {
            Val { m: self.m, raw: self.m.$name::<T>(self.raw, other.on(self.m)) }
        }
    )*};
}

#[allow(clippy::wrong_self_convention)]
impl<M: Machine, T: Element> Val<M, T> {
    unary!(sqrt -> T, abs -> T, trunc -> T, round_ties_even -> T);
    unary!(is_nan -> bool, to_i32_in_range -> i32);
    binary!(eq -> bool, lt -> bool, le -> bool, min -> T, max -> T, min_keeping_nan -> T);

    /// `value` on the same machine.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lift<U: Element>(self, value: impl Operand<M, U>) -> Val<M, U> {
        Val { m: self.m, raw: value.on(self.m) }
    }

    /// `value` on the same machine and in the same type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn like(self, value: impl Operand<M, T>) -> Self {
        Val { m: self.m, raw: value.on(self.m) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn gt(self, other: impl Operand<M, T>) -> Val<M, bool> {
        Val { m: self.m, raw: self.m.lt::<T>(other.on(self.m), self.raw) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ge(self, other: impl Operand<M, T>) -> Val<M, bool> {
        Val { m: self.m, raw: self.m.le::<T>(other.on(self.m), self.raw) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mul_add(self, b: impl Operand<M, T>, c: impl Operand<M, T>) -> Self {
        Val { m: self.m, raw: self.m.mul_add::<T>(self.raw, b.on(self.m), c.on(self.m)) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cast<U: Element>(self) -> Val<M, U> {
        Val { m: self.m, raw: self.m.cast::<T, U>(self.raw) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bit_cast<U: Element>(self) -> Val<M, U> {
        Val { m: self.m, raw: self.m.bit_cast::<T, U>(self.raw) }
    }

    /// `self`, but `value` where `on` holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unless(self, on: Val<M, bool>, value: impl Operand<M, T>) -> Self {
        Val { m: self.m, raw: self.m.select::<T>(on.raw, value.on(self.m), self.raw) }
    }

    /// As `unless`, for a `value` that is costly and seldom needed. It may be computed where `on`
    /// does not hold, so it must neither fault nor loop for ever there.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unless_rarely(self, on: Val<M, bool>, value: impl FnOnce() -> Self) -> Self {
        let raw = self.m.when::<T>(
            on.raw,
            self.raw,
            #[inline(always)]
            |_| value().raw,
        );
        Val { m: self.m, raw }
    }
}

impl<M: Machine> Val<M, bool> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fails(self, problem: Problem) {
        self.m.fail_if(self.raw, problem);
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $primitive:ident $right:ty,)*) => {$(
        impl<M: Machine, T: Element, R: Operand<M, $right>> $trait<R> for Val<M, T> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, right: R) -> Self {
                Val { m: self.m, raw: self.m.$primitive::<T>(self.raw, right.on(self.m)) }
            }
        }
    )*};
}

operators! {
    Add add add T,
    Sub sub sub T,
    Mul mul mul T,
    Div div div T,
    Rem rem rem T,
    BitAnd bitand and T,
    BitOr bitor or T,
    BitXor bitxor xor T,
    Shl shl shl u32,
    Shr shr shr u32,
}

impl<M: Machine, T: Element> Neg for Val<M, T> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        Val { m: self.m, raw: self.m.neg::<T>(self.raw) }
    }
}

impl<M: Machine, T: Element> Not for Val<M, T> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn not(self) -> Self {
        Val { m: self.m, raw: self.m.not::<T>(self.raw) }
    }
}

/// [`Machine::repeat`] over [`Val`]s.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn repeat<M: Machine, T: Element, const N: usize>(
    state: [Val<M, T>; N],
    go: impl Fn([Val<M, T>; N]) -> Val<M, bool>,
    step: impl Fn([Val<M, T>; N]) -> [Val<M, T>; N],
) -> [Val<M, T>; N] {
    let m = state[0].m;
    let last = m.repeat::<T, N>(
        state.map(|value| value.raw),
        #[inline(always)]
        |m, state| go(state.map(|raw| Val { m, raw })).raw,
        #[inline(always)]
        |m, state| step(state.map(|raw| Val { m, raw })).map(|value| value.raw),
    );
    last.map(|raw| Val { m, raw })
}

impl<M: Machine> Val<M, u32> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count_ones(self) -> Self {
        Val { m: self.m, raw: self.m.count_ones(self.raw) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn leading_zeros(self) -> Self {
        Val { m: self.m, raw: self.m.leading_zeros(self.raw) }
    }
}
