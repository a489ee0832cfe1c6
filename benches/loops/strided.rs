//! Small constant extents and strides, generic rank, and narrow integers.

use tensor_core::prelude::*;

use crate::Case;
use crate::measure::random;
use crate::plain::{Times, versus};

pub const CASES: &[Case<Times>] = &[
    ("complex_product", complex_product_case),
    ("grey", grey_case),
    ("pair_sums", pair_sums_case),
    ("normalise", normalise_case),
    ("batched_4x4", batched_4x4_case),
    ("laplacian", laplacian_case),
    ("saturating_add", saturating_add_case),
    ("dot_i16", dot_i16_case),
    ("abs_differences", abs_differences_case),
];

#[kernel]
fn complex_product(
    #[shape(n, 2)] a: Slice<f32, 2>,
    #[shape(n, 2)] b: Slice<f32, 2>,
    #[shape(n, 2)] mut out: SliceMut<f32, 2>,
) {
    for i in par(n) {
        out[[i, 0]] = a[[i, 0]] * b[[i, 0]] - a[[i, 1]] * b[[i, 1]];
        out[[i, 1]] = a[[i, 0]] * b[[i, 1]] + a[[i, 1]] * b[[i, 0]];
    }
}

fn complex_product_case() -> Times {
    let n = 2_000_000;
    let (a, b) = (random::<f32>(2 * n), random::<f32>(2 * n));
    versus(
        vec![0.0; 2 * n],
        |out| {
            complex_product(
                Slice::new(&a, [n, 2])?,
                Slice::new(&b, [n, 2])?,
                SliceMut::new(out, [n, 2])?,
            )
        },
        |out| {
            for ((out, a), b) in
                out.chunks_exact_mut(2).zip(a.chunks_exact(2)).zip(b.chunks_exact(2))
            {
                out[0] = a[0] * b[0] - a[1] * b[1];
                out[1] = a[0] * b[1] + a[1] * b[0];
            }
        },
    )
}

#[kernel]
fn grey(#[shape(n, 3)] rgb: Slice<u8, 2>, #[shape(n)] mut out: SliceMut<u8, 1>) {
    for i in par(n) {
        let (r, g, b) = (rgb[[i, 0]] as u32, rgb[[i, 1]] as u32, rgb[[i, 2]] as u32);
        out[[i]] = ((77 * r + 150 * g + 29 * b) >> 8) as u8;
    }
}

fn grey_case() -> Times {
    let n = 1920 * 1080;
    let rgb = random::<u8>(3 * n);
    versus(
        vec![0; n],
        |out| grey(Slice::new(&rgb, [n, 3])?, SliceMut::new(out, [n])?),
        |out| {
            for (out, p) in out.iter_mut().zip(rgb.chunks_exact(3)) {
                *out = ((77 * p[0] as u32 + 150 * p[1] as u32 + 29 * p[2] as u32) >> 8) as u8;
            }
        },
    )
}

#[kernel]
fn pair_sums(#[shape(n)] mut out: SliceMut<f32, 1>, #[shape(2 * n)] x: Slice<f32, 1>) {
    for i in par(n) {
        out[[i]] = x[[2 * i]] + x[[2 * i + 1]];
    }
}

fn pair_sums_case() -> Times {
    let n = 4_000_000;
    let x = random::<f32>(2 * n);
    versus(
        vec![0.0; n],
        |out| pair_sums(SliceMut::new(out, [n])?, Slice::from(&x)),
        |out| {
            for (out, pair) in out.iter_mut().zip(x.chunks_exact(2)) {
                *out = pair[0] + pair[1];
            }
        },
    )
}

#[kernel]
fn normalise(#[shape(n, 3)] v: Slice<f32, 2>, #[shape(n, 3)] mut out: SliceMut<f32, 2>) {
    for i in par(n) {
        let length = (v[[i, 0]] * v[[i, 0]] + v[[i, 1]] * v[[i, 1]] + v[[i, 2]] * v[[i, 2]]).sqrt();
        for axis in 0..3 {
            out[[i, axis]] = v[[i, axis]] / length;
        }
    }
}

fn normalise_case() -> Times {
    let n = 1_500_000;
    let v = random::<f32>(3 * n);
    versus(
        vec![0.0; 3 * n],
        |out| normalise(Slice::new(&v, [n, 3])?, SliceMut::new(out, [n, 3])?),
        |out| {
            for (out, v) in out.chunks_exact_mut(3).zip(v.chunks_exact(3)) {
                let length = (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]).sqrt();
                out.copy_from_slice(&[v[0] / length, v[1] / length, v[2] / length]);
            }
        },
    )
}

#[kernel]
fn batched_4x4(
    #[shape(n, 4, 4)] a: Slice<f32, 3>,
    #[shape(n, 4, 4)] b: Slice<f32, 3>,
    #[shape(n, 4, 4)] mut c: SliceMut<f32, 3>,
) {
    for [m, i, j] in par([n, 4, 4]) {
        c[[m, i, j]] = par(4).map(|k| a[[m, i, k]] * b[[m, k, j]]).sum();
    }
}

fn batched_4x4_case() -> Times {
    let n = 250_000;
    let (a, b) = (random::<f32>(16 * n), random::<f32>(16 * n));
    versus(
        vec![0.0; 16 * n],
        |c| {
            batched_4x4(
                Slice::new(&a, [n, 4, 4])?,
                Slice::new(&b, [n, 4, 4])?,
                SliceMut::new(c, [n, 4, 4])?,
            )
        },
        |c| {
            for ((c, a), b) in
                c.chunks_exact_mut(16).zip(a.chunks_exact(16)).zip(b.chunks_exact(16))
            {
                for i in 0..4 {
                    for j in 0..4 {
                        c[4 * i + j] = (0..4).map(|k| a[4 * i + k] * b[4 * k + j]).sum();
                    }
                }
            }
        },
    )
}

#[kernel]
fn laplacian<const R: usize>(
    #[shape(..dims)] x: Slice<f32, R>,
    #[shape(..dims)] mut out: SliceMut<f32, R>,
) {
    for p in par(dims) {
        let mut total = 0.0;
        for axis in 0..R {
            let mut q = p;
            if p[axis] + 1 < dims[axis] {
                q[axis] = p[axis] + 1;
                total += x[q] - x[p];
            }
            if p[axis] > 0 {
                q[axis] = p[axis] - 1;
                total += x[q] - x[p];
            }
        }
        out[p] = total;
    }
}

fn laplacian_case() -> Times {
    let n = 120;
    let x = random::<f32>(n * n * n);
    versus(
        vec![0.0; n * n * n],
        |out| laplacian(Slice::new(&x, [n; 3])?, SliceMut::new(out, [n; 3])?),
        |out| {
            for i in 0..n {
                for j in 0..n {
                    for k in 0..n {
                        let (at, mut total) = ((i * n + j) * n + k, 0.0);
                        for (place, stride) in [(i, n * n), (j, n), (k, 1)] {
                            if place + 1 < n {
                                total += x[at + stride] - x[at];
                            }
                            if place > 0 {
                                total += x[at - stride] - x[at];
                            }
                        }
                        out[at] = total;
                    }
                }
            }
        },
    )
}

#[kernel]
fn saturating_add(
    #[shape(n)] a: Slice<u8, 1>,
    #[shape(n)] b: Slice<u8, 1>,
    #[shape(n)] mut out: SliceMut<u8, 1>,
) {
    for i in par(n) {
        out[[i]] = a[[i]].saturating_add(b[[i]]);
    }
}

fn saturating_add_case() -> Times {
    let n = 16_000_000;
    let (a, b) = (random::<u8>(n), random::<u8>(n));
    versus(
        vec![0; n],
        |out| saturating_add(Slice::from(&a), Slice::from(&b), SliceMut::new(out, [n])?),
        |out| {
            for ((out, a), b) in out.iter_mut().zip(&a).zip(&b) {
                *out = a.saturating_add(*b);
            }
        },
    )
}

#[kernel]
fn dot_i16(#[shape(n)] a: Slice<i16, 1>, #[shape(n)] b: Slice<i16, 1>) -> i32 {
    par(n).map(|i| a[[i]] as i32 * b[[i]] as i32).sum()
}

fn dot_i16_case() -> Times {
    let n = 10_000_000;
    let (a, b) = (random::<i16>(n), random::<i16>(n));
    versus(
        vec![0],
        |out| dot_i16(Slice::from(&a), Slice::from(&b)).map(|dot| out[0] = dot),
        |out| out[0] = a.iter().zip(&b).map(|(&a, &b)| a as i32 * b as i32).sum(),
    )
}

#[kernel]
fn abs_differences(#[shape(n)] a: Slice<u8, 1>, #[shape(n)] b: Slice<u8, 1>) -> u32 {
    par(n).map(|i| a[[i]].abs_diff(b[[i]]) as u32).sum()
}

fn abs_differences_case() -> Times {
    let n = 20_000_000;
    let (a, b) = (random::<u8>(n), random::<u8>(n));
    versus(
        vec![0],
        |out| abs_differences(Slice::from(&a), Slice::from(&b)).map(|sum| out[0] = sum),
        |out| out[0] = a.iter().zip(&b).map(|(a, &b)| a.abs_diff(b) as u32).sum(),
    )
}
