//! Products of vectors and of matrices.

use tensor_core::prelude::*;
use tensor_kernels::{self as k, Activation};

use crate::support::{assert_close, everywhere, poisoned};
use crate::{Sample, assert_refused};

fn check_gemm<T: Float>(sizes: &[[usize; 3]], tolerance: f64) {
    everywhere(|device| {
        for (case, &[m, n, depth]) in sizes.iter().enumerate().filter(|_| device.supports::<T>()) {
            let a = Sample::<T, 2>::new([m, depth], 1, case % 3 == 2, device);
            let b = Sample::<T, 2>::new([depth, n], 2, case % 2 == 1, device);

            let product =
                |[i, j]: [usize; 2]| (0..depth).map(|p| a.at([i, p]) * b.at([p, j])).sum::<f64>();
            if m * n > 0 {
                let dot = k::dot(a.view().at(0), b.view().index_axis(1, 0)?)?.cast::<f64>();
                assert!((dot - product([0, 0])).abs() <= tolerance, "{dot}");
            }
            let mut c = poisoned([m, n], device)?;
            k::gemm(2.0, a.view(), b.view(), 0.0, &mut c)?;
            assert_close(&c, tolerance, |p| 2.0 * product(p));
            k::gemm(1.0, a.view(), b.view(), -0.25, &mut c)?;
            assert_close(&c, tolerance, |p| 0.5 * product(p));
        }
        Ok(())
    });
}

#[test]
fn gemm_at_awkward_sizes() {
    let sizes = [
        [0, 2, 3],
        [2, 3, 0],
        [1, 1, 1],
        [13, 37, 7],
        [1, 19, 5],
        [1, 19, 5],
        [19, 1, 5],
        [2, 257, 3],
        [517, 2, 3],
        [3, 2, 257],
        [11, 113, 35],
    ];
    check_gemm::<f32>(&sizes, 1e-5);
}

#[test]
fn gemm_in_every_float_type() {
    let sizes = [[5, 19, 7], [13, 5, 21], [1, 19, 5], [19, 1, 5]];
    check_gemm::<f64>(&sizes, 1e-13);
    check_gemm::<f16>(&sizes, 2e-3);
    check_gemm::<bf16>(&sizes, 2e-2);
}

#[test]
fn batches_broadcast_and_the_epilogue_is_fused() {
    everywhere(|device| {
        let a = Sample::<f32, 4>::new([2, 1, 3, 5], 1, false, device);
        let b = Sample::<f32, 3>::new([3, 5, 4], 2, true, device);
        let mut c = poisoned([2, 3, 3, 4], device)?;
        k::matmul(a.view(), b.view(), &mut c)?;
        assert_close(&c, 1e-6, |[u, v, i, j]| {
            (0..5).map(|p| a.at([u, 0, i, p]) * b.at([v, p, j])).sum()
        });
        assert_refused(k::matmul(b.view(), b.view(), &mut c), &["`matmul`", "[3, 5, 4]"]);

        for rows in [1, 6] {
            let x = Sample::<f32, 2>::new([rows, 5], 3, false, device);
            let (bias, mut c) =
                (Sample::<f32, 1>::new([4], 4, false, device), poisoned([rows, 4], device)?);
            let mut plain = poisoned([rows, 4], device)?;
            k::linear(x.view(), b.view().at(1), bias.view(), Activation::Identity, &mut plain)?;
            assert_close(&plain, 1e-6, |[i, j]| {
                (0..5).map(|p| x.at([i, p]) * b.at([1, p, j])).sum::<f64>() + bias.at([j])
            });
            macro_rules! check {
                ($($activation:ident $alone:ident),*) => {$(
                    k::$alone(&plain, &mut c)?;
                    let expected = c.to(&Device::cpu())?;
                    // Into every other column, from the right.
                    let mut wide = poisoned([rows, 8], device)?;
                    k::linear(x.view(), b.view().at(1), bias.view(), Activation::$activation, wide.view_mut().slice(s![.., ..;-2])?)?;
                    assert_close(&wide, 1e-6, |[i, j]| if j % 2 == 1 { expected[[i, 3 - j / 2]].into() } else { f64::NAN });
                )*};
            }
            check!(Relu relu, Gelu gelu, GeluTanh gelu_tanh, Silu silu, Sigmoid sigmoid);
        }
        Ok(())
    });
}

#[test]
fn a_bias_spans_several_blocks_or_is_empty() {
    everywhere(|device| {
        let b = Sample::<f32, 2>::new([2, 131], 1, false, device);
        let bias = Sample::<f32, 1>::new([131], 2, false, device);
        for [rows, biased] in [[1, 131], [1, 0], [3, 131], [3, 0]] {
            let (a, mut c) = (
                Sample::<f32, 2>::new([rows, 2], 3, false, device),
                poisoned([rows, 131], device)?,
            );
            k::linear(
                a.view(),
                b.view(),
                bias.view().narrow(0, 0..biased)?,
                Activation::Relu,
                &mut c,
            )?;
            assert_close(&c, 1e-6, |[i, j]| {
                let product: f64 = (0..2).map(|p| a.at([i, p]) * b.at([p, j])).sum();
                (product + if j < biased { bias.at([j]) } else { 0.0 }).max(0.0)
            });
        }
        Ok(())
    });
}

#[test]
fn dot_and_axpy_match() {
    everywhere(|device| {
        for n in [0, 1, 131] {
            let [x, y] = [1, 2].map(|seed| Sample::<f32, 1>::new([n], seed, false, device));
            let expected: f64 = (0..n).map(|i| x.at([i]) * y.at([n - 1 - i])).sum();
            assert!((f64::from(k::dot(x.view(), y.view().flip(0)?)?) - expected).abs() < 1e-5);
            let mut out = y.view().to(device)?;
            k::axpy(3.0, x.view(), &mut out)?;
            assert_close(&out, 1e-6, |p| 3.0 * x.at(p) + y.at(p));
        }
        Ok(())
    });
}
