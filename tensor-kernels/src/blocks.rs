//! Brings views of any rank to the fixed ranks that most kernels here have, with no copy.

use std::cmp::Reverse;

use tensor_core::prelude::*;

/// The axes from the widest stride to the narrowest, but with `last` at the end.
pub fn order_ending_in<const R: usize>(strides: [isize; R], last: &[usize]) -> [usize; R] {
    let mut order = std::array::from_fn(|axis| axis);
    order.sort_by_key(|axis| {
        (last.iter().position(|it| it == axis), Reverse(strides[*axis].unsigned_abs()))
    });
    order
}

/// The axis along which neighbours are closest in memory, if any axis has neighbours.
pub fn densest_axis<const R: usize>(shape: [usize; R], strides: [isize; R]) -> Option<usize> {
    (0..R)
        .rev()
        .filter(|axis| shape[*axis] > 1 && strides[*axis] != 0)
        .min_by_key(|axis| strides[*axis].unsigned_abs())
}

/// Runs `run` on views of rank `Q` that together make up `inputs` and `out`.
///
/// Each keeps its last `Q - 2` axes. The others, on which all must agree, are merged into two. That
/// takes one call unless the strides rule it out.
pub fn in_blocks<T: Element, U: Element, const R: usize, const N: usize, const Q: usize>(
    inputs: [Slice<'_, T, R>; N],
    mut out: SliceMut<'_, U, R>,
    run: &mut impl FnMut([Slice<'_, T, Q>; N], SliceMut<'_, U, Q>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (shape, leading) = (out.shape(), R + 2 - Q);
    let all_strides = || inputs.iter().map(Slice::strides).chain([out.strides()]);
    let long_axes = || (0..leading).filter(|axis| shape[*axis] > 1);
    let merges = |(outer, inner): &(usize, usize)| {
        all_strides().all(|strides| {
            strides[*inner].checked_mul(shape[*inner].cast_signed()) == Some(strides[*outer])
        })
    };
    let seams = {
        let mut seams =
            long_axes().zip(long_axes().skip(1)).filter(|pair| !merges(pair) && !out.is_empty());
        [seams.next(), seams.next()]
    };
    if let [Some(_), Some(_)] = seams {
        let axis = long_axes().min_by_key(|axis| shape[*axis]).unwrap_or(0);
        return (0..shape[axis]).try_for_each(|at| {
            let inputs = each(inputs, |input| input.narrow(axis, at..at + 1))?;
            in_blocks(inputs, out.reborrow().narrow(axis, at..at + 1)?, run)
        });
    }
    let (outer, inner) = shape[..leading].split_at(seams[0].map_or(0, |(_, inner)| inner));
    let merged = |shape: [usize; R]| {
        std::array::from_fn(|axis| match axis {
            0 => outer.iter().product(),
            1 => inner.iter().product(),
            kept => shape[leading + kept - 2],
        })
    };
    run(each(inputs, |input| input.reshape(merged(input.shape())))?, out.reshape(merged(shape))?)
}

fn each<A, B, const N: usize>(
    items: [A; N],
    change: impl FnMut(A) -> Result<B, Error>,
) -> Result<[B; N], Error> {
    let changed = items.map(change);
    match changed.iter().find_map(|it| it.as_ref().err()) {
        Some(error) => Err(error.clone()),
        None => Ok(changed.map(|it| it.unwrap_or_else(|_| unreachable!("none has failed")))),
    }
}
