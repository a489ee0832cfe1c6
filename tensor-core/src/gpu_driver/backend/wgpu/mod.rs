//! Finds the adapters of the platform's graphics APIs.

mod foreign;
mod platform;
#[cfg(test)]
mod tests;

use cubecl::MemoryConfiguration;
use cubecl::future::block_on;
use cubecl::wgpu::WgpuSetup;
use wgpu::{AdapterInfo, Backend, Backends, DeviceType, Features, Instance, InstanceDescriptor};

pub use self::foreign::{adapter_on, locate};
use super::target::Dialect;
use crate::gpu_driver::interface::Adapter;
use crate::{Error, ErrorKind};

/// The fastest first.
const KINDS: [DeviceType; 5] = [
    DeviceType::DiscreteGpu,
    DeviceType::IntegratedGpu,
    DeviceType::VirtualGpu,
    DeviceType::Other,
    DeviceType::Cpu,
];

/// The error says why there is no device, and what to do about it.
pub fn adapters() -> Result<Vec<Adapter>, String> {
    let (instance, all) = enumerate();
    let offered = choose(&all.iter().map(wgpu::Adapter::get_info).collect::<Vec<_>>());
    if offered.is_empty() {
        return Err(why_there_is_none());
    }
    let describe = |(position, index): (usize, usize)| {
        let (instance, adapter) = (instance.clone(), all[index].clone());
        let info = adapter.get_info();
        Adapter {
            backend: "wgpu",
            name: format!("{} (wgpu:{position})", info.name),
            is_software: info.device_type == DeviceType::Cpu,
            start: Box::new(move || {
                let (setup, dialect) = open(&instance, &adapter).map_err(|why| {
                    Error::new(ErrorKind::Device, format!("{} failed to start: {why}", info.name))
                })?;
                Ok(Box::new(platform::start(setup, dialect, MemoryConfiguration::default())?))
            }),
        }
    };
    Ok(offered.into_iter().enumerate().map(describe).collect())
}

fn enumerate() -> (Instance, Vec<wgpu::Adapter>) {
    // OpenGL is left alone, since probing for it can print.
    let backends = if cfg!(target_vendor = "apple") {
        Backends::METAL
    } else {
        Backends::VULKAN | Backends::DX12
    };
    let instance = Instance::new(InstanceDescriptor {
        backends,
        ..InstanceDescriptor::new_without_display_handle()
    });
    let all = block_on(instance.enumerate_adapters(backends));
    (instance, all)
}

/// The positions of the adapters to offer, in order. DirectX 12 serves the cards that Vulkan lacks.
fn choose(all: &[AdapterInfo]) -> Vec<usize> {
    // Cards of one model can only be counted: DirectX 12 gives them all the first one's bus address.
    let model = |info: &AdapterInfo| (info.vendor, info.device);
    let on_vulkan = all.iter().filter(|info| info.backend == Backend::Vulkan);
    let mut unmatched: Vec<_> = on_vulkan.map(model).collect();
    let mut is_new = |info: &AdapterInfo| {
        let twin =
            unmatched.iter().position(|&it| info.backend == Backend::Dx12 && it == model(info));
        twin.map(|at| unmatched.swap_remove(at)).is_none()
    };
    let mut chosen: Vec<usize> = (0..all.len()).filter(|&at| is_new(&all[at])).collect();
    chosen.sort_by_key(|&at| KINDS.iter().position(|&kind| kind == all[at].device_type));
    chosen
}

/// A device with all that the adapter has, which is what CubeCL assumes.
fn open(instance: &Instance, adapter: &wgpu::Adapter) -> Result<(WgpuSetup, Dialect), String> {
    let backend = adapter.get_info().backend;
    let setup = |(device, queue)| WgpuSetup {
        instance: instance.clone(),
        adapter: adapter.clone(),
        device,
        queue,
        backend,
    };
    #[cfg(feature = "vulkan")]
    if backend == Backend::Vulkan {
        let request = || block_on(cubecl::wgpu::vulkan::request_vulkan_device(adapter));
        if let Some(opened) = super::client::caught(request)? {
            return Ok((setup(opened), Dialect::SpirV));
        }
    }
    let unwanted = Features::MAPPABLE_PRIMARY_BUFFERS | Features::all_experimental_mask();
    let opened = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() - unwanted,
        required_limits: adapter.limits(),
        // CubeCL has pools of its own.
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    }));
    Ok((setup(opened.map_err(|error| error.to_string())?), Dialect::Wgsl))
}

fn why_there_is_none() -> String {
    if cfg!(target_vendor = "apple") {
        return "Metal offers no GPU; a virtual machine or a sandbox must be given one".into();
    }
    if cfg!(windows) {
        return "neither Vulkan nor DirectX 12 offers a GPU; install its maker's driver".into();
    }
    #[cfg(target_os = "linux")]
    // SAFETY: the name is a C string, and wgpu has just loaded or tried to load the same library.
    if unsafe { libc::dlopen(c"libvulkan.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null() {
        return "the Vulkan loader, libvulkan.so.1, was not found; install it (`libvulkan1` or \
                `vulkan-loader`) and your GPU's Vulkan driver"
            .into();
    }
    let overrides = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
    match overrides.into_iter().find(|it| std::env::var_os(it).is_some()) {
        Some(variable) => {
            format!("the Vulkan drivers that {variable} names offer no GPU; correct it or unset it")
        }
        None => "no Vulkan driver offers a GPU; install its maker's or Mesa's \
                 (`mesa-vulkan-drivers`), and in a container pass the GPU's graphics driver in"
            .into(),
    }
}
