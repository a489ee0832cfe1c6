//! Fills and copies on one device.

use std::cmp::Reverse;

use super::host::{self, Key};
use super::{Binding, routines};
use crate::Error;
use crate::element::Scalar;

/// Filling a whole tensor clears its error.
pub fn fill(to: Binding<'_>, value: Scalar) -> Result<(), Error> {
    let ty = value.ty.unsigned();
    transfer([to], Some(Scalar { ty, ..value }))?;
    if replaces_all(to) {
        to.buffer.take_taint();
    }
    Ok(())
}

/// Between views of one shape and type on one device. Writing a whole tensor replaces its error.
pub fn copy(to: Binding<'_>, from: Binding<'_>) -> Result<(), Error> {
    transfer([to, from], None)?;
    if replaces_all(to) {
        to.buffer.take_taint();
        to.spoil(from.taint());
    }
    Ok(())
}

/// No two indices of a view that is written reach one element. What is captured may never run.
fn replaces_all(view: Binding<'_>) -> bool {
    view.shape.iter().product::<usize>() == view.buffer.reached
        && view.buffer.gpu().context().is_ok_and(|context| !context.driver.is_capturing())
}

/// Writes the first view with `value`, or else with the second view.
fn transfer<const N: usize>(views: [Binding<'_>; N], value: Option<Scalar>) -> Result<(), Error> {
    if views[0].shape.contains(&0) {
        return Ok(());
    }
    let (shape, strides) = merge_axes(&views);
    let views: [_; N] =
        std::array::from_fn(|at| Binding { shape: &shape, strides: &strides[at], ..views[at] });
    let scalars: Vec<Scalar> =
        shape.iter().map(|&extent| Scalar::new(extent)).chain(value).collect();
    let (ty, rank, copies) = (views[0].buffer.ty.unsigned(), shape.len(), value.is_none());
    let record = || routines::transfer(ty, rank, copies);
    host::run(
        views[0].buffer.gpu(),
        Key::Transfer { ty, rank, copies },
        &record,
        &scalars,
        &views,
    )?;
    Ok(())
}

/// The same elements with as few axes as all the views allow.
fn merge_axes<const N: usize>(views: &[Binding<'_>; N]) -> (Vec<usize>, [Vec<isize>; N]) {
    let Binding { shape: extents, strides: first, .. } = views[0];
    let mut axes: Vec<usize> = (0..extents.len()).filter(|&axis| extents[axis] > 1).collect();
    axes.sort_by_key(|&axis| Reverse(first[axis].unsigned_abs()));
    let mut merged: Vec<(usize, [isize; N])> = Vec::new();
    for axis in axes {
        let (extent, strides) = (extents[axis], views.map(|view| view.strides[axis]));
        let covered = strides.map(|stride| stride.wrapping_mul(extent as isize));
        let outer = merged.pop_if(|(_, outer)| *outer == covered).map_or(1, |(extent, _)| extent);
        merged.push((outer * extent, strides));
    }
    let strides = std::array::from_fn(|view| merged.iter().map(|(_, all)| all[view]).collect());
    (merged.iter().map(|&(extent, _)| extent).collect(), strides)
}
