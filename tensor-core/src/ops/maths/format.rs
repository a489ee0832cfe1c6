//! The layout of `f32` and `f64`, and the steps that many functions share.

use std::f64::consts::FRAC_1_SQRT_2;

use super::polynomials::Polynomial;
use crate::element::{Integer, Real, retype};
use crate::ops::Machine;
use crate::ops::val::Val;
use crate::{Float, Number};

/// A float type in which functions are computed.
pub trait Format: Float {
    /// The signed integer of the same size.
    type Int: Integer;
    const SINGLE: bool = size_of::<Self>() == 4;
    /// The stored bits of the significand.
    const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
    const FRACTION_MASK: i64 = (1 << Self::FRACTION_BITS) - 1;
    const BIAS: i32 = Self::MAX_EXP - 1;
}

impl Format for f32 {
    type Int = i32;
}

impl Format for f64 {
    type Int = i64;
}

/// The constant that suits `T`.
#[inline(always)]
pub const fn pick<T: Format>(single: f64, double: f64) -> f64 {
    if T::SINGLE { single } else { double }
}

type WideBits<T> = <<<T as Number>::Acc as Real>::__Bits as Integer>::__Signed;

/// The bits of the widened value, which are in the order of the magnitudes if it is positive.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn bits_of<T: Float>(x: T) -> WideBits<T> {
    retype(x.widen())
}

/// [`bits_of`] on a machine. Tests on bits hold even where a driver assumes that floats are finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn signed_bits<M: Machine, T: Float>(x: Val<M, T>) -> Val<M, WideBits<T>> {
    x.cast::<T::Acc>().bit_cast()
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn magnitude_bits<M: Machine, T: Float>(x: Val<M, T>) -> Val<M, WideBits<T>> {
    signed_bits(x) & <WideBits<T>>::MAX
}

impl<M: Machine, T: Format> Val<M, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn bits(self) -> Val<M, T::Int> {
        self.bit_cast()
    }

    /// `self`, negated if the sign bit of `sign` is set.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn times_sign_of(self, sign: Self) -> Self {
        (self.bits() ^ (sign.bits() & T::Int::MIN)).bit_cast()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_finite(self) -> Val<M, bool> {
        magnitude_bits(self).lt(bits_of(T::INFINITY))
    }

    /// A positive `self` as `x * 2^n`, where `x` is not subnormal and `n` is a multiple of three.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn normalised(self) -> (Self, Self) {
        let tiny = self.lt(T::MIN_POSITIVE);
        (self.unless(tiny, self * (1u64 << 54)), self.like(0.0).unless(tiny, -54.0))
    }

    /// The polynomial's value at `self`, by Horner's rule.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn evaluate(self, polynomial: &Polynomial) -> Self {
        let coefficients = if const { T::SINGLE } { polynomial.single } else { polynomial.double };
        let mut degree = coefficients.len() - 1;
        let mut sum = self.like(coefficients[degree]);
        while degree > 0 {
            degree -= 1;
            sum = sum.mul_add(self, coefficients[degree]);
        }
        sum
    }

    /// `self + self³ p(square)`. Keeping the first term apart hides the rounding of the rest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn odd_series(self, square: Self, p: &Polynomial) -> Self {
        (self * square).mul_add(square.evaluate(p), self)
    }

    /// A positive normal `self` as `m * 2^n`, with `m` between √½ and √2.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn split(self) -> (Self, Self) {
        let lowest = const {
            if T::SINGLE {
                (FRAC_1_SQRT_2 as f32).to_bits() as u64
            } else {
                FRAC_1_SQRT_2.to_bits()
            }
        };
        let excess = self.bits() - lowest;
        let n = (excess >> T::FRACTION_BITS).cast::<i32>();
        (((excess & T::FRACTION_MASK) + lowest).bit_cast(), n.cast())
    }

    /// `2^self` for a whole number in the range of normal exponents.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn power_of_two(self) -> Self {
        if let Some(power) = self.like(1.0).scaled_by_machine(self) {
            return power;
        }
        ((self.to_i32_in_range() + T::BIAS).cast::<T::Int>() << T::FRACTION_BITS).bit_cast()
    }

    /// `self * 2^n` for a whole `n` within twice the range of normal exponents.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scaled(self, n: Self) -> Self {
        if let Some(product) = self.scaled_by_machine(n) {
            return product;
        }
        // Two normal factors reach infinity and the subnormals, and only the second rounds.
        let exponents = (n.to_i32_in_range() + 2 * T::BIAS).cast::<T::Int>();
        let first = exponents >> 1;
        let second = exponents - first;
        self * (first << T::FRACTION_BITS).bit_cast::<T>()
            * (second << T::FRACTION_BITS).bit_cast::<T>()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scaled_by_machine(self, n: Self) -> Option<Self> {
        if const { T::SINGLE } {
            let raw = self.m.scale_by_power_of_two(self.cast::<f32>().raw, n.cast::<f32>().raw)?;
            Some(Val::<M, f32> { m: self.m, raw }.cast())
        } else {
            None
        }
    }
}
