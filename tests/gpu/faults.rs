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
