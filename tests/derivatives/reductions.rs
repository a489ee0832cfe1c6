//! Sums, extremes, scans and collections.

use tensor_core::prelude::*;

use crate::compare::{checked, view};
use crate::support::{everywhere, vector};

checked! {
    #[kernel(grad(x))]
    fn softmax(#[shape(m, n)] x: Slice<f64, 2>, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for i in par(m) {
            let peak = par(n).map(|k| x[[i, k]]).max();
            let weight = par(n).map(|k| (x[[i, k]] - peak).exp());
            let total = weight.sum();
            for k in par(n) { out[[i, k]] = weight.read(k) / total; }
        }
    }
    |d| (view!(d, 2, 37), view!(d, 2, 37));

    #[kernel(grad(x), fma)]
    fn extremes_of_computed_values(#[shape(m, n)] x: Slice<f64, 2>) -> f64 {
        let lowest = par(m).map(|i| par(n).map(|k| x[[i, k]].sin() * x[[i, k]]).sum()).min();
        let best = par([m, n]).map(|[i, k]| x[[i, k]] * x[[i, k]] + 0.3 * x[[i, k]]).max();
        let at = par(n).map(|k| x[[0, k]]).argmax();
        lowest * best + x[[1, at]] + par(n).map(|k| x[[2, k]]).filter(|v| *v > 0.0).map(|v| v.ln()).sum()
    }
    |d| (view!(d, 3, 11));

    #[kernel(grad(x))]
    fn other_operators(#[shape(n)] x: Slice<f64, 1>) -> f64 {
        let product = par(n).map(|i| x[[i]] + 1.2).reduce(1.0, |a, b| a * b);
        let (sum, squares) = par(n).map(|i| (x[[i]], x[[i]] * x[[i]])).reduce((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let (gain, shift) = par(n).map(|i| (x[[i]], 1.0)).reduce_ordered((1.0, 0.0), |a, b| (a.0 * b.0, a.1 * b.0 + b.1));
        product + sum * squares + gain + shift
    }
    |d| (view!(d, 19));

    #[kernel(grad(x))]
    fn scans(#[shape(m, n)] x: Slice<f64, 2>, #[shape(m, n)] mut out: SliceMut<f64, 2>, #[shape(n)] mut products: SliceMut<f64, 1>) {
        for i in par(m) {
            for (k, total) in par(n).map(|k| x[[i, k]].exp()).scan(0.0, |a, b| a + b) {
                out[[i, k]] = total.ln() * x[[i, k]];
            }
        }
        for (k, total) in par(n).map(|k| x[[0, k]] + 1.1).scan(1.0, |a, b| a * b) { products[[k]] = total; }
    }
    |d| (view!(d, 2, 19), view!(d, 2, 19), view!(d, 19));

    #[kernel(grad(x))]
    fn a_scan_at_the_top(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for (k, total) in par(n).map(|k| x[[k]]).scan(0.0, |a, b| a + b) { out[[k]] = total * total; }
    }
    |d| (view!(d, 37), view!(d, 37));

    #[kernel(grad(x, w))]
    fn collections(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n, n)] w: Slice<f64, 2>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        let centred = par([m, n]).map(|[i, k]| x[[i, k]] - x[[0, k]].sin()).collect();
        for i in par(m) {
            let hidden = par(n).map(|j| par(n).map(|k| w[[j, k]] * centred[[i, k]]).sum().tanh()).collect();
            out[[i]] = par(n).map(|j| hidden[[j]] * hidden[[n - 1 - j]]).sum();
        }
    }
    |d| (view!(d, 3, 5), view!(d, 5, 5), view!(d, 3));

    #[kernel(grad(x, rate))]
    fn a_collection_that_a_loop_overwrites(#[shape(n)] x: Slice<f64, 1>, rate: f64, steps: usize) -> f64 {
        let (mut place, mut speed) = (par(n).map(|i| x[[i]]).collect(), par(n).map(|_| 0.0).collect());
        for _ in 0..steps {
            for i in par(1..n - 1) { speed[[i]] += rate * (place[[i - 1]] + place[[i + 1]] - 2.0 * place[[i]]).sin(); }
            for i in par(n) { place[[i]] += speed[[i]]; }
        }
        par(n).map(|i| place[[i]] * place[[i]]).sum()
    }
    |d| (view!(d, 19), 0.3, 5);

    #[kernel(grad(x))]
    fn any_rank<const R: usize>(#[shape(..batch, n)] x: Slice<f64, R>, #[shape(..batch, n)] mut out: SliceMut<f64, R>) {
        for b in par(batch) {
            let (line, mut to) = (x.last_axes::<1>(b), out.last_axes_mut::<1>(b));
            let length = par(n).map(|k| line[[k]] * line[[k]]).sum().sqrt();
            for k in par(n) { to[[k]] = line[[k]] / length; }
        }
    }
    |d| (view!(d, 2, 2, 9), view!(d, 2, 2, 9));

    #[kernel(grad(x))]
    fn any_rank_in_stages<const R: usize>(#[shape(..dims)] x: Slice<f64, R>, #[shape(..dims)] mut out: SliceMut<f64, R>) {
        let squares = par(dims).map(|at| x[at] * x[at]).collect();
        for at in par(dims) { out[at] = squares[at].sin(); }
        let peak = par(dims).map(|at| out[at]).max();
        for at in par(dims) { out[at] = out[at] * out[at] / peak; }
    }
    |d| (view!(d, 2, 3, 3), view!(d, 2, 3, 3));
}

checked! {
    #[kernel(grad(x))]
    fn a_scan_of_maxima(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for (j, total) in par(n).map(|j| par(m).map(|i| x[[i, j]]).max()).scan(0.0, |a, b| a + b) {
            out[[j]] = total;
        }
    }
    |d| (view!(d, 3, 5), view!(d, 5));
}

#[test]
fn ties_share_evenly_in_a_ragged_extreme_of_calls() {
    #[kernel(inline, grad)]
    fn doubled(v: f32) -> f32 {
        2.0 * v
    }

    #[kernel(grad(x))]
    fn spread(x: Slice<f32, 1>, ends: Slice<u32, 1>) -> f32 {
        let end = ends[[0]] as usize;
        par(end).map(|j| doubled(x[[j]])).max() - par(end).map(|j| doubled(x[[j]])).min()
    }

    everywhere(|device| {
        let (x, ends) =
            (vector([1.0, 1.0, 3.0, 0.0, 3.0, 3.0, 3.0, 9.0], device)?, vector([7], device)?);
        let mut gradient = Tensor::zeros([8], device)?;
        spread::backward((&x, &mut gradient), &ends, 1.0)?;
        assert_eq!(gradient.to_vec()?, [0.0, 0.0, 0.5, -2.0, 0.5, 0.5, 0.5, 0.0], "on {device}");
        assert_eq!(spread::tangent((&x, &gradient), &ends)?, (6.0, 5.0), "on {device}");
        Ok(())
    });
}
