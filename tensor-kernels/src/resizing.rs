//! Resizes pictures.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// How [`resize()`] finds a pixel. These are the modes of `torch.nn.functional.interpolate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The pixel that has its top left corner.
    Nearest,
    /// The pixel that has its centre.
    NearestExact,
    /// From the nearest two along each axis.
    Bilinear {
        /// Whether the corner pixels of both pictures share their centres, and not their outer corners.
        align_corners: bool,
    },
    /// From the nearest four along each axis.
    Bicubic {
        /// As for `Bilinear`.
        align_corners: bool,
    },
}

/// Resizes pictures `[batch, channels, h, w]` to the size of `out`, with no antialiasing.
///
/// # Errors
/// If the batches or the channels differ, or the pictures of `x` are empty.
pub fn resize<T: Float>(
    x: impl Input<T, 4>,
    mode: Interpolation,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    let (x, out) = (x.as_view(), out.as_view_mut());
    check(Call("resize"), x.shape(), out.shape())?;
    let sizes = [x.shape(), out.shape()];
    match mode {
        Interpolation::Nearest | Interpolation::NearestExact => {
            nearest(x, scales(mode, sizes), out)
        }
        Interpolation::Bilinear { .. } => interpolate::<T, 2>(x, scales(mode, sizes), out),
        Interpolation::Bicubic { .. } => interpolate::<T, 4>(x, scales(mode, sizes), out),
    }
}

fn check(call: Call, [batch, channels, h, w]: [usize; 4], out: [usize; 4]) -> Result<(), Error> {
    call.positive("the size of `x`", [h, w])?;
    call.shape("out", out, [batch, channels, out[2], out[3]])
}

/// The scale of each axis, and how far into a pixel its position is.
fn scales<A: Float>(mode: Interpolation, [x, out]: [[usize; 4]; 2]) -> ([A; 2], A) {
    use Interpolation::{Bicubic, Bilinear, Nearest};

    let aligns = matches!(mode, Bilinear { align_corners: true } | Bicubic { align_corners: true });
    let steps = |len: usize| len.saturating_sub(usize::from(aligns));
    let scale = |axis: usize| steps(x[axis]).cast::<A>() / steps(out[axis]).max(1).cast::<A>();
    ([scale(2), scale(3)], A::of(if aligns || mode == Nearest { 0.0 } else { 0.5 }))
}

/// Positions are in `f32`, so that it picks the pixels that PyTorch does.
#[kernel(grad(x))]
fn nearest<T: Float>(
    #[shape(batch, channels, h, w)] x: Slice<T, 4>,
    (scales, offset): ([f32; 2], f32),
    #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
) {
    let source = |at: usize, axis: usize, len: usize| {
        (((at as f32 + offset) * scales[axis]) as usize).min(len - 1)
    };
    for [b, c, i, j] in par([batch, channels, down, across]) {
        out[[b, c, i, j]] = x[[b, c, source(i, 0, h), source(j, 1, w)]];
    }
}

#[kernel(grad(x))]
fn interpolate<T: Float, const TAPS: usize>(
    #[shape(batch, channels, h, w)] x: Slice<T, 4>,
    (scales, offset): ([T::Acc; 2], T::Acc),
    #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
) {
    let table = |[tap, at]: [usize; 2], axis: usize, len: usize| {
        source::<T::Acc, TAPS>((at.cast::<T::Acc>() + offset) * scales[axis] - offset, tap, len)
    };
    let rows = par([TAPS, down]).map(|at| table(at, 0, h).0).collect();
    let row_weights = par([TAPS, down]).map(|at| table(at, 0, h).1).collect();
    let columns = par([TAPS, across]).map(|at| table(at, 1, w).0).collect();
    let column_weights = par([TAPS, across]).map(|at| table(at, 1, w).1).collect();
    for [b, c, i, j] in par([batch, channels, down, across]) {
        let mut total = T::Acc::ZERO;
        for u in 0..TAPS {
            for v in 0..TAPS {
                let weight = row_weights[[u, i]] * column_weights[[v, j]];
                total += weight * x[[b, c, rows[[u, i]], columns[[v, j]]]].widen();
            }
        }
        out[[b, c, i, j]] = total.cast();
    }
}

/// The place and the weight of one of the `TAPS` pixels round `position`. The edges repeat.
#[kernel(inline)]
fn source<A: Float, const TAPS: usize>(position: A, tap: usize, len: usize) -> (usize, A) {
    let position = if TAPS == 2 { position.max(A::ZERO) } else { position };
    let place = position.floor() + tap.cast::<A>() - (TAPS / 2 - 1).cast::<A>();
    let apart = (place - position).abs();
    // Keys' cubic, with a slope of -0.75 at one.
    let near = (A::of(1.25) * apart - A::of(2.25)) * apart * apart + A::ONE;
    let far = A::of(-0.75) * (((apart - A::of(5.0)) * apart + A::of(8.0)) * apart - A::of(4.0));
    let weight = if TAPS == 2 {
        A::ONE - apart
    } else if apart <= A::ONE {
        near
    } else {
        far
    };
    (place.cast::<usize>().min(len - 1), weight)
}

backward!(
    fn resize<T: Float>(
        mut x: pair!(T, 4),
        mode: Interpolation,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("resize::backward"), out.as_view());
        let x = call.paired("x", &mut x)?;
        let sizes = [x.0.shape(), out.shape()];
        check(call, sizes[0], sizes[1])?;
        match mode {
            Interpolation::Nearest | Interpolation::NearestExact => {
                nearest::backward(x, scales(mode, sizes), out)
            }
            Interpolation::Bilinear { .. } => {
                interpolate::backward::<T, 2>(x, scales(mode, sizes), out)
            }
            Interpolation::Bicubic { .. } => {
                interpolate::backward::<T, 4>(x, scales(mode, sizes), out)
            }
        }
    }
);
