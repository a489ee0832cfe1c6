//! The CUDA driver, on a card or under `scripts/with-cuda-emulator`.

mod cache;
mod dlpack;
mod failures;
mod foreign;
mod graphs;
mod search;

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr};
use tensor_core::prelude::*;

use crate::support::alone;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Not `eprintln!`, which the test harness would swallow.
fn say(notice: &str) {
    _ = writeln!(std::io::stderr(), "{notice}");
}

fn card() -> Option<Device> {
    let device = "cuda".parse().inspect_err(|why| {
        assert!(std::env::var_os("TENSOR_REQUIRE_CUDA").is_none(), "{why}");
        say("no CUDA device: a test did not run");
    });
    device.ok()
}

/// The folder of the emulator's libraries.
fn emulator() -> Option<String> {
    card()?;
    let folder = std::env::var("CUDA_EMULATOR");
    folder.inspect_err(|_| say("not on the CUDA emulator: a test did not run")).ok()
}

/// Runs `test` in a process of its own, with two emulated cards unless the variables say otherwise.
fn emulated(variables: &[(&str, &str)], test: impl FnOnce() -> Outcome) {
    if std::env::var_os("CUDA_EMULATOR").is_some() || emulator().is_some() {
        let variables = [&[("CUDA_VISIBLE_DEVICES", "0,1")], variables].concat();
        alone(&variables, || test().unwrap());
    }
}

/// One of the emulator's own functions.
///
/// # Safety
/// `F` must be its type.
unsafe fn control<F: Copy>(name: &str) -> F {
    // SAFETY: the caller promises the type, and the library stays loaded.
    unsafe {
        *Box::leak(Box::new(libloading::Library::new("libcuda.so.1").unwrap())).get(name).unwrap()
    }
}

/// How often this process has called one of the driver's or NVRTC's functions.
fn calls(name: &CStr) -> u64 {
    // SAFETY: this is the function's type, and it reads the string.
    unsafe { control::<extern "C" fn(*const c_char) -> u64>("cudaEmulatorCalls")(name.as_ptr()) }
}

/// Makes a call fail once with `code`, after it has succeeded `skip` times.
fn fail(name: &CStr, skip: u64, code: c_int) {
    type Fail = extern "C" fn(*const c_char, u64, c_int);
    // SAFETY: this is the function's type, and it reads the string.
    unsafe { control::<Fail>("cudaEmulatorFail")(name.as_ptr(), skip, code) }
}

fn live_bytes() -> u64 {
    // SAFETY: this is the function's type.
    unsafe { control::<extern "C" fn(c_int) -> u64>("cudaEmulatorLiveBytes")(0) }
}

/// Another library, with a stream of its own, and our device on that stream.
struct Owner {
    stream: Arc<CudaStream>,
    device: Device,
}

impl Owner {
    /// Runs `test` in a process of its own, since a capture forbids much to the threads around it.
    fn test(test: impl FnOnce(&Self) -> Outcome) {
        if card().is_some() {
            alone(&[], || test(&Self::new().unwrap()).unwrap());
        }
    }

    fn new() -> Outcome<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: each test uses its memory on one stream.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        std::mem::forget(stream.clone());
        // SAFETY: the stream is never destroyed.
        let device = unsafe { Device::from_cuda_stream(0, stream.cu_stream().cast()) }?;
        Ok(Self { stream, device })
    }

    fn pointer<T>(&self, memory: &CudaSlice<T>) -> u64 {
        memory.device_ptr(&self.stream).0
    }

    fn read<T: cudarc::driver::DeviceRepr>(&self, memory: &CudaSlice<T>) -> Outcome<Vec<T>> {
        let values = self.stream.clone_dtoh(memory)?;
        self.stream.synchronize()?;
        Ok(values)
    }

    /// Views `memory` from element `start` on.
    fn view<'a, T: Element, const R: usize>(
        &self,
        memory: &'a CudaSlice<T>,
        start: usize,
        (shape, strides): ([usize; R], [isize; R]),
    ) -> Outcome<Slice<'a, T, R>> {
        let origin = self.pointer(memory) + (start * size_of::<T>()) as u64;
        // SAFETY: the tests' views fit, and all work on the borrowed memory is on one stream.
        Ok(unsafe { Slice::from_cuda_ptr(&self.device, origin, shape, strides) }?)
    }

    fn view_mut<'a, T: Element, const R: usize>(
        &self,
        memory: &'a mut CudaSlice<T>,
        start: usize,
        (shape, strides): ([usize; R], [isize; R]),
    ) -> Outcome<SliceMut<'a, T, R>> {
        let origin = self.pointer(memory) + (start * size_of::<T>()) as u64;
        // SAFETY: as in `view`, and the borrow is exclusive.
        Ok(unsafe { SliceMut::from_cuda_ptr(&self.device, origin, shape, strides) }?)
    }
}

fn dense(len: usize) -> ([usize; 1], [isize; 1]) {
    ([len], [1])
}

#[track_caller]
fn assert_says<T>(outcome: Result<T, Error>, part: &str) {
    let message = outcome.err().expect("it should fail").to_string();
    assert!(message.contains(part), "`{part}` is missing from: {message}");
}
