//! A tensor whose element type and rank are known only at run time.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Storage, Tensor, print};
use crate::geometry::{self, Axes, Geometry, MAX_RANK, check_permutation, shape_error};
use crate::view::Placement;
use crate::{
    Device, ElementType, Error, ErrorKind, Location, Order, Region, Selection, Slice, SliceMut,
    Spec, Stored,
};

/// A tensor whose element type and rank are values, on storage that its clones share.
///
/// It is what files and other libraries hand over. [`view`](Self::view) checks the type and the rank,
/// and gives the [`Slice`] that kernels take. Writing needs the sole owner of the storage.
///
/// ```
/// use tensor_core::prelude::*;
///
/// let mut any = DynTensor::from(Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?);
/// assert_eq!(any.view::<i32, 2>()?[[1, 0]], 3);
/// assert!(any.view::<f32, 2>().is_err());
///
/// let turned = any.transpose(0, 1)?;
/// assert!(any.view_mut::<i32, 2>().is_err());
/// drop(turned);
/// any.view_mut::<i32, 2>()?.fill(0)?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct DynTensor {
    storage: Arc<Storage>,
    offset: usize,
    spec: Spec,
    /// Those past the rank belong to axes of extent 1, so they may be anything.
    strides: [isize; MAX_RANK],
}

/// Evaluates `$body` with `$T` as the type that `$ty` names. The functions that use this are
/// `#[inline]`, so that only a program that calls them compiles their 19 copies.
macro_rules! with_type {
    ($ty:expr, $T:ident => $body:expr) => {
        $crate::tensor::with_type!(
            $ty, $T => $body;
            F16 half::f16, Bf16 half::bf16, F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64,
            Isize isize, U8 u8, U16 u16, U32 u32, U64 u64, Usize usize, Bool bool,
            F8E4M3 $crate::F8E4M3, F8E5M2 $crate::F8E5M2,
            ComplexF32 $crate::element::ComplexParts<f32>, ComplexF64 $crate::element::ComplexParts<f64>
        )
    };
    ($ty:expr, $T:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $ty {
            $($crate::ElementType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

impl DynTensor {
    /// # Safety
    /// `storage` must keep invariants 2 and 3 with this offset, spec and strides. Unless it is
    /// read-only, nothing else may use those elements.
    pub(crate) unsafe fn from_parts(
        storage: Storage,
        offset: usize,
        spec: Spec,
        strides: &[isize],
    ) -> Self {
        let mut padded = [0; MAX_RANK];
        padded[..spec.rank()].copy_from_slice(&strides[..spec.rank()]);
        Self { storage: Arc::new(storage), offset, spec, strides: padded }
    }

    /// # Safety
    /// As for `from_parts`: `storage` must start with `spec.len()` valid elements.
    pub(crate) unsafe fn from_dense(storage: Storage, spec: Spec, order: Order) -> Self {
        let mut strides = [0; MAX_RANK];
        order.write_strides(spec.shape(), &mut strides);
        // SAFETY: a dense geometry reaches only the first `spec.len()` elements: invariant 2.
        unsafe { Self::from_parts(storage, 0, spec, &strides) }
    }

    /// A row-major tensor of zeros.
    ///
    /// # Errors
    /// If the device cannot hold it.
    pub fn zeros(spec: Spec, device: &Device) -> Result<Self, Error> {
        Self::zeros_with_order(spec, Order::RowMajor, device)
    }

    /// A tensor of zeros in the given order.
    ///
    /// # Errors
    /// If the device cannot hold it.
    pub fn zeros_with_order(spec: Spec, order: Order, device: &Device) -> Result<Self, Error> {
        let storage = Storage::zeros(spec.element_type(), spec.len(), device)?;
        // SAFETY: the storage has this length, and zero is valid for every type: invariant 3.
        Ok(unsafe { Self::from_dense(storage, spec, order) })
    }

    /// The element type and the shape.
    #[must_use]
    pub fn spec(&self) -> Spec {
        self.spec
    }

    /// The type of each element.
    #[must_use]
    pub fn element_type(&self) -> ElementType {
        self.spec.element_type()
    }

    /// The bytes that one element takes.
    #[must_use]
    pub fn element_size(&self) -> usize {
        self.element_type().size()
    }

    /// The number of axes.
    #[must_use]
    pub fn rank(&self) -> usize {
        self.spec.rank()
    }

    /// The extent of each axis.
    #[must_use]
    pub fn shape(&self) -> &[usize] {
        self.spec.shape()
    }

    /// The distance between neighbours along each axis, in elements.
    #[must_use]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank()]
    }

    /// The elements between the base of the storage and index `[0, 0, ..]`.
    #[must_use]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    #[must_use]
    pub fn len(&self) -> usize {
        self.spec.len()
    }

    /// Whether an extent is 0.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.spec.is_empty()
    }

    /// The device that holds the storage.
    #[must_use]
    pub fn device(&self) -> Device {
        self.storage.home().device()
    }

    /// The kind of memory that holds the storage.
    #[must_use]
    pub fn location(&self) -> Location {
        self.storage.home().location()
    }

    /// As [`Slice::is_contiguous`].
    #[must_use]
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous_in(Order::RowMajor)
    }

    /// As [`Slice::is_contiguous_in`].
    #[must_use]
    pub fn is_contiguous_in(&self, order: Order) -> bool {
        self.axes().is_dense(order)
    }

    /// As [`Slice::element_span`].
    #[must_use]
    pub fn element_span(&self) -> usize {
        self.axes().span()
    }

    /// As [`Slice::region`].
    #[must_use]
    pub fn region(&self) -> Region<'_> {
        self.placement().region(self.axes())
    }

    /// As [`Slice::is_aligned`].
    #[must_use]
    pub fn is_aligned(&self, bytes: usize) -> bool {
        self.placement().is_aligned(bytes)
    }

    /// The address of index `[0, 0, ..]`, or `None` on a GPU.
    #[must_use]
    pub fn as_ptr(&self) -> Option<*const u8> {
        let base = self.storage.host_base()?.as_ptr().cast_const();
        Some(base.wrapping_add(self.offset * self.element_size()))
    }

    /// As [`Slice::clear_error`].
    pub fn clear_error(&self) {
        self.storage.home().clear_error();
    }

    /// Whether the two are the same view of the same storage. `==` compares values.
    #[must_use]
    pub fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
            && (self.offset, self.spec, self.strides())
                == (other.offset, other.spec, other.strides())
    }

    /// How many tensors share this storage, this one included.
    #[must_use]
    pub fn use_count(&self) -> usize {
        Arc::strong_count(&self.storage)
    }

    /// Whether no other tensor shares this storage.
    #[must_use]
    pub fn is_unique(&self) -> bool {
        self.use_count() == 1
    }

    /// Whether the storage was lent for reading only, as a mapped file is.
    #[must_use]
    pub fn is_read_only(&self) -> bool {
        self.storage.is_read_only()
    }

    /// A view with the element type and the rank in its type.
    ///
    /// # Errors
    /// If they are not this tensor's.
    pub fn view<T: Stored, const R: usize>(&self) -> Result<Slice<'_, T, R>, Error> {
        let geometry = self.downcast::<T, R>()?;
        // SAFETY: the type was checked (invariant 3). Writing needs the only handle exclusively, so
        // this borrow gives invariant 4.
        Ok(unsafe { Slice::from_raw(self.storage.raw(self.offset, geometry)) })
    }

    /// An exclusive view with the element type and the rank in its type.
    ///
    /// # Errors
    /// If they are not this tensor's, if the storage is shared or read-only, or if two indices might
    /// reach one element.
    pub fn view_mut<T: Stored, const R: usize>(&mut self) -> Result<SliceMut<'_, T, R>, Error> {
        let geometry = self.downcast::<T, R>()?;
        self.check_writable()?;
        // SAFETY: the type was checked (invariant 3), and so were invariants 4 and 5.
        Ok(unsafe { SliceMut::from_raw(self.storage.raw(self.offset, geometry)) })
    }

    /// Becomes a [`Tensor`], with no copy.
    ///
    /// # Errors
    /// As for [`view_mut`](Self::view_mut).
    pub fn into_tensor<T: Stored, const R: usize>(mut self) -> Result<Tensor<T, R>, Error> {
        let geometry = self.view_mut::<T, R>()?.raw().geometry;
        let storage = Arc::into_inner(self.storage).expect("`view_mut` found no other owner");
        // SAFETY: `view_mut` showed writable storage that keeps invariants 2, 3 and 5.
        Ok(unsafe { Tensor::from_parts(storage, self.offset, geometry) })
    }

    /// Copies the elements into a new row-major tensor on `device`, which is unique and writable.
    ///
    /// # Errors
    /// If the device cannot hold them, or a kernel that wrote them faulted.
    #[inline]
    pub fn to(&self, device: &Device) -> Result<Self, Error> {
        let copy = with_type!(self.element_type(), T => Self::from(self.padded::<T>().to(device)?));
        Ok(Self { spec: self.spec, ..copy })
    }

    /// Copies the elements into a new row-major tensor on the same device.
    ///
    /// # Errors
    /// If the device cannot hold them.
    #[inline]
    pub fn to_contiguous(&self) -> Result<Self, Error> {
        self.to(&self.device())
    }

    /// Copies the elements to the host, in row-major order of their indices, at any rank.
    ///
    /// # Errors
    /// If `T` is not the element type, or as for [`Slice::to_vec`].
    pub fn to_vec<T: Stored>(&self) -> Result<Vec<T>, Error> {
        self.check_type(T::STORED_TYPE, self.rank())?;
        self.padded().to_vec()
    }

    /// As [`Slice::transpose`]. The result shares the storage.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self, Error> {
        let (mut shape, mut strides, rank) = (self.spec.padded, self.strides, self.rank());
        geometry::transpose(&mut shape[..rank], &mut strides, a, b)?;
        self.moved(0, &shape[..rank], strides)
    }

    /// As [`Slice::permute`]. The result shares the storage.
    ///
    /// # Errors
    /// Unless `axes` names each axis once.
    pub fn permute(&self, axes: &[usize]) -> Result<Self, Error> {
        check_permutation(axes, self.rank())?;
        let (mut shape, mut strides) = (self.spec.padded, self.strides);
        for (place, &axis) in axes.iter().enumerate() {
            (shape[place], strides[place]) = (self.shape()[axis], self.strides[axis]);
        }
        self.moved(0, &shape[..self.rank()], strides)
    }

    /// As [`Slice::narrow`]. The result shares the storage.
    ///
    /// # Errors
    /// If there is no such axis, or the range runs backwards or past its end.
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Result<Self, Error> {
        let (mut shape, rank) = (self.spec.padded, self.rank());
        let distance = geometry::narrow(&mut shape[..rank], &self.strides, axis, range)?;
        self.moved(distance, &shape[..rank], self.strides)
    }

    /// As [`Slice::reshape`]. The result shares the storage.
    ///
    /// # Errors
    /// If the number of elements differs, or the result would need a copy.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, Error> {
        let rank = Spec::new(self.element_type(), shape)?.rank();
        let mut strides = [0; MAX_RANK];
        geometry::reshape(self.axes(), shape, &mut strides[..rank])?;
        self.moved(0, shape, strides)
    }

    /// As [`Slice::slice`]. The result shares the storage.
    ///
    /// # Errors
    /// If there is not one entry for each axis, a position is out of bounds, or a step is 0.
    pub fn slice<const R: usize, const Q: usize>(
        &self,
        selection: Selection<R, Q>,
    ) -> Result<Self, Error> {
        if R != self.rank() {
            return Err(shape_error!("`s![..]` selects from {R} axes, but this is {}", self.spec));
        }
        let (distance, new) = selection.apply(self.axes())?;
        let strides = std::array::from_fn(|axis| new.strides.get(axis).copied().unwrap_or(0));
        self.moved(distance, &new.shape, strides)
    }

    /// As `Raw::moved`: the new geometry must reach only elements that the old one did.
    fn moved(
        &self,
        distance: isize,
        shape: &[usize],
        strides: [isize; MAX_RANK],
    ) -> Result<Self, Error> {
        let spec = Spec::new(self.element_type(), shape)?;
        let offset = self.offset.wrapping_add_signed(if spec.is_empty() { 0 } else { distance });
        Ok(Self { storage: Arc::clone(&self.storage), offset, spec, strides })
    }

    fn axes(&self) -> Axes<'_> {
        Axes { shape: self.shape(), strides: self.strides() }
    }

    /// `None` on the host.
    #[cfg(feature = "cuda")]
    pub(crate) fn binding(&self) -> Option<crate::gpu::Binding<'_>> {
        let (buffer, Axes { shape, strides }) = (self.storage.home().buffer()?, self.axes());
        Some(crate::gpu::Binding { buffer, offset: self.offset, shape, strides })
    }

    fn placement(&self) -> Placement<'_> {
        let base = self.storage.host_base().map_or(0, |base| base.addr().get());
        Placement::new(self.storage.home(), base, self.offset, self.element_size())
    }

    /// The same elements in the same order, with axes of extent 1 added at the end.
    pub(crate) fn padded<T: Stored>(&self) -> Slice<'_, T, MAX_RANK> {
        assert_eq!(T::STORED_TYPE, self.element_type());
        let geometry = Geometry { shape: self.spec.padded, strides: self.strides };
        // SAFETY: as in `view`, by invariants 3 and 4.
        unsafe { Slice::from_raw(self.storage.raw(self.offset, geometry)) }
    }

    fn check_type(&self, ty: ElementType, rank: usize) -> Result<(), Error> {
        if (ty, rank) == (self.element_type(), self.rank()) {
            return Ok(());
        }
        let message = format!("expected `{ty}` at rank {rank}, but the tensor is {}", self.spec);
        Err(Error::new(ErrorKind::Type, message))
    }

    fn downcast<T: Stored, const R: usize>(&self) -> Result<Geometry<R>, Error> {
        self.check_type(T::STORED_TYPE, R)?;
        let shape = std::array::from_fn(|axis| self.spec.padded[axis]);
        Ok(Geometry { shape, strides: std::array::from_fn(|axis| self.strides[axis]) })
    }

    /// Establishes invariants 4 and 5 for as long as `self` stays exclusively borrowed.
    pub(crate) fn check_writable(&mut self) -> Result<(), Error> {
        // Unlike reading the count, `get_mut` also waits for other threads' last reads.
        let why = if self.is_read_only() {
            "its storage is read-only".into()
        } else if let Some(storage) = Arc::get_mut(&mut self.storage) {
            storage.set_reached(self.spec.len() * self.spec.element_type().units().1);
            return self.axes().check_distinct();
        } else {
            format!("{} tensors share its storage", self.use_count())
        };
        let message = format!("cannot write {}: {why}; `to_contiguous` makes a copy", self.spec);
        Err(Error::new(ErrorKind::ReadOnly, message))
    }
}

impl<T: Stored, const R: usize, S> From<Tensor<T, R, S>> for DynTensor {
    /// Takes over the storage, with no copy.
    fn from(tensor: Tensor<T, R, S>) -> Self {
        let (spec, strides) = (tensor.spec(), tensor.strides());
        // SAFETY: a tensor keeps invariants 2 and 3, and is the only user of its storage.
        unsafe { Self::from_parts(tensor.storage, tensor.offset, spec, &strides) }
    }
}

impl Default for DynTensor {
    /// An empty `f32` tensor of shape `[0]` on the host.
    fn default() -> Self {
        Tensor::<f32, 1>::from_vec(Vec::new(), [0]).expect("the lengths agree").into()
    }
}

impl PartialEq for DynTensor {
    /// Compares element types, shapes and values, as [`Slice`] does.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
            && with_type!(self.element_type(), T => self.padded::<T>() == other.padded::<T>())
    }
}

impl fmt::Display for DynTensor {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_type!(self.element_type(), T => print::values(self.padded::<T>(), self.rank(), f))
    }
}

impl fmt::Debug for DynTensor {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::heading(self.spec, self.strides(), &self.device(), f)?;
        fmt::Display::fmt(self, f)
    }
}
