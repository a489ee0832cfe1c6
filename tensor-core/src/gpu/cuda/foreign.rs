//! Streams and memory that another library owns, and lending it ours.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUpointer_attribute::*};

use super::call::{Handle, check, output};
use super::card::Card;
use super::memory::{Memory, Owner, Release};
use super::stream::Stream;
use super::system;
use crate::element::ElementType;
use crate::gpu::buffer::Kind;
use crate::gpu::device::{Adapter, lock};
use crate::gpu::{Binding, Buffer, Gpu};
use crate::{Error, ErrorKind};

/// `CU_STREAM_LEGACY`, another name for null.
const LEGACY: usize = 1;
/// `CU_STREAM_PER_THREAD`, which is another stream on each thread.
const PER_THREAD: usize = 2;

impl Gpu {
    /// # Safety
    /// `stream` must be live whenever the device or anything on it is used.
    pub unsafe fn on_cuda_stream(ordinal: usize, stream: *mut c_void) -> Result<Self, Error> {
        static MADE: Mutex<BTreeMap<(usize, usize), Gpu>> = Mutex::new(BTreeMap::new());
        let refuse = |why| Err(Error::new(ErrorKind::Device, why));
        let stream = if stream.addr() == LEGACY { std::ptr::null_mut() } else { stream };
        let (card, handle) = (Card::get(ordinal)?, Handle(stream.cast()));
        if stream.addr() == PER_THREAD {
            return refuse(
                "a device's work has one order, so it cannot use the per-thread stream".into(),
            );
        }
        if handle.0 == card.stream.0 {
            return Ok(Self::found("cuda")?[ordinal]);
        }
        let _entered = card.enter()?;
        // SAFETY: the caller promises a live stream, and the call fills in its output.
        let context = unsafe { output("use that stream", |to| sys::cuStreamGetCtx(handle.0, to)) }?;
        if context != card.context.0 {
            return refuse(format!(
                "stream {stream:p} is not in the primary context of cuda:{ordinal}"
            ));
        }
        let make = || {
            let model = system().map_or("", |it| &it.models[ordinal]);
            Self::new(Adapter {
                backend: "cuda",
                name: format!("{model} (cuda:{ordinal}, stream {stream:p})"),
                is_software: false,
                start: Box::new(move || Ok(Box::new(Stream::new(card, handle)))),
            })
        };
        Ok(*lock(&MADE).entry((ordinal, stream.addr())).or_insert_with(make))
    }

    fn stream(self) -> Result<&'static Arc<Stream>, Error> {
        let driver: &dyn Any = &*self.context()?.driver;
        driver
            .downcast_ref()
            .ok_or_else(|| Error::new(ErrorKind::Device, format!("{self} is not a CUDA device")))
    }

    pub fn cuda_stream(self) -> Option<*mut c_void> {
        Some(self.stream().ok()?.handle.0.cast())
    }

    pub fn cuda_ordinal(self) -> Option<usize> {
        Some(self.stream().ok()?.card.ordinal)
    }

    /// The buffer for views of `bytes`, an interval of addresses, whose owner outlives them.
    pub fn borrow_cuda(
        self,
        ty: ElementType,
        bytes: Range<usize>,
    ) -> Result<&'static Buffer, Error> {
        self.stream()?.check_reaches(bytes)?;
        let buffer = |ty| self.foreign(ty, usize::MAX / 8, Kind::Borrowed, Memory::new(0, None));
        let mut buffers = lock(&self.context()?.borrowed_buffers);
        Ok(*buffers.entry(ty).or_insert_with(|| Box::leak(Box::new(buffer(ty)))))
    }

    /// A buffer for `bytes`, an interval of addresses, that drops `owner` after our last use of it.
    pub fn adopt_cuda(
        self,
        ty: ElementType,
        bytes: Range<usize>,
        owner: Owner,
        is_read_only: bool,
    ) -> Result<Buffer, Error> {
        let stream = self.stream()?;
        stream.check_reaches(bytes.clone())?;
        let memory = Memory::new(0, Some((stream.clone(), Release::Owner(owner))));
        Ok(self.foreign(ty, bytes.len() / ty.size(), Kind::Adopted { is_read_only }, memory))
    }

    fn foreign(self, ty: ElementType, len: usize, kind: Kind, memory: Memory) -> Buffer {
        Buffer::new(self, (ty, len), kind, Box::new(memory))
    }

    /// Waits for every stream of the card, since a foreign tensor does not say which one wrote it.
    pub fn wait_for_card(self) -> Result<(), Error> {
        const ACTION: &str = "wait for the card";
        let _entered = self.stream()?.enter_to_wait(ACTION)?;
        // SAFETY: it only waits.
        check(unsafe { sys::cuCtxSynchronize() }, ACTION)
    }
}

impl Binding<'_> {
    /// Of index `[0, 0, ..]`, on a CUDA device.
    pub fn cuda_address(&self) -> Option<u64> {
        let memory = self.buffer.allocation.downcast_ref::<Memory>()?;
        Some(memory.address + (self.offset * self.buffer.ty.size()) as u64)
    }

    /// Waits until the elements are written, and from then on takes any stream to be using them.
    #[cfg_attr(not(feature = "dlpack"), expect(dead_code))]
    pub fn lend_cuda(&self) -> Result<(), Error> {
        let context = self.buffer.gpu().context()?;
        context.driver.sync()?;
        self.taint().check(context)?;
        context.log.check_strays(context)?;
        // Adopted memory goes back to a library that is as free to lend it as we are.
        if self.buffer.kind == Kind::Owned {
            Memory::of(&self.buffer.allocation).lend();
        }
        Ok(())
    }
}

impl Stream {
    /// Catches a host pointer, or one of another card, which would spoil the whole context.
    fn check_reaches(&self, bytes: Range<usize>) -> Result<(), Error> {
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
