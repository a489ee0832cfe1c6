//! A matrix product.

use tensor_core::prelude::*;

use super::{compare, inputs};

#[kernel]
pub fn plain(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k).map(|p| a[[i, p]] * b[[p, j]]).sum();
    }
}

#[kernel]
fn let_mut(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k)
            .map(|p| {
                let mut term = a[[i, p]];
                term *= b[[p, j]];
                term
            })
            .sum();
    }
}

#[kernel]
fn temporary(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        let terms = par(k).map(|p| {
            let (left, right) = (a[[i, p]], b[[p, j]]);
            left * right
        });
        let total = terms.sum();
        c[[i, j]] = total;
    }
}

#[kernel]
fn offset(
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n + 1)] b: Slice<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k).map(|p| a[[i, p]] * b[[p, j + 1]]).sum();
    }
}

#[kernel(inline)]
fn times(a: f32, b: f32) -> f32 {
    a * b
}

#[kernel]
fn helper(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k).map(|p| times(a[[i, p]], b[[p, j]])).sum();
    }
}

#[kernel]
fn nested(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for i in par(m) {
        for j in par(n) {
            c[[i, j]] = par(k).map(|p| a[[i, p]] * b[[p, j]]).sum();
        }
    }
}

pub fn case() -> Vec<f64> {
    let n = 400;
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
