//! Our fastest way to do each workload: the library's kernel where it has one.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Conv2d, Mask};

use crate::{A, EPSILON, MAX_ITERATIONS, SOFTENING, plain, workloads};

workloads! {
    "saxpy" | "saxpy_small" => |x: (f32, 1); y: (f32, 1)| k::axpy(A, x, y),
    "bias_gelu" => |x: (f32, 2), bias: (f32, 1); out: (f32, 2)| bias_gelu(x, bias, out),
    "softmax" => |x: (f32, 2); out: (f32, 2)| k::softmax(x, 1, out),
    "layer_norm" => |x: (f32, 2), w: (f32, 1), b: (f32, 1); out: (f32, 2)| k::layer_norm(x, w, b, EPSILON.into(), out),
    "sum" => |x: (f32, 1); out: (f32, 0)| k::sum(x, 0, out.reshape([1])?),
    "column_sum" => |x: (f32, 2); out: (f32, 1)| k::sum(x, 0, out.insert_axis(0)?),
    "transpose" => |x: (f32, 2); out: (f32, 2)| k::transpose(x, 0, 1, out),
    "jacobi" => |x: (f32, 2); out: (f32, 2)| plain::jacobi(x, out),
    "mandelbrot" => |re: (f32, 1), im: (f32, 1); out: (u32, 2)| mandelbrot(re, im, MAX_ITERATIONS, out),
    "nbody" => |position: (f32, 2), mass: (f32, 1); out: (f32, 2)| nbody(position, mass, out),
    "histogram" => |x: (u32, 1); bins: (u32, 1)| bins.fill(0).and_then(|()| k::histogram(x, bins)),
    "cumsum" => |x: (f32, 2); out: (f32, 2)| k::cumsum(x, 1, out),
    "gemv" => |a: (f32, 2), x: (f32, 1); y: (f32, 1)| k::gemv(1.0, a, x, 0.0, y),
    "matmul" => |a: (f32, 2), b: (f32, 2); c: (f32, 2)| k::matmul(a, b, c),
    "attention" => |q: (f32, 4), keys: (f32, 4), v: (f32, 4); out: (f32, 4)| k::attention(q, keys, v, Mask::Causal, out),
    "conv2d" => |x: (f32, 4), w: (f32, 4); out: (f32, 4)| k::conv2d(x, w, Conv2d::default().padding([1, 1]), out),
}

/// `(1 + tanh(u)) / 2` is `1 / (1 + exp(-2 * u))`, as in the library's `gelu_tanh`.
#[kernel(fma)]
fn bias_gelu(
    #[shape(rows, cols)] x: Slice<f32, 2>,
    #[shape(cols)] bias: Slice<f32, 1>,
    #[shape(rows, cols)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([rows, cols]) {
        let v = x[[i, j]] + bias[[j]];
        out[[i, j]] = v / (1.0 + (v * (-1.595_769 - 0.071_354_82 * v * v)).exp());
    }
}

#[kernel(fma)]
fn mandelbrot(
    #[shape(w)] re: Slice<f32, 1>,
    #[shape(h)] im: Slice<f32, 1>,
    limit: u32,
    #[shape(h, w)] mut out: SliceMut<u32, 2>,
) {
    for [i, j] in par([h, w]) {
        let (re, im) = (re[[j]], im[[i]]);
        let (mut x, mut y, mut n) = (0.0, 0.0, 0);
        for _ in 0..limit {
            let square = y * y;
            if x * x + square > 4.0 {
                break;
            }
            (x, y) = (x * x + (re - square), (x + x) * y + im);
            n += 1;
        }
        out[[i, j]] = n;
    }
}

#[kernel(fma)]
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
            let inverse = (SOFTENING + d[0] * d[0] + d[1] * d[1] + d[2] * d[2]).rsqrt();
            let scale = mass[[j]] * inverse * (inverse * inverse);
            for axis in 0..3 {
                pull[axis] += d[axis] * scale;
            }
        }
        for axis in 0..3 {
            accel[[axis, i]] = pull[axis];
        }
    }
}
