//! Reads and updates at places that the data chooses.

use tensor_core::prelude::*;

use crate::Case;
use crate::measure::{indices, random};
use crate::plain::{Times, versus};

pub const CASES: &[Case<Times>] =
    &[("gather", gather_case), ("histogram", histogram_case), ("deposit", deposit_case)];

#[kernel]
fn gather(
    table: Slice<f32, 1>,
    #[shape(n)] index: Slice<u32, 1>,
    #[shape(n)] mut out: SliceMut<f32, 1>,
) {
    for i in par(n) {
        out[[i]] = table[[index[[i]] as usize]];
    }
}

fn gather_case() -> Times {
    let (n, size) = (5_000_000, 100_000);
    let (table, index) = (random::<f32>(size), indices(n, size));
    versus(
        vec![0.0; n],
        |out| gather(Slice::from(&table), Slice::from(&index), SliceMut::new(out, [n])?),
        |out| {
            for (out, &i) in out.iter_mut().zip(&index) {
                *out = table[i as usize];
            }
        },
    )
}

#[kernel]
fn histogram(#[shape(n)] bytes: Slice<u8, 1>, #[shape(256)] mut bins: SliceMut<u32, 1>) {
    for i in par(n) {
        bins.atomic_add([bytes[[i]] as usize], 1);
    }
}

fn histogram_case() -> Times {
    let bytes = random::<u8>(4_000_000);
    versus(
        vec![0; 256],
        |bins| histogram(Slice::from(&bytes), SliceMut::new(bins, [256])?),
        |bins| bytes.iter().for_each(|&byte| bins[byte as usize] += 1),
    )
}

/// Shares each particle's mass among the four points around it.
#[kernel]
fn deposit(
    #[shape(n, 2)] place: Slice<f32, 2>,
    #[shape(n)] mass: Slice<f32, 1>,
    mut grid: SliceMut<f32, 2>,
) {
    for p in par(n) {
        let (y, x, m) = (place[[p, 0]], place[[p, 1]], mass[[p]]);
        let (i, j) = (y as usize, x as usize);
        let (v, u) = (y - i as f32, x - j as f32);
        grid.atomic_add([i, j], m * (1.0 - v) * (1.0 - u));
        grid.atomic_add([i, j + 1], m * (1.0 - v) * u);
        grid.atomic_add([i + 1, j], m * v * (1.0 - u));
        grid.atomic_add([i + 1, j + 1], m * v * u);
    }
}

fn deposit_case() -> Times {
    let (n, side) = (500_000, 256);
    let place: Vec<_> = (0..2 * n).map(|_| fastrand::f32() * (side - 2) as f32).collect();
    let mass = random::<f32>(n);
    versus(
        vec![0.0; side * side],
        |grid| {
            deposit(
                Slice::new(&place, [n, 2])?,
                Slice::from(&mass),
                SliceMut::new(grid, [side, side])?,
            )
        },
        |grid| {
            for (p, m) in place.chunks_exact(2).zip(&mass) {
                let (i, j) = (p[0] as usize, p[1] as usize);
                let (v, u) = (p[0] - i as f32, p[1] - j as f32);
                grid[i * side + j] += m * (1.0 - v) * (1.0 - u);
                grid[i * side + j + 1] += m * (1.0 - v) * u;
                grid[(i + 1) * side + j] += m * v * (1.0 - u);
                grid[(i + 1) * side + j + 1] += m * v * u;
            }
        },
    )
}
