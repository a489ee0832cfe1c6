//! Streams and memory that another library owns.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::sys::{self, CUpointer_attribute::*};

use super::call::{Handle, check, output};
use super::card::Card;
use super::stream::Stream;
use super::system;
use crate::gpu_driver::interface::Adapter;
use crate::{Error, ErrorKind};

/// `CU_STREAM_LEGACY`, another name for null.
const LEGACY: usize = 1;
/// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
const PER_THREAD: usize = 2;

/// A stream in a card's primary context.
pub struct ForeignStream {
    card: &'static Card,
    handle: Handle<sys::CUstream>,
}

impl ForeignStream {
    /// `None` if it is our own stream on that card.
    ///
    /// # Safety
    /// `stream` must be live whenever this or a driver that it starts is used.
    pub unsafe fn new(ordinal: usize, stream: *mut c_void) -> Result<Option<Self>, Error> {
        let refuse = |why| Err(Error::new(ErrorKind::Device, why));
        let stream = if stream.addr() == LEGACY { std::ptr::null_mut() } else { stream };
        let (card, handle) = (Card::get(ordinal)?, Handle(stream.cast()));
        if stream.addr() == PER_THREAD {
            return refuse(
                "a device's work has one order, so it cannot use the per-thread stream".into(),
            );
        }
        if handle.0 == card.stream.0 {
            return Ok(None);
        }
        let _entered = card.enter()?;
        // SAFETY: the caller promises a live stream, and the call fills in its output.
        let context = unsafe { output("use that stream", |to| sys::cuStreamGetCtx(handle.0, to)) }?;
        if context != card.context.0 {
            return refuse(format!(
                "stream {stream:p} is not in the primary context of cuda:{ordinal}"
            ));
        }
        Ok(Some(Self { card, handle }))
    }

    /// The same for both names of the default stream.
    pub fn address(&self) -> usize {
        self.handle.0.addr()
    }

    pub fn adapter(self) -> Adapter {
        let Self { card, handle } = self;
        let model = system().map_or("", |it| &it.models[card.ordinal]);
        Adapter {
            backend: "cuda",
            name: format!("{model} (cuda:{}, stream {:p})", card.ordinal, handle.0),
            is_software: false,
            start: Box::new(move || Ok(Box::new(Stream::new(card, handle)))),
        }
    }
}

impl Stream {
    /// Waits for every stream of its card.
    pub fn wait_for_card(&self) -> Result<(), Error> {
        const ACTION: &str = "wait for the card";
        let _entered = self.enter_to_wait(ACTION)?;
        // SAFETY: it only waits.
        check(unsafe { sys::cuCtxSynchronize() }, ACTION)
    }

    /// Catches a host pointer, or one of another card, which would spoil the whole context.
    pub fn check_reaches(&self, bytes: Range<usize>) -> Result<(), Error> {
        let _entered = self.card.enter()?;
        // What a graph allocates has no memory behind it yet.
        if bytes.is_empty() || self.is_capturing() {
            return Ok(());
        }
        for address in [bytes.start, bytes.end - 1] {
            let ask = |attribute| {
                // Some of these attributes are written as one byte, and none as more than eight.
                let mut value = 0u64;
                // SAFETY: the driver takes any address, and `value` has room for the answer.
                let status = unsafe {
                    sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address as u64)
                };
                status.result().ok().map(|()| value)
            };
            let is_on_a_card = |kind| kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u64;
            let ours = self.card.ordinal as u64;
            let why = match (
                ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE),
                ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL),
            ) {
                (None | Some(0), _) => "is not in memory that CUDA has allocated".into(),
                (Some(kind), Some(card))
                    if is_on_a_card(kind)
                        && card != ours
                        && ask(CU_POINTER_ATTRIBUTE_IS_MANAGED) == Some(0) =>
                {
                    format!("is on cuda:{card}")
                }
                _ => continue,
            };
            let message = format!("cannot view {bytes:#x?} on cuda:{ours}: {address:#x} {why}");
            return Err(Error::new(ErrorKind::Device, message));
        }
        Ok(())
    }
}
