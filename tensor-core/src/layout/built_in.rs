//! The layouts that come with the crate. They use only the public language.

use super::{Injective, Layout};
use crate::{Error, ErrorKind, Value, kernel};

/// The parent as it is. A plain view has this layout when a kernel takes it as `impl View`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Value)]
pub struct Same {}

#[kernel(inline)]
impl<const R: usize> Layout<R, R> for Same {
    fn shape(self, parent: [usize; R]) -> [usize; R] {
        parent
    }

    fn locate(self, index: [usize; R], _: [usize; R]) -> [usize; R] {
        index
    }
}

// SAFETY: it changes no index.
unsafe impl<const R: usize> Injective<R, R> for Same {}

/// Any shape and strides over a flat parent. Its elements may overlap, so it is only read.
#[derive(Clone, Copy, Debug, Value)]
pub struct Strided<const R: usize> {
    /// The extent of each axis.
    pub shape: [usize; R],
    /// The distance between neighbours along each axis.
    pub strides: [isize; R],
    /// Where index `[0, 0, ..]` is.
    pub offset: usize,
}

#[kernel(inline)]
impl<const R: usize> Layout<R, 1> for Strided<R> {
    fn shape(self, _: [usize; 1]) -> [usize; R] {
        self.shape
    }

    fn locate(self, index: [usize; R], _: [usize; 1]) -> [usize; 1] {
        let mut position = self.offset as isize;
        for (at, stride) in index.into_iter().zip(self.strides) {
            position += at as isize * stride;
        }
        [position as usize]
    }
}

/// The parent's axes in another order.
#[derive(Clone, Copy, Debug, Value)]
pub struct Permuted<const R: usize> {
    axes: [usize; R],
}

impl<const R: usize> Permuted<R> {
    /// Axis `k` of the view is `axes[k]` of its parent.
    ///
    /// # Errors
    /// Unless `axes` names each axis once.
    pub fn new(axes: [usize; R]) -> Result<Self, Error> {
        if (0..R).all(|axis| axes.contains(&axis)) {
            return Ok(Self { axes });
        }
        Err(Error::new(ErrorKind::Shape, format!("{axes:?} does not name each of {R} axes once")))
    }
}

#[kernel(inline)]
impl<const R: usize> Layout<R, R> for Permuted<R> {
    fn shape(self, parent: [usize; R]) -> [usize; R] {
        let mut shape = parent;
        for axis in 0..R {
            shape[axis] = parent[self.axes[axis]];
        }
        shape
    }

    fn locate(self, index: [usize; R], _: [usize; R]) -> [usize; R] {
        let mut located = index;
        for axis in 0..R {
            located[self.axes[axis]] = index[axis];
        }
        located
    }
}

// SAFETY: `new` admits only permutations.
unsafe impl<const R: usize> Injective<R, R> for Permuted<R> {}

/// A matrix that is stored block by block, in a parent of shape `[down, across, height, width]`.
#[derive(Clone, Copy, Debug, Value)]
pub struct Tiled;

#[kernel(inline)]
impl Layout<2, 4> for Tiled {
    fn shape(self, [down, across, height, width]: [usize; 4]) -> [usize; 2] {
        [down * height, across * width]
    }

    fn locate(self, [i, j]: [usize; 2], [_, _, height, width]: [usize; 4]) -> [usize; 4] {
        [i / height, j / width, i % height, j % width]
    }
}

// SAFETY: a quotient and its remainder give the number back.
unsafe impl Injective<2, 4> for Tiled {}

/// A matrix whose element `[i, j]` is in column `j ^ (i & mask)`, which spreads a column over banks.
#[derive(Clone, Copy, Debug, Value)]
pub struct Swizzled {
    /// One less than a power of two that divides the number of columns.
    pub mask: usize,
}

#[kernel(inline)]
impl Layout<2, 2> for Swizzled {
    fn shape(self, parent: [usize; 2]) -> [usize; 2] {
        parent
    }

    fn locate(self, [i, j]: [usize; 2], _: [usize; 2]) -> [usize; 2] {
        [i, j ^ (i & self.mask)]
    }
}

// SAFETY: the row is kept, and within it the same `^` undoes the change.
unsafe impl Injective<2, 2> for Swizzled {}

/// The parent within a border of zeros.
#[derive(Clone, Copy, Debug, Value)]
pub struct Padded<const R: usize> {
    /// The border's width at the start of each axis.
    pub before: [usize; R],
    /// The border's width at the end of each axis.
    pub after: [usize; R],
}

#[kernel(inline)]
impl<const R: usize> Layout<R, R> for Padded<R> {
    fn shape(self, mut parent: [usize; R]) -> [usize; R] {
        for (axis, extent) in parent.iter_mut().enumerate() {
            *extent += self.before[axis] + self.after[axis];
        }
        parent
    }

    fn locate(self, mut index: [usize; R], _: [usize; R]) -> [usize; R] {
        for (at, before) in index.iter_mut().zip(self.before) {
            *at -= before;
        }
        index
    }

    fn is_stored(self, index: [usize; R], parent: [usize; R]) -> bool {
        let mut is_inside = true;
        for axis in 0..R {
            is_inside &= index[axis].wrapping_sub(self.before[axis]) < parent[axis];
        }
        is_inside
    }
}

// SAFETY: it shifts every index alike.
unsafe impl<const R: usize> Injective<R, R> for Padded<R> {}

/// `Outer` over a view of rank `MIDDLE` through `Inner`. Calling `through` twice makes one.
#[derive(Clone, Copy, Debug, Value)]
pub struct Composed<Outer, Inner, const MIDDLE: usize> {
    pub(super) outer: Outer,
    pub(super) inner: Inner,
}

#[kernel(inline)]
impl<
    Outer: Layout<R, MIDDLE>,
    Inner: Layout<MIDDLE, PARENT>,
    const R: usize,
    const MIDDLE: usize,
    const PARENT: usize,
> Layout<R, PARENT> for Composed<Outer, Inner, MIDDLE>
{
    fn shape(self, parent: [usize; PARENT]) -> [usize; R] {
        self.outer.shape(self.inner.shape(parent))
    }

    fn locate(self, index: [usize; R], parent: [usize; PARENT]) -> [usize; PARENT] {
        self.inner.locate(self.outer.locate(index, self.inner.shape(parent)), parent)
    }

    fn is_stored(self, index: [usize; R], parent: [usize; PARENT]) -> bool {
        let shape: [usize; MIDDLE] = self.inner.shape(parent);
        if !self.outer.is_stored(index, shape) {
            return false;
        }
        let middle: [usize; MIDDLE] = self.outer.locate(index, shape);
        for axis in 0..MIDDLE {
            assert!(
                middle[axis] < shape[axis],
                "a layout gave an index outside the view beneath it"
            );
        }
        self.inner.is_stored(middle, parent)
    }
}

// SAFETY: both are injective, and `is_stored` keeps the first one's indices inside the second.
unsafe impl<
    Outer: Injective<R, MIDDLE>,
    Inner: Injective<MIDDLE, PARENT>,
    const R: usize,
    const MIDDLE: usize,
    const PARENT: usize,
> Injective<R, PARENT> for Composed<Outer, Inner, MIDDLE>
{
}
