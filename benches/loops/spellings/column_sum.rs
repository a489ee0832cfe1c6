//! The sum of each column.

use tensor_core::prelude::*;

use super::{compare, inputs};

#[kernel]
fn plain(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(cols)] mut out: SliceMut<f32, 1>) {
    for j in par(cols) {
        out[[j]] = par(rows).map(|i| x[[i, j]]).sum();
    }
}

#[kernel]
fn let_mut(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(cols)] mut out: SliceMut<f32, 1>) {
    for j in par(cols) {
        let mut total = 0.0;
        total += par(rows).map(|i| x[[i, j]]).sum();
        out[[j]] = total;
    }
}

#[kernel]
fn temporary(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(cols)] mut out: SliceMut<f32, 1>) {
    for j in par(cols) {
        let column = par(rows).map(|i| {
            let at = [i, j];
            x[at]
        });
        let total = column.sum();
        out[[j]] = total;
    }
}

#[kernel]
fn offset(#[shape(cols)] mut out: SliceMut<f32, 1>, #[shape(rows, cols + 1)] x: Slice<f32, 2>) {
    for j in par(cols) {
        out[[j]] = par(rows).map(|i| x[[i, j + 1]]).sum();
    }
}

#[kernel(inline)]
fn same(v: f32) -> f32 {
    v
}

#[kernel]
fn helper(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(cols)] mut out: SliceMut<f32, 1>) {
    for j in par(cols) {
        out[[j]] = par(rows).map(|i| same(x[[i, j]])).sum();
    }
}

pub fn case() -> Vec<f64> {
    let (rows, cols) = (2000, 1000);
    let [x, wide] = inputs(rows, cols);
    compare(
        cols,
        &[
            &|out| plain(&x, SliceMut::new(out, [cols])?),
            &|out| let_mut(&x, SliceMut::new(out, [cols])?),
            &|out| temporary(&x, SliceMut::new(out, [cols])?),
            &|out| offset(SliceMut::new(out, [cols])?, &wide),
            &|out| helper(&x, SliceMut::new(out, [cols])?),
        ],
    )
}
