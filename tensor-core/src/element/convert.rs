//! Moving between a generic element type and the concrete one behind it.

use half::{bf16, f16};

use super::{Element, ElementType};

/// `value`, whose type is known to be `U`, or its low bits if both are integers.
#[inline(always)]
pub fn retype<T: Element, U: Element>(value: T) -> U {
    U::__from_raw(value.__to_raw())
}

/// Evaluates `$body` with each `$value` rebound at the concrete type that `$T` stands for.
///
/// The tests are `if const` and not a `match`, so that debug builds too compile only one arm.
macro_rules! concretely {
    ($T:ty as integer, $($rest:tt)*) => {
        $crate::element::concretely!(
            $T as [I8 i8, I16 i16, I32 i32, I64 i64, Isize isize,
                   U8 u8, U16 u16, U32 u32, U64 u64, Usize usize],
            $($rest)*
        )
    };
    ($T:ty as unsigned, $($rest:tt)*) => {
        $crate::element::concretely!(
            $T as [U8 u8, U16 u16, U32 u32, U64 u64, Usize usize], $($rest)*
        )
    };
    ($T:ty as [$($variant:ident $type:ty),*], $values:tt => $body:expr) => {
        $(if const { matches!(<$T>::TYPE, $crate::ElementType::$variant) } {
            $crate::element::concretely!(@bind $type, $values);
            $body
        } else)* {
            unreachable!()
        }
    };
    (@bind $type:ty, ($($value:ident),*)) => {
        $(let $value: $type = $crate::element::retype($value);)*
    };
}
pub(crate) use concretely;

/// The low bits of an `f64` that are at least two places beyond the last digit of an `f16`.
pub const EXCESS_OF_DOUBLE: u64 = (1 << 40) - 1;

/// Drops the bits in `excess`, and sets the next one if any of them was set. This rounding to odd
/// keeps all that a later rounding needs, if that is at least two places shorter.
#[inline(always)]
fn to_odd(bits: u64, excess: u64) -> u64 {
    (bits | ((bits & excess) + excess)) & !excess
}

/// An `f32` that rounds to the same `f16` and the same `bf16` as `value` does.
#[inline(always)]
fn towards_half<T: Element>(value: T) -> f32 {
    if const { matches!(T::TYPE, ElementType::F64) } {
        f64::from_bits(to_odd(value.__to_raw(), EXCESS_OF_DOUBLE)) as f32
    } else if const { T::TYPE.is_float() || size_of::<T>() < 4 } {
        convert(value)
    } else {
        let is_negative = value < T::default();
        let magnitude: u64 =
            if is_negative { convert::<T, i64>(value).unsigned_abs() } else { convert(value) };
        let excess = (u64::MAX >> (magnitude | 1).leading_zeros()) >> f32::MANTISSA_DIGITS;
        let single = to_odd(magnitude, excess) as f32;
        if is_negative { -single } else { single }
    }
}

/// `value as U`, which rounds once.
#[inline(always)]
#[allow(clippy::unnecessary_cast)]
pub fn convert<T: Element, U: Element>(value: T) -> U {
    macro_rules! to_target {
        ($value:expr) => {
            to_target!($value; F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, Isize isize,
                U8 u8, U16 u16, U32 u32, U64 u64, Usize usize)
        };
        ($value:expr; $($variant:ident $type:ty),*) => {
            $(if const { matches!(U::TYPE, ElementType::$variant) } {
                retype($value as $type)
            } else)* if const { matches!(U::TYPE, ElementType::F16) } {
                retype(f16::from_f32(towards_half(value)))
            } else {
                retype(bf16::from_f32(towards_half(value)))
            }
        };
    }

    if const { T::TYPE as u8 == U::TYPE as u8 } {
        retype(value)
    } else if const { matches!(T::TYPE, ElementType::F64) } {
        to_target!(retype::<T, f64>(value))
    } else if const { matches!(T::TYPE, ElementType::F32) } {
        to_target!(retype::<T, f32>(value))
    } else if const { matches!(T::TYPE, ElementType::F16) } {
        to_target!(retype::<T, f16>(value).to_f32())
    } else if const { matches!(T::TYPE, ElementType::Bf16) } {
        to_target!(retype::<T, bf16>(value).to_f32())
    } else if const { T::TYPE.is_signed_integer() } {
        let unused = const { 64 - 8 * size_of::<T>() };
        to_target!((value.__to_raw() << unused).cast_signed() >> unused)
    } else {
        to_target!(value.__to_raw())
    }
}
