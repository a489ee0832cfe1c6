//! Arithmetic, comparison and selection. The inputs are broadcast to the output's shape.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{add_through, backward, pair};
use crate::reduce::is_nan;

macro_rules! unary {
    ($kernels:ident $options:tt $($(#[$doc:meta])* fn $name:ident<T: $bound:ident $(+ $more:ident)?>($v:ident) -> $out:ty = $value:expr;)*) => {
        mod $kernels {
            use super::*;
            $(
                #[kernel $options]
                pub fn $name<T: $bound $(+ $more)?, const R: usize>(
                    #[shape(..dims)] x: Slice<T, R>,
                    #[shape(..dims)] mut out: SliceMut<$out, R>,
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
            pub fn $name<T: $bound $(+ $more)?, const X: usize, const R: usize>(
                x: impl tensor_core::Input<T, X>,
                mut out: impl tensor_core::Output<$out, R>,
            ) -> Result<(), Error> {
                let (call, out) = ($crate::arguments::Call(stringify!($name)), out.as_view_mut());
                $kernels::$name(call.broadcast("x", x.as_view(), out.shape())?, out)
            }
        )*
    };
}
pub(crate) use unary;

macro_rules! unary_gradients {
    ($kernels:ident: $($name:ident)*) => {$($crate::gradient::backward!(
        fn $name<T: Float, const X: usize, const R: usize>(
            x: $crate::gradient::pair!(T, X),
            out: impl tensor_core::Input<T, R>,
        ) -> Result<(), Error> {
            let (call, out) = ($crate::arguments::Call(concat!(stringify!($name), "::backward")), out.as_view());
            $crate::elementwise::back_to_one(call, x, out.shape(), |x| $kernels::$name::backward(x, out))
        }
    );)*};
}
pub(crate) use unary_gradients;

macro_rules! binary {
    ($kernels:ident $options:tt $($(#[$doc:meta])* fn $name:ident<T: $bound:ident $(+ $more:ident)?>($left:ident, $right:ident) -> $out:ty = $value:expr;)*) => {
        mod $kernels {
            use super::*;
            $(
                #[kernel $options]
                pub fn $name<T: $bound $(+ $more)?, const R: usize>(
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
            pub fn $name<T: $bound $(+ $more)?, const A: usize, const B: usize, const R: usize>(
                a: impl tensor_core::Input<T, A>,
                b: impl tensor_core::Input<T, B>,
                mut out: impl tensor_core::Output<$out, R>,
            ) -> Result<(), Error> {
                let (call, out) = ($crate::arguments::Call(stringify!($name)), out.as_view_mut());
                $kernels::$name(call.broadcast("a", a.as_view(), out.shape())?, call.broadcast("b", b.as_view(), out.shape())?, out)
            }
        )*
    };
}
pub(crate) use binary;

/// Gives `run` the input in the output's `shape`, with a gradient of that shape.
pub fn back_to_one<T: Float, const X: usize, const R: usize>(
    call: Call,
    mut x: pair!(T, X),
    shape: [usize; R],
    run: impl FnOnce((Slice<'_, T, R>, SliceMut<'_, T, R>)) -> Result<(), Error>,
) -> Result<(), Error> {
    let (x, gradient) = call.paired("x", &mut x)?;
    let x = call.broadcast("x", x, shape)?;
    add_through(gradient, shape, shape, |gradient| run((x, gradient)))
}

/// The same for two inputs.
pub fn back_to_both<T: Float, const A: usize, const B: usize, const R: usize>(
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

binary_gradients!(add sub mul div maximum minimum remainder fmod);
unary_gradients!(signs: neg abs sign);

unary! {
    signs (grad(x))
    /// `-x`.
    fn neg<T: Number>(v) -> T = T::of(-0.0) - v;
    /// The absolute value.
    fn abs<T: Number>(v) -> T = if v < T::ZERO { T::ZERO - v } else if v == T::ZERO { T::ZERO } else { v };
    /// -1, 0 or 1. NaN gives 0.
    fn sign<T: Number>(v) -> T = if v > T::ZERO { T::ONE } else if v < T::ZERO { T::ZERO - T::ONE } else { T::ZERO };
}

unary! {
    classes ()
    /// Whether `x` is NaN.
    fn isnan<T: Float>(v) -> bool = v.is_nan();
    /// Whether `x` is an infinity.
    fn isinf<T: Float>(v) -> bool = v.is_infinite();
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
    /// What `a / b` leaves if it rounds down, which has the sign of `b`. An integer `b` of zero is a fault.
    fn remainder<T: Number>(u, v) -> T = {
        let rest = truncated_rest(u, v);
        if rest != T::ZERO && (rest < T::ZERO) != (v < T::ZERO) { rest + v } else { rest }
    };
    /// What `a / b` leaves if it rounds towards zero, which has the sign of `a`. An integer `b` of zero is a fault.
    fn fmod<T: Number>(u, v) -> T = truncated_rest(u, v);
    /// The larger of `a` and `b`, or NaN if either is.
    fn maximum<T: Number>(u, v) -> T = if is_nan(u) { u } else if is_nan(v) { v } else { u.max(v) };
    /// The smaller of `a` and `b`, or NaN if either is.
    fn minimum<T: Number>(u, v) -> T = if is_nan(u) { u } else if is_nan(v) { v } else { u.min(v) };
}

/// `u % v`, but that an integer's `MIN % -1` is zero and no fault.
#[kernel(inline, grad)]
fn truncated_rest<T: Number>(u: T, v: T) -> T {
    if T::of(0.5) == T::ZERO && v < T::ZERO && v + T::ONE == T::ZERO { T::ZERO } else { u % v }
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

/// `x`, but no less than `min` and then no more than `max`. NaN in any of them gives NaN.
///
/// # Errors
/// If `x` does not broadcast to the shape of `out`.
pub fn clamp<T: Number, const X: usize, const R: usize>(
    x: impl Input<T, X>,
    min: T,
    max: T,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let out = out.as_view_mut();
    kernels::clamp(Call("clamp").broadcast("x", x.as_view(), out.shape())?, min, max, out)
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

    #[kernel(grad(x))]
    pub fn clamp<T: Number, const R: usize>(
        #[shape(..dims)] x: Slice<T, R>,
        min: T,
        max: T,
        #[shape(..dims)] mut out: SliceMut<T, R>,
    ) {
        for p in par(dims) {
            let raised = if x[p] < min || is_nan(min) { min } else { x[p] };
            out[p] = if raised > max || is_nan(max) { max } else { raised };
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
    fn clamp<T: Float, const X: usize, const R: usize>(
        x: pair!(T, X),
        min: T,
        max: T,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let out = out.as_view();
        back_to_one(Call("clamp::backward"), x, out.shape(), |x| {
            kernels::clamp::backward(x, min, max, out)
        })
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
