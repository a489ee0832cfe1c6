//! Whatever runs along an axis: reductions, the cumulative sum and the normalisations.

use tensor_core::prelude::*;
use tensor_kernels as k;

use crate::support::{assert_close, everywhere, poisoned, vector};
use crate::{Sample, assert_refused};

const CASES: [([usize; 3], usize, bool); 6] = [
    ([1, 1, 1], 1, false),
    ([0, 2, 3], 2, false),
    ([2, 3, 67], 2, false),
    ([2, 5, 19], 1, false),
    ([17, 2, 3], 0, true),
    ([7, 3, 5], 1, true),
];

fn line<const R: usize>(x: &Sample<f32, R>, mut point: [usize; R], axis: usize) -> Vec<f64> {
    let element = |at| {
        point[axis] = at;
        x.at(point)
    };
    (0..x.values.dim(axis)).map(element).collect()
}

fn mean(line: &[f64]) -> f64 {
    line.iter().sum::<f64>() / line.len() as f64
}

fn squares(line: &[f64], about: f64) -> f64 {
    line.iter().map(|v| (v - about).powi(2)).sum()
}

#[test]
fn reductions_run_along_any_axis() {
    everywhere(|device| {
        for (shape, axis, turned) in CASES {
            let (x, mut reduced) = (Sample::<f32, 3>::new(shape, 1, turned, device), shape);
            reduced[axis] = 1;
            macro_rules! check {
                ($($name:ident<$type:ty>($($extra:expr)?): $expected:expr),*) => {$(
                    let mut out = poisoned::<$type, 3>(reduced, device)?;
                    k::$name(x.view(), axis, $($extra,)? &mut out)?;
                    assert_close(&out, 1e-5, |p| $expected(&line(&x, p, axis)[..]));
                )*};
            }
            let largest = |line: &[f64]| line.iter().copied().fold(f64::MIN, f64::max);
            check! {
                sum<f32>(): |line: &[f64]| line.iter().sum(),
                mean<f32>(): mean,
                variance<f32>(1): |line: &[f64]| squares(line, mean(line)) / (line.len() - 1) as f64,
                max<f32>(): largest,
                min<f32>(): |line: &[f64]| line.iter().copied().fold(f64::MAX, f64::min),
                argmax<usize>(): |line: &[f64]| line.iter().position(|v| *v == largest(line)).unwrap() as f64
            }
        }
        Ok(())
    });
}

#[test]
fn scans_and_softmax_run_along_any_axis() {
    everywhere(|device| {
        for (shape, axis, turned) in CASES {
            let x = Sample::<f32, 3>::new(shape, 2, turned, device);
            let [mut sums, mut shares, mut logs] =
                [(); 3].map(|()| poisoned::<f32, 3>(shape, device).unwrap());
            k::cumsum(x.view(), axis, &mut sums)?;
            k::softmax(x.view(), axis, &mut shares)?;
            k::log_softmax(x.view(), axis, &mut logs)?;
            let share = |p| x.at(p).exp() / line(&x, p, axis).iter().map(|v| v.exp()).sum::<f64>();
            assert_close(&sums, 1e-5, |p| line(&x, p, axis)[..=p[axis]].iter().sum());
            assert_close(&shares, 1e-6, share);
            assert_close(&logs, 1e-6, |p| share(p).ln());
        }
        Ok(())
    });
}

#[test]
fn strides_that_do_not_merge_and_lines_that_fill_the_device() {
    everywhere(|device| {
        let x = Sample::<f32, 4>::new([3, 4, 3, 5], 3, false, device);
        let mut out = poisoned::<f32, 4>([3, 2, 2, 1], device)?;
        k::sum(x.view().window([0; 4], [3, 2, 2, 5]), 3, &mut out)?;
        assert_close(&out, 1e-6, |p| line(&x, p, 3).iter().sum());

        let (long, mut out) = (
            Tensor::from_fn([2, 300_000], |[i, _]| i as f32 + 1.0)?.to(device)?,
            poisoned::<f32, 2>([2, 1], device)?,
        );
        k::sum(&long, 1, &mut out)?;
        assert_eq!(out.to_vec()?, [3e5, 6e5]);
        Ok(())
    });
}

#[test]
fn every_operation_takes_one_long_line() {
    const LEN: usize = 1 << 18;
    everywhere(|device| {
        // Zeros and ones by turns, but for a two at index 70,001.
        let value = |i: usize| (i % 2 + usize::from(i == 70_001)) as f64;
        let (x, values) = (
            vector((0..LEN).map(|i| value(i) as f32), device)?,
            Vec::from_iter((0..LEN).map(value)),
        );
        let (mut one, mut index, mut all) =
            (poisoned([1], device)?, poisoned([1], device)?, poisoned::<f32, 1>([LEN], device)?);
        k::mean(&x, 0, &mut one)?;
        assert_close(&one, 1e-6, |_| mean(&values));
        k::variance(&x, 0, 0, &mut one)?;
        assert_close(&one, 1e-5, |_| squares(&values, mean(&values)) / LEN as f64);
        k::max(&x, 0, &mut one)?;
        assert_close(&one, 0.0, |_| 2.0);
        k::min(&x, 0, &mut one)?;
        assert_close(&one, 0.0, |_| 0.0);
        k::argmax(&x, 0, &mut index)?;
        assert_eq!(index.to_vec()?, [70_001]);

        k::cumsum(&x, 0, &mut all)?;
        assert_close(&all, 0.0, |[i]| (i.div_ceil(2) + usize::from(i >= 70_001)) as f64);
        let total: f64 = values.iter().map(|v| v.exp()).sum();
        k::softmax(&x, 0, &mut all)?;
        assert_close(&all, 3e-10, |[i]| value(i).exp() / total);
        k::log_softmax(&x, 0, &mut all)?;
        assert_close(&all, 1e-5, |[i]| value(i) - total.ln());
        Ok(())
    });
}

#[test]
fn norms_match() {
    everywhere(|device| {
        for (shape @ [_, _, n], _, turned) in CASES {
            let x = Sample::<f32, 3>::new(shape, 4, turned, device);
            let [weight, bias] = [5, 6].map(|seed| Sample::<f32, 1>::new([n], seed, false, device));
            let (mut layer, mut rms) = (poisoned(shape, device)?, poisoned(shape, device)?);
            k::layer_norm(x.view(), weight.view(), bias.view(), 1e-5, &mut layer)?;
            k::rms_norm(x.view(), weight.view(), 1e-5, &mut rms)?;
            let scaled = |p: [usize; 3], about| {
                (x.at(p) - about) / (squares(&line(&x, p, 2), about) / n as f64 + 1e-5).sqrt()
                    * weight.at([p[2]])
            };
            assert_close(&layer, 1e-5, |p| scaled(p, mean(&line(&x, p, 2))) + bias.at([p[2]]));
            assert_close(&rms, 1e-5, |p| scaled(p, 0.0));
        }
        Ok(())
    });
}

#[test]
fn infinities_nan_and_cancellation() {
    const LOW: f32 = f32::NEG_INFINITY;
    everywhere(|device| {
        let mut out = poisoned([4097], device)?;
        k::softmax(&vector([LOW; 4096].into_iter().chain([0.0]), device)?, 0, &mut out)?;
        assert_close(&out, 0.0, |[i]| f64::from(i == 4096));
        let mut out = Tensor::zeros([64], device)?;
        k::softmax(&vector([LOW; 64], device)?, 0, &mut out)?;
        assert_close(&out, 0.0, |_| f64::NAN);

        let (mut peak, mut index) = (Tensor::zeros([1], device)?, poisoned([1], device)?);
        k::max(&vector([1.0, f32::NAN, 3.0], device)?, 0, &mut peak)?;
        assert_close(&peak, 0.0, |_| f64::NAN);
        for (values, expected) in [([3.0, f32::NAN, 1.0, 5.0], 1), ([LOW; 4], 0)] {
            k::argmax(&vector(values, device)?, 0, &mut index)?;
            assert_eq!(index.to_vec()?, [expected]);
        }

        let (x, mut out) =
            (vector([40000.0f32, 40001.0, 40002.0, 40003.0], device)?, poisoned([4], device)?);
        k::layer_norm(&x, &vector([1.0; 4], device)?, &vector([0.0; 4], device)?, 1e-5, &mut out)?;
        assert_close(&out, 1e-5, |[i]| [-1.34164, -0.44721, 0.44721, 1.34164][i]);
        Ok(())
    });
}

#[test]
fn narrow_floats_are_summed_in_32_bits() {
    everywhere(|device| {
        let (ones, mut out) = (
            Tensor::from_fn([4096, 4], |_| f16::ONE)?.to(device)?,
            poisoned::<f16, 2>([1, 4], device)?,
        );
        k::sum(&ones, 0, &mut out)?;
        assert_close(&out, 0.0, |_| 4096.0);
        let mut out = poisoned([1], device)?;
        k::mean(&vector([f16::ONE; 65_520], device)?, 0, &mut out)?;
        assert_close(&out, 0.0, |_| 1.0);
        Ok(())
    });
}

#[test]
fn empty_and_missing_axes() {
    everywhere(|device| {
        let (x, mut out) =
            (Tensor::<f32, 2>::zeros([2, 0], device)?, poisoned::<f32, 2>([2, 1], device)?);
        k::sum(&x, 1, &mut out)?;
        assert_eq!(out.to_vec()?, [0.0, 0.0]);
        assert_refused(k::max(&x, 1, &mut out), &["`max`", "empty"]);
        assert_refused(k::sum(&x, 2, &mut out), &["`axis` is 2", "rank 2"]);
        assert_refused(k::sum(&x, 0, &mut out), &["`out`", "[2, 1]", "[1, 0]"]);
        Ok(())
    });
}
