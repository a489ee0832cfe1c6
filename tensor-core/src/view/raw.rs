//! What shared and exclusive views have in common: a place and a geometry, with no claim on them.

use std::ptr::NonNull;

use crate::Value;
use crate::geometry::Geometry;
use crate::gpu::{Binding, Buffer, Units};
use crate::{Device, Location};

/// The kind of memory that a view is in.
#[derive(Clone, Copy)]
pub(crate) enum Home<'a> {
    Host,
    Pinned,
    Device(&'a Buffer),
}

impl<'a> Home<'a> {
    #[inline(always)]
    pub fn buffer(self) -> Option<&'a Buffer> {
        if let Self::Device(buffer) = self { Some(buffer) } else { None }
    }

    #[inline]
    pub fn device(self) -> Device {
        self.buffer().map(Buffer::gpu).map_or(Device::cpu(), Device::from_gpu)
    }

    #[inline]
    pub fn location(self) -> Location {
        match self {
            Self::Host => Location::Host,
            Self::Pinned => Location::Pinned,
            Self::Device(_) => Location::Device,
        }
    }

    pub fn clear_error(self) {
        if let Self::Device(buffer) = self {
            buffer.clear_error();
        }
    }
}

/// It keeps invariants 1 and 2. The view that holds it answers for the others.
pub(crate) struct Raw<'a, T, const R: usize> {
    pub home: Home<'a>,
    pub origin: *mut T,
    /// Of the origin from the allocation's base, in elements.
    pub offset: usize,
    pub geometry: Geometry<R>,
}

impl<T, const R: usize> Clone for Raw<'_, T, R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize> Copy for Raw<'_, T, R> {}

impl<'a, T, const R: usize> Raw<'a, T, R> {
    #[inline(always)]
    pub fn host(base: NonNull<T>, offset: usize, geometry: Geometry<R>) -> Self {
        Self { home: Home::Host, origin: base.as_ptr().wrapping_add(offset), offset, geometry }
    }

    /// `None` on the host.
    pub fn units(&self) -> Option<Units<'_>>
    where
        T: Value,
    {
        let Geometry { shape, strides } = &self.geometry;
        let elements = Binding { buffer: self.home.buffer()?, offset: self.offset, shape, strides };
        Some(Units::new(elements, T::__PACKING))
    }

    /// `None` on the host.
    #[cfg(any(
        feature = "cuda",
        feature = "wgpu",
        all(feature = "hip", feature = "unstable-cube")
    ))]
    pub fn binding(&self) -> Option<Binding<'_>>
    where
        T: crate::Element,
    {
        let Geometry { shape, strides } = &self.geometry;
        Some(Binding { buffer: self.home.buffer()?, offset: self.offset, shape, strides })
    }

    /// Another geometry, with its origin `distance` elements on. An empty view keeps the old
    /// origin, since the new one may lie outside the allocation.
    #[inline(always)]
    pub fn moved<const Q: usize>(self, distance: isize, geometry: Geometry<Q>) -> Raw<'a, T, Q> {
        let distance = if geometry.axes().is_empty() { 0 } else { distance };
        Raw {
            home: self.home,
            origin: self.origin.wrapping_offset(distance),
            offset: self.offset.wrapping_add_signed(distance),
            geometry,
        }
    }

    /// The origin, for code that is about to use elements. Panics on device memory.
    #[inline(always)]
    #[track_caller]
    pub fn host_origin(self) -> *mut T {
        if let Home::Device(buffer) = self.home {
            not_on_host(buffer);
        }
        self.origin
    }

    /// The address of an element, if `index` is in bounds. Panics on device memory.
    #[inline(always)]
    #[track_caller]
    pub fn find(self, index: [usize; R]) -> Option<*mut T> {
        let origin = self.host_origin();
        // SAFETY: by invariant 2, an index in bounds stays inside the allocation.
        self.geometry
            .contains(index)
            .then(|| unsafe { origin.offset(self.geometry.distance(index)) })
    }

    /// The address of an element. Panics out of bounds and on device memory.
    #[inline(always)]
    #[track_caller]
    pub fn element(self, index: [usize; R]) -> *mut T {
        match self.find(index) {
            Some(element) => element,
            // Rebuilding the arrays here keeps the originals in registers on the hot path.
            None => out_of_bounds::<usize, R>(
                std::array::from_fn(|axis| index[axis]),
                std::array::from_fn(|axis| self.geometry.shape[axis]),
            ),
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn out_of_bounds<C: std::fmt::Debug, const R: usize>(
    index: [C; R],
    shape: [usize; R],
) -> ! {
    panic!("index {index:?} is out of bounds for shape {shape:?}")
}

#[cold]
#[inline(never)]
#[track_caller]
fn not_on_host(buffer: &Buffer) -> ! {
    panic!(
        "these elements are on {}: copy them to the host first, with `to(&Device::cpu())`",
        Home::Device(buffer).device()
    )
}
