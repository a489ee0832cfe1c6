//! The shaders that Metal gets, on whatever wgpu has here: planes of unknown size, arithmetic that
//! fast maths cannot reach, and swaps that are repeated.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{Outcome, alone, gpus};

/// Gives what `TENSOR_EXPLAIN` printed, if there is a device.
fn as_metal(test: impl Fn(&Device) -> Outcome) -> Option<String> {
    let devices = || gpus().into_iter().filter(|gpu| gpu.backend() == "wgpu");
    devices().next()?;
    alone(&[("TENSOR_AS_METAL", "1"), ("TENSOR_EXPLAIN", "1")], || {
        devices().for_each(|gpu| test(&gpu).unwrap_or_else(|error| panic!("on {gpu}: {error}")));
    })
}

#[kernel]
fn look_up_and_sum(
    table: Slice<u32, 1>,
    #[shape(rows, cols)] at: Slice<u32, 2>,
    #[shape(rows)] mut sums: SliceMut<u32, 1>,
) {
    for i in par(rows) {
        sums[[i]] = par(cols).map(|j| table[[at[[i, j]] as usize]]).sum();
    }
}

#[test]
fn planes_that_share_a_real_one_keep_their_values_and_their_faults_apart() {
    let explained = as_metal(|gpu| {
        // Rows this many and this short get a plane each.
        let (rows, cols) = (1030, 21);
        let table = Tensor::from_fn([rows * cols], |[i]| (7 * i) as u32)?.to(gpu)?;
        let sum = |i: usize| (i * cols..(i + 1) * cols).map(|it| (7 * it) as u32).sum();
        for bad_row in [None, Some(2), Some(5)] {
            let place = |[i, j]: [usize; 2]| match bad_row {
                Some(row) if [i, j] == [row, 6] => u32::MAX,
                _ => (i * cols + j) as u32,
            };
            let mut sums = Tensor::zeros([rows], gpu)?;
            look_up_and_sum(&table, &Tensor::from_fn([rows, cols], place)?.to(gpu)?, &mut sums)?;
            let fault = sums.to_vec().err().map(|error| error.kind());
            assert_eq!(fault, bad_row.map(|_| ErrorKind::OutOfBounds));
            sums.clear_error();
            let expected = (0..rows).map(|i| if bad_row == Some(i) { 0 } else { sum(i) });
            assert_eq!(sums.to_vec()?, expected.collect::<Vec<u32>>());
        }
        Ok(())
    });
    assert!(explained.is_none_or(|it| it.contains("a plane of 4")), "no planes were used");
}

#[kernel]
fn tempting(#[shape(n)] x: Slice<f32, 1>, #[shape(n, _)] mut out: SliceMut<f32, 2>) {
    for i in par(n) {
        let (a, same) = (x[[i]], x[[i]]);
        out[[i, 0]] = a * 0.0;
        out[[i, 1]] = (a + 1e8) - 1e8;
        out[[i, 2]] = a - same;
        out[[i, 3]] = a / same;
        out[[i, 4]] = if a < 1.0 { 1.0 } else { 0.0 };
        out[[i, 5]] = if a >= 1.0 { 1.0 } else { 0.0 };
        out[[i, 6]] = if a == same { 1.0 } else { 0.0 };
        out[[i, 7]] = if a.sqrt().is_nan() { 1.0 } else { 0.0 };
        out[[i, 8]] = a.max(2.0) + (-a.abs()).min(-1.0);
        out[[i, 9]] = a.exp();
        out[[i, 10]] = a.powf(2.5);
        out[[i, 11]] = 1.0001f32.powf(a * 1000.0);
    }
}

#[test]
fn no_float_operation_is_simplified() {
    as_metal(|gpu| {
        let x = vec![0.0, 1.0, -3.0, 0.3, 80.5, 1e30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let run = |device| {
            let mut out = Tensor::zeros([x.len(), 12], device)?;
            tempting(&Tensor::from_vec(x.clone(), [x.len()])?.to(device)?, &mut out)?;
            out.to_vec()
        };
        for (at, (found, expected)) in run(gpu)?.into_iter().zip(run(&Device::cpu())?).enumerate() {
            let is_close =
                expected.is_finite() && (found - expected).abs() <= 1e-6 * expected.abs();
            let is_same = found == expected || (found.is_nan() && expected.is_nan());
            assert!(
                is_same || is_close,
                "{found}, not {expected}, in {} of {}",
                at % 12,
                x[at / 12]
            );
        }
        Ok(())
    });
}

#[kernel]
fn tally(n: usize, mut counts: SliceMut<u16, 1>) {
    for i in par(n) {
        counts.atomic_add([i % 3], 1);
    }
}

#[test]
fn repeated_swaps_lose_no_update() {
    let explained = as_metal(|gpu| {
        let mut counts = Tensor::zeros([3], gpu)?;
        tally(3000, &mut counts)?;
        assert_eq!(counts.to_vec()?, [1000; 3]);
        Ok(())
    });
    // SPIR-V's are strong.
    assert!(explained.is_none_or(|it| it.contains(".exchanged") || it.contains("OpAtomic")));
}
