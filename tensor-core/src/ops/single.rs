//! One value as a [`Machine`], so that uniform code and the reference form get the bits that lanes do.

use super::{Binary, Machine, Unary, op};
use crate::element::{concretely, convert, retype};
use crate::fault::Problem;
use crate::{Element, Float, bf16, f16};

/// It runs the maths functions, none of which can fault.
#[derive(Clone, Copy)]
pub struct Single;

macro_rules! floats {
    ($T:ty, $($rest:tt)*) => {
        concretely!($T as [F16 f16, Bf16 bf16, F32 f32, F64 f64], $($rest)*)
    };
}

macro_rules! primitives {
    ($($name:ident $(<$($T:ident),*>)? ($($operand:ident: $type:ty),*) -> $out:ty = $body:expr;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $name $(<$($T: Element),*>)? (self, $($operand: $type),*) -> $out {
            $body
        }
    )*};
}

macro_rules! wrapping {
    ($T:ty, $a:ident $operator:tt $b:ident, $method:ident) => {
        if const { <$T>::TYPE.is_float() } {
            floats!($T, ($a, $b) => retype($a $operator $b))
        } else {
            concretely!($T as integer, ($a, $b) => retype($a.$method($b)))
        }
    };
}

impl Machine for Single {
    type Of<T: Element> = T;

    const FUSED: bool = true;

    primitives! {
        constant<T>(value: T) -> T = value;
        select<T>(on: bool, yes: T, no: T) -> T = if on { yes } else { no };
        cast<T, U>(a: T) -> U = convert(a);
        bit_cast<T, U>(a: T) -> U = retype(a);
        eq<T>(a: T, b: T) -> bool = a == b;
        lt<T>(a: T, b: T) -> bool = a < b;
        le<T>(a: T, b: T) -> bool = a <= b;
        min<T>(a: T, b: T) -> T = if a < b { a } else { b };
        max<T>(a: T, b: T) -> T = if a > b { a } else { b };

        add<T>(a: T, b: T) -> T = wrapping!(T, a + b, wrapping_add);
        sub<T>(a: T, b: T) -> T = wrapping!(T, a - b, wrapping_sub);
        mul<T>(a: T, b: T) -> T = wrapping!(T, a * b, wrapping_mul);
        checked_add<T>(a: T, b: T) -> T = Self.add(a, b);
        checked_sub<T>(a: T, b: T) -> T = Self.sub(a, b);
        checked_mul<T>(a: T, b: T) -> T = Self.mul(a, b);
        div<T>(a: T, b: T) -> T = if const { T::TYPE.is_float() } {
            floats!(T, (a, b) => retype(a / b))
        } else {
            concretely!(T as integer, (a, b) => retype(a.checked_div(b).unwrap_or(0)))
        };
        rem<T>(a: T, b: T) -> T =
            concretely!(T as integer, (a, b) => retype(a.checked_rem(b).unwrap_or(0)));
        neg<T>(a: T) -> T = if const { T::TYPE.is_float() } {
            floats!(T, (a) => retype(-a))
        } else {
            Self.sub(T::default(), a)
        };

        and<T>(a: T, b: T) -> T = op::and::scalar(a, b).unwrap_or_default();
        or<T>(a: T, b: T) -> T = op::or::scalar(a, b).unwrap_or_default();
        xor<T>(a: T, b: T) -> T = op::xor::scalar(a, b).unwrap_or_default();
        not<T>(a: T) -> T = op::not::scalar(a).unwrap_or_default();
        shl<T>(a: T, by: u32) -> T = concretely!(T as integer, (a) => retype(a.wrapping_shl(by)));
        shr<T>(a: T, by: u32) -> T = concretely!(T as integer, (a) => retype(a.wrapping_shr(by)));
        count_ones(a: u32) -> u32 = a.count_ones();
        leading_zeros(a: u32) -> u32 = a.leading_zeros();

        mul_add<T>(a: T, b: T, c: T) -> T = floats!(T, (a, b, c) => retype(Float::mul_add(a, b, c)));
        sqrt<T>(a: T) -> T = floats!(T, (a) => retype(Float::sqrt(a)));
        abs<T>(a: T) -> T = floats!(T, (a) => retype(crate::Number::abs(a)));
        floor<T>(a: T) -> T = floats!(T, (a) => retype(Float::floor(a)));
        ceil<T>(a: T) -> T = floats!(T, (a) => retype(Float::ceil(a)));
        trunc<T>(a: T) -> T = floats!(T, (a) => retype(Float::trunc(a)));
        round_ties_even<T>(a: T) -> T = floats!(T, (a) => retype(Float::round_ties_even(a)));
        is_nan<T>(a: T) -> bool = floats!(T, (a) => a.is_nan());
        to_i32_in_range<T>(a: T) -> i32 = convert(a);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fail_if(self, on: bool, problem: Problem) {
        debug_assert!(!on, "a maths function cannot fault, but found {problem:?}");
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn when<T: Element>(self, on: bool, otherwise: T, then: impl FnOnce(Self) -> T) -> T {
        if on { then(self) } else { otherwise }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn repeat<T: Element, const N: usize>(
        self,
        mut state: [T; N],
        go: impl Fn(Self, [T; N]) -> bool,
        step: impl Fn(Self, [T; N]) -> [T; N],
    ) -> [T; N] {
        while go(self, state) {
            state = step(self, state);
        }
        state
    }

    /// Where it is inlined into a kernel, `mul_add` is an instruction and not a call.
    #[inline]
    fn function<R>(self, body: impl FnOnce(Self) -> R) -> R {
        body(self)
    }
}
