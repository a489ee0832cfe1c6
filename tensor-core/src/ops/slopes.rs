//! The partial derivatives of each operation. At kinks and ties they are PyTorch's.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use super::maths::{self, Format};
use super::val::Val;
use super::{Machine, op};

/// In the place of an operand's position: the slope of a function of one number, from its result.
pub const FROM_RESULT: usize = 3;

#[diagnostic::on_unimplemented(
    message = "the bits of a float have no derivative",
    note = "take them from `detach(x)`, or compute with the number itself"
)]
pub trait Slopes {
    /// With respect to operand `K`. An operation that has fewer than three repeats its last.
    #[inline(always)]
    fn slope<M: Machine, F: Format, const K: usize>(operands: [Val<M, F>; 3]) -> Val<M, F> {
        operands[0].like(0.0)
    }
}

/// Each row has the slope for each operand. A `y` in the place of the operands is the result.
macro_rules! slopes {
    ($($($name:ident)|+ ($($operand:ident),+) => $($slope:expr),+;)*) => {
        $(slopes!(@each [$($name)+] ($($operand),+) ($($slope),+));)*
    };
    (@each [$($name:ident)+] $operands:tt $slopes:tt) => { $(slopes!(@one $name $operands $slopes);)+ };
    (@one $name:ident ($($operand:ident),+) ($($slope:expr),+)) => {
        impl Slopes for op::$name {
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(unused, reason = "a slope need not depend on each operand")]
            fn slope<M: Machine, F: Format, const K: usize>(operands: [Val<M, F>; 3]) -> Val<M, F> {
                let ([$($operand,)+ ..], mut position) = (operands, 0);
                $(
                    if position == K {
                        return operands[0].like($slope);
                    }
                    position += 1;
                )+
                operands[0].like(0.0)
            }
        }
    };
}

slopes! {
    widen | fract (x) => 1.0;
    neg (x) => -1.0;
    to_degrees (x) => 180.0 / PI;
    to_radians (x) => PI / 180.0;
    add (a, b) => 1.0, 1.0;
    sub (a, b) => 1.0, -1.0;
    midpoint (a, b) => 0.5, 0.5;
    mul (a, b) => b, a;
    div (a, b) => recip(b), -(a * recip(b)) * recip(b);
    mul_add (a, b, c) => b, a, 1.0;
    // `a / b` may round up to a whole number that does not fit.
    rem (a, b) => 1.0, ((maths::remainder(a, b) - a) / b).round_ties_even();
    rem_euclid (a, b) => 1.0, ((maths::rem_euclid(a, b) - a) / b).round_ties_even();

    abs (x) => sign(x);
    copysign (x, from) => sign(x) * maths::copysign(x.like(1.0), from);
    max (a, b) => share(a, b).unless(b.is_nan(), 1.0), share(b, a).unless(a.is_nan() & !b.is_nan(), 1.0);
    min (a, b) => share(b, a).unless(b.is_nan(), 1.0), share(a, b).unless(a.is_nan() & !b.is_nan(), 1.0);
    nan_max (a, b) => share(a, b), share(b, a);
    nan_min (a, b) => share(b, a), share(a, b);
    clamp (x, low, high) => one_if(x.ge(low) & x.le(high), x), one_if(x.lt(low) & low.lt(high), x),
        one_if(x.gt(high) | (x.lt(low) & low.eq(high)), x);

    hypot (a, b) => over_length(a, b), over_length(b, a);
    atan2 (y, x) => over_square(x, y), -over_square(y, x);
    powf (x, n) => (n * maths::powf(x, n - 1.0)).unless(n.eq(0.0), 0.0),
        (maths::powf(x, n) * maths::ln(x)).unless(x.eq(0.0) & n.ge(0.0), 0.0);
    powi (x, n) => (n * maths::powi(x, (n - 1.0).cast::<i32>())).unless(n.eq(0.0), 0.0);
    exp_m1 (x) => maths::exp(x);
    ln (x) => recip(x);
    ln_1p (x) => recip(x + 1.0);
    log2 (x) => recip(x * LN_2);
    log10 (x) => recip(x * LN_10);
    log (x, base) => recip(x * maths::ln(base)), -maths::log(x, base) / (base * maths::ln(base));

    sin (x) => maths::cos(x);
    cos (x) => -maths::sin(x);
    asin (x) => recip(one_less_square(x).sqrt());
    acos (x) => -recip(one_less_square(x).sqrt());
    atan (x) => recip(x * x + 1.0);
    sinh (x) => maths::cosh(x);
    cosh (x) => maths::sinh(x);
    asinh (x) => recip(maths::hypot(x, x.like(1.0)));
    acosh (x) => recip((x - 1.0).sqrt() * (x + 1.0).sqrt());
    atanh (x) => recip(one_less_square(x));
    erf (x) => maths::exp(-(x * x)) * FRAC_2_SQRT_PI;
    erfc (x) => maths::exp(-(x * x)) * -FRAC_2_SQRT_PI;
}

macro_rules! from_results {
    ($($name:ident($y:ident) => $slope:expr;)*) => {$(
        impl Slopes for op::$name {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn slope<M: Machine, F: Format, const K: usize>([x, ..]: [Val<M, F>; 3]) -> Val<M, F> {
                let raw = if K == FROM_RESULT { x.raw } else { <Self as super::Unary<F>>::on(x.m, x.raw) };
                let $y = Val::<M, F> { m: x.m, raw };
                $slope
            }
        }
    )*};
}

from_results! {
    recip(y) => -(y * y);
    sqrt(y) => y.like(0.5) / y;
    rsqrt(y) => y * y * y * -0.5;
    cbrt(y) => recip(y * y * 3.0);
    exp(y) => y;
    exp2(y) => y * LN_2;
    tan(y) => y * y + 1.0;
    tanh(y) => one_less_square(y);
}

impl<U> Slopes for op::cast<U> {
    #[inline(always)]
    fn slope<M: Machine, F: Format, const K: usize>([x, ..]: [Val<M, F>; 3]) -> Val<M, F> {
        x.like(1.0)
    }
}

/// Steps, tests, and what only integers have.
macro_rules! flat {
    ($($name:ident)*) => { $(impl Slopes for op::$name {})* };
}

flat! {
    floor ceil round round_ties_even trunc signum div_euclid
    is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative
    not and or xor shl shr cast_signed cast_unsigned pow isqrt ilog2 div_ceil abs_diff unsigned_abs
    wrapping_add wrapping_sub wrapping_mul wrapping_neg wrapping_abs wrapping_shl wrapping_shr
    saturating_add saturating_sub saturating_mul next_multiple_of next_power_of_two
    reverse_bits swap_bytes rotate_left rotate_right count_ones count_zeros leading_zeros trailing_zeros
    is_multiple_of is_positive is_negative is_power_of_two
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn recip<M: Machine, F: Format>(x: Val<M, F>) -> Val<M, F> {
    x.like(1.0) / x
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn one_if<M: Machine, F: Format>(holds: Val<M, bool>, like: Val<M, F>) -> Val<M, F> {
    like.like(0.0).unless(holds, 1.0)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn sign<M: Machine, F: Format>(x: Val<M, F>) -> Val<M, F> {
    one_if(x.gt(0.0), x).unless(x.lt(0.0), -1.0)
}

/// How much of the larger of two is `own`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn share<M: Machine, F: Format>(own: Val<M, F>, other: Val<M, F>) -> Val<M, F> {
    one_if(own.gt(other), own).unless(own.eq(other), 0.5)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn one_less_square<M: Machine, F: Format>(x: Val<M, F>) -> Val<M, F> {
    (x + 1.0) * (x.like(1.0) - x)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn over_length<M: Machine, F: Format>(own: Val<M, F>, other: Val<M, F>) -> Val<M, F> {
    let length = maths::hypot(own, other);
    (own / length).unless(length.eq(0.0), 0.0)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn over_square<M: Machine, F: Format>(own: Val<M, F>, other: Val<M, F>) -> Val<M, F> {
    let length = maths::hypot(own, other);
    (own / length / length).unless(length.eq(0.0), 0.0)
}
