//! What a launch refuses, and what goes wrong while a kernel runs.

use tensor_core::ErrorKind::{self, Arithmetic, Assertion, OutOfBounds, Shape};
use tensor_core::prelude::*;
use tensor_workspace::examples::{axpy, bias_gelu, histogram, nbody};

use crate::support::{
    assert_each, assert_fails, assert_mentions, everywhere, gpus, iota, on_the_host, poisoned,
    vector,
};

#[test]
fn shapes_that_disagree_are_refused_before_any_write() {
    everywhere(|device| {
        let (x, mut out) = (iota([2, 3], device)?, iota::<f32, 2>([2, 3], device)?);
        let parts = ["`bias_gelu`", "`cols` is 3 in `x` (axis 1 of [2, 3]), but 4 in `bias`"];
        assert_fails(bias_gelu(&x, &iota([4], device)?, &mut out), device, Shape, &parts);
        let parts = ["`dims` is [3, 2] in `x`, but [2, 3] in `y`"];
        assert_fails(axpy(1.0, x.view().transpose(0, 1)?, &mut out), device, Shape, &parts);
        let parts = ["`body` has shape [2, 3], but axis 1 must be 4"];
        assert_fails(nbody(&x, &mut out), device, Shape, &parts);
        assert_each(&out, |[i, j]| (3 * i + j) as f32);
        Ok(())
    });
}

#[test]
fn a_formula_in_a_contract_is_checked() {
    #[kernel]
    fn decimate(
        by: usize,
        #[shape(n)] x: Slice<i32, 1>,
        #[shape((n - 1) / by)] mut out: SliceMut<i32, 1>,
    ) {
        for i in par(out.len()) {
            out[[i]] = x[[i * by + 1]];
        }
    }

    everywhere(|device| {
        let (x, mut out) = (iota([7], device)?, poisoned([3], device)?);
        decimate(2, &x, &mut out)?;
        let parts = ["`out` has shape [3]", "`(n - 1) / by`, which is 2"];
        assert_fails(decimate(3, &x, &mut out), device, Shape, &parts);
        assert_fails(decimate(0, &x, &mut out), device, Arithmetic, &["division by zero"]);
        assert_fails(decimate(1, &iota([0], device)?, &mut out), device, Arithmetic, &["overflow"]);
        assert_eq!(out.to_vec()?, [1, 3, 5]);
        Ok(())
    });
}

#[test]
fn arguments_on_two_devices_are_refused() -> Result<(), Error> {
    for gpu in gpus() {
        let (x, mut y) = (vector([1.0f32], &Device::cpu())?, vector([2.0], &gpu)?);
        let error = axpy(1.0, &x, &mut y).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert_mentions(
            &error,
            &[&format!("`x` is on {}", Device::cpu()), &format!("`y` is on {gpu}")],
        );
        let error = reference(|| axpy(1.0, &x.to(&gpu)?, &mut y)).unwrap_err();
        assert_mentions(&error, &["the reference form runs on the host"]);
        assert_eq!(y.to_vec()?, [2.0]);
    }
    Ok(())
}

const GATHER_LINE: u32 = line!() + 8;
#[kernel]
fn gather(
    #[shape(n)] rows: Slice<u32, 1>,
    table: Slice<i32, 2>,
    #[shape(n)] mut out: SliceMut<i32, 1>,
) {
    for i in par(n) {
        out[[i]] = table[[rows[[i]] as usize, 1]];
    }
}

#[test]
fn an_index_out_of_bounds_names_the_line_the_view_and_the_values() {
    everywhere(|device| {
        for (n, bad) in [(1, 0), (131, 17), (131, 130), (200_000, 150_001)] {
            let rows = vector((0..n).map(|i| if i == bad { 5 } else { 4 }), device)?;
            let launch = gather(&rows, &iota([5, 2], device)?, &mut poisoned([n], device)?);
            let place = format!("kernel `gather` at {}:{GATHER_LINE}:", file!());
            let what = "index [5, 1] is out of bounds for `table` of shape [5, 2]";
            assert_fails(launch, device, OutOfBounds, &[&place, what]);
        }
        Ok(())
    });
}

#[test]
fn a_fault_touches_nothing_outside_the_view() {
    #[kernel]
    fn overrun(by: usize, #[shape(n)] mut out: SliceMut<i32, 1>) {
        for i in par(n) {
            out[[i + by]] = -1;
        }
    }

    on_the_host(|device| {
        for by in [1, 40, usize::MAX / 2] {
            let mut all = iota([200], device)?;
            let launch = overrun(by, all.view_mut().narrow(0, 10..110)?);
            assert_fails(launch, device, OutOfBounds, &["`out` of shape [100]"]);
            assert!((0..10).chain(110..200).all(|i| all[[i]] == i as i32));
        }
        Ok(())
    });
}

#[test]
fn an_atomic_is_checked_too() {
    everywhere(|device| {
        let launch = histogram(&vector([0, 3, 1], device)?, &mut Tensor::zeros([3], device)?);
        assert_fails(launch, device, OutOfBounds, &["index [3]", "`bins` of shape [3]"]);
        Ok(())
    });
}

/// Each way to fault, where `x` holds the number of that way. Any other number is harmless.
#[kernel]
fn hazards(#[shape(n)] x: Slice<i32, 1>, #[shape(n)] mut out: SliceMut<i32, 1>) {
    for i in par(n) {
        let (v, at) = (x[[i]], x[[i]] as usize);
        out[[i]] = match v {
            1 => 10 / (v - 1),
            2 => 10 % (v - 2),
            3 => i32::MIN / (2 - v),
            4 => (at - 5) as i32,
            5 => (usize::MAX - 1 + at) as i32,
            6 => (isize::MIN / 4 * v as isize) as i32,
            7 => [1, 2, 3][at],
            8 => x.narrow(0, 0..2).unwrap()[[at]],
            9 => x.narrow(0, at..n + 1).unwrap()[[0]],
            10 => par(3).map(|k| k as i32).read(at),
            11 => par(1..20).step_by(3).map(|k| k as i32).read(at),
            12 => x.load::<4>([n + 9 - at])[0],
            13 => par(4).step_by(at - 13).map(|k| k as i32).sum(),
            14 => v.clamp(v, 0),
            15 => unreachable!("fifteen is never passed"),
            _ => {
                assert!(v < 16 || v > 17 && v != 18, "a forbidden value");
                assert_ne!(v, 19);
                v
            }
        };
    }
}

#[test]
fn each_fault_is_an_error_of_its_kind() {
    let faults = [
        (1, Arithmetic, "integer division by zero"),
        (2, Arithmetic, "integer division by zero"),
        (3, Arithmetic, "integer overflow"),
        (4, Arithmetic, "integer overflow"),
        (5, Arithmetic, "integer overflow"),
        (6, Arithmetic, "integer overflow"),
        (7, OutOfBounds, "index [7] is out of bounds for `[1, 2, 3]` of shape [3]"),
        (8, OutOfBounds, "index [8] is out of bounds for `x.narrow(0, 0..2)` of shape [2]"),
        (9, Assertion, "the range of `narrow` is outside axis 0 of `x`"),
        (10, OutOfBounds, "index [10] is out of bounds for `the computed tensor` of shape [3]"),
        (11, Assertion, "a point that its `par` does not have"),
        (12, OutOfBounds, "index [70] is out of bounds for `x` of shape [70]"),
        (13, Assertion, "`step_by` was given zero"),
        (14, Assertion, "outside its domain"),
        (15, Assertion, "fifteen is never passed"),
        (16, Assertion, "assertion failed: a forbidden value"),
        (19, Assertion, "assertion failed: v != 19"),
    ];
    everywhere(|device| {
        for (way, kind, message) in faults {
            let x = vector((0..70).map(|i| if i == way * 4 % 70 { way } else { 0 }), device)?;
            let launch = hazards(&x, &mut poisoned([70], device)?);
            assert_fails(launch, device, kind, &["`hazards`", message]);
        }
        let mut out = poisoned([70], device)?;
        hazards(&vector(20..90, device)?, &mut out)?;
        assert_each(&out, |[i]| 20 + i as i32);
        Ok(())
    });
}

#[test]
fn what_no_iteration_reaches_cannot_fault() {
    #[kernel]
    fn guarded(zero: usize, empty: Slice<i32, 1>, #[shape(n)] mut out: SliceMut<i32, 1>) {
        for i in par(n) {
            let mut sum = 1;
            if i >= n {
                sum += empty[[0]] + (n / zero) as i32;
            }
            for _ in 0..zero * i {
                sum += empty[[i]] + empty[[zero - 1]];
            }
            // The lanes past the end would divide by zero.
            out[[i]] = sum + (n / (n - i)) as i32 + par(zero).map(|_| empty[[7]]).sum();
        }
    }

    everywhere(|device| {
        let mut out = poisoned([37], device)?;
        guarded(0, &iota([0], device)?, &mut out)?;
        assert_each(&out, |[i]| 1 + 37 / (37 - i as i32));
        Ok(())
    });
}

#[test]
fn a_fault_in_a_reduction_or_between_stages_is_returned() {
    #[kernel]
    fn mean_of_first(count: usize, x: Slice<usize, 1>) -> usize {
        par(count).map(|i| x[[i]]).sum() / count
    }

    everywhere(|device| {
        let x = vector([4, 2, usize::MAX], device)?;
        assert_eq!(mean_of_first(2, &x)?, 3);
        assert_fails(mean_of_first(0, &x), device, Arithmetic, &["division by zero"]);
        assert_fails(mean_of_first(3, &x), device, Arithmetic, &["overflow"]);
        let launch = mean_of_first(3, x.view().narrow(0, 0..2)?);
        assert_fails(launch, device, OutOfBounds, &["index [2]"]);
        Ok(())
    });
}

#[test]
fn a_late_fault_stays_with_what_the_launch_wrote() -> Result<(), Error> {
    for gpu in gpus() {
        let (table, mut out, mut derived) =
            (iota([5, 2], &gpu)?, poisoned([1], &gpu)?, iota([1], &gpu)?);
        let launch = gather(&vector([9], &gpu)?, &table, &mut out);
        assert_fails(launch.and_then(|()| axpy(1, &out, &mut derived)), &gpu, OutOfBounds, &[]);
        for tensor in [&out, &derived] {
            assert_mentions(&tensor.to_vec().unwrap_err(), &["`gather`", "index [9, 1]"]);
        }
        assert_each(&table, |[i, j]| (2 * i + j) as i32);
        out.view_mut().fill(7)?;
        assert_eq!(out.to_vec()?, [7]);
        gpu.sync()?;
    }
    Ok(())
}
