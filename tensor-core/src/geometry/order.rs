//! The orders in which dense tensors lie in memory.

use super::Geometry;
use crate::Error;

/// The order in which the elements of a dense tensor lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The last axis is contiguous, as in C. Shape `[2, 3, 4]` has strides `[12, 4, 1]`.
    #[default]
    RowMajor,
    /// The first axis is contiguous, as in Fortran. Shape `[2, 3, 4]` has strides `[1, 2, 6]`.
    ColumnMajor,
    /// A row-major batch of column-major matrices, as batched BLAS routines take. Shape
    /// `[2, 3, 4]` has strides `[12, 1, 3]`.
    BatchedColumnMajor,
}

impl Order {
    /// The strides, in elements, of `shape` in this order. An extent of 0 counts as 1.
    ///
    /// # Errors
    /// If the number of elements overflows an `isize`.
    #[inline]
    pub fn strides<const R: usize>(self, shape: [usize; R]) -> Result<[isize; R], Error> {
        Ok(Geometry::dense(shape, self)?.strides)
    }

    /// `shape` must keep invariant 1.
    #[inline]
    pub(crate) fn write_strides(self, shape: &[usize], strides: &mut [isize]) {
        let mut stride = 1;
        for axis in self.fastest_first(shape.len()) {
            strides[axis] = stride;
            stride *= shape[axis].max(1).cast_signed();
        }
    }

    #[inline]
    pub(super) fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).map(move |place| match self {
            Self::ColumnMajor => place,
            Self::BatchedColumnMajor if rank >= 2 && place < 2 => rank - 2 + place,
            Self::RowMajor | Self::BatchedColumnMajor => rank - 1 - place,
        })
    }
}
