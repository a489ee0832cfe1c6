//! Reductions and the cumulative sum along one axis.
//!
//! A reduction's output keeps the axis, with an extent of one, as `keepdim=True` does in PyTorch.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};
use crate::lines::by_lines;

const FEW_LINES: usize = 16;
const LONG_LINE: usize = 1 << 18;

/// The sum along `axis`, accumulated in the output's type or in 32 bits, whichever is wider.
///
/// # Errors
/// If there is no such axis, or `out` is not the shape of `x` with one in its place.
pub fn sum<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    by_lines(Call("sum"), (x.as_view(), axis), (out.as_view_mut(), Some(1)), |x, out| {
        sum_lines(x, out)
    })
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

/// The mean along `axis`. That of an empty axis is NaN.
///
/// # Errors
/// As [`sum()`].
pub fn mean<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    by_lines(Call("mean"), (x.as_view(), axis), (out.as_view_mut(), Some(1)), |x, out| {
        mean_lines(x, out)
    })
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

/// The variance along `axis`, with `n - correction` as the divisor. PyTorch's default is 1, NumPy's 0.
///
/// # Errors
/// As [`sum()`].
pub fn variance<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    correction: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    by_lines(Call("variance"), (x.as_view(), axis), (out.as_view_mut(), Some(1)), |x, out| {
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

/// The largest element along `axis`, or NaN if any is.
///
/// # Errors
/// As [`sum()`], and if the axis is empty.
pub fn max<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    by_lines(
        with_elements("max", x.as_view(), axis)?,
        (x.as_view(), axis),
        (out.as_view_mut(), Some(1)),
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

/// The smallest element along `axis`, or NaN if any is.
///
/// # Errors
/// As [`max()`].
pub fn min<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    by_lines(
        with_elements("min", x.as_view(), axis)?,
        (x.as_view(), axis),
        (out.as_view_mut(), Some(1)),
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

/// The first index along `axis` of a NaN, or else of the largest element.
///
/// # Errors
/// As [`max()`].
pub fn argmax<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<usize, R>,
) -> Result<(), Error> {
    #[kernel]
    fn lines<T: Number>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(p, q, 1)] mut out: SliceMut<usize, 3>,
    ) {
        for [i, j] in par([p, q]) {
            let peak = par(n).map(|k| x[[i, j, k]]).max();
            out[[i, j, 0]] = par(n)
                .map(|k| if x[[i, j, k]] == peak || is_nan(x[[i, j, k]]) { k } else { n })
                .min();
        }
    }
    by_lines(
        with_elements("argmax", x.as_view(), axis)?,
        (x.as_view(), axis),
        (out.as_view_mut(), Some(1)),
        |x, out| lines(x, out),
    )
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
    axis: usize,
) -> Result<Call, Error> {
    let call = Call(name);
    call.require(x.shape().get(axis) != Some(&0), format_args!("`axis` {axis} of `x` is empty"))?;
    Ok(call)
}

backward!(
    fn sum<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("sum::backward").back_by_lines((x, axis), (out.as_view(), Some(1)), |x, out| {
            sum_lines::backward(x, out)
        })
    }
);

backward!(
    fn mean<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("mean::backward").back_by_lines((x, axis), (out.as_view(), Some(1)), |x, out| {
            mean_lines::backward(x, out)
        })
    }
);

backward!(
    fn variance<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        correction: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("variance::backward").back_by_lines((x, axis), (out.as_view(), Some(1)), |x, out| {
            variance_lines::backward(x, correction, out)
        })
    }
);

backward!(
    /// Equal extremes share it, as in `torch.amax`.
    fn max<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        with_elements("max::backward", x.0.as_view(), axis)?.back_by_lines(
            (x, axis),
            (out.as_view(), Some(1)),
            |x, out| max_lines::backward(x, out),
        )
    }
);

backward!(
    /// Equal extremes share it, as in `torch.amin`.
    fn min<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        with_elements("min::backward", x.0.as_view(), axis)?.back_by_lines(
            (x, axis),
            (out.as_view(), Some(1)),
            |x, out| min_lines::backward(x, out),
        )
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
