//! A tensor has the methods of a view, from the same macros.

use std::ops::{Index, IndexMut};

use super::Tensor;
use crate::geometry::indices;
use crate::view::{
    SealedView, borrowed_iteration, exclusive_iteration, exclusive_placement, inspection,
    out_of_bounds, reads, shared_iteration, shared_placement, stored, unsigned, writes,
};
use crate::{
    Coordinate, Device, ElementType, HasAxis, Iter, IterMut, Location, Order, Rank, Region, Slice,
    SliceMut, Spec, Value, View,
};

reads!(Tensor<T, R, S>);
writes!(Tensor<T, R, S>);
stored!(Tensor<T, R, S>);
inspection!(Tensor<T, R, S>);
borrowed_iteration! {
    &'a Tensor<T, R, S> => Iter iter,
    &'a mut Tensor<T, R, S> => IterMut iter_mut
}
shared_iteration!(Tensor<T, R, S> => '_);
exclusive_iteration!(Tensor<T, R, S> => view_mut);
shared_placement!(Tensor<T, R, S>);
exclusive_placement!(Tensor<T, R, S>);

impl<'a, T: Value, const R: usize, S> From<&'a Tensor<T, R, S>> for Slice<'a, T, R, S> {
    #[inline]
    fn from(tensor: &'a Tensor<T, R, S>) -> Self {
        tensor.view()
    }
}

impl<'a, T: Value, const R: usize, S> From<&'a mut Tensor<T, R, S>> for SliceMut<'a, T, R, S> {
    #[inline]
    fn from(tensor: &'a mut Tensor<T, R, S>) -> Self {
        tensor.view_mut()
    }
}
