//! The same computation in several spellings, on one thread. Each should take the plain one's time.
//!
//! No extent is a power of two, or the wider rows of `offset` would change how the caches behave.

mod column_sum;
pub mod product;
pub mod softmax;
mod stencil;
mod transposing_add;

use tensor_core::prelude::*;

use crate::measure::{Outcome, race, random, threads};
use crate::{Case, run};

/// The last applies only to a `par` with two axes.
const SPELLINGS: [&str; 6] = ["plain", "let mut", "temporary", "offset", "helper", "nested"];

const CASES: &[Case<Vec<f64>>] = &[
    ("product", product::case),
    ("column_sum", column_sum::case),
    ("transposing_add", transposing_add::case),
    ("stencil", stencil::case),
    ("softmax", softmax::case),
];

type Spelling<'a> = &'a (dyn Fn(&mut [f32]) -> Outcome + Sync);

pub fn table() {
    let heading: String = SPELLINGS[1..].iter().map(|name| format!("{name:>10}")).collect();
    let mut ratios = Vec::new();
    for (name, times) in run("spellings", &format!(" plain, ms{heading}"), CASES) {
        print!("{name:<20}{:10.2}", times[0]);
        for (spelling, time) in SPELLINGS.iter().zip(&times).skip(1) {
            print!("{:10.2}", time / times[0]);
            ratios.push((name, spelling, time / times[0]));
        }
        println!();
    }
    // A spelling that is faster than the plain one is a difference too.
    let worst = ratios.iter().max_by(|a, b| a.2.ln().abs().total_cmp(&b.2.ln().abs()));
    if let Some((name, spelling, ratio)) = worst {
        println!("worst: {name}, {spelling}: {ratio:.2}");
    }
}

/// `calls` are in the order of `SPELLINGS`.
fn compare(len: usize, calls: &[Spelling]) -> Vec<f64> {
    let one = threads(1);
    let sides: Vec<_> =
        SPELLINGS.iter().zip(calls).map(|(&name, &call)| (name, &one, call)).collect();
    race(2.5, &vec![0.0; len], &sides)
}

/// A matrix, and a copy of it with one more column in front.
fn inputs(rows: usize, cols: usize) -> [Tensor<f32, 2>; 2] {
    let wide = random::<f32>(rows * (cols + 1));
    let narrow = wide.chunks_exact(cols + 1).flat_map(|row| &row[1..]).copied().collect();
    [(narrow, cols), (wide, cols + 1)]
        .map(|(data, cols)| Tensor::from_vec(data, [rows, cols]).unwrap())
}
