//! Blocks of small integers, against the numbers that they stand for.

use std::array::from_fn;

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_kernels::{Block, Q4Block, Q8Block, Quantised, quantise};

use crate::support::{
    Outcome, assert_close, assert_each, assert_fails, everywhere, poisoned, vector,
};
use crate::{Sample, assert_refused};

fn of_q8(block: Q8Block, k: usize) -> f32 {
    block.scale.to_f32() * f32::from(block.values[k])
}

fn of_q4(block: Q4Block, k: usize) -> f32 {
    block.scale.to_f32() * (f32::from(block.nibbles[k % 16] >> (k / 16 * 4) & 15) - 8.0)
}

#[test]
fn numbers_are_rounded_as_llama_cpp_does() {
    everywhere(|device| {
        let numbers = |head: [f32; 5]| {
            Tensor::from_fn([2, 32], |[i, k]| if i == 0 && k < 5 { head[k] } else { 0.0 })
        };
        let mut q8 = Tensor::<Q8Block, 2>::zeros([2, 1], device)?;
        quantise(&numbers([-254.0, 1.0, -1.0, 2.9, 254.0])?.to(device)?, &mut q8)?;
        let values = from_fn(|k| [-127, 1, -1, 1, 127].get(k).copied().unwrap_or(0));
        let zeros = Q8Block { scale: f16::ZERO, values: [0; 32] };
        assert_eq!(q8.to_vec()?, [Q8Block { scale: f16::from_f32(2.0), values }, zeros]);

        // The first of the farthest gives the sign of the scale, and its opposite does not fit.
        let mut q4 = Tensor::<Q4Block, 2>::zeros([2, 1], device)?;
        quantise(&numbers([16.0, -16.0, 1.0, -1.0, 5.0])?.to(device)?, &mut q4)?;
        let nibbles = from_fn(|k| 0x80 | [0, 15, 8, 9, 6].get(k).copied().unwrap_or(8));
        let zeros = Q4Block { scale: f16::ZERO, nibbles: [0x88; 16] };
        assert_eq!(q4.to_vec()?, [Q4Block { scale: f16::from_f32(-2.0), nibbles }, zeros]);
        Ok(())
    });
}

#[test]
fn products_and_rows_are_those_of_the_numbers() {
    fn check<B: Block>(device: &Device, number: fn(B, usize) -> f32) -> Outcome {
        for (seed, [n, rows, across]) in
            (0..).zip([[1, 37, 3], [35, 18, 2], [2, 1, 1], [0, 3, 1], [3, 0, 2], [1, 2, 0]])
        {
            let (turned, columns) = (seed % 2 == 1, 32 * across);
            let mut blocks = Tensor::<B, 2>::zeros([rows, across], device)?;
            quantise(
                Sample::<f32, 2>::new([rows, columns], seed, turned, device).view(),
                &mut blocks,
            )?;
            let (matrix, blocks) = (Quantised::new(&blocks)?, blocks.to_vec()?);
            let weight = |row: usize, k: usize| number(blocks[row * across + k / 32], k % 32);
            assert_eq!(matrix.shape(), [rows, columns]);

            let mut all = poisoned([rows, columns], device)?;
            matrix.rows(&vector((0..rows as u32).rev(), device)?, &mut all)?;
            assert_each(&all, |[i, k]| weight(rows - 1 - i, k));

            // Each block reaches 127 of its steps, so rounding loses nothing.
            let steps = |i: usize, k: usize| {
                if k % 32 == i % 32 { -127 } else { (i * 71 + k * 29) as i32 % 255 - 127 }
            };
            let x =
                Tensor::from_fn([n, columns], |[i, k]| (steps(i, k) << (k / 32)) as f32 / 64.0)?;
            let product = |[i, j]: [usize; 2]| {
                (0..columns).map(|k| f64::from(x[[i, k]] * weight(j, k))).sum::<f64>()
            };
            let mut out = poisoned([n, rows], device)?;
            matrix.multiply(&x.to(device)?, 0.0, &mut out)?;
            assert_close(&out, 2e-5, product);
            let mut turned = Tensor::from_fn([rows, n], |_| 3.0)?.to(device)?;
            matrix.multiply(&x.to(device)?, 0.5, turned.view_mut().transpose(0, 1)?)?;
            assert_close(&turned, 2e-5, |[j, i]| product([i, j]) + 1.5);
        }
        Ok(())
    }
    everywhere(|device| check(device, of_q8).and_then(|()| check(device, of_q4)));
}

#[test]
fn what_is_not_finite_shows_and_what_does_not_fit_is_refused() {
    everywhere(|device| {
        let block = Q8Block { scale: f16::ONE, values: [-128; 32] };
        let matrix = Quantised::new(&Tensor::from_fn([3, 1], |_| block)?.to(device)?)?;
        let x = Tensor::from_fn([4, 32], |[i, k]| {
            if k == 9 { [f32::NAN, f32::INFINITY, 0.0, -127.0][i] } else { 0.0 }
        })?;
        let mut out = poisoned([4, 3], device)?;
        matrix.multiply(&x.to(device)?, 0.0, &mut out)?;
        assert_close(&out, 0.0, |[i, _]| [f64::NAN, f64::NAN, 0.0, 16256.0][i]);

        if !device.is_gpu() {
            let tiny = Tensor::from_fn([1, 32], |[_, k]| {
                [1e-37, -2.5e-38].get(k).copied().unwrap_or(0.0)
            })?;
            let mut out = poisoned([1, 3], device)?;
            matrix.multiply(&tiny, 0.0, &mut out)?;
            assert!((out[[0, 0]] / (-128.0 * 7.5e-38) - 1.0).abs() < 0.01, "{out}");
        }

        let past_the_end = matrix.rows(&vector([3], device)?, &mut poisoned([1, 32], device)?);
        assert_fails(past_the_end, device, ErrorKind::Assertion, &["number of rows"]);
        assert_refused(
            matrix.multiply(&poisoned([4, 31], device)?, 0.0, &mut out),
            &["`x`", "[4, 32]"],
        );
        assert_refused(
            matrix.multiply(&poisoned([5, 32], device)?, 0.0, &mut out),
            &["`out`", "[5, 3]"],
        );
        Ok(())
    });
}
