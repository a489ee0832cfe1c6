//! Equality of values.

use super::Tensor;
use crate::{Slice, SliceMut, Value};

impl<T: Value + PartialEq, const R: usize, S, Z> PartialEq<Slice<'_, T, R, Z>>
    for Slice<'_, T, R, S>
{
    /// Compares shapes and values, whatever the strides. Device memory is copied to the host, and
    /// if that fails it equals nothing.
    fn eq(&self, other: &Slice<'_, T, R, Z>) -> bool {
        let compare = || self.on_host(|a| other.on_host(|b| a.iter().eq(b)))?;
        self.shape() == other.shape() && compare() == Ok(true)
    }
}

impl<T: Value + PartialEq, const R: usize, S, Z> PartialEq<SliceMut<'_, T, R, Z>>
    for SliceMut<'_, T, R, S>
{
    /// As for [`Slice`].
    fn eq(&self, other: &SliceMut<'_, T, R, Z>) -> bool {
        self.view() == other.view()
    }
}

impl<T: Value + PartialEq, const R: usize, S, Z> PartialEq<Tensor<T, R, Z>> for Tensor<T, R, S> {
    /// As for [`Slice`].
    fn eq(&self, other: &Tensor<T, R, Z>) -> bool {
        self.view() == other.view()
    }
}
