//! A device is one stream of one card.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cudarc::driver::{result, sys};

use super::call::{Handle, check, output};
use super::card::{Card, Entered};
use super::memory::{Leftover, Memory};
use crate::allocation::try_with_capacity;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_driver::interface::{Allocation, Arguments, Driver, Kernel, not_in_capture};
use crate::{Error, ErrorKind};

pub struct Stream {
    pub card: &'static Card,
    pub handle: Handle<sys::CUstream>,
    pub leftovers: Mutex<Vec<Leftover>>,
}

impl Stream {
    pub fn own(card: &'static Card) -> Arc<Self> {
        Self::new(card, card.stream)
    }

    pub fn new(card: &'static Card, handle: Handle<sys::CUstream>) -> Arc<Self> {
        Arc::new(Self { card, handle, leftovers: Mutex::default() })
    }

    /// The context must be current. If the driver cannot tell, the next call will say why.
    pub fn is_capturing(&self) -> bool {
        use sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as NONE;
        let mut capture = NONE;
        // SAFETY: the stream is live.
        let status = unsafe { sys::cuStreamIsCapturing(self.handle.0, &raw mut capture) };
        // The default stream says this while a stream that it waits for is being captured.
        capture != NONE || status == sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
    }

    /// Using a graph's memory outside it would crash the context, which must be current.
    pub fn check_exists(&self, memory: &Memory) -> Result<(), Error> {
        if memory.is_in_graph() && !self.is_capturing() {
            let message =
                "a tensor that was made during a capture has no memory after it; make it before";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }

    /// The context must be current, and the stream in no capture.
    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: the stream is live.
        check(unsafe { sys::cuStreamSynchronize(self.handle.0) }, "finish the device's work")
    }

    /// Refuses before the driver would, since its refusal spoils the capture.
    pub fn enter_to_wait(&self, action: &str) -> Result<Entered, Error> {
        let entered = self.card.enter()?.beside_captures();
        if self.is_capturing() { Err(not_in_capture(action)) } else { Ok(entered) }
    }

    /// # Safety
    /// `to` must be valid for writing `bytes`.
    unsafe fn download(
        &self,
        (from, start): (&Allocation, usize),
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        const ACTION: &str = "read from the device";
        let _entered = self.enter_to_wait(ACTION)?;
        self.check_exists(Memory::of(from))?;
        let from = Memory::of(from).address + start as u64;
        // SAFETY: the caller promises the room, and the copy is waited for even if it fails.
        let status = unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.handle.0) };
        self.wait().and(check(status, ACTION))
    }

    /// The context must be current.
    fn mark(&self) -> Result<Event, Error> {
        // SAFETY: the call fills in its output.
        let event = Event(unsafe { output(TIMING, |to| sys::cuEventCreate(to, 0)) }?);
        // SAFETY: both are live.
        check(unsafe { sys::cuEventRecord(event.0, self.handle.0) }, TIMING)?;
        Ok(event)
    }
}

const TIMING: &str = "time the device's work";

struct Event(sys::CUevent);

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is ours, and may be destroyed before it has happened.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

impl Driver for Arc<Stream> {
    fn capabilities(&self) -> Capabilities {
        self.card.capabilities.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Error> {
        let _entered = self.card.enter()?.beside_captures();
        Ok(Box::new(self.take(bytes)?))
    }

    fn zeroed(&self, bytes: usize) -> Result<Allocation, Error> {
        let _entered = self.card.enter()?.beside_captures();
        let memory = self.take(bytes)?;
        // SAFETY: the memory has these bytes.
        let status = unsafe { sys::cuMemsetD8Async(memory.address, 0, bytes, self.handle.0) };
        check(status, "clear device memory")?;
        Ok(Box::new(memory))
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation, Error> {
        const ACTION: &str = "copy to the device";
        let _entered = self.enter_to_wait(ACTION)?;
        let (memory, from) = (self.take(bytes.len())?, bytes.as_ptr().cast());
        // SAFETY: the memory has these bytes. A source that CUDA has pinned is read after the call
        // returns, so the copy is waited for.
        let status =
            unsafe { sys::cuMemcpyHtoDAsync_v2(memory.address, from, bytes.len(), self.handle.0) };
        self.wait().and(check(status, ACTION))?;
        Ok(Box::new(memory))
    }

    fn read(
        &self,
        from: &Allocation,
        range: Range<usize>,
        take: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let mut bytes = try_with_capacity::<u8>(range.len())?;
        // SAFETY: the vector has the room, and a copy that succeeds fills it.
        unsafe {
            self.download((from, range.start), bytes.as_mut_ptr(), range.len())?;
            bytes.set_len(range.len());
        }
        take(&bytes);
        Ok(())
    }

    fn read_into(&self, from: &Allocation, start: usize, out: &mut [u8]) -> Result<(), Error> {
        // SAFETY: `out` is ours to write.
        unsafe { self.download((from, start), out.as_mut_ptr(), out.len()) }
    }

    unsafe fn launch(&self, kernel: &Arc<Kernel>, arguments: &Arguments<'_>) -> Result<(), Error> {
        let _entered = self.card.enter()?;
        // SAFETY: the caller promises that every access is in bounds.
        unsafe { self.start(kernel, arguments) }
    }

    fn sync(&self) -> Result<(), Error> {
        let _entered = self.enter_to_wait("wait for the device")?;
        self.release_leftovers(|_| true);
        self.wait()
    }

    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration, Error> {
        let start = self.enter_to_wait(TIMING).and_then(|_entered| self.mark())?;
        work();
        let _entered = self.enter_to_wait(TIMING)?;
        let end = self.mark()?;
        self.wait()?;
        // SAFETY: both events have happened.
        let elapsed = unsafe { result::event::elapsed(start.0, end.0) };
        let milliseconds = elapsed.or_else(|error| check(error.0, TIMING).map(|()| 0.0))?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }

    fn is_capturing(&self) -> bool {
        self.card.enter().is_ok_and(|_entered| Stream::is_capturing(self))
    }

    fn lasting_zeros(&self, bytes: usize) -> Result<Allocation, Error> {
        const ACTION: &str = "allocate a graph's record of faults";
        let _entered = self.card.enter()?.beside_captures();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: each call fills in its output. The stream is new, and so in no capture.
        unsafe {
            let address = output(ACTION, |to| sys::cuMemAlloc_v2(to, bytes))?;
            let aside = output(ACTION, |to| sys::cuStreamCreate(to, flags))?;
            let cleared = check(sys::cuMemsetD8Async(address, 0, bytes, aside), ACTION)
                .and_then(|()| check(sys::cuStreamSynchronize(aside), ACTION));
            sys::cuStreamDestroy_v2(aside);
            cleared.map(|()| Box::new(Memory::new(address, None)) as Allocation)
        }
    }

    fn window(&self, address: usize) -> Option<Allocation> {
        Some(Box::new(Memory::new(address as u64, None)))
    }
}
