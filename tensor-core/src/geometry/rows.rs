//! Walks views in row-major order, one evenly spaced run of elements at a time.

/// Yields, for `N` views of one shape, the distance from each origin to the start of each row.
///
/// Axes that continue one another in every view are merged first, so rows are as long as they can
/// be: a dense view is one row.
#[derive(Clone)]
pub(crate) struct Rows<const R: usize, const N: usize> {
    /// The elements in each row.
    pub row_len: usize,
    /// The distance between neighbours in a row.
    pub step: [isize; N],
    /// The axes outside the rows, the fastest first, padded with extents of 1.
    outer: [(usize, [isize; N]); R],
    index: [usize; R],
    next: [isize; N],
    left: usize,
}

impl<const R: usize, const N: usize> Rows<R, N> {
    #[inline]
    pub fn new(shape: [usize; R], strides: [[isize; R]; N]) -> Self {
        let mut row = (1, [1; N]);
        let mut outer = [(1, [0; N]); R];
        let mut used = 0;
        for axis in (0..R).rev().filter(|&axis| shape[axis] != 1) {
            let this = (shape[axis], strides.map(|strides| strides[axis]));
            let (extent, step) = if used == 0 { &mut row } else { &mut outer[used - 1] };
            if *extent == 1 {
                (*extent, *step) = this;
            } else if (0..N).all(|n| step[n].checked_mul(extent.cast_signed()) == Some(this.1[n])) {
                *extent *= this.0;
            } else {
                outer[used] = this;
                used += 1;
            }
        }
        let left = if row.0 == 0 { 0 } else { outer.iter().map(|axis| axis.0).product() };
        Self { row_len: row.0, step: row.1, outer, index: [0; R], next: [0; N], left }
    }
}

impl<const R: usize, const N: usize> Iterator for Rows<R, N> {
    type Item = [isize; N];

    #[inline]
    fn next(&mut self) -> Option<[isize; N]> {
        self.left = self.left.checked_sub(1)?;
        let start = self.next;
        for (index, &(extent, strides)) in self.index.iter_mut().zip(&self.outer) {
            let carries = *index + 1 == extent;
            let moved = if carries { -index.cast_signed() } else { 1 };
            *index = index.wrapping_add_signed(moved);
            for (next, stride) in self.next.iter_mut().zip(strides) {
                *next += moved * stride;
            }
            if !carries {
                break;
            }
        }
        Some(start)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    /// Carries once for each run of rows along the fastest outer axis, and not once for each row.
    #[inline]
    fn fold<B, F: FnMut(B, [isize; N]) -> B>(mut self, mut so_far: B, mut f: F) -> B {
        let (extent, strides) = self.outer.first().copied().unwrap_or((1, [0; N]));
        let after = |start: [isize; N], rows: usize| -> [isize; N] {
            std::array::from_fn(|n| start[n] + rows.cast_signed() * strides[n])
        };
        while self.left > 0 {
            let index = self.index.first_mut().map_or(0, |at| std::mem::replace(at, extent - 1));
            let (first, run) = (self.next, extent - index);
            (self.next, self.left) = (after(first, run - 1), self.left - (run - 1));
            self.next();
            so_far = (0..run).map(|row| after(first, row)).fold(so_far, &mut f);
        }
        so_far
    }
}

impl<const R: usize, const N: usize> ExactSizeIterator for Rows<R, N> {}

/// Every index of a shape that keeps invariant 1, in row-major order.
#[inline]
pub(crate) fn indices<const R: usize>(
    shape: [usize; R],
) -> impl ExactSizeIterator<Item = [usize; R]> {
    let mut next = [0; R];
    (0..shape.iter().product::<usize>()).map(move |_| {
        let index = next;
        for axis in (0..R).rev() {
            next[axis] += 1;
            if next[axis] < shape[axis] {
                break;
            }
            next[axis] = 0;
        }
        index
    })
}
