//! Brings the lines along an axis to the last of three.

use std::array::from_fn;

use tensor_core::prelude::*;

use crate::arguments::Call;
use crate::axes::Axes;
use crate::blocks::{in_blocks, order_ending_in};
use crate::reshaping::Reshaped;

/// Runs `run` on views whose rows are the lines. `len` is that of an output line, if it is not the input's.
pub fn by_lines<T: Element, U: Element, const R: usize>(
    call: Call,
    (x, axis): (Slice<'_, T, R>, usize),
    (out, len): (SliceMut<'_, U, R>, Option<usize>),
    run: impl Fn(Slice<'_, T, 3>, SliceMut<'_, U, 3>) -> Result<(), Error>,
) -> Result<(), Error> {
    call.axis(axis, R)?;
    let mut expected = x.shape();
    expected[axis] = len.unwrap_or(expected[axis]);
    call.shape("out", out.shape(), expected)?;
    let order = order_ending_in(x.strides(), &[axis]);
    in_blocks([x.permute(order)?], out.permute(order)?, &mut |[x], out| run(x, out))
}

/// The same for a reduction, whose lines run over all of `axes`. Those are one long in `out`.
pub fn reduce_lines<T: Element, U: Element, const R: usize>(
    call: Call,
    (x, axes): (Slice<'_, T, R>, impl Axes),
    out: SliceMut<'_, U, R>,
    run: impl Fn(Slice<'_, T, 3>, SliceMut<'_, U, 3>) -> Result<(), Error>,
) -> Result<(), Error> {
    let chosen = call.axes::<R>(axes)?;
    call.shape("out", out.shape(), from_fn(|axis| if chosen[axis] { 1 } else { x.dim(axis) }))?;
    let mut order = order_ending_in(x.strides(), &[]);
    order.sort_by_key(|axis| chosen[*axis]);
    let (x, out) = (x.permute(order)?, out.permute(order)?);
    let mut shape = out.shape();
    shape[R - 1] = (0..R).filter(|at| chosen[order[*at]]).map(|at| x.dim(at)).product();
    in_blocks([Reshaped::new(x, shape)?.view()], out, &mut |[x], out| run(x, out))
}
