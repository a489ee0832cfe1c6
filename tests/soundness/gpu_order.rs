//! The GPU planner moves statements to other launches and to the host, but never past what they guard.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{assert_fails, everywhere, vector};
use crate::within_a_minute;

/// Two rows this long are divided over the device.
const LONG: usize = 20_000;

#[kernel]
fn mark(
    #[shape(rows)] slot: Slice<u32, 1>,
    #[shape(rows)] mut refused: SliceMut<u32, 1>,
    #[shape(rows, slots, n)] mut out: SliceMut<u32, 3>,
) {
    for i in par(rows) {
        let k = slot[[i]] as usize;
        if k >= slots {
            refused[[i]] = 1;
            panic!("no such slot");
        }
        for j in par(n) {
            out[[i, k, j]] = 1;
        }
    }
}

#[test]
fn a_guard_that_writes_runs_before_the_loop_that_it_guards() {
    everywhere(|device| {
        let (slot, mut refused) = (vector([0, 1], device)?, Tensor::zeros([2], device)?);
        let mut whole = Tensor::<u32, 3>::zeros([2, 2, LONG], device)?;
        let launch = mark(&slot, &mut refused, whole.view_mut().narrow(1, 0..1)?);
        assert_fails(launch, device, ErrorKind::Assertion, &["no such slot"]);
        whole.clear_error();
        assert!(whole.view().narrow(1, 1..2)?.to_vec()?.iter().all(|v| *v == 0));
        Ok(())
    });
}

#[kernel]
fn save_and_clear(
    save: bool,
    #[shape(rows, n)] mut x: SliceMut<u32, 2>,
    #[shape(rows)] mut saved: SliceMut<u32, 1>,
) {
    for i in par(rows) {
        if save && n > 0 {
            saved[[i]] = x[[i, 0]];
        }
        for j in par(n) {
            x[[i, j]] = 0;
        }
    }
}

#[test]
fn a_read_comes_before_a_later_write() {
    everywhere(|device| {
        let mut x = Tensor::from_fn([2, LONG], |[i, _]| 7 + i as u32)?.to(device)?;
        let mut saved = Tensor::zeros([2], device)?;
        save_and_clear(true, &mut x, &mut saved)?;
        assert_eq!(saved.to_vec()?, [7, 8]);
        Ok(())
    });
}

#[kernel]
fn count_steps(step: u32, end: u32, mut out: SliceMut<u32, 1>) {
    out[[0]] = step;
    assert!(step > 0, "the step must be positive");
    let mut at = 0;
    while at < end {
        at += step;
    }
    out[[1]] = at;
}

#[kernel]
fn launch_steps(step: u32, end: u32, #[shape(n)] mut out: SliceMut<u32, 1>) {
    for i in par(n) {
        assert!(step > out[[i]], "the step must be positive");
    }
    let mut at = 0;
    while at < end {
        for i in par(n) {
            out[[i]] = at;
        }
        at += step;
    }
}

#[kernel]
fn sum_below(end: u64, mut out: SliceMut<u64, 1>) {
    assert!(end <= out[[0]], "too many terms");
    let mut total = 0;
    for term in 0..end {
        total += term;
    }
    out[[1]] = total;
}

#[test]
fn a_failed_assertion_stops_the_loop_after_it() {
    within_a_minute(|| {
        everywhere(|device| {
            let (kind, positive) = (ErrorKind::Assertion, ["the step must be positive"]);
            let zeros = || Tensor::zeros([2], device);
            assert_fails(count_steps(0, 10, &mut zeros()?), device, kind, &positive);
            assert_fails(launch_steps(0, 10, &mut zeros()?), device, kind, &positive);
            let launch = sum_below(u64::MAX, &mut Tensor::zeros([2], device)?);
            assert_fails(launch, device, kind, &["too many terms"]);
            Ok(())
        });
    });
}

#[test]
fn a_long_loop_after_an_assertion_that_holds_runs_to_its_end() {
    everywhere(|device| {
        let mut out = Tensor::zeros([2], device)?;
        count_steps(3, 30_001, &mut out)?;
        assert_eq!(out.to_vec()?, [3, 30_003]);
        Ok(())
    });
}

#[kernel]
fn square_of(side: usize, mut out: SliceMut<u32, 1>) {
    assert!(side <= out[[0]] as usize, "the side is too long");
    out[[1]] = (side * side) as u32;
}

#[kernel]
fn last_of(len: usize, mut out: SliceMut<u32, 1>) {
    assert!(len <= out[[0]] as usize, "the line is too long");
    let line = par(len).map(|i| i as u32).collect();
    out[[1]] = line.max();
}

#[test]
fn the_first_fault_is_the_one_reported() {
    everywhere(|device| {
        let zeros = || Tensor::zeros([2], device);
        assert_fails(square_of(1 << 40, &mut zeros()?), device, ErrorKind::Assertion, &["side"]);
        assert_fails(last_of(1 << 40, &mut zeros()?), device, ErrorKind::Assertion, &["line"]);
        Ok(())
    });
}
