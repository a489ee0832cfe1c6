//! Softmax and the normalisations.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};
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
    by_lines(Call("softmax"), (x.as_view(), axis), (out.as_view_mut(), None), |x, out| {
        softmax_lines(x, out)
    })
}

#[kernel(grad(x))]
fn softmax_lines<T: Float>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, n)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        let peak = detach(par(n).map(|k| x[[i, j, k]].widen()).max());
        let weight = par(n).map(|k| (x[[i, j, k]].widen() - peak).exp());
        let scale = weight.sum().cast::<T::Acc>().recip();
        for k in par(n) {
            out[[i, j, k]] = (weight.read(k) * scale).cast();
        }
    }
}

/// The logarithm of the softmax along `axis`, which stays finite where the softmax would be zero.
///
/// # Errors
/// As [`softmax()`].
pub fn log_softmax<T: Float, const R: usize>(
    x: impl Input<T, R>,
    axis: usize,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    by_lines(Call("log_softmax"), (x.as_view(), axis), (out.as_view_mut(), None), |x, out| {
        log_softmax_lines(x, out)
    })
}

#[kernel(grad(x))]
fn log_softmax_lines<T: Float>(
    #[shape(p, q, n)] x: Slice<T, 3>,
    #[shape(p, q, n)] mut out: SliceMut<T, 3>,
) {
    for [i, j] in par([p, q]) {
        let peak = detach(par(n).map(|k| x[[i, j, k]].widen()).max());
        let shift = par(n).map(|k| (x[[i, j, k]].widen() - peak).exp()).sum().ln().cast::<T::Acc>();
        for k in par(n) {
            out[[i, j, k]] = (x[[i, j, k]].widen() - peak - shift).cast();
        }
    }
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
    let (weight, bias) = (weight.as_view(), bias.as_view());
    by_rows(Call("layer_norm"), x.as_view(), out.as_view_mut(), |x, out| {
        kernels::layer_norm(x, weight, bias, T::Acc::of(epsilon), out)
    })
}

/// `x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis.
///
/// # Errors
/// As [`layer_norm()`].
pub fn rms_norm<T: Float, const R: usize>(
    x: impl Input<T, R>,
    weight: impl Input<T, 1>,
    epsilon: f64,
    mut out: impl Output<T, R>,
) -> Result<(), Error> {
    let weight = weight.as_view();
    by_rows(Call("rms_norm"), x.as_view(), out.as_view_mut(), |x, out| {
        kernels::rms_norm(x, weight, T::Acc::of(epsilon), out)
    })
}

fn by_rows<T: Element, const R: usize>(
    call: Call,
    x: Slice<'_, T, R>,
    out: SliceMut<'_, T, R>,
    run: impl Fn(Slice<'_, T, 3>, SliceMut<'_, T, 3>) -> Result<(), Error>,
) -> Result<(), Error> {
    by_lines(call, (x, last_axis::<R>(call)?), (out, None), run)
}

fn last_axis<const R: usize>(call: Call) -> Result<usize, Error> {
    R.checked_sub(1).ok_or_else(|| call.refuse("`x` has rank 0, and needs an axis"))
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(fma, grad(x, weight, bias))]
    pub fn layer_norm<T: Float>(
        #[shape(p, q, n)] x: Slice<T, 3>,
        #[shape(n)] weight: Slice<T, 1>,
        #[shape(n)] bias: Slice<T, 1>,
        epsilon: T::Acc,
        #[shape(p, q, n)] mut out: SliceMut<T, 3>,
    ) {
        for [i, j] in par([p, q]) {
            // Measured from its first element, a constant row is all zeros, at any magnitude.
            let first = detach(x.read_checked([i, j, 0]).widen());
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

    #[kernel(grad(x, weight))]
    pub fn rms_norm<T: Float>(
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
}

backward!(
    fn softmax<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("softmax::backward").back_by_lines((x, axis), (out.as_view(), None), |x, out| {
            softmax_lines::backward(x, out)
        })
    }
);

backward!(
    fn log_softmax<T: Float, const R: usize>(
        x: pair!(T, R),
        axis: usize,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        Call("log_softmax::backward").back_by_lines((x, axis), (out.as_view(), None), |x, out| {
            log_softmax_lines::backward(x, out)
        })
    }
);

backward!(
    fn layer_norm<T: Float, const R: usize>(
        x: pair!(T, R),
        mut weight: pair!(T, 1),
        mut bias: pair!(T, 1),
        epsilon: f64,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let call = Call("layer_norm::backward");
        let (weight, bias) = (call.paired("weight", &mut weight)?, call.paired("bias", &mut bias)?);
        call.back_by_lines((x, last_axis::<R>(call)?), (out.as_view(), None), |x, out| {
            kernels::layer_norm::backward(x, weight, bias, T::Acc::of(epsilon), out)
        })
    }
);

backward!(
    fn rms_norm<T: Float, const R: usize>(
        x: pair!(T, R),
        mut weight: pair!(T, 1),
        epsilon: f64,
        out: impl Input<T, R>,
    ) -> Result<(), Error> {
        let call = Call("rms_norm::backward");
        let weight = call.paired("weight", &mut weight)?;
        call.back_by_lines((x, last_axis::<R>(call)?), (out.as_view(), None), |x, out| {
            kernels::rms_norm::backward(x, weight, T::Acc::of(epsilon), out)
        })
    }
);
