//! Arithmetic with half as many digits again, for the few steps that need them.

use super::format::{Format, pick};
use crate::ops::Machine;
use crate::ops::val::Val;

/// `head + tail`, where `head` has at most half of the type's digits, so that the product of two
/// heads is exact without a fused multiply-add.
#[derive(Clone, Copy)]
pub struct Pair<M: Machine, T: Format> {
    pub head: Val<M, T>,
    pub tail: Val<M, T>,
}

/// A head and a tail for `f32`, then for `f64`.
pub struct Constant(pub [f64; 2], pub [f64; 2]);

/// The leading half of the digits. Masking them, unlike rounding tricks, survives a GPU's compiler.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn head<M: Machine, T: Format>(x: Val<M, T>) -> Val<M, T> {
    (x.bits() & const { -1i64 << T::MANTISSA_DIGITS.div_ceil(2) }).bit_cast()
}

impl<M: Machine, T: Format> Pair<M, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn sum(large: Val<M, T>, small: Val<M, T>) -> Self {
        let head = head(large + small);
        Self { head, tail: small - (head - large) }
    }

    /// Adds a small whole number that is zero or larger than `self`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plus(self, whole: Val<M, T>) -> Self {
        let head = head(whole + self.value());
        Self { head, tail: self.tail - ((head - whole) - self.head) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn times(self, other: Self) -> Self {
        Self::sum(self.head * other.head, self.tail.mul_add(other.head, self.value() * other.tail))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn times_constant(self, Constant(single, double): Constant) -> Self {
        let head = self.head.like(pick::<T>(single[0], double[0]));
        self.times(Self { head, tail: head.like(pick::<T>(single[1], double[1])) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn value(self) -> Val<M, T> {
        self.head + self.tail
    }
}
