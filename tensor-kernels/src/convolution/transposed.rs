//! A transposed convolution, as a plain one for each phase of its stride, so that it multiplies no zeros.

use std::array::from_fn;

use tensor_core::prelude::*;

use super::direct::{Steps, correlate};

/// The taps that reach the outputs of one phase, along one axis.
struct Taps {
    /// The filter's, from the last.
    range: std::ops::Range<usize>,
    step: isize,
    before: usize,
    dilation: usize,
}

/// Output `o` has tap `t` of input `i` if `o + before` is `i * stride + t * dilation`.
fn taps(len: usize, Steps { stride, before, dilation }: Steps, axis: usize, phase: usize) -> Taps {
    let (stride, dilation, start) = (stride[axis], dilation[axis], phase + before[axis]);
    let mut own = (0..len).rev().filter(|tap| tap * dilation % stride == start % stride);
    let Some(last) = own.next() else {
        return Taps { range: 0..0, step: 1, before: 0, dilation: 1 };
    };
    let step = own.next().map_or(last + 1, |it| last - it);
    Taps {
        range: 0..last + 1,
        step: -step.cast_signed(),
        before: (last * dilation / stride).wrapping_sub(start / stride),
        dilation: step.saturating_mul(dilation) / stride,
    }
}

/// The views are as for [`correlate`].
pub fn by_phases<T: Float>(
    x: Slice<'_, T, 6>,
    filter: Slice<'_, T, 6>,
    bias: Option<Slice<'_, T, 2>>,
    steps: Steps,
    mut out: SliceMut<'_, T, 6>,
) -> Result<(), Error> {
    let counts: [usize; 3] = from_fn(|axis| steps.stride[axis].min(out.dim(axis + 3)));
    for phase in par(counts) {
        let all: [_; 3] = from_fn(|axis| taps(filter.dim(axis + 3), steps, axis, phase[axis]));
        let ([a, b, c], every) = (&all, counts.map(usize::cast_signed));
        let filter = filter.slice(
            s![.., .., .., a.range.clone();a.step, b.range.clone();b.step, c.range.clone();c.step],
        )?;
        let out = out
            .reborrow()
            .slice(s![.., .., .., phase[0]..;every[0], phase[1]..;every[1], phase[2]..;every[2]])?;
        let (before, dilation) =
            (all.each_ref().map(|it| it.before), all.each_ref().map(|it| it.dilation));
        correlate(x, filter, bias, Steps { stride: [1; 3], before, dilation }, out)?;
    }
    Ok(())
}
