//! Whatever has a shape and can be read.

use super::access::unsigned;
use super::tiles::within;
use super::{Slice, SliceMut};
use crate::element::zeroed;
use crate::par::Elements;
use crate::{Computed, Coordinate, Element, Tile, Value};

/// Anything that can be read as a tensor of rank `R`: a view, a tensor or a computed tensor. Sealed.
///
/// A `#[kernel(inline)]` helper that takes `impl View<T, R>` reads it with these methods. The
/// reads are inlined, so a computed input costs no memory.
#[diagnostic::on_unimplemented(
    message = "this argument is not a view of `{T}` with rank {R}",
    label = "found `{Self}`",
    note = "pass a view or a computed tensor, with the helper's element type and rank"
)]
pub trait View<T: Value, const R: usize>: SealedView {
    /// The extent of each axis.
    fn shape(&self) -> [usize; R];

    /// The element at `index`.
    ///
    /// # Panics
    /// If `index` is out of bounds, or on device memory.
    fn read(&self, index: [usize; R]) -> T;

    /// Whether each coordinate is at least 0 and below its extent.
    fn is_in_bounds<C: Coordinate>(&self, index: [C; R]) -> bool {
        unsigned(index).into_iter().zip(self.shape()).all(|(at, extent)| at < extent)
    }

    /// The element at `index`, or zero out of bounds. It panics on device memory.
    #[track_caller]
    fn read_checked<C: Coordinate>(&self, index: [C; R]) -> T {
        self.read_masked(index, zeroed())
    }

    /// The element at `index`, or `fallback` out of bounds. It panics on device memory.
    #[track_caller]
    fn read_masked<C: Coordinate>(&self, index: [C; R], fallback: T) -> T {
        if self.is_in_bounds(index) { self.read(unsigned(index)) } else { fallback }
    }

    /// The block of the last two axes that starts at `origin`, with zeros beyond their ends.
    ///
    /// # Panics
    /// If `origin` is out of bounds on another axis, or on device memory.
    #[track_caller]
    fn tile<const M: usize, const N: usize>(&self, origin: [usize; R]) -> Tile<T, M, N>
    where
        T: Element,
    {
        let room = |axis: usize| self.shape()[axis].saturating_sub(origin[axis]);
        Tile::from_fn([room(R - 2).min(M), room(R - 1).min(N)], |element| {
            within(self.shape(), origin, element).map_or_else(zeroed, |index| self.read(index))
        })
    }
}

pub trait SealedView {}

macro_rules! stored {
    ($($type:ty),*) => {$(
        impl<T, const R: usize, S> SealedView for $type {}

        #[diagnostic::do_not_recommend]
        impl<T: Value, const R: usize, S> View<T, R> for $type {
            #[inline]
            fn shape(&self) -> [usize; R] {
                Self::shape(self)
            }

            #[inline]
            #[track_caller]
            fn read(&self, index: [usize; R]) -> T {
                self[index]
            }
        }
    )*};
}
pub(crate) use stored;

stored!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>);

impl<V: SealedView> SealedView for &V {}

#[diagnostic::do_not_recommend]
impl<T: Value, const R: usize, V: View<T, R>> View<T, R> for &V {
    #[inline]
    fn shape(&self) -> [usize; R] {
        V::shape(self)
    }

    #[inline]
    #[track_caller]
    fn read(&self, index: [usize; R]) -> T {
        V::read(self, index)
    }
}

impl<P, E> SealedView for Computed<P, E> {}

impl<T: Value, E: Elements<usize, Item = T>> View<T, 1> for Computed<usize, E> {
    fn shape(&self) -> [usize; 1] {
        Self::shape(self)
    }

    fn read(&self, [at]: [usize; 1]) -> T {
        Self::read(self, at)
    }
}

impl<T: Value, const R: usize, E: Elements<[usize; R], Item = T>> View<T, R>
    for Computed<[usize; R], E>
{
    fn shape(&self) -> [usize; R] {
        Self::shape(self)
    }

    fn read(&self, index: [usize; R]) -> T {
        Self::read(self, index)
    }
}
