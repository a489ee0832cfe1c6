//! Changes of geometry that copy nothing.
//!
//! Each keeps invariant 1 and reaches only elements that were reached before. All but `broadcast`
//! send distinct indices to distinct indices. Those that move the origin return the distance,
//! which means nothing if the result is empty; only then can their arithmetic wrap.

use std::ops::Range;

use super::{Axes, Order, count, shape_error};
use crate::Error;

#[inline]
pub(crate) fn check_axis(axis: usize, rank: usize) -> Result<(), Error> {
    if axis < rank { Ok(()) } else { Err(shape_error!("there is no axis {axis} at rank {rank}")) }
}

#[inline]
pub(crate) fn check_permutation(axes: &[usize], rank: usize) -> Result<(), Error> {
    if axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)) {
        return Ok(());
    }
    Err(shape_error!("{axes:?} does not name each of the axes 0..{rank} once"))
}

#[inline]
pub(crate) fn transpose(
    shape: &mut [usize],
    strides: &mut [isize],
    a: usize,
    b: usize,
) -> Result<(), Error> {
    check_axis(a, shape.len())?;
    check_axis(b, shape.len())?;
    shape.swap(a, b);
    strides.swap(a, b);
    Ok(())
}

#[inline]
pub(crate) fn narrow(
    shape: &mut [usize],
    strides: &[isize],
    axis: usize,
    Range { start, end }: Range<usize>,
) -> Result<isize, Error> {
    check_axis(axis, shape.len())?;
    let extent = shape[axis];
    if start > end || end > extent {
        return Err(shape_error!(
            "the range {start}..{end} does not fit axis {axis}, whose extent is {extent}"
        ));
    }
    shape[axis] = end - start;
    Ok(start.cast_signed().wrapping_mul(strides[axis]))
}

/// Keeps every `by`th index of one axis, from the far end if `by` is negative. `by` is not 0.
#[inline]
pub(crate) fn step(extent: &mut usize, stride: &mut isize, by: isize) -> isize {
    let first = if by < 0 { extent.saturating_sub(1) } else { 0 };
    let distance = first.cast_signed().wrapping_mul(*stride);
    *extent = extent.div_ceil(by.unsigned_abs());
    if *extent > 1 {
        *stride = stride.wrapping_mul(by);
    }
    distance
}

/// Finds the strides that give `shape` the elements of `from` in the same row-major order.
#[inline]
pub(crate) fn reshape(from: Axes<'_>, shape: &[usize], strides: &mut [isize]) -> Result<(), Error> {
    let (had, wanted) = (from.len(), count(shape)?);
    if had != wanted {
        return Err(shape_error!(
            "cannot reshape {:?}, which has {had} elements, to {shape:?}, which has {wanted}",
            from.shape
        ));
    }
    if from.is_dense(Order::RowMajor) {
        Order::RowMajor.write_strides(shape, strides);
        return Ok(());
    }
    // From the last axis up, each new axis is cut from a run of `left` evenly spaced elements. An
    // old axis lengthens a run that is partly cut only if it continues the spacing.
    let mut old = from.moving().rev();
    let (mut left, mut spacing) = (1, 1_isize);
    for (&extent, stride) in shape.iter().zip(strides).rev() {
        while left % extent != 0 {
            match old.next() {
                Some(axis) if left == 1 => (left, spacing) = axis,
                Some((more, next)) if spacing.checked_mul(left.cast_signed()) == Some(next) => {
                    left *= more;
                }
                _ => {
                    return Err(shape_error!(
                        "reshaping {:?} with strides {:?} to {shape:?} needs a copy: call \
                         `to_contiguous` first",
                        from.shape,
                        from.strides
                    ));
                }
            }
        }
        *stride = spacing;
        left /= extent;
        spacing = spacing.wrapping_mul(extent.cast_signed());
    }
    Ok(())
}

/// Finds the strides that repeat `from` over `shape`, by NumPy's rule.
#[inline]
pub(crate) fn broadcast(
    from: Axes<'_>,
    shape: &[usize],
    strides: &mut [isize],
) -> Result<(), Error> {
    count(shape)?;
    let refuse = || {
        shape_error!(
            "cannot broadcast {:?} to {shape:?}: from the last axis up, each extent must be 1 or \
             stay the same",
            from.shape
        )
    };
    let added = shape.len().checked_sub(from.shape.len()).ok_or_else(refuse)?;
    strides.fill(0);
    for (axis, &extent) in from.shape.iter().enumerate() {
        if extent == shape[added + axis] {
            strides[added + axis] = from.strides[axis];
        } else if extent != 1 {
            return Err(refuse());
        }
    }
    Ok(())
}
