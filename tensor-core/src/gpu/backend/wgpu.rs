//! Finds the adapters of the platform's graphics API.

use cubecl::future::block_on;
use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuDevice, WgpuRuntime};
use wgpu::{DeviceType, Features, Instance, InstanceDescriptor};

use super::client::{Client, Dialect};
use crate::gpu::device::Adapter;

pub fn adapters() -> Vec<Adapter> {
    // Other APIs are left alone, since probing for OpenGL can print.
    let api = AutoGraphicsApi::backend();
    let instance = Instance::new(InstanceDescriptor {
        backends: api.into(),
        ..InstanceDescriptor::new_without_display_handle()
    });
    let all = block_on(instance.enumerate_adapters(api.into()));
    let of_kind = |kind| all.iter().filter(move |it| it.get_info().device_type == kind).zip(0..);
    let found = of_kind(DeviceType::DiscreteGpu)
        .map(|(adapter, nth)| (adapter, WgpuDevice::DiscreteGpu(nth)))
        .chain(
            of_kind(DeviceType::IntegratedGpu)
                .map(|(it, nth)| (it, WgpuDevice::IntegratedGpu(nth))),
        )
        .chain(of_kind(DeviceType::VirtualGpu).map(|(it, nth)| (it, WgpuDevice::VirtualGpu(nth))))
        .chain(of_kind(DeviceType::Cpu).take(1).map(|(it, _)| (it, WgpuDevice::Cpu)));

    let is_spirv = cfg!(feature = "vulkan") && api == wgpu::Backend::Vulkan;
    let dialect = if is_spirv { Dialect::SpirV } else { Dialect::Wgsl };
    let describe = |(position, (adapter, device)): (usize, (&wgpu::Adapter, WgpuDevice))| {
        let info = adapter.get_info();
        // CubeCL does not advertise the planes of software adapters, though they work.
        let has_planes = adapter.features().contains(Features::SUBGROUP)
            && info.subgroup_min_size == info.subgroup_max_size;
        let plane_size = has_planes.then_some(info.subgroup_min_size);
        Adapter {
            backend: "wgpu",
            name: format!("{} (wgpu:{position})", info.name),
            is_software: device == WgpuDevice::Cpu,
            start: Box::new(move || Client::<WgpuRuntime>::start(&device, dialect, plane_size)),
        }
    };
    found.enumerate().map(describe).collect()
}
