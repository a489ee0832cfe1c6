//! Tensors that own their storage, and whatever copies a view into one.

mod as_view;
mod compare;
mod copy;
mod dynamic;
mod encoding;
mod print;
mod storage;

use std::marker::PhantomData;

pub use dynamic::DynTensor;
pub(crate) use dynamic::with_type;
#[cfg(feature = "npy")]
pub(crate) use encoding::encode;
pub(crate) use storage::Storage;

use crate::geometry::{Geometry, indices};
use crate::view::{Raw, check_static};
use crate::{Device, Dyn, Error, Order, Shape, Slice, SliceMut, Value};

/// An array of rank `R` that owns its storage on one [`Device`].
///
/// It moves, and never copies implicitly: [`to`](Self::to) makes a copy. Storage that it allocates
/// is aligned to 128 bytes. To slice or reshape it, take a [`view`](Self::view).
///
/// ```
/// use tensor_core::prelude::*;
///
/// let table = Tensor::from_fn([2, 3], |[i, j]| (10 * i + j) as f32)?.to(&Device::best())?;
/// assert_eq!(table.view().at(1).to_vec()?, [10.0, 11.0, 12.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Tensor<T, const R: usize, S = Dyn> {
    storage: Storage,
    offset: usize,
    geometry: Geometry<R>,
    marker: PhantomData<(T, fn() -> S)>,
}

impl<T: Value, const R: usize> Tensor<T, R> {
    /// # Safety
    /// `storage` must be writable, and keep invariants 2, 3 and 5 with this offset and geometry.
    pub(crate) unsafe fn from_parts(
        mut storage: Storage,
        offset: usize,
        geometry: Geometry<R>,
    ) -> Self {
        storage.set_reached(geometry.axes().len() * T::__PACKING.units());
        Self { storage, offset, geometry, marker: PhantomData }
    }

    /// A row-major tensor of zeros.
    ///
    /// # Errors
    /// If the size overflows, or the device cannot hold it.
    pub fn zeros(shape: [usize; R], device: &Device) -> Result<Self, Error> {
        Self::zeros_with_order(shape, Order::RowMajor, device)
    }

    /// A tensor of zeros in the given order.
    ///
    /// # Errors
    /// If the size overflows, or the device cannot hold it.
    pub fn zeros_with_order(
        shape: [usize; R],
        order: Order,
        device: &Device,
    ) -> Result<Self, Error> {
        Self::zeros_with_strides(shape, order.strides(shape)?, device)
    }

    /// A tensor of zeros with the given strides, in elements. The gaps are allocated and zeroed too.
    ///
    /// # Errors
    /// If the size overflows, the device cannot hold it, or the strides might overlap, as
    /// [`SliceMut::with_strides`] judges it.
    pub fn zeros_with_strides(
        shape: [usize; R],
        strides: [isize; R],
        device: &Device,
    ) -> Result<Self, Error> {
        Self::allocate(shape, strides, |span| {
            Storage::zero_values::<T>(span, device.is_gpu(), |ty, len| {
                Storage::zeros(ty, len, device)
            })
        })
    }

    /// As [`zeros_with_strides`](Self::zeros_with_strides), in [pinned](crate::Location::Pinned)
    /// host memory.
    ///
    /// # Errors
    /// As for `zeros_with_strides`, or if the system will not lock that much memory.
    pub fn zeros_pinned_with_strides(
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self, Error> {
        Self::allocate(shape, strides, |span| {
            Storage::zero_values::<T>(span, false, Storage::pinned_zeros)
        })
    }

    fn allocate(
        shape: [usize; R],
        strides: [isize; R],
        zeros: impl FnOnce(usize) -> Result<Storage, Error>,
    ) -> Result<Self, Error> {
        let geometry = Geometry::new(shape, strides)?;
        geometry.axes().check_distinct()?;
        let (offset, span) = geometry.axes().footprint(size_of::<T>())?;
        let storage = zeros(span)?;
        // SAFETY: the storage covers the footprint (invariant 2), it holds
        // valid zeros (3), and 5 was checked.
        Ok(unsafe { Self::from_parts(storage, offset, geometry) })
    }

    /// Takes over `data` as a row-major tensor on the host, with no copy.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    pub fn from_vec(data: Vec<T>, shape: [usize; R]) -> Result<Self, Error> {
        Self::from_vec_with_order(data, shape, Order::RowMajor)
    }

    /// Takes over `data`, which lies in the given order, as a tensor on the host.
    ///
    /// # Errors
    /// If `shape` does not have exactly `data.len()` elements.
    pub fn from_vec_with_order(
        data: Vec<T>,
        shape: [usize; R],
        order: Order,
    ) -> Result<Self, Error> {
        let geometry = Slice::with_order(&data, shape, order)?.raw().geometry;
        // SAFETY: the view showed invariants 2 and 3, and a dense geometry keeps 5.
        Ok(unsafe { Self::from_parts(Storage::from_vec(data), 0, geometry) })
    }

    /// A tensor on the host, from a function that is called on each index in row-major order.
    ///
    /// # Errors
    /// If the size overflows, or the host cannot hold it.
    pub fn from_fn(
        shape: [usize; R],
        mut element: impl FnMut([usize; R]) -> T,
    ) -> Result<Self, Error> {
        let mut tensor = Self::zeros(shape, &Device::cpu())?;
        let slots = tensor.as_mut_slice().expect("it is dense and on the host");
        slots.iter_mut().zip(indices(shape)).for_each(|(slot, index)| *slot = element(index));
        Ok(tensor)
    }
}

impl<T: Value, const R: usize, S> Tensor<T, R, S> {
    #[inline(always)]
    pub(crate) fn raw(&self) -> Raw<'_, T, R> {
        self.storage.raw(self.offset, self.geometry)
    }

    /// A read-only view of the whole tensor.
    #[inline(always)]
    #[must_use]
    pub fn view(&self) -> Slice<'_, T, R, S> {
        // SAFETY: a tensor keeps the invariants, and the borrow gives invariant 4.
        unsafe { Slice::from_raw(self.raw()) }
    }

    /// An exclusive view of the whole tensor.
    #[inline(always)]
    #[must_use]
    pub fn view_mut(&mut self) -> SliceMut<'_, T, R, S> {
        // SAFETY: a tensor keeps the invariants, and the exclusive borrow gives invariant 4.
        unsafe { SliceMut::from_raw(self.raw()) }
    }

    /// Records extents in the type, so that kernel calls are checked as they compile.
    ///
    /// # Errors
    /// If an extent that `Z` gives is not this tensor's.
    pub fn with_shape<Z: Shape<R>>(self) -> Result<Tensor<T, R, Z>, Error> {
        check_static::<R, Z>(self.shape())?;
        // SAFETY: invariant 6 was just checked.
        Ok(unsafe { self.assume_shape() })
    }

    /// Forgets the extents that the type records.
    #[must_use]
    pub fn without_shape(self) -> Tensor<T, R> {
        // SAFETY: `Dyn` gives no extent, so invariant 6 asks nothing.
        unsafe { self.assume_shape() }
    }

    /// # Safety
    /// `Z` must keep invariant 6.
    pub(crate) unsafe fn assume_shape<Z>(self) -> Tensor<T, R, Z> {
        let Self { storage, offset, geometry, .. } = self;
        Tensor { storage, offset, geometry, marker: PhantomData }
    }
}
