//! Runs kernels on a wgpu device that the caller owns, and lends it their results.

use crate::gpu::{Gpu, WgpuBuffer};
use crate::{Device, Element, Error, ErrorKind, Slice, SliceMut, Tensor};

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
        Gpu::on_wgpu(instance, adapter, device, queue).map(Self::from_gpu)
    }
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
        let Some(view) = raw.binding().filter(|view| view.buffer.gpu().is_adopted_wgpu()) else {
            let message = format!(
                "a view on {} has no wgpu buffer to lend; use a device from `Device::from_wgpu`",
                self.device()
            );
            return Err(Error::new(ErrorKind::Device, message));
        };
        view.lend_wgpu()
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
