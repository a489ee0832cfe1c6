//! Stands in for the GPU run time in a build with no back end. No `Gpu` can exist.

use std::fmt;
use std::time::Duration;

use super::{Binding, Candidate};
use crate::Error;
use crate::element::{ElementType, Scalar};

/// One adapter under one back end. Its client starts on first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gpu {}

impl Gpu {
    pub fn found(backend: &str) -> Result<&'static [Self], Error> {
        Err(super::left_out(backend))
    }

    pub fn tried(self) -> Result<Self, Error> {
        match self {}
    }

    pub fn is_software(self) -> bool {
        match self {}
    }

    pub fn time(self, _work: &mut dyn FnMut()) -> Result<Duration, Error> {
        match self {}
    }

    /// `"cuda"`, `"hip"` or `"wgpu"`.
    pub fn backend(self) -> &'static str {
        match self {}
    }

    pub fn supports(self, _ty: ElementType) -> bool {
        match self {}
    }

    /// Waits for all work, and reports the calling thread's first unreported fault.
    pub fn sync(self) -> Result<(), Error> {
        match self {}
    }

    pub fn take_fault(self) -> Result<(), Error> {
        match self {}
    }

    pub fn is_capturing(self) -> bool {
        match self {}
    }

    pub fn zeros(self, _ty: ElementType, _len: usize) -> Result<Buffer, Error> {
        match self {}
    }

    /// `bytes` holds elements as the host lays them out.
    pub fn upload(self, _ty: ElementType, _bytes: &[u8]) -> Result<Buffer, Error> {
        match self {}
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

/// An allocation on a device, with the fault of any launch that wrote it. `Send` and `Sync`.
#[derive(Debug)]
pub enum Buffer {}

impl Buffer {
    pub fn gpu(&self) -> Gpu {
        match *self {}
    }

    pub fn set_reached(&mut self, _elements: usize) {
        match *self {}
    }

    pub fn is_read_only(&self) -> bool {
        match *self {}
    }

    pub fn shares_addresses(&self, _other: &Self) -> bool {
        match *self {}
    }

    pub fn clear_error(&self) {
        match *self {}
    }
}

impl Binding<'_> {
    /// Waits, then fills `out` with the elements in row-major order, as the host lays them out.
    /// Every value is valid for its type.
    pub fn read(&self, _out: &mut [u8]) -> Result<(), Error> {
        match *self.buffer {}
    }
}

/// Filling a whole buffer clears its error.
pub fn fill(to: Binding<'_>, _value: Scalar) -> Result<(), Error> {
    match *to.buffer {}
}

/// Between views of one shape and type on one device. Writing a whole buffer replaces its error.
pub fn copy(to: Binding<'_>, _from: Binding<'_>) -> Result<(), Error> {
    match *to.buffer {}
}

/// Runs a kernel and gives its results.
pub fn launch(
    gpu: Gpu,
    _kernel: &'static str,
    _candidates: &[Candidate],
    _scalars: &[Scalar],
    _views: &[Binding<'_>],
) -> Result<Vec<Scalar>, Error> {
    match gpu {}
}

/// Runs `calls`, none of which has a candidate to choose.
pub fn with_candidate<R>(_position: usize, calls: impl FnOnce() -> R) -> R {
    calls()
}

pub fn peeking<R>(read: impl FnOnce() -> R) -> R {
    read()
}
