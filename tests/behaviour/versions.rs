//! A launch picks among versions of a loop by its lengths and strides. Each must mean the same.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::softmax;

use crate::support::{
    Outcome, assert_close, assert_each, assert_fails, everywhere, iota, on_the_host, poisoned,
    random,
};

/// The shape of a buffer, and the view of `[rows, cols]` in it.
type Order =
    (fn([usize; 2]) -> [usize; 2], for<'a> fn(SliceMut<'a, i32, 2>) -> SliceMut<'a, i32, 2>);

const ORDERS: [Order; 5] = [
    (|shape| shape, |it| it),
    (|[rows, cols]| [cols, rows], |it| it.transpose(0, 1).unwrap()),
    (|shape| shape, |it| it.flip(1).unwrap()),
    (|[rows, cols]| [rows, 2 * cols], |it| it.slice(s![.., ..;2]).unwrap()),
    (|[rows, cols]| [cols + 1, rows], |it| it.slice(s![1.., ..]).unwrap().transpose(0, 1).unwrap()),
];

/// Runs `kernel` on an input and an output in each pair of orders, and `plain` on each output element
/// with its row of the input. Whatever else the output's buffer holds must stay.
fn in_every_order(
    kernel: fn(Slice<'_, i32, 2>, SliceMut<'_, i32, 2>) -> Outcome,
    plain: fn(&[i32], usize, i32) -> i32,
) {
    on_the_host(|device| {
        for shape @ [rows, cols] in [[3, 5], [1, 40], [37, 9], [131, 19], [5, 300]] {
            for (read, written) in
                ORDERS.iter().flat_map(|read| ORDERS.iter().map(move |it| (read, it)))
            {
                let (mut x, mut out) =
                    (iota(read.0(shape), device)?, iota(written.0(shape), device)?);
                let (x, mut expected) = (read.1(x.view_mut()), iota(written.0(shape), device)?);
                let mut view = written.1(expected.view_mut());
                for i in 0..rows {
                    let row: Vec<_> = (0..cols).map(|j| x[[i, j]]).collect();
                    (0..cols).for_each(|j| view[[i, j]] = plain(&row, j, view[[i, j]]));
                }
                kernel(x.view(), written.1(out.view_mut()))?;
                assert_eq!(out, expected, "for {shape:?}");
            }
        }
        Ok(())
    });
}

/// What `run` gives, which must be the same on 1, 2 and 64 threads.
fn alike_on_any_threads<T: PartialEq + Send>(run: impl Fn() -> Result<T, Error> + Sync) -> T {
    let [one, two, many] = [1, 2, 64].map(|threads| {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(&run).unwrap()
    });
    assert!(one == two && one == many);
    one
}

#[test]
fn elements_are_right_at_any_strides() {
    #[kernel]
    fn ranked(#[shape(m, n)] x: Slice<i32, 2>, #[shape(m, n)] mut out: SliceMut<i32, 2>) {
        for [i, j] in par([m, n]) {
            if x[[i, j]] % 3 != 0 {
                out[[i, j]] += x[[i, j]].isqrt();
            }
        }
    }

    #[kernel]
    fn generic<const R: usize>(
        #[shape(..dims)] x: Slice<i32, R>,
        #[shape(..dims)] mut out: SliceMut<i32, R>,
    ) {
        for p in par(dims) {
            if x[p] % 3 != 0 {
                out[p] += x[p].isqrt();
            }
        }
    }

    let plain =
        |row: &[i32], j: usize, old| if row[j] % 3 == 0 { old } else { old + row[j].isqrt() };
    in_every_order(|x, out| ranked(x, out), plain);
    in_every_order(|x, out| generic(x, out), plain);
}

#[test]
fn rows_are_right_at_any_strides() {
    #[kernel]
    fn centred(#[shape(m, n)] x: Slice<i32, 2>, #[shape(m, n)] mut out: SliceMut<i32, 2>) {
        for i in par(m) {
            let total = par(n).map(|j| x[[i, j]]).sum();
            for j in par(1..n) {
                out[[i, j]] += total - x[[i, j - 1]];
            }
        }
    }

    in_every_order(
        |x, out| centred(x, out),
        |row, j, old| if j == 0 { old } else { old + row.iter().sum::<i32>() - row[j - 1] },
    );
}

#[test]
fn a_block_of_a_transposed_view_stops_at_the_end_of_a_plane() {
    on_the_host(|device| {
        let (x, mut out) = (iota::<i32, 3>([20, 3, 150], device)?, poisoned([3, 150, 20], device)?);
        tensor_kernels::neg(x.view().permute([1, 2, 0])?, &mut out)?;
        assert_each(&out, |[i, j, k]| -x[[k, i, j]]);
        Ok(())
    });
}

#[test]
fn a_copied_view_that_is_too_small_still_faults() {
    #[kernel]
    fn copy(x: Slice<i32, 2>, #[shape(m, n)] mut out: SliceMut<i32, 2>) {
        for [i, j] in par([m, n]) {
            out[[i, j]] = x[[i, j]];
        }
    }

    on_the_host(|device| {
        let (x, mut out) = (iota::<i32, 2>([40, 19], device)?, iota([20, 40], device)?);
        assert_fails(
            copy(x.view().transpose(0, 1)?, &mut out),
            device,
            ErrorKind::OutOfBounds,
            &["[19, 0]"],
        );
        Ok(())
    });
}

#[test]
fn a_view_may_be_read_by_rows_and_by_columns() {
    #[kernel]
    fn both(#[shape(n, n)] a: Slice<f32, 2>, #[shape(n, n, n)] mut out: SliceMut<f32, 3>) {
        for [b, i, j] in par([n, n, n]) {
            out[[b, i, j]] = (a[[j, i]] + a[[b, j]]).exp();
        }
    }

    on_the_host(|device| {
        for n in [9, 40] {
            let (a, mut out) = (random([n, n], 1).to(device)?, poisoned([n; 3], device)?);
            both(a.view().transpose(0, 1)?, &mut out)?;
            assert_close(&out, 1e-5, |[b, i, j]| f64::from(a[[i, j]] + a[[j, b]]).exp());
        }
        Ok(())
    });
}

#[test]
fn neighbours_wrap_and_clamp_at_every_length() {
    #[kernel]
    fn neighbours(
        #[shape(n)] x: Slice<i32, 1>,
        reach: isize,
        #[shape(6, n)] mut out: SliceMut<i32, 2>,
    ) {
        for j in par(1..n) {
            out[[0, j]] = x[[(j + n - 2) % n]];
            out[[1, j]] = x[[(j + 3) % n]];
            out[[2, j]] = x[[(j + 2).saturating_sub(4).min(n - 1)]];
            out[[3, j]] = x[[if j + 1 == n { 0 } else { j + 1 }]];
            (out[[4, j]], out[[5, j]]) = (0, 0);
            for by in -reach..=reach {
                out[[4, j]] += x[[(j as isize + by).clamp(0, n as isize - 1) as usize]];
                out[[5, j]] += x[[(j as i32 - by as i32).rem_euclid(n as i32) as usize]];
            }
        }
    }

    on_the_host(|device| {
        for (n, reach) in (0..40).chain([300]).flat_map(|n| [-1, 0, 5, 50].map(|it| (n, it))) {
            let mut out = Tensor::zeros([6, n], device)?;
            neighbours(&iota([n], device)?, reach, &mut out)?;
            assert_each(&out, |[row, j]| {
                let (j, n) = (j as isize, n as isize);
                let window = || (-reach..=reach).map(|by| j + by);
                let sums = [
                    window().map(|at| at.clamp(0, n - 1)).sum(),
                    window().map(|at| at.rem_euclid(n)).sum(),
                ];
                let all = [
                    (j - 2).rem_euclid(n),
                    (j + 3) % n,
                    (j - 2).max(0),
                    (j + 1) % n,
                    sums[0],
                    sums[1],
                ];
                if j == 0 { 0 } else { all[row] as i32 }
            });
        }
        Ok(())
    });
}

#[test]
fn a_coordinate_wraps_as_the_type_that_its_name_means() {
    #[expect(non_camel_case_types, reason = "it shadows the primitive")]
    type i64 = i8;

    mod unsigned {
        use tensor_core::prelude::*;

        #[expect(non_camel_case_types, reason = "it shadows the primitive")]
        type i64 = u64;

        #[kernel]
        pub fn last(#[shape(n)] x: Slice<i32, 1>, #[shape(n)] mut out: SliceMut<i32, 1>) {
            for j in par(n) {
                out[[j]] = x[[(j as i64 - 1).min(n as i64 - 1) as usize]];
            }
        }
    }

    #[kernel]
    fn next(#[shape(n)] x: Slice<i32, 1>, #[shape(n)] mut out: SliceMut<i32, 1>) {
        for j in par(n) {
            out[[j]] = x[[(j as i64 + 1).max(0) as usize]];
        }
    }

    everywhere(|device| {
        let mut out = poisoned([300], device)?;
        next(&iota([300], device)?, &mut out)?;
        assert_each(&out, |[j]| (j as i8).wrapping_add(1).max(0).into());
        unsigned::last(&iota([300], device)?, &mut out)?;
        assert_each(&out, |[j]| (j as i32 + 299) % 300);
        Ok(())
    });
}

#[test]
fn a_branch_that_only_the_ends_take_still_decides_types() {
    #[kernel]
    fn typed(#[shape(n)] x: Slice<i32, 1>, first: u8, #[shape(n)] mut out: SliceMut<i32, 1>) {
        for j in par(n) {
            let byte = if j > 0 { 200 } else { first };
            out[[j]] = x[[(j + 1) % n]] + (byte + 100) as i32;
        }
    }

    everywhere(|device| {
        let mut out = poisoned([20], device)?;
        typed(&iota([20], device)?, 1, &mut out)?;
        assert_each(&out, |[j]| (j as i32 + 1) % 20 + if j > 0 { 44 } else { 101 });
        Ok(())
    });
}

#[test]
fn small_matrices_add_their_products_in_place() {
    #[kernel]
    fn squares(#[shape(n, 3, 3)] a: Slice<i32, 3>, #[shape(n, 3, 3)] mut c: SliceMut<i32, 3>) {
        for [m, i, j] in par([n, 3, 3]) {
            c[[m, i, j]] += par(3).map(|k| a[[m, i, k]] * a[[m, k, j]]).sum();
        }
    }

    everywhere(|device| {
        let mut c = iota([20, 3, 3], device)?;
        squares(&iota([20, 3, 3], device)?, &mut c)?;
        let at = |m, i, j| (9 * m + 3 * i + j) as i32;
        assert_each(&c, |[m, i, j]| {
            (0..3).fold(at(m, i, j), |sum, k| sum + at(m, i, k) * at(m, k, j))
        });
        Ok(())
    });
}

#[test]
fn constant_extents_need_not_be_packed() {
    #[kernel]
    fn turned(#[shape(n, 2)] z: Slice<i32, 2>, #[shape(n, 2)] mut out: SliceMut<i32, 2>) {
        for i in par(n) {
            (out[[i, 0]], out[[i, 1]]) = (-z[[i, 1]], z[[i, 0]]);
        }
    }

    everywhere(|device| {
        for width in [2, 3] {
            let (z, mut out) = (iota::<i32, 2>([70, width], device)?, poisoned([70, 2], device)?);
            turned(z.view().narrow(1, 0..2)?, &mut out)?;
            assert_each(&out, |[i, j]| [-1, 1][j] * (i * width + 1 - j) as i32);
        }
        Ok(())
    });
}

#[test]
fn a_few_long_rows_have_the_same_bits_on_any_number_of_threads() {
    for shape @ [_, cols] in [[1, 70_001], [3, 140_000]] {
        let x = random(shape, 1);
        let out = alike_on_any_threads(|| {
            let mut out = random(shape, 2);
            softmax(&x, &mut out).map(|()| out)
        });
        let weight = |i, j| f64::from(x[[i, j]]).exp();
        let totals: Vec<f64> =
            (0..shape[0]).map(|i| (0..cols).map(|j| weight(i, j)).sum()).collect();
        assert_close(&out, 1e-5, |[i, j]| weight(i, j) / totals[i]);
    }
}

#[test]
fn rows_in_groups_have_the_same_bits_on_any_number_of_threads() {
    #[kernel]
    fn dots(
        #[shape(m, n)] a: Slice<f32, 2>,
        #[shape(n)] x: Slice<f32, 1>,
        #[shape(m)] mut y: SliceMut<f32, 1>,
    ) {
        for i in par(1..m) {
            y[[i]] += par(n).map(|j| a[[i, j]] * x[[j]]).sum();
        }
    }

    for shape @ [m, n] in [[33, 20], [34, 13], [35, 12], [131, 4099], [1003, 301]] {
        let (a, x, start) = (random(shape, 1), random([n], 2), random([m], 3));
        let y = alike_on_any_threads(|| {
            let mut y = random([m], 3);
            dots(&a, &x, &mut y).map(|()| y)
        });
        let dot = |i| (0..n).map(|j| f64::from(a[[i, j]]) * f64::from(x[[j]])).sum::<f64>();
        assert_close(&y, 1e-4, |[i]| f64::from(start[[i]]) + if i == 0 { 0.0 } else { dot(i) });
    }
}

#[test]
fn a_helper_has_the_same_bits_whichever_loop_has_the_threads() {
    #[kernel(inline)]
    fn harmonic(terms: usize) -> f32 {
        par(terms).map(|i| 1.0 / (i + 1) as f32).sum()
    }

    #[kernel(inline)]
    fn total(x: Slice<f32, 1>) -> f32 {
        par(x.dim(0)).map(|i| x[[i]]).sum()
    }

    #[kernel]
    fn columns(
        #[shape(m, n)] x: Slice<f32, 2>,
        line: Slice<f32, 1>,
        #[shape(2, n)] mut out: SliceMut<f32, 2>,
    ) {
        for j in par(n) {
            let sum = par(m).map(|i| x[[i, j]]).sum();
            (out[[0, j]], out[[1, j]]) = (harmonic(300_000), sum + total(line));
        }
    }

    #[kernel]
    fn swept(#[shape(m, n)] x: Slice<f32, 2>, #[shape(2, n)] mut out: SliceMut<f32, 2>) {
        for j in par(n) {
            let sum = par(m).map(|i| x[[i, j]]).sum();
            (out[[0, j]], out[[1, j]]) = (harmonic(300_000), sum);
        }
    }

    let (x, line) = (random([131_072, 5], 1), random([20_000], 2));
    alike_on_any_threads(|| {
        let mut outs = [3, 4].map(|seed| random([2, 5], seed));
        columns(&x, &line, &mut outs[0])?;
        swept(&x, &mut outs[1]).map(|()| outs)
    });
}

#[test]
fn what_surrounds_divided_loops_happens_once() {
    #[kernel]
    fn steps(#[shape(m, n)] mut x: SliceMut<u32, 2>, #[shape(m)] mut totals: SliceMut<u32, 1>) {
        for i in par(m) {
            let peak = par(n).map(|j| x[[i, j]]).max();
            for j in par(n) {
                x[[i, j]] += peak;
            }
            totals[[i]] += par(n).map(|j| x[[i, j]]).sum();
        }
    }

    on_the_host(|device| {
        let cols = 100_003;
        let (mut x, mut totals) = (iota([2, cols], device)?, iota([2], device)?);
        steps(&mut x, &mut totals)?;
        let element = |i: usize, j: usize| (i * cols + j + (i + 1) * cols - 1) as u32;
        assert_each(&x, |[i, j]| element(i, j));
        assert_each(&totals, |[i]| {
            (0..cols).fold(i as u32, |sum, j| sum.wrapping_add(element(i, j)))
        });
        Ok(())
    });
}

#[kernel]
fn product<T: Number>(
    #[shape(p, m, k)] a: Slice<T, 3>,
    #[shape(n, k + 1)] b: Slice<T, 2>,
    #[shape(p, n, m)] mut c: SliceMut<T::Acc, 3>,
) {
    for [s, i, j] in par([p, m, n]) {
        c[[s, j, i]] += par(k).map(|l| a[[s, i, l]] * b[[j, l + 1]]).sum().cast::<T::Acc>();
    }
}

#[test]
fn a_plain_product_is_right_on_both_sides_of_each_block() {
    everywhere(|device| {
        for [m, n, k] in [[15, 30, 30], [24, 24, 24], [130, 25, 33], [25, 70, 260]] {
            let (a, b) = (iota::<i32, 3>([2, m, k], device)?, iota([n, k + 1], device)?);
            let mut c = iota([2, n, m], device)?;
            product(&a, &b, &mut c)?;
            assert_each(&c, |[s, j, i]| {
                let terms = (0..k).map(|l| ((s * m + i) * k + l) * (j * (k + 1) + l + 1));
                (terms.sum::<usize>() + (s * n + j) * m + i) as i32
            });
        }
        Ok(())
    });
}

#[test]
fn a_plain_product_of_narrow_numbers_wraps_and_rounds_as_written() {
    fn of_constant<T: Number>(value: T, device: &Device) -> Result<T::Acc, Error> {
        let (a, b) = (
            Tensor::from_fn([1, 32, 32], |_| value)?.to(device)?,
            Tensor::from_fn([32, 33], |_| value)?.to(device)?,
        );
        let mut c = Tensor::zeros([1, 32, 32], device)?;
        product(&a, &b, &mut c)?;
        Ok(c.to_vec()?[100])
    }

    everywhere(|device| {
        assert_eq!(of_constant(17u8, device)?, 32 * (17 * 17 % 256));
        assert_eq!(of_constant(f16::of(300.0), device)?, f32::INFINITY);
        Ok(())
    });
}
