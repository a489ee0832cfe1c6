//! Matrix products, plain and in tiles.

use tensor_core::prelude::*;

use crate::compare::{checked, view};

checked! {
    #[kernel(grad(a, b, bias))]
    fn a_plain_product(#[shape(m, k)] a: Slice<f64, 2>, #[shape(k, n)] b: Slice<f64, 2>, #[shape(n)] bias: Slice<f64, 1>, #[shape(m, n)] mut c: SliceMut<f64, 2>) {
        for [i, j] in par([m, n]) { c[[i, j]] = (par(k).map(|l| a[[i, l]] * b[[l, j]]).sum() + bias[[j]]).tanh(); }
    }
    |d| (view!(d, 3, 5), view!(d, 5, 4), view!(d, 4), view!(d, 3, 4));

    #[kernel(grad(a, b), cpu(B = 4), gpu(B = 4))]
    fn tiles<const B: usize>(#[shape(m, k)] a: Slice<f64, 2>, #[shape(n, k)] b: Slice<f64, 2>, #[shape(m, n)] mut c: SliceMut<f64, 2>) {
        for [i, j] in par([m, n]).step_by([B, B]) {
            let mut total = Tile::<f64, B, B>::zeros();
            for p in (0..k).step_by(B) { total.mma(&a.tile::<B, B>([i, p]), &b.tile::<B, B>([j, p]).t()); }
            c.store_tile([i, j], &total.map(|v| v.sin()));
        }
    }
    |d| (view!(d, 5, 6), view!(d, 7, 6), view!(d, 5, 7));

    #[kernel(grad(q, k, v))]
    fn attention_in_tiles(#[shape(n, 4)] q: Slice<f64, 2>, #[shape(8, 4)] k: Slice<f64, 2>, #[shape(8, 4)] v: Slice<f64, 2>, #[shape(n, 4)] mut out: SliceMut<f64, 2>) {
        for i in par(n).step_by(2) {
            let queries = q.tile::<2, 4>([i, 0]);
            let (mut total, mut peaks, mut sums) = (Tile::<f64, 2, 4>::zeros(), [-100.0; 2], [0.0; 2]);
            for j in (0..8).step_by(4) {
                let mut scores = Tile::<f64, 2, 4>::zeros();
                scores.mma(&queries, &k.tile::<4, 4>([j, 0]).t());
                let highest = scores.row_max();
                for r in par(2) {
                    let peak = highest[r].max(peaks[r]);
                    let fade = (peaks[r] - peak).exp();
                    for c in par(4) {
                        scores[[r, c]] = (scores[[r, c]] - peak).exp();
                        total[[r, c]] *= fade;
                    }
                    sums[r] = sums[r] * fade + par(4).map(|c| scores[[r, c]]).sum();
                    peaks[r] = peak;
                }
                total.mma(&scores, &v.tile::<4, 4>([j, 0]));
            }
            for [r, c] in par([2, 4]) { total[[r, c]] /= sums[r]; }
            out.store_tile([i, 0], &total);
        }
    }
    |d| (view!(d, 3, 4), view!(d, 8, 4), view!(d, 8, 4), view!(d, 3, 4));

    #[kernel(grad(a))]
    fn tiles_in_a_helper(#[shape(3, 3)] a: Slice<f64, 2>, #[shape(3, 3)] mut c: SliceMut<f64, 2>) {
        for _ in par(1) {
            let (own, mut total) = (a.tile::<4, 4>([0, 0]), Tile::<f64, 4, 4>::zeros());
            add_square(&own, &mut total);
            add_square(&own.t(), &mut total);
            c.store_tile([0, 0], &total);
        }
    }
    |d| (view!(d, 3, 3), view!(d, 3, 3));
}

#[kernel(inline, grad)]
fn add_square(a: &Tile<f64, 4, 4>, total: &mut Tile<f64, 4, 4>) {
    total.mma(a, a);
}
