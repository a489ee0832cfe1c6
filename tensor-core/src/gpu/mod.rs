//! The run time of the GPU form. `gpu_compiler` writes its shaders.
//!
//! 1. `host` runs the steps of a kernel's plan at every call.
//! 2. `dispatch` has each stage compiled for its arguments, caches the shader and launches it.
//! 3. A driver from `gpu_driver` runs it. This crate's tests also use `simulator`.
//!
//! Where a kernel's constants have candidates, each is a program, and `tune` chooses one first.

#[cfg(not(feature = "_gpu"))]
mod absent;
#[cfg(feature = "_gpu")]
mod borrowed;
#[cfg(feature = "_gpu")]
mod buffer;
#[cfg(feature = "_gpu")]
mod device;
#[cfg(feature = "_gpu")]
mod dispatch;
#[cfg(feature = "cuda")]
mod export;
#[cfg(feature = "_gpu")]
mod faults;
#[cfg(feature = "_gpu")]
mod foreign;
#[cfg(feature = "_gpu")]
mod host;
#[cfg(feature = "_gpu")]
mod rehearsal;
#[cfg(feature = "_gpu")]
mod replays;
#[cfg(feature = "_gpu")]
mod routines;
#[cfg(all(test, feature = "_gpu"))]
mod simulator;
#[cfg(all(test, feature = "_gpu"))]
mod tests;
#[cfg(feature = "_gpu")]
mod transfer;
#[cfg(feature = "_gpu")]
mod tune;

use std::any::TypeId;

#[cfg(not(feature = "_gpu"))]
pub use absent::{Buffer, Gpu, copy, fill, launch, peeking, with_candidate};
#[cfg(feature = "wgpu")]
pub use foreign::WgpuBuffer;
#[cfg(feature = "_gpu")]
pub use {
    buffer::Buffer,
    device::Gpu,
    faults::peeking,
    transfer::{copy, fill},
    tune::{launch, with_candidate},
};

use crate::element::Packing;
use crate::geometry::MAX_RANK;
use crate::program::Program;
use crate::record::Recorder;
use crate::{Error, ErrorKind};

/// In the order in which their devices are offered.
pub const BACKENDS: [&str; 3] = ["cuda", "hip", "wgpu"];

fn unavailable(backend: &str, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Device, format!("{backend} has no device: {why}"))
}

fn left_out(backend: &str) -> Error {
    let why = format_args!(
        "this program was built without tensor-core's `{backend}` feature; turn it on"
    );
    unavailable(backend, why)
}

impl Gpu {
    /// Every device that works, the fastest first and software adapters last. Each is started and
    /// tried only when it is reached. It never panics or prints.
    pub fn working() -> impl Iterator<Item = Self> {
        Self::all_found().filter_map(|gpu| gpu.tried().ok())
    }

    /// The first of `working` that is real hardware. It starts no software adapter.
    pub fn best() -> Option<Self> {
        Self::all_found().filter(|gpu| !gpu.is_software()).find_map(|gpu| gpu.tried().ok())
    }

    fn all_found() -> impl Iterator<Item = Self> {
        BACKENDS.into_iter().flat_map(|backend| Self::found(backend).unwrap_or_default()).copied()
    }
}

/// A kernel with one choice of the constants that it has on a GPU.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "_gpu"), allow(dead_code, reason = "only a back end reads it"))]
pub struct Candidate {
    id: TypeId,
    record: &'static dyn Fn(&Recorder),
    /// As the source has them.
    constants: &'static str,
}

impl Candidate {
    /// The type of `record` identifies the kernel and its generic arguments.
    pub fn new<F: Fn(&Recorder)>(constants: &'static str, record: &'static F) -> Self {
        Self { id: TypeId::of::<F>(), record, constants }
    }

    #[cfg_attr(not(feature = "_gpu"), expect(dead_code, reason = "only a back end calls it"))]
    fn program(self, kernel: &'static str) -> Program {
        Recorder::record(kernel, self.record)
    }
}

/// A view of device memory. Every index below `shape` reaches an element of `buffer`.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub buffer: &'a Buffer,
    /// Of index `[0, 0, ..]`, in elements, as the strides are.
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

/// A view as one of its buffer's units. Elements that have parts get a last axis for those.
pub struct Units<'a> {
    buffer: &'a Buffer,
    offset: usize,
    rank: usize,
    shape: [usize; MAX_RANK + 1],
    strides: [isize; MAX_RANK + 1],
}

impl<'a> Units<'a> {
    /// `elements` counts whole values.
    pub fn new(elements: Binding<'a>, packing: Packing) -> Self {
        let (units, rank) = (packing.units(), elements.shape.len());
        let (mut shape, mut strides) = ([units; MAX_RANK + 1], [1; MAX_RANK + 1]);
        shape[..rank].copy_from_slice(elements.shape);
        for (stride, own) in strides.iter_mut().zip(elements.strides) {
            // Only a stride that is never taken can overflow.
            *stride = own.wrapping_mul(units.cast_signed());
        }
        let (buffer, offset) = (elements.buffer, elements.offset * units);
        Self { buffer, offset, rank: rank + usize::from(!packing.is_scalar), shape, strides }
    }

    pub fn binding(&self) -> Binding<'_> {
        let (shape, strides) = (&self.shape[..self.rank], &self.strides[..self.rank]);
        Binding { buffer: self.buffer, offset: self.offset, shape, strides }
    }
}
