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

/// `value as U`. Conversions to `f16` and `bf16` go through `f32`, as they do on every device.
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
                retype(f16::from_f32($value as f32))
            } else {
                retype(bf16::from_f32($value as f32))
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
