//! Six kernels in `f32`, each as one would first write it. The last input is the output's cotangent.

use tensor_core::prelude::*;

use crate::{Files, Outcome, compare, zeros};

#[kernel(grad(x))]
fn softmax(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
    for i in par(m) {
        let peak = par(n).map(|j| x[[i, j]]).max();
        let weight = par(n).map(|j| (x[[i, j]] - peak).exp());
        let scale = weight.sum().recip();
        for j in par(n) {
            out[[i, j]] = weight.read(j) * scale;
        }
    }
}

#[kernel(grad(x, weight))]
fn rms_norm(
    #[shape(m, n)] x: Slice<f32, 2>,
    #[shape(n)] weight: Slice<f32, 1>,
    #[shape(m, n)] mut out: SliceMut<f32, 2>,
) {
    for i in par(m) {
        let scale = (par(n).map(|j| x[[i, j]] * x[[i, j]]).sum() / n as f32 + 1e-5).rsqrt();
        for j in par(n) {
            out[[i, j]] = x[[i, j]] * scale * weight[[j]];
        }
    }
}

#[kernel(grad(x))]
fn gelu(#[shape(m, n)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
    for at in par([m, n]) {
        let v = x[at];
        out[at] = 0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh());
    }
}

#[kernel(grad(x))]
fn stencil(#[shape(m + 2, n + 2)] x: Slice<f32, 2>, #[shape(m, n)] mut out: SliceMut<f32, 2>) {
    for [i, j] in par([m, n]) {
        let sides = x[[i, j + 1]] + x[[i + 2, j + 1]] + x[[i + 1, j]] + x[[i + 1, j + 2]];
        out[[i, j]] = 0.2 * (x[[i + 1, j + 1]] + sides);
    }
}

#[kernel(grad(a, b))]
fn matmul(
    #[shape(m, k)] a: Slice<f32, 2>,
    #[shape(k, n)] b: Slice<f32, 2>,
    #[shape(m, n)] mut c: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = par(k).map(|l| a[[i, l]] * b[[l, j]]).sum();
    }
}

#[kernel(grad(position, mass))]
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
            let r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-2;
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

macro_rules! workloads {
    ($($kernel:ident($($input:ident $gradient:ident $position:literal),*) $last:literal;)*) => {
        pub fn run(name: &str, files: &Files) -> Option<Outcome> {
            let run: fn(&Files) -> Outcome = match name {
                $(stringify!($kernel) => |files| {
                    $(let $input = files.input($position)?; let mut $gradient = zeros($input.shape())?;)*
                    let dout = files.input($last)?;
                    let mut out = zeros(dout.shape())?;
                    compare!(files, [$($gradient),*], $kernel($(&$input,)* &mut out), $kernel::backward($((&$input, &mut $gradient),)* &dout))
                },)*
                _ => return None,
            };
            Some(run(files))
        }
    };
}

workloads! {
    softmax(x dx 0) 1;
    rms_norm(x dx 0, weight dweight 1) 2;
    gelu(x dx 0) 1;
    stencil(x dx 0) 1;
    matmul(a da 0, b db 1) 2;
    nbody(position dposition 0, mass dmass 1) 2;
}
