//! Brings the lines along an axis to the last of three.

use tensor_core::prelude::*;

use crate::arguments::Call;
use crate::blocks::{in_blocks, order_ending_in};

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
