//! CUDA streams and memory.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::element::ElementType;
use crate::gpu::buffer::Kind;
use crate::gpu::{Binding, Buffer, Gpu};
use crate::gpu_driver::cuda::{ForeignStream, Memory, Owner, Release, Stream};
use crate::gpu_driver::sync::lock;
use crate::{Error, ErrorKind};

impl Gpu {
    /// # Safety
    /// `stream` must be live whenever the device or anything on it is used.
    pub unsafe fn on_cuda_stream(ordinal: usize, stream: *mut c_void) -> Result<Self, Error> {
        static MADE: Mutex<BTreeMap<(usize, usize), Gpu>> = Mutex::new(BTreeMap::new());
        // SAFETY: the caller promises a live stream.
        let Some(stream) = (unsafe { ForeignStream::new(ordinal, stream) })? else {
            return Ok(Self::found("cuda")?[ordinal]);
        };
        let key = (ordinal, stream.address());
        Ok(*lock(&MADE).entry(key).or_insert_with(|| Self::new(stream.adapter())))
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
        self.stream()?.wait_for_card()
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
