//! What every view and tensor tells about itself, on any device.

use super::{Slice, SliceMut, Spec};
use crate::{Device, ElementType, HasAxis, Order, Rank, Value};

/// The kind of memory that holds a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// Ordinary host memory.
    Host,
    /// Host memory that the operating system keeps resident. Its device is the CPU.
    Pinned,
    /// A GPU's memory.
    Device,
}

macro_rules! inspection {
    ($($Type:ty),*) => {$(
        impl<T: Value, const R: usize, S> $Type {
            /// The extent of each axis.
            #[inline(always)]
            #[must_use]
            pub fn shape(&self) -> [usize; R] {
                self.raw().geometry.shape
            }

            /// The distance between neighbours along each axis, in elements.
            #[inline(always)]
            #[must_use]
            pub fn strides(&self) -> [isize; R] {
                self.raw().geometry.strides
            }

            /// The number of axes.
            #[inline]
            #[must_use]
            pub fn rank(&self) -> usize {
                R
            }

            /// The extent of one axis.
            ///
            /// # Panics
            /// If there is no such axis.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn dim(&self, axis: usize) -> usize {
                assert!(axis < R, "there is no axis {axis} at rank {R}");
                self.shape()[axis]
            }

            /// The stride of one axis, in elements.
            ///
            /// # Panics
            /// If there is no such axis.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn stride(&self, axis: usize) -> isize {
                assert!(axis < R, "there is no axis {axis} at rank {R}");
                self.strides()[axis]
            }

            /// The extent of an axis that is checked at compile time.
            #[inline]
            #[must_use]
            pub fn dim_of<const AXIS: usize>(&self) -> usize
            where
                Rank<R>: HasAxis<AXIS>,
            {
                self.dim(AXIS)
            }

            /// The stride of an axis that is checked at compile time.
            #[inline]
            #[must_use]
            pub fn stride_of<const AXIS: usize>(&self) -> isize
            where
                Rank<R>: HasAxis<AXIS>,
            {
                self.stride(AXIS)
            }

            /// The number of elements: the product of the extents.
            #[inline]
            #[must_use]
            pub fn len(&self) -> usize {
                self.raw().geometry.axes().len()
            }

            /// Whether an extent is 0.
            #[inline]
            #[must_use]
            pub fn is_empty(&self) -> bool {
                self.raw().geometry.axes().is_empty()
            }

            /// The element type and the shape, as a value.
            #[inline]
            #[must_use]
            pub fn spec(&self) -> Spec where T: crate::Stored {
                Spec::new(T::STORED_TYPE, &self.shape()).expect("a view keeps invariant 1")
            }

            /// The bytes that one element takes.
            #[inline]
            #[must_use]
            pub fn element_size(&self) -> usize {
                size_of::<T>()
            }

            /// `T` as a value.
            #[inline]
            #[must_use]
            pub fn element_type(&self) -> ElementType where T: crate::Stored {
                T::STORED_TYPE
            }

            /// The device on which kernels that take this run.
            #[inline]
            #[must_use]
            pub fn device(&self) -> Device {
                self.raw().home.device()
            }

            /// The kind of memory that holds the elements.
            #[inline]
            #[must_use]
            pub fn location(&self) -> Location {
                self.raw().home.location()
            }

            /// Whether the elements lie in row-major order with no gaps. Axes of extent 1 do not
            /// count, and an empty view is contiguous.
            #[inline]
            #[must_use]
            pub fn is_contiguous(&self) -> bool {
                self.is_contiguous_in(Order::RowMajor)
            }

            /// Whether the elements lie in `order` with no gaps.
            #[inline]
            #[must_use]
            pub fn is_contiguous_in(&self, order: Order) -> bool {
                self.raw().geometry.axes().is_dense(order)
            }

            /// Forgets the fault of a GPU kernel that wrote this storage, so that it can be read
            /// again. The elements may be partly written. Host memory holds no fault.
            pub fn clear_error(&self) {
                self.raw().home.clear_error();
            }
        }
    )*};
}
pub(crate) use inspection;

inspection!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>);
