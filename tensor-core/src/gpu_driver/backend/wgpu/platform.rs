//! Starts CubeCL on a wgpu device, and does there what CubeCL does badly.

use std::cell::RefCell;

use cubecl::future::block_on;
use cubecl::prelude::ComputeClient;
use cubecl::server::Handle;
use cubecl::wgpu::{RuntimeOptions, WgpuRuntime, WgpuSetup, init_device};
use cubecl::{MemoryConfiguration, Runtime};
use wgpu::{Backend, DeviceType, ErrorFilter, ErrorScopeGuard, Features, Limits};

use crate::element::ElementType::F32;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_driver::backend::client::{Client, Platform, caught};
use crate::gpu_driver::backend::target::{Dialect, Target};
use crate::switch::is_set;
use crate::{Error, ErrorKind};

/// What wgpu says of the planes of every GPU under Metal.
const METAL_PLANES: [u32; 2] = [4, 64];

thread_local! {
    /// Always open on CubeCL's thread, which serves one wgpu device. Without them an error there
    /// would be a panic that CubeCL swallows, or would go to a handler of the device's owner.
    static SCOPES: RefCell<Vec<ErrorScopeGuard>> = const { RefCell::new(Vec::new()) };
}

pub fn start(
    mut setup: WgpuSetup,
    dialect: Dialect,
    memory_config: MemoryConfiguration,
) -> Result<Client<WgpuRuntime>, Error> {
    let (device, queue) = (setup.device.clone(), setup.queue.clone());
    let is_software = setup.adapter.get_info().device_type == DeviceType::Cpu;
    // CubeCL picks its compiler by this, and would write SPIR-V for any device whose adapter could.
    if dialect == Dialect::Wgsl {
        setup.backend = Backend::BrowserWebGpu;
    }
    let failed = |why| Error::new(ErrorKind::Device, format!("wgpu failed to start: {why}"));
    let options = || RuntimeOptions { memory_config, ..RuntimeOptions::default() };
    let client = caught(|| WgpuRuntime::client(&init_device(setup, options()))).map_err(failed)?;

    let poses_as_metal = is_set("TENSOR_AS_METAL");
    let hardware = &client.properties().hardware;
    let [least, greatest] = if poses_as_metal {
        METAL_PLANES
    } else {
        [hardware.plane_size_min, hardware.plane_size_max]
    };
    // Vulkan runs on Metal there too.
    let is_metal = cfg!(target_vendor = "apple") || poses_as_metal;
    let target = Target {
        dialect,
        least_plane: (least < greatest).then_some(least),
        has_fast_maths: is_metal,
        has_weak_swaps: is_metal && dialect == Dialect::Wgsl,
    };
    let platform = Wgpu { device, queue, target, plane_size: least, is_software };
    client.exclusive(|| platform.open_scopes()).map_err(|error| failed(error.to_string()))?;
    Ok(Client::new(client, target, platform))
}

/// The most that one buffer can hold and a shader can reach.
pub fn max_buffer_bytes(limits: &Limits) -> u64 {
    limits.max_buffer_size.min(limits.max_storage_buffer_binding_size).min(u32::MAX.into()) / 512
        * 512
}

struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    target: Target,
    plane_size: u32,
    is_software: bool,
}

impl Wgpu {
    fn open_scopes(&self) {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        SCOPES.set(filters.map(|filter| self.device.push_error_scope(filter)).into());
    }
}

impl Platform<WgpuRuntime> for Wgpu {
    /// CubeCL describes the adapter, of which a device may have only a part.
    fn correct(&self, it: &mut Capabilities) {
        let (features, limits) = (self.device.features(), self.device.limits());
        let units =
            limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        it.cube_size = it.cube_size.min(1 << units.ilog2());
        it.max_cubes = it.max_cubes.min(limits.max_compute_workgroups_per_dimension);
        it.max_buffer_bytes = it.max_buffer_bytes.min(max_buffer_bytes(&limits) as usize);
        // CubeCL does not advertise the planes of software adapters, though they work.
        it.plane_size = features.contains(Features::SUBGROUP).then_some(self.plane_size);
        // CubeCL's SPIR-V has a product and a sum for it, which only GPUs' drivers join again.
        it.fuses = !(self.is_software && self.target.dialect == Dialect::SpirV);
        // A fragment is spread over a real plane, whose size a shader must know.
        if self.target.least_plane.is_some() {
            it.tensor_cores.clear();
        }
        if self.target.dialect == Dialect::Wgsl {
            it.int64 = features.contains(Features::SHADER_INT64);
            it.float64 = features.contains(Features::SHADER_F64);
            it.atomic_int64 = false;
            let adds_floats = features.contains(Features::SHADER_FLOAT32_ATOMIC);
            it.atomic_floats.retain(|&ty| ty == F32 && adds_floats);
            it.tensor_cores.clear();
        }
    }

    fn write(
        &self,
        client: &ComputeClient<WgpuRuntime>,
        to: &Handle,
        bytes: &[u8],
    ) -> Result<(), String> {
        let memory = client.get_resource(to.clone()).map_err(|error| error.to_string())?;
        let (buffer, start) = (&memory.resource().buffer, memory.resource().offset);
        // A queue writes whole words.
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        self.queue.write_buffer(buffer, start, words);
        if !rest.is_empty() {
            let mut last = [0; 4];
            last[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(buffer, start + words.len() as u64, &last);
        }
        // Staging memory is held until a submission.
        self.queue.submit([]);
        Ok(())
    }

    fn take_error(&self) -> Option<String> {
        // Lack of memory comes first, since it causes the others.
        let errors: Vec<_> =
            SCOPES.take().into_iter().rev().filter_map(|scope| block_on(scope.pop())).collect();
        self.open_scopes();
        errors.first().map(ToString::to_string)
    }

    /// A device has one callback for its loss, which its owner may need. But by WebGPU's rules only
    /// a lost device lets a mistake pass in silence.
    fn is_lost(&self) -> bool {
        let scope = self.device.push_error_scope(ErrorFilter::Validation);
        drop(self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("a deliberate mistake, to learn whether the device is lost"),
            size: 0,
            usage: wgpu::BufferUsages::empty(),
            mapped_at_creation: false,
        }));
        block_on(scope.pop()).is_none()
    }
}
