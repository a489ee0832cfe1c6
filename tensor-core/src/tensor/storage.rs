//! Untyped allocations on the host and on devices.

use std::alloc::{self, Layout};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use crate::geometry::Geometry;
use crate::view::{Home, Raw};
use crate::{Device, Element, ElementType, Error, ErrorKind, gpu};

/// Of the storage that we allocate: two cache lines, and more than any vector needs.
pub(crate) const ALIGNMENT: usize = 128;

pub(crate) enum Storage {
    /// Dropping the owner frees the memory.
    Host {
        base: NonNull<u8>,
        read_only: bool,
        pinned: bool,
        _owner: Box<dyn Send + Sync>,
    },
    Device(gpu::Buffer),
}

// SAFETY: it holds plain numbers, which are reached only through views that keep invariant 4.
unsafe impl Send for Storage {}
// SAFETY: as for `Send`, by invariant 4.
unsafe impl Sync for Storage {}

// An owner is only ever dropped, so no panic can leave one half updated.
impl UnwindSafe for Storage {}
impl RefUnwindSafe for Storage {}

impl Storage {
    pub fn zeros(ty: ElementType, len: usize, device: &Device) -> Result<Self, Error> {
        if let Some(gpu) = device.gpu() {
            return Ok(Self::Device(gpu.zeros(ty, len)?));
        }
        let (base, allocation) = Allocation::zeroed(ty, len, ALIGNMENT)?;
        Ok(Self::lent(base, allocation, false))
    }

    /// Locks do not nest, so the storage shares no page with another allocation.
    pub fn pinned_zeros(ty: ElementType, len: usize) -> Result<Self, Error> {
        let (base, allocation) = Allocation::zeroed(ty, len, region::page::size())?;
        let bytes = len * ty.size();
        let lock = (bytes > 0).then(|| region::lock(base.as_ptr(), bytes)).transpose();
        let lock = lock.map_err(|cause| {
            let message = format!(
                "cannot pin {bytes} bytes for {len} `{ty}` elements: {cause}; the system limits \
                 locked memory (`ulimit -l`)"
            );
            Error::new(ErrorKind::Limit, message)
        })?;
        // A tuple drops in order, so the pages are unlocked before they are freed.
        Ok(Self::Host {
            base,
            read_only: false,
            pinned: true,
            _owner: Box::new((lock, allocation)),
        })
    }

    pub fn from_vec<T: Element>(mut elements: Vec<T>) -> Self {
        let base = NonNull::new(elements.as_mut_ptr().cast()).expect("a `Vec` is never null");
        Self::lent(base, elements, false)
    }

    /// Host memory at `base`, which `owner` keeps alive and in place.
    pub fn lent(base: NonNull<u8>, owner: impl Send + Sync + 'static, read_only: bool) -> Self {
        Self::Host { base, read_only, pinned: false, _owner: Box::new(owner) }
    }

    /// For its sole owner, which has this many elements.
    #[inline]
    pub fn set_reached(&mut self, elements: usize) {
        if let Self::Device(buffer) = self {
            buffer.set_reached(elements);
        }
    }

    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Host { read_only, .. } => *read_only,
            Self::Device(buffer) => buffer.is_read_only(),
        }
    }

    #[inline(always)]
    pub fn home(&self) -> Home<'_> {
        match self {
            Self::Host { pinned: false, .. } => Home::Host,
            Self::Host { pinned: true, .. } => Home::Pinned,
            Self::Device(buffer) => Home::Device(buffer),
        }
    }

    #[inline(always)]
    pub fn host_base(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Host { base, .. } => Some(*base),
            Self::Device(_) => None,
        }
    }

    #[inline(always)]
    pub fn raw<T, const R: usize>(&self, offset: usize, geometry: Geometry<R>) -> Raw<'_, T, R> {
        let base = self.host_base().map_or(NonNull::dangling(), NonNull::cast);
        Raw { home: self.home(), ..Raw::host(base, offset, geometry) }
    }
}

/// Memory from the global allocator.
struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it only frees its memory, which any thread may do once invariant 3 has let go of it.
unsafe impl Send for Allocation {}
// SAFETY: `&self` reaches no element, which keeps invariant 4.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Whole blocks of `alignment` bytes that hold `len` zeros, and the address of the first.
    fn zeroed(ty: ElementType, len: usize, alignment: usize) -> Result<(NonNull<u8>, Self), Error> {
        // Asked for a large alignment, the system allocator writes every page to zero it. With
        // padding instead, the pages come zeroed from the operating system when first touched.
        let layout = || {
            let blocks = len.checked_mul(ty.size())?.checked_next_multiple_of(alignment)?;
            Layout::array::<u8>(blocks.checked_add(alignment)?).ok()
        };
        let layout = layout().ok_or_else(|| out_of_memory(ty, len))?;
        // SAFETY: the padding makes the size more than zero. Zeroing gives invariant 3.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let start = start.ok_or_else(|| out_of_memory(ty, len))?;
        // SAFETY: the step is less than the padding, so the elements still fit: invariant 2.
        let base = unsafe { start.add(start.addr().get().wrapping_neg() % alignment) };
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(start, layout.size());
        Ok((base, Self { start, layout }))
    }
}

/// A kernel that streams through small pages spends much of its time on their translations.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().get().wrapping_neg() % HUGE_PAGE;
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range is inside the allocation (invariant 2). The advice changes no byte, and may be refused.
        unsafe { libc::madvise(start.as_ptr().add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `start` was allocated with this layout, and by invariant 3 no view outlives it.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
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
