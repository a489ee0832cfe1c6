//! Untyped allocations on the host and on devices.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use crate::allocation::{ALIGNMENT, Allocation};
use crate::element::zeroed;
use crate::geometry::Geometry;
use crate::view::{Home, Raw};
use crate::{Device, ElementType, Error, ErrorKind, Value, gpu};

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
            let (unit, count) = ty.units();
            return Ok(Self::Device(gpu.zeros(unit, len.saturating_mul(count))?));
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

    /// `len` zeros. `bytes` allocates zero bytes for that many numbers, on the host unless `is_packed`.
    pub fn zero_values<T: Value>(
        len: usize,
        is_packed: bool,
        bytes: impl FnOnce(ElementType, usize) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a tensor aligns to at most 128 bytes") };
        let packing = T::__PACKING;
        if is_packed || packing.is_verbatim {
            return bytes(packing.unit(), len.saturating_mul(packing.units()));
        }
        let storage = bytes(ElementType::U8, len.saturating_mul(size_of::<T>()))?;
        let base = storage.host_base().expect("it is on the host").cast::<T>();
        // SAFETY: the storage is aligned, this long, and not yet part of a tensor.
        (0..len).for_each(|at| unsafe { base.add(at).write(zeroed()) });
        Ok(storage)
    }

    pub fn from_vec<T: Value>(mut elements: Vec<T>) -> Self {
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
