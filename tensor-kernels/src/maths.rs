//! The functions of floats. The inputs are broadcast to the output's shape.
//!
//! One kernel serves all those of one argument, and another those of two.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::elementwise::{back_to_both, back_to_one};
use crate::gradient::{backward, pair};

#[kernel(inline, grad)]
trait OfOne: Value {
    fn at<T: Float>(self, v: T) -> T;
}

#[kernel(inline, grad)]
trait OfTwo: Value {
    fn at_both<T: Float>(self, u: T, v: T) -> T;
}

#[kernel(grad(x))]
fn function<F: OfOne, T: Float, const R: usize>(
    of: F,
    #[shape(..dims)] x: Slice<T, R>,
    #[shape(..dims)] mut out: SliceMut<T, R>,
) {
    for p in par(dims) {
        out[p] = of.at(x[p].widen()).cast();
    }
}

#[kernel(grad(a, b))]
fn function_of_two<F: OfTwo, T: Float, const R: usize>(
    of: F,
    #[shape(..dims)] a: Slice<T, R>,
    #[shape(..dims)] b: Slice<T, R>,
    #[shape(..dims)] mut out: SliceMut<T, R>,
) {
    for p in par(dims) {
        out[p] = of.at_both(a[p].widen(), b[p].widen()).cast();
    }
}

macro_rules! of_one {
    ($($(#[$doc:meta])* $type:ident $name:ident($v:ident) = $value:expr;)*) => {$(
        #[derive(Clone, Copy, Value)]
        struct $type;

        #[kernel(inline)]
        impl OfOne for $type {
            fn at<T: Float>(self, $v: T) -> T {
                $value
            }
        }

        $(#[$doc])*
        ///
        /// # Errors
        /// If `x` does not broadcast to the shape of `out`.
        pub fn $name<T: Float, const X: usize, const R: usize>(
            x: impl Input<T, X>,
            mut out: impl Output<T, R>,
        ) -> Result<(), Error> {
            let out = out.as_view_mut();
            function($type, Call(stringify!($name)).broadcast("x", x.as_view(), out.shape())?, out)
        }

        backward!(
            fn $name<T: Float, const X: usize, const R: usize>(x: pair!(T, X), out: impl Input<T, R>) -> Result<(), Error> {
                let (call, out) = (Call(concat!(stringify!($name), "::backward")), out.as_view());
                back_to_one(call, x, out.shape(), |x| function::backward($type, x, out))
            }
        );
    )*};
}

macro_rules! of_two {
    ($($(#[$doc:meta])* $type:ident $name:ident($u:ident, $v:ident) = $value:expr;)*) => {$(
        #[derive(Clone, Copy, Value)]
        struct $type;

        #[kernel(inline)]
        impl OfTwo for $type {
            fn at_both<T: Float>(self, $u: T, $v: T) -> T {
                $value
            }
        }

        $(#[$doc])*
        ///
        /// # Errors
        /// If `a` or `b` does not broadcast to the shape of `out`.
        pub fn $name<T: Float, const A: usize, const B: usize, const R: usize>(
            a: impl Input<T, A>,
            b: impl Input<T, B>,
            mut out: impl Output<T, R>,
        ) -> Result<(), Error> {
            let (call, out) = (Call(stringify!($name)), out.as_view_mut());
            let (a, b) = (call.broadcast("a", a.as_view(), out.shape())?, call.broadcast("b", b.as_view(), out.shape())?);
            function_of_two($type, a, b, out)
        }

        backward!(
            fn $name<T: Float, const A: usize, const B: usize, const R: usize>(
                a: pair!(T, A),
                b: pair!(T, B),
                out: impl Input<T, R>,
            ) -> Result<(), Error> {
                let (call, out) = (Call(concat!(stringify!($name), "::backward")), out.as_view());
                back_to_both(call, (a, b), out.shape(), |[a, b]| function_of_two::backward($type, a, b, out))
            }
        );
    )*};
}

of_one! {
    /// `e` to the power of `x`.
    Exp exp(v) = v.exp();
    /// 2 to the power of `x`.
    Exp2 exp2(v) = v.exp2();
    /// `exp(x) - 1`, which is accurate near zero.
    Expm1 expm1(v) = v.exp_m1();
    /// The natural logarithm.
    Log log(v) = v.ln();
    /// The logarithm to base 2.
    Log2 log2(v) = v.log2();
    /// The logarithm to base 10.
    Log10 log10(v) = v.log10();
    /// `log(1 + x)`, which is accurate near zero.
    Log1p log1p(v) = v.ln_1p();
    /// The square root.
    Sqrt sqrt(v) = v.sqrt();
    /// `1 / sqrt(x)`.
    Rsqrt rsqrt(v) = v.rsqrt();
    /// `1 / x`.
    Reciprocal reciprocal(v) = v.recip();
    /// The sine.
    Sin sin(v) = v.sin();
    /// The cosine.
    Cos cos(v) = v.cos();
    /// The tangent.
    Tan tan(v) = v.tan();
    /// The inverse sine.
    Asin asin(v) = v.asin();
    /// The inverse cosine.
    Acos acos(v) = v.acos();
    /// The inverse tangent.
    Atan atan(v) = v.atan();
    /// The hyperbolic sine.
    Sinh sinh(v) = v.sinh();
    /// The hyperbolic cosine.
    Cosh cosh(v) = v.cosh();
    /// The hyperbolic tangent.
    Tanh tanh(v) = v.tanh();
    /// The inverse hyperbolic sine.
    Asinh asinh(v) = v.asinh();
    /// The inverse hyperbolic cosine.
    Acosh acosh(v) = v.acosh();
    /// The inverse hyperbolic tangent.
    Atanh atanh(v) = v.atanh();
    /// The error function.
    Erf erf(v) = v.erf();
    /// `1 - erf(x)`, which is accurate for large `x`.
    Erfc erfc(v) = v.erfc();
    /// Rounds down.
    Floor floor(v) = v.floor();
    /// Rounds up.
    Ceil ceil(v) = v.ceil();
    /// Rounds towards zero.
    Trunc trunc(v) = v.trunc();
    /// Rounds to the nearest whole number, and a half to the even one.
    Round round(v) = v.round_ties_even();
}

of_two! {
    /// `a` to the power of `b`.
    Pow pow(u, v) = u.powf(v);
    /// The angle of the point whose `y` is `a` and whose `x` is `b`.
    Atan2 atan2(u, v) = u.atan2(v);
}
