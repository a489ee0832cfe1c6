//! CPU kernels beside what each should match or beat. Compare times within one group of one run.

#[path = "support/peak.rs"]
mod peak;

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use tensor_core::prelude::*;
use tensor_workspace::examples::{bias_gelu, mandelbrot, softmax};

const ROWS: usize = 64;
const COLS: usize = 1024;
const SIDE: usize = 512;
const LIMIT: u32 = 256;

fn threads(count: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(count).build().unwrap()
}

fn random<const R: usize>(shape: [usize; R]) -> Tensor<f32, R> {
    Tensor::from_fn(shape, |_| fastrand::f32() * 4.0 - 2.0).unwrap()
}

fn plain_softmax(x: &[f32], out: &mut [f32]) {
    for (x, out) in x.chunks(COLS).zip(out.chunks_mut(COLS)) {
        let peak = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let total: f32 = x.iter().map(|v| (v - peak).exp()).sum();
        out.iter_mut().zip(x).for_each(|(out, v)| *out = (v - peak).exp() / total);
    }
}

fn plain_bias_gelu(x: &[f32], bias: &[f32], out: &mut [f32]) {
    for (x, out) in x.chunks(COLS).zip(out.chunks_mut(COLS)) {
        for (out, v) in out.iter_mut().zip(x.iter().zip(bias).map(|(x, bias)| x + bias)) {
            *out = 0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh());
        }
    }
}

fn plain_mandelbrot(limit: u32, out: &mut [u32]) {
    for (position, out) in out.iter_mut().enumerate() {
        let re = -2.0 + 3.0 * (position % SIDE) as f32 / SIDE as f32;
        let im = -1.5 + 3.0 * (position / SIDE) as f32 / SIDE as f32;
        let (mut x, mut y, mut n) = (0.0, 0.0, 0);
        while n < limit && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
            n += 1;
        }
        *out = n;
    }
}

/// On one thread, with the data in cache.
fn against_plain_rust(criterion: &mut Criterion) {
    let (x, bias, mut out) = (random([ROWS, COLS]), random([COLS]), random([ROWS, COLS]));
    let mut counts = Tensor::zeros([SIDE, SIDE], &Device::cpu()).unwrap();
    let (one, two) = (threads(1), threads(2));
    let mut time = |name: &str, pool: &ThreadPool, call: &mut (dyn FnMut() + Send)| {
        criterion.bench_function(name, |bencher| bencher.iter(|| pool.install(&mut *call)));
    };
    let (values, biases) = (x.as_slice().unwrap(), bias.as_slice().unwrap());
    time("softmax/rust", &one, &mut || plain_softmax(values, out.as_mut_slice().unwrap()));
    time("softmax/kernel", &one, &mut || softmax(&x, &mut out).unwrap());
    time("bias_gelu/rust", &one, &mut || {
        plain_bias_gelu(values, biases, out.as_mut_slice().unwrap())
    });
    time("bias_gelu/kernel", &one, &mut || bias_gelu(&x, &bias, &mut out).unwrap());
    time("mandelbrot/rust", &one, &mut || {
        plain_mandelbrot(black_box(LIMIT), counts.as_mut_slice().unwrap())
    });
    time("mandelbrot/kernel", &one, &mut || mandelbrot(LIMIT, &mut counts).unwrap());
    time("mandelbrot/two threads", &two, &mut || mandelbrot(LIMIT, &mut counts).unwrap());
}

/// The throughput is in floating-point operations.
fn matmul(criterion: &mut Criterion) {
    let (mut group, two, mut x) =
        (criterion.benchmark_group("matmul"), threads(2), random([1 << 16]));
    group.sample_size(10).throughput(Throughput::Elements((peak::OPERATIONS * x.len()) as u64));
    group.bench_function("peak", |bencher| bencher.iter(|| two.install(|| peak::fma_peak(&mut x))));
    for side in [1023, 1024, 1025, 2047, 2048, 2049] {
        let [a, b, mut c] = [(); 3].map(|()| random([side, side]));
        group.throughput(Throughput::Elements(2 * side.pow(3) as u64));
        group.bench_function(BenchmarkId::from_parameter(side), |bencher| {
            bencher.iter(|| two.install(|| tensor_kernels::matmul(&a, &b, &mut c)));
        });
    }
}

#[kernel(inline)]
fn mapped(
    #[shape(m, n)] x: impl View<f32, 2>,
    epilogue: impl Fn(f32) -> f32,
    #[shape(m, n)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        out[[i, j]] = epilogue(x.read([i, j]).exp());
    }
}

#[kernel]
fn fused(
    #[shape(m, n)] x: Slice<f32, 2>,
    #[shape(n)] bias: Slice<f32, 1>,
    #[shape(m, n)] out: SliceMut<f32, 2>,
) {
    mapped(par([m, n]).map(|[i, j]| x[[i, j]] + bias[[j]]), |v| v.min(6.0), out);
}

#[kernel]
fn fused_by_hand(
    #[shape(m, n)] x: Slice<f32, 2>,
    #[shape(n)] bias: Slice<f32, 1>,
    #[shape(m, n)] mut out: SliceMut<f32, 2>,
) {
    for [i, j] in par([m, n]) {
        out[[i, j]] = (x[[i, j]] + bias[[j]]).exp().min(6.0);
    }
}

fn fusion(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fusion");
    for (place, rows) in [("cache", ROWS / 2), ("memory", 128 * ROWS)] {
        let (x, bias, mut out) = (random([rows, COLS]), random([COLS]), random([rows, COLS]));
        group.bench_function(BenchmarkId::new(place, "helper"), |bencher| {
            bencher.iter(|| fused(&x, &bias, &mut out))
        });
        group.bench_function(BenchmarkId::new(place, "by hand"), |bencher| {
            bencher.iter(|| fused_by_hand(&x, &bias, &mut out))
        });
    }
}

criterion_group!(benches, against_plain_rust, matmul, fusion);
criterion_main!(benches);
