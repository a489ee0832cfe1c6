//! Heat spreads over a plate whose rows are split among MPI ranks: `mpiexec -n 3 heat`.
//!
//! The first rank then runs the whole plate alone, and fails unless every bit is the same.

use std::ops::Range;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use tensor_core::prelude::*;

const ROWS: usize = 101;
const COLUMNS: usize = 64;
const STEPS: usize = 200;
const DENSE: &str = "whole rows of a tensor on the host are contiguous";

/// Each grid has a border of one element. Where another rank has the next rows, that is their halo.
#[kernel]
fn diffuse(#[shape(m + 2, n + 2)] now: Slice<f32, 2>, #[shape(m, n)] mut next: SliceMut<f32, 2>) {
    for [i, j] in par([m, n]) {
        let sides = now[[i, j + 1]] + now[[i + 2, j + 1]] + now[[i + 1, j]] + now[[i + 1, j + 2]];
        next[[i, j]] = 0.2 * (now[[i + 1, j + 1]] + sides);
    }
}

/// Gives these rows of the plate at the end, with their border. `swap_halos` runs before each step.
fn simulate(
    rows: Range<usize>,
    mut swap_halos: impl FnMut(SliceMut<f32, 2>) -> Result<(), Error>,
) -> Result<Tensor<f32, 2>, Error> {
    let start = |[i, j]: [usize; 2]| ((rows.start + i) * j % 97) as f32;
    let mut now = Tensor::from_fn([rows.len() + 2, COLUMNS + 2], start)?;
    let mut next = now.to_contiguous()?;
    for _ in 0..STEPS {
        swap_halos(now.view_mut())?;
        diffuse(&now, next.view_mut().slice(s![1..rows.len() + 1, 1..COLUMNS + 1])?)?;
        std::mem::swap(&mut now, &mut next);
    }
    Ok(now)
}

/// MPI reads and writes the grid's own memory.
fn swap_halos(world: &SimpleCommunicator, mut grid: SliceMut<f32, 2>) -> Result<(), Error> {
    let (rank, last) = (world.rank(), grid.dim(0) - 1);
    let swap = |edge: Slice<f32, 1>, mut halo: SliceMut<f32, 1>, other| {
        let other = world.process_at_rank(other);
        let (edge, halo) = (edge.as_slice().expect(DENSE), halo.as_mut_slice().expect(DENSE));
        send_receive_into(edge, &other, halo, &other);
    };
    if rank > 0 {
        let (mut halo, own) = grid.reborrow().split_at(0, 1)?;
        swap(own.view().at(0), halo.at_mut(0), rank - 1);
    }
    if rank + 1 < world.size() {
        let (own, mut halo) = grid.split_at(0, last)?;
        swap(own.view().at(last - 1), halo.at_mut(0), rank + 1);
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    // A kernel's threads never call MPI.
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("it is first");
    let world = universe.world();
    let ranks = world.size() as usize;
    assert!(ranks <= ROWS, "each rank needs a row, and there are {ROWS}");
    let share = |rank: i32| ROWS * rank as usize / ranks..ROWS * (rank as usize + 1) / ranks;
    let rows = share(world.rank());
    let part = simulate(rows.clone(), |grid| swap_halos(&world, grid))?;
    let part = part.view().narrow(0, 1..rows.len() + 1)?;
    if world.rank() > 0 {
        world.process_at_rank(0).send(part.as_slice().expect(DENSE));
        return Ok(());
    }

    let mut joined = Tensor::zeros([ROWS, COLUMNS + 2], &Device::cpu())?;
    joined.view_mut().narrow(0, rows)?.copy_from(part)?;
    for rank in 1..world.size() {
        let mut theirs = joined.view_mut().narrow(0, share(rank))?;
        world.process_at_rank(rank).receive_into(theirs.as_mut_slice().expect(DENSE));
    }
    let alone = simulate(0..ROWS, |_| Ok(()))?;
    let alone = alone.view().narrow(0, 1..ROWS + 1)?;
    let differing =
        joined.view().iter().zip(alone.iter()).filter(|(a, b)| a.to_bits() != b.to_bits());
    assert_eq!(differing.count(), 0, "some elements differ from those of one rank");
    println!("{ranks} ranks match one rank exactly, after {STEPS} steps on {ROWS} x {COLUMNS}");
    Ok(())
}
