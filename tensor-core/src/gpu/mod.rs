//! The run time of the GPU form.
//!
//! A kernel's [`Program`](crate::program::Program) takes these steps to the device:
//!
//! 1. `plan` divides it into steps for the host and stages for the device, once for each kernel.
//! 2. `host` runs the steps at every call.
//! 3. `analysis` finds what the arguments let a stage assume, and lays it on the device. If that
//!    would be slow, `plan` rewrites the stage for such arguments.
//! 4. `lower` turns it into a `shader`, which `dispatch` caches and launches.
//! 5. `backend` hands that to CubeCL, which no other module names. Tests also use `simulator`.

#[cfg(not(feature = "_gpu"))]
mod absent;
#[cfg(feature = "_gpu")]
mod analysis;
#[cfg(feature = "_gpu")]
mod backend;
#[cfg(feature = "_gpu")]
mod buffer;
#[cfg(feature = "_gpu")]
mod capabilities;
#[cfg(feature = "_gpu")]
mod device;
#[cfg(feature = "_gpu")]
mod dispatch;
#[cfg(feature = "_gpu")]
mod driver;
#[cfg(feature = "_gpu")]
mod explain;
#[cfg(feature = "cuda")]
mod export;
#[cfg(feature = "_gpu")]
mod faults;
#[cfg(feature = "_gpu")]
mod host;
#[cfg(feature = "_gpu")]
mod lower;
#[cfg(feature = "_gpu")]
mod plan;
#[cfg(feature = "_gpu")]
mod routines;
#[cfg(feature = "_gpu")]
mod shader;
#[cfg(feature = "_gpu")]
mod simulator;
#[cfg(all(test, feature = "_gpu"))]
mod tests;
#[cfg(feature = "_gpu")]
mod transfer;

#[cfg(not(feature = "_gpu"))]
pub use absent::{Buffer, Gpu, copy, fill, launch};
#[cfg(feature = "wgpu")]
pub use backend::WgpuBuffer;
#[cfg(all(feature = "unstable-cube", feature = "_gpu"))]
pub use backend::interop as cube;
#[cfg(feature = "_gpu")]
pub use {buffer::Buffer, device::Gpu, host::launch, transfer::copy, transfer::fill};

/// A view of device memory. Every index below `shape` reaches an element of `buffer`.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "_gpu"), expect(dead_code, reason = "only a back end reads it"))]
pub struct Binding<'a> {
    pub buffer: &'a Buffer,
    /// Of index `[0, 0, ..]`, in elements, as the strides are.
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}
