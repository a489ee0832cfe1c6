//! Copies and fills, within a device and between devices.

use std::ptr::NonNull;

use super::encoding::{decode, encode, room_for};
use super::{Storage, Tensor};
use crate::allocation::try_with_capacity;
use crate::geometry::{Geometry, Rows, shape_error};
use crate::view::Raw;
use crate::{Device, Dyn, Error, Order, Slice, SliceMut, Value, gpu};

/// Writes every element of `to`, which may be uninitialised, from any device.
///
/// # Safety
/// `to` must be host memory of `from`'s shape, that keeps invariants 1, 2, 4 and 5 as a `SliceMut`
/// does.
unsafe fn copy_to_host<T: Value, const R: usize>(
    to: Raw<'_, T, R>,
    from: Slice<'_, T, R>,
) -> Result<(), Error> {
    let (source, len) = (from.raw(), from.len());
    let Some(units) = source.units() else {
        let [to_strides, from_strides] = [to.geometry.strides, source.geometry.strides];
        let axes = slowest_first(to_strides);
        let strides = [to_strides, from_strides].map(|strides| axes.map(|axis| strides[axis]));
        let rows = Rows::new(axes.map(|axis| from.dim(axis)), strides);
        let (row_len, [to_step, from_step]) = (rows.row_len, rows.step);
        for [to_start, from_start] in rows {
            // SAFETY: rows hold only indices in bounds, so invariants 2 and 3 apply. By invariant 4
            // the two views share no element.
            unsafe {
                let (to, from) = (to.origin.offset(to_start), source.origin.offset(from_start));
                if [to_step, from_step] == [1, 1] {
                    to.copy_from_nonoverlapping(from, row_len);
                } else {
                    for i in 0..row_len.cast_signed() {
                        to.offset(i * to_step).write(*from.offset(i * from_step));
                    }
                }
            }
        }
        return Ok(());
    };
    if !to.geometry.axes().is_dense(Order::RowMajor) {
        // SAFETY: the caller's promises, invariants 1, 2, 4 and 5, are passed on.
        return unsafe { copy_to_host(to, from.to(&Device::cpu())?.view()) };
    }
    let binding = units.binding();
    if !T::__PACKING.is_verbatim {
        let mut bytes = room_for::<T>(len)?;
        bytes.resize(len * T::__PACKING.bytes, 0);
        binding.read(&mut bytes)?;
        for (at, value) in decode(&bytes, len).enumerate() {
            // SAFETY: `to` is dense, so by invariants 2 and 4 this element is ours.
            unsafe { to.origin.add(at).write(value) };
        }
        return Ok(());
    }
    // SAFETY: `to` is dense, so by invariants 2 and 4 these bytes are ours. They are initialised
    // first, and `read` writes only values that are valid for `T`.
    binding.read(unsafe {
        to.origin.write_bytes(0, len);
        std::slice::from_raw_parts_mut(to.origin.cast(), len * size_of::<T>())
    })
}

/// The order of axes that walks memory most nearly in sequence.
fn slowest_first<const R: usize>(strides: [isize; R]) -> [usize; R] {
    let mut axes = std::array::from_fn(|axis| axis);
    axes.sort_unstable_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
    axes
}

impl<T: Value, const R: usize, S> Slice<'_, T, R, S> {
    /// Calls `f` with these elements on the host, copying them there if need be.
    pub(crate) fn on_host<U>(self, f: impl FnOnce(Slice<'_, T, R>) -> U) -> Result<U, Error> {
        if self.raw().home.buffer().is_none() {
            return Ok(f(self.without_shape()));
        }
        Ok(f(self.copy_to(&Device::cpu())?.view()))
    }

    fn copy_to(self, device: &Device) -> Result<Tensor<T, R>, Error> {
        let from = self.without_shape();
        match (device.gpu(), from.as_slice()) {
            (Some(gpu), Some(elements)) => {
                let storage = Storage::Device(gpu.upload(T::__PACKING.unit(), &encode(elements)?)?);
                let geometry = Geometry::dense(from.shape(), Order::RowMajor)?;
                // SAFETY: the new buffer holds exactly this dense shape: invariants 2 and 5.
                Ok(unsafe { Tensor::from_parts(storage, 0, geometry) })
            }
            (Some(_), None) if from.device() != *device => {
                from.copy_to(&Device::cpu())?.view().copy_to(device)
            }
            _ => {
                let mut copy = Tensor::zeros(from.shape(), device)?;
                copy.copy_from(from)?;
                Ok(copy)
            }
        }
    }
}

macro_rules! copies {
    ($($Type:ty),*) => {$(
        impl<T: Value, const R: usize, S> $Type {
            /// Copies the elements into a new row-major tensor on `device`.
            ///
            /// # Errors
            /// If the device cannot hold them, or a kernel that wrote them faulted.
            pub fn to(&self, device: &Device) -> Result<Tensor<T, R, S>, Error> {
                let copy = self.view().copy_to(device)?;
                // SAFETY: the copy has this shape, so invariant 6 carries over.
                Ok(unsafe { copy.assume_shape() })
            }

            /// Copies the elements into a new row-major tensor on the same device.
            ///
            /// # Errors
            /// If the device cannot hold them.
            pub fn to_contiguous(&self) -> Result<Tensor<T, R, S>, Error> {
                self.to(&self.device())
            }

            /// Copies the elements into a new row-major tensor in
            /// [pinned](crate::Location::Pinned) host memory.
            ///
            /// # Errors
            /// If the system will not lock that much memory, or a kernel that wrote them faulted.
            pub fn to_pinned(&self) -> Result<Tensor<T, R, S>, Error> {
                let shape = self.shape();
                let mut copy = Tensor::zeros_pinned_with_strides(shape, Order::RowMajor.strides(shape)?)?;
                copy.copy_from(self.view())?;
                // SAFETY: the copy has this shape, so invariant 6 carries over.
                Ok(unsafe { copy.assume_shape() })
            }

            /// Copies the elements to the host, in row-major order of their indices.
            ///
            /// # Errors
            /// If the host cannot hold them, or a kernel that wrote them faulted.
            pub fn to_vec(&self) -> Result<Vec<T>, Error> {
                to_vec(self.view().without_shape())
            }
        }
    )*};
}

copies!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>, Tensor<T, R, S>);

fn to_vec<T: Value, const R: usize>(from: Slice<'_, T, R>) -> Result<Vec<T>, Error> {
    let mut elements = try_with_capacity(from.len())?;
    let base = NonNull::from(elements.spare_capacity_mut()).cast();
    let to = Raw::host(base, 0, Geometry::dense(from.shape(), Order::RowMajor)?);
    // SAFETY: the spare capacity holds the dense shape and is ours alone: invariants 2, 4 and 5.
    // The copy initialises all of it.
    unsafe {
        copy_to_host(to, from)?;
        elements.set_len(from.len());
    }
    Ok(elements)
}

impl<T: Value, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Sets every element. Filling a whole tensor clears its error.
    ///
    /// # Errors
    /// If the device fails.
    pub fn fill(&mut self, value: T) -> Result<(), Error> {
        let raw = self.raw();
        if let Some(units) = raw.units() {
            if T::__PACKING.is_scalar {
                let mut scalars = Vec::new();
                T::__flatten(&value, &mut scalars);
                return gpu::fill(units.binding(), scalars[0]);
            }
            let one = Slice::new(std::slice::from_ref(&value), [1; R])?.to(&self.device())?;
            return self.copy_from(one.view().broadcast_to(self.shape())?);
        }
        let Geometry { shape, strides } = raw.geometry;
        let axes = slowest_first(strides);
        let rows = Rows::new(axes.map(|axis| shape[axis]), [axes.map(|axis| strides[axis])]);
        let (row_len, [step]) = (rows.row_len, rows.step);
        for [start] in rows {
            // SAFETY: rows hold only indices in bounds, so invariants 2 to 4 apply.
            unsafe {
                let row = raw.origin.offset(start);
                if step == 1 {
                    std::slice::from_raw_parts_mut(row, row_len).fill(value);
                } else {
                    (0..row_len.cast_signed()).for_each(|i| *row.offset(i * step) = value);
                }
            }
        }
        Ok(())
    }

    /// Copies every element from a view or a `&Tensor` of the same shape, on any device.
    ///
    /// # Errors
    /// If the shapes differ, a device fails, or a kernel that wrote `from` faulted.
    pub fn copy_from<'b, Z>(&mut self, from: impl Into<Slice<'b, T, R, Z>>) -> Result<(), Error> {
        let from = from.into().without_shape();
        let (to_shape, from_shape) = (self.shape(), from.shape());
        if to_shape != from_shape {
            return Err(shape_error!("cannot copy shape {from_shape:?} into shape {to_shape:?}"));
        }
        match (self.raw().units(), from.raw().units()) {
            // SAFETY: `self` is on the host, has this shape, and keeps invariants 1 to 5.
            (None, _) => unsafe { copy_to_host(self.raw(), from) },
            (Some(to), Some(source)) if self.device() == from.device() => {
                gpu::copy(to.binding(), source.binding())
            }
            (Some(_), _) => {
                let nearby = from.to(&self.device())?;
                self.copy_from::<Dyn>(nearby.view())
            }
        }
    }
}

impl<T: Value, const R: usize, S> Tensor<T, R, S> {
    /// Sets every element, and clears the tensor's error.
    ///
    /// # Errors
    /// If the device fails.
    pub fn fill(&mut self, value: T) -> Result<(), Error> {
        self.view_mut().fill(value)
    }

    /// Copies every element from a view or a `&Tensor` of the same shape, on any device.
    ///
    /// # Errors
    /// If the shapes differ, a device fails, or a kernel that wrote `from` faulted.
    pub fn copy_from<'b, Z>(&mut self, from: impl Into<Slice<'b, T, R, Z>>) -> Result<(), Error> {
        self.view_mut().copy_from(from)
    }
}
