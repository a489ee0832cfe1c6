//! What the run time asks of a device. Work runs in the order in which it is handed over.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::shader::Shader;
use crate::{Error, ErrorKind};

/// Memory that a driver owns. It may be dropped while work that uses it is in flight.
pub type Allocation = Box<dyn Any + Send + Sync>;

/// A device that has been found but not started, since a started one keeps a thread busy.
pub struct Adapter {
    pub backend: &'static str,
    pub name: String,
    pub is_software: bool,
    pub start: Box<dyn Fn() -> Result<Box<dyn Driver>, Error> + Send + Sync>,
}

pub trait Driver: Any + Send + Sync {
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
    /// With these arguments, every access of the shader must be in bounds.
    unsafe fn launch(&self, kernel: &Arc<Kernel>, arguments: &Arguments<'_>) -> Result<(), Error>;

    fn sync(&self) -> Result<(), Error>;

    fn zeroed(&self, bytes: usize) -> Result<Allocation, Error> {
        self.upload(&vec![0; bytes])
    }

    /// Waits, then fills `out`, which is not empty, with the bytes from `start` on.
    fn read_into(&self, from: &Allocation, start: usize, out: &mut [u8]) -> Result<(), Error> {
        let range = start / 16 * 16..start + out.len();
        self.read(from, range, &mut |bytes| out.copy_from_slice(&bytes[start % 16..]))
    }

    /// How long the device takes over what `work` hands it. It waits for that.
    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration, Error> {
        self.sync()?;
        let start = Instant::now();
        work();
        self.sync().map(|()| start.elapsed())
    }

    /// Whether work is being recorded in a graph instead of run. Nothing can wait then.
    fn is_capturing(&self) -> bool {
        false
    }

    /// Zeros that are no part of any graph being recorded, and are never freed.
    fn lasting_zeros(&self, bytes: usize) -> Result<Allocation, Error> {
        self.zeroed(bytes)
    }

    /// Stands for the memory from `address` on, if the device has addresses. It frees nothing.
    fn window(&self, _address: usize) -> Option<Allocation> {
        None
    }
}

/// `action` follows "cannot" in the message.
pub fn not_in_capture(action: impl std::fmt::Display) -> Error {
    let message =
        format!("cannot {action} while its stream is being captured: a graph cannot wait");
    Error::new(ErrorKind::Unsupported, message)
}

/// What one launch gives a shader, in the order of its lists.
pub struct Arguments<'a> {
    pub cubes: u32,
    pub buffers: Vec<&'a Allocation>,
    pub parameters: Vec<u32>,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has a copy engine"))]
    pub tile_sources: Vec<TileSource<'a>>,
}

/// The view that a copy engine reads, counted in elements.
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has a copy engine"))]
pub struct TileSource<'a> {
    pub allocation: &'a Allocation,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

/// A shader, ready for one device.
pub struct Kernel {
    pub shader: Shader,
    /// What `TENSOR_EXPLAIN` prints above the source, if it is set.
    pub explanation: Option<String>,
    /// Names the shader in the driver's caches, which may be on disk.
    pub fingerprint: [u64; 2],
    #[cfg_attr(
        not(any(feature = "wgpu", feature = "hip")),
        expect(dead_code, reason = "only CubeCL's client asks")
    )]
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
