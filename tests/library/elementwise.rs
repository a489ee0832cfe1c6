//! Copies, arithmetic, activations and indexing.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_kernels as k;

use crate::support::{
    assert_close, assert_each, assert_fails, everywhere, failure, poisoned, vector,
};
use crate::{Sample, assert_refused};

#[test]
fn arithmetic_and_comparisons_broadcast() {
    everywhere(|device| {
        for ([m, n], turned) in
            [([0, 3], false), ([1, 1], false), ([5, 67], false), ([5, 67], true)]
        {
            let a = Sample::<f32, 2>::new([m, n], 1, turned, device);
            let b = Sample::<f32, 2>::new([m, 1], 2, false, device);
            macro_rules! check {
                ($($name:ident: $expected:expr),*) => {$(
                    let mut out = poisoned([m, n], device)?;
                    k::$name(a.view(), b.view(), &mut out)?;
                    assert_close(&out, 1e-6, |[i, j]| $expected(a.at([i, j]), b.at([i, 0])));
                )*};
            }
            check!(add: |a, b| a + b, sub: |a, b| a - b, mul: |a, b| a * b, div: |a, b| a / b, maximum: f64::max, minimum: f64::min);

            let (mut truths, mut out) = (Tensor::zeros([m, n], device)?, poisoned([m, n], device)?);
            k::lt(a.view(), b.view(), &mut truths)?;
            assert_each(&truths, |[i, j]| a.at([i, j]) < b.at([i, 0]));
            k::select(&truths, a.view(), b.view(), &mut out)?;
            assert_close(&out, 0.0, |[i, j]| a.at([i, j]).min(b.at([i, 0])));
            k::relu(a.view(), &mut out)?;
            assert_close(&out, 0.0, |p| a.at(p).max(0.0));
            let mut halves = poisoned::<f16, 2>([m, n], device)?;
            k::cast(a.view(), &mut halves)?;
            assert_close(&halves, 1e-3, |p| a.at(p));
        }
        let (a, b) = (vector([1.0, 2.0, 3.0, f32::NAN], device)?, vector([2.0], device)?);
        let (mut truths, mut out) = (Tensor::zeros([4], device)?, poisoned([4], device)?);
        macro_rules! check {
            ($($name:ident: $expected:expr),*) => {$(
                k::$name(&a, &b, &mut truths)?;
                assert_each(&truths, |[i]| $expected[i] == 1);
            )*};
        }
        check!(eq: [0, 1, 0, 0], ne: [1, 0, 1, 1], lt: [1, 0, 0, 0], le: [1, 1, 0, 0], ge: [0, 1, 1, 0], gt: [0, 0, 1, 0]);
        k::select(&truths, &a, &b, &mut out)?;
        assert_eq!(out.to_vec()?, [2.0, 2.0, 3.0, 2.0]);
        k::maximum(&b, &a, &mut out)?;
        assert_close(&out, 0.0, |[i]| [2.0, 2.0, 3.0, f64::NAN][i]);
        assert_refused(
            k::add(&a, &vector([1.0; 3], device)?, &mut out),
            &["`add`", "`b`", "[3]", "[4]"],
        );
        Ok(())
    });
}

#[test]
fn activations_match() {
    let inputs = [-50.0, -3.0, -0.5, 0.0, 0.25, 2.0, 50.0, f64::NAN];
    let sigmoid = |v: f64| 1.0 / (1.0 + (-v).exp());
    // By Simpson's rule.
    let normal = |v: f64| {
        let density = |t: f64| (-t * t / 2.0).exp() / std::f64::consts::TAU.sqrt();
        let piece = |i: i32| {
            [(0.0, 1.0), (0.5, 4.0), (1.0, 1.0)]
                .map(|(at, weight)| weight * density((f64::from(i) + at) * v / 1e3))
        };
        0.5 + (0..1000).flat_map(piece).sum::<f64>() * v / 6e3
    };
    everywhere(|device| {
        let x = vector(inputs.map(|v| v as f32), device)?;
        macro_rules! check {
            ($($name:ident: $expected:expr),*) => {$(
                let mut out = poisoned([inputs.len()], device)?;
                k::$name(&x, &mut out)?;
                assert_close(&out, 1e-6, |[i]| $expected(inputs[i]));
            )*};
        }
        check! {
            neg: |v: f64| -v,
            abs: f64::abs,
            relu: |v: f64| if v < 0.0 { 0.0 } else { v },
            sigmoid: sigmoid,
            silu: |v| v * sigmoid(v),
            gelu: |v| v * normal(v),
            gelu_tanh: |v: f64| 0.5 * v * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (v + 0.044_715 * v.powi(3))).tanh())
        }
        Ok(())
    });
}

#[test]
fn copies_change_the_order_and_the_type() {
    everywhere(|device| {
        for shape in [[0, 9, 2], [1, 1, 1], [67, 2, 131], [2, 3, 2]] {
            let x = Sample::<f32, 3>::new(shape, 1, true, device);
            let mut out = poisoned(shape, device)?;
            k::copy(x.view(), &mut out)?;
            assert_close(&out, 0.0, |p| x.at(p));
            let mut swapped = poisoned([shape[0], shape[2], shape[1]], device)?;
            k::transpose(&out, 1, 2, &mut swapped)?;
            assert_close(&swapped, 0.0, |[a, c, b]| x.at([a, b, c]));
        }
        let mut bytes = poisoned::<u8, 1>([3], device)?;
        k::cast(&vector([300.0f32, -1.0, 7.9], device)?, &mut bytes)?;
        assert_eq!(bytes.to_vec()?, [255, 0, 7]);
        Ok(())
    });
}

#[test]
fn overlapping_rows_are_copied_apart() -> Result<(), Error> {
    let iota: Vec<f32> = (0..12u8).map(f32::from).collect();
    let mut out = poisoned([1, 9, 4], &Device::cpu())?;
    k::copy(Slice::with_strides(&iota, [1, 9, 4], [12, 1, 1], 0)?, &mut out)?;
    assert_each(&out, |[_, i, j]| (i + j) as f32);
    Ok(())
}

#[test]
fn indices_come_from_memory_and_are_checked() {
    everywhere(|device| {
        for [m, n] in [[0, 2], [1, 1], [3, 67]] {
            let x = Sample::<f32, 2>::new([m, n], 1, true, device);
            let index = Tensor::from_fn([n, m], |[j, _]| j as u32)?.to(device)?;
            let backwards = index.view().transpose(0, 1)?.flip(1)?;
            let (mut out, mut bins) = (poisoned([m, n], device)?, Tensor::zeros([n], device)?);
            k::gather(x.view(), 1, backwards, &mut out)?;
            assert_close(&out, 0.0, |[i, j]| x.at([i, n - 1 - j]));
            k::scatter_add(x.view(), 1, backwards, &mut out)?;
            assert_close(&out, 0.0, |[i, j]| 2.0 * x.at([i, n - 1 - j]));
            k::histogram(backwards, &mut bins)?;
            assert_each(&bins, |_| m as u32);
        }

        let x = Tensor::from_fn([3, 19], |[i, j]| (100 * i + j) as i32)?.to(device)?;
        let index = Tensor::from_fn([3, 19], |[i, j]| ((i + j) % 2) as i32)?.to(device)?;
        let mut out = poisoned([3, 19], device)?;
        k::gather(&x, 0, &index, &mut out)?;
        assert_each(&out, |[i, j]| ((i + j) % 2 * 100 + j) as i32);

        let mut sums = Tensor::zeros([3, 2], device)?;
        k::scatter_add(&x, 1, &index, &mut sums)?;
        assert_each(&sums, |[i, bin]| {
            (0..19).filter(|j| (i + j) % 2 == bin).map(|j| (100 * i + j) as i32).sum()
        });

        let mut bins = vector([1, 1, 1], device)?;
        k::histogram(&index, &mut bins)?;
        assert_eq!(bins.to_vec()?, [30, 29, 1]);

        assert_eq!(failure(k::gather(&x, 0, &x, &mut out), device).kind(), ErrorKind::OutOfBounds);
        assert_eq!(
            failure(k::scatter_add(&x, 1, &x, &mut sums), device).kind(),
            ErrorKind::OutOfBounds
        );
        assert_eq!(failure(k::histogram(&x, &mut bins), device).kind(), ErrorKind::OutOfBounds);
        let before_start = Tensor::from_fn([3, 19], |_| -4)?.to(device)?;
        assert_fails(
            k::gather(&x, 0, &before_start, &mut out),
            device,
            ErrorKind::Assertion,
            &["negative index"],
        );
        assert_fails(
            k::histogram(&before_start, &mut bins),
            device,
            ErrorKind::Assertion,
            &["negative"],
        );
        assert_refused(k::gather(&x, 2, &index, &mut out), &["`axis` is 2"]);
        Ok(())
    });
}

#[test]
fn a_large_input_in_another_order_is_done_in_parts() -> Result<(), Error> {
    let (shape, cpu) = ([3, 1031, 173], Device::cpu());
    let [a, b] =
        [true, false].map(|turned| Sample::<f32, 3>::new(shape, turned.into(), turned, &cpu));
    let mut out = poisoned(shape, &cpu)?;
    k::sub(a.view(), b.view(), &mut out)?;
    assert_close(&out, 1e-6, |p| a.at(p) - b.at(p));
    // The longest axis is the one that must stay whole.
    k::cumsum(a.view(), 1, &mut out)?;
    let before = |[p, i, j]: [usize; 3]| if i == 0 { 0.0 } else { f64::from(out[[p, i - 1, j]]) };
    assert_close(&out, 1e-4, |p| before(p) + a.at(p));
    Ok(())
}
