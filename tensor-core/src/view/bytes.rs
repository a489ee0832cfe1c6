//! Bytes, such as those of a mapped file, as a view of numbers or structs.

use std::any::type_name;

use bytemuck::{AnyBitPattern, Pod, PodCastError};

use super::{Slice, SliceMut};
use crate::geometry::shape_error;
use crate::{Error, Value};

impl<'a, T: Value + AnyBitPattern, const R: usize> Slice<'a, T, R> {
    /// Views all of `bytes` as elements in row-major order, with no copy. Derive `bytemuck::Pod` for a struct.
    ///
    /// # Errors
    /// If `bytes` is not aligned for `T`, or is not exactly the size of `shape`.
    pub fn from_bytes(bytes: &'a [u8], shape: [usize; R]) -> Result<Self, Error> {
        Self::new(
            bytemuck::try_cast_slice(bytes).map_err(|why| refusal::<T>(why, bytes.len()))?,
            shape,
        )
    }
}

impl<'a, T: Value + Pod, const R: usize> SliceMut<'a, T, R> {
    /// As [`Slice::from_bytes`], to write. `T` has no padding, so every byte stays initialised.
    ///
    /// # Errors
    /// If `bytes` is not aligned for `T`, or is not exactly the size of `shape`.
    pub fn from_bytes(bytes: &'a mut [u8], shape: [usize; R]) -> Result<Self, Error> {
        let len = bytes.len();
        Self::new(bytemuck::try_cast_slice_mut(bytes).map_err(|why| refusal::<T>(why, len))?, shape)
    }
}

fn refusal<T>(why: PodCastError, len: usize) -> Error {
    let (name, size, alignment) = (type_name::<T>(), size_of::<T>(), align_of::<T>());
    match why {
        PodCastError::TargetAlignmentGreaterAndInputNotAligned => shape_error!(
            "the bytes of `{name}` must start at a multiple of {alignment}; copy them with \
             `bytemuck::pod_collect_to_vec`"
        ),
        _ => shape_error!("{len} bytes are not a whole number of `{name}`, which has {size}"),
    }
}
