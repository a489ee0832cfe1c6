//! Launches that are captured in the caller's graph.

use cudarc::driver::CudaGraph;
use cudarc::driver::result::stream;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use super::{Outcome, Owner, assert_says, dense};
use crate::support::{counting, gather, total};

impl Owner {
    /// In the strictest mode.
    fn capture(&self, launches: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
        self.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        launches()?;
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        Ok(self.stream.end_capture(flags)?.expect("something was captured"))
    }
}

/// Several stages, with a value and an array between them. The second reads where the first says.
#[kernel]
fn add_sum_of_picked(x: Slice<u32, 1>, #[shape(n)] at: Slice<u32, 1>, mut out: SliceMut<u32, 1>) {
    let picked = par(n).map(|i| x[[at[[i]] as usize]]).collect();
    let sum = picked.sum();
    for i in par(out.len()) {
        out[[i]] += sum;
    }
}

#[test]
fn a_graph_runs_its_launches_at_each_replay_and_not_before() {
    Owner::test(|owner| {
        let device = &owner.device;
        let (x, mut memory) = (counting(5, device)?, owner.stream.alloc_zeros::<u32>(3)?);
        let graph = owner.capture(|| {
            let mut doubled = Tensor::zeros([5], device)?;
            axpy(2, &x, &mut doubled)?;
            Ok(add_sum_of_picked(&doubled, &x, owner.view_mut(&mut memory, 1, dense(2))?)?)
        })?;
        assert_eq!(owner.read(&memory)?, [0; 3]);
        (0..3).try_for_each(|_| graph.launch())?;
        device.sync()?;
        assert_eq!(owner.read(&memory)?, [0, 60, 60]);
        Ok(())
    });
}

#[test]
fn a_long_loop_of_stages_that_may_fault_is_captured() {
    #[kernel]
    fn count_up(turns: usize, at: Slice<u32, 1>, mut out: SliceMut<u32, 1>) {
        for _ in 0..turns {
            for i in par(out.len()) {
                out[[i]] += at[[at[[i]] as usize]];
            }
        }
    }
    Owner::test(|owner| {
        let (at, mut out) = (counting(2, &owner.device)?, counting(2, &owner.device)?);
        owner.capture(|| Ok(count_up(4100, &at, &mut out)?))?.launch()?;
        assert_eq!(out.to_vec()?, [0, 4101]);
        Ok(())
    });
}

#[test]
fn a_kernel_with_candidates_is_captured_without_trials() {
    Owner::test(|owner| {
        let a = Tensor::from_fn([48, 48], |[i, j]| f32::from(u8::from(i == j)) * 3.0)?;
        let (a, mut c) = (a.to(&owner.device)?, Tensor::zeros([48, 48], &owner.device)?);
        owner.capture(|| Ok(tensor_kernels::matmul(&a, &a, &mut c)?))?.launch()?;
        assert_eq!(c, Tensor::from_fn([48, 48], |[i, j]| f32::from(u8::from(i == j)) * 9.0)?);
        Ok(())
    });
}

#[test]
fn a_fault_in_a_replay_lasts_until_sync_and_spoils_no_other_replay() {
    Owner::test(|owner| {
        let device = &owner.device;
        let (x, mut at) = (counting(5, device)?, counting(5, device)?);
        let mut out = Tensor::zeros([1], device)?;
        let graph = owner.capture(|| Ok(add_sum_of_picked(&x, &at, &mut out)?))?;
        for (position, reads) in [(77, 0), (88, 2)] {
            at.fill(position)?;
            graph.launch()?;
            at.fill(2)?;
            graph.launch()?;
            for _ in 0..reads {
                assert_says(out.to_vec(), &format!("index [{position}]"));
            }
            assert_says(device.sync(), &format!("index [{position}]"));
            device.sync()?;
        }
        assert_eq!(out.to_vec()?, [20]);
        Ok(())
    });
}

#[test]
fn what_would_wait_is_refused_and_the_capture_goes_on() {
    Owner::test(|owner| {
        let device = &owner.device;
        let (x, mut y) = (counting(4, device)?, counting(4, device)?);
        let mut earlier = counting(4, device)?;
        gather(&x, &x, &mut earlier)?;
        let graph = owner.capture(|| {
            assert_says(total(&x), "kernel `total`");
            assert_says(earlier.to_vec(), "being captured");
            assert_says(device.sync(), "being captured");
            assert_says(counting(4, device), "being captured");
            assert_says(device.time(|| Ok(())), "being captured");
            drop(earlier);
            Ok(axpy(1, &x, &mut y)?)
        })?;
        graph.launch()?;
        device.sync()?;
        assert_eq!(y.to_vec()?, [0, 2, 4, 6]);
        Ok(())
    });
}

#[test]
fn what_is_only_captured_has_not_happened() {
    Owner::test(|owner| {
        let (device, mut made) = (&owner.device, None);
        let mut spoiled = counting(4, device)?;
        gather(&counting(2, device)?, &counting(4, device)?, &mut spoiled)?;
        owner.capture(|| {
            made = Some(Tensor::<u32, 1>::zeros([4], device)?);
            Ok(spoiled.fill(1)?)
        })?;
        assert_says(spoiled.to_vec(), "out of bounds");
        assert_says(made.as_ref().unwrap().to_vec(), "made during a capture");
        assert_says(total(&made.unwrap()), "made during a capture");
        assert_eq!(total(&counting(4, device)?)?, 6);
        Ok(())
    });
}

#[test]
fn other_devices_leave_a_capture_alone() {
    Owner::test(|owner| {
        let own: Device = "cuda".parse()?;
        let exported = DynTensor::from(counting(4, &own)?).into_dlpack()?;
        // SAFETY: the export is handed over once.
        drop(unsafe { DynTensor::from_dlpack_on(exported.as_ptr(), &own) }?);
        let (x, mut y) = (counting(4, &owner.device)?, counting(4, &owner.device)?);
        let graph = owner.capture(|| {
            drop(Tensor::<u32, 1>::zeros([4], &own)?);
            Ok(axpy(1, &x, &mut y)?)
        });
        graph?.launch()?;
        assert_eq!(y.to_vec()?, [0, 2, 4, 6]);

        // SAFETY: the default stream is always there, and the other is destroyed last.
        unsafe {
            let default = Device::from_cuda_stream(0, std::ptr::null_mut())?;
            assert_eq!(Device::from_cuda_stream(0, std::ptr::without_provenance_mut(1))?, default);
            let tensor = counting(4, &default)?;
            let blocking = stream::create(stream::StreamKind::Default)?;
            stream::begin_capture(blocking, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
            drop(tensor);
            stream::end_capture(blocking)?;
            stream::destroy(blocking)?;
        }
        Ok(())
    });
}
