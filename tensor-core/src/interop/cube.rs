//! Passes tensors to hand-written `#[cube]` kernels, with no copy.
//!
//! `R` is the CubeCL runtime for [`Device::backend`]: `cubecl::hip::HipRuntime` or
//! `cubecl::wgpu::WgpuRuntime`. Such a launch is ordered with all other work on the device. CubeCL
//! does not run our CUDA devices, so there share memory by its pointer instead.
//!
//! ```no_run
//! use tensor_core::cube::{self, cubecl::{self, prelude::*}};
//! use tensor_core::{Error, SliceMut};
//!
//! #[cube(launch)]
//! fn double(values: &mut Tensor<f32>) {
//!     if ABSOLUTE_POS < values.len() {
//!         values[ABSOLUTE_POS] *= 2.0;
//!     }
//! }
//!
//! fn double_in_place<R: Runtime>(values: SliceMut<f32, 1>) -> Result<(), Error> {
//!     let (device, cubes) = (values.device(), values.len().div_ceil(64) as u32);
//!     let values = cube::output::<R, _, _, _>(values)?;
//!     cube::launch(&device, |client| {
//!         double::launch(client, CubeCount::new_1d(cubes), CubeDim::new_1d(64), values);
//!     })
//! }
//! # fn main() {}
//! ```

use std::any::type_name;

pub use cubecl;
use cubecl::Runtime;
use cubecl::prelude::{ComputeClient, TensorArg};

use crate::gpu::{Binding, Gpu};
use crate::gpu_driver::backend::client::Client;
use crate::{Device, Element, Error, ErrorKind, Slice, SliceMut};

/// Runs `launches` with the device's own client, and waits until they are compiled and queued.
///
/// `launches` runs on CubeCL's thread. It must not wait for the device or call into this crate.
///
/// # Errors
/// If `R` is not the device's runtime, or a kernel fails to compile or to start.
pub fn launch<R: Runtime>(
    device: &Device,
    launches: impl FnOnce(&ComputeClient<R>) + Send,
) -> Result<(), Error> {
    let client = client::<R>(device.gpu())?;
    let outcome = client.checked(|| launches(&client.client))?;
    outcome.map_err(|why| {
        Error::new(ErrorKind::Device, format!("a `#[cube]` kernel failed to launch: {why}"))
    })
}

/// A view as the argument for a `&Tensor<T>`, with its shape and strides.
///
/// # Errors
/// If `R` is not the runtime of the view's device, a stride is negative, the view does not start
/// where the device can bind a buffer, or the data were spoiled by a kernel's fault.
pub fn input<R: Runtime, T: Element, const N: usize, S>(
    view: Slice<'_, T, N, S>,
) -> Result<TensorArg<R>, Error> {
    argument(view.raw().binding())
}

/// A view as the argument for a `&mut Tensor<T>`. The kernel should write only its elements.
///
/// # Errors
/// As for [`input`].
pub fn output<R: Runtime, T: Element, const N: usize, S>(
    view: SliceMut<'_, T, N, S>,
) -> Result<TensorArg<R>, Error> {
    argument(view.raw().binding())
}

fn client<R: Runtime>(gpu: Option<Gpu>) -> Result<&'static Client<R>, Error> {
    gpu.map_or(Ok(None), Gpu::cube_client)?.ok_or_else(|| {
        let device = gpu.map_or(Device::cpu(), Device::from_gpu);
        Error::new(ErrorKind::Device, format!("{device} does not run on `{}`", type_name::<R>()))
    })
}

fn argument<R: Runtime>(view: Option<Binding<'_>>) -> Result<TensorArg<R>, Error> {
    let client = client::<R>(view.map(|view| view.buffer.gpu()))?;
    view.expect("a view on a GPU has a buffer").lend_cube(client)
}
