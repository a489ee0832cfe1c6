//! Runs kernels on a wgpu device that the caller owns, and lends it their results.

use std::any::Any;
use std::iter::successors;

use cubecl::MemoryConfiguration;
use cubecl::wgpu::{WgpuRuntime, WgpuSetup};
use cubecl_runtime::memory_management::{MemoryPoolOptions, PoolType};
use wgpu::{DeviceType, DownlevelFlags, Limits};

use super::platform::{self, max_buffer_bytes};
use crate::gpu_driver::backend::client::{Client, handle};
use crate::gpu_driver::backend::target::Dialect;
use crate::gpu_driver::interface::{Adapter, Allocation, Driver};
use crate::{Error, ErrorKind};

/// Small tensors share buffers of this size.
const PAGE_BYTES: u64 = 16 << 20;
/// A larger tensor's buffer is freed once about this many allocations have passed it over.
const IDLE_ALLOCATIONS: u64 = 5000;

/// `number` tells it from the caller's other devices.
pub fn adapter_on(
    instance: &wgpu::Instance,
    adapter: &wgpu::Adapter,
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    number: usize,
) -> Result<Adapter, Error> {
    let (info, limits) = (adapter.get_info(), device.limits());
    let flags = adapter.get_downlevel_capabilities().flags;
    if !flags.contains(DownlevelFlags::COMPUTE_SHADERS) || !allows_kernels(&limits) {
        let message = format!(
            "this device on {} cannot run compute shaders; request it with \
                 `wgpu::Limits::default()` or more",
            info.name
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let setup = WgpuSetup {
        instance: instance.clone(),
        adapter: adapter.clone(),
        device: device.clone(),
        queue: queue.clone(),
        backend: info.backend,
    };
    Ok(Adapter {
        backend: "wgpu",
        name: format!("{} (the caller's wgpu device {number})", info.name),
        is_software: info.device_type == DeviceType::Cpu,
        // CubeCL's SPIR-V needs Vulkan features that wgpu does not let a caller ask for.
        start: Box::new(move || {
            Ok(Box::new(platform::start(setup.clone(), Dialect::Wgsl, pools(&limits))?))
        }),
    })
}

fn allows_kernels(limits: &Limits) -> bool {
    limits.max_compute_invocations_per_workgroup > 0
        && limits.max_compute_workgroup_size_x > 0
        && limits.max_compute_workgroups_per_dimension > 0
        && limits.max_storage_buffers_per_shader_stage > 1
        && max_buffer_bytes(limits) > 0
}

/// CubeCL's own pools have pages that may exceed the device's limit, and leave a renderer little.
pub fn pools(limits: &Limits) -> MemoryConfiguration {
    let most = max_buffer_bytes(limits);
    let (page_size, max_slice_size) = (most.min(PAGE_BYTES), most.min(PAGE_BYTES / 4));
    let whole = |max_alloc_size| MemoryPoolOptions {
        pool_type: PoolType::ExclusivePages { max_alloc_size },
        dealloc_period: Some(IDLE_ALLOCATIONS),
    };
    let pool_type = PoolType::SlicedPages { page_size, max_slice_size };
    // CubeCL looks for an allocation that failed in the first pool, which must not hold another.
    let small = [whole(0), MemoryPoolOptions { pool_type, dealloc_period: None }];
    let sizes = successors(Some(max_slice_size), |&size| (size < most).then(|| most.min(2 * size)));
    MemoryConfiguration::Custom {
        pool_options: small.into_iter().chain(sizes.skip(1).map(whole)).collect(),
    }
}

/// The buffer that holds an allocation, and the byte at which that starts. Earlier work is submitted.
pub fn locate(driver: &dyn Driver, allocation: &Allocation) -> Result<(wgpu::Buffer, u64), Error> {
    let client: &Client<WgpuRuntime> =
        (driver as &dyn Any).downcast_ref().expect("an adopted device runs on wgpu");
    let found = client.checked(|| client.client.get_resource(handle(allocation).clone()))?;
    let memory = found.and_then(|it| it.map_err(|error| error.to_string())).map_err(|why| {
        Error::new(ErrorKind::Device, format!("the view's memory cannot be found: {why}"))
    })?;
    Ok((memory.resource().buffer.clone(), memory.resource().offset))
}
