//! A fault that comes after its call has returned reaches those whom it concerns, and no others.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use crate::support::{counting, gather, on_each_gpu, total};

/// The output of a launch that reads element `bad` of 8, which has not been waited for.
fn spoiled(bad: u32, device: &Device) -> Result<Tensor<u32, 1>, Error> {
    let at = Tensor::from_vec(vec![0, 1, bad, 3], [4])?.to(device)?;
    let mut out = Tensor::zeros([4], device)?;
    gather(&counting(8, device)?, &at, &mut out)?;
    Ok(out)
}

#[track_caller]
fn assert_blames<T: std::fmt::Debug>(outcome: Result<T, Error>, bad: u32) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    assert!(error.to_string().contains(&format!("index [{bad}]")), "{error}");
}

#[test]
fn a_fault_follows_the_data_until_all_of_it_is_replaced() {
    on_each_gpu(|device| {
        let (mut bad, mut later) = (spoiled(9, device)?, counting(4, device)?);
        axpy(1, &bad, &mut later)?;
        assert_blames(later.to_vec(), 9);
        assert_blames(total(&later), 9);
        assert_blames(later.to(&Device::cpu()), 9);

        bad.view_mut().narrow(0, 0..3)?.fill(5)?;
        assert_blames(bad.to_vec(), 9);
        bad.view_mut().fill(5)?;
        later.view_mut().copy_from(bad.view())?;
        assert_eq!(later.to_vec()?, [5; 4]);
        device.sync()
    });
}

#[test]
fn sync_reports_each_unreported_fault_once_and_in_order() {
    on_each_gpu(|device| {
        let outputs = [spoiled(10, device)?, spoiled(11, device)?, spoiled(12, device)?];
        assert_blames(outputs[1].to_vec(), 11);
        assert_blames(device.sync(), 10);
        assert_blames(device.sync(), 12);
        device.sync()
    });
}

#[test]
fn a_fault_stays_with_its_thread() {
    on_each_gpu(|device| {
        let bad = spoiled(13, device)?;
        let other = || total(&spoiled(2, device)?).and_then(|sum| device.sync().map(|()| sum));
        assert_eq!(std::thread::scope(|scope| scope.spawn(other).join()).unwrap()?, 6);
        drop(bad);
        assert_blames(device.sync(), 13);
        Ok(())
    });
}

#[test]
fn a_fault_outlasts_any_number_of_later_launches() {
    on_each_gpu(|device| {
        let (bad, x) = (spoiled(14, device)?, counting(4, device)?);
        let mut good = Tensor::zeros([4], device)?;
        for _ in 0..2100 {
            gather(&x, &x, &mut good)?;
        }
        assert_eq!(good.to_vec()?, [0, 1, 2, 3]);
        assert_blames(bad.to_vec(), 14);
        device.sync()
    });
}

#[test]
fn a_fault_that_no_tensor_keeps_goes_to_the_next_call_that_waits() {
    on_each_gpu(|device| {
        let x = counting(4, device)?;
        type Ending<'a> = &'a dyn Fn(Tensor<u32, 1>) -> Result<Option<Tensor<u32, 1>>, Error>;
        let endings: [Ending; 3] =
            [&|_| Ok(None), &|mut bad| bad.fill(0).map(|()| Some(bad)), &|mut bad| {
                bad.copy_from(&x).map(|()| Some(bad))
            }];
        for end in endings {
            let kept = end(spoiled(15, device)?)?;
            assert_blames(kept.as_ref().unwrap_or(&x).to_vec(), 15);
            let _kept = end(spoiled(16, device)?)?;
            assert_blames(total(&x), 16);
            assert_eq!(total(&x)?, 6);
        }

        // It waits for the last tensor that was computed from it, and for its own thread.
        let copy = spoiled(17, device)?.to_contiguous()?;
        assert_eq!(total(&x)?, 6);
        drop(copy);
        std::thread::scope(|scope| scope.spawn(|| total(&x)).join()).unwrap()?;
        assert_blames(total(&x), 17);

        // Printing cannot return it.
        drop(spoiled(19, device)?);
        assert_eq!(x.to_string(), "[0 1 2 3]");
        assert_blames(x.to_vec(), 19);

        let cleared = spoiled(18, device)?;
        cleared.clear_error();
        cleared.to_vec()?;
        assert_blames(device.sync(), 18);
        Ok(())
    });
}

#[test]
fn a_tensor_with_gaps_is_good_again_once_its_elements_are_replaced() {
    on_each_gpu(|device| {
        let at = Tensor::from_vec(vec![0, 19], [2])?.to(device)?;
        let spoil = |out: SliceMut<u32, 1>| gather(&at, &at, out);
        let mut padded = Tensor::<u32, 2>::zeros_with_strides([2, 2], [4, 1], device)?;
        spoil(padded.view_mut().at_mut(0))?;
        assert_blames(padded.to_vec(), 19);
        padded.view_mut().at_mut(0).fill(5)?;
        assert_blames(padded.to_vec(), 19);
        padded.fill(5)?;
        assert_eq!(padded.to_vec()?, [5; 4]);

        let mut part = DynTensor::from(counting(9, device)?).narrow(0, 3..5)?;
        spoil(part.view_mut()?)?;
        assert_blames(part.to_vec::<u32>(), 19);
        part.view_mut()?.copy_from(&at)?;
        assert_eq!(part.to_vec::<u32>()?, [0, 19]);
        Ok(())
    });
}

#[test]
fn a_limit_of_a_later_stage_is_met_before_the_first_one_writes() {
    /// The tiles' stage comes after `turns` others, if the sum of `marks` then reaches `least`.
    #[kernel]
    fn mark_then_multiply<const IS_STEERED: bool>(
        turns: u32,
        least: u32,
        #[shape(n)] mut marks: SliceMut<u32, 1>,
        a: Slice<f32, 2>,
        mut out: SliceMut<f32, 2>,
    ) {
        for _ in 0..turns {
            for i in par(n) {
                marks[[i]] += 1;
            }
        }
        if IS_STEERED && par(n).map(|i| marks[[i]]).max() == 0 {
            marks[[0]] = 1;
        }
        if least > 2000 {
            return;
        }
        if if IS_STEERED { par(n).map(|i| marks[[i]]).sum() } else { turns } >= least {
            for [i, j] in par(out.shape()).step_by([512, 512]) {
                let mut total = Tile::<f32, 512, 512>::zeros();
                total.mma(&a.tile::<512, 512>([i, 0]), &a.tile::<512, 512>([0, j]));
                out.store_tile([i, j], &total);
            }
        }
    }
    on_each_gpu(|device| {
        let (a, mut out) = (Tensor::zeros([8, 8], device)?, Tensor::zeros([8, 8], device)?);
        let mut marks = Tensor::zeros([4], device)?;
        for turns in [1, 500] {
            let plain = mark_then_multiply::<false>(turns, 1, &mut marks, &a, &mut out);
            let steered = mark_then_multiply::<true>(turns, 1, &mut marks, &a, &mut out);
            assert_eq!([plain, steered].map(|it| it.unwrap_err().kind()), [ErrorKind::Limit; 2]);
        }
        assert_eq!(marks.to_vec()?, [0; 4]);
        // A stage that the arguments rule out refuses nothing.
        for turns in [2, 500] {
            mark_then_multiply::<false>(turns, 1000, &mut marks, &a, &mut out)?;
        }
        mark_then_multiply::<true>(1, 3000, &mut marks, &a, &mut out)?;
        assert_eq!(marks.to_vec()?, [503; 4]);
        Ok(())
    });
}
