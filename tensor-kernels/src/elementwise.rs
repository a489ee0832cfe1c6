//! Arithmetic, comparison and selection. The inputs are broadcast to the output's shape.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::reduce::is_nan;

macro_rules! unary {
    ($($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($v:ident) = $value:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// If `x` does not broadcast to the shape of `out`.
        pub fn $name<T: $bound, const X: usize, const R: usize>(
            x: impl tensor_core::Input<T, X>,
            mut out: impl tensor_core::Output<T, R>,
        ) -> Result<(), Error> {
            #[kernel]
            fn $name<T: $bound, const R: usize>(#[shape(..dims)] x: Slice<T, R>, #[shape(..dims)] mut out: SliceMut<T, R>) {
                for p in par(dims) {
                    let $v = x[p];
                    out[p] = $value;
                }
            }
            let (call, out) = ($crate::arguments::Call(stringify!($name)), out.as_view_mut());
            let x = call.broadcast("x", x.as_view(), out.shape())?;
            $name(x, out)
        }
    )*};
}
pub(crate) use unary;

macro_rules! binary {
    ($($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($left:ident, $right:ident) -> $out:ty = $value:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// If `a` or `b` does not broadcast to the shape of `out`.
        pub fn $name<T: $bound, const A: usize, const B: usize, const R: usize>(
            a: impl Input<T, A>,
            b: impl Input<T, B>,
            mut out: impl Output<$out, R>,
        ) -> Result<(), Error> {
            #[kernel]
            fn $name<T: $bound, const R: usize>(
                #[shape(..dims)] a: Slice<T, R>,
                #[shape(..dims)] b: Slice<T, R>,
                #[shape(..dims)] mut out: SliceMut<$out, R>,
            ) {
                for p in par(dims) {
                    let ($left, $right) = (a[p], b[p]);
                    out[p] = $value;
                }
            }
            let (call, out) = (Call(stringify!($name)), out.as_view_mut());
            $name(call.broadcast("a", a.as_view(), out.shape())?, call.broadcast("b", b.as_view(), out.shape())?, out)
        }
    )*};
}

unary! {
    /// `-x`.
    fn neg<T: Number>(v) = T::of(-0.0) - v;
    /// The absolute value.
    fn abs<T: Number>(v) = if v <= T::ZERO { T::ZERO - v } else { v };
}

binary! {
    /// `a + b`.
    fn add<T: Number>(u, v) -> T = u + v;
    /// `a - b`.
    fn sub<T: Number>(u, v) -> T = u - v;
    /// `a * b`.
    fn mul<T: Number>(u, v) -> T = u * v;
    /// `a / b`. Integers round towards zero, and dividing one by zero is a fault.
    fn div<T: Number>(u, v) -> T = u / v;
    /// The larger of `a` and `b`, or NaN if either is.
    fn maximum<T: Number>(u, v) -> T = if u > v || is_nan(u) { u } else { v };
    /// The smaller of `a` and `b`, or NaN if either is.
    fn minimum<T: Number>(u, v) -> T = if u < v || is_nan(u) { u } else { v };
    /// `a == b`.
    fn eq<T: Element>(u, v) -> bool = u == v;
    /// `a != b`.
    fn ne<T: Element>(u, v) -> bool = u != v;
    /// `a < b`.
    fn lt<T: Number>(u, v) -> bool = u < v;
    /// `a <= b`.
    fn le<T: Number>(u, v) -> bool = u <= v;
    /// `a > b`.
    fn gt<T: Number>(u, v) -> bool = u > v;
    /// `a >= b`.
    fn ge<T: Number>(u, v) -> bool = u >= v;
}

/// `y += alpha * x`, for views of one shape. `alpha` has their type, since they may be integers.
///
/// # Errors
/// If the shapes differ.
#[inline]
pub fn axpy<T: Number, const R: usize>(
    alpha: T,
    x: impl Input<T, R>,
    mut y: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel(fma)]
    fn axpy<T: Number, const R: usize>(
        alpha: T,
        #[shape(..dims)] x: Slice<T, R>,
        #[shape(..dims)] mut y: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            y[p] += alpha * x[p];
        }
    }
    axpy(alpha, x.as_view(), y.as_view_mut())
}

/// `a` where `condition` holds and `b` elsewhere, as `torch.where`.
///
/// # Errors
/// If an input does not broadcast to the shape of `out`.
pub fn select<T: Element, const C: usize, const A: usize, const B: usize, const R: usize>(
    condition: impl Input<bool, C>,
    a: impl Input<T, A>,
    b: impl Input<T, B>,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn select<T: Element, const R: usize>(
        #[shape(..dims)] condition: Slice<bool, R>,
        #[shape(..dims)] a: Slice<T, R>,
        #[shape(..dims)] b: Slice<T, R>,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let (yes, no) = (a[p], b[p]);
            out[p] = if condition[p] { yes } else { no };
        }
    }
    let (call, out) = (Call("select"), out.as_view_mut());
    let condition = call.broadcast("condition", condition.as_view(), out.shape())?;
    select(
        condition,
        call.broadcast("a", a.as_view(), out.shape())?,
        call.broadcast("b", b.as_view(), out.shape())?,
        out,
    )
}
