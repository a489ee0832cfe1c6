//! A space with no points takes no time, whichever axis is empty and however its loops are laid out.

use tensor_core::prelude::*;

use crate::support::{everywhere, vector};
use crate::within_a_minute;

const LONG: usize = 1 << 40;

#[kernel]
fn count(rows: usize, cols: usize, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        out[[i]] = par([rows, cols]).map(|[r, c]| (r ^ c) as u32).sum();
    }
}

#[kernel]
fn tally(rows: usize, cols: usize, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        out[[i]] = 0;
        for _ in par([rows, cols]) {
            out.atomic_add([i], 1);
        }
    }
}

/// Its rows share their loads, so several are summed together.
#[kernel]
fn weigh(rows: usize, cols: usize, x: Slice<u32, 1>, #[shape(m, n)] mut out: SliceMut<u32, 2>) {
    for [i, j] in par([m, n]) {
        out[[i, j]] = par([rows, cols]).map(|_| x[[i]] * x[[j]]).sum();
    }
}

/// A GPU's unit runs the innermost loops in order, and its compiler does not drop these.
#[kernel]
fn beside_a_team(rows: usize, cols: usize, #[shape(m, n)] mut out: SliceMut<u32, 2>) {
    for i in par(m) {
        for j in par(n) {
            let seed = out[[i, j]];
            out[[i, j]] = par([rows, cols]).map(|[r, c]| (r ^ c) as u32 + seed).sum();
        }
    }
}

#[test]
fn an_empty_space_takes_no_time() {
    within_a_minute(|| {
        everywhere(|device| {
            for (rows, cols) in [(LONG, 0), (0, LONG)] {
                let [mut counts, mut tallies] = [vector([9, 9], device)?, vector([9, 9], device)?];
                count(rows, cols, &mut counts)?;
                tally(rows, cols, &mut tallies)?;
                assert_eq!([counts.to_vec()?, tallies.to_vec()?], [[0, 0]; 2]);

                let mut out = Tensor::from_vec(vec![9; 25], [5, 5])?.to(device)?;
                weigh(rows, cols, &vector(1..=5, device)?, &mut out)?;
                assert_eq!(out.to_vec()?, [0; 25]);

                let mut out = Tensor::from_vec(vec![9; 80], [2, 40])?.to(device)?;
                beside_a_team(rows, cols, &mut out)?;
                assert_eq!(out.to_vec()?, [0; 80]);
            }
            Ok(())
        });
    });
}
