//! A five-point stencil.

use tensor_core::prelude::*;

use super::{compare, inputs};

#[kernel]
fn plain(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        out[[i, j]] =
            0.2 * (x[[i, j]] + x[[i - 1, j]] + x[[i + 1, j]] + x[[i, j - 1]] + x[[i, j + 1]]);
    }
}

#[kernel]
fn let_mut(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        let mut total = x[[i, j]];
        total += x[[i - 1, j]];
        total += x[[i + 1, j]];
        total += x[[i, j - 1]];
        total += x[[i, j + 1]];
        out[[i, j]] = 0.2 * total;
    }
}

#[kernel]
fn temporary(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        let (up, down, left, right) = (i - 1, i + 1, j - 1, j + 1);
        let total = x[[i, j]] + x[[up, j]] + x[[down, j]] + x[[i, left]] + x[[i, right]];
        out[[i, j]] = 0.2 * total;
    }
}

#[kernel]
fn offset(#[shape(h, w)] mut out: SliceMut<f32, 2>, #[shape(h, w + 1)] x: Slice<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        out[[i, j]] = 0.2
            * (x[[i, j + 1]] + x[[i - 1, j + 1]] + x[[i + 1, j + 1]] + x[[i, j]] + x[[i, j + 2]]);
    }
}

#[kernel(inline)]
fn mean(a: f32, b: f32, c: f32, d: f32, e: f32) -> f32 {
    0.2 * (a + b + c + d + e)
}

#[kernel]
fn helper(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        out[[i, j]] = mean(x[[i, j]], x[[i - 1, j]], x[[i + 1, j]], x[[i, j - 1]], x[[i, j + 1]]);
    }
}

#[kernel]
fn nested(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h, w)] mut out: SliceMut<f32, 2>) {
    for i in par(1..h - 1) {
        for j in par(1..w - 1) {
            out[[i, j]] =
                0.2 * (x[[i, j]] + x[[i - 1, j]] + x[[i + 1, j]] + x[[i, j - 1]] + x[[i, j + 1]]);
        }
    }
}

pub fn case() -> Vec<f64> {
    let n = 1000;
    let [x, wide] = inputs(n, n);
    compare(
        n * n,
        &[
            &|out| plain(&x, SliceMut::new(out, [n, n])?),
            &|out| let_mut(&x, SliceMut::new(out, [n, n])?),
            &|out| temporary(&x, SliceMut::new(out, [n, n])?),
            &|out| offset(SliceMut::new(out, [n, n])?, &wide),
            &|out| helper(&x, SliceMut::new(out, [n, n])?),
            &|out| nested(&x, SliceMut::new(out, [n, n])?),
        ],
    )
}
