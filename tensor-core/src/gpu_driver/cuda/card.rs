//! What all the streams of one card share: its context, its pool of memory and its compiled code.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock};

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{self, CUstreamCaptureMode};

use super::call::{Handle, check, output};
use super::capabilities::{Size, capabilities};
use super::compiler::Compiler;
use super::{memory, system};
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_driver::backend::CudaSource;
use crate::gpu_driver::interface::Kernel;
use crate::gpu_driver::sync::{Once, lock};
use crate::{Error, ErrorKind};

pub struct Card {
    pub ordinal: usize,
    pub capabilities: Capabilities,
    /// The primary context, which CUDA's run time and every library on it use too.
    pub context: Handle<sys::CUcontext>,
    /// It does not wait for the default stream, nor that for it.
    pub stream: Handle<sys::CUstream>,
    pub pool: Option<Handle<sys::CUmemoryPool>>,
    compiler: Compiler,
    /// By fingerprint. Each has a lock of its own, so that threads compile side by side.
    functions: Mutex<HashMap<[u64; 2], Slot>>,
}

type Slot = Arc<Mutex<Option<Function>>>;

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: Handle<sys::CUfunction>,
    pub shared_bytes: u32,
}

impl Card {
    /// Starts the card on first use. It lasts as long as the process.
    pub fn get(ordinal: usize) -> Result<&'static Self, Error> {
        static CARDS: OnceLock<Vec<Once<Card>>> = OnceLock::new();
        let system = system().map_err(|why| Error::new(ErrorKind::Device, why))?;
        let cards = CARDS.get_or_init(|| system.models.iter().map(|_| Once::default()).collect());
        let card = cards.get(ordinal).ok_or_else(|| {
            let message = format!("there is no cuda:{ordinal}; CUDA sees {} cards", cards.len());
            Error::new(ErrorKind::Device, message)
        })?;
        card.get(|| Self::start(ordinal, &system.models[ordinal], system.major))
    }

    fn start(ordinal: usize, model: &str, driver: i32) -> Result<Self, Error> {
        const ACTION: &str = "start the card";
        // SAFETY: the driver has started, and each call fills in its output.
        let (device, memory_bytes) = unsafe {
            let device = output(ACTION, |to| sys::cuDeviceGet(to, ordinal as i32))?;
            (device, output(ACTION, |to| sys::cuDeviceTotalMem_v2(to, device))?)
        };
        let attribute = |which: CUdevice_attribute| {
            // SAFETY: as above.
            unsafe { output(ACTION, |to| sys::cuDeviceGetAttribute(to, which, device)) }
        };
        let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let compiler = Compiler::find(model, architecture, driver)?;
        let size = Size {
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                as usize,
            memory_bytes,
        };
        // SAFETY: as above. The context is never released.
        let context = unsafe { output(ACTION, |to| sys::cuDevicePrimaryCtxRetain(to, device)) }?;
        let _entered = Entered::new(context)?.beside_captures();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: as above, and the context is current.
        let stream = unsafe { output(ACTION, |to| sys::cuStreamCreate(to, flags)) }?;
        let has_pools = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self {
            ordinal,
            capabilities: capabilities(compiler.architecture, size),
            context: Handle(context),
            stream: Handle(stream),
            pool: has_pools.then(|| memory::create_pool(device)).transpose()?.map(Handle),
            compiler,
            functions: Mutex::default(),
        })
    }

    pub fn enter(&self) -> Result<Entered, Error> {
        Entered::new(self.context.0)
    }

    /// Compiles and loads a kernel at its first launch on any stream. The context must be current.
    pub fn function(&self, kernel: &Kernel) -> Result<Function, Error> {
        let slot = lock(&self.functions).entry(kernel.fingerprint).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(function) = *slot {
            return Ok(function);
        }
        let function = self.load(kernel).map_err(|why| {
            let message = format!("kernel `{}` failed to compile: {why}", kernel.shader.name);
            Error::new(why.kind(), message)
        })?;
        Ok(*slot.insert(function))
    }

    fn load(&self, kernel: &Kernel) -> Result<Function, Error> {
        let source = CudaSource::of(&kernel.shader);
        let source = source.map_err(|why| Error::new(ErrorKind::Device, why))?;
        if let Some(explanation) = &kernel.explanation {
            eprintln!("{explanation}{}\n", source.kernel);
        }
        let entry = CString::new(source.entry.as_str()).expect("an entry is an identifier");
        let _entered = self.enter()?.beside_captures();
        let handle = self.compiler.with_image(&source.text(), |image| {
            const ACTION: &str = "load its code";
            // SAFETY: the image is whole, as NVRTC wrote it, and the module is never unloaded.
            unsafe {
                let module = output(ACTION, |to| sys::cuModuleLoadData(to, image.as_ptr().cast()))?;
                output(ACTION, |to| sys::cuModuleGetFunction(to, module, entry.as_ptr()))
            }
        })?;
        // A kernel has to ask for more than 48 KiB.
        let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = i32::try_from(source.shared_bytes).unwrap_or(i32::MAX);
        // SAFETY: the function was just loaded.
        let status = unsafe { sys::cuFuncSetAttribute(handle, most, bytes) };
        check(status, format_args!("give it {bytes} bytes of shared memory"))?;
        Ok(Function { handle: Handle(handle), shared_bytes: bytes as u32 })
    }
}

/// Makes a context current, and leaves the thread as it found it, since other libraries use it too.
pub struct Entered {
    is_pushed: bool,
    capture_mode: Option<CUstreamCaptureMode>,
}

impl Entered {
    fn new(context: sys::CUcontext) -> Result<Self, Error> {
        const ACTION: &str = "enter the card's context";
        // SAFETY: the call fills in its output.
        let is_pushed = unsafe { output(ACTION, |to| sys::cuCtxGetCurrent(to)) }? != context;
        if is_pushed {
            // SAFETY: a card's context is never released.
            check(unsafe { sys::cuCtxPushCurrent_v2(context) }, ACTION)?;
        }
        Ok(Self { is_pushed, capture_mode: None })
    }

    /// Allows allocating, loading and waiting, which would otherwise spoil any capture of a graph
    /// that is under way, on whatever stream. They must be no part of that graph.
    pub fn beside_captures(mut self) -> Self {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it swaps `mode` with this thread's.
        let status = unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        self.capture_mode = status.result().ok().map(|()| mode);
        self
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            // SAFETY: this restores the mode that the driver gave.
            unsafe { sys::cuThreadExchangeStreamCaptureMode(mode) };
        }
        if self.is_pushed {
            let mut popped = std::ptr::null_mut();
            // SAFETY: this thread pushed it, and guards are dropped in reverse order.
            unsafe { sys::cuCtxPopCurrent_v2(&raw mut popped) };
        }
    }
}
