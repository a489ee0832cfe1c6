//! Runs kernels on a wgpu device that the caller owns, and lends it their results.

use std::any::Any;
use std::iter::successors;
use std::marker::PhantomData;
use std::sync::Mutex;

use cubecl::MemoryConfiguration;
use cubecl::wgpu::{WgpuRuntime, WgpuSetup};
use cubecl_runtime::memory_management::{MemoryPoolOptions, PoolType};
use wgpu::{DeviceType, DownlevelFlags, Limits};

use super::platform::{self, max_buffer_bytes};
use crate::gpu::backend::client::{Client, handle};
use crate::gpu::backend::target::Dialect;
use crate::gpu::device::{Adapter, lock};
use crate::gpu::{Binding, Gpu};
use crate::{Device, Element, Error, ErrorKind, Slice, SliceMut, Tensor};

/// Small tensors share buffers of this size.
const PAGE_BYTES: u64 = 16 << 20;
/// A larger tensor's buffer is freed once about this many allocations have passed it over.
const IDLE_ALLOCATIONS: u64 = 5000;

/// Devices of different instances can compare equal, so it takes both to name one.
static ADOPTED: Mutex<Vec<(wgpu::Instance, wgpu::Device, Gpu)>> = Mutex::new(Vec::new());

impl Device {
    /// A device that runs kernels on your own wgpu device and queue, so that your passes can use
    /// their results through [`Slice::wgpu_buffer`].
    ///
    /// `device` and `queue` must come from `adapter`, and that from `instance`. Kernels use only the
    /// features and limits that `device` was requested with, and its error handler and its callback
    /// for loss stay yours. The same `device` always gives an equal result, and is kept for the rest
    /// of the process.
    ///
    /// # Errors
    /// If the device cannot run compute shaders, is lost, or fails a short trial.
    pub fn from_wgpu(
        instance: &wgpu::Instance,
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<Self, Error> {
        let mut adopted = lock(&ADOPTED);
        if let Some(&(.., gpu)) = adopted.iter().find(|it| (&it.0, &it.1) == (instance, device)) {
            return Ok(Self::from_gpu(gpu));
        }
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
        let gpu = Gpu::new(Adapter {
            backend: "wgpu",
            name: format!("{} (the caller's wgpu device {})", info.name, adopted.len()),
            is_software: info.device_type == DeviceType::Cpu,
            // CubeCL's SPIR-V needs Vulkan features that wgpu does not let a caller ask for.
            start: Box::new(move || {
                Ok(Box::new(platform::start(setup.clone(), Dialect::Wgsl, pools(&limits))?))
            }),
        });
        gpu.tried()?;
        adopted.push((instance.clone(), device.clone(), gpu));
        Ok(Self::from_gpu(gpu))
    }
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

/// The part of a [`wgpu::Buffer`] that holds a view's elements. Other tensors may own the rest.
///
/// The buffer's usages are `STORAGE`, `COPY_SRC`, `COPY_DST` and `INDIRECT`. Submit the commands that
/// use it while this value lives: afterwards the memory may pass to another tensor.
#[derive(Debug)]
pub struct WgpuBuffer<'a> {
    buffer: wgpu::Buffer,
    offset: u64,
    size: u64,
    view: PhantomData<&'a ()>,
}

impl WgpuBuffer<'_> {
    /// The whole buffer. Do not destroy it.
    #[must_use]
    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.buffer
    }

    /// The byte at which the first element starts. A whole tensor starts where a binding may.
    #[must_use]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The bytes from the start of the first element to the end of the last.
    #[must_use]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// This part as an entry of a bind group, with its size rounded up to whole words.
    #[must_use]
    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(self.size.next_multiple_of(4));
        wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.buffer,
            offset: self.offset,
            size,
        })
    }
}

/// Gives the loan a destructor, so that the view stays borrowed to the end of the loan's scope.
impl Drop for WgpuBuffer<'_> {
    fn drop(&mut self) {}
}

impl<'a, T: Element, const R: usize, S> Slice<'a, T, R, S> {
    /// Lends the memory of a view on a device from [`Device::from_wgpu`], with no copy.
    ///
    /// Earlier launches are submitted, so whatever you submit to the queue next sees their results.
    /// It waits for them only if one that wrote this view could have faulted.
    ///
    /// # Errors
    /// If the view is on another kind of device, is empty or has a negative stride, or if a kernel's
    /// fault or the device's failure has spoiled it.
    pub fn wgpu_buffer(&self) -> Result<WgpuBuffer<'a>, Error> {
        let raw = self.raw();
        let is_adopted = |view: &Binding| lock(&ADOPTED).iter().any(|it| it.2 == view.buffer.gpu());
        lend(raw.binding().filter(is_adopted).ok_or_else(|| {
            let message = format!(
                "a view on {} has no wgpu buffer to lend; use a device from `Device::from_wgpu`",
                self.device()
            );
            Error::new(ErrorKind::Device, message)
        })?)
    }
}

impl<T: Element, const R: usize, S> SliceMut<'_, T, R, S> {
    /// As [`Slice::wgpu_buffer`].
    ///
    /// # Errors
    /// As for that.
    pub fn wgpu_buffer(&self) -> Result<WgpuBuffer<'_>, Error> {
        self.view().wgpu_buffer()
    }
}

impl<T: Element, const R: usize, S> Tensor<T, R, S> {
    /// As [`Slice::wgpu_buffer`].
    ///
    /// # Errors
    /// As for that.
    pub fn wgpu_buffer(&self) -> Result<WgpuBuffer<'_>, Error> {
        self.view().wgpu_buffer()
    }
}

fn lend<'a>(view: Binding<'_>) -> Result<WgpuBuffer<'a>, Error> {
    let Binding { buffer, offset, shape, strides } = view;
    let axes = || shape.iter().zip(strides);
    if axes().any(|(&extent, &stride)| extent == 0 || (extent > 1 && stride < 0)) {
        let message = format!(
            "a view of shape {shape:?} and strides {strides:?} cannot be lent to wgpu: it needs an \
             element, and no negative stride"
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let context = buffer.gpu().context()?;
    view.taint().check(context)?;
    let client: &Client<WgpuRuntime> =
        (&*context.driver as &dyn Any).downcast_ref().expect("an adopted device runs on wgpu");
    let found =
        client.checked(|| client.client.get_resource(handle(&buffer.allocation).clone()))?;
    let memory = found.and_then(|it| it.map_err(|error| error.to_string())).map_err(|why| {
        Error::new(ErrorKind::Device, format!("the view's memory cannot be found: {why}"))
    })?;
    let last: usize = axes().map(|(&extent, stride)| (extent - 1) * stride.unsigned_abs()).sum();
    let bytes = |elements: usize| (elements * buffer.ty.size()) as u64;
    Ok(WgpuBuffer {
        buffer: memory.resource().buffer.clone(),
        offset: memory.resource().offset + bytes(offset),
        size: bytes(last + 1),
        view: PhantomData,
    })
}
