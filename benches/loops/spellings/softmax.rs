//! The softmax of each row.

use tensor_core::prelude::*;

use super::{compare, inputs};

#[kernel]
pub fn plain(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j]]).max();
        let weight = par(cols).map(|j| (x[[i, j]] - peak).exp());
        let total = weight.sum();
        for j in par(cols) {
            out[[i, j]] = weight.read(j) / total;
        }
    }
}

#[kernel]
fn let_mut(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows, cols)] mut out: SliceMut<f32, 2>) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j]]).max();
        let weight = par(cols).map(|j| {
            let mut v = x[[i, j]];
            v -= peak;
            v.exp()
        });
        let total = weight.sum();
        for j in par(cols) {
            let mut share = weight.read(j);
            share /= total;
            out[[i, j]] = share;
        }
    }
}

#[kernel]
fn temporary(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j]]).max();
        let weight = par(cols).map(|j| {
            let shifted = x[[i, j]] - peak;
            shifted.exp()
        });
        let total = weight.sum();
        for j in par(cols) {
            let share = weight.read(j) / total;
            out[[i, j]] = share;
        }
    }
}

#[kernel]
fn offset(
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
    #[shape(rows, cols + 1)] x: Slice<f32, 2>,
) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j + 1]]).max();
        let weight = par(cols).map(|j| (x[[i, j + 1]] - peak).exp());
        let total = weight.sum();
        for j in par(cols) {
            out[[i, j]] = weight.read(j) / total;
        }
    }
}

#[kernel(inline)]
fn weigh(v: f32, peak: f32) -> f32 {
    (v - peak).exp()
}

#[kernel]
fn helper(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows, cols)] mut out: SliceMut<f32, 2>) {
    for i in par(rows) {
        let peak = par(cols).map(|j| x[[i, j]]).max();
        let weight = par(cols).map(|j| weigh(x[[i, j]], peak));
        let total = weight.sum();
        for j in par(cols) {
            out[[i, j]] = weight.read(j) / total;
        }
    }
}

pub fn case() -> Vec<f64> {
    let (rows, cols) = (1000, 1000);
    let [x, wide] = inputs(rows, cols);
    compare(
        rows * cols,
        &[
            &|out| plain(&x, SliceMut::new(out, [rows, cols])?),
            &|out| let_mut(&x, SliceMut::new(out, [rows, cols])?),
            &|out| temporary(&x, SliceMut::new(out, [rows, cols])?),
            &|out| offset(SliceMut::new(out, [rows, cols])?, &wide),
            &|out| helper(&x, SliceMut::new(out, [rows, cols])?),
        ],
    )
}
