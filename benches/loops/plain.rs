//! Kernels beside the safe Rust loop that one would write first. A ratio above 1 is in our favour.
//!
//! Half of the cases fit a cache of 32 MiB.

use crate::measure::{Datum, Outcome, race, threads};
use crate::{npbench, run, scattered, short, strided};

/// In milliseconds.
pub struct Times {
    rust: f64,
    one_thread: f64,
    two_threads: f64,
}

pub fn versus<T: Datum>(
    start: Vec<T>,
    ours: impl Fn(&mut [T]) -> Outcome + Sync,
    rust: impl Fn(&mut [T]) + Sync,
) -> Times {
    let (one, two) = (threads(1), threads(2));
    let rust = |out: &mut [T]| {
        rust(out);
        Ok(())
    };
    let times = race(
        0.45,
        &start,
        &[("Rust", &one, &rust), ("one thread", &one, &ours), ("two threads", &two, &ours)],
    );
    Times { rust: times[0], one_thread: times[1], two_threads: times[2] }
}

pub fn table() {
    let cases = [short::CASES, strided::CASES, scattered::CASES, npbench::CASES].concat();
    let mut rows = Vec::new();
    for (name, times) in run("plain", "  ours, ms  Rust, ms     ratio 2 threads", &cases) {
        let Times { rust, one_thread, two_threads } = times;
        let [one, two] = [rust / one_thread, rust / two_threads];
        println!("{name:<20}{one_thread:10.2}{rust:10.2}{one:10.2}{two:10.2}");
        rows.push((name, [one, two]));
    }
    let Some((name, [worst, _])) = rows.iter().min_by(|a, b| a.1[0].total_cmp(&b.1[0])) else {
        return;
    };
    let [one, two] = [0, 1].map(|column| {
        (rows.iter().map(|row| row.1[column].ln()).sum::<f64>() / rows.len() as f64).exp()
    });
    println!("{:<40}{one:10.2}{two:10.2}", "geometric mean");
    println!("{:<40}{worst:10.2}", format!("worst: {name}"));
}
