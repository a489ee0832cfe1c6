//! Untyped allocations on the host and on devices.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::geometry::Geometry;
use crate::view::{Home, Raw};
use crate::{Device, Element, ElementType, Error, ErrorKind, gpu};

/// Of the storage that we allocate: two cache lines, and more than any vector needs.
pub(crate) const ALIGNMENT: usize = 128;

pub(crate) enum Storage {
    Host { base: NonNull<u8>, _owner: Allocation },
    Device(gpu::Buffer),
}

// SAFETY: it holds plain numbers, which are reached only through views that keep invariant 4.
unsafe impl Send for Storage {}
// SAFETY: as for `Send`.
unsafe impl Sync for Storage {}

impl Storage {
    pub fn zeros(ty: ElementType, len: usize, device: &Device) -> Result<Self, Error> {
        if let Some(gpu) = device.gpu() {
            return Ok(Self::Device(gpu.zeros(ty, len)?));
        }
        // Asked for a large alignment, the system allocator writes every page to zero it. With
        // padding instead, the pages come zeroed from the operating system when first touched.
        let bytes = len.checked_mul(ty.size()).and_then(|bytes| bytes.checked_add(ALIGNMENT));
        let layout = bytes.and_then(|bytes| Layout::array::<u8>(bytes).ok());
        let layout = layout.ok_or_else(|| out_of_memory(ty, len))?;
        // SAFETY: the padding makes the size more than zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let start = start.ok_or_else(|| out_of_memory(ty, len))?;
        // SAFETY: the step is less than the padding.
        let base = unsafe { start.add(start.addr().get().wrapping_neg() % ALIGNMENT) };
        Ok(Self::Host { base, _owner: Allocation { start, layout } })
    }

    pub fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let layout = Layout::array::<T>(elements.capacity()).expect("a `Vec` has this layout");
        let start = NonNull::new(elements.as_mut_ptr().cast()).expect("a `Vec` is never null");
        Self::Host { base: start, _owner: Allocation { start, layout } }
    }

    #[inline(always)]
    pub fn raw<T, const R: usize>(&self, offset: usize, geometry: Geometry<R>) -> Raw<'_, T, R> {
        match self {
            Self::Host { base, .. } => Raw::host(base.cast(), offset, geometry),
            Self::Device(buffer) => {
                Raw { home: Home::Device(buffer), origin: std::ptr::null_mut(), offset, geometry }
            }
        }
    }
}

/// Memory from the global allocator, unless the size is zero.
pub(crate) struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: `start` was allocated with this layout, and by invariant 3 no view outlives it.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

/// An empty vector with room for `len` elements. `Vec::with_capacity` would abort on failure.
pub(crate) fn try_with_capacity<T: Element>(len: usize) -> Result<Vec<T>, Error> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(len).map_err(|_| out_of_memory(T::TYPE, len))?;
    Ok(elements)
}

fn out_of_memory(ty: ElementType, len: usize) -> Error {
    let bytes = len as u128 * ty.size() as u128;
    let message = format!("cannot allocate {bytes} bytes on the host for {len} `{ty}` elements");
    Error::new(ErrorKind::Limit, message)
}
