//! Each generation of card, the limits of memory, and a driver that fails.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::{axpy, matmul};

use super::{Outcome, calls, emulated, fail, live_bytes};
use crate::support::{counting, gather, on_each_gpu, total};

const OUT_OF_MEMORY: i32 = 2;
const UNKNOWN: i32 = 999;

#[test]
fn every_generation_multiplies_every_type_with_either_cuda() {
    fn check<T: Float>(device: &Device) -> Outcome {
        let value = |[i, j]: [usize; 2]| (3 * i + j) % 3;
        let a = Tensor::from_fn([48, 48], |p| value(p).cast::<T>())?.to(device)?;
        let mut c = Tensor::zeros([48, 48], device)?;
        matmul(&a, &a, &mut c)?;
        let product =
            |[i, j]: [usize; 2]| (0..48).map(|p| value([i, p]) * value([p, j])).sum::<usize>();
        assert_eq!(c, Tensor::from_fn([48, 48], |p| product(p).cast::<T>())?);
        Ok(())
    }
    for (architecture, driver, nvrtc) in
        [("75", "12000", "12.8"), ("80", "13000", "12.4"), ("90", "13000", "13.0")]
    {
        let variables = [
            ("CUDA_EMULATOR_ARCH", architecture),
            ("CUDA_EMULATOR_DRIVER", driver),
            ("CUDA_EMULATOR_NVRTC", nvrtc),
        ];
        emulated(&variables, || {
            let device = "cuda".parse()?;
            check::<f16>(&device).and(check::<bf16>(&device)).and(check::<f32>(&device))?;
            assert_eq!(calls(c"cuTensorMapEncodeTiled") > 0, architecture == "90");
            Ok(())
        });
    }
}

#[test]
fn one_view_takes_stores_loads_and_atomic_additions() {
    #[kernel]
    fn restart<T: Float>(
        #[shape(rows, n)] x: Slice<T, 2>,
        #[shape(rows, 3)] mut out: SliceMut<T, 2>,
    ) {
        for i in par(rows) {
            out[[i, 0]] = out[[i, 1]];
            for j in par(n) {
                out.atomic_add([i, 2], x[[i, j]]);
            }
        }
    }
    fn check<T: Float>(device: &Device) -> Result<(), Error> {
        let x = Tensor::from_fn([2, 40], |_| T::ONE)?.to(device)?;
        let mut out = Tensor::from_fn([2, 3], |_| T::of(-0.0))?.to(device)?;
        restart(&x, &mut out)?;
        let shown: Vec<_> = out.to_vec()?.iter().map(|it| it.cast::<f64>().to_string()).collect();
        assert_eq!(shown, ["-0", "-0", "40"].repeat(2));
        Ok(())
    }
    on_each_gpu(|device| match device.backend() {
        "cuda" => check::<f32>(device).and(check::<f64>(device)),
        _ => check::<f32>(device),
    });
}

#[test]
fn a_launch_starts_at_once_and_no_allocation_waits() {
    emulated(&[], || {
        let device = "cuda".parse()?;
        let (x, mut y) = (counting(8, &device)?, counting(8, &device)?);
        let counts = || [c"cuLaunchKernel", c"cuStreamSynchronize", c"cuCtxSynchronize"].map(calls);
        let [launches, waits @ ..] = counts();
        gather(&x, &x, &mut y)?;
        assert_eq!(counts()[0], launches + 1);
        drop(Tensor::<u8, 1>::zeros([2 << 20], &device)?);
        assert_eq!(counts()[1..], waits);
        Ok(())
    });
}

#[test]
fn a_tensor_may_take_most_of_the_card_and_takes_no_more_than_its_size() {
    for pools in ["1", "0"] {
        emulated(&[("CUDA_EMULATOR_MEMORY", "16777216"), ("CUDA_EMULATOR_POOLS", pools)], || {
            let device: Device = "cuda".parse()?;
            for _ in 0..2 {
                let most = Tensor::<u32, 1>::zeros([15 << 18], &device)?;
                let error = Tensor::<u32, 1>::zeros([1 << 19], &device).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
                assert_eq!(total(most.view().narrow(0, 999..9999)?)?, 0);
                assert!((15 << 20..(15 << 20) + (1 << 18)).contains(&live_bytes()));
            }
            device.sync()?;
            assert!(live_bytes() < 1 << 18);
            Ok(())
        });
    }
}

#[test]
fn whichever_call_fails_the_result_is_an_error_or_right() {
    let work = |device: &Device| {
        let (x, mut y) = (counting(300, device)?, Tensor::zeros([300], device)?);
        gather(&x, &x, &mut y)?;
        axpy(2, &x, &mut y)?;
        Ok::<_, Error>((total(&y)?, y.view().flip(0)?.to_vec()?[0]))
    };
    // Loading comes first, while there is something left to load.
    let points = [
        (c"cuModuleLoadData", OUT_OF_MEMORY),
        (c"cuMemAllocFromPoolAsync", OUT_OF_MEMORY),
        (c"cuMemAllocFromPoolAsync", UNKNOWN),
        (c"cuMemcpyHtoDAsync_v2", UNKNOWN),
        (c"cuMemcpyDtoHAsync_v2", UNKNOWN),
        (c"cuLaunchKernel", OUT_OF_MEMORY),
        (c"cuStreamSynchronize", UNKNOWN),
    ];
    emulated(&[], || {
        let (device, right) = ("cuda".parse()?, (3 * 44_850, 897));
        let mut errors = 0;
        for (name, code) in points {
            for skip in 0.. {
                let before = calls(name);
                fail(name, skip, code);
                match work(&device) {
                    Ok(result) => assert_eq!(result, right, "after {name:?} failed"),
                    Err(_) => errors += 1,
                }
                if calls(name) - before <= skip {
                    fail(name, u64::MAX, code);
                    break;
                }
            }
            assert_eq!(work(&device)?, right, "after {name:?} had failed");
        }
        assert!(errors >= 10, "{errors}");
        Ok(())
    });
}

#[test]
fn a_card_that_another_library_has_crashed_gives_only_errors() {
    emulated(&[], || {
        let device: Device = "cuda".parse()?;
        let (x, mut y) = (counting(4, &device)?, counting(4, &device)?);
        // SAFETY: the promise is broken on purpose, on a card that is only emulated.
        let stray = unsafe { SliceMut::from_cuda_ptr(&device, y.cuda_ptr().unwrap(), [4], [1]) }?;
        drop(std::mem::replace(&mut y, counting(4, &device)?));
        axpy(1, &x, stray)?;
        _ = gather(&x, &x, &mut y);
        for outcome in [y.to_vec().map(drop), total(&x).map(drop), device.sync(), device.sync()] {
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Device);
        }
        assert_eq!(total(&counting(4, &"cuda:1".parse()?)?)?, 6);
        Ok(())
    });
}
