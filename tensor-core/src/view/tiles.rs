//! A tile as a view, and its place in another.

use super::{SealedView, SliceMut, View};
use crate::{Element, Number, Tile, par};

impl<T: Element, const M: usize, const N: usize> Tile<T, M, N> {
    #[doc(hidden)]
    pub fn __view_mut(&mut self) -> SliceMut<'_, T, 2> {
        SliceMut::new(self.elements_mut(), [M, N]).expect("a tile has that many elements")
    }
}

impl<T, const M: usize, const N: usize> SealedView for Tile<T, M, N> {}

#[diagnostic::do_not_recommend]
impl<T: Element, const M: usize, const N: usize> View<T, 2> for Tile<T, M, N> {
    fn shape(&self) -> [usize; 2] {
        [M, N]
    }

    #[track_caller]
    fn read(&self, index: [usize; 2]) -> T {
        self[index]
    }
}

/// The index in a view of a tile's element, unless that is beyond the view's last two axes.
pub(super) fn within<const R: usize>(
    shape: [usize; R],
    mut origin: [usize; R],
    element: [usize; 2],
) -> Option<[usize; R]> {
    const { assert!(R >= 2, "a tile needs two axes") };
    for (axis, offset) in (R - 2..).zip(element) {
        origin[axis] = origin[axis].checked_add(offset).filter(|at| *at < shape[axis])?;
    }
    Some(origin)
}

impl<T: Number, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Stores a tile over the last two axes from `origin`, cast to this view's type. What would
    /// fall outside those axes is left out.
    ///
    /// # Panics
    /// If `origin` is out of bounds on another axis, or on device memory.
    #[track_caller]
    pub fn store_tile<U: Number, const M: usize, const N: usize>(
        &mut self,
        origin: [usize; R],
        tile: &Tile<U, M, N>,
    ) {
        for element in par([M, N]) {
            if let Some(index) = within(self.shape(), origin, element) {
                self[index] = tile[element].cast();
            }
        }
    }
}
