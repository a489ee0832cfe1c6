//! The methods that only floats have.

use super::define::{in_f32_or_f64, operations};
use super::maths;
use super::single::Single;
use crate::Float;

/// Methods that are a primitive of the same name.
macro_rules! primitives {
    ($($name:ident($($operand:ident),+) -> $out:ty;)*) => {
        operations! {$(
            fn $name<T: Float>($($operand: T),+) -> $out {
                scalar: Ok(T::$name($($operand),+)),
                on(m): m.$name::<T>($($operand),+),
            }
        )*}
    };
}

/// Methods that are a function of the same name in `maths`, which gives exactly Rust's result.
macro_rules! exact_functions {
    ($($name:ident($($operand:ident),+))*) => {
        operations! {$(
            fn $name<T: Float>($($operand: T),+) -> T {
                scalar: Ok(T::$name($($operand),+)),
                on: in_f32_or_f64!(T, maths::$name, $($operand),+),
            }
        )*}
    };
}

/// The other functions of `maths`. Single values use them too, so that an argument has one result.
macro_rules! functions {
    ($($name:ident($($operand:ident),+))*) => {
        operations! {$(
            fn $name<T: Float>($($operand: T),+) -> T {
                scalar: Ok(Self::on(Single, $($operand),+)),
                on: in_f32_or_f64!(T, maths::$name, $($operand),+),
            }
        )*}
    };
}

primitives! {
    floor(x) -> T;
    ceil(x) -> T;
    trunc(x) -> T;
    round_ties_even(x) -> T;
    sqrt(x) -> T;
    is_nan(x) -> bool;
}

exact_functions! {
    copysign(x, sign) round(x) fract(x) recip(x)
}

functions! {
    rsqrt(x) to_degrees(x) to_radians(x)
    cbrt(x) hypot(x, y) powf(x, y) exp(x) exp2(x) exp_m1(x) ln(x) ln_1p(x) log(x, base) log2(x)
    log10(x) sin(x) cos(x) tan(x) asin(x) acos(x) atan(x) atan2(y, x) sinh(x) cosh(x) tanh(x)
    asinh(x) acosh(x) atanh(x) erf(x) erfc(x)
}

operations! {
    fn mul_add<T: Float>(x: T, y: T, z: T) -> T {
        scalar: Ok(T::mul_add(x, y, z)),
        on: if const { size_of::<T>() == 2 } {
            maths::mul_add_to_odd(x.cast::<f32>(), y.cast::<f32>(), z.cast::<f32>()).cast::<T>()
        } else {
            x.mul_add(y, z)
        },
    }

    fn powi<T: Float>(x: T, n: i32) -> T {
        scalar: Ok(Self::on(Single, x, n)),
        on: in_f32_or_f64!(T, maths::powi, x; n),
    }

    fn is_infinite<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_infinite()),
        on: maths::magnitude_bits(x).eq(maths::bits_of(T::INFINITY)),
    }

    fn is_finite<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_finite()),
        on: maths::magnitude_bits(x).lt(maths::bits_of(T::INFINITY)),
    }

    fn is_normal<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_normal()),
        on: {
            let bits = maths::magnitude_bits(x);
            bits.ge(maths::bits_of(T::MIN_POSITIVE)) & bits.lt(maths::bits_of(T::INFINITY))
        },
    }

    fn is_subnormal<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_subnormal()),
        on: {
            let bits = maths::magnitude_bits(x);
            bits.gt(0) & bits.lt(maths::bits_of(T::MIN_POSITIVE))
        },
    }

    fn is_sign_positive<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_sign_positive()),
        on: maths::signed_bits(x).ge(0),
    }

    fn is_sign_negative<T: Float>(x: T) -> bool {
        scalar: Ok(x.is_sign_negative()),
        on: maths::signed_bits(x).lt(0),
    }
}
