//! Host memory, whose lack is an error and not an abort. The invariants are those of `view`.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::{ElementType, Error, ErrorKind, Value};

/// Of the storage that we allocate: two cache lines, and more than any vector needs.
pub const ALIGNMENT: usize = 128;

/// Memory from the global allocator.
pub struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it only frees its memory, which any thread may do once invariant 3 has let go of it.
unsafe impl Send for Allocation {}
// SAFETY: `&self` reaches no element, which keeps invariant 4.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Whole blocks of `alignment` bytes that hold `len` zeros, and the address of the first.
    pub fn zeroed(
        ty: ElementType,
        len: usize,
        alignment: usize,
    ) -> Result<(NonNull<u8>, Self), Error> {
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
pub fn try_with_capacity<T: Value>(len: usize) -> Result<Vec<T>, Error> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(len).map_err(|_| {
        let packing = T::__PACKING;
        out_of_memory(packing.unit(), len.saturating_mul(packing.units()))
    })?;
    Ok(elements)
}

fn out_of_memory(ty: ElementType, len: usize) -> Error {
    let bytes = len as u128 * ty.size() as u128;
    let message = format!("cannot allocate {bytes} bytes on the host for {len} `{ty}` elements");
    Error::new(ErrorKind::Limit, message)
}
