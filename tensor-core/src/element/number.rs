//! The element types that have arithmetic.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Rem, RemAssign, Sub, SubAssign};

use half::{bf16, f16};

use super::{Element, convert};

/// An integer or a float: every [`Element`] but `bool`. Sealed.
///
/// Besides the items below, generic code can call `min`, `max` and `clamp`, which for floats treat
/// NaN as those of `f32` do.
///
/// ```
/// use tensor_core::prelude::*;
///
/// fn sum_of_magnitudes<T: Number>(values: &[T], limit: T) -> T::Acc {
///     values.iter().fold(T::Acc::ZERO, |total, &x| total + x.abs().min(limit).widen())
/// }
/// assert_eq!(sum_of_magnitudes(&[-120i8, 90, 5], 100), 195i32);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number type",
    label = "expected an integer or a float",
    note = "the number types are the primitive numbers up to 64 bits, `f16` and `bf16`"
)]
pub trait Number:
    Element
    + Ordered
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
    /// The type in which sums accumulate: `f32`, `i32` or `u32` for a narrower type, else `Self`.
    type Acc: Number<Acc = Self::Acc>;

    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The smallest finite value.
    const MIN: Self;
    /// The largest finite value.
    const MAX: Self;

    /// A literal in generic code: `value as Self`.
    #[inline(always)]
    #[must_use]
    fn of(value: f64) -> Self {
        convert(value)
    }

    /// `self as U`. It rounds once, to `f16` and `bf16` too.
    #[inline(always)]
    #[must_use]
    fn cast<U: Number>(self) -> U {
        convert(self)
    }

    /// The same value as a [`Self::Acc`].
    #[inline(always)]
    #[must_use]
    fn widen(self) -> Self::Acc {
        convert(self)
    }

    /// The magnitude. A signed integer's `MIN` wraps to itself.
    #[must_use]
    fn abs(self) -> Self;
}

/// What a `T: Number` bound brings into scope. Importing it would make `1.max(2)` ambiguous.
pub trait Ordered: Copy + PartialOrd {
    /// The smaller of the two. A NaN loses to a number.
    #[inline(always)]
    #[must_use]
    fn min(self, other: Self) -> Self {
        unless_nan(other, if self < other { self } else { other }, self)
    }

    /// The larger of the two. A NaN loses to a number.
    #[inline(always)]
    #[must_use]
    fn max(self, other: Self) -> Self {
        unless_nan(other, if self > other { self } else { other }, self)
    }

    /// The nearest value in `min..=max`. NaN stays NaN.
    ///
    /// # Panics
    /// Unless `min <= max`.
    #[inline(always)]
    #[must_use]
    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "`clamp` needs `min <= max`");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }
}

/// A branch that is seldom taken, so that LLVM leaves the comparison before it one instruction.
#[inline(always)]
pub(crate) fn unless_nan<T: PartialOrd>(tested: T, usual: T, for_nan: T) -> T {
    if tested.partial_cmp(&tested).is_none() {
        std::hint::cold_path();
        return for_nan;
    }
    usual
}

/// [`Ordered`] for `T::Acc` in a kernel's body: a bound puts methods in scope only for `T` itself.
/// Taking `&self` ranks these below the methods of `Ord`, so that integers see no ambiguity.
#[allow(missing_docs, reason = "only generated code uses it")]
pub trait OrderedByReference: Number {
    #[inline(always)]
    fn min(&self, other: Self) -> Self {
        Ordered::min(*self, other)
    }

    #[inline(always)]
    fn max(&self, other: Self) -> Self {
        Ordered::max(*self, other)
    }

    #[inline(always)]
    fn clamp(&self, min: Self, max: Self) -> Self {
        Ordered::clamp(*self, min, max)
    }
}

impl<T: Number> OrderedByReference for T {}

/// A [`Number`] that is an integer, such as the elements of a tensor of indices.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer type",
    label = "expected an integer"
)]
pub trait Integer: Number {
    #[doc(hidden)]
    type __Signed: Integer;
    #[doc(hidden)]
    type __Unsigned: Unsigned;
    #[doc(hidden)]
    const __WIDTH: u32 = 8 * size_of::<Self>() as u32;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an unsigned integer type",
    label = "expected an unsigned integer"
)]
pub trait Unsigned: Integer {}

macro_rules! number {
    ($type:ty, $acc:ty, $zero:expr, $one:expr, |$x:ident| $abs:expr) => {
        impl Ordered for $type {}

        impl Number for $type {
            type Acc = $acc;
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn abs(self) -> Self {
                let $x = self;
                $abs
            }
        }
    };
}

macro_rules! integers {
    ($($signed:ty => $signed_acc:ty, $unsigned:ty => $unsigned_acc:ty;)*) => {$(
        number!($signed, $signed_acc, 0, 1, |x| x.wrapping_abs());
        number!($unsigned, $unsigned_acc, 0, 1, |x| x);

        impl Integer for $signed {
            type __Signed = $signed;
            type __Unsigned = $unsigned;
        }

        impl Unsigned for $unsigned {}

        impl Integer for $unsigned {
            type __Signed = $signed;
            type __Unsigned = $unsigned;
        }
    )*};
}

number!(f16, f32, f16::ZERO, f16::ONE, |x| x.copysign(f16::ONE));
number!(bf16, f32, bf16::ZERO, bf16::ONE, |x| x.copysign(bf16::ONE));
number!(f32, f32, 0.0, 1.0, |x| x.abs());
number!(f64, f64, 0.0, 1.0, |x| x.abs());

integers! {
    i8 => i32, u8 => u32;
    i16 => i32, u16 => u32;
    i32 => i32, u32 => u32;
    i64 => i64, u64 => u64;
    isize => isize, usize => usize;
}
