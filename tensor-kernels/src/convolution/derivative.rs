//! The gradient of a convolution, or of a transposed one.

use tensor_core::prelude::*;

use super::direct::Steps;
use super::{Conv, Direction, grouped};
use crate::arguments::Call;
use crate::gradient::{add_through, pair};
use crate::reshaping::Reshaped;

/// One product for each picture and group, whose derivative is two more.
#[kernel(grad(x, filter, bias))]
fn unfolded<T: Float>(
    #[shape(batch, groups, _, _, _, _)] x: Slice<T, 6>,
    #[shape(groups, filters, taps)] filter: Slice<T, 3>,
    bias: Slice<T, 1>,
    ([kd, kh, kw], [down, across]): ([usize; 3], [usize; 2]),
    (Steps { stride, before, dilation }, is_transposed): (Steps, bool),
    #[shape(batch, groups, filters, pixels)] mut out: SliceMut<T, 4>,
) {
    let source = |axis: usize, at: usize, tap: usize| {
        if is_transposed {
            let spread = (at + before[axis]).wrapping_sub(tap * dilation[axis]);
            let is_input = at + before[axis] >= tap * dilation[axis] && spread % stride[axis] == 0;
            if is_input { spread / stride[axis] } else { usize::MAX }
        } else {
            (at * stride[axis] + tap * dilation[axis]).wrapping_sub(before[axis])
        }
    };
    let patch = |[b, g, tap, pixel]: [usize; 4]| {
        let plane = source(0, pixel / across / down, tap / kw / kh % kd);
        let (row, column) =
            (source(1, pixel / across % down, tap / kw % kh), source(2, pixel % across, tap % kw));
        x.read_checked([b, g, tap / kw / kh / kd, plane, row, column]).widen()
    };
    let patches = par([batch, groups, taps, pixels]).map(patch).collect();
    for [b, g, f, pixel] in par([batch, groups, filters, pixels]) {
        let total =
            par(taps).map(|tap| filter[[g, f, tap]].widen() * patches[[b, g, tap, pixel]]).sum();
        out[[b, g, f, pixel]] =
            (total.cast::<T::Acc>() + bias.read_checked([g * filters + f]).widen()).cast();
    }
}

pub fn run<T: Float, const D: usize, const R: usize>(
    how @ (call, direction): (Call, Direction),
    (mut x, mut filter, mut bias): (pair!(T, R), pair!(T, R), pair!(T, 1)),
    options: Conv<D>,
    out: Slice<'_, T, R>,
) -> Result<(), Error> {
    let ((x, of_x), (filter, of_filter)) =
        (call.paired("x", &mut x)?, call.paired("filter", &mut filter)?);
    let bias = call.paired("bias", &mut bias)?;
    let shapes = [x.shape(), filter.shape(), out.shape()];
    let [pictures, weights, [batch, groups, filters, deep, down, across]] =
        grouped(how, options, shapes, Some(bias.0.len()).filter(|it| *it > 0))?;
    let is_transposed = direction == Direction::Transposed;
    let second = if is_transposed { 2 } else { 1 };
    let (filter, of_filter) = (
        filter.reshape(weights)?.transpose(1, second)?,
        of_filter.reshape(weights)?.transpose(1, second)?,
    );
    let [.., depth, kd, kh, kw] = filter.shape();
    let taps = [groups, filters, depth * kd * kh * kw];
    let (own_filter, out) = (
        Reshaped::new(filter, taps)?,
        Reshaped::new(out, [batch, groups, filters, deep * down * across])?,
    );
    let Conv { stride, padding: [before, _], dilation, .. } = options.in_three();
    add_through(of_filter, filter.shape(), taps, |of_filter| {
        unfolded::backward(
            (x.reshape(pictures)?, of_x.reshape(pictures)?),
            (own_filter.view(), of_filter),
            bias,
            ([kd, kh, kw], [down, across]),
            (Steps { stride, before, dilation }, is_transposed),
            out.view(),
        )
    })
}
