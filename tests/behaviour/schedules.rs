//! The loops that the CPU form reorders, groups or caches must keep their meaning.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::{column_sum, conv3x3, softmax};

use crate::support::{
    assert_close, assert_each, assert_fails, everywhere, iota, on_the_host, poisoned, random,
};

#[kernel]
fn column_peaks(
    from: usize,
    #[shape(rows, _)] x: Slice<i32, 2>,
    #[shape(n)] mut out: SliceMut<i32, 1>,
) {
    for j in par(n) {
        let sign = 1 - 2 * (j % 2) as i32;
        out[[j]] += par(from..rows).map(|i| sign * x[[i, j]]).max().max(-99_999);
    }
}

#[test]
fn columns_are_reduced_across_strips_and_blocks_of_rows() {
    on_the_host(|device| {
        for [rows, cols] in
            [[0, 5], [3, 0], [1, 130], [17, 2051], [1033, 131], [2049, 3], [66_000, 2]]
        {
            let (x, mut sums) = (random([rows, cols], 1), poisoned([cols], device)?);
            column_sum(&x, &mut sums)?;
            assert_close(&sums, 1e-4, |[j]| (0..rows).map(|i| f64::from(x[[i, j]])).sum());

            let (x, mut peaks) = (iota([rows, cols], device)?, iota([cols], device)?);
            column_peaks(2, &x, &mut peaks)?;
            assert_each(&peaks, |[j]| {
                j as i32 + (2..rows).map(|i| [1, -1][j % 2] * x[[i, j]]).fold(-99_999, i32::max)
            });
        }
        column_sum(Slice::<f32, 2>::new(&[], [1 << 55, 0])?, &mut poisoned([0], device)?)?;
        let outside = column_peaks(0, &iota([20, 140], device)?, &mut iota([141], device)?);
        assert_fails(outside, device, ErrorKind::OutOfBounds, &["[0, 140]"]);
        Ok(())
    });
}

#[test]
fn column_sums_have_the_same_bits_on_any_number_of_threads() {
    // Threads share the columns of the first, and the rows of the second.
    for [rows, cols] in [[1100, 200], [20_000, 40]] {
        let x = random([rows, cols], 1);
        let [one, three] = [1, 3].map(|threads| {
            let (pool, mut sums) =
                (rayon_core::ThreadPoolBuilder::new().num_threads(threads), random([cols], 2));
            pool.build().unwrap().install(|| column_sum(&x, &mut sums)).unwrap();
            sums
        });
        assert_eq!(one, three);
        assert_close(&one, 1e-4, |[j]| (0..rows).map(|i| f64::from(x[[i, j]])).sum());
    }
}

#[test]
fn a_value_before_a_column_sum_has_the_type_that_its_use_gives() {
    #[kernel]
    fn scaled(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for j in par(n) {
            let (inner, outer) = (j.cast(), (j + 1).cast());
            let total = par(m).map(|i| f32::max(x[[i, j]], inner)).sum();
            out[[j]] = f32::min(total, outer);
        }
    }
    on_the_host(|device| {
        let mut out = poisoned([3], device)?;
        scaled(&Tensor::zeros([2, 3], device)?, &mut out)?;
        assert_eq!(out.to_vec()?, [0.0, 2.0, 3.0]);
        Ok(())
    });
}

#[test]
fn closures_may_be_named_before_a_column_sum() {
    #[kernel]
    fn spreads(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for j in par(n) {
            let (square, per_row) = (|v: f32| v * v, |v| v / m as f32);
            let mean = per_row(par(m).map(|i| square(x[[i, j]])).sum());
            out[[j]] = par(m).map(|i| (x[[i, j]] - mean).abs()).max();
        }
    }
    on_the_host(|device| {
        for [rows, cols] in [[3, 2], [9000, 40]] {
            let (x, mut out) = (random([rows, cols], 1), poisoned([cols], device)?);
            spreads(&x, &mut out)?;
            assert_close(&out, 1e-5, |[j]| {
                let column = (0..rows).map(|i| f64::from(x[[i, j]]));
                let mean = column.clone().map(|v| v * v).sum::<f64>() / rows as f64;
                column.map(|v| (v - mean).abs()).fold(0.0, f64::max)
            });
        }
        Ok(())
    });
}

#[kernel]
fn product_below(
    from: usize,
    #[shape(_, k)] a: Slice<i32, 2>,
    #[shape(k, n)] b: Slice<i32, 2>,
    #[shape(m, n)] mut c: SliceMut<i32, 2>,
) {
    for [i, j] in par([from..m, 0..n]) {
        let weight = i as i32 + 1;
        c[[i, j]] += par(k).map(|p| weight * a[[i, p]] * b[[p, j]]).sum();
    }
}

#[test]
fn rows_that_run_together_are_each_written_once() {
    everywhere(|device| {
        for [m, n, k] in [[1, 3, 2], [2, 70, 0], [5, 33, 3], [8, 70, 5]] {
            let (a, b, mut c) =
                (iota([m, k], device)?, iota([k, n], device)?, iota([m, n], device)?);
            product_below(1, &a, &b, &mut c)?;
            let product = |i, j| (0..k).map(|p| (i + 1) * (i * k + p) * (p * n + j)).sum::<usize>();
            assert_each(&c, |[i, j]| (i * n + j + if i == 0 { 0 } else { product(i, j) }) as i32);
        }
        let outside = product_below(
            0,
            &iota([6, 2], device)?,
            &iota([2, 40], device)?,
            &mut iota([7, 40], device)?,
        );
        assert_fails(outside, device, ErrorKind::OutOfBounds, &["[6, 0]"]);
        Ok(())
    });
}

#[test]
fn borders_are_masked_in_short_long_and_strided_rows() {
    on_the_host(|device| {
        for (width, step) in [(1, 1), (33, 1), (131, 1), (33, 2)] {
            let (stored, filter) = (random([1, 2, 2, width * step], 1), random([5, 2, 3, 3], 2));
            let (x, mut out) = (
                stored.view().slice(s![.., .., .., ..;step as isize])?,
                poisoned([1, 5, 2, width], device)?,
            );
            conv3x3(x, &filter, &mut out)?;
            assert_close(&out, 1e-5, |[_, o, i, j]| {
                let term = |[c, di, dj]: [usize; 3]| {
                    x.read_checked([0, c, (i + di).wrapping_sub(1), (j + dj).wrapping_sub(1)])
                        * filter[[o, c, di, dj]]
                };
                par([2, 3, 3]).into_iter().map(term).map(f64::from).sum()
            });
        }
        Ok(())
    });
}

/// Neither later `exp` is the first one: a range is longer, and then an element has changed.
#[kernel]
fn lookalikes(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows, cols)] mut y: SliceMut<f32, 2>) {
    for i in par(rows) {
        let first = par(cols / 2).map(|j| x[[i, j]].exp()).sum();
        for j in par(cols) {
            y[[i, j]] = x[[i, j]].exp() / first;
        }
        let second = par(cols).map(|j| y[[i, j]].exp()).sum();
        y[[i, 0]] = 0.0;
        for j in par(cols) {
            y[[i, j]] = y[[i, j]].exp() / second;
        }
    }
}

#[test]
fn only_a_value_that_is_sure_to_be_the_same_is_kept() {
    on_the_host(|device| {
        for cols in [70, (1 << 15) + 1] {
            let (x, mut out) = (random([2, cols], 1), poisoned([2, cols], device)?);
            let exp = |p| f64::from(x[p]).exp();
            let sums = |len, term: &dyn Fn([usize; 2]) -> f64| {
                [0, 1].map(|i| (0..len).map(|j| term([i, j])).sum::<f64>())
            };
            let whole = sums(cols, &exp);
            softmax(&x, &mut out)?;
            out.iter_mut().for_each(|it| *it *= cols as f32);
            assert_close(&out, 1e-5, |p| exp(p) / whole[p[0]] * cols as f64);

            let first = sums(cols / 2, &exp);
            let again = |p: [usize; 2]| (exp(p) / first[p[0]]).exp();
            let second = sums(cols, &again);
            lookalikes(&x, &mut out)?;
            assert_close(&out, 1e-7, |p| if p[1] == 0 { 1.0 } else { again(p) } / second[p[0]]);
        }
        Ok(())
    });
}

/// Each left operand is loaded before its source changes.
#[kernel]
fn stale_operands(mut x: SliceMut<f32, 2>, unit: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
    for only in par(1) {
        let (mut total, mut other) = (Tile::<f32, 8, 8>::zeros(), Tile::<f32, 8, 8>::zeros());
        let early = x.tile::<8, 8>([only * 8, 0]);
        x[[only * 8, 0]] = 100.0;
        total.mma(&early, &unit.tile::<8, 8>([0, 0]));
        let copy = par([8, 8]).map(|[i, j]| total[[i, j]]).tile::<8, 8>([0, 0]);
        total.mma(&unit.tile::<8, 8>([0, 0]), &unit.tile::<8, 8>([0, 0]));
        other.mma(&copy, &unit.tile::<8, 8>([0, 0]));
        out.store_tile([only * 8, 0], &other);
    }
}

#[test]
fn a_loaded_operand_keeps_its_values() {
    on_the_host(|device| {
        let (unit, mut out) =
            (Tensor::from_fn([8, 8], |[i, j]| f32::from(i == j))?, poisoned([8, 8], device)?);
        stale_operands(&mut iota([8, 8], device)?, &unit, &mut out)?;
        assert_eq!(out, iota([8, 8], device)?);
        Ok(())
    });
}

const LONG: usize = 1 << 15;

#[kernel]
fn long_table(#[shape(n)] mut x: SliceMut<u32, 1>) {
    for i in par(n) {
        let mut table = [1u32; LONG];
        table[i] = x[[i]];
        x[[i]] = table[i] + table[i + 1];
    }
}

#[test]
fn a_long_array_has_no_copy_for_each_lane() {
    on_the_host(|device| {
        let mut x = iota([20], device)?;
        long_table(&mut x)?;
        assert_each(&x, |[i]| i as u32 + 1);
        Ok(())
    });
}

#[test]
fn an_empty_axis_ends_a_loop_at_once() -> Result<(), Error> {
    #[kernel]
    fn count(m: usize, n: usize) -> usize {
        par([m, n]).map(|_| 1usize).sum()
    }
    assert_eq!(count(&Device::cpu(), 1 << 60, 0)?, 0);
    Ok(())
}

#[test]
fn the_padding_of_a_mutable_operand_is_zero() {
    #[kernel]
    #[allow(unused_mut)]
    fn padded(x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) {
        for only in par(1) {
            let (mut left, mut right) = (x.tile::<40, 40>([0, 0]), x.tile::<40, 40>([0, 0]));
            let mut total = Tile::<f32, 40, 40>::zeros();
            total.mma(&left, &right);
            out.store_tile([only * 40, 0], &total);
        }
    }
    on_the_host(|device| {
        let (ones, mut out) = (Tensor::from_fn([40, 40], |_| 1.0)?, poisoned([40, 40], device)?);
        // The first call leaves its values in the scratch memory.
        padded(&ones, &mut out)?;
        padded(ones.view().window([0, 0], [1, 1]), &mut out)?;
        assert_each(&out, |p| f32::from(p == [0, 0]));
        Ok(())
    });
}

#[test]
fn rows_that_run_together_keep_their_own_values_and_types() {
    #[kernel]
    fn weighted(
        #[shape(m, k)] a: Slice<f32, 2>,
        #[shape(k, n)] b: Slice<f32, 2>,
        #[shape(n)] s: Slice<i32, 1>,
        #[shape(m, n)] mut c: SliceMut<f32, 2>,
    ) {
        for [i, j] in par([m, n]) {
            let w = i as f32 * 0.5;
            let terms = par(k).map(|p| {
                let scale: f32 = s[[j]].cast();
                scale * w * a[[i, p]] * b[[p, j]]
            });
            c[[i, j]] = (terms.sum() + w) * w;
        }
    }
    on_the_host(|device| {
        let (a, b, mut c) = (random([4, 1], 1), random([1, 35], 2), poisoned([4, 35], device)?);
        weighted(&a, &b, &iota([35], device)?, &mut c)?;
        assert_close(&c, 1e-5, |[i, j]| {
            (j as f64 * f64::from(a[[i, 0]] * b[[0, j]]) + 1.0) * (i * i) as f64 / 4.0
        });
        Ok(())
    });
}

#[test]
fn a_diagonal_may_be_one_of_several_passes() {
    #[kernel]
    fn scaled(#[shape(n, rows, n)] x: Slice<f32, 3>, #[shape(rows, n)] mut out: SliceMut<f32, 2>) {
        for i in par(rows) {
            let trace = par(n).map(|j| x[[j, i, j]]).sum();
            for k in par(n) {
                out[[i, k]] = (out[[i, k]] + trace).sqrt();
            }
        }
    }
    on_the_host(|device| {
        let mut out = iota([1, 2], device)?;
        scaled(&iota([2, 1, 2], device)?, &mut out)?;
        assert_close(&out, 1e-6, |[_, k]| (k as f64 + 3.0).sqrt());
        Ok(())
    });
}

#[kernel(inline)]
fn triangle(k: usize) -> f32 {
    par(k).map(|t| t as f32).sum()
}

#[kernel(inline)]
fn total(#[shape(n)] v: impl View<f32, 1>) -> f32 {
    par(n).map(|i| v.read([i])).sum()
}

#[test]
fn a_helper_with_loops_may_be_called_from_several_vectors() {
    #[kernel]
    fn shares(k: usize, #[shape(n)] x: Slice<f32, 1>) -> f32 {
        total(par(n).map(|i| x[[i]] * triangle(k)))
    }
    on_the_host(|device| {
        assert_eq!(shares(4, &iota([70], device)?)?, 2415.0 * 6.0);
        Ok(())
    });
}
