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
    dilation: [usize; 2],
    rounds_up: bool,
}

impl Pool2d {
    /// Windows of this size, side by side, with no padding.
    #[must_use]
    pub fn new(window: [usize; 2]) -> Self {
        Self(Windows {
            window,
            stride: window,
            padding: [0; 2],
            dilation: [1; 2],
            rounds_up: false,
        })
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

    /// The distance between a window's elements. The default is 1.
    #[must_use]
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self(Windows { dilation, ..self.0 })
    }

    /// Whether a last window may reach past the padding, as long as it starts before the picture's end.
    #[must_use]
    pub fn ceil_mode(self, rounds_up: bool) -> Self {
        Self(Windows { rounds_up, ..self.0 })
    }

    /// The output's shape for pictures of this shape.
    ///
    /// # Errors
    /// If an option is zero, the padding is too wide, or the window does not fit.
    pub fn output_shape(self, shape: [usize; 4]) -> Result<[usize; 4], Error> {
        self.checked_shape(Call("Pool2d"), shape)
    }

    fn checked_shape(
        self,
        call: Call,
        [batch, channels, h, w]: [usize; 4],
    ) -> Result<[usize; 4], Error> {
        let Windows { window, stride, padding, dilation, rounds_up } = self.0;
        call.positive("window", window)?;
        call.positive("the size of `x`", [h, w])?;
        let span = call.span(window, dilation)?;
        let is_narrow = padding[0] <= span[0] / 2 && padding[1] <= span[1] / 2;
        call.require(
            is_narrow,
            format_args!("`padding` is {padding:?}, which is over half of the window {span:?}"),
        )?;
        let beyond = |axis: usize| if rounds_up { stride[axis].saturating_sub(1) } else { 0 };
        let after = [0, 1].map(|axis| padding[axis].saturating_add(beyond(axis)));
        let counts = call.windows([h, w], span, [padding, after], stride)?;
        let [down, across] = [0, 1].map(|axis| {
            let starts = ([h, w][axis] + padding[axis]).div_ceil(stride[axis]);
            if rounds_up { counts[axis].min(starts) } else { counts[axis] }
        });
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

/// The mean of each window. The padding counts as zeros, as it does by default in PyTorch, and what is
/// beyond it does not count.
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
        #[shape(batch, channels, h, w)] x: Slice<T, 4>,
        options: Windows,
        #[shape(batch, channels, down, across)] mut out: SliceMut<T, 4>,
    ) {
        let ([height, width], step) = (options.window, options.dilation);
        for [b, c, i, j] in par([batch, channels, down, across]) {
            let [top, left] = tap(options, [i, j], [0, 0]);
            let window = par([height, width]).map(|[di, dj]| {
                x.read_checked([
                    b,
                    c,
                    top.wrapping_add(di * step[0]),
                    left.wrapping_add(dj * step[1]),
                ])
            });
            out[[b, c, i, j]] =
                (window.sum() / counted(options, [i, j], [h, w]).cast::<T::Acc>()).cast();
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
    let Windows { stride, padding, dilation, .. } = options;
    [
        (i * stride[0] + di * dilation[0]).wrapping_sub(padding[0]),
        (j * stride[1] + dj * dilation[1]).wrapping_sub(padding[1]),
    ]
}

/// How many of a window's elements are in the picture or its padding.
#[kernel(inline)]
fn counted(options: Windows, at: [usize; 2], picture: [usize; 2]) -> usize {
    let Windows { window, stride, padding, dilation, rounds_up } = options;
    let along = |axis: usize| {
        let room = picture[axis] + 2 * padding[axis] - at[axis] * stride[axis];
        window[axis].min(room.div_ceil(dilation[axis]))
    };
    if rounds_up { along(0) * along(1) } else { window[0] * window[1] }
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
        #[shape(batch, channels, h, w)] x: Slice<T, 4>,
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
            out[[b, c, i, j]] = (total / counted(options, [i, j], [h, w]).cast::<T::Acc>()).cast();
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
