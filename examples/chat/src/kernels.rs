//! What the forward pass needs beyond the library.

use tensor_core::prelude::*;

/// Turns the queries and the keys by their positions, and puts the keys and the values in the cache.
///
/// `fresh` has the heads of the queries, then of the keys, then of the values. Feature `j` of a
/// head's first half turns with feature `j` of its second. `turns` has cosines and then sines.
#[kernel]
pub fn rotate_and_store(
    #[shape(n, 2, half)] turns: Slice<f32, 3>,
    #[shape(n, shared * (group + 2), 2, half)] fresh: Slice<f32, 4>,
    #[shape(n, shared, group, 2, half)] mut queries: SliceMut<f32, 5>,
    #[shape(2, shared, n, 2, half)] mut cache: SliceMut<f32, 5>,
) {
    for [i, s] in par([n, shared]) {
        let turned = |head: usize, j: usize| {
            let (cos, sin) = (turns[[i, 0, j]], turns[[i, 1, j]]);
            let (x, y) = (fresh[[i, head, 0, j]], fresh[[i, head, 1, j]]);
            (x * cos - y * sin, y * cos + x * sin)
        };
        for g in 0..group {
            for j in par(half) {
                let (x, y) = turned(s * group + g, j);
                queries[[i, s, g, 0, j]] = x;
                queries[[i, s, g, 1, j]] = y;
            }
        }
        for j in par(half) {
            let (x, y) = turned(shared * group + s, j);
            cache[[0, s, i, 0, j]] = x;
            cache[[0, s, i, 1, j]] = y;
            cache[[1, s, i, 0, j]] = fresh[[i, shared * (group + 1) + s, 0, j]];
            cache[[1, s, i, 1, j]] = fresh[[i, shared * (group + 1) + s, 1, j]];
        }
    }
}

/// `silu(gate) * up`, where each row of `both` has the gates and then the ups.
#[kernel]
pub fn gate(
    #[shape(n, 2, width)] both: Slice<f32, 3>,
    #[shape(n, width)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([n, width]) {
        let gate = both[[i, 0, j]];
        out[[i, j]] = gate / (1.0 + (-gate).exp()) * both[[i, 1, j]];
    }
}

/// The place and the value of the first largest element, or of the first NaN.
#[kernel]
pub fn peak(#[shape(n)] x: Slice<f32, 1>) -> (u32, f32) {
    let place = par(n).map(|i| x[[i]]).argmax();
    (place as u32, x[[place]])
}

#[kernel]
pub fn widen_rows<T: Float>(
    #[shape(_, width)] table: Slice<T, 2>,
    #[shape(n)] ids: Slice<u32, 1>,
    #[shape(n, width)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([n, width]) {
        out[[i, j]] = table[[ids[[i]] as usize, j]].cast::<f32>();
    }
}

/// `out = x weights^T`, or `out += x weights^T`, for a few rows of `x`.
#[kernel(fma)]
pub fn multiply_by_rows<T: Float>(
    #[shape(rows, width)] weights: Slice<T, 2>,
    #[shape(n, width)] x: Slice<f32, 2>,
    adds: bool,
    #[shape(n, rows)] mut out: SliceMut<f32, 2>,
) {
    for row in par(rows) {
        for i in 0..n {
            let product = par(width).map(|j| weights[[row, j]].cast::<f32>() * x[[i, j]]).sum();
            out[[i, row]] = if adds { out[[i, row]] + product } else { product };
        }
    }
}

/// The same for many rows.
#[kernel(cpu(M = 132, N = 64, K = 192), gpu(M = 64, N = 64, K = 16))]
pub fn multiply_in_tiles<T: Float, const M: usize, const N: usize, const K: usize>(
    #[shape(rows, width)] weights: Slice<T, 2>,
    #[shape(n, width)] x: Slice<f32, 2>,
    adds: bool,
    #[shape(n, rows)] mut out: SliceMut<f32, 2>,
) {
    for [i, row] in par([n, rows]).step_by([M, N]) {
        let mut total = Tile::<f32, M, N>::zeros();
        for j in (0..width).step_by(K) {
            total.mma(&x.tile::<M, K>([i, j]), &weights.tile::<N, K>([row, j]).cast::<f32>().t());
        }
        let mut block = out.window_mut([i, row], [M, N]);
        for [a, b] in par(block.shape()) {
            block[[a, b]] = if adds { block[[a, b]] + total[[a, b]] } else { total[[a, b]] };
        }
    }
}
