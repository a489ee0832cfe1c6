//! The GPUs of this machine, and what the process keeps for each.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::time::Duration;

use super::borrowed::Marks;
use super::dispatch::Cache;
use super::faults::Log;
use super::replays::Replays;
use super::tune::Choices;
use super::{BACKENDS, left_out, routines, unavailable};
use crate::element::ElementType;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_driver::interface::{Adapter, Allocation, Driver};
use crate::gpu_driver::sync::Once;
use crate::{Error, ErrorKind};

/// Lavapipe gives wrong results for a shader that nests too deep. Mesa's own limit is 80 levels, and
/// the steps on the way to it add a few.
const SOFTWARE_NESTING: usize = 72;

fn adapters(backend: &str) -> Result<Vec<Adapter>, Error> {
    type Probe = fn() -> Result<Vec<Adapter>, String>;
    let probe: Option<Probe> = match backend {
        #[cfg(feature = "cuda")]
        "cuda" => Some(crate::gpu_driver::cuda::adapters),
        #[cfg(feature = "hip")]
        "hip" => Some(crate::gpu_driver::backend::hip::adapters),
        #[cfg(feature = "wgpu")]
        "wgpu" => Some(crate::gpu_driver::backend::wgpu::adapters),
        _ => None,
    };
    let found = std::panic::catch_unwind(probe.ok_or_else(|| left_out(backend))?);
    let panicked = |_| Err("the search panicked; reinstall or update the driver".into());
    found.unwrap_or_else(panicked).map_err(|why| unavailable(backend, why))
}

struct Entry {
    adapter: Adapter,
    context: Once<Context>,
    works: Once<()>,
}

/// A started device.
pub struct Context {
    pub driver: Box<dyn Driver>,
    pub capabilities: Capabilities,
    pub log: Log,
    pub replays: Replays,
    pub marks: Marks,
    pub cache: Cache,
    pub choices: Choices,
    /// For each type, the buffer that all views of another library's memory name.
    #[cfg(feature = "cuda")]
    pub borrowed_buffers:
        std::sync::Mutex<std::collections::HashMap<ElementType, &'static super::Buffer>>,
}

impl Context {
    /// The size of an allocation for `len` elements. It has room for whole vectors.
    pub fn size_for(&self, ty: ElementType, len: usize) -> Result<usize, Error> {
        let (bytes, limit) = (len as u128 * ty.size() as u128, self.capabilities.max_buffer_bytes);
        if bytes > limit as u128 {
            let message = format!(
                "cannot allocate {bytes} bytes for {len} `{ty}` elements: the device's limit for \
                 one buffer is {limit} bytes"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok((bytes as usize).max(1).next_multiple_of(16))
    }

    pub fn allocate(&self, ty: ElementType, len: usize) -> Result<Allocation, Error> {
        self.driver.allocate(self.size_for(ty, len)?)
    }
}

/// One adapter under one back end. Its client starts on first use.
#[derive(Clone, Copy)]
pub struct Gpu(&'static Entry);

impl Gpu {
    /// The devices of one of the [`BACKENDS`], which may yet fail to start, or why it has none.
    pub fn found(backend: &str) -> Result<&'static [Self], Error> {
        static FOUND: [OnceLock<Result<Vec<Gpu>, Error>>; 3] = [const { OnceLock::new() }; 3];
        let position = BACKENDS.iter().position(|&it| it == backend).expect("it is a back end");
        let find = || Ok(adapters(backend)?.into_iter().map(Self::new).collect());
        FOUND[position].get_or_init(find).as_deref().map_err(Error::clone)
    }

    /// A device lasts as long as the process.
    pub(super) fn new(adapter: Adapter) -> Self {
        let entry = Entry { adapter, context: Once::default(), works: Once::default() };
        Self(Box::leak(Box::new(entry)))
    }

    /// Itself if it starts, compiles and computes rightly, and otherwise why not.
    pub fn tried(self) -> Result<Self, Error> {
        let outcome = self.0.works.get(|| routines::finish_long_loop(self));
        let refuse = |why| Error::new(ErrorKind::Device, format!("{self} does not work: {why}"));
        outcome.map(|()| self).map_err(refuse)
    }

    pub fn is_software(self) -> bool {
        self.0.adapter.is_software
    }

    /// Its name without the bracket that tells it from its twins.
    pub(super) fn model(self) -> &'static str {
        let name = &self.0.adapter.name;
        name.rsplit_once(" (").map_or(name, |(model, _)| model)
    }

    pub(super) fn context(self) -> Result<&'static Context, Error> {
        let start = || {
            let driver = (self.0.adapter.start)()?;
            let mut capabilities = driver.capabilities();
            if self.0.adapter.is_software {
                capabilities.max_nesting = SOFTWARE_NESTING;
                // Without AVX-512, lavapipe leaves the fraction of an `f64` above 2^24.
                capabilities.rounds_float64 = false;
            }
            Ok(Context {
                driver,
                capabilities,
                log: Log::default(),
                replays: Replays::default(),
                marks: Marks::default(),
                cache: Cache::default(),
                choices: Choices::default(),
                #[cfg(feature = "cuda")]
                borrowed_buffers: std::sync::Mutex::default(),
            })
        };
        self.0.context.get(start)
    }

    /// `"cuda"`, `"hip"` or `"wgpu"`.
    pub fn backend(self) -> &'static str {
        self.0.adapter.backend
    }

    pub fn supports(self, ty: ElementType) -> bool {
        self.context().is_ok_and(|context| context.capabilities.supports(ty))
    }

    pub(super) fn require(self, ty: ElementType) -> Result<(), Error> {
        if self.context()?.capabilities.supports(ty) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unsupported, format!("{self} does not support `{ty}`")))
    }

    /// Waits for all work, and reports the calling thread's first unreported fault.
    pub fn sync(self) -> Result<(), Error> {
        let context = self.context()?;
        context.driver.sync()?;
        context.log.check_all(context)?;
        context.replays.take_fault(context)
    }

    /// Waits only for the calls that can fault.
    pub fn take_fault(self) -> Result<(), Error> {
        let context = self.context()?;
        context.log.check_all(context)
    }

    pub fn is_capturing(self) -> bool {
        self.context().is_ok_and(|context| context.driver.is_capturing())
    }

    pub fn time(self, work: &mut dyn FnMut()) -> Result<Duration, Error> {
        self.context()?.driver.time(work)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.adapter.name)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
