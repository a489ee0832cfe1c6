//! The example kernels, against plain `f64` arithmetic.

use tensor_core::prelude::*;
use tensor_workspace::examples::*;

use crate::support::{AWKWARD, assert_close, assert_each, everywhere, poisoned, random, vector};

fn at<const R: usize>(tensor: &Tensor<f32, R>, point: [usize; R]) -> f64 {
    tensor[point].into()
}

#[test]
fn axpy_at_any_length() {
    everywhere(|device| {
        for n in AWKWARD.into_iter().chain([1 << 20]) {
            let (x, y) = (random([n], 1), random([n], 2));
            let mut out = y.to(device)?;
            axpy(0.5, &x.to(device)?, &mut out)?;
            assert_close(&out, 1e-6, |p| 0.5 * at(&x, p) + at(&y, p));
        }
        Ok(())
    });
}

#[test]
fn axpy_at_any_rank_type_and_stride() {
    everywhere(|device| {
        let mut scalar = Tensor::from_vec(vec![4], [])?.to(device)?;
        axpy(3i32, &Tensor::from_vec(vec![5], [])?.to(device)?, &mut scalar)?;
        assert_eq!(scalar.to_vec()?, [19]);

        let x =
            Tensor::from_fn([37, 3, 5], |[k, j, i]| (100 * i + 10 * j + k) as i32)?.to(device)?;
        let mut y = Tensor::from_fn([5, 3, 37], |[i, _, _]| i as i32)?.to(device)?;
        axpy(2, x.view().transpose(0, 2)?.flip(1)?, &mut y)?;
        assert_each(&y, |[i, j, k]| (2 * (100 * i + 10 * (2 - j) + k) + i) as i32);
        Ok(())
    });
}

#[test]
fn bias_gelu_matches() {
    everywhere(|device| {
        for cols in AWKWARD {
            let (x, bias) = (random([5, cols], 1), random([cols], 2));
            let mut out = poisoned([5, cols], device)?;
            bias_gelu(&x.to(device)?, &bias.to(device)?, &mut out)?;
            assert_close(&out, 1e-5, |[i, j]| {
                let v = at(&x, [i, j]) + at(&bias, [j]);
                0.5 * v * (1.0 + (0.797_884_6 * (v + 0.044_715 * v * v * v)).tanh())
            });
        }
        Ok(())
    });
}

#[test]
fn a_helper_is_an_ordinary_function_too() {
    assert!((gelu(1.0) - 0.841_192).abs() < 1e-6);
}

#[test]
fn softmax_matches_on_dense_and_transposed_rows() {
    everywhere(|device| {
        for [rows, cols] in AWKWARD.map(|cols| [3, cols]).into_iter().chain([[0, 4], [300, 1000]]) {
            let x = random([rows, cols], 3);
            let totals: Vec<f64> =
                (0..rows).map(|i| (0..cols).map(|j| at(&x, [i, j]).exp()).sum()).collect();
            let transposed = Tensor::from_fn([cols, rows], |[j, i]| x[[i, j]])?.to(device)?;
            for input in [x.to(device)?.view(), transposed.view().transpose(0, 1)?] {
                let mut out = poisoned([rows, cols], device)?;
                softmax(input, &mut out)?;
                assert_close(&out, 1e-6, |[i, j]| at(&x, [i, j]).exp() / totals[i]);
            }
        }
        Ok(())
    });
}

#[test]
fn column_sum_matches() {
    everywhere(|device| {
        for [rows, cols] in AWKWARD.map(|cols| [7, cols]).into_iter().chain([[0, 5], [3000, 200]]) {
            let (x, mut out) = (random([rows, cols], 4), poisoned([cols], device)?);
            column_sum(&x.to(device)?, &mut out)?;
            assert_close(&out, 1e-4, |[j]| (0..rows).map(|i| at(&x, [i, j])).sum());
        }
        Ok(())
    });
}

#[test]
fn argmax_prefers_nan_and_then_the_lowest_index() {
    everywhere(|device| {
        assert_eq!(argmax(&vector([], device)?)?, (f32::NEG_INFINITY, usize::MAX));
        for n in [3, 64, 131, 300_000] {
            let peaks = |i: usize| if i == n / 2 || i == n - 1 { 9.0 } else { (i % 7) as f32 };
            assert_eq!(argmax(&vector((0..n).map(peaks), device)?)?, (9.0, n / 2));
            let (value, index) = argmax(&vector(
                (0..n).map(|i| if i >= n - 2 { f32::NAN } else { peaks(i) }),
                device,
            )?)?;
            assert!(value.is_nan() && index == n - 2, "{value} at {index}");
        }
        Ok(())
    });
}

#[test]
fn cumsum_matches() {
    everywhere(|device| {
        for cols in AWKWARD.into_iter().chain([1500]) {
            let (x, mut out) = (random([3, cols], 5), poisoned([3, cols], device)?);
            cumsum(&x.to(device)?, &mut out)?;
            assert_close(&out, 1e-4, |[i, j]| (0..=j).map(|k| at(&x, [i, k])).sum());
        }
        Ok(())
    });
}

#[test]
fn jacobi_stages_see_each_other() {
    everywhere(|device| {
        for [h, w] in [[2, 9], [3, 3], [9, 70]] {
            let start = random([h, w], 6);
            let mut grids = [start.to_vec()?, start.to_vec()?];
            for half_step in 0..6 {
                let from = grids[half_step % 2].clone();
                for [i, j] in par([1..h - 1, 1..w - 1]) {
                    let around = [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)];
                    grids[1 - half_step % 2][i * w + j] =
                        around.iter().map(|(i, j)| from[i * w + j]).sum::<f32>() / 4.0;
                }
            }
            let (mut a, mut b) = (start.to(device)?, start.to(device)?);
            jacobi(3, &mut a, &mut b)?;
            assert_close(&a, 1e-6, |[i, j]| grids[0][i * w + j].into());
        }
        Ok(())
    });
}

#[test]
fn mandelbrot_lanes_leave_at_different_times() {
    let (h, w, limit) = (37, 101, 12);
    let escape = |[i, j]: [usize; 2]| {
        let (re, im) = (-2.0 + 3.0 * j as f64 / w as f64, -1.5 + 3.0 * i as f64 / h as f64);
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| {
            Some((x * x - y * y + re, 2.0 * x * y + im))
        });
        orbit.take(limit).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    everywhere(|device| {
        let mut out = poisoned([h, w], device)?;
        mandelbrot(limit as u32, &mut out)?;
        assert_each(&out, escape);
        Ok(())
    });
}

#[test]
fn nbody_matches() {
    everywhere(|device| {
        for n in [0, 1, 70] {
            let (body, mut accel) = (random([n, 4], 7), poisoned([n, 3], device)?);
            nbody(&body.to(device)?, &mut accel)?;
            assert_close(&accel, 1e-4, |[i, axis]| {
                let pull = |j| {
                    let d = [0, 1, 2].map(|axis| at(&body, [j, axis]) - at(&body, [i, axis]));
                    d[axis] * at(&body, [j, 3])
                        / (d.iter().map(|d| d * d).sum::<f64>() + 1e-3).powf(1.5)
                };
                (0..n).map(pull).sum()
            });
        }
        Ok(())
    });
}

#[test]
fn histogram_counts_every_value() {
    everywhere(|device| {
        for n in [0, 5, 1_000_003] {
            let mut bins = Tensor::zeros([10], device)?;
            histogram(&vector((0..n).map(|i| i % 10), device)?, &mut bins)?;
            assert_each(&bins, |[bin]| (n + 9 - bin as u32) / 10);
        }
        Ok(())
    });
}

#[test]
fn conv3x3_pads_with_zeros() {
    everywhere(|device| {
        for [h, w] in [[1, 1], [4, 70]] {
            let (x, filter) = (random([2, 3, h, w], 8), random([2, 3, 3, 3], 9));
            let mut out = poisoned([2, 2, h, w], device)?;
            conv3x3(&x.to(device)?, &filter.to(device)?, &mut out)?;
            assert_close(&out, 1e-5, |[b, o, i, j]| {
                let taps = par([3, 3, 3]).into_iter().filter(|[_, di, dj]| {
                    (1..=h).contains(&(i + di)) && (1..=w).contains(&(j + dj))
                });
                taps.map(|[c, di, dj]| {
                    at(&x, [b, c, i + di - 1, j + dj - 1]) * at(&filter, [o, c, di, dj])
                })
                .sum()
            });
        }
        Ok(())
    });
}

#[test]
fn a_transposed_copy_is_staged_in_blocks() {
    #[kernel]
    fn transpose(#[shape(m, n)] x: Slice<f32, 2>, #[shape(n, m)] mut out: SliceMut<f32, 2>) {
        for [i, j] in par([1..m, 0..n]) {
            out[[j, i]] = x[[i, j]] + i as f32;
        }
    }
    everywhere(|device| {
        let (x, mut out) = (random([275, 147], 1), Tensor::zeros([147, 275], device)?);
        transpose(&x.to(device)?, &mut out)?;
        assert_each(&out, |[j, i]| if i == 0 { 0.0 } else { x[[i, j]] + i as f32 });
        transpose(x.to(device)?.view().flip(1)?, &mut out)?;
        assert_each(&out, |[j, i]| if i == 0 { 0.0 } else { x[[i, 146 - j]] + i as f32 });
        Ok(())
    });
}
