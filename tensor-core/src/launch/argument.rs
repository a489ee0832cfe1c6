//! What a caller may pass for a view.

use std::ptr::NonNull;

use super::StaticShape;
use crate::cpu::HostView;
use crate::element::Packing;
use crate::geometry::Geometry;
use crate::gpu::{Binding, Buffer, Gpu, Units};
use crate::view::Raw;
use crate::{Device, Shape, Slice, SliceMut, Tensor, Value};

/// What a kernel takes for a [`Slice`]: `&tensor`, or any view or reference to one. Sealed.
#[diagnostic::on_unimplemented(
    message = "this argument is not a view of `{T}` with rank {R}",
    label = "found `{Self}`",
    note = "pass `&tensor` or a `Slice`, with the kernel's element type and rank"
)]
pub trait Input<T, const R: usize>: Sealed<T, R> {
    /// The extents that the argument's type records.
    type Shape: Shape<R>;

    /// The argument as a view, for a function that prepares it for a kernel.
    fn as_view(&self) -> Slice<'_, T, R>;

    #[doc(hidden)]
    fn __bind(&self, name: &'static str) -> Bound<'_, T, R>;

    #[doc(hidden)]
    fn __shape(&self) -> StaticShape<Self::Shape, R> {
        StaticShape::NEW
    }
}

/// What a kernel takes for a [`SliceMut`]: `&mut tensor`, a `SliceMut` or `&mut` to one. Sealed.
#[diagnostic::on_unimplemented(
    message = "this argument is not a writable view of `{T}` with rank {R}",
    label = "found `{Self}`",
    note = "pass `&mut tensor` or a `SliceMut`, with the kernel's element type and rank"
)]
pub trait Output<T, const R: usize>: Sealed<T, R> {
    /// The extents that the argument's type records.
    type Shape: Shape<R>;

    /// The argument as a view, for a function that prepares it for a kernel.
    fn as_view_mut(&mut self) -> SliceMut<'_, T, R>;

    #[doc(hidden)]
    fn __bind(&mut self, name: &'static str) -> Bound<'_, T, R>;

    #[doc(hidden)]
    fn __shape(&self) -> StaticShape<Self::Shape, R> {
        StaticShape::NEW
    }
}

pub trait Sealed<T, const R: usize> {}

macro_rules! outputs {
    ($($type:ty => $method:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Value, const R: usize, S: Shape<R>> Output<T, R> for $type {
            type Shape = S;

            #[inline(always)]
            fn as_view_mut(&mut self) -> SliceMut<'_, T, R> {
                self.$method().without_shape()
            }

            #[inline(always)]
            fn __bind(&mut self, name: &'static str) -> Bound<'_, T, R> {
                Bound::new(name, self.raw())
            }
        }
    )*};
}

macro_rules! inputs {
    ($($type:ty),*) => {
        $(impl<T: Value, const R: usize, S> Sealed<T, R> for $type {})*
        $(
            #[diagnostic::do_not_recommend]
            impl<T: Value, const R: usize, S: Shape<R>> Input<T, R> for $type {
                type Shape = S;

                #[inline(always)]
                fn as_view(&self) -> Slice<'_, T, R> {
                    self.view().without_shape()
                }

                #[inline(always)]
                fn __bind(&self, name: &'static str) -> Bound<'_, T, R> {
                    Bound::new(name, self.raw())
                }
            }
        )*
    };
}

inputs! {
    Slice<'_, T, R, S>, &Slice<'_, T, R, S>,
    SliceMut<'_, T, R, S>, &SliceMut<'_, T, R, S>, &mut SliceMut<'_, T, R, S>,
    &Tensor<T, R, S>, &mut Tensor<T, R, S>
}
outputs! {
    SliceMut<'_, T, R, S> => reborrow,
    &mut SliceMut<'_, T, R, S> => reborrow,
    &mut Tensor<T, R, S> => view_mut
}

/// A view that a launch has borrowed.
pub struct Bound<'a, T, const R: usize> {
    pub(crate) name: &'static str,
    pub(crate) raw: Raw<'a, T, R>,
    /// Otherwise every extent is zero, and the kernel knows not to use it.
    is_given: bool,
}

/// Binds an empty view in the place of `None`.
#[inline(always)]
pub fn bind_optional<'a, T: Value, const R: usize>(
    view: &'a Option<impl Input<T, R>>,
    name: &'static str,
) -> Bound<'a, T, R> {
    let raw = Raw::host(NonNull::dangling(), 0, Geometry { shape: [0; R], strides: [1; R] });
    view.as_ref().map_or(Bound { name, raw, is_given: false }, |view| view.__bind(name))
}

impl<'a, T, const R: usize> Bound<'a, T, R> {
    #[inline(always)]
    pub(crate) fn new(name: &'static str, raw: Raw<'a, T, R>) -> Self {
        Self { name, raw, is_given: true }
    }
}

impl<T: Value, const R: usize> Bound<'_, T, R> {
    /// On device memory only its shape means anything.
    #[inline(always)]
    pub fn host(&self) -> HostView<T, R> {
        let geometry = self.raw.geometry;
        HostView { origin: self.raw.origin, shape: geometry.shape, strides: geometry.strides }
    }

    #[inline(always)]
    pub fn argument(&self) -> Argument<'_> {
        let Raw { home, offset, geometry, .. } = &self.raw;
        let (shape, strides) = (&geometry.shape, &geometry.strides);
        let (buffer, packing) = (home.buffer(), &const { T::__PACKING });
        Argument {
            name: self.name,
            buffer,
            offset: *offset,
            shape,
            strides,
            packing,
            is_given: self.is_given,
        }
    }
}

/// A view with its element type and rank erased.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub(super) name: &'static str,
    buffer: Option<&'a Buffer>,
    offset: usize,
    pub(super) shape: &'a [usize],
    pub(super) strides: &'a [isize],
    pub(super) packing: &'static Packing,
    pub(super) is_given: bool,
}

impl<'a> Argument<'a> {
    #[inline(always)]
    pub(super) fn gpu(&self) -> Option<Gpu> {
        self.buffer.map(Buffer::gpu)
    }

    pub(crate) fn device(&self) -> Device {
        self.gpu().map_or(Device::cpu(), Device::from_gpu)
    }

    pub(super) fn units(&self, or_else: impl FnOnce() -> Option<&'a Buffer>) -> Option<Units<'a>> {
        let Self { offset, shape, strides, .. } = *self;
        self.buffer
            .or_else(or_else)
            .map(|buffer| Units::new(Binding { buffer, offset, shape, strides }, *self.packing))
    }
}
