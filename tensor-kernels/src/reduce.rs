//! Reductions and the cumulative sum along one axis.
//!
//! A reduction's output keeps the axis, with an extent of one, as `keepdim=True` does in PyTorch.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::lines::along_lines;

/// The sum along `axis`, accumulated in the output's type or in 32 bits, whichever is wider.
///
/// # Errors
/// If there is no such axis, or `out` is not the shape of `x` with one in its place.
pub fn sum<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Number, U: Number>(#[shape(n)] x: T, #[shape(1)] out: U) {
            out[[0]] = par(n).map(|k| x[[k]].cast::<U::Acc>()).sum().cast();
        }
    }
    lines(Call("sum"), x.as_view(), axis, out.as_view_mut())
}

/// The mean along `axis`. That of an empty axis is NaN.
///
/// # Errors
/// As [`sum`].
pub fn mean<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Float>(#[shape(n)] x: T, #[shape(1)] out: T) {
            out[[0]] = (par(n).map(|k| x[[k]]).sum() / n.cast::<T::Acc>()).cast();
        }
    }
    lines(Call("mean"), x.as_view(), axis, out.as_view_mut())
}

/// The variance along `axis`, with `n - correction` as the divisor. PyTorch's default is 1, NumPy's 0.
///
/// # Errors
/// As [`sum`].
pub fn variance<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    correction: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Float>(#[shape(n)] x: T, #[shape(1)] out: T, correction: usize) {
            // Two passes, since the difference of two large sums would cancel. Measured from the first
            // element, constant data is all zeros, so its mean has no rounding error.
            let offsets = par(n).map(|k| x[[k]].widen() - x[[0]].widen()).sum().cast::<T::Acc>();
            let mean = x.read_checked([0]).widen() + offsets / n.cast::<T::Acc>();
            let squares = par(n).map(|k| x[[k]].widen() - mean).map(|d| d * d).sum();
            out[[0]] = (squares.cast::<T::Acc>() / n.saturating_sub(correction).cast::<T::Acc>()).cast();
        }
    }
    lines(Call("variance"), x.as_view(), axis, out.as_view_mut(), correction)
}

/// The largest element along `axis`, or NaN if any is.
///
/// # Errors
/// As [`sum`], and if the axis is empty.
pub fn max<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Number>(#[shape(n)] x: T, #[shape(1)] out: T) {
            out[[0]] = par(n).map(|k| x[[k]]).max();
        }
    }
    lines(with_elements("max", x.as_view(), axis)?, x.as_view(), axis, out.as_view_mut())
}

/// The smallest element along `axis`, or NaN if any is.
///
/// # Errors
/// As [`max`].
pub fn min<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Number>(#[shape(n)] x: T, #[shape(1)] out: T) {
            out[[0]] = par(n).map(|k| x[[k]]).min();
        }
    }
    lines(with_elements("min", x.as_view(), axis)?, x.as_view(), axis, out.as_view_mut())
}

/// The first index along `axis` of a NaN, or else of the largest element.
///
/// # Errors
/// As [`max`].
pub fn argmax<T: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<usize, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Number>(#[shape(n)] x: T, #[shape(1)] out: usize) {
            let peak = par(n).map(|k| x[[k]]).max();
            out[[0]] = par(n).map(|k| if x[[k]] == peak || is_nan(x[[k]]) { k } else { n }).min();
        }
    }
    lines(with_elements("argmax", x.as_view(), axis)?, x.as_view(), axis, out.as_view_mut())
}

/// The inclusive cumulative sum along `axis`, accumulated as [`sum`] is. Over non-negative values it
/// never falls.
///
/// # Errors
/// If there is no such axis, or the shapes differ.
pub fn cumsum<T: Number, U: Number, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<U, R>,
) -> Result<(), Error> {
    along_lines! {
        fn lines<T: Number, U: Number>(#[shape(n)] x: T, #[shape(n)] out: U) {
            for (k, total) in par(n).map(|k| x[[k]].cast::<U::Acc>()).scan(U::Acc::ZERO, |a, b| a + b) {
                out[[k]] = total.cast();
            }
        }
    }
    lines(Call("cumsum"), x.as_view(), axis, out.as_view_mut())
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
