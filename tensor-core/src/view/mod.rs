//! Borrowed views of host or device memory.
//!
//! # Invariants
//!
//! Every view and tensor keeps these, and every `unsafe` block that relies on one cites it. The
//! *origin* is the place of index `[0, 0, ..]`. An index is *in bounds* if each coordinate is below
//! its extent.
//!
//! 1. The extents that are not 0 multiply to at most `isize::MAX`. This holds for empty and
//!    broadcast views too.
//! 2. Every index in bounds reaches, at `origin + sum(index * stride)`, an element of one
//!    allocation, in which the origin is `offset` elements from the base. That arithmetic therefore
//!    cannot overflow. The strides of an empty view, and of an axis of extent 1, may be anything.
//! 3. On the host, the origin is aligned and not null, even if the view is empty, and each element
//!    reached is a valid `T` for the view's lifetime. The gaps between elements may be anything. On
//!    a device, the origin pointer is never used.
//! 4. Nothing writes the elements of a [`Slice`] during its lifetime. Nothing else reads or writes
//!    those of a [`SliceMut`], and they are writable.
//! 5. No two indices of a [`SliceMut`] or a [`Tensor`](crate::Tensor) reach one element.
//! 6. Each extent that the static shape `S` gives equals the run-time extent.

mod access;
mod any;
mod atomic;
mod bytes;
mod construct;
mod inspect;
mod iter;
mod placement;
mod raw;
mod shape;
mod spec;
mod tiles;
mod transform;

use std::marker::PhantomData;

pub(crate) use access::{reads, unsigned, writes};
pub use any::View;
pub(crate) use any::{SealedView, stored};
pub use inspect::Location;
pub(crate) use inspect::inspection;
pub use iter::{Iter, IterMut};
pub(crate) use iter::{borrowed_iteration, exclusive_iteration, shared_iteration};
pub use placement::Region;
pub(crate) use placement::{Placement, exclusive_placement, shared_placement};
pub(crate) use raw::{Home, Raw, out_of_bounds};
pub(crate) use shape::check_static;
pub use shape::{Const, Dyn, Extent, Shape};
pub use spec::Spec;

use crate::{Error, Value};

/// A read-only view of rank `R`, with signed strides, of host or device memory.
///
/// It is `Copy`, and changing its shape takes constant time and copies no element. `S` holds the
/// extents that are known at compile time: see [`shape!`](crate::shape).
///
/// ```
/// use tensor_core::prelude::*;
///
/// let table = Slice::new(&[1, 2, 3, 4, 5, 6], [2, 3])?;
/// assert_eq!(table[[1, 0]], 4);
/// assert_eq!(table.transpose(0, 1)?.at(2).to_vec()?, [3, 6]);
/// # Ok::<(), Error>(())
/// ```
pub struct Slice<'a, T, const R: usize, S = Dyn> {
    raw: Raw<'a, T, R>,
    marker: PhantomData<(&'a T, S)>,
}

/// An exclusive view of rank `R`, in which no two indices reach the same element.
///
/// Calls that change its shape consume it. Call [`reborrow`](Self::reborrow) first to keep it.
///
/// ```
/// use tensor_core::prelude::*;
///
/// let mut data = [0; 6];
/// let mut table = SliceMut::new(&mut data, [2, 3])?;
/// table.reborrow().narrow(1, 1..3)?.fill(7)?;
/// table[[1, 0]] = 1;
/// assert_eq!(data, [0, 7, 7, 1, 7, 7]);
/// # Ok::<(), Error>(())
/// ```
pub struct SliceMut<'a, T, const R: usize, S = Dyn> {
    raw: Raw<'a, T, R>,
    marker: PhantomData<(&'a mut T, S)>,
}

impl<T, const R: usize, S> Clone for Slice<'_, T, R, S> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, S> Copy for Slice<'_, T, R, S> {}

// SAFETY: by invariant 4 it shares its elements as `&[T]` does, and device buffers are `Sync`.
unsafe impl<T: Sync, const R: usize, S> Send for Slice<'_, T, R, S> {}
// SAFETY: as for `Send`, by invariant 4.
unsafe impl<T: Sync, const R: usize, S> Sync for Slice<'_, T, R, S> {}
// SAFETY: by invariant 4 it holds its elements as `&mut [T]` does, and device buffers are `Sync`.
unsafe impl<T: Send, const R: usize, S> Send for SliceMut<'_, T, R, S> {}
// SAFETY: by invariant 4, and since `&self` allows only reads.
unsafe impl<T: Sync, const R: usize, S> Sync for SliceMut<'_, T, R, S> {}

impl<'a, T: Value, const R: usize, S> Slice<'a, T, R, S> {
    /// # Safety
    /// `raw` must keep invariants 1 to 4 for `'a`, and 6.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: Raw<'a, T, R>) -> Self {
        Self { raw, marker: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> Raw<'a, T, R> {
        self.raw
    }

    /// A copy of this view, so that tensors and both kinds of view can be passed alike.
    #[inline(always)]
    #[must_use]
    pub fn view(&self) -> Self {
        *self
    }
}

impl<'a, T: Value, const R: usize, S> SliceMut<'a, T, R, S> {
    /// # Safety
    /// `raw` must keep invariants 1 to 6 for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(raw: Raw<'a, T, R>) -> Self {
        Self { raw, marker: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> Raw<'_, T, R> {
        self.raw
    }

    /// A read-only view of the same elements.
    #[inline(always)]
    #[must_use]
    pub fn view(&self) -> Slice<'_, T, R, S> {
        // SAFETY: the borrow of `self` stops all writes, which keeps invariant 4.
        unsafe { Slice::from_raw(self.raw) }
    }

    /// A view of the same elements for a shorter time, after which `self` can be used again.
    #[inline(always)]
    #[must_use]
    pub fn reborrow(&mut self) -> SliceMut<'_, T, R, S> {
        // SAFETY: the exclusive borrow of `self` keeps invariant 4.
        unsafe { SliceMut::from_raw(self.raw) }
    }
}

macro_rules! static_shapes {
    ($($View:ident),*) => {$(
        impl<'a, T: Value, const R: usize, S> $View<'a, T, R, S> {
            /// Records extents in the type, so that kernel calls are checked as they compile.
            ///
            /// # Errors
            /// If an extent that `Z` gives is not this view's.
            #[inline]
            pub fn with_shape<Z: Shape<R>>(self) -> Result<$View<'a, T, R, Z>, Error> {
                check_static::<R, Z>(self.shape())?;
                Ok($View { raw: self.raw, marker: PhantomData })
            }

            /// Forgets the extents that the type records.
            #[inline]
            #[must_use]
            pub fn without_shape(self) -> $View<'a, T, R> {
                $View { raw: self.raw, marker: PhantomData }
            }
        }
    )*};
}

static_shapes!(Slice, SliceMut);
