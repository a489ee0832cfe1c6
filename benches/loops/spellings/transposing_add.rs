//! A matrix plus another's transpose.

use tensor_core::prelude::*;

use super::{compare, inputs};

#[kernel]
fn plain(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = a[[i, j]] + b[[j, i]];
    }
}

#[kernel]
fn let_mut(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        let mut total = a[[i, j]];
        total += b[[j, i]];
        c[[i, j]] = total;
    }
}

#[kernel]
fn temporary(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        let (here, mirrored) = ([i, j], [j, i]);
        let (left, right) = (a[here], b[mirrored]);
        c[here] = left + right;
    }
}

#[kernel]
fn offset(
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m + 1)] b: Slice<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = a[[i, j]] + b[[j, i + 1]];
    }
}

#[kernel(inline)]
fn plus(a: f32, b: f32) -> f32 {
    a + b
}

#[kernel]
fn helper(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = plus(a[[i, j]], b[[j, i]]);
    }
}

#[kernel]
fn nested(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n, m)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for i in par(m) {
        for j in par(n) {
            c[[i, j]] = a[[i, j]] + b[[j, i]];
        }
    }
}

pub fn case() -> Vec<f64> {
    let n = 1000;
    let ([a, _], [b, wide]) = (inputs(n, n), inputs(n, n));
    compare(
        n * n,
        &[
            &|out| plain(&a, &b, SliceMut::new(out, [n, n])?),
            &|out| let_mut(&a, &b, SliceMut::new(out, [n, n])?),
            &|out| temporary(&a, &b, SliceMut::new(out, [n, n])?),
            &|out| offset(SliceMut::new(out, [n, n])?, &a, &wide),
            &|out| helper(&a, &b, SliceMut::new(out, [n, n])?),
            &|out| nested(&a, &b, SliceMut::new(out, [n, n])?),
        ],
    )
}
