//! Each workload's formula, written down in the plainest way.

use tensor_core::prelude::*;

use crate::examples::{bias_gelu, column_sum, conv3x3, cumsum, histogram, softmax};
use crate::{A, EPSILON, MAX_ITERATIONS, SOFTENING, workloads};

workloads! {
    "saxpy" | "saxpy_small" => |x: (f32, 1); y: (f32, 1)| saxpy(A, x, y),
    "bias_gelu" => |x: (f32, 2), bias: (f32, 1); out: (f32, 2)| bias_gelu(x, bias, out),
    "softmax" => |x: (f32, 2); out: (f32, 2)| softmax(x, out),
    "layer_norm" => |x: (f32, 2), w: (f32, 1), b: (f32, 1); out: (f32, 2)| layer_norm(x, w, b, out),
    "sum" => |x: (f32, 1); out: (f32, 0)| out.fill(sum(x)?),
    "column_sum" => |x: (f32, 2); out: (f32, 1)| column_sum(x, out),
    "transpose" => |x: (f32, 2); out: (f32, 2)| transpose(x, out),
    "jacobi" => |x: (f32, 2); out: (f32, 2)| jacobi(x, out),
    "mandelbrot" => |re: (f32, 1), im: (f32, 1); out: (u32, 2)| mandelbrot(re, im, MAX_ITERATIONS, out),
    "nbody" => |position: (f32, 2), mass: (f32, 1); out: (f32, 2)| nbody(position, mass, out),
    "histogram" => |x: (u32, 1); bins: (u32, 1)| bins.fill(0).and_then(|()| histogram(x, bins)),
    "cumsum" => |x: (f32, 2); out: (f32, 2)| cumsum(x, out),
    "gemv" => |a: (f32, 2), x: (f32, 1); y: (f32, 1)| gemv(a, x, y),
    "matmul" => |a: (f32, 2), b: (f32, 2); c: (f32, 2)| matmul(a, b, c),
    "attention" => |q: (f32, 4), k: (f32, 4), v: (f32, 4); out: (f32, 4)| attention(q.at(0), k.at(0), v.at(0), out.at_mut(0)),
    "conv2d" => |x: (f32, 4), w: (f32, 4); out: (f32, 4)| conv3x3(x, w, out),
}

#[kernel]
fn saxpy(a: f32, #[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut y: SliceMut<f32, 1>) {
    for i in par(n) {
        y[[i]] += a * x[[i]];
    }
}

#[kernel]
fn layer_norm(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(cols)] weight: Slice<f32, 1>,
    #[shape(cols)] bias: Slice<f32, 1>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for i in par(rows) {
        let mean = par(cols).map(|j| x[[i, j]]).sum() / cols as f32;
        let variance =
            par(cols).map(|j| (x[[i, j]] - mean) * (x[[i, j]] - mean)).sum() / cols as f32;
        for j in par(cols) {
            out[[i, j]] =
                (x[[i, j]] - mean) / (variance + EPSILON).sqrt() * weight[[j]] + bias[[j]];
        }
    }
}

#[kernel]
fn sum(#[shape(n)] x: Slice<f32, 1>) -> f32 {
    par(n).map(|i| x[[i]]).sum()
}

#[kernel]
fn transpose(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n, m)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([m, n]) {
        out[[j, i]] = x[[i, j]];
    }
}

#[kernel]
pub fn jacobi(#[shape(h, w)] x: Slice<f32, 2>, #[shape(h - 2, w - 2)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([1..h - 1, 1..w - 1]) {
        out[[i - 1, j - 1]] =
            0.2 * (x[[i, j]] + x[[i - 1, j]] + x[[i + 1, j]] + x[[i, j - 1]] + x[[i, j + 1]]);
    }
}

#[kernel]
fn mandelbrot(
    #[shape(w)] re: Slice<f32, 1>,
    #[shape(h)] im: Slice<f32, 1>,
    limit: u32,
    #[shape(h, w)] mut out: SliceMut<u32, 2>,
) {
    for [i, j] in par([h, w]) {
        let (re, im) = (re[[j]], im[[i]]);
        let (mut x, mut y, mut n) = (0.0, 0.0, 0);
        while n < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
            n += 1;
        }
        out[[i, j]] = n;
    }
}

#[kernel]
fn nbody(
    #[shape(3, n)] position: Slice<f32, 2>,
    #[shape(n)] mass: Slice<f32, 1>,
    #[shape(3, n)] mut accel: SliceMut<f32, 2>,
) {
    for i in par(n) {
        let mut pull = [0.0f32; 3];
        for j in 0..n {
            let apart = |axis| position[[axis, j]] - position[[axis, i]];
            let d = [apart(0), apart(1), apart(2)];
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING;
            let scale = mass[[j]] / (r2 * r2.sqrt());
            for axis in 0..3 {
                pull[axis] += d[axis] * scale;
            }
        }
        for axis in 0..3 {
            accel[[axis, i]] = pull[axis];
        }
    }
}

#[kernel]
fn gemv(
    #[shape(m, n)] a: Slice<f32, 2>,
    #[shape(n)] x: Slice<f32, 1>,
    #[shape(m)] mut y: SliceMut<f32, 1>,
) {
    for i in par(m) {
        y[[i]] = par(n).map(|j| a[[i, j]] * x[[j]]).sum();
    }
}

#[kernel]
fn matmul(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k).map(|p| a[[i, p]] * b[[p, j]]).sum();
    }
}

#[kernel]
fn attention(
    #[shape(heads, len, d)] q: Slice<f32, 3>,
    #[shape(heads, len, d)] k: Slice<f32, 3>,
    #[shape(heads, len, d)] v: Slice<f32, 3>,
    #[shape(heads, len, d)] mut out: SliceMut<f32, 3>,
) {
    let scale = 1.0 / (d as f32).sqrt();
    for [h, i] in par([heads, len]) {
        let dot = |j| par(d).map(|c| q[[h, i, c]] * k[[h, j, c]]).sum();
        let score =
            par(len).map(|j| if j <= i { scale * dot(j) } else { f32::NEG_INFINITY }).collect();
        let peak = score.max();
        let weight = score.map(|it| (it - peak).exp()).collect();
        let total = weight.sum();
        for c in par(d) {
            out[[h, i, c]] = par(i + 1).map(|j| weight.read(j) * v[[h, j, c]]).sum() / total;
        }
    }
}
