//! The arithmetic methods that only integers have.

use super::bit_methods::bit_length;
use super::define::operations;
use super::integer_algorithms::{high_product, power_by_squaring};
use super::operators::check_division;
use super::val::Val;
use super::{Binary, Machine, op};
use crate::Number;
use crate::element::{Integer, Unsigned, concretely, retype};
use crate::fault::Problem;

/// A result of the `overflowing_` kind: it wraps, but is a fault for `usize` and `isize`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn wrap_or_fault<T: Integer, U: Integer>((value, overflowed): (U, bool)) -> Result<T, Problem> {
    if overflowed && T::TYPE.is_index() { Err(Problem::Overflow) } else { Ok(retype(value)) }
}

/// The language's own operator, which unlike that of a [`Val`] may fault.
#[cfg_attr(not(debug_assertions), inline(always))]
fn apply<O: Binary<T, T, Out = T>, M: Machine, T: Number>(
    _: O,
    a: Val<M, T>,
    b: Val<M, T>,
) -> Val<M, T> {
    Val { m: a.m, raw: O::on(a.m, a.raw, b.raw) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn magnitude<M: Machine, T: Integer>(a: Val<M, T>) -> Val<M, T::__Unsigned> {
    if const { T::TYPE.is_signed_integer() } { a.max(-a).cast() } else { a.cast() }
}

/// `MIN` if `sign` is negative, and otherwise `MAX`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn limit_towards<M: Machine, T: Integer>(sign: Val<M, T>) -> Val<M, T> {
    if const { T::TYPE.is_signed_integer() } {
        (sign >> (T::__WIDTH - 1)) ^ T::MAX
    } else {
        sign.like(T::MAX)
    }
}

/// The square root, rounded down, of a type of 32 or 64 bits.
#[cfg_attr(not(debug_assertions), inline(always))]
fn root<M: Machine, T: Unsigned>(a: Val<M, T>) -> Val<M, T> {
    // An `f32` is within one of a 16-bit root. A 32-bit root takes one of Newton's steps more.
    let mut guess = a.cast::<f32>().sqrt().cast::<T>();
    if const { T::__WIDTH > 32 } {
        guess = (guess + a / guess.max(1)) >> 1;
    }
    let guess = guess.min((1u64 << (T::__WIDTH / 2)) - 1);
    let guess = guess - (guess * guess).gt(a).cast();
    guess + (a - guess * guess).gt(guess + guess).cast()
}

operations! {
    fn wrapping_neg<T: Integer>(a: T) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.wrapping_neg()))),
        on: a.like(0) - a,
    }

    fn wrapping_abs<T: Integer>(a: T) -> T {
        scalar: Ok(a.abs()),
        on: magnitude(a).cast::<T>(),
    }

    fn unsigned_abs<T: Integer>(a: T) -> T::__Unsigned {
        scalar: Ok(a.abs().cast()),
        on: magnitude(a),
    }

    fn abs_diff<T: Integer>(a: T, b: T) -> T::__Unsigned {
        scalar: Ok(concretely!(T as integer, (a, b) => retype(a.abs_diff(b)))),
        on: (a.max(b) - a.min(b)).cast::<T::__Unsigned>(),
    }

    fn is_positive<T: Integer>(a: T) -> bool {
        scalar: Ok(a > T::ZERO),
        on: a.gt(0),
    }

    fn is_negative<T: Integer>(a: T) -> bool {
        scalar: Ok(a < T::ZERO),
        on: a.lt(0),
    }

    fn saturating_add<T: Integer>(a: T, b: T) -> T {
        scalar: Ok(concretely!(T as integer, (a, b) => retype(a.saturating_add(b)))),
        on: if const { T::TYPE.is_signed_integer() } {
            let sum = a + b;
            sum.unless(((a ^ sum) & (b ^ sum)).lt(0), limit_towards(a))
        } else {
            a + b.min(!a)
        },
    }

    fn saturating_sub<T: Integer>(a: T, b: T) -> T {
        scalar: Ok(concretely!(T as integer, (a, b) => retype(a.saturating_sub(b)))),
        on: if const { T::TYPE.is_signed_integer() } {
            let difference = a - b;
            difference.unless(((a ^ b) & (a ^ difference)).lt(0), limit_towards(a))
        } else {
            a.max(b) - b
        },
    }

    fn saturating_mul<T: Integer>(a: T, b: T) -> T {
        scalar: Ok(concretely!(T as integer, (a, b) => retype(a.saturating_mul(b)))),
        on: {
            let (x, y, limit) = (magnitude(a), magnitude(b), limit_towards(a ^ b));
            let fits = high_product(x, y).eq(0) & (x * y).le(limit.cast());
            limit.unless(fits, a * b)
        },
    }

    fn add_overflows<T: Integer>(a: T, b: T) -> bool {
        scalar: Ok(concretely!(T as integer, (a, b) => a.overflowing_add(b).1)),
        on: if const { T::TYPE.is_signed_integer() } { ((a ^ (a + b)) & (b ^ (a + b))).lt(0) } else { (a + b).lt(a) },
    }

    fn sub_overflows<T: Integer>(a: T, b: T) -> bool {
        scalar: Ok(concretely!(T as integer, (a, b) => a.overflowing_sub(b).1)),
        on: if const { T::TYPE.is_signed_integer() } { ((a ^ b) & (a ^ (a - b))).lt(0) } else { a.lt(b) },
    }

    fn mul_overflows<T: Integer>(a: T, b: T) -> bool {
        scalar: Ok(concretely!(T as integer, (a, b) => a.overflowing_mul(b).1)),
        on: {
            let (x, y, limit) = (magnitude(a), magnitude(b), limit_towards(a ^ b));
            !(high_product(x, y).eq(0) & (x * y).le(limit.cast()))
        },
    }

    /// The upper half of the whole product.
    fn mul_high<T: Unsigned>(a: T, b: T) -> T {
        scalar: Ok(concretely!(T as unsigned, (a, b) => retype(a.carrying_mul(b, 0).1))),
        on: high_product(a, b),
    }

    fn zero_extend<T: Unsigned>(a: T) -> u64 {
        scalar: Ok(a.cast()),
        on: a.cast::<u64>(),
    }

    fn pow<T: Integer>(a: T, exponent: u32) -> T {
        scalar: concretely!(T as integer, (a) => wrap_or_fault(a.overflowing_pow(exponent))),
        on: {
            let base = a.cast::<T::Acc>();
            let power = power_by_squaring(
                base,
                exponent,
                base.like(1),
                #[inline(always)]
                |x, y| apply(op::mul, x, y),
            );
            power.cast::<T>()
        },
    }

    fn div_ceil<T: Unsigned>(a: T, b: T) -> T {
        scalar: {
            check_division(a, b)?;
            Ok(concretely!(T as unsigned, (a, b) => retype(a.div_ceil(b))))
        },
        on: {
            let quotient = apply(op::div, a, b);
            quotient + (quotient * b).lt(a).cast()
        },
    }

    fn next_multiple_of<T: Unsigned>(a: T, b: T) -> T {
        scalar: {
            let rest = op::rem::scalar(a, b)?;
            if rest == T::ZERO { Ok(a) } else { op::add::scalar(a, b - rest) }
        },
        on: {
            let rest = apply(op::rem, a, b);
            apply(op::add, a, (b - rest).unless(rest.eq(0), 0))
        },
    }

    fn is_multiple_of<T: Unsigned>(a: T, b: T) -> bool {
        scalar: Ok(concretely!(T as unsigned, (a, b) => a.is_multiple_of(b))),
        on: (a % b.max(1)).unless(b.eq(0), a).eq(0),
    }

    fn is_power_of_two<T: Unsigned>(a: T) -> bool {
        scalar: Ok(concretely!(T as unsigned, (a) => a.is_power_of_two())),
        on: a.gt(0) & (a & (a.max(1) - 1)).eq(0),
    }

    fn next_power_of_two<T: Unsigned>(a: T) -> T {
        scalar: concretely!(T as unsigned, (a) => {
            let power = a.checked_next_power_of_two();
            wrap_or_fault((power.unwrap_or(0), power.is_none()))
        }),
        on: {
            let half = a.like(1) << (bit_length(a.max(2) - 1) - 1);
            apply(op::add, half, half).unless(a.le(1), 1)
        },
    }

    fn ilog2<T: Integer>(a: T) -> u32 {
        scalar: concretely!(T as integer, (a) => a.checked_ilog2().ok_or(Problem::BadArgument)),
        on: {
            a.le(0).fails(Problem::BadArgument);
            bit_length(a) - 1
        },
    }

    fn isqrt<T: Integer>(a: T) -> T {
        scalar: if a < T::ZERO {
            Err(Problem::BadArgument)
        } else {
            Ok(concretely!(T as integer, (a) => retype(a.isqrt())))
        },
        on: {
            if const { T::TYPE.is_signed_integer() } {
                a.lt(0).fails(Problem::BadArgument);
            }
            if const { T::__WIDTH > 32 } {
                root(a.cast::<T::__Unsigned>()).cast::<T>()
            } else {
                root(a.cast::<u32>()).cast::<T>()
            }
        },
    }
}
