//! What the run time asks of a device. Work runs in the order in which it is handed over.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::capabilities::Capabilities;
use super::shader::Shader;
use crate::Error;

/// Memory that a driver owns. It may be dropped while work that uses it is in flight.
pub type Allocation = Box<dyn Any + Send + Sync>;

pub trait Driver: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// `bytes` is neither zero nor over the device's limit, as with `upload`.
    fn allocate(&self, bytes: usize) -> Result<Allocation, Error>;

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error>;

    /// Waits, then lends `range` to `take`. It is not empty, and starts at a multiple of 16.
    fn read(
        &self,
        from: &Allocation,
        range: Range<usize>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error>;

    /// Waits only to compile a kernel that it has not seen.
    ///
    /// # Safety
    /// With these buffers and parameters, every access of the shader must be in bounds.
    unsafe fn launch(
        &self,
        kernel: &Arc<Kernel>,
        cubes: u32,
        buffers: &[&Allocation],
        parameters: &[u32],
    ) -> Result<(), Error>;

    fn sync(&self) -> Result<(), Error>;
}

/// A shader, ready for one device.
pub struct Kernel {
    pub shader: Shader,
    /// What `TENSOR_EXPLAIN` prints above the source, if it is set.
    pub explanation: Option<String>,
    /// Names the shader in the driver's caches, which may be on disk.
    pub fingerprint: [u64; 2],
    pub is_compiled: AtomicBool,
}

impl Kernel {
    pub fn new(shader: Shader, explanation: Option<String>) -> Self {
        let mut hasher = DefaultHasher::new();
        (&shader, &explanation).hash(&mut hasher);
        let fingerprint = [0u8, 1].map(|half| {
            hasher.write_u8(half);
            hasher.finish()
        });
        Self { shader, explanation, fingerprint, is_compiled: AtomicBool::new(false) }
    }
}
