//! Finds NVIDIA GPUs, and writes source for them.

use cubecl::cuda::{CudaCompiler, CudaDevice, CudaRuntime, install};
use cubecl::prelude::ExecutionMode;
use cubecl::{CompilationError, Compiler, Runtime};
use cudarc::driver::result;

use super::client::{Client, Dialect, Platform, caught};
use super::translate::{address_type, translate};
use crate::gpu::device::Adapter;
use crate::gpu::shader::Shader;

struct Cuda;

impl Platform<CudaRuntime> for Cuda {
    fn correct(&self, _: &mut crate::gpu::capabilities::Capabilities) {}

    fn write(
        &self,
        client: &cubecl::prelude::ComputeClient<CudaRuntime>,
        to: &cubecl::server::Handle,
        bytes: &[u8],
    ) -> Result<(), String> {
        cubecl::future::block_on(client.sync()).map_err(|it| it.to_string())?;
        let memory = client.get_resource(to.clone()).map_err(|it| it.to_string())?;
        // SAFETY: the memory has room for `bytes`, and no work is in flight.
        let copied = unsafe { result::memcpy_htod_sync(memory.resource().ptr, bytes) };
        copied.and_then(|()| result::ctx::synchronize()).map_err(|it| it.to_string())
    }
}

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
            start: Box::new(move || {
                let client = caught(|| CudaRuntime::client(&device))
                    .map_err(|why| crate::Error::new(crate::ErrorKind::Device, why))?;
                Ok(Box::new(Client::new(client, Dialect::Cpp.into(), Cuda)))
            }),
        })
    };
    (0..result::device::get_count().unwrap_or(0)).filter_map(adapter).collect()
}

/// The source that CubeCL hands to NVRTC for a recent GPU, and the bytes of shared memory in it.
pub fn source(shader: &Shader) -> Result<(String, usize), CompilationError> {
    let mut options = <CudaCompiler as Compiler>::CompilationOptions::default();
    let features = &mut options.supports_features;
    (features.grid_constants, features.fast_math, features.fast_tanh) = (true, true, true);
    let addresses = address_type(shader).unsigned_type();
    let kernel = stacker::grow(super::client::COMPILER_STACK, || {
        let definition = translate(shader, Dialect::Cpp);
        CudaCompiler::default().compile(definition, &options, ExecutionMode::Unchecked, addresses)
    })?;
    Ok((kernel.to_string(), kernel.shared_memory_size()))
}
