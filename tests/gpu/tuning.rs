//! Choosing among the candidates for a constant, and the timer that does it.

use std::path::Path;
use std::time::Duration;

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{Outcome, alone, counting, gather, gpus, on_each_gpu};

/// Adds `TURNS` to each element, in a time that grows with it.
#[kernel(cpu(TURNS = 1), gpu(TURNS = [6000, 2, 3000]))]
fn dawdle<const TURNS: usize>(#[shape(n)] mut x: SliceMut<u32, 1>) {
    for i in par(n) {
        let mut state = x[[i]] | 1;
        for _ in 0..TURNS {
            state = state * state + 2;
        }
        // The state stays odd, which no compiler sees.
        x[[i]] += if state == 0 { 0 } else { TURNS as u32 };
    }
}

/// Checks that one launch, and no trial, reached the elements and only them.
fn assert_adds(turns: u32, len: u32, device: &Device) -> Outcome {
    let mut x = counting(2 * len, device)?;
    dawdle(x.view_mut().slice(s![..;2])?.flip(0)?)?;
    let expected = (0..2 * len).map(|i| if i % 2 == 0 { i + turns } else { i });
    assert_eq!(x.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

/// How many candidates a process with this cache timed on each GPU.
fn trials(cache: &Path, tune: &str, test: impl Fn(&Device) -> Outcome) -> Option<usize> {
    let cache = cache.to_str().unwrap();
    let variables = [("TENSOR_CACHE_DIR", cache), ("TENSOR_TUNE", tune), ("TENSOR_EXPLAIN", "1")];
    let mut models = gpus();
    // Twins share their choices.
    models.dedup_by_key(|it| it.to_string().rsplit_once(" (").map(|it| it.0.to_owned()));
    let stderr = alone(&variables, || models.iter().for_each(|it| test(it).unwrap()))?;
    stderr.matches("tuning `").count().checked_div(models.len())
}

#[test]
fn the_fastest_candidate_is_chosen_once_for_each_size_class() {
    let cache = tempfile::tempdir().unwrap();
    let sizes = |device: &Device| {
        [2048, 2048, 4000, 4096].into_iter().try_for_each(|len| assert_adds(2, len, device))
    };
    assert!(matches!(trials(cache.path(), "", sizes), None | Some(6)));
    assert!(matches!(trials(cache.path(), "", sizes), None | Some(0)));

    for file in std::fs::read_dir(cache.path().join("tuning")).into_iter().flatten() {
        std::fs::write(file.unwrap().path(), [0; 33]).unwrap();
    }
    assert!(matches!(trials(cache.path(), "", sizes), None | Some(6)));
    let first = |device: &Device| assert_adds(6000, 2048, device);
    assert!(matches!(trials(cache.path(), "0", first), None | Some(0)));
}

#[test]
fn candidates_that_do_not_fit_are_passed_over() {
    #[kernel(cpu(B = 8), gpu(B = [2048, 16]))]
    fn square<const B: usize>(x: Slice<f32, 2>, mut out: SliceMut<f32, 2>) -> usize {
        for i in par(1) {
            let mut total = Tile::<f32, B, B>::zeros();
            total.mma(&x.tile::<B, B>([i, 0]), &x.tile::<B, B>([0, 0]));
            for j in par(2) {
                out[[i, j]] = total[[0, j]];
            }
        }
        B
    }
    let cache = tempfile::tempdir().unwrap();
    for tune in ["", "0"] {
        trials(cache.path(), tune, |device| {
            let x = Tensor::from_vec(vec![1.0, 2.0, 3.0, 4.0], [2, 2])?.to(device)?;
            let mut out = Tensor::zeros([1, 2], device)?;
            assert_eq!((square(&x, &mut out)?, out.to_vec()?), (16, vec![7.0, 10.0]));
            Ok(())
        });
    }
}

#[test]
fn a_trial_neither_adds_a_fault_nor_hides_one() {
    #[kernel(cpu(A = 1, B = 1), gpu(A = [1, 2], B = [3, 4]))]
    fn look_up<const A: usize, const B: usize>(
        #[shape(n)] at: Slice<u32, 1>,
        #[shape(n)] mut out: SliceMut<u32, 1>,
    ) {
        for i in par(n) {
            out[[i]] = at[[at[[i]] as usize]] + (A * B) as u32;
        }
    }
    let cache = tempfile::tempdir().unwrap();
    let timed = trials(cache.path(), "", |device| {
        let (good, bad) = (counting(2, device)?, Tensor::from_vec(vec![0, 7], [2])?.to(device)?);
        let (mut spoiled, mut out) = (counting(2, device)?, counting(2, device)?);
        gather(&good, &bad, &mut spoiled)?;
        for input in [&spoiled, &bad] {
            look_up(input, &mut out)?;
            assert_eq!(device.sync().unwrap_err().kind(), ErrorKind::OutOfBounds);
            device.sync()?;
            out.clear_error();
        }
        look_up(&good, &mut out)?;
        device.sync()
    });
    // All four met the fault, and were timed at the next call.
    assert!(matches!(timed, None | Some(8)), "{timed:?}");
}

#[test]
fn trials_read_what_the_call_would_and_pass_over_a_candidate_that_faults() {
    #[kernel(cpu(SKIP = 0), gpu(SKIP = [9, 0]))]
    fn look_up<const SKIP: usize>(at: SliceMut<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            out[[i]] += at[[at[[i]] as usize + SKIP]];
        }
    }
    let cache = tempfile::tempdir().unwrap();
    let timed = trials(cache.path(), "", |device| {
        let (mut at, mut out) = (counting(3, device)?, counting(3, device)?);
        (0..2).try_for_each(|_| look_up(&mut at, &mut out))?;
        assert_eq!(out.to_vec()?, [0, 3, 6]);
        device.sync()
    });
    assert!(matches!(timed, None | Some(2)), "{timed:?}");
}

#[test]
fn the_timer_waits_for_the_work_and_reports_its_fault() {
    let pause = Duration::from_millis(5);
    let paused = Device::cpu().time(|| {
        std::thread::sleep(pause);
        Ok(())
    });
    assert!(paused.unwrap() >= pause);
    on_each_gpu(|device| {
        let (x, mut out) = (counting(4, device)?, counting(4, device)?);
        assert!(device.time(|| gather(&x, &x, &mut out))? > Duration::ZERO);
        let late = device.time(|| gather(x.view().narrow(0, 0..2)?, &x, &mut out));
        assert_eq!(late.unwrap_err().kind(), ErrorKind::OutOfBounds);
        Ok(())
    });
}
