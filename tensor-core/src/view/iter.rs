//! Iteration over elements on the host, and over sub-views on any device.

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;

use super::{Raw, Slice, SliceMut};
use crate::geometry::{OneAbove, Rank, Rows, check_axis, indices};
use crate::{Error, Order, Value};

/// The address of each element of a host view, in row-major order of the indices.
#[derive(Clone)]
struct Walk<T, const R: usize> {
    origin: *mut T,
    /// The rows after the current one. A contiguous view has none: since that is settled before a
    /// `for` loop starts, the compiler can split off a plain, vectorised loop for it.
    rows: Option<Rows<R, 1>>,
    next: *mut T,
    left_in_row: usize,
    /// Those of the later rows that have not been taken from the back.
    left_after_row: usize,
    /// The position after the last element that is left, and what gives its address.
    back: (usize, [usize; R], [isize; R]),
}

impl<T, const R: usize> Walk<T, R> {
    #[inline]
    #[track_caller]
    fn new(raw: Raw<'_, T, R>) -> Self {
        let (origin, geometry) = (raw.host_origin(), raw.geometry);
        let len = geometry.axes().len();
        let back = (len, geometry.shape, geometry.strides);
        if geometry.axes().is_dense(Order::RowMajor) {
            return Self {
                origin,
                rows: None,
                next: origin,
                left_in_row: len,
                left_after_row: 0,
                back,
            };
        }
        let rows = Some(Rows::new(geometry.shape, [geometry.strides]));
        Self { origin, rows, next: origin, left_in_row: 0, left_after_row: len, back }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<*mut T> {
        let mut step = 1;
        if let Some(rows) = &mut self.rows {
            [step] = rows.step;
            if self.left_in_row == 0 {
                let [start] = rows.next().filter(|_| self.left_after_row > 0)?;
                self.next = self.origin.wrapping_offset(start);
                self.left_in_row = rows.row_len.min(self.left_after_row);
                self.left_after_row -= self.left_in_row;
            }
        } else if self.left_in_row == 0 {
            return None;
        }
        let element = self.next;
        self.next = element.wrapping_offset(step);
        self.left_in_row -= 1;
        Some(element)
    }

    #[inline]
    fn next_back(&mut self) -> Option<*mut T> {
        let left =
            if self.left_after_row > 0 { &mut self.left_after_row } else { &mut self.left_in_row };
        *left = left.checked_sub(1)?;
        self.back.0 -= 1;
        let (mut position, shape, strides) = self.back;
        if self.rows.is_none() {
            return Some(self.origin.wrapping_add(position));
        }
        let offset = shape.iter().zip(strides).rev().map(|(extent, stride)| {
            let coordinate = position % extent;
            position /= extent;
            coordinate.cast_signed() * stride
        });
        Some(self.origin.wrapping_offset(offset.sum()))
    }

    #[inline]
    fn len(&self) -> usize {
        self.left_in_row + self.left_after_row
    }

    #[inline]
    fn fold<B>(self, init: B, mut f: impl FnMut(B, *mut T) -> B) -> B {
        let [step] = self.rows.as_ref().map_or([1], |rows| rows.step);
        let mut fold_row = |so_far, first: *mut T, len: usize| {
            let places = 0..len.cast_signed();
            if step == 1 {
                places.fold(so_far, |so_far, i| f(so_far, first.wrapping_offset(i)))
            } else {
                places.fold(so_far, |so_far, i| f(so_far, first.wrapping_offset(i * step)))
            }
        };
        let so_far = fold_row(init, self.next, self.left_in_row);
        let Some(rows) = self.rows else { return so_far };
        let (row_len, mut left) = (rows.row_len, self.left_after_row);
        rows.fold(so_far, |so_far, [at]| {
            let len = row_len.min(left);
            left -= len;
            fold_row(so_far, self.origin.wrapping_offset(at), len)
        })
    }
}

/// The elements of a view in row-major order of their indices, from [`Slice::iter`].
#[derive(Clone)]
#[must_use = "iterators are lazy"]
pub struct Iter<'a, T, const R: usize>(Walk<T, R>, PhantomData<&'a T>);

/// The elements of a view in row-major order of their indices, from [`SliceMut::iter_mut`].
#[must_use = "iterators are lazy"]
pub struct IterMut<'a, T, const R: usize>(Walk<T, R>, PhantomData<&'a mut T>);

macro_rules! iterator {
    ($Iter:ident, $View:ident $(, $mut:tt)?) => {
        // SAFETY: it holds the claim of the view that it came from: invariant 4.
        unsafe impl<T: Value, const R: usize> Send for $Iter<'_, T, R> {}
        // SAFETY: `&self` reaches no element for writing, which keeps invariant 4.
        unsafe impl<T: Value, const R: usize> Sync for $Iter<'_, T, R> {}

        impl<'a, T: Value, const R: usize> Iterator for $Iter<'a, T, R> {
            type Item = &'a $($mut)? T;

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                // SAFETY: the walk visits each index in bounds once, so invariants 2 to 5 apply.
                self.0.next().map(|element| unsafe { &$($mut)? *element })
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.len(), Some(self.0.len()))
            }

            #[inline]
            fn fold<B, F: FnMut(B, Self::Item) -> B>(self, init: B, mut f: F) -> B {
                // SAFETY: the walk visits each index in bounds once, so invariants 2 to 5 apply.
                self.0.fold(init, |so_far, element| f(so_far, unsafe { &$($mut)? *element }))
            }
        }

        impl<T: Value, const R: usize> DoubleEndedIterator for $Iter<'_, T, R> {
            #[inline]
            fn next_back(&mut self) -> Option<Self::Item> {
                // SAFETY: the walk visits each index in bounds once, so invariants 2 to 5 apply.
                self.0.next_back().map(|element| unsafe { &$($mut)? *element })
            }
        }

        impl<T: Value, const R: usize> ExactSizeIterator for $Iter<'_, T, R> {}
        impl<T: Value, const R: usize> FusedIterator for $Iter<'_, T, R> {}

        impl<T, const R: usize> fmt::Debug for $Iter<'_, T, R> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($Iter)).field("len", &self.0.len()).finish()
            }
        }

        impl<'a, T: Value, const R: usize, S> IntoIterator for $View<'a, T, R, S> {
            type Item = &'a $($mut)? T;
            type IntoIter = $Iter<'a, T, R>;

            #[inline]
            #[track_caller]
            fn into_iter(self) -> Self::IntoIter {
                $Iter(Walk::new(self.raw), PhantomData)
            }
        }

        impl<'a, T: Value, const R: usize, S> $View<'a, T, R, S> {
            /// The views that [`index_axis`](Self::index_axis) gives for each index of one axis, on
            /// any device.
            ///
            /// # Errors
            /// If there is no such axis.
            #[inline]
            pub fn axis_iter<const Q: usize>(
                self,
                axis: usize,
            ) -> Result<
                impl DoubleEndedIterator<Item = $View<'a, T, Q>> + ExactSizeIterator + Send,
                Error,
            >
            where
                Rank<R>: OneAbove<Q>,
            {
                check_axis(axis, R)?;
                let whole = self.without_shape();
                Ok((0..whole.dim(axis)).map(move |index| {
                    let part = whole.claim().index_axis(axis, index).expect("it is in bounds");
                    // SAFETY: the parts share no index, so by invariant 5 mutable ones share no
                    // element, and `whole` is not used for anything else.
                    unsafe { $View::from_raw(part) }
                }))
            }

            /// A closure that calls this captures the whole view, which is `Send` as its field is not.
            #[inline(always)]
            fn claim(&self) -> Raw<'a, T, R> {
                self.raw
            }
        }
    };
}

iterator!(Iter, Slice);
iterator!(IterMut, SliceMut, mut);

macro_rules! borrowed_iteration {
    ($($Borrow:ty => $Iter:ident $iter:ident),*) => {$(
        impl<'a, T: Value, const R: usize, S> IntoIterator for $Borrow {
            type Item = <$Iter<'a, T, R> as Iterator>::Item;
            type IntoIter = $Iter<'a, T, R>;

            #[inline]
            #[track_caller]
            fn into_iter(self) -> Self::IntoIter {
                self.$iter()
            }
        }
    )*};
}
pub(crate) use borrowed_iteration;

borrowed_iteration! {
    &'a Slice<'_, T, R, S> => Iter iter,
    &'a SliceMut<'_, T, R, S> => Iter iter,
    &'a mut SliceMut<'_, T, R, S> => IterMut iter_mut
}

macro_rules! shared_iteration {
    ($($Type:ty => $borrow:lifetime),*) => {$(
        impl<'a, T: Value, const R: usize, S> $Type {
            /// The elements, in row-major order of their indices.
            ///
            /// # Panics
            /// On device memory.
            #[inline]
            #[track_caller]
            pub fn iter(&self) -> Iter<$borrow, T, R> {
                self.view().into_iter()
            }

            /// Each index with its element, in row-major order.
            ///
            /// # Panics
            /// On device memory.
            #[inline]
            #[track_caller]
            pub fn indexed_iter(&self) -> impl ExactSizeIterator<Item = ([usize; R], &T)> {
                indices(self.shape()).zip(self.iter())
            }
        }
    )*};
}
pub(crate) use shared_iteration;

shared_iteration!(Slice<'a, T, R, S> => 'a, SliceMut<'a, T, R, S> => '_);

macro_rules! exclusive_iteration {
    ($($Type:ty => $view:ident),*) => {$(
        impl<T: Value, const R: usize, S> $Type {
            /// The elements for writing, in row-major order of their indices.
            ///
            /// # Panics
            /// On device memory.
            #[inline]
            #[track_caller]
            pub fn iter_mut(&mut self) -> IterMut<'_, T, R> {
                self.$view().into_iter()
            }

            /// Each index with its element for writing, in row-major order.
            ///
            /// # Panics
            /// On device memory.
            #[inline]
            #[track_caller]
            pub fn indexed_iter_mut(
                &mut self,
            ) -> impl ExactSizeIterator<Item = ([usize; R], &mut T)> {
                indices(self.shape()).zip(self.iter_mut())
            }
        }
    )*};
}
pub(crate) use exclusive_iteration;

exclusive_iteration!(SliceMut<'_, T, R, S> => reborrow);
