//! Reductions along some axes, and the cumulative sum along one.
//!
//! A reduction's output keeps those axes, with extents of one, as `keepdim=True` does in PyTorch.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::axes::Axes;
use crate::gradient::{backward, pair};
use crate::lines::{by_lines, reduce_lines};

const FEW_LINES: usize = 16;
const LONG_LINE: usize = 1 << 18;

/// The sum along `axes`, accumulated in the output's type or in 32 bits, whichever is wider.
///
/// # Errors
/// If an axis is missing or repeated, or `out` is not the shape of `x` with one in their places.
pub fn sum<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    reduce_lines(Call("sum"), (x.as_view(), axes), out.as_view_mut(), |x, out| sum_lines(x, out))
}

#[kernel(grad(x))]
fn sum_lines<T: Number, U: Number>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<U, 3>,
) {
    for [i, j] in par([p, q]) {
        out[[i, j, 0]] = par(n).map(|k| x[[i, j, k]].cast::<U::Acc>()).sum().cast();
    }
}

/// The mean along `axes`. That of an empty axis is NaN.
///
/// # Errors
/// As [`sum()`].
pub fn mean<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    reduce_lines(Call("mean"), (x.as_view(), axes), out.as_view_mut(), |x, out| mean_lines(x, out))
}

#[kernel(grad(x))]
fn mean_lines<T: Float>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        out[[i, j, 0]] = (par(n).map(|k| x[[i, j, k]]).sum() / n.cast::<T::Acc>()).cast();
    }
}

/// The variance along `axes`, with `n - correction` as the divisor. PyTorch's default is 1, NumPy's 0.
///
/// # Errors
/// As [`sum()`].
pub fn variance<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    correction: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    reduce_lines(Call("variance"), (x.as_view(), axes), out.as_view_mut(), |x, out| {
        variance_lines(x, correction, out)
    })
}

#[kernel(grad(x))]
fn variance_lines<T: Float>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    correction: usize,
    #[shape(p, q, 1)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        // Two passes, since the difference of two large sums would cancel. Measured from the first
        // element, constant data is all zeros, so its mean has no rounding error.
        let offsets = par(n)
            .map(|k| x[[i, j, k]].widen() - detach(x[[i, j, 0]]).widen())
            .sum()
            .cast::<T::Acc>();
        let mean = detach(x.read_checked([i, j, 0])).widen() + offsets / n.cast::<T::Acc>();
        let squares = par(n).map(|k| x[[i, j, k]].widen() - mean).map(|d| d * d).sum();
        out[[i, j, 0]] =
            (squares.cast::<T::Acc>() / n.saturating_sub(correction).cast::<T::Acc>()).cast();
    }
}

/// The largest element along `axes`, or NaN if any is.
///
/// # Errors
/// As [`sum()`], and if an axis is empty.
pub fn max<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    reduce_lines(
        with_elements("max", x.as_view(), axes)?,
        (x.as_view(), axes),
        out.as_view_mut(),
        |x, out| max_lines(x, out),
    )
}

#[kernel(grad(x))]
fn max_lines<T: Number>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        out[[i, j, 0]] = par(n).map(|k| x[[i, j, k]]).max();
    }
}

/// The smallest element along `axes`, or NaN if any is.
///
/// # Errors
/// As [`max()`].
pub fn min<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    reduce_lines(
        with_elements("min", x.as_view(), axes)?,
        (x.as_view(), axes),
        out.as_view_mut(),
        |x, out| min_lines(x, out),
    )
}

#[kernel(grad(x))]
fn min_lines<T: Number>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        out[[i, j, 0]] = par(n).map(|k| x[[i, j, k]]).min();
    }
}

/// The product along `axes`, accumulated as [`sum()`] is.
///
/// # Errors
/// As [`sum()`].
pub fn product<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    reduce_lines(Call("product"), (x.as_view(), axes), out.as_view_mut(), |x, out| {
        product_lines(x, out)
    })
}

#[kernel(grad(x))]
fn product_lines<T: Number, U: Number>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<U, 3>,
) {
    for [i, j] in par([p, q]) {
        let factors = par(n).map(|k| x[[i, j, k]].cast::<U::Acc>());
        out[[i, j, 0]] = factors.reduce(U::Acc::ONE, |a, b| a * b).cast();
    }
}

/// `log(sum(exp(x)))` along `axes`, which does not overflow on the way.
///
/// # Errors
/// As [`sum()`].
pub fn logsumexp<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axes: impl Axes,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    reduce_lines(Call("logsumexp"), (x.as_view(), axes), out.as_view_mut(), |x, out| {
        logsumexp_lines(x, out)
    })
}

#[kernel(grad(x))]
fn logsumexp_lines<T: Float>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        let peak = detach(par(n).map(|k| x[[i, j, k]].widen()).max());
        let shift = if peak.is_finite() { peak } else { T::Acc::ZERO };
        let total = par(n).map(|k| (x[[i, j, k]].widen() - shift).exp()).sum().cast::<T::Acc>();
        out[[i, j, 0]] = (shift + total.ln()).cast();
    }
}

/// The first index along `axis` of a NaN, or else of the largest element.
///
/// # Errors
/// As [`max()`].
pub fn argmax<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<usize, R>,
) -> Result<(), Error> {
    let call = with_elements("argmax", x.as_view(), axis)?;
    reduce_lines(call, (x.as_view(), axis), out.as_view_mut(), |x, out| {
        first_extreme::<T, true>(x, out)
    })
}

/// The same for the smallest element.
///
/// # Errors
/// As [`max()`].
pub fn argmin<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<usize, R>,
) -> Result<(), Error> {
    let call = with_elements("argmin", x.as_view(), axis)?;
    reduce_lines(call, (x.as_view(), axis), out.as_view_mut(), |x, out| {
        first_extreme::<T, false>(x, out)
    })
}

#[kernel]
fn first_extreme<T: Number, const IS_LARGEST: bool>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, 1)] mut out: SliceMut<usize, 3>,
) {
    for [i, j] in par([p, q]) {
        let line = par(n).map(|k| x[[i, j, k]]);
        let extreme = if IS_LARGEST { line.max() } else { line.min() };
        out[[i, j, 0]] = par(n)
            .map(|k| if x[[i, j, k]] == extreme || is_nan(x[[i, j, k]]) { k } else { n })
            .min();
    }
}

/// The inclusive cumulative sum along `axis`, accumulated as [`sum()`] is. Over non-negative values it
/// never falls.
///
/// # Errors
/// If there is no such axis, or the shapes differ.
pub fn cumsum<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    #[kernel]
    fn line<T: Number, U: Number>(#[shape(n)] x: Slice<T, 1>, #[shape(n)] mut out: SliceMut<U, 1>) {
        for (k, total) in par(n).map(|k| x[[k]].cast::<U::Acc>()).scan(U::Acc::ZERO, |a, b| a + b) {
            out[[k]] = total.cast();
        }
    }

    by_lines(Call("cumsum"), (x.as_view(), axis), (out.as_view_mut(), None), |x, mut out| {
        match x.shape() {
            // Threads share a scan only if it is outermost.
            [p, q, n] if p * q <= FEW_LINES && n >= LONG_LINE => par([p, q])
                .into_iter()
                .try_for_each(|[i, j]| line(x.at(i).at(j), out.at_mut(i).at_mut(j))),
            _ => cumsum_lines(x, out),
        }
    })
}

#[kernel(grad(x))]
fn cumsum_lines<T: Number, U: Number>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, n)] mut out: SliceMut<U, 3>,
) {
    for [i, j] in par([p, q]) {
        for (k, total) in
            par(n).map(|k| x[[i, j, k]].cast::<U::Acc>()).scan(U::Acc::ZERO, |a, b| a + b)
        {
            out[[i, j, k]] = total.cast();
        }
    }
}

/// For any number type.
#[kernel(inline)]
pub fn is_nan<T: Number>(value: T) -> bool {
    value != value
}

fn with_elements<T: Element, const R: usize>(
    name: &'static str,
    x: Slice<'_, T, R>,
    axes: impl Axes,
) -> Result<Call, Error> {
    let call = Call(name);
    let chosen = call.axes::<R>(axes)?;
    let empty = (0..R).find(|axis| chosen[*axis] && x.dim(*axis) == 0);
    empty.map_or(Ok(call), |axis| Err(call.refuse(format_args!("`axis` {axis} of `x` is empty"))))
}

macro_rules! gradients {
    ($($(#[$doc:meta])* $name:ident: $lines:ident $(, $check:ident)?;)*) => {$(backward!(
        $(#[$doc])*
        fn $name<T: Float, const R: usize>(x: pair!(T, R), axes: impl Axes, out: impl Input<T, R>) -> Result<(), Error> {
            let call = Call(concat!(stringify!($name), "::backward"));
            $($check(call.0, x.0.as_view(), axes)?;)?
            call.back_by_lines((x, axes), (out.as_view(), Some(1)), |x, out| $lines::backward(x, out))
        }
    );)*};
}

gradients! {
    sum: sum_lines;
    mean: mean_lines;
    product: product_lines;
    logsumexp: logsumexp_lines;
    /// Equal extremes share it, as in `torch.amax`.
    max: max_lines, with_elements;
    /// Equal extremes share it, as in `torch.amin`.
    min: min_lines, with_elements;
}

backward!(
    fn variance<T: Float, const R: usize>(
        x: pair!(T, R),
        axes: impl Axes,
        correction: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("variance::backward").back_by_lines((x, axes), (out.as_view(), Some(1)), |x, out| {
            variance_lines::backward(x, correction, out)
        })
    }
);

backward!(
    fn cumsum<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("cumsum::backward").back_by_lines((x, axis), (out.as_view(), None), |x, out| {
            cumsum_lines::backward(x, out)
        })
    }
);
