//! What the race proof leaves until a loop starts, and what the reference form detects.

use tensor_core::ErrorKind::{OutOfBounds, Race};
use tensor_core::prelude::*;

use crate::support::{assert_each, assert_fails, everywhere, iota, vector};

#[test]
fn proved_patterns_reach_each_element_once() {
    #[kernel]
    fn patterns(block: usize, #[shape(5, n)] mut out: SliceMut<i32, 2>) {
        for i in par(n) {
            out[[0, n - 1 - i]] += i as i32;
        }
        for i in par(n / 2) {
            out[[1, 2 * i + 1]] += out[[1, 2 * i]] + 1;
        }
        for i in par(n / block) {
            for j in 0..block {
                out[[2, i * block + j]] += j as i32;
            }
        }
        for i in par(n).step_by(block) {
            for j in par(block) {
                out[[3, i + j]] += i as i32;
            }
        }
        for i in par(n) {
            out[[4, (i + block) % n]] += i as i32;
        }
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([5, 90], device)?;
        patterns(6, &mut out)?;
        assert_each(&out, |[row, i]| [89 - i, i % 2, i % 6, i / 6 * 6, (i + 84) % 90][row] as i32);
        Ok(())
    });
}

#[test]
fn a_stride_of_zero_is_an_error_before_the_loop_writes() {
    #[kernel]
    fn strided(stride: usize, count: usize, mut out: SliceMut<i32, 1>) {
        for i in par(count) {
            out[[stride * i]] = -1;
        }
    }

    everywhere(|device| {
        let mut out = iota([6], device)?;
        strided(2, 3, &mut out)?;
        // One iteration cannot race.
        strided(0, 1, out.view_mut().narrow(0, 5..6)?)?;
        assert_eq!(out.to_vec()?, [-1, 1, -1, 3, -1, -1]);
        let mut out = iota([6], device)?;
        assert_fails(strided(0, 2, &mut out), device, Race, &["writes `out[[stride * i]]`"]);
        out.clear_error();
        assert_each(&out, |[i]| i as i32);
        Ok(())
    });
}

#[test]
fn halves_that_overlap_are_an_error() {
    #[kernel]
    fn fold(count: usize, gap: usize, #[shape(h, _)] mut x: SliceMut<i32, 2>) {
        for i in par(h) {
            for t in par(count) {
                x[[i, t]] += x[[i, t + gap]];
            }
        }
    }

    everywhere(|device| {
        let mut x = iota([2, 8], device)?;
        fold(4, 4, &mut x)?;
        assert_each(&x, |[i, j]| if j < 4 { 16 * i + 2 * j + 4 } else { 8 * i + j } as i32);
        assert_fails(fold(4, 3, &mut x), device, Race, &["`x[[i, t]]`", "`x[[i, t + gap]]`"]);
        Ok(())
    });
}

#[test]
fn a_pivot_row_among_those_written_is_an_error() {
    #[kernel]
    fn eliminate(pivot: usize, first: usize, #[shape(h, w)] mut x: SliceMut<i32, 2>) {
        for [i, j] in par([first..h, 0..w]) {
            x[[i, j]] -= x[[pivot, j]];
        }
    }

    everywhere(|device| {
        let mut x = iota([4, 20], device)?;
        eliminate(1, 2, &mut x)?;
        assert_each(&x, |[i, j]| if i < 2 { 20 * i + j } else { 20 * (i - 1) } as i32);
        assert_fails(eliminate(2, 1, &mut x), device, Race, &["reads `x[[pivot, j]]`"]);
        Ok(())
    });
}

#[kernel]
fn permute(#[shape(n)] to: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<i32, 1>) {
    // SAFETY: the tests pass distinct places, or else run the reference form.
    for i in unsafe { par_unchecked(n) } {
        out[[to[[i]] as usize]] = i as i32;
    }
}

#[test]
fn an_unchecked_loop_runs_and_keeps_its_bounds_checks() {
    everywhere(|device| {
        let mut out = Tensor::zeros([64], device)?;
        permute(&vector((0..64).map(|i| i ^ 21), device)?, &mut out)?;
        assert_each(&out, |[i]| i as i32 ^ 21);
        assert_fails(permute(&vector(1..65, device)?, &mut out), device, OutOfBounds, &["[64]"]);
        Ok(())
    });
}

#[kernel(inline)]
fn bump(cells: &mut SliceMut<i32, 1>, at: usize) {
    cells[[at]] += 1;
}

/// Each `way` races when `reach` is one, and does not when it is zero.
#[kernel]
fn racy(way: u32, reach: usize, mut out: SliceMut<i32, 1>) {
    let mut shared = [0; 8];
    // SAFETY: only the reference form runs this, and it stops at a race.
    for i in unsafe { par_unchecked(1..4) } {
        let mut own = [0; 2];
        own[0] = 1;
        match way {
            0 => out[[i]] = out[[i - reach]],
            1 => out[[i]] = out[[i + reach]],
            2 => shared[i] = shared[i + reach],
            3 => bump(&mut out, i >> reach),
            4 => {
                out.atomic_add([0], 1);
                shared[i] = out[[1 - reach]];
            }
            5 => {
                for j in par(2) {
                    out[[i * (2 - reach) + j]] = own[j];
                }
            }
            _ => {
                shared[i] = 1;
                let all = if reach == 1 { shared } else { [0; 8] };
                out[[i]] = all[0];
            }
        }
    }
}

#[test]
fn the_reference_form_detects_each_kind_of_conflict() -> Result<(), Error> {
    let cpu = &Device::cpu();
    reference(|| {
        let launch = permute(&vector([2, 0, 2], cpu)?, &mut iota([3], cpu)?);
        assert_fails(launch, cpu, Race, &["data race on element [2] of `out`", "at line"]);
        for way in 0..7 {
            println!("way {way}");
            racy(way, 0, &mut iota([8], cpu)?)?;
            assert_fails(racy(way, 1, &mut iota([8], cpu)?), cpu, Race, &["data race on"]);
        }
        Ok(())
    })
}
