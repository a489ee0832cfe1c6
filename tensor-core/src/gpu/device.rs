//! The GPUs of this machine, and what the process keeps for each.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::backend;
use super::capabilities::Capabilities;
use super::dispatch::Cache;
use super::driver::{Allocation, Driver};
use super::faults::{self, Log};
use super::{routines, simulator};
use crate::element::ElementType;
use crate::switch::is_set;
use crate::{Error, ErrorKind};

/// Lavapipe gives wrong results for a shader that nests too deep. Mesa's own limit is 80 levels, and
/// the steps on the way to it add a few.
const SOFTWARE_NESTING: usize = 72;

/// A device that has been found but not started, since a started one keeps a thread busy.
pub struct Adapter {
    pub backend: &'static str,
    pub name: String,
    pub is_software: bool,
    pub start: Box<dyn Fn() -> Result<Box<dyn Driver>, Error> + Send + Sync>,
}

struct Entry {
    adapter: Adapter,
    context: OnceLock<Result<Context, Error>>,
    works: OnceLock<bool>,
}

/// A started device.
pub struct Context {
    pub driver: Box<dyn Driver>,
    pub capabilities: Capabilities,
    pub log: Log,
    pub cache: Cache,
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
    /// Every usable device, the fastest first and software adapters last. Never panics or prints.
    pub fn all() -> Vec<Self> {
        Self::found().filter(|gpu| !gpu.0.adapter.is_software || gpu.works()).collect()
    }

    /// The first of `all` that is real hardware and works. It starts no software adapter.
    pub fn best() -> Option<Self> {
        Self::found().find(|gpu| !gpu.0.adapter.is_software && gpu.works())
    }

    fn found() -> impl Iterator<Item = Self> {
        static FOUND: OnceLock<Vec<Gpu>> = OnceLock::new();
        FOUND
            .get_or_init(|| {
                let simulated = Self::simulated().into_iter().filter(|_| is_set("TENSOR_SIMULATE"));
                backend::adapters().into_iter().map(Self::new).chain(simulated).collect()
            })
            .iter()
            .copied()
    }

    /// Interpreters of three kinds of GPU, which fail a launch whose barriers are wrong.
    pub fn simulated() -> [Self; 3] {
        static SIMULATED: OnceLock<[Gpu; 3]> = OnceLock::new();
        let trusted = |adapter| {
            let gpu = Self::new(adapter);
            gpu.0.works.get_or_init(|| true);
            gpu
        };
        *SIMULATED.get_or_init(|| simulator::adapters().map(trusted))
    }

    /// A device lasts as long as the process.
    pub(super) fn new(adapter: Adapter) -> Self {
        let entry = Entry { adapter, context: OnceLock::new(), works: OnceLock::new() };
        Self(Box::leak(Box::new(entry)))
    }

    fn works(self) -> bool {
        *self.0.works.get_or_init(|| routines::finishes_long_loops(self))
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
            Ok(Context { driver, capabilities, log: Log::default(), cache: Cache::default() })
        };
        self.0.context.get_or_init(start).as_ref().map_err(Error::clone)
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
        context.log.settle(context);
        faults::next_unreported(self)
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

/// What these locks guard is valid after a panic, so one thread's does not spread to the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
