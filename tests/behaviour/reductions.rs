//! Computed tensors: reductions, scans and `collect`, at each level of nesting.

use tensor_core::prelude::*;

use crate::support::{
    AWKWARD, as_in_rust, assert_each, everywhere, integers, iota, poisoned, random, vector,
};

/// Enough iterations for several threads, and for several workgroups.
const LARGE: usize = 140_001;

/// `x -> scale * x + shift`. Composing them is associative, and not commutative.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Affine {
    scale: u32,
    shift: u32,
}

const SAME: Affine = Affine { scale: 1, shift: 0 };

#[kernel(inline)]
fn then(first: Affine, second: Affine) -> Affine {
    Affine { scale: first.scale * second.scale, shift: first.shift * second.scale + second.shift }
}

/// What composing `x -> 3 * x + shift` for each shift makes of zero.
fn horner(shifts: impl IntoIterator<Item = u32>) -> u32 {
    shifts.into_iter().fold(0, |x, shift| x.wrapping_mul(3).wrapping_add(shift))
}

as_in_rust! {
    fn each_lane_reduces_a_range_of_its_own(v: u32) -> u32 {
        let n = v as usize % 9;
        let terms = par(n).map(|k| v ^ k as u32);
        let digits = par(2..n).map(|k| Affine { scale: 10, shift: k as u32 });
        terms.sum() + terms.max() + terms.min() % 1000 + digits.reduce_ordered(SAME, then).shift
    }

    fn reductions_nest_and_take_steps(v: u32) -> u32 {
        let grid = par([1..4, 0..7]).step_by([2, 3]).map(|[i, j]| v * i as u32 + j as u32);
        let rows = par(3).map(|i| par(i + 1).map(|j| v % (j as u32 + 2)).sum());
        grid.sum() + grid.read([3, 6]) + rows.max() + grid.shape()[1] as u32
    }

    fn each_lane_collects_and_scans(v: u32) -> u32 {
        let squares = par(1..6).map(|k| (v % 7 * k as u32, k * k)).collect();
        let mut prefixes = [0; 6];
        for (k, total) in squares.clone().map(|(term, _)| term).scan(0, |a, b| a + b) {
            prefixes[k] = total;
        }
        prefixes[v as usize % 6] + squares.read(v as usize % 5 + 1).1 as u32
    }
}

#[test]
fn the_whole_device_reduces() {
    #[kernel]
    fn summary(#[shape(n)] x: Slice<u32, 1>) -> (u32, u32, u32, [u32; 2], u32) {
        let values = par(n).map(|i| x[[i]]);
        let parities = values.map(|v| [1 - v % 2, v % 2]);
        let ordered = values.map(|shift| Affine { scale: 3, shift }).reduce_ordered(SAME, then);
        let counts = parities.reduce([0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        (values.sum(), values.min(), values.max(), counts, ordered.shift)
    }

    everywhere(|device| {
        for n in AWKWARD.into_iter().chain([LARGE]) {
            let x = integers(n, 1000, 1);
            let (all, odd) = (|| x.iter().copied(), x.iter().map(|v| v % 2).sum::<u32>());
            let (least, most) = (all().min().unwrap_or(u32::MAX), all().max().unwrap_or(0));
            let expected = (all().sum(), least, most, [n as u32 - odd, odd], horner(all()));
            assert_eq!(summary(&vector(all(), device)?)?, expected, "of {n}");
        }
        Ok(())
    });
}

#[test]
fn an_ordered_reduction_keeps_row_major_order_at_each_level() {
    #[kernel]
    fn hashes(
        #[shape(h, w)] x: Slice<u32, 2>,
        #[shape(h)] mut rows: SliceMut<u32, 1>,
        #[shape(w)] mut columns: SliceMut<u32, 1>,
    ) -> u32 {
        let step = |i, j| Affine { scale: 3, shift: x[[i, j]] };
        for i in par(h) {
            rows[[i]] = par(w).map(|j| step(i, j)).reduce_ordered(SAME, then).shift;
        }
        for j in par(w) {
            columns[[j]] = par(h).map(|i| step(i, j)).reduce_ordered(SAME, then).shift;
        }
        par([w, h]).map(|[j, i]| step(i, j)).reduce_ordered(SAME, then).shift
    }

    everywhere(|device| {
        for [h, w] in [[0, 3], [1, 1], [3, 700], [70, 17]] {
            let (mut rows, mut columns) = (poisoned([h], device)?, poisoned([w], device)?);
            let whole = hashes(&iota([h, w], device)?, &mut rows, &mut columns)?;
            let column = |j: usize| (0..h).map(move |i| (i * w + j) as u32);
            assert_each(&rows, |[i]| horner((0..w).map(|j| (i * w + j) as u32)));
            assert_each(&columns, |[j]| horner(column(j)));
            assert_eq!(whole, horner((0..w).flat_map(column)));
        }
        Ok(())
    });
}

#[test]
fn a_reduction_of_any_rank() {
    #[kernel]
    fn total<const R: usize>(#[shape(..dims)] x: Slice<i32, R>) -> (i32, usize) {
        let last_coordinates = par(dims).map(|p| if R > 0 { p[p.len().max(1) - 1] } else { 0 });
        (par(dims).map(|p| x[p]).sum(), last_coordinates.sum())
    }

    everywhere(|device| {
        assert_eq!(total(&Tensor::from_vec(vec![7], [])?.to(device)?)?, (7, 0));
        assert_eq!(total(iota([5, 2, 20], device)?.view().transpose(0, 2)?)?, (19_900, 400));
        assert_eq!(total(&iota([5, 0, 2], device)?)?, (0, 0));
        Ok(())
    });
}

#[test]
fn reductions_three_deep() {
    #[kernel]
    fn best_rows(#[shape(b, h, w)] x: Slice<i32, 3>, #[shape(b)] mut out: SliceMut<i32, 1>) -> i32 {
        let best = |k| par(h).map(|i| par(w).map(|j| x[[k, i, j]]).sum()).max();
        for k in par(b) {
            out[[k]] = best(k);
        }
        par(b).map(best).min()
    }

    everywhere(|device| {
        let mut out = poisoned([4], device)?;
        let last_row = |k: usize| (0..37).map(|j| ((k * 5 + 4) * 37 + j) as i32).sum();
        assert_eq!(best_rows(&iota([4, 5, 37], device)?, &mut out)?, last_row(0));
        assert_each(&out, |[k]| last_row(k));
        Ok(())
    });
}

#[test]
fn the_whole_device_scans_in_place() {
    #[kernel]
    fn filter(#[shape(n)] mut x: SliceMut<u32, 1>) {
        for (i, so_far) in par(n).map(|i| Affine { scale: 3, shift: x[[i]] }).scan(SAME, then) {
            x[[i]] = so_far.shift;
        }
    }

    everywhere(|device| {
        for n in AWKWARD.into_iter().chain([LARGE]) {
            let mut expected = integers(n, 1000, 2);
            let mut x = vector(expected.clone(), device)?;
            filter(&mut x)?;
            for i in 1..n {
                expected[i] = horner([expected[i - 1], expected[i]]);
            }
            assert_each(&x, |[i]| expected[i]);
        }
        Ok(())
    });
}

#[test]
fn scans_run_along_either_axis() {
    #[kernel]
    fn summed_area(#[shape(h, w)] mut x: SliceMut<i32, 2>) {
        for i in par(h) {
            for (j, total) in par(w).map(|j| x[[i, j]]).scan(0, |a, b| a + b) {
                x[[i, j]] = total;
            }
        }
        for j in par(w) {
            for (i, total) in par(h).map(|i| x[[i, j]]).scan(0, i32::wrapping_add) {
                x[[i, j]] = total;
            }
        }
    }

    everywhere(|device| {
        for [h, w] in [[0, 2], [3, 600], [37, 19]] {
            let mut x = Tensor::from_fn([h, w], |[i, _]| i as i32 + 1)?.to(device)?;
            summed_area(&mut x)?;
            assert_each(&x, |[i, j]| ((i + 1) * (i + 2) / 2 * (j + 1)) as i32);
        }
        Ok(())
    });
}

#[test]
fn a_scan_takes_a_start_a_step_and_continue() {
    #[kernel]
    fn odd_prefixes(#[shape(n)] mut out: SliceMut<u32, 1>) {
        for (i, total) in par(1..n).step_by(2).map(|i| i as u32).scan(0, |a, b| a + b) {
            if i % 3 == 0 {
                continue;
            }
            out[[i]] = total;
        }
    }

    everywhere(|device| {
        let mut out = Tensor::zeros([131], device)?;
        odd_prefixes(&mut out)?;
        assert_each(
            &out,
            |[i]| if i % 2 == 1 && i % 3 != 0 { (i as u32 / 2 + 1).pow(2) } else { 0 },
        );
        Ok(())
    });
}

#[test]
fn collect_keeps_what_a_loop_then_overwrites() {
    #[kernel]
    fn flip_then_rotate(#[shape(h, w)] mut x: SliceMut<i32, 2>) {
        let before = par([h, w]).map(|p| x[p]).collect();
        for [i, j] in par([h, w]) {
            x[[i, j]] = before.read([h - 1 - i, j]);
        }
        for i in par(h) {
            let row = par(w).map(|j| (x[[i, j]], j % 2 == 0)).collect();
            for j in par(w) {
                let (value, is_even) = row.read((j + 1) % w);
                x[[i, j]] = if is_even { value } else { -value };
            }
        }
    }

    everywhere(|device| {
        for w in AWKWARD.into_iter().chain([5000]) {
            let mut x = iota([5, w], device)?;
            flip_then_rotate(&mut x)?;
            assert_each(&x, |[i, j]| {
                let from = (j + 1) % w;
                ((4 - i) * w + from) as i32 * if from % 2 == 0 { 1 } else { -1 }
            });
        }
        Ok(())
    });
}

#[test]
fn inner_ranges_come_from_memory() {
    #[kernel]
    fn sparse_product(
        #[shape(rows)] mut out: SliceMut<u32, 1>,
        #[shape(rows + 1)] starts: Slice<u32, 1>,
        #[shape(entries)] columns: Slice<u32, 1>,
        #[shape(entries)] mut running: SliceMut<u32, 1>,
        x: Slice<u32, 1>,
    ) {
        for i in par(rows) {
            let row = starts[[i]] as usize..starts[[i + 1]] as usize;
            out[[i]] = par(row).map(|k| x[[columns[[k]] as usize]]).sum();
        }
        // SAFETY: `starts` rises, so the rows are disjoint.
        for i in unsafe { par_unchecked(rows) } {
            let row = par(starts[[i]] as usize..starts[[i + 1]] as usize);
            for (k, total) in row.map(|k| columns[[k]]).scan(0, |a, b| a + b) {
                running[[k]] = total;
            }
        }
    }

    let lengths = (0..40).map(|i| if i == 7 { 300 } else { i % 5 * 9 });
    let mut starts = vec![0];
    lengths.for_each(|len| starts.push(starts[starts.len() - 1] + len));
    let columns = integers(starts[40] as usize, 50, 3);
    everywhere(|device| {
        let (mut out, mut running) = (poisoned([40], device)?, poisoned([columns.len()], device)?);
        let x = vector((0..50).map(|i| i * i), device)?;
        let structure = (vector(starts.clone(), device)?, vector(columns.clone(), device)?);
        sparse_product(&mut out, &structure.0, &structure.1, &mut running, &x)?;
        let row = |i: usize| &columns[starts[i] as usize..starts[i + 1] as usize];
        assert_each(&out, |[i]| row(i).iter().map(|column| column * column).sum());
        assert_each(&running, |[k]| {
            let start = starts.iter().rfind(|start| **start as usize <= k).unwrap();
            columns[*start as usize..=k].iter().sum()
        });
        Ok(())
    });
}

#[test]
fn a_float_sum_has_the_same_bits_on_any_number_of_threads() {
    #[kernel]
    fn total(#[shape(n)] x: Slice<f32, 1>) -> f32 {
        par(n).map(|i| x[[i]] * x[[i]].abs().sqrt()).sum()
    }

    let x = random([LARGE], 4);
    let sums = [1, 2, 5].map(|threads| {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| total(&x)).unwrap().to_bits()
    });
    assert_eq!(sums, [sums[0]; 3]);
}
