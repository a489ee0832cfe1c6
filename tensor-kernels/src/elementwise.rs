//! Arithmetic, comparison and selection. The inputs are broadcast to the output's shape.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{add_through, backward, pair};
use crate::reduce::is_nan;

macro_rules! unary {
    ($($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($v:ident) = $value:expr;)*) => {
        mod unary_kernels {
            use super::*;
            $(
                #[kernel(grad(x))]
                pub fn $name<T: $bound, const R: usize>(
                    #[shape(..dims)] x: Slice<T, R>,
                    #[shape(..dims)] mut out: SliceMut<T, R>,
                ) {
                    for p in par(dims) {
                        let $v = x[p];
                        out[p] = $value;
                    }
                }
            )*
        }

        $(
            $(#[$doc])*
            ///
            /// # Errors
            /// If `x` does not broadcast to the shape of `out`.
            pub fn $name<T: $bound, const X: usize, const R: usize>(
                x: impl tensor_core::Input<T, X>,
                mut out: impl tensor_core::Output<T, R>,
            ) -> Result<(), Error> {
                let (call, out) = ($crate::arguments::Call(stringify!($name)), out.as_view_mut());
                let x = call.broadcast("x", x.as_view(), out.shape())?;
                unary_kernels::$name(x, out)
            }
        )*

        $($crate::gradient::backward!(
            fn $name<T: Float, const X: usize, const R: usize>(
                mut x: $crate::gradient::pair!(T, X),
                out: impl tensor_core::Input<T, R>,
            ) -> Result<(), Error> {
                let call = $crate::arguments::Call(concat!(stringify!($name), "::backward"));
                let ((x, gradient), out) = (call.paired("x", &mut x)?, out.as_view());
                let x = call.broadcast("x", x, out.shape())?;
                $crate::gradient::add_through(gradient, x.shape(), x.shape(), |gradient| {
                    unary_kernels::$name::backward((x, gradient), out)
                })
            }
        );)*
    };
}
pub(crate) use unary;

macro_rules! binary {
    ($kernels:ident $options:tt $($(#[$doc:meta])* fn $name:ident<T: $bound:ident>($left:ident, $right:ident) -> $out:ty = $value:expr;)*) => {
        mod $kernels {
            use super::*;
            $(
                #[kernel $options]
                pub fn $name<T: $bound, const R: usize>(
                    #[shape(..dims)] a: Slice<T, R>,
                    #[shape(..dims)] b: Slice<T, R>,
                    #[shape(..dims)] mut out: SliceMut<$out, R>,
                ) {
                    for p in par(dims) {
                        let ($left, $right) = (a[p], b[p]);
                        out[p] = $value;
                    }
                }
            )*
        }

        $(
            $(#[$doc])*
            ///
            /// # Errors
            /// If `a` or `b` does not broadcast to the shape of `out`.
            pub fn $name<T: $bound, const A: usize, const B: usize, const R: usize>(
                a: impl Input<T, A>,
                b: impl Input<T, B>,
                mut out: impl Output<$out, R>,
            ) -> Result<(), Error> {
                let (call, out) = (Call(stringify!($name)), out.as_view_mut());
                $kernels::$name(call.broadcast("a", a.as_view(), out.shape())?, call.broadcast("b", b.as_view(), out.shape())?, out)
            }
        )*
    };
}

/// Gives `run` both inputs in the shape of `out`, each with a gradient of that shape.
fn back_to_both<T: Float, const A: usize, const B: usize, const R: usize>(
    call: Call,
    (mut a, mut b): (pair!(T, A), pair!(T, B)),
    shape: [usize; R],
    run: impl FnOnce([(Slice<'_, T, R>, SliceMut<'_, T, R>); 2]) -> Result<(), Error>,
) -> Result<(), Error> {
    let ((a, of_a), (b, of_b)) = (call.paired("a", &mut a)?, call.paired("b", &mut b)?);
    let (a, b) = (call.broadcast("a", a, shape)?, call.broadcast("b", b, shape)?);
    add_through(of_a, shape, shape, |mut of_a| {
        add_through(of_b, shape, shape, |mut of_b| {
            run([(a, of_a.reborrow()), (b, of_b.reborrow())])
        })
    })
}

macro_rules! binary_gradients {
    ($($name:ident)*) => {$(backward!(
        fn $name<T: Float, const A: usize, const B: usize, const R: usize>(
            a: pair!(T, A),
            b: pair!(T, B),
            out: impl Input<T, R>,
        ) -> Result<(), Error> {
            let (call, out) = (Call(concat!(stringify!($name), "::backward")), out.as_view());
            back_to_both(call, (a, b), out.shape(), |[a, b]| arithmetic::$name::backward(a, b, out))
        }
    );)*};
}

binary_gradients!(add sub mul div maximum minimum);

unary! {
    /// `-x`.
    fn neg<T: Number>(v) = T::of(-0.0) - v;
    /// The absolute value.
    fn abs<T: Number>(v) = if v < T::ZERO { T::ZERO - v } else if v == T::ZERO { T::ZERO } else { v };
}

binary! {
    arithmetic (grad(a, b))
    /// `a + b`.
    fn add<T: Number>(u, v) -> T = u + v;
    /// `a - b`.
    fn sub<T: Number>(u, v) -> T = u - v;
    /// `a * b`.
    fn mul<T: Number>(u, v) -> T = u * v;
    /// `a / b`. Integers round towards zero, and dividing one by zero is a fault.
    fn div<T: Number>(u, v) -> T = u / v;
    /// The larger of `a` and `b`, or NaN if either is.
    fn maximum<T: Number>(u, v) -> T = if is_nan(u) { u } else if is_nan(v) { v } else { u.max(v) };
    /// The smaller of `a` and `b`, or NaN if either is.
    fn minimum<T: Number>(u, v) -> T = if is_nan(u) { u } else if is_nan(v) { v } else { u.min(v) };
}

binary! {
    comparisons ()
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
    kernels::axpy(alpha, x.as_view(), y.as_view_mut())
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
    let (call, out) = (Call("select"), out.as_view_mut());
    let condition = call.broadcast("condition", condition.as_view(), out.shape())?;
    kernels::select(
        condition,
        call.broadcast("a", a.as_view(), out.shape())?,
        call.broadcast("b", b.as_view(), out.shape())?,
        out,
    )
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(fma, grad(x))]
    pub fn axpy<T: Number, const R: usize>(
        alpha: T,
        #[shape(..dims)] x: Slice<T, R>,
        #[shape(..dims)] mut y: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            y[p] += alpha * x[p];
        }
    }

    #[kernel(grad(a, b))]
    pub fn select<T: Element, const R: usize>(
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
}

backward!(
    fn axpy<T: Float, const R: usize>(
        alpha: T,
        mut x: pair!(T, R),
        y: impl Input<T, R>,
    ) -> Result<(), Error> {
        kernels::axpy::backward(alpha, Call("axpy::backward").paired("x", &mut x)?, y.as_view())
    }
);

backward!(
    fn select<T: Float, const C: usize, const A: usize, const B: usize, const R: usize>(
        condition: impl Input<bool, C>,
        a: pair!(T, A),
        b: pair!(T, B),
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("select::backward"), out.as_view());
        let condition = call.broadcast("condition", condition.as_view(), out.shape())?;
        back_to_both(call, (a, b), out.shape(), |[a, b]| {
            kernels::select::backward(condition, a, b, out)
        })
    }
);
