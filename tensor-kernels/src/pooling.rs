//! Maximum and average pooling over the last two axes of `[batch, channels, h, w]`.

use tensor_core::prelude::*;
use tensor_core::{Input, Output};

use crate::arguments::Call;
use crate::gradient::{backward, pair};

/// A larger window is summed in blocks, so that it does not drift.
const LONGEST_RUNNING_SUM: usize = 256;

/// The options of [`max_pool2d()`] and [`avg_pool2d()`]. Each pair is for the height and the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool2d(Windows);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
struct Windows {
    window: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
}

impl Pool2d {
    /// Windows of this size, side by side, with no padding.
    #[must_use]
    pub fn new(window: [usize; 2]) -> Self {
        Self(Windows { window, stride: window, padding: [0; 2] })
    }

    /// The distance between windows.
    #[must_use]
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self(Windows { stride, ..self.0 })
    }

    /// The border on each side of the picture, of at most half a window.
    #[must_use]
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self(Windows { padding, ..self.0 })
    }

    /// The output's shape for pictures of this shape.
    ///
    /// # Errors
    /// If the window or the stride is zero, the padding is too wide, or the window does not fit.
    pub fn output_shape(self, shape: [usize; 4]) -> Result<[usize; 4], Error> {
        self.checked_shape(Call("Pool2d"), shape)
    }

    fn checked_shape(
        self,
        call: Call,
        [batch, channels, h, w]: [usize; 4],
    ) -> Result<[usize; 4], Error> {
        let Windows { window, stride, padding } = self.0;
        call.positive("window", window)?;
        call.positive("the size of `x`", [h, w])?;
        let is_narrow = padding[0] <= window[0] / 2 && padding[1] <= window[1] / 2;
        call.require(
            is_narrow,
            format_args!("`padding` is {padding:?}, which is over half of the window {window:?}"),
        )?;
        let [down, across] = call.windows([h, w], window, padding, stride)?;
        Ok([batch, channels, down, across])
    }
}

/// The largest element of each window, or NaN if any is. The padding does not count.
///
/// # Errors
/// As [`Pool2d::output_shape`], and if `out` has another shape.
pub fn max_pool2d<T: Number>(
    x: impl Input<T, 4>,
    options: Pool2d,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    let (call, x, out) = (Call("max_pool2d"), x.as_view(), out.as_view_mut());
    call.shape("out", out.shape(), options.checked_shape(call, x.shape())?)?;
    kernels::max_pool2d(x, options.0, out)
}

/// The mean of each window. The padding counts as zeros, as it does by default in PyTorch.
///
/// # Errors
/// As [`max_pool2d()`].
pub fn avg_pool2d<T: Float>(
    x: impl Input<T, 4>,
    options: Pool2d,
    mut out: impl Output<T, 4>,
) -> Result<(), Error> {
    #[kernel]
    fn large_windows<T: Float>(
        #[shape(batch, channels, _, _)] x: Slice<T, 4>,
        options: Windows,
        #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
    ) {
        let [height, width] = options.window;
        for [b, c, i, j] in par([batch, channels, down, across]) {
            let [top, left] = tap(options, [i, j], [0, 0]);
            let window = par([height, width]).map(|[di, dj]| {
                x.read_checked([b, c, top.wrapping_add(di), left.wrapping_add(dj)])
            });
            out[[b, c, i, j]] = (window.sum() / (height * width).cast::<T::Acc>()).cast();
        }
    }

    let (call, x, out) = (Call("avg_pool2d"), x.as_view(), out.as_view_mut());
    call.shape("out", out.shape(), options.checked_shape(call, x.shape())?)?;
    let [height, width] = options.0.window;
    if height.saturating_mul(width) <= LONGEST_RUNNING_SUM {
        kernels::avg_pool2d(x, options.0, out)
    } else {
        large_windows(x, options.0, out)
    }
}

/// Where an element of a window is. In the padding it wraps, and so is outside the picture.
#[kernel(inline)]
fn tap(options: Windows, [i, j]: [usize; 2], [di, dj]: [usize; 2]) -> [usize; 2] {
    let Windows { stride, padding, .. } = options;
    [(i * stride[0] + di).wrapping_sub(padding[0]), (j * stride[1] + dj).wrapping_sub(padding[1])]
}

/// They have the names of their operations, which faults show.
mod kernels {
    use super::*;

    #[kernel(grad(x))]
    pub fn max_pool2d<T: Number>(
        #[shape(batch, channels, _, _)] x: Slice<T, 4>,
        options: Windows,
        #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
    ) {
        for [b, c, i, j] in par([batch, channels, down, across]) {
            let mut peak = T::of(f64::NEG_INFINITY);
            for di in 0..options.window[0] {
                for dj in 0..options.window[1] {
                    let [row, column] = tap(options, [i, j], [di, dj]);
                    let value = x.read_masked([b, c, row, column], peak);
                    peak = if value > peak || crate::reduce::is_nan(value) { value } else { peak };
                }
            }
            out[[b, c, i, j]] = peak;
        }
    }

    #[kernel(grad(x))]
    pub fn avg_pool2d<T: Float>(
        #[shape(batch, channels, _, _)] x: Slice<T, 4>,
        options: Windows,
        #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
    ) {
        let [height, width] = options.window;
        for [b, c, i, j] in par([batch, channels, down, across]) {
            let mut total = T::Acc::ZERO;
            for di in 0..height {
                for dj in 0..width {
                    let [row, column] = tap(options, [i, j], [di, dj]);
                    total += x.read_masked([b, c, row, column], T::ZERO).widen();
                }
            }
            out[[b, c, i, j]] = (total / (height * width).cast::<T::Acc>()).cast();
        }
    }
}

backward!(
    /// The first of equal elements gets it.
    fn max_pool2d<T: Float>(
        mut x: pair!(T, 4),
        options: Pool2d,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("max_pool2d::backward"), out.as_view());
        let x = call.paired("x", &mut x)?;
        call.shape("out", out.shape(), options.checked_shape(call, x.0.shape())?)?;
        kernels::max_pool2d::backward(x, options.0, out)
    }
);

backward!(
    fn avg_pool2d<T: Float>(
        mut x: pair!(T, 4),
        options: Pool2d,
        out: impl Input<T, 4>,
    ) -> Result<(), Error> {
        let (call, out) = (Call("avg_pool2d::backward"), out.as_view());
        let x = call.paired("x", &mut x)?;
        call.shape("out", out.shape(), options.checked_shape(call, x.0.shape())?)?;
        kernels::avg_pool2d::backward(x, options.0, out)
    }
);
