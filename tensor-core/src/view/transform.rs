//! Views of views. Each takes constant time, works on any device, and allocates only for an error.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Raw, Slice, SliceMut};
use crate::geometry::{self, Geometry, OneAbove, Rank, check_axis, check_permutation, shape_error};
use crate::{Error, Selection, Value};

/// Each result reaches some of the same elements, and none twice that was not reached twice before.
/// A view may therefore hand its own claim on to it.
impl<'a, T, const R: usize> Raw<'a, T, R> {
    #[inline]
    fn narrow(self, axis: usize, range: Range<usize>) -> Result<Self, Error> {
        let Geometry { mut shape, strides } = self.geometry;
        let distance = geometry::narrow(&mut shape, &strides, axis, range)?;
        Ok(self.moved(distance, Geometry { shape, strides }))
    }

    #[inline]
    fn window(self, position: [usize; R], size: [usize; R]) -> Self {
        let Geometry { shape, strides } = self.geometry;
        let shape = std::array::from_fn(|a| size[a].min(shape[a].saturating_sub(position[a])));
        self.moved(self.geometry.distance(position), Geometry { shape, strides })
    }

    #[inline]
    pub(super) fn index_axis<const Q: usize>(
        self,
        axis: usize,
        index: usize,
    ) -> Result<Raw<'a, T, Q>, Error>
    where
        Rank<R>: OneAbove<Q>,
    {
        check_axis(axis, R)?;
        let extent = self.geometry.shape[axis];
        if index >= extent {
            return Err(no_such_index(axis, index, extent));
        }
        Ok(self.drop_axis(axis, index))
    }

    /// `index` must be in bounds.
    #[inline(always)]
    fn drop_axis<const Q: usize>(self, axis: usize, index: usize) -> Raw<'a, T, Q>
    where
        Rank<R>: OneAbove<Q>,
    {
        let Geometry { shape, strides } = self.geometry;
        let rest = Geometry {
            shape: Rank::<R>::__remove(&shape, axis),
            strides: Rank::<R>::__remove(&strides, axis),
        };
        self.moved(index.cast_signed().wrapping_mul(strides[axis]), rest)
    }

    #[inline]
    #[track_caller]
    fn at<const Q: usize>(self, index: usize) -> Raw<'a, T, Q>
    where
        Rank<R>: OneAbove<Q>,
    {
        let extent = self.geometry.shape[0];
        assert!(index < extent, "{}", no_such_index(0, index, extent));
        self.drop_axis(0, index)
    }

    #[inline]
    #[track_caller]
    fn last_axes<const K: usize>(self, batch: &[usize]) -> Raw<'a, T, K> {
        const { assert!(K <= R, "`last_axes` cannot keep more axes than the view has") };
        let Geometry { shape, strides } = self.geometry;
        let mut first = [0; R];
        for (axis, &index) in batch[..R - K].iter().enumerate() {
            assert!(index < shape[axis], "{}", no_such_index(axis, index, shape[axis]));
            first[axis] = index;
        }
        let shape = std::array::from_fn(|axis| shape[R - K + axis]);
        let strides = std::array::from_fn(|axis| strides[R - K + axis]);
        self.moved(self.geometry.distance(first), Geometry { shape, strides })
    }
}

#[cold]
fn no_such_index(axis: usize, index: usize, extent: usize) -> Error {
    shape_error!("index {index} is out of bounds for axis {axis}, whose extent is {extent}")
}

macro_rules! transforms {
    ($($View:ident),*) => {$(
        impl<'a, T: Value, const R: usize, S> $View<'a, T, R, S> {
            /// Swaps two axes.
            ///
            /// # Errors
            /// If there is no such axis.
            #[inline]
            pub fn transpose(self, a: usize, b: usize) -> Result<$View<'a, T, R>, Error> {
                let mut raw = self.raw;
                geometry::transpose(&mut raw.geometry.shape, &mut raw.geometry.strides, a, b)?;
                Ok($View { raw, marker: PhantomData })
            }

            /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this view.
            ///
            /// # Errors
            /// Unless `axes` names each axis once.
            #[inline]
            pub fn permute(self, axes: [usize; R]) -> Result<$View<'a, T, R>, Error> {
                check_permutation(&axes, R)?;
                let Geometry { shape, strides } = self.raw.geometry;
                let (shape, strides) = (axes.map(|a| shape[a]), axes.map(|a| strides[a]));
                let raw = self.raw.moved(0, Geometry { shape, strides });
                Ok($View { raw, marker: PhantomData })
            }

            /// Keeps a range of one axis.
            ///
            /// # Errors
            /// If there is no such axis, or the range runs backwards or past its end.
            #[inline]
            pub fn narrow(
                self,
                axis: usize,
                range: Range<usize>,
            ) -> Result<$View<'a, T, R>, Error> {
                Ok($View { raw: self.raw.narrow(axis, range)?, marker: PhantomData })
            }

            /// Keeps a range or an index of each axis, as [`s!`](crate::s) gives them.
            ///
            /// # Errors
            /// If a position is out of bounds, or a step is 0.
            #[inline]
            pub fn slice<const Q: usize>(
                self,
                selection: Selection<R, Q>,
            ) -> Result<$View<'a, T, Q>, Error> {
                let (distance, new) = selection.apply(self.raw.geometry.axes())?;
                Ok($View { raw: self.raw.moved(distance, new), marker: PhantomData })
            }

            /// Reverses one axis.
            ///
            /// # Errors
            /// If there is no such axis.
            #[inline]
            pub fn flip(self, axis: usize) -> Result<$View<'a, T, R>, Error> {
                check_axis(axis, R)?;
                let mut new = self.raw.geometry;
                let distance = geometry::step(&mut new.shape[axis], &mut new.strides[axis], -1);
                Ok($View { raw: self.raw.moved(distance, new), marker: PhantomData })
            }

            /// Gives the same elements, in the same row-major order, another shape.
            ///
            /// # Errors
            /// If the number of elements differs, or no strides can express the result. In that
            /// case call [`to_contiguous`](Self::to_contiguous) first.
            #[inline]
            pub fn reshape<const Q: usize>(
                self,
                shape: [usize; Q],
            ) -> Result<$View<'a, T, Q>, Error> {
                let mut new = Geometry::new(shape, [0; Q])?;
                geometry::reshape(self.raw.geometry.axes(), &shape, &mut new.strides)?;
                Ok($View { raw: self.raw.moved(0, new), marker: PhantomData })
            }

            /// Keeps one index of one axis, and drops that axis.
            ///
            /// # Errors
            /// If there is no such axis or index.
            #[inline]
            pub fn index_axis<const Q: usize>(
                self,
                axis: usize,
                index: usize,
            ) -> Result<$View<'a, T, Q>, Error>
            where
                Rank<R>: OneAbove<Q>,
            {
                Ok($View { raw: self.raw.index_axis(axis, index)?, marker: PhantomData })
            }

            /// Drops an axis of extent 1.
            ///
            /// # Errors
            /// If there is no such axis, or its extent is not 1.
            #[inline]
            pub fn remove_axis<const Q: usize>(self, axis: usize) -> Result<$View<'a, T, Q>, Error>
            where
                Rank<R>: OneAbove<Q>,
            {
                check_axis(axis, R)?;
                match self.dim(axis) {
                    1 => self.index_axis(axis, 0),
                    n => Err(shape_error!("cannot remove axis {axis}: its extent is {n}, not 1")),
                }
            }

            /// Adds an axis of extent 1, which becomes axis `axis` of the result.
            ///
            /// # Errors
            /// If the result has no such axis.
            #[inline]
            pub fn insert_axis<const Q: usize>(self, axis: usize) -> Result<$View<'a, T, Q>, Error>
            where
                Rank<Q>: OneAbove<R>,
            {
                check_axis(axis, Q)?;
                let Geometry { shape, strides } = self.raw.geometry;
                let new = Geometry {
                    shape: Rank::<Q>::__insert(shape, axis, 1),
                    strides: Rank::<Q>::__insert(strides, axis, 1),
                };
                Ok($View { raw: self.raw.moved(0, new), marker: PhantomData })
            }

            /// Splits one axis into the indices below `index` and the rest.
            ///
            /// # Errors
            /// If there is no such axis, or `index` is above its extent.
            #[inline]
            pub fn split_at(
                self,
                axis: usize,
                index: usize,
            ) -> Result<($View<'a, T, R>, $View<'a, T, R>), Error> {
                let low = self.raw.narrow(axis, 0..index)?;
                let high = self.raw.narrow(axis, index..self.dim(axis))?;
                // The halves share no index, so by invariant 5 mutable ones share no element.
                let half = |raw| $View { raw, marker: PhantomData };
                Ok((half(low), half(high)))
            }
        }
    )*};
}

transforms!(Slice, SliceMut);

impl<'a, T: Value, const R: usize, S> Slice<'a, T, R, S> {
    /// Keeps one index of the first axis, and drops that axis.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn at<const Q: usize>(self, index: usize) -> Slice<'a, T, Q>
    where
        Rank<R>: OneAbove<Q>,
    {
        Slice { raw: self.raw.at(index), marker: PhantomData }
    }

    /// Keeps the last `K` axes, at one point of the others. Any later coordinates of `batch` are ignored,
    /// so it may come from `par(batch)` under `#[shape(..batch, n)]` at any rank.
    ///
    /// # Panics
    /// If `batch` is too short or out of bounds.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn last_axes<const K: usize>(self, batch: impl AsRef<[usize]>) -> Slice<'a, T, K> {
        Slice { raw: self.raw.last_axes(batch.as_ref()), marker: PhantomData }
    }

    /// Repeats the view over `shape` by NumPy's rule: axes are matched from the last, an extent of
    /// 1 stretches, and new axes go in front.
    ///
    /// # Errors
    /// If another extent would have to change, or the rank to fall.
    #[inline]
    pub fn broadcast_to<const Q: usize>(self, shape: [usize; Q]) -> Result<Slice<'a, T, Q>, Error> {
        let mut new = Geometry::new(shape, [0; Q])?;
        geometry::broadcast(self.raw.geometry.axes(), &shape, &mut new.strides)?;
        Ok(Slice { raw: self.raw.moved(0, new), marker: PhantomData })
    }

    /// The block of `size` that starts at `position`, clamped to this view. It may be empty.
    #[inline]
    #[must_use]
    pub fn window(self, position: [usize; R], size: [usize; R]) -> Slice<'a, T, R> {
        Slice { raw: self.raw.window(position, size), marker: PhantomData }
    }

    /// The block of `size` that starts at `position`, with no clamping.
    ///
    /// # Safety
    /// On each axis, `position + size` must be at most the extent.
    #[inline]
    #[must_use]
    pub unsafe fn window_unchecked(
        self,
        position: [usize; R],
        size: [usize; R],
    ) -> Slice<'a, T, R> {
        debug_assert_eq!(self.window(position, size).shape(), size);
        let old = self.raw.geometry;
        let raw = self.raw.moved(old.distance(position), Geometry { shape: size, ..old });
        // SAFETY: the caller promises a block inside this view, so invariants 1 to 4 carry over.
        unsafe { Slice::from_raw(raw) }
    }
}

impl<T: Value, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Borrows one index of the first axis, and drops that axis.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn at_mut<const Q: usize>(&mut self, index: usize) -> SliceMut<'_, T, Q>
    where
        Rank<R>: OneAbove<Q>,
    {
        SliceMut { raw: self.raw.at(index), marker: PhantomData }
    }

    /// As [`Slice::last_axes`], to write.
    ///
    /// # Panics
    /// If `batch` is too short or out of bounds.
    #[inline]
    #[must_use]
    #[track_caller]
    pub fn last_axes_mut<const K: usize>(
        &mut self,
        batch: impl AsRef<[usize]>,
    ) -> SliceMut<'_, T, K> {
        SliceMut { raw: self.raw.last_axes(batch.as_ref()), marker: PhantomData }
    }

    /// Reads the block of `size` that starts at `position`, clamped to this view. It may be empty.
    #[inline]
    #[must_use]
    pub fn window(&self, position: [usize; R], size: [usize; R]) -> Slice<'_, T, R> {
        self.view().window(position, size)
    }

    /// Borrows the block of `size` that starts at `position`, clamped to this view. It may be empty.
    #[inline]
    #[must_use]
    pub fn window_mut(&mut self, position: [usize; R], size: [usize; R]) -> SliceMut<'_, T, R> {
        SliceMut { raw: self.raw.window(position, size), marker: PhantomData }
    }
}
