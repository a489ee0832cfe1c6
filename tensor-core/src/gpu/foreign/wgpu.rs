//! A wgpu device that the caller owns.

use std::marker::PhantomData;
use std::sync::Mutex;

use crate::gpu::{Binding, Gpu};
use crate::gpu_driver::backend::wgpu::{adapter_on, locate};
use crate::gpu_driver::sync::lock;
use crate::{Error, ErrorKind};

/// Devices of different instances can compare equal, so it takes both to name one.
static ADOPTED: Mutex<Vec<(wgpu::Instance, wgpu::Device, Gpu)>> = Mutex::new(Vec::new());

impl Gpu {
    pub fn on_wgpu(
        instance: &wgpu::Instance,
        adapter: &wgpu::Adapter,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<Self, Error> {
        let mut adopted = lock(&ADOPTED);
        if let Some(&(.., gpu)) = adopted.iter().find(|it| (&it.0, &it.1) == (instance, device)) {
            return Ok(gpu);
        }
        let gpu =
            Self::new(adapter_on(instance, adapter, device, queue, adopted.len())?).tried()?;
        adopted.push((instance.clone(), device.clone(), gpu));
        Ok(gpu)
    }

    /// Whether it came from `on_wgpu`.
    pub fn is_adopted_wgpu(self) -> bool {
        lock(&ADOPTED).iter().any(|it| it.2 == self)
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

impl Binding<'_> {
    /// The device must be adopted, and the caller must keep the view borrowed for `'a`.
    pub fn lend_wgpu<'a>(&self) -> Result<WgpuBuffer<'a>, Error> {
        let Binding { buffer, offset, shape, strides } = *self;
        let axes = || shape.iter().zip(strides);
        if axes().any(|(&extent, &stride)| extent == 0 || (extent > 1 && stride < 0)) {
            let message = format!(
                "a view of shape {shape:?} and strides {strides:?} cannot be lent to wgpu: it \
                 needs an element, and no negative stride"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let context = buffer.gpu().context()?;
        self.taint().check(context)?;
        let (memory, start) = locate(&*context.driver, &buffer.allocation)?;
        let last: usize =
            axes().map(|(&extent, stride)| (extent - 1) * stride.unsigned_abs()).sum();
        let bytes = |elements: usize| (elements * buffer.ty.size()) as u64;
        Ok(WgpuBuffer {
            buffer: memory,
            offset: start + bytes(offset),
            size: bytes(last + 1),
            view: PhantomData,
        })
    }
}
