//! Softmax and the normalisations.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::lines::by_lines;

/// The softmax along `axis`. A line that is all minus infinity gives NaN.
///
/// # Errors
/// If there is no such axis, or the shapes differ.
pub fn softmax<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn lines<T: Float>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(p, q, n)] mut out: SliceMut<T, 3>,
    ) {
        for [i, j] in par([p, q]) {
            let peak = par(n).map(|k| x[[i, j, k]].widen()).max();
            let weight = par(n).map(|k| (x[[i, j, k]].widen() - peak).exp());
            let scale = weight.sum().cast::<T::Acc>().recip();
            for k in par(n) {
                out[[i, j, k]] = (weight.read(k) * scale).cast();
            }
        }
    }
    by_lines(Call("softmax"), (x.as_view(), axis), (out.as_view_mut(), None), |x, out| {
        lines(x, out)
    })
}

/// The logarithm of the softmax along `axis`, which stays finite where the softmax would be zero.
///
/// # Errors
/// As [`softmax`].
pub fn log_softmax<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn lines<T: Float>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(p, q, n)] mut out: SliceMut<T, 3>,
    ) {
        for [i, j] in par([p, q]) {
            let peak = par(n).map(|k| x[[i, j, k]].widen()).max();
            let shift =
                par(n).map(|k| (x[[i, j, k]].widen() - peak).exp()).sum().ln().cast::<T::Acc>();
            for k in par(n) {
                out[[i, j, k]] = (x[[i, j, k]].widen() - peak - shift).cast();
            }
        }
    }
    by_lines(Call("log_softmax"), (x.as_view(), axis), (out.as_view_mut(), None), |x, out| {
        lines(x, out)
    })
}

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, along the last axis.
///
/// # Errors
/// If the shapes disagree, or `x` has no axis.
pub fn layer_norm<T: Float, const R: usize>(
    x: impl Input<T, R>,
    weight: impl Input<T, 1>,
    bias: impl Input<T, 1>,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel(fma)]
    fn layer_norm<T: Float>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(n)] weight: Slice<T, 1>,
        #[shape(n)] bias: Slice<T, 1>,
        epsilon: T::Acc,
        #[shape(p, q, n)] mut out: SliceMut<T, 3>,
    ) {
        for [i, j] in par([p, q]) {
            // Measured from its first element, a constant row is all zeros, at any magnitude.
            let first = x.read_checked([i, j, 0]).widen();
            let offsets = par(n).map(|k| x[[i, j, k]].widen() - first).sum().cast::<T::Acc>();
            let mean = first + offsets / n.cast::<T::Acc>();
            let centred = par(n).map(|k| x[[i, j, k]].widen() - mean);
            let squares = par(n).map(|k| centred.read(k) * centred.read(k)).sum().cast::<T::Acc>();
            let scale = (squares / n.cast::<T::Acc>() + epsilon).rsqrt();
            for k in par(n) {
                out[[i, j, k]] =
                    (centred.read(k) * scale * weight[[k]].widen() + bias[[k]].widen()).cast();
            }
        }
    }
    let (weight, bias) = (weight.as_view(), bias.as_view());
    by_rows(Call("layer_norm"), x.as_view(), out.as_view_mut(), |x, out| {
        layer_norm(x, weight, bias, T::Acc::of(epsilon), out)
    })
}

/// `x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis.
///
/// # Errors
/// As [`layer_norm`].
pub fn rms_norm<T: Float, const R: usize>(
    x: impl Input<T, R>,
    weight: impl Input<T, 1>,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    #[kernel]
    fn rms_norm<T: Float>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(n)] weight: Slice<T, 1>,
        epsilon: T::Acc,
        #[shape(p, q, n)] mut out: SliceMut<T, 3>,
    ) {
        for [i, j] in par([p, q]) {
            let squares =
                par(n).map(|k| x[[i, j, k]].widen()).map(|v| v * v).sum().cast::<T::Acc>();
            let scale = (squares / n.cast::<T::Acc>() + epsilon).rsqrt();
            for k in par(n) {
                out[[i, j, k]] = (x[[i, j, k]].widen() * scale * weight[[k]].widen()).cast();
            }
        }
    }
    let weight = weight.as_view();
    by_rows(Call("rms_norm"), x.as_view(), out.as_view_mut(), |x, out| {
        rms_norm(x, weight, T::Acc::of(epsilon), out)
    })
}

fn by_rows<T: Element, const R: usize>(
    call: Call,
    x: Slice<'_, T, R>,
    out: SliceMut<'_, T, R>,
    run: impl Fn(Slice<'_, T, 3>, SliceMut<'_, T, 3>) -> Result<(), Error>,
) -> Result<(), Error> {
    call.require(R > 0, "`x` has rank 0, and needs an axis")?;
    by_lines(call, (x, R - 1), (out, None), run)
}
