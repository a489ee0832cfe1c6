//! Products with no tiles, beside the library's, on all threads.

use tensor_core::prelude::*;
use tensor_kernels::{Conv2d, conv2d, matmul};

use crate::measure::{Outcome, race, random, threads};
use crate::spellings::product;
use crate::{Case, run};

const CASES: &[Case<[f64; 2]>] = &[
    ("matmul 512", || matmul_case(512)),
    ("matmul 2048", || matmul_case(2048)),
    ("batched 512", || batched_case(512)),
    ("batched 2048", || batched_case(2048)),
    ("conv 512", || conv_case(512)),
    ("conv 2048", || conv_case(2048)),
];

pub fn table() {
    for (name, [library, ours]) in run("products", "  ours, ms library, ms   share", CASES) {
        println!("{name:<20}{ours:10.2}{library:12.2}{:7.0}%", 100.0 * library / ours);
    }
}

fn versus(
    len: usize,
    ours: impl Fn(&mut [f32]) -> Outcome + Sync,
    library: impl Fn(&mut [f32]) -> Outcome + Sync,
) -> [f64; 2] {
    let all = threads(0);
    let times = race(2.0, &vec![0.0; len], &[("library", &all, &library), ("plain", &all, &ours)]);
    [times[0], times[1]]
}

fn tensor<const R: usize>(shape: [usize; R]) -> Tensor<f32, R> {
    Tensor::from_vec(random(shape.iter().product()), shape).unwrap()
}

fn matmul_case(n: usize) -> [f64; 2] {
    let (a, b) = (tensor([n, n]), tensor([n, n]));
    versus(
        n * n,
        |c| product::plain(&a, &b, SliceMut::new(c, [n, n])?),
        |c| matmul(&a, &b, SliceMut::new(c, [n, n])?),
    )
}

#[kernel]
fn batched(
    #[shape(batch, m, k)] a: Slice<f32, 3>,
    #[shape(batch, k, n)] b: Slice<f32, 3>,
    #[shape(batch, m, n)] mut c: SliceMut<f32, 3>,
) {
    for [s, i, j] in par([batch, m, n]) {
        c[[s, i, j]] = par(k).map(|p| a[[s, i, p]] * b[[s, p, j]]).sum();
    }
}

fn batched_case(n: usize) -> [f64; 2] {
    // With square matrices at 2048, there would be time for a batch of only one.
    let shape = [4, 512, n];
    let (a, b) = (tensor(shape), tensor([4, n, n]));
    versus(
        a.len(),
        |c| batched(&a, &b, SliceMut::new(c, shape)?),
        |c| matmul(&a, &b, SliceMut::new(c, shape)?),
    )
}

#[kernel]
fn conv(
    #[shape(batch, cin, h, w)] x: Slice<f32, 4>,
    #[shape(cout, cin, 3, 3)] filter: Slice<f32, 4>,
    #[shape(batch, cout, h - 2, w - 2)] mut out: SliceMut<f32, 4>,
) {
    for [b, o, i, j] in par([batch, cout, h - 2, w - 2]) {
        out[[b, o, i, j]] = par([cin, 3, 3])
            .map(|[c, di, dj]| x[[b, c, i + di, j + dj]] * filter[[o, c, di, dj]])
            .sum();
    }
}

fn conv_case(w: usize) -> [f64; 2] {
    let (channels, h) = (32, 256);
    let (x, filter) = (tensor([1, channels, h, w]), tensor([channels, channels, 3, 3]));
    let shape = [1, channels, h - 2, w - 2];
    versus(
        shape.iter().product(),
        |out| conv(&x, &filter, SliceMut::new(out, shape)?),
        |out| conv2d(&x, &filter, Conv2d::default(), SliceMut::new(out, shape)?),
    )
}
