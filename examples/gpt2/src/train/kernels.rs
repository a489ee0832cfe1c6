//! The model's steps for a batch of texts, each as one would first write it. `grad` gives their gradients.

use tensor_core::prelude::*;

#[kernel(grad(tokens, positions))]
pub fn embed(
    #[shape(texts, n)] ids: Slice<u32, 2>,
    #[shape(_, width)] tokens: Slice<f32, 2>,
    #[shape(_, width)] positions: Slice<f32, 2>,
    #[shape(texts, n, width)] mut out: SliceMut<f32, 3>,
) {
    for [b, i, j] in par([texts, n, width]) {
        out[[b, i, j]] = tokens[[ids[[b, i]] as usize, j]] + positions[[i, j]];
    }
}

#[kernel(grad(x, weight, bias))]
pub fn affine(
    #[shape(rows, depth)] x: Slice<f32, 2>,
    #[shape(depth, columns)] weight: Slice<f32, 2>,
    #[shape(1, columns)] bias: Slice<f32, 2>,
    #[shape(rows, columns)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([rows, columns]) {
        out[[i, j]] = par(depth).map(|l| x[[i, l]] * weight[[l, j]]).sum() + bias[[0, j]];
    }
}

/// The product of each row of `a` with each of `b`, for each text and head.
#[kernel(grad(a, b))]
pub fn products(
    #[shape(texts, heads, m, depth)] a: Slice<f32, 4>,
    #[shape(texts, heads, n, depth)] b: Slice<f32, 4>,
    #[shape(texts, heads, m, n)] mut out: SliceMut<f32, 4>,
) {
    for [t, h, i, j] in par([texts, heads, m, n]) {
        out[[t, h, i, j]] = par(depth).map(|l| a[[t, h, i, l]] * b[[t, h, j, l]]).sum();
    }
}

/// Each row is one query's, and each text has as many of those as there are keys.
#[kernel(grad(scores))]
pub fn causal_softmax(
    #[shape(rows, keys)] scores: Slice<f32, 2>,
    scale: f32,
    #[shape(rows, keys)] mut out: SliceMut<f32, 2>,
) {
    for i in par(rows) {
        let seen = (i % keys + 1).min(keys);
        let peak = detach(par(seen).map(|j| scores[[i, j]]).max());
        let weight = par(seen).map(|j| ((scores[[i, j]] - peak) * scale).exp());
        let share = weight.sum().recip();
        for j in par(seen) {
            out[[i, j]] = weight.read(j) * share;
        }
        for j in par(seen..keys) {
            out[[i, j]] = 0.0;
        }
    }
}

#[kernel(grad(weights, values))]
pub fn mix(
    #[shape(texts, heads, n, keys)] weights: Slice<f32, 4>,
    #[shape(texts, heads, keys, depth)] values: Slice<f32, 4>,
    #[shape(texts, heads, n, depth)] mut out: SliceMut<f32, 4>,
) {
    for [t, h, i, j] in par([texts, heads, n, depth]) {
        out[[t, h, i, j]] = par(keys).map(|l| weights[[t, h, i, l]] * values[[t, h, l, j]]).sum();
    }
}

#[kernel(grad(logits))]
pub fn cross_entropy(
    #[shape(rows, words)] logits: Slice<f32, 2>,
    #[shape(rows)] next: Slice<u32, 1>,
) -> f32 {
    let losses = par(rows).map(|i| {
        let peak = detach(par(words).map(|j| logits[[i, j]]).max());
        peak + par(words).map(|j| (logits[[i, j]] - peak).exp()).sum().ln()
            - logits[[i, next[[i]] as usize]]
    });
    losses.sum() / rows as f32
}

/// One step of AdamW, with PyTorch's defaults, which also clears the gradient for the next.
#[kernel(fma)]
pub fn adamw(
    (rate, step): (f32, i32),
    #[shape(m, n)] mut weight: SliceMut<f32, 2>,
    #[shape(m, n)] mut gradient: SliceMut<f32, 2>,
    #[shape(m, n)] mut mean: SliceMut<f32, 2>,
    #[shape(m, n)] mut square: SliceMut<f32, 2>,
) {
    let (pace, spread) = (rate / (1.0 - 0.9f32.powi(step)), (1.0 - 0.999f32.powi(step)).rsqrt());
    for at in par([m, n]) {
        mean[at] = 0.9 * mean[at] + 0.1 * gradient[at];
        square[at] = 0.999 * square[at] + 0.001 * gradient[at] * gradient[at];
        weight[at] = weight[at] * (1.0 - 0.01 * rate)
            - pace * mean[at] / (square[at].sqrt() * spread + 1e-8);
        gradient[at] = 0.0;
    }
}
