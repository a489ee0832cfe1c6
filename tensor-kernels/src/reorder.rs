//! Brings inputs to the memory order of an output, a part at a time.
//!
//! A CPU kernel whose input runs along one axis and whose output along another gathers each element,
//! and is ten times slower. Only a copy is blocked for that, so it goes first.

use tensor_core::prelude::*;

use crate::blocks::{densest_axis, order_ending_in};
use crate::copy::copy;

/// The most elements in a part.
const PART: usize = 1 << 19;
/// Less than this stays in a core's own cache, where a gather is cheap.
const SMALL: usize = 1 << 13;

/// Runs `run` on parts that together make up the views, which have one shape. `whole` is never cut.
pub fn in_output_order<T: Element, U: Element, const R: usize, const N: usize>(
    inputs: [Slice<'_, T, R>; N],
    whole: Option<usize>,
    mut out: SliceMut<'_, U, R>,
    run: &mut impl FnMut([Slice<'_, T, R>; N], SliceMut<'_, U, R>) -> Result<(), Error>,
) -> Result<(), Error> {
    if R < 2 || out.len() < SMALL || out.device().is_gpu() {
        return run(inputs, out);
    }
    let (shape, strides) = (out.shape(), out.strides());
    let is_crosswise = |input: &Slice<'_, T, R>| {
        densest_axis(shape, strides).is_some_and(|axis| {
            input.stride(axis) != 0 && densest_axis(shape, input.strides()) != Some(axis)
        })
    };
    let longest = (0..R).filter(|axis| Some(*axis) != whole).max_by_key(|axis| shape[*axis]);
    let Some(axis) = longest.filter(|_| inputs.iter().any(is_crosswise)) else {
        return run(inputs, out);
    };
    let step = (PART / (out.len() / shape[axis])).min(shape[axis]);
    if step < 2 {
        return run(inputs, out);
    }
    let (order, mut part) = (order_ending_in(strides, &[]), shape);
    part[axis] = step;
    let back = std::array::from_fn(|axis| order.iter().take_while(|it| **it != axis).count());
    let buffer = |input| {
        is_crosswise(input).then(|| Tensor::<T, R>::zeros(order.map(|it| part[it]), &Device::cpu()))
    };
    let mut buffers =
        inputs.iter().map(|it| buffer(it).transpose()).collect::<Result<Vec<_>, _>>()?;
    for start in (0..shape[axis]).step_by(step) {
        let (range, mut parts) = (start..shape[axis].min(start + step), inputs);
        for (part, buffer) in parts.iter_mut().zip(&mut buffers) {
            *part = part.narrow(axis, range.clone())?;
            if let Some(buffer) = buffer {
                copy(*part, buffer.view_mut().permute(back)?.narrow(axis, 0..range.len())?)?;
                *part = buffer.view().permute(back)?.narrow(axis, 0..range.len())?;
            }
        }
        run(parts, out.reborrow().narrow(axis, range)?)?;
    }
    Ok(())
}
