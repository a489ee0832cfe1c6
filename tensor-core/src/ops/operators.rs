//! Arithmetic, logic and comparisons.

use super::define::{in_f32_or_f64, operations};
use super::val::Val;
use super::{Binary, Machine, maths};
use crate::element::{Integer, concretely, retype};
use crate::fault::Problem;
use crate::{Element, ElementType, Number};

macro_rules! ring_operations {
    ($($name:ident $operator:tt $wrapping:ident $checked:ident;)*) => {
        operations! {$(
            fn $name<T: Number>(a: T, b: T) -> T {
                scalar: if const { T::TYPE.is_index() } {
                    concretely!(T as [Usize usize, Isize isize], (a, b) => match a.$checked(b) {
                        Some(exact) => Ok(retype(exact)),
                        None => Err(Problem::Overflow),
                    })
                } else {
                    $wrapping::scalar(a, b)
                },
                on(m): if const { T::TYPE.is_index() } {
                    m.$checked::<T>(a, b)
                } else {
                    m.$name::<T>(a, b)
                },
            }

            fn $wrapping<T: Number>(a: T, b: T) -> T {
                scalar: Ok(if const { T::TYPE.is_float() } {
                    a $operator b
                } else {
                    concretely!(T as integer, (a, b) => retype(a.$wrapping(b)))
                }),
                on(m): m.$name::<T>(a, b),
            }
        )*}
    };
}

ring_operations! {
    add + wrapping_add checked_add;
    sub - wrapping_sub checked_sub;
    mul * wrapping_mul checked_mul;
}

/// Refuses the integer divisions on which Rust panics.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn check_division<T: Number>(a: T, b: T) -> Result<(), Problem> {
    if const { T::TYPE.is_float() } {
        Ok(())
    } else if b == T::ZERO {
        Err(Problem::DivisionByZero)
    } else if const { T::TYPE.is_signed_integer() } && a == T::MIN && b == retype(-1i64) {
        Err(Problem::Overflow)
    } else {
        Ok(())
    }
}

/// [`check_division`] on a machine.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn guard_division<M: Machine, T: Number>(m: M, a: M::Of<T>, b: M::Of<T>) {
    if const { !T::TYPE.is_float() } {
        m.fail_if(m.eq::<T>(b, m.constant(T::ZERO)), Problem::DivisionByZero);
    }
    if const { T::TYPE.is_signed_integer() } {
        let lowest = m.eq::<T>(a, m.constant(T::MIN));
        let negates = m.eq::<T>(b, m.constant::<T>(retype(-1i64)));
        m.fail_if(m.and::<bool>(lowest, negates), Problem::Overflow);
    }
}

/// A shift's amount, wrapped to the width of `T`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn shift_amount<M: Machine, T: Integer, B: Integer>(m: M, by: M::Of<B>) -> M::Of<u32> {
    m.and::<u32>(m.cast::<B, u32>(by), m.constant(T::__WIDTH - 1))
}

operations! {
    fn div<T: Number>(a: T, b: T) -> T {
        scalar: {
            check_division(a, b)?;
            Ok(a / b)
        },
        on(m): {
            guard_division::<M, T>(m, a, b);
            m.div::<T>(a, b)
        },
    }

    fn rem<T: Number>(a: T, b: T) -> T {
        scalar: {
            check_division(a, b)?;
            Ok(a % b)
        },
        on(m): if const { T::TYPE.is_float() } {
            let (a, b) = (Val::<M, T> { m, raw: a }, Val::<M, T> { m, raw: b });
            in_f32_or_f64!(T, maths::remainder, a, b).raw
        } else {
            guard_division::<M, T>(m, a, b);
            m.rem::<T>(a, b)
        },
    }

    /// For a divisor that is known to be positive. Any other gives some value.
    fn unchecked_div<T: Integer>(a: T, b: T) -> T {
        scalar: Ok(if b > T::ZERO { a / b } else { T::ZERO }),
        on(m): m.div::<T>(a, b),
    }

    /// For a divisor that is known to be positive. Any other gives some value.
    fn unchecked_rem<T: Integer>(a: T, b: T) -> T {
        scalar: Ok(if b > T::ZERO { a % b } else { T::ZERO }),
        on(m): m.rem::<T>(a, b),
    }

    fn neg<T: Number>(a: T) -> T {
        scalar: if const { T::TYPE.is_float() } {
            concretely!(
                T as [F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64], (a) => Ok(retype(-a))
            )
        } else {
            sub::scalar(T::ZERO, a)
        },
        on(m): if const { T::TYPE.is_index() } {
            m.checked_sub::<T>(m.constant(T::ZERO), a)
        } else {
            m.neg::<T>(a)
        },
    }

    /// `a * b + c`.
    fn product_plus<T: Number>(a: T, b: T, c: T) -> T {
        scalar: add::scalar(mul::scalar(a, b)?, c),
        on(m): if const { T::TYPE.is_float() } {
            m.quick_mul_add::<T>(a, b, c)
        } else {
            <add as Binary<T, T>>::on(m, <mul as Binary<T, T>>::on(m, a, b), c)
        },
    }

    /// `a * b - c`.
    fn product_minus<T: Number>(a: T, b: T, c: T) -> T {
        scalar: sub::scalar(mul::scalar(a, b)?, c),
        on(m): if const { T::TYPE.is_float() } {
            m.quick_mul_add::<T>(a, b, negated::<M, T>(m, c))
        } else {
            <sub as Binary<T, T>>::on(m, <mul as Binary<T, T>>::on(m, a, b), c)
        },
    }

    /// `c - a * b`.
    fn minus_product<T: Number>(a: T, b: T, c: T) -> T {
        scalar: sub::scalar(c, mul::scalar(a, b)?),
        on(m): if const { T::TYPE.is_float() } {
            m.quick_mul_add::<T>(negated::<M, T>(m, a), b, c)
        } else {
            <sub as Binary<T, T>>::on(m, c, <mul as Binary<T, T>>::on(m, a, b))
        },
    }

    /// `total + (a * b).widen()`, as in a sum of products. A product of a narrower type rounds.
    fn add_product<T: Number>(a: T, b: T, total: T::Acc) -> T::Acc {
        scalar: add::scalar(total, mul::scalar(a, b)?.widen()),
        on(m): if const { T::TYPE.is_float() && size_of::<T>() >= 4 } {
            m.quick_mul_add::<T::Acc>(m.cast::<T, T::Acc>(a), m.cast::<T, T::Acc>(b), total)
        } else {
            let product = m.cast::<T, T::Acc>(<mul as Binary<T, T>>::on(m, a, b));
            <add as Binary<T::Acc, T::Acc>>::on(m, total, product)
        },
    }

    /// One step of `mma`. Integers wrap, indices too.
    fn accumulate<A: Number, T: Number>(total: A, a: T, b: T) -> A {
        scalar: Ok(if const { A::TYPE.is_float() } {
            total + a.cast::<A>() * b.cast::<A>()
        } else {
            let product = a.cast::<A>().cast::<u64>().wrapping_mul(b.cast::<A>().cast());
            total.cast::<u64>().wrapping_add(product).cast()
        }),
        on(m): if const { A::TYPE.is_float() } {
            m.quick_mul_add::<A>(m.cast::<T, A>(a), m.cast::<T, A>(b), total)
        } else {
            m.add::<A>(total, m.mul::<A>(m.cast::<T, A>(a), m.cast::<T, A>(b)))
        },
    }

    fn not<T: Element>(a: T) -> T {
        scalar: Ok(if const { is_bool::<T>() } {
            retype(!retype::<T, bool>(a))
        } else {
            T::__from_raw(!a.__to_raw())
        }),
        on(m): m.not::<T>(a),
    }

    fn and<T: Element>(a: T, b: T) -> T {
        scalar: Ok(T::__from_raw(a.__to_raw() & b.__to_raw())),
        on(m): m.and::<T>(a, b),
    }

    fn or<T: Element>(a: T, b: T) -> T {
        scalar: Ok(T::__from_raw(a.__to_raw() | b.__to_raw())),
        on(m): m.or::<T>(a, b),
    }

    fn xor<T: Element>(a: T, b: T) -> T {
        scalar: Ok(T::__from_raw(a.__to_raw() ^ b.__to_raw())),
        on(m): m.xor::<T>(a, b),
    }

    fn shl<T: Integer, B: Integer>(a: T, by: B) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.wrapping_shl(by.cast())))),
        on(m): m.shl::<T>(a, shift_amount::<M, T, B>(m, by)),
    }

    fn shr<T: Integer, B: Integer>(a: T, by: B) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.wrapping_shr(by.cast())))),
        on(m): m.shr::<T>(a, shift_amount::<M, T, B>(m, by)),
    }

    fn eq<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a == b),
        on(m): m.eq::<T>(a, b),
    }

    fn ne<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a != b),
        on(m): m.not::<bool>(m.eq::<T>(a, b)),
    }

    fn lt<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a < b),
        on(m): if const { is_bool::<T>() } {
            m.eq::<T>(m.and::<T>(m.not::<T>(a), b), m.constant::<T>(retype(true)))
        } else {
            m.lt::<T>(a, b)
        },
    }

    fn le<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a <= b),
        on(m): if const { is_bool::<T>() } {
            m.eq::<T>(m.and::<T>(a, b), a)
        } else {
            m.le::<T>(a, b)
        },
    }

    fn gt<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a > b),
        on(m): <lt as Binary<T, T>>::on(m, b, a),
    }

    fn ge<T: Element>(a: T, b: T) -> bool {
        scalar: Ok(a >= b),
        on(m): <le as Binary<T, T>>::on(m, b, a),
    }
}

const fn is_bool<T: Element>() -> bool {
    matches!(T::TYPE, ElementType::Bool)
}

/// A negation that compilers fold into a fused multiply-add, which they do not with a flipped bit.
#[cfg_attr(not(debug_assertions), inline(always))]
fn negated<M: Machine, T: Number>(m: M, a: M::Of<T>) -> M::Of<T> {
    m.sub::<T>(m.constant(T::of(-0.0)), a)
}
