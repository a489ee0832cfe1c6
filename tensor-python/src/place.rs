//! Where a call runs: on the host, or on a stream of a CUDA card.

use std::ffi::c_void;
use std::fmt;

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, StreamArg};
use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::prelude::*;
use tensor_core::{Device, DynTensor, Error, Spec};

use crate::errors::Subject;
use crate::source;

/// CUDA's two other names for a stream: the default one, and one that differs between threads.
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Host,
    Cuda(i32),
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the CPU"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

impl Memory {
    pub fn of(subject: Subject, DLDevice { device_type, device_id }: DLDevice) -> PyResult<Self> {
        let other = match device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => {
                return Ok(Self::Host);
            }
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED if cfg!(feature = "cuda") => {
                return Ok(Self::Cuda(device_id));
            }
            DLDeviceType::CUDA => "CUDA, which this module was built without".into(),
            DLDeviceType::METAL => "Metal".into(),
            DLDeviceType::ROCM => "ROCm".into(),
            DLDeviceType(code) => format!("a device of DLPack's type {code}"),
        };
        let problem = format_args!("must be on the CPU or on a CUDA device, but is on {other}");
        Err(subject.error::<PyNotImplementedError>(problem))
    }
}

/// The first array of a call decides it.
pub struct Place {
    first: Option<&'static str>,
    pub memory: Memory,
    stream: usize,
    /// Whether some array's library works on another stream, or does not say on which.
    must_wait: bool,
}

impl Place {
    pub fn new() -> Self {
        Self { first: None, memory: Memory::Host, stream: 0, must_wait: false }
    }

    pub fn admit(
        &mut self,
        subject: Subject,
        array: &Bound<'_, PyAny>,
        memory: Memory,
    ) -> PyResult<()> {
        if let Some(first) = self.first.filter(|_| memory != self.memory) {
            let problem =
                format_args!("must be on {}, as `{first}` is, but is on {memory}", self.memory);
            return Err(subject.error::<PyValueError>(problem));
        }
        if let Memory::Cuda(index) = memory {
            let own = current_stream(array, index)?;
            if self.first.is_none() {
                self.stream = own.unwrap_or(0);
            }
            self.must_wait |= own != Some(self.stream);
        }
        self.first.get_or_insert(subject.name);
        self.memory = memory;
        Ok(())
    }

    pub fn device(&self) -> Result<Device, Error> {
        // SAFETY: the stream is the default one, or is current in a library and so outlives the call,
        // which keeps no tensor on it.
        unsafe { device_on(self.memory, self.stream) }
    }

    /// Memory that outlives the call, and so is on a stream that is never destroyed.
    pub fn zeros(&mut self, spec: Spec) -> Result<DynTensor, Error> {
        // SAFETY: it is the default stream.
        let device = unsafe { device_on(self.memory, 0) }?;
        self.must_wait = true;
        DynTensor::zeros(spec, &device).and_then(|zeros| device.sync().map(|()| zeros))
    }

    /// As `__dlpack__` takes it.
    pub fn stream_argument(&self) -> Option<usize> {
        (self.memory != Memory::Host).then_some(self.stream.max(LEGACY))
    }

    /// Gives a kernel's fault. Afterwards the arrays' owners may use or free them.
    pub fn finish(&self, device: &Device) -> Result<(), Error> {
        if self.must_wait { device.sync() } else { device.__take_fault() }
    }
}

// SAFETY: the stream is one that `device` may use, for the reason given there.
unsafe impl DlpackStream for Place {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        let given = self.stream_argument().map(std::ptr::without_provenance_mut);
        Ok(given.map_or_else(stream::none, stream::cuda))
    }

    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        Ok(self.memory == Memory::Host || usable(producer.addr()) == Some(self.stream))
    }
}

/// # Safety
/// As for `Device::from_cuda_stream`.
unsafe fn device_on(memory: Memory, _stream: usize) -> Result<Device, Error> {
    match memory {
        Memory::Host => Ok(Device::cpu()),
        #[cfg(feature = "cuda")]
        Memory::Cuda(index) => {
            refuse_in_fork()?;
            let stream = std::ptr::without_provenance_mut(_stream);
            // SAFETY: the caller makes the same promises.
            unsafe { Device::from_cuda_stream(index as usize, stream) }
        }
        #[cfg(not(feature = "cuda"))]
        Memory::Cuda(_) => unreachable!("`Memory::of` refuses it"),
    }
}

fn current_stream(array: &Bound<'_, PyAny>, index: i32) -> PyResult<Option<usize>> {
    let told = ExchangeApi::from_object(array.as_borrowed())?
        .and_then(|api| api.with_tensor_view_no_sync(array.as_borrowed(), |_, it| it.addr()).ok());
    let stream = match told {
        Some(stream) => Some(stream),
        None => {
            source::arrays(array.py()).call_method1("current_stream", (array, index))?.extract()?
        }
    };
    Ok(stream.and_then(usable))
}

fn usable(stream: usize) -> Option<usize> {
    (stream != PER_THREAD).then_some(if stream == LEGACY { 0 } else { stream })
}

/// The driver would fail too, but only past locks that a lost thread may hold.
#[cfg(feature = "cuda")]
fn refuse_in_fork() -> Result<(), Error> {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    static USER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if USER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|user| user != process) {
        let message = "CUDA cannot be used in a fork of a process that has used it; start the process with `spawn`";
        return Err(Error::new(tensor_core::ErrorKind::Device, message));
    }
    Ok(())
}
