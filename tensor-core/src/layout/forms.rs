//! A layout's methods as helpers, which the views through it call on every device.

use super::{Injective, Layout};
use crate::kernel;

#[kernel(inline)]
pub fn shape_of<L: Layout<R, P>, const R: usize, const P: usize>(
    layout: L,
    parent: [usize; P],
) -> [usize; R] {
    layout.shape(parent)
}

#[kernel(inline)]
pub fn is_stored<L: Layout<R, P>, const R: usize, const P: usize>(
    layout: L,
    index: [usize; R],
    parent: [usize; P],
) -> bool {
    layout.is_stored(index, parent)
}

#[kernel(inline)]
pub fn locate<L: Layout<R, P>, const R: usize, const P: usize>(
    layout: L,
    index: [usize; R],
    parent: [usize; P],
) -> [usize; P] {
    layout.locate(index, parent)
}

#[kernel(inline)]
pub fn locate_injectively<L: Injective<R, P>, const R: usize, const P: usize>(
    layout: L,
    index: [usize; R],
    parent: [usize; P],
) -> [usize; P] {
    layout.locate(index, parent)
}
