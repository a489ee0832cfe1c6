//! The floating-point element types.

use std::ops::Neg;

use half::{bf16, f16};

use super::{ElementType, Integer, Number, Ordered, concretely, convert, retype};

/// Marks the float types. `Float: Number<Acc: Float>` would be a cycle, so [`Float`] asks for this
/// instead and is implemented for whatever has it, which makes `T::Acc` a `Float` too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float type",
    label = "expected `f16`, `bf16`, `f32` or `f64`"
)]
pub trait Real: Copy + Neg<Output = Self> {
    #[doc(hidden)]
    type __Bits: Integer;
    #[doc(hidden)]
    const __CONSTANTS: Constants<Self>;
}

macro_rules! constants {
    ($($name:ident: $type:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Constants<T> {
            $($name: $type,)*
        }

        constants!(@real [$($name)*] f16 u16);
        constants!(@real [$($name)*] bf16 u16);
        constants!(@real [$($name)*] f32 u32);
        constants!(@real [$($name)*] f64 u64);
    };
    (@real [$($name:ident)*] $type:ident $bits:ident) => {
        impl Real for $type {
            type __Bits = $bits;
            const __CONSTANTS: Constants<Self> = Constants { $($name: $type::$name,)* };
        }
    };
}

constants! {
    INFINITY: T;
    NEG_INFINITY: T;
    NAN: T;
    EPSILON: T;
    MIN_POSITIVE: T;
    RADIX: u32;
    DIGITS: u32;
    MANTISSA_DIGITS: u32;
    MIN_EXP: i32;
    MAX_EXP: i32;
    MIN_10_EXP: i32;
    MAX_10_EXP: i32;
}

macro_rules! constants_like_f32 {
    ($($name:ident: $type:ty),*) => {$(
        #[doc = concat!("As [`f32::", stringify!($name), "`].")]
        const $name: $type = Self::__CONSTANTS.$name;
    )*};
}

/// A method that `f64` computes in `f64` and the other types in `f32`.
macro_rules! computed {
    ($(#[$doc:meta])* $name:ident($($other:ident),*) = $single:expr, $double:expr) => {
        $(#[$doc])*
        #[inline]
        #[must_use]
        fn $name(self $(, $other: Self)*) -> Self {
            if const { matches!(Self::TYPE, ElementType::F64) } {
                retype::<f64, Self>($double(retype(self) $(, retype($other))*))
            } else {
                convert::<f32, Self>($single(convert(self) $(, convert($other))*))
            }
        }
    };
}

macro_rules! methods_like_f32 {
    ($($name:ident($($other:ident),*))*) => {$(
        computed! {
            #[doc = concat!("As [`f32::", stringify!($name), "`].")]
            $name($($other),*) = f32::$name, f64::$name
        }
    )*};
}

macro_rules! tests_like_f32 {
    ($($name:ident)*) => {$(
        #[doc = concat!("As [`f32::", stringify!($name), "`].")]
        #[inline]
        #[must_use]
        fn $name(self) -> bool {
            let x = self;
            concretely!(Self as [F16 f16, Bf16 bf16, F32 f32, F64 f64], (x) => x.$name())
        }
    )*};
}

/// `f16`, `bf16`, `f32` or `f64`, with the methods and constants of `f32`. Sealed.
///
/// If `T` is a `Float`, so is `T::Acc`.
///
/// ```
/// use tensor_core::prelude::*;
///
/// fn sigmoid<T: Float>(x: T) -> T {
///     (T::ONE + (-x).exp()).recip()
/// }
/// fn silu<T: Float>(x: T) -> T {
///     let wide = x.widen().max(T::Acc::MIN);
///     (wide * sigmoid(wide)).cast()
/// }
/// assert_eq!(silu(f16::of(20.0)), f16::of(20.0));
/// assert_eq!(f16::of(9.0).sqrt(), f16::of(3.0));
/// assert_eq!((1.max(2), (&1).max(&2)), (2, &2));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float type",
    label = "expected `f16`, `bf16`, `f32` or `f64`"
)]
pub trait Float: Real + Number<Acc: Real> {
    constants_like_f32! {
        INFINITY: Self, NEG_INFINITY: Self, NAN: Self, EPSILON: Self, MIN_POSITIVE: Self,
        RADIX: u32, DIGITS: u32, MANTISSA_DIGITS: u32,
        MIN_EXP: i32, MAX_EXP: i32, MIN_10_EXP: i32, MAX_10_EXP: i32
    }

    methods_like_f32! {
        signum() copysign(sign) floor() ceil() round() round_ties_even() trunc() fract()
        recip() sqrt() cbrt() hypot(other) powf(n)
        exp() exp2() exp_m1() ln() ln_1p() log(base) log2() log10()
        sin() cos() tan() asin() acos() atan() atan2(other) sinh() cosh() tanh()
        to_degrees() to_radians() div_euclid(rhs) rem_euclid(rhs) midpoint(other)
    }

    tests_like_f32! {
        is_nan is_infinite is_finite is_normal is_sign_positive is_sign_negative
    }

    // The standard library's inverse hyperbolic functions lose digits at the ends of their domains.
    computed! {
        /// As [`f32::asinh`].
        asinh() = libm::asinhf, libm::asinh
    }
    computed! {
        /// As [`f32::acosh`].
        acosh() = |x: f32| if x < 1.0 { f32::NAN } else { libm::acoshf(x) },
            |x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) }
    }
    computed! {
        /// As [`f32::atanh`].
        atanh() = libm::atanhf, libm::atanh
    }
    computed! {
        /// The error function.
        erf() = libm::erff, libm::erf
    }
    computed! {
        /// `1 - erf(self)`, without the cancellation.
        erfc() = libm::erfcf, libm::erfc
    }
    computed! {
        /// `1 / sqrt(self)`.
        rsqrt() = |x: f32| x.sqrt().recip(), |x: f64| x.sqrt().recip()
    }

    /// As [`f32::mul_add`].
    #[inline]
    #[must_use]
    fn mul_add(self, a: Self, b: Self) -> Self {
        match const { Self::TYPE } {
            ElementType::F64 => retype(f64::mul_add(retype(self), retype(a), retype(b))),
            ElementType::F32 => retype(f32::mul_add(retype(self), retype(a), retype(b))),
            _ => convert(mul_add_to_odd(convert(self), convert(a), convert(b))),
        }
    }

    /// As [`f32::powi`].
    #[inline]
    #[must_use]
    fn powi(self, n: i32) -> Self {
        if const { matches!(Self::TYPE, ElementType::F64) } {
            retype(f64::powi(retype(self), n))
        } else {
            convert(f32::powi(convert(self), n))
        }
    }

    /// As [`f32::sin_cos`].
    #[inline]
    #[must_use]
    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// As [`f32::is_subnormal`].
    #[inline]
    #[must_use]
    fn is_subnormal(self) -> bool {
        self != Self::ZERO && self.abs() < Self::MIN_POSITIVE
    }

    /// The bit pattern, as the unsigned integer of the same size.
    #[inline(always)]
    #[must_use]
    fn to_bits(self) -> Self::__Bits {
        retype(self)
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    #[inline(always)]
    #[must_use]
    fn from_bits(bits: Self::__Bits) -> Self {
        retype(bits)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Real + Number<Acc: Real>> Float for T {}

/// `x * y + z` for widened 16-bit floats, rounded to odd so that narrowing it rounds only once. The
/// function of this name in `ops::maths` takes the same steps on a machine.
#[cfg_attr(not(debug_assertions), inline(always))]
fn mul_add_to_odd(x: f32, y: f32, z: f32) -> f32 {
    let (product, sum) = (x * y, x.mul_add(y, z));
    let (larger, smaller) = if z.abs() > product.abs() { (z, product) } else { (product, z) };
    let kept = sum - larger;
    let (is_low, is_high) = (kept < smaller, kept > smaller);
    let is_too_large = if sum > 0.0 { is_high } else { is_low };
    let is_ordinary = kept.is_finite() && sum.abs() > 0.0;
    if (is_low || is_high) && is_ordinary {
        f32::from_bits((sum.to_bits() - u32::from(is_too_large)) | 1)
    } else {
        sum
    }
}

/// `min`, `max` and `clamp` for `T::Acc`. No float is `Ord`, so the prelude can import this.
pub trait OrderedFloat: Float {
    /// As [`f32::min`].
    #[inline(always)]
    #[must_use]
    fn min(self, other: Self) -> Self {
        Ordered::min(self, other)
    }

    /// As [`f32::max`].
    #[inline(always)]
    #[must_use]
    fn max(self, other: Self) -> Self {
        Ordered::max(self, other)
    }

    /// As [`f32::clamp`].
    #[inline(always)]
    #[must_use]
    fn clamp(self, min: Self, max: Self) -> Self {
        Ordered::clamp(self, min, max)
    }
}

impl<T: Float> OrderedFloat for T {}
