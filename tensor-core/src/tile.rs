//! Tiles as ordinary Rust, against which rustc checks a kernel's body.

use std::ops::{Index, IndexMut};

use crate::ops::{Ternary, op};
use crate::{Element, Number, par};

/// A block with a compile-time shape, local to one iteration of a kernel.
///
/// [`View::tile`](crate::View::tile) loads one and
/// [`SliceMut::store_tile`](crate::SliceMut::store_tile) stores one. A tile is on the heap on the
/// CPU, and in shared memory or in registers on a GPU.
///
/// ```
/// use tensor_core::prelude::*;
///
/// #[kernel]
/// fn square(#[shape(n, n)] a: Slice<f32, 2>, #[shape(n, n)] mut out: SliceMut<f32, 2>) {
///     for [i, j] in par([n, n]).step_by([16, 16]) {
///         let mut total = Tile::<f32, 16, 16>::zeros();
///         for p in (0..n).step_by(16) {
///             total.mma(&a.tile::<16, 16>([i, p]), &a.tile::<16, 16>([p, j]));
///         }
///         out.store_tile([i, j], &total);
///     }
/// }
///
/// let mut out = [0.0; 4];
/// square(Slice::new(&[1.0, 2.0, 3.0, 4.0], [2, 2])?, SliceMut::new(&mut out, [2, 2])?)?;
/// assert_eq!(out, [7.0, 10.0, 15.0, 22.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tile<T, const M: usize, const N: usize> {
    elements: Vec<T>,
    /// The rows and the columns that are not padding.
    live: [usize; 2],
}

impl<T: PartialEq, const M: usize, const N: usize> PartialEq for Tile<T, M, N> {
    fn eq(&self, other: &Self) -> bool {
        self.elements == other.elements
    }
}

impl<T: Element, const M: usize, const N: usize> Tile<T, M, N> {
    pub(crate) fn from_fn(live: [usize; 2], element: impl FnMut([usize; 2]) -> T) -> Self {
        Self { elements: par([M, N]).into_iter().map(element).collect(), live }
    }

    /// A tile of zeros. In a kernel, write the type in full: `Tile::<f32, 16, 16>::zeros()`.
    #[must_use]
    pub fn zeros() -> Self {
        Self::from_fn([M, N], |_| crate::element::zeroed())
    }

    /// The transpose. As an operand it copies nothing, unless the same call writes this tile.
    #[must_use]
    pub fn t(&self) -> Tile<T, N, M> {
        Tile::from_fn([self.live[1], self.live[0]], |[row, column]| self[[column, row]])
    }

    /// A tile of `change` of each element. The padding changes too, and is still padding.
    #[must_use]
    pub fn map<U: Element>(&self, change: impl Fn(T) -> U) -> Tile<U, M, N> {
        Tile::from_fn(self.live, |index| change(self[index]))
    }

    #[track_caller]
    fn position([row, column]: [usize; 2]) -> usize {
        assert!(
            row < M && column < N,
            "index [{row}, {column}] is out of bounds for a tile of shape [{M}, {N}]"
        );
        row * N + column
    }

    /// A tile that is written has no padding.
    pub(crate) fn elements_mut(&mut self) -> &mut [T] {
        self.live = [M, N];
        &mut self.elements
    }

    #[doc(hidden)]
    pub fn __live(&self) -> [usize; 2] {
        self.live
    }
}

impl<T: Number, const M: usize, const N: usize> Tile<T, M, N> {
    /// Converts each element as `as` does.
    #[must_use]
    pub fn cast<U: Number>(&self) -> Tile<U, M, N> {
        self.map(T::cast)
    }

    /// The sum of each row, in a type of at least 32 bits.
    #[must_use]
    pub fn row_sum(&self) -> [T::Acc; M] {
        std::array::from_fn(|row| par(N).map(|column| self[[row, column]]).sum())
    }

    /// The largest element of each row, or NaN if any is.
    #[must_use]
    pub fn row_max(&self) -> [T; M] {
        std::array::from_fn(|row| par(N).map(|column| self[[row, column]]).max())
    }

    /// Adds the matrix product of `left` and `right`, which are converted to this tile's type.
    ///
    /// The additions come in any order, and integers wrap. The padding of a loaded tile adds
    /// nothing, whatever it holds or meets.
    pub fn mma<U: Number, const K: usize>(&mut self, left: &Tile<U, M, K>, right: &Tile<U, K, N>) {
        let depth = Ord::min(left.live[1], right.live[0]);
        for [row, column] in par([left.live[0], right.live[1]]) {
            let add = |sum, p| op::accumulate::scalar(sum, left[[row, p]], right[[p, column]]);
            let sum = (0..depth)
                .try_fold(T::ZERO, add)
                .and_then(|sum| op::accumulate::scalar(self[[row, column]], sum, T::ONE));
            self[[row, column]] = sum.expect("it wraps");
        }
    }
}

impl<const M: usize, const N: usize> Tile<f32, M, N> {
    /// As [`mma`](Self::mma), but a GPU may round the operands to 10 bits of mantissa, so that its
    /// tensor cores can take them.
    pub fn mma_tf32<const K: usize>(&mut self, left: &Tile<f32, M, K>, right: &Tile<f32, K, N>) {
        self.mma(left, right);
    }
}

impl<T: Element, const M: usize, const N: usize> Index<[usize; 2]> for Tile<T, M, N> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: [usize; 2]) -> &T {
        &self.elements[Self::position(index)]
    }
}

impl<T: Element, const M: usize, const N: usize> IndexMut<[usize; 2]> for Tile<T, M, N> {
    #[track_caller]
    fn index_mut(&mut self, index: [usize; 2]) -> &mut T {
        &mut self.elements_mut()[Self::position(index)]
    }
}
