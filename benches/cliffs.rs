//! Looks for sizes, shapes, layouts and instruction sets on which a library kernel falls off a cliff.
//!
//! Each cell is the kernel's share of the ceiling that applies there, over its usual share. That
//! ceiling is a copy from the same input to the same output, a pass over as much memory, or
//! else the peak of fused multiply-adds.

#[path = "support/peak.rs"]
mod peak;

use std::time::{Duration, Instant};

use tensor_core::__private::lanes::Level;
use tensor_core::prelude::*;
use tensor_kernels::{self as k, Conv2d, Mask};

type Outcome = Result<(), Error>;
/// A kernel's name, the seconds that its ceiling would take, and those that it takes.
type Timing = (&'static str, f64, f64);

/// A shared machine can be slow for seconds on end, so the cases take turns.
const ROUNDS: usize = 8;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    /// For kernels that memory limits.
    matrix: [usize; 2],
    product: [usize; 3],
    /// Heads and positions.
    attention: [usize; 2],
    /// The batch, the height and the width.
    pictures: [usize; 3],
    is_transposed: bool,
}

const USUAL: Case = Case {
    name: "usual",
    matrix: [4096, 1024],
    product: [1024; 3],
    attention: [12, 1024],
    pictures: [8, 56, 56],
    is_transposed: false,
};
const CASES: [Case; 8] = [
    USUAL,
    Case {
        name: "a tenth",
        matrix: [410, 1024],
        product: [475; 3],
        attention: [12, 324],
        pictures: [1, 45, 56],
        ..USUAL
    },
    Case {
        name: "ten times",
        matrix: [40_960, 1024],
        product: [2206; 3],
        attention: [12, 3238],
        pictures: [80, 56, 56],
        ..USUAL
    },
    Case {
        name: "odd",
        matrix: [4099, 1021],
        product: [1021, 1031, 1019],
        attention: [11, 1031],
        pictures: [7, 59, 53],
        ..USUAL
    },
    Case {
        name: "tall",
        matrix: [65_536, 64],
        product: [16_384, 64, 1024],
        attention: [1, 3547],
        pictures: [8, 196, 16],
        ..USUAL
    },
    Case {
        name: "wide",
        matrix: [64, 65_536],
        product: [64, 16_384, 1024],
        attention: [768, 128],
        pictures: [8, 16, 196],
        ..USUAL
    },
    Case { name: "transposed", is_transposed: true, ..USUAL },
    Case { name: "AVX2", ..USUAL },
];

/// The best time, since a shared machine only ever adds to it.
fn seconds(mut launch: impl FnMut() -> Outcome) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < Duration::from_millis(100) {
        let began = Instant::now();
        launch().unwrap();
        times.push(began.elapsed().as_secs_f64());
    }
    times.into_iter().fold(f64::MAX, f64::min)
}

fn filled<const R: usize>(shape: [usize; R]) -> Tensor<f32, R> {
    let mut tensor = Tensor::zeros(shape, &Device::cpu()).unwrap();
    tensor.iter_mut().for_each(|it| *it = fastrand::f32() - 0.5);
    tensor
}

impl Case {
    /// A view of `tensor`'s memory with the same shape, and the last two axes in this case's order.
    fn input<const R: usize>(self, tensor: &Tensor<f32, R>) -> Result<Slice<'_, f32, R>, Error> {
        if !self.is_transposed {
            return Ok(tensor.view());
        }
        let mut shape = tensor.shape();
        shape.swap(R - 2, R - 1);
        tensor.view().reshape(shape)?.transpose(R - 2, R - 1)
    }

    fn timings(self) -> Result<Vec<Timing>, Error> {
        let [rows, cols] = self.matrix;
        let (stored, mut out, row) = (filled(self.matrix), filled(self.matrix), filled([cols]));
        let (x, mut down, mut across) =
            (self.input(&stored)?, filled([rows, 1]), filled([1, cols]));
        let flat = stored.view().reshape([rows * cols])?;
        let (copy, plain_copy) =
            (seconds(|| k::copy(x, &mut out)), seconds(|| k::copy(&stored, &mut out)));
        let read = seconds(|| k::dot(flat, flat).map(drop));
        let mut timings = vec![
            ("gelu_tanh", copy, seconds(|| k::gelu_tanh(x, &mut out))),
            ("softmax", copy, seconds(|| k::softmax(x, 1, &mut out))),
            ("layer_norm", copy, seconds(|| k::layer_norm(x, &row, &row, 1e-5, &mut out))),
            ("cumsum", copy, seconds(|| k::cumsum(x, 1, &mut out))),
            (
                "transpose",
                plain_copy,
                seconds(|| k::transpose(x, 0, 1, out.view_mut().reshape([cols, rows])?)),
            ),
            ("row sum", read, seconds(|| k::sum(x, 1, &mut down))),
            ("column sum", read, seconds(|| k::sum(x, 0, &mut across))),
            (
                "gemv",
                read,
                seconds(|| k::gemv(1.0, x, &row, 0.0, down.view_mut().reshape([rows])?)),
            ),
        ];

        let mut chains = filled([1 << 14]);
        let per_operation =
            seconds(|| peak::fma_peak(&mut chains)) / (peak::OPERATIONS * chains.len()) as f64;
        let mut add = |name, operations: usize, seconds: f64| {
            timings.push((name, per_operation * operations as f64, seconds))
        };

        let [m, n, depth] = self.product;
        let (a, b, mut c) = (filled([m, depth]), filled([depth, n]), filled([m, n]));
        add(
            "matmul",
            2 * m * n * depth,
            seconds(|| k::matmul(self.input(&a)?, self.input(&b)?, &mut c)),
        );

        let [heads, len] = self.attention;
        let (stored, mut out) = (filled([1, heads, len, 64]), filled([1, heads, len, 64]));
        let x = self.input(&stored)?;
        add(
            "attention",
            2 * heads * len * len * 64,
            seconds(|| k::attention(x, x, x, Mask::Causal, &mut out)),
        );

        let [batch, h, w] = self.pictures;
        let (x, filter, mut out) =
            (filled([batch, 64, h, w]), filled([64, 64, 3, 3]), filled([batch, 64, h, w]));
        let options = Conv2d::default().padding([1, 1]);
        add(
            "conv2d",
            2 * x.len() * 64 * 9,
            seconds(|| k::conv2d(self.input(&x)?, &filter, options, &mut out)),
        );
        Ok(timings)
    }
}

fn main() -> Outcome {
    // `cargo test --benches` passes no `--bench`, and these sizes are too large for its build.
    if !std::env::args().any(|it| it == "--bench") {
        return Ok(());
    }
    let cases = CASES
        .iter()
        .filter(|case| case.name != "AVX2" || Level::available().contains(&Level::Avx2));
    let level = |case: &Case| if case.name == "AVX2" { Level::Avx2 } else { Level::current() };
    let round = || -> Result<Vec<_>, Error> {
        cases.clone().map(|case| level(case).force(|| case.timings())).collect()
    };
    let mut columns = round()?;
    for _ in 1..ROUNDS {
        for (best, new) in columns.iter_mut().flatten().zip(round()?.concat()) {
            *best = (best.0, best.1.min(new.1), best.2.min(new.2));
        }
    }
    let share = |(_, ceiling, own): Timing| ceiling / own;
    let names: Vec<_> = cases.skip(1).map(|case| case.name).collect();
    println!(
        "| Kernel | Usual share | {} |\n| --- |{}",
        names.join(" | "),
        " ---: |".repeat(columns.len())
    );
    for (row, &timing) in columns[0].iter().enumerate() {
        let (kernel, usual) = (timing.0, share(timing));
        let cells: Vec<_> = columns[1..]
            .iter()
            .map(|column| format!("{:.2}", share(column[row]) / usual))
            .collect();
        println!("| {kernel} | {:.0}% | {} |", 100.0 * usual, cells.join(" | "));
    }
    Ok(())
}
