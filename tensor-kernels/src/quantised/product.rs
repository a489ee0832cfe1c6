//! The product with a matrix of blocks.

use tensor_core::prelude::*;

use super::Block;

/// With fewer rows of `x`, memory is the limit, and a block that is unpacked once saves nothing.
const MANY: usize = 2;

/// 32 numbers of `x`, each about `scale` times its integer.
#[derive(Clone, Copy, Value)]
struct Rounded {
    scale: f32,
    /// What a product with a block lacks, since the integers of that are stored unsigned.
    correction: i32,
    values: [i8; 32],
}

pub fn multiply<B: Block>(
    words: Slice<'_, u32, 4>,
    scales: Slice<'_, f16, 3>,
    x: Slice<'_, f32, 2>,
    beta: f32,
    out: SliceMut<'_, f32, 2>,
) -> Result<(), Error> {
    let mut rounded = Tensor::zeros([words.dim(1), x.dim(0)], &x.device())?;
    round(x, 1 << (B::BITS - 1), &mut rounded)?;
    if x.dim(0) < MANY {
        row_by_row::<B>(words, scales, &rounded, beta, out)
    } else {
        rows_together::<B>(words, scales, &rounded, beta, out)
    }
}

#[kernel]
fn round(
    #[shape(n, 32 * across)] x: Slice<f32, 2>,
    zero: i32,
    #[shape(across, n)] mut rounded: SliceMut<Rounded, 2>,
) {
    for [i, b] in par([n, across]) {
        let (peak, mut values) = (par(32).map(|k| x[[i, 32 * b + k]].abs()).max(), [0i8; 32]);
        for k in par(32) {
            // The reciprocal of a tiny peak would be infinite.
            values[k] = (x[[i, 32 * b + k]] / peak * 127.0).round_ties_even() as i8;
        }
        let correction = -zero * values.iter().map(|it| *it as i32).sum::<i32>();
        rounded[[b, i]] = Rounded { scale: peak / 127.0, correction, values };
    }
}

/// Weight `k` of a block is byte `k % 4` of a word. With 4 bits, the last 16 are the high nibbles.
#[kernel(fma)]
fn row_by_row<B: Block>(
    #[shape(groups, across, B::BITS, 16)] words: Slice<u32, 4>,
    #[shape(groups, across, 16)] scales: Slice<f16, 3>,
    #[shape(across, n)] x: Slice<Rounded, 2>,
    beta: f32,
    #[shape(n, rows)] mut out: SliceMut<f32, 2>,
) {
    for [i, g, r] in par([n, groups, 16]) {
        let products = par(across).map(|b| {
            let (mut block, x) = ([0; 8], x[[b, i]]);
            for w in 0..B::BITS {
                block[w] = words[[g, b, w, r]];
            }
            let mut total = x.correction;
            for k in 0..32 {
                let weight = block[k / 4 % B::BITS] >> (k % 4 * 8 + k / 4 / B::BITS * 4);
                total += (weight as u8 & u8::MAX >> (8 - B::BITS)) as i32 * x.values[k] as i32;
            }
            total as f32 * (scales[[g, b, r]].to_f32() * x.scale)
        });
        let (sum, j) = (products.sum(), 16 * g + r);
        if j < rows {
            out[[i, j]] = if beta == 0.0 { sum } else { sum + beta * out[[i, j]] };
        }
    }
}

/// The same, with each block loaded once for 32 rows of `x`.
#[kernel(fma)]
fn rows_together<B: Block>(
    #[shape(groups, across, B::BITS, 16)] words: Slice<u32, 4>,
    #[shape(groups, across, 16)] scales: Slice<f16, 3>,
    #[shape(across, n)] x: Slice<Rounded, 2>,
    beta: f32,
    #[shape(n, rows)] mut out: SliceMut<f32, 2>,
) {
    for [first, g, r] in par([n, groups, 16]).step_by([32, 1, 1]) {
        let (count, mut sums) = ((n - first).min(32), [0.0f32; 32]);
        for b in 0..across {
            let (mut block, scale) = ([0; 8], scales[[g, b, r]].to_f32());
            for w in 0..B::BITS {
                block[w] = words[[g, b, w, r]];
            }
            for i in 0..count {
                let x = x[[b, first + i]];
                let mut total = x.correction;
                for k in 0..32 {
                    let weight = block[k / 4 % B::BITS] >> (k % 4 * 8 + k / 4 / B::BITS * 4);
                    total += (weight as u8 & u8::MAX >> (8 - B::BITS)) as i32 * x.values[k] as i32;
                }
                sums[i] += total as f32 * (scale * x.scale);
            }
        }
        let j = 16 * g + r;
        if j < rows {
            for i in 0..count {
                let sum = sums[i];
                out[[first + i, j]] =
                    if beta == 0.0 { sum } else { sum + beta * out[[first + i, j]] };
            }
        }
    }
}
