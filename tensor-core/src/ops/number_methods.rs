//! The methods that integers and floats share.

use super::define::{in_f32_or_f64, operations};
use super::operators::{check_division, guard_division};
use super::{Unary, maths, op};
use crate::element::{Ordered, concretely, convert, retype};
use crate::fault::Problem;
use crate::{ElementType, Number};

/// A method of `f32` and `f64`, for a `T` that is a float although its bound does not say so.
macro_rules! as_float {
    ($T:ty, $method:ident($($operand:ident),*)) => {
        if const { matches!(<$T>::TYPE, ElementType::F64) } {
            retype(f64::$method($(retype($operand)),*))
        } else {
            convert(f32::$method($(convert($operand)),*))
        }
    };
}

operations! {
    // The NaN test is on `b`, which is often a constant: `x.max(0.0)` is then one instruction.
    fn min<T: Number>(a: T, b: T) -> T {
        scalar: Ok(Ordered::min(a, b)),
        on: if const { T::TYPE.is_float() } { b.unless(a.lt(b) | b.is_nan(), a) } else { a.min(b) },
    }

    fn max<T: Number>(a: T, b: T) -> T {
        scalar: Ok(Ordered::max(a, b)),
        on: if const { T::TYPE.is_float() } { b.unless(a.gt(b) | b.is_nan(), a) } else { a.max(b) },
    }

    fn clamp<T: Number>(a: T, low: T, high: T) -> T {
        scalar: (low <= high).then(|| Ordered::clamp(a, low, high)).ok_or(Problem::BadArgument),
        on: {
            (!low.le(high)).fails(Problem::BadArgument);
            if const { T::TYPE.is_float() } {
                a.unless(a.lt(low), low).unless(a.gt(high), high)
            } else {
                a.max(low).min(high)
            }
        },
    }

    fn abs<T: Number>(a: T) -> T {
        scalar: if const { T::TYPE.is_index() } && a < T::ZERO {
            op::neg::scalar(a)
        } else {
            Ok(a.abs())
        },
        on(m): if const { T::TYPE.is_float() } {
            m.abs::<T>(a)
        } else if const { T::TYPE.is_signed_integer() } {
            m.max::<T>(a, <op::neg as Unary<T>>::on(m, a))
        } else {
            a
        },
    }

    fn signum<T: Number>(a: T) -> T {
        scalar: Ok(if const { T::TYPE.is_float() } {
            as_float!(T, signum(a))
        } else {
            convert(i8::from(a > T::ZERO) - i8::from(a < T::ZERO))
        }),
        on: if const { T::TYPE.is_float() } {
            in_f32_or_f64!(T, maths::signum, a)
        } else if const { T::TYPE.is_signed_integer() } {
            a.max(-1).min(1)
        } else {
            a.min(1)
        },
    }

    fn div_euclid<T: Number>(a: T, b: T) -> T {
        scalar: if const { T::TYPE.is_float() } {
            Ok(as_float!(T, div_euclid(a, b)))
        } else {
            check_division(a, b)?;
            Ok(concretely!(T as integer, (a, b) => retype(a.div_euclid(b))))
        },
        on: if const { T::TYPE.is_float() } {
            in_f32_or_f64!(T, maths::div_euclid, a, b)
        } else {
            guard_division::<M, T>(a.m, a.raw, b.raw);
            let quotient = a / b;
            if const { T::TYPE.is_signed_integer() } {
                quotient.unless((a - quotient * b).lt(0), quotient - b.max(-1).min(1))
            } else {
                quotient
            }
        },
    }

    fn rem_euclid<T: Number>(a: T, b: T) -> T {
        scalar: if const { T::TYPE.is_float() } {
            Ok(as_float!(T, rem_euclid(a, b)))
        } else {
            check_division(a, b)?;
            Ok(concretely!(T as integer, (a, b) => retype(a.rem_euclid(b))))
        },
        on: if const { T::TYPE.is_float() } {
            in_f32_or_f64!(T, maths::rem_euclid, a, b)
        } else {
            guard_division::<M, T>(a.m, a.raw, b.raw);
            let rest = a % b;
            if const { T::TYPE.is_signed_integer() } {
                rest.unless(rest.lt(0), rest + b.max(-b))
            } else {
                rest
            }
        },
    }

    fn midpoint<T: Number>(a: T, b: T) -> T {
        scalar: Ok(if const { T::TYPE.is_float() } {
            as_float!(T, midpoint(a, b))
        } else {
            concretely!(T as integer, (a, b) => retype(a.midpoint(b)))
        }),
        on: if const { T::TYPE.is_float() } {
            in_f32_or_f64!(T, maths::midpoint, a, b)
        } else {
            let rounded_down = (a & b) + ((a ^ b) >> 1);
            if const { T::TYPE.is_signed_integer() } {
                rounded_down.unless(rounded_down.lt(0), rounded_down + ((a ^ b) & 1))
            } else {
                rounded_down
            }
        },
    }
}
