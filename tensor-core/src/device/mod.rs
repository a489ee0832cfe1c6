//! Where tensors live and kernels run.

mod backends;

use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use backends::Backend;

use crate::cpu::lanes::Level;
use crate::gpu::{self, Gpu};
use crate::{Element, Error};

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
        std::iter::once(Self::cpu()).chain(Gpu::working().map(Self::from_gpu)).collect()
    }

    /// Each back end with its devices, or with the reason that it has none and the fix.
    ///
    /// ```
    /// for backend in tensor_core::Device::backends() {
    ///     println!("{backend}");
    /// }
    /// ```
    #[must_use]
    pub fn backends() -> Vec<Backend> {
        std::iter::once("cpu").chain(gpu::BACKENDS).map(Backend::survey).collect()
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

    /// As `sync`, but it waits only if a launch can fault, and never in a capture.
    #[doc(hidden)]
    pub fn __take_fault(&self) -> Result<(), Error> {
        self.0.filter(|gpu| !gpu.is_capturing()).map_or(Ok(()), Gpu::take_fault)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn __is_capturing(&self) -> bool {
        self.0.is_some_and(Gpu::is_capturing)
    }

    /// How long this device takes over what `work` launches on it. It waits until that is done, and
    /// leaves out work that came before.
    ///
    /// CUDA measures this on the card, and other devices by the host's clock. A kernel's first launch
    /// compiles it, so time a later one.
    ///
    /// # Errors
    /// That of `work`, or as for [`sync`](Self::sync).
    pub fn time(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<Duration, Error> {
        let Some(gpu) = self.0 else {
            let start = Instant::now();
            return work().map(|()| start.elapsed());
        };
        let (mut work, mut outcome) = (Some(work), Ok(()));
        let time = gpu.time(&mut || outcome = work.take().map_or(Ok(()), |work| work()));
        outcome.and_then(|()| gpu.sync()).and(time)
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
}

/// Finds a device by a name that `TENSOR_DEVICE` would take, such as `cpu`, `gpu` or `cuda:1`. If a
/// back end or a device cannot be used, the error is the one that [`Device::backends`] has for it.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        backends::find(&name.trim().to_ascii_lowercase())
    }
}

/// A description for people, whose wording may change.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(gpu) = self.0 {
            return f.pad(&gpu.to_string());
        }
        let threads = crate::cpu::thread_count();
        let plural = if threads == 1 { "" } else { "s" };
        f.pad(&format!("CPU ({threads} thread{plural}, {})", Level::current()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
