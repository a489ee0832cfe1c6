//! Views of host memory that someone else owns.

use std::alloc::Layout;
use std::ptr::NonNull;

use super::{Raw, Slice, SliceMut};
use crate::element::NotArray;
use crate::geometry::{Geometry, shape_error};
use crate::{Error, Order, Value};

impl<T, const R: usize> Raw<'_, T, R> {
    #[inline]
    fn dense(data: NonNull<[T]>, shape: [usize; R], order: Order) -> Result<Self, Error> {
        let geometry = Geometry::dense(shape, order)?;
        let (wanted, given) = (geometry.axes().len(), data.len());
        if wanted != given {
            return Err(shape_error!(
                "shape {shape:?} has {wanted} elements, but the data has {given}"
            ));
        }
        Ok(Self::host(data.cast(), 0, geometry))
    }

    #[inline]
    fn strided(data: NonNull<[T]>, geometry: Geometry<R>, offset: usize) -> Result<Self, Error> {
        geometry.axes().check_within(offset, data.len())?;
        Ok(Self::host(data.cast(), offset, geometry))
    }

    /// Takes the lowest element that is reached as the allocation's base.
    pub(crate) fn foreign(origin: *mut T, geometry: Geometry<R>) -> Result<Self, Error> {
        let (base, offset) = geometry.axes().locate(origin.cast(), Layout::new::<T>())?;
        Ok(Self::host(base.cast(), offset, geometry))
    }
}

impl<'a, T: Value, const R: usize> Slice<'a, T, R> {
    /// Views all of `data` in row-major order.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    #[inline]
    pub fn new(data: &'a [T], shape: [usize; R]) -> Result<Self, Error> {
        Self::with_order(data, shape, Order::RowMajor)
    }

    /// Views all of `data` in the given order.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    #[inline]
    pub fn with_order(data: &'a [T], shape: [usize; R], order: Order) -> Result<Self, Error> {
        let raw = Raw::dense(data.into(), shape, order)?;
        // SAFETY: `dense` checked invariants 1 and 2, and the borrow gives 3 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }

    /// Views `data` with index `[0, 0, ..]` at `data[offset]`. The strides count elements. They may
    /// be negative or zero, and rows may overlap.
    ///
    /// # Errors
    /// If an index would reach outside `data`, or the number of elements overflows an `isize`.
    #[inline]
    pub fn with_strides(
        data: &'a [T],
        shape: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self, Error> {
        let raw = Raw::strided(data.into(), Geometry::new(shape, strides)?, offset)?;
        // SAFETY: invariants 1 and 2 were checked, and the borrow gives 3 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }

    /// Views row-major host memory that another run time owns. Nothing is freed afterwards.
    ///
    /// # Errors
    /// If the size overflows, or if there are elements and `origin` is null or misaligned.
    ///
    /// # Safety
    /// As for [`from_raw_parts_with_strides`](Self::from_raw_parts_with_strides).
    pub unsafe fn from_raw_parts(origin: *const T, shape: [usize; R]) -> Result<Self, Error> {
        // SAFETY: the caller makes the same promises, which give invariants 2 to 4.
        unsafe { Self::from_raw_parts_with_strides(origin, shape, Order::RowMajor.strides(shape)?) }
    }

    /// Views host memory that another run time owns, with index `[0, 0, ..]` at `origin`.
    ///
    /// # Errors
    /// If the size overflows, or if there are elements and `origin` is null or misaligned.
    ///
    /// # Safety
    /// Every index must reach a valid `T` in one allocation, which nothing writes or frees for `'a`.
    pub unsafe fn from_raw_parts_with_strides(
        origin: *const T,
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self, Error> {
        let raw = Raw::foreign(origin.cast_mut(), Geometry::new(shape, strides)?)?;
        // SAFETY: invariant 1 and the alignment were checked. The caller promises the rest of 2 to 4.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

impl<'a, T: Value, const R: usize> SliceMut<'a, T, R> {
    /// Views all of `data` in row-major order.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    #[inline]
    pub fn new(data: &'a mut [T], shape: [usize; R]) -> Result<Self, Error> {
        Self::with_order(data, shape, Order::RowMajor)
    }

    /// Views all of `data` in the given order.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    #[inline]
    pub fn with_order(data: &'a mut [T], shape: [usize; R], order: Order) -> Result<Self, Error> {
        let raw = Raw::dense(data.into(), shape, order)?;
        // SAFETY: `dense` gives invariants 1, 2 and 5, and the borrow gives 3 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }

    /// Views `data` with index `[0, 0, ..]` at `data[offset]`. The strides count elements, and may
    /// be negative.
    ///
    /// # Errors
    /// If an index would reach outside `data`, or two might reach the same element. Each stride
    /// must exceed all that the smaller ones reach together, which also refuses a few harmless
    /// interleavings, such as shape `[3, 2]` with strides `[2, 3]`.
    #[inline]
    pub fn with_strides(
        data: &'a mut [T],
        shape: [usize; R],
        strides: [isize; R],
        offset: usize,
    ) -> Result<Self, Error> {
        let raw = Raw::strided(data.into(), Geometry::new(shape, strides)?, offset)?;
        raw.geometry.axes().check_distinct()?;
        // SAFETY: invariants 1, 2 and 5 were checked, and the borrow gives 3 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }

    /// Views row-major host memory that another run time owns. Nothing is freed afterwards.
    ///
    /// # Errors
    /// If the size overflows, or if there are elements and `origin` is null or misaligned.
    ///
    /// # Safety
    /// As for [`from_raw_parts_with_strides`](Self::from_raw_parts_with_strides).
    pub unsafe fn from_raw_parts(origin: *mut T, shape: [usize; R]) -> Result<Self, Error> {
        // SAFETY: the caller makes the same promises, which give invariants 2 to 4.
        unsafe { Self::from_raw_parts_with_strides(origin, shape, Order::RowMajor.strides(shape)?) }
    }

    /// Views host memory that another run time owns, with index `[0, 0, ..]` at `origin`.
    ///
    /// # Errors
    /// If the size overflows, if two indices might reach the same element, or if there are elements
    /// and `origin` is null or misaligned.
    ///
    /// # Safety
    /// Every index must reach a valid, writable `T` in one allocation. Nothing else may read, write
    /// or free those elements for `'a`.
    pub unsafe fn from_raw_parts_with_strides(
        origin: *mut T,
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self, Error> {
        let raw = Raw::foreign(origin, Geometry::new(shape, strides)?)?;
        raw.geometry.axes().check_distinct()?;
        // SAFETY: invariants 1 and 5 and the alignment were checked. The caller promises the rest.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

macro_rules! from_sequences {
    ($View:ident $flatten:ident $($mut:tt)?) => {
        impl<'a, T: Value> From<&'a $($mut)? [T]> for $View<'a, T, 1> {
            #[inline]
            fn from(data: &'a $($mut)? [T]) -> Self {
                let len = data.len();
                Self::new(data, [len]).expect("a slice has at most `isize::MAX` elements")
            }
        }

        impl<'a, T: Value> From<&'a $($mut)? Vec<T>> for $View<'a, T, 1> {
            #[inline]
            fn from(data: &'a $($mut)? Vec<T>) -> Self {
                Self::from(&$($mut)? data[..])
            }
        }

        impl<'a, T: NotArray, const N: usize> From<&'a $($mut)? [T; N]> for $View<'a, T, 1> {
            #[inline]
            fn from(data: &'a $($mut)? [T; N]) -> Self {
                Self::from(&$($mut)? data[..])
            }
        }

        impl<'a, T: NotArray, const M: usize, const N: usize> From<&'a $($mut)? [[T; N]; M]>
            for $View<'a, T, 2>
        {
            #[inline]
            fn from(rows: &'a $($mut)? [[T; N]; M]) -> Self {
                const { assert!((M | N) <= isize::MAX as usize, "an extent overflows `isize`") };
                Self::new(rows.$flatten(), [M, N]).expect("the shape is the array's")
            }
        }
    };
}

from_sequences!(Slice as_flattened);
from_sequences!(SliceMut as_flattened_mut mut);

impl<'a, T: Value, const R: usize, S> From<&'a SliceMut<'_, T, R, S>> for Slice<'a, T, R, S> {
    #[inline]
    fn from(view: &'a SliceMut<'_, T, R, S>) -> Self {
        view.view()
    }
}

impl<'a, T: Value, const R: usize, S> From<SliceMut<'a, T, R, S>> for Slice<'a, T, R, S> {
    #[inline]
    fn from(view: SliceMut<'a, T, R, S>) -> Self {
        // SAFETY: the only view that could write is consumed, which keeps invariant 4.
        unsafe { Self::from_raw(view.raw) }
    }
}
