//! Finds NVIDIA GPUs.

use cubecl::cuda::{CudaDevice, CudaRuntime, install};
use cudarc::driver::result;

use super::client::{Client, Dialect};
use crate::gpu::device::Adapter;

/// CubeCL panics without the driver, the run-time compiler or its headers, so all are looked for.
pub fn adapters() -> Vec<Adapter> {
    // SAFETY: these load NVIDIA's own libraries, whose initialisers ask nothing of the caller.
    let has_libraries = unsafe {
        cudarc::driver::sys::is_culib_present() && cudarc::nvrtc::sys::is_culib_present()
    };
    let has_headers =
        install::cuda_path().is_some_and(|it| it.join("include/cuda_runtime.h").exists());
    if !has_libraries || !has_headers || result::init().is_err() {
        return Vec::new();
    }
    let adapter = |ordinal: i32| {
        let model = result::device::get(ordinal).and_then(result::device::get_name).ok()?;
        let device = CudaDevice { index: ordinal as usize };
        Some(Adapter {
            backend: "cuda",
            name: format!("{model} (cuda:{ordinal})"),
            is_software: false,
            start: Box::new(move || Client::<CudaRuntime>::start(&device, Dialect::Cpp, None)),
        })
    };
    (0..result::device::get_count().unwrap_or(0)).filter_map(adapter).collect()
}
