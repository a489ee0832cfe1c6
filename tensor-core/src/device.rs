//! Where tensors live and kernels run.

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use crate::cpu::lanes::Level;
use crate::gpu::Gpu;
use crate::{Element, Error, ErrorKind};

/// The CPU, or one GPU under one back end. A kernel runs on the device that holds its arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Device(Option<Gpu>);

impl Device {
    /// The host's processor and memory.
    #[inline]
    #[must_use]
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// The first real GPU of [`all`](Self::all) that works, or else the CPU. It is chosen once, and never panics.
    ///
    /// The environment variable `TENSOR_DEVICE` overrides the choice. It takes `cpu`, `gpu`, or a
    /// back end (`cuda`, `hip`, `wgpu`), with an optional index as in `cuda:1`, and it admits
    /// software adapters. A value that matches no device is reported on stderr and ignored.
    #[must_use]
    pub fn best() -> Self {
        static BEST: OnceLock<Device> = OnceLock::new();
        BEST.get_or_init(|| Self::requested().unwrap_or_else(|| Self(Gpu::best()))).clone()
    }

    /// Every usable device: the CPU, then the GPUs of CUDA, HIP and wgpu, then software adapters.
    #[must_use]
    pub fn all() -> Vec<Self> {
        std::iter::once(Self::cpu()).chain(Gpu::all().into_iter().map(Self::from_gpu)).collect()
    }

    /// Whether this is anything but the CPU. A software adapter counts as a GPU.
    #[inline]
    #[must_use]
    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }

    /// The name of its back end, as `TENSOR_DEVICE` takes it: `cpu`, `cuda`, `hip` or `wgpu`.
    #[must_use]
    pub fn backend(&self) -> &'static str {
        self.0.map_or("cpu", Gpu::backend)
    }

    /// Whether kernels on this device can use `T`. The CPU supports every element type.
    #[must_use]
    pub fn supports<T: Element>(&self) -> bool {
        self.0.is_none_or(|gpu| gpu.supports(T::TYPE))
    }

    /// Waits until all work on this device is done.
    ///
    /// # Errors
    /// The first fault, not yet reported, of a kernel that this thread launched here.
    pub fn sync(&self) -> Result<(), Error> {
        self.0.map_or(Ok(()), Gpu::sync)
    }

    #[inline]
    pub(crate) fn gpu(&self) -> Option<Gpu> {
        self.0
    }

    #[inline]
    pub(crate) fn from_gpu(gpu: Gpu) -> Self {
        Self(Some(gpu))
    }

    fn requested() -> Option<Self> {
        let request = std::env::var_os("TENSOR_DEVICE").filter(|value| !value.is_empty())?;
        let device = request.to_string_lossy().parse();
        device.inspect_err(|error| eprintln!("warning: ignoring TENSOR_DEVICE: {error}")).ok()
    }

    fn named(request: &str) -> Option<Self> {
        let (name, index) = request.split_once(':').unwrap_or((request, "0"));
        let index: usize = index.parse().ok()?;
        if name == "cpu" {
            return (index == 0).then(Self::cpu);
        }
        let mut gpus = Gpu::all().into_iter().filter(|gpu| name == "gpu" || name == gpu.backend());
        gpus.nth(index).map(Self::from_gpu)
    }
}

/// Finds a device by a name that `TENSOR_DEVICE` would take, such as `cpu`, `gpu` or `cuda:1`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::named(&name.trim().to_ascii_lowercase()).ok_or_else(|| {
            let message = format!(
                "{name:?} matches no device here; the names are cpu, gpu, cuda, hip and wgpu, with \
                 an optional index as in cuda:1"
            );
            Error::new(ErrorKind::Device, message)
        })
    }
}

/// A description for people, whose wording may change.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(gpu) = self.0 {
            return f.pad(&gpu.to_string());
        }
        let threads = rayon_core::current_num_threads();
        let plural = if threads == 1 { "" } else { "s" };
        f.pad(&format!("CPU ({threads} thread{plural}, {})", Level::current()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
