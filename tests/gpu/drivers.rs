//! Which devices are offered, and what the environment changes.

use tensor_core::prelude::*;
use tensor_workspace::examples::softmax;

use crate::support::{alone, gpus};

fn run_softmax(device: &Device) -> Vec<f32> {
    let mut out = Tensor::zeros([3, 512], device).unwrap();
    softmax(&Tensor::zeros([3, 512], device).unwrap(), &mut out).unwrap();
    out.to_vec().unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_the_cpu_is_chosen_in_silence() {
    let hidden = [
        ("VK_ICD_FILENAMES", "/no/such/driver.json"),
        ("VK_DRIVER_FILES", "/no/such/driver.json"),
        ("CUDA_VISIBLE_DEVICES", "-1"),
        ("HIP_VISIBLE_DEVICES", "-1"),
        ("TENSOR_DEVICE", ""),
    ];
    let stderr = alone(&hidden, || {
        assert_eq!((Device::best(), Device::all()), (Device::cpu(), vec![Device::cpu()]));
    });
    assert_eq!(stderr.unwrap_or_default(), "");
}

#[test]
fn a_software_adapter_is_chosen_only_on_request() {
    alone(&[("TENSOR_DEVICE", "")], || assert!(!Device::best().to_string().contains("llvmpipe")));
}

#[test]
fn a_gpu_can_be_requested_and_runs_in_silence() {
    if let Some(first) = gpus().first() {
        let stderr = alone(&[("TENSOR_DEVICE", "gpu"), ("TENSOR_EXPLAIN", "0")], || {
            assert_eq!(&Device::best(), first);
            assert_eq!(run_softmax(first)[7], 1.0 / 512.0);
        });
        assert_eq!(stderr.unwrap_or_default(), "");
    }
}

#[test]
fn a_device_is_found_by_the_name_of_its_back_end() -> Result<(), Error> {
    for device in Device::all() {
        assert_eq!(device.backend() == "cpu", !device.is_gpu());
        assert_eq!(device.backend().parse::<Device>()?.backend(), device.backend());
    }
    Ok(())
}

#[test]
fn an_unknown_instruction_set_is_reported() {
    let stderr = alone(&[("TENSOR_SIMD", "mmx")], || {
        assert_eq!(run_softmax(&Device::cpu())[7], 1.0 / 512.0);
    });
    assert!(stderr.is_none_or(|it| it.contains("ignoring TENSOR_SIMD")));
}

#[test]
fn a_kernel_is_explained_once() {
    let Some(gpu) = gpus().into_iter().next() else {
        return;
    };
    let twice = || assert_eq!(run_softmax(&gpu), run_softmax(&gpu));
    if let Some(stderr) = alone(&[("TENSOR_EXPLAIN", "1")], twice) {
        assert_eq!(stderr.matches("kernel `softmax`, stage 1 of 1").count(), 1, "{stderr}");
        for part in [
            "a cube of",
            "`x` of `f32` has strides [_, 1], moved as vectors of 4",
            "kernel_softmax",
        ] {
            assert!(stderr.contains(part), "`{part}` is missing from: {stderr}");
        }
    }
}

#[kernel(inline)]
fn look_up(table: Slice<f32, 1>, #[shape(n)] mut row: SliceMut<f32, 1>) {
    for j in par(n) {
        row[[j]] = table[[row[[j]] as usize]];
    }
    for j in par(n) {
        row[[j]] = table[[row[[j]] as usize]].exp().sin().tanh();
    }
}

#[test]
fn the_cpu_explains_a_kernel_and_its_helpers_once() {
    #[kernel]
    fn each_row(table: Slice<f32, 1>, #[shape(rows, _)] mut x: SliceMut<f32, 2>) {
        for i in par(rows) {
            look_up(table, x.at_mut(i));
        }
    }
    let launch = |_| each_row(Slice::from(&[0.0]), SliceMut::from(&mut [[0.0; 2]; 2])).unwrap();
    if let Some(stderr) = alone(&[("TENSOR_EXPLAIN", "1")], || (0..2).for_each(launch)) {
        for part in [
            "kernel `each_row`",
            "threads share",
            "runs without lanes",
            "a bounds check on `table` remains",
            "lanes run along `j`",
            "reaches `table` on its own",
        ] {
            assert!(stderr.contains(part), "`{part}` is missing from: {stderr}");
        }
        assert!(
            stderr.matches("each_row").count() == 1 && !stderr.contains("along `i`"),
            "{stderr}"
        );
    }
}

#[test]
fn each_back_end_has_devices_or_the_reason_that_its_name_gives() {
    let hidden = [("VK_ICD_FILENAMES", "/no/such.json"), ("VK_DRIVER_FILES", "/no/such.json")];
    for variables in [&[][..], &hidden] {
        alone(variables, || {
            let backends = Device::backends();
            let names: Vec<_> = backends.iter().map(|it| it.name()).collect();
            assert_eq!(names, ["cpu", "cuda", "hip", "wgpu"]);
            let devices = backends.iter().flat_map(|it| it.devices()).cloned();
            assert_eq!(devices.collect::<Vec<_>>(), Device::all());
            for backend in backends.iter().filter(|it| it.devices().is_empty()) {
                let reason = &backend.problems()[0];
                assert_eq!(backend.name().parse::<Device>().as_ref(), Err(reason));
                assert!(backend.to_string().contains(&reason.to_string()));
            }
            let is_left_out = |it: &Error| it.to_string().contains("`hip` feature");
            assert_eq!(backends[2].problems().iter().any(is_left_out), !cfg!(feature = "hip"));
        });
    }
}

#[cfg(feature = "vulkan")]
#[test]
fn spirv_multiplies_halves_on_tensor_cores() {
    let Some(gpu) = gpus().into_iter().find(|it| it.to_string().contains("llvmpipe")) else {
        let is_required = std::env::var_os("TENSOR_REQUIRE_GPU").is_some();
        return assert!(!is_required, "this test needs lavapipe");
    };
    let multiply = || {
        let value = |[i, j]: [usize; 2]| (3 * i + j) % 5;
        let [a, b] = [[70, 45], [45, 33]].map(|shape| {
            Tensor::from_fn(shape, |p| value(p).cast::<f16>()).unwrap().to(&gpu).unwrap()
        });
        let mut c = Tensor::zeros([70, 33], &gpu).unwrap();
        tensor_workspace::examples::matmul(&a, &b, &mut c).unwrap();
        let product = |[i, j]: [usize; 2]| {
            (0..45).map(|p| value([i, p]) * value([p, j])).sum::<usize>().cast::<f16>()
        };
        assert_eq!(c, Tensor::from_fn([70, 33], product).unwrap());
    };
    if let Some(stderr) = alone(&[("TENSOR_EXPLAIN", "1")], multiply) {
        assert!(stderr.contains("runs on tensor cores"), "{stderr}");
    }
}
