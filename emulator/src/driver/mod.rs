//! The stand-in for the CUDA driver: its state, behind one lock, and its entry points.

mod allocations;
mod backing;
mod capture;
mod context;
mod copy;
mod device;
mod event;
mod graph;
mod launch;
mod memory;
mod module;
mod pool;
mod queue;
mod stream;
mod tensor_map;

use crate::controls::{enter, lock};
use crate::error::{self, Code, Result, error, require};
use crate::ffi::Out;
use crate::settings::{Settings, driver_version};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::Mutex;

/// What the caller holds for an object. None is ever used twice, so a stale one is recognised.
type Handle = u64;

struct Driver {
    settings: Settings,
    version: u32,
    devices: Vec<context::Device>,
    allocations: allocations::Allocations,
    streams: Table<queue::Stream>,
    events: Table<event::Event>,
    pools: Table<pool::Pool>,
    modules: Table<module::Module>,
    functions: Table<module::Function>,
    captures: Table<capture::Capture>,
    graphs: Table<graph::Graph>,
    executables: Table<graph::Executable>,
    /// How many items have been queued, and how many of their bytes wait to be uploaded.
    queued: u64,
    staged_bytes: usize,
}

/// The objects of one kind.
struct Table<T> {
    kind: &'static str,
    entries: BTreeMap<Handle, T>,
    last: Handle,
}

impl<T> Table<T> {
    fn new(kind: &'static str) -> Self {
        // Each kind has handles of its own, so that one cannot pass for another.
        Self {
            kind,
            entries: BTreeMap::new(),
            last: (crate::image::checksum(kind) >> 48 | 1) << 40,
        }
    }

    fn add(&mut self, entry: T) -> Handle {
        self.last += 16;
        self.entries.insert(self.last, entry);
        self.last
    }

    fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.entries
            .get_mut(&handle)
            .ok_or_else(|| error!(INVALID_HANDLE, "{handle:#x} is no live {}", self.kind))
    }

    fn remove(&mut self, handle: Handle) -> Result<T> {
        self.entries
            .remove(&handle)
            .ok_or_else(|| error!(INVALID_HANDLE, "{handle:#x} is no live {}", self.kind))
    }

    fn handles(&self, test: impl Fn(&T) -> bool) -> Vec<Handle> {
        self.entries.iter().filter(|(_, it)| test(it)).map(|(&handle, _)| handle).collect()
    }
}

static DRIVER: Mutex<Option<Driver>> = Mutex::new(None);

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

fn with_state(name: &str, body: impl FnOnce(&mut Option<Driver>) -> Result) -> Code {
    enter(name, error::UNKNOWN, || {
        require!(!IN_HOST_FUNCTION.get(), NOT_PERMITTED, "a host function may not call the driver");
        body(&mut lock(&DRIVER))
    })
}

/// Runs the body of an entry point.
fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    with_state(name, |state| body(state.as_mut().ok_or(error::NOT_INITIALIZED)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    with_state("cuInit", |state| {
        require!(flags == 0, INVALID_VALUE, "the flags must be zero");
        if state.is_some() {
            return Ok(());
        }
        let settings = Settings::read()?;
        if settings.visible.is_empty() {
            return Err(error::NO_DEVICE.into());
        }
        let mut pools = Table::new("pool");
        let devices = (0..settings.visible.len())
            .map(|it| context::Device::new(pools.add(pool::Pool::new(it))));
        *state = Some(Driver {
            version: driver_version()?,
            devices: devices.collect(),
            settings,
            pools,
            allocations: Default::default(),
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            functions: Table::new("function"),
            captures: Table::new("capture"),
            graphs: Table::new("graph"),
            executables: Table::new("executable graph"),
            queued: 0,
            staged_bytes: 0,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Code {
    enter("cuDriverGetVersion", error::UNKNOWN, || version.set(driver_version()?))
}

fn give_description(name: &str, out: Out<*const c_char>, text: Option<*const c_char>) -> Code {
    enter(name, error::UNKNOWN, || {
        out.set(text.unwrap_or_default())?;
        text.map(drop).ok_or(error::INVALID_VALUE.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, name: Out<*const c_char>) -> Code {
    give_description("cuGetErrorName", name, error::describe(code).map(|it| it.0.as_ptr().cast()))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, text: Out<*const c_char>) -> Code {
    give_description("cuGetErrorString", text, error::describe(code).map(|it| it.1.as_ptr()))
}
