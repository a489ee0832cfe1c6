//! Where a view's elements lie in their allocation.

use std::fmt;
use std::ops::Range;

use super::{Home, Raw, Slice, SliceMut};
use crate::Value;
use crate::allocation::ALIGNMENT;
use crate::geometry::Axes;

/// The bytes from a view's lowest element to the end of its highest, gaps included.
#[derive(Clone)]
pub struct Region<'a> {
    home: Home<'a>,
    /// The address of the allocation on the host, and 0 on a device.
    base: usize,
    bytes: Range<usize>,
}

impl Region<'_> {
    /// The interval, counted from the base of the allocation. It is empty for an empty view.
    #[must_use]
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// Whether the two share a byte. Views that interleave, such as the even and the odd columns of
    /// a matrix, share no element, but their regions overlap.
    #[must_use]
    pub fn overlaps(&self, other: &Region<'_>) -> bool {
        let is_comparable = match (self.home.buffer(), other.home.buffer()) {
            (Some(ours), Some(theirs)) => ours.shares_addresses(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        let start = (self.base + self.bytes.start).max(other.base + other.bytes.start);
        let end = (self.base + self.bytes.end).min(other.base + other.bytes.end);
        is_comparable && start < end
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} on {}", self.bytes, self.home.device())
    }
}

/// A view's place, with the element type reduced to its size.
pub(crate) struct Placement<'a> {
    home: Home<'a>,
    base: usize,
    offset: usize,
    element_size: usize,
}

impl<'a> Placement<'a> {
    /// `base` is ignored on a device.
    #[inline]
    pub fn new(home: Home<'a>, base: usize, offset: usize, element_size: usize) -> Self {
        Self { home, base: if home.buffer().is_some() { 0 } else { base }, offset, element_size }
    }

    #[inline]
    pub fn region(self, axes: Axes<'_>) -> Region<'a> {
        let byte = |distance| (self.offset as i128 + distance) as usize * self.element_size;
        let Range { start, end } = axes.reach();
        Region { home: self.home, base: self.base, bytes: byte(start)..byte(end) }
    }

    #[inline]
    pub fn is_aligned(&self, bytes: usize) -> bool {
        bytes > 0 && (self.base + self.offset * self.element_size).is_multiple_of(bytes)
    }
}

impl<'a, T, const R: usize> Raw<'a, T, R> {
    #[inline]
    pub(crate) fn placement(self) -> Placement<'a> {
        let base = self.origin.wrapping_sub(self.offset).addr();
        Placement::new(self.home, base, self.offset, size_of::<T>())
    }

    pub(crate) fn vector_size(self) -> usize {
        let (shape, strides) = (self.geometry.shape, self.geometry.strides);
        let Some(last) = R.checked_sub(1) else { return 1 };
        if strides[last] != 1 || self.geometry.axes().is_empty() {
            return 1;
        }
        let fits = |width: &usize| {
            let keeps_step = |axis: usize| strides[axis].unsigned_abs().is_multiple_of(*width);
            shape[last].is_multiple_of(*width)
                && self.placement().is_aligned(width * size_of::<T>())
                && (0..last).all(|axis| shape[axis] == 1 || keeps_step(axis))
        };
        let widest = (ALIGNMENT / size_of::<T>().max(1)).max(1).ilog2();
        (1..=widest).map(|power| 1 << power).take_while(fits).last().unwrap_or(1)
    }
}

macro_rules! shared_placement {
    ($($Type:ty),*) => {$(
        impl<T: Value, const R: usize, S> $Type {
            /// The elements between the base of the allocation and index `[0, 0, ..]`. For a view of
            /// a Rust slice, the base is the start of that slice. For CUDA memory that another
            /// library owns, it is address zero.
            #[inline]
            #[must_use]
            pub fn offset(&self) -> usize {
                self.raw().offset
            }

            /// The elements from the lowest to the highest that are reached, gaps included:
            /// `1 + sum((extent - 1) * abs(stride))`, or 0 when empty.
            #[inline]
            #[must_use]
            pub fn element_span(&self) -> usize {
                self.raw().geometry.axes().span()
            }

            /// The bytes that the [span](Self::element_span) takes up in the allocation.
            #[inline]
            #[must_use]
            pub fn region(&self) -> Region<'_> {
                let raw = self.raw();
                raw.placement().region(raw.geometry.axes())
            }

            /// Whether index `[0, 0, ..]` lies at a multiple of `bytes`. On a GPU this is counted
            /// from the start of the buffer.
            #[inline]
            #[must_use]
            pub fn is_aligned(&self, bytes: usize) -> bool {
                self.raw().placement().is_aligned(bytes)
            }

            /// The elements in the widest aligned vector that divides every row of the last axis:
            /// a power of two, of at most 128 bytes. It is 1 unless that axis has stride 1.
            #[must_use]
            pub fn vector_size(&self) -> usize {
                self.raw().vector_size()
            }

            /// The address of index `[0, 0, ..]`, or `None` on a GPU.
            #[inline]
            #[must_use]
            pub fn as_ptr(&self) -> Option<*const T> {
                let raw = self.raw();
                raw.home.buffer().is_none().then_some(raw.origin.cast_const())
            }
        }
    )*};
}
pub(crate) use shared_placement;

shared_placement!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>);

impl<'a, T: Value, const R: usize, S> Slice<'a, T, R, S> {
    /// The elements as one slice, if they are on the host and [contiguous](Self::is_contiguous).
    #[inline]
    #[must_use]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        let origin = self.as_ptr().filter(|_| self.is_contiguous())?;
        // SAFETY: a contiguous view has no gaps, so invariants 2 to 4 cover the whole slice.
        Some(unsafe { std::slice::from_raw_parts(origin, self.len()) })
    }
}

macro_rules! exclusive_placement {
    ($($Type:ty),*) => {$(
        impl<T: Value, const R: usize, S> $Type {
            /// The address of index `[0, 0, ..]` for writing, or `None` on a GPU.
            #[inline]
            #[must_use]
            pub fn as_mut_ptr(&mut self) -> Option<*mut T> {
                self.as_ptr().map(<*const T>::cast_mut)
            }

            /// The elements as one slice, if they are on the host and
            /// [contiguous](Self::is_contiguous).
            #[inline]
            #[must_use]
            pub fn as_slice(&self) -> Option<&[T]> {
                self.view().as_slice()
            }

            /// The elements as one mutable slice, if they are on the host and
            /// [contiguous](Self::is_contiguous).
            #[inline]
            #[must_use]
            pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
                let origin = self.as_mut_ptr().filter(|_| self.is_contiguous())?;
                // SAFETY: a contiguous view has no gaps, so invariants 2 to 4 cover the whole slice.
                Some(unsafe { std::slice::from_raw_parts_mut(origin, self.len()) })
            }
        }
    )*};
}
pub(crate) use exclusive_placement;

exclusive_placement!(SliceMut<'_, T, R, S>);
