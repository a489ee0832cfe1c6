//! Clears and multiplies tiles.
//!
//! A tile's rows are contiguous and padded, so it is already packed for the micro-kernel. Only an
//! operand of another type, or a transposed right one, is packed again.

use super::lanes::{Lanes, Wide};
use super::scratch::row_stride;
use super::{Context, HostView, Vector};
use crate::fault::Site;
use crate::ops::op;
use crate::value::zeroed;
use crate::{Element, Number};

/// A tile as an operand: its memory, or the transpose of that.
#[derive(Clone, Copy)]
pub struct Operand<T, const TRANSPOSED: bool>(pub HostView<T, 2>);

/// Its strides are constants once it is inlined.
#[derive(Clone, Copy)]
struct Matrix<T> {
    origin: *mut T,
    strides: [usize; 2],
}

impl<T> Matrix<T> {
    #[inline(always)]
    fn of(tile: HostView<T, 2>, [rows, columns]: [usize; 2], transposed: bool) -> Self {
        let strides =
            if transposed { [1, row_stride::<T>(rows)] } else { [row_stride::<T>(columns), 1] };
        Self { origin: tile.origin, strides }
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut T {
        self.origin.wrapping_add(row * self.strides[0] + column * self.strides[1])
    }

    #[inline(always)]
    fn from(&self, row: usize, column: usize) -> Self {
        Self { origin: self.at(row, column), strides: self.strides }
    }
}

impl Context {
    /// Zeroes all but the first `live` rows and columns.
    ///
    /// # Safety
    /// `tile` is scratch memory that only this thread uses. With a copy for each lane, `live` is zero.
    #[inline]
    pub unsafe fn clear_tile<T: Element>(&self, tile: HostView<T, 2>, [rows, columns]: [usize; 2]) {
        let ([all_rows, all_columns], stride) = (tile.shape, tile.strides[0].cast_unsigned());
        // SAFETY: the tile has `all_rows` rows of `stride` elements, and zero is a valid element.
        unsafe {
            for row in (0..rows).take_while(|_| columns < all_columns) {
                tile.origin.add(row * stride + columns).write_bytes(0, all_columns - columns);
            }
            tile.origin.add(rows * stride).write_bytes(0, (all_rows - rows) * stride);
        }
    }

    /// Sets `tile[[i, j]]` to the element `i * strides[0] + j * strides[1]` after `first`.
    ///
    /// # Safety
    /// Those may be read for the first `rows` and `columns`, which `tile` has. Only this thread uses it.
    #[inline(never)]
    pub unsafe fn fill_transposed<L: Lanes, T: Element>(
        &self,
        lanes: L,
        tile: HostView<T, 2>,
        first: *mut T,
        strides: [isize; 2],
        [rows, columns]: [usize; 2],
    ) {
        let source = HostView { origin: first, shape: [rows, columns], strides };
        let [whole_rows, whole_columns] =
            [rows, columns].map(|len| if strides[0] == 1 { len - len % L::WIDTH } else { 0 });
        lanes.enter(
            #[inline(always)]
            move || {
                let on = self.vector(lanes);
                for column in (0..whole_columns).step_by(L::WIDTH) {
                    for row in (0..whole_rows).step_by(L::WIDTH) {
                        let mut block = [on.splat(zeroed::<T>()); 16];
                        for (offset, vector) in block.iter_mut().enumerate().take(L::WIDTH) {
                            self.prefetch(source.pointer([row + 2 * L::WIDTH, column + offset]));
                            // SAFETY: the caller's promise, for consecutive elements below `rows`.
                            *vector =
                                unsafe { on.load_run(source.pointer([row, column + offset])) };
                        }
                        Wide::transpose(lanes, &mut block);
                        for (offset, vector) in block.into_iter().enumerate().take(L::WIDTH) {
                            // SAFETY: the caller's promise, for consecutive elements below `columns`.
                            unsafe { on.store_run(tile.pointer([row + offset, column]), vector) };
                        }
                    }
                }
            },
        );
        for row in 0..rows {
            for column in if row < whole_rows { whole_columns } else { 0 }..columns {
                // SAFETY: the caller's promise.
                unsafe { tile.pointer([row, column]).write(source.pointer([row, column]).read()) };
            }
        }
    }

    /// `total += left * right`, over the first `live` of `M`, `N` and `K`.
    ///
    /// # Safety
    /// Each is an initialised tile of the shape that the constants give. `total` is neither of the
    /// others, and no other thread uses it.
    #[inline(never)]
    pub unsafe fn multiply<
        L,
        A,
        T,
        const M: usize,
        const N: usize,
        const K: usize,
        const LEFT: bool,
        const RIGHT: bool,
    >(
        &self,
        lanes: L,
        total: HostView<A, 2>,
        (left, right): (Operand<T, LEFT>, Operand<T, RIGHT>),
        [m, n, k]: [usize; 3],
        site: &'static Site,
    ) -> Option<()>
    where
        L: Lanes,
        A: Number,
        T: Number,
    {
        let converts = const { A::TYPE as u8 != T::TYPE as u8 };
        let packed_left = if converts {
            Some(self.scratch::<A, 2>(if LEFT { [K, M] } else { [M, K] }, 1, site)?)
        } else {
            None
        };
        let packed_right =
            if converts || RIGHT { Some(self.scratch::<A, 2>([K, N], 1, site)?) } else { None };
        let same_type = |tile: HostView<T, 2>| HostView {
            origin: tile.origin.cast::<A>(),
            shape: tile.shape,
            strides: tile.strides,
        };
        let a = packed_left.as_ref().map_or(same_type(left.0), |it| it.view());
        let b = packed_right.as_ref().map_or(same_type(right.0), |it| it.view());
        lanes.enter(
            #[inline(always)]
            move || {
                let on = self.vector(lanes);
                // SAFETY: the caller's promise. Each row is padded to whole vectors, and whatever
                // the product reads of a packed operand has been written first.
                unsafe {
                    if const { A::TYPE as u8 != T::TYPE as u8 } {
                        convert(on, left.0, a, if LEFT { [k, m] } else { [m, k] });
                    }
                    if const { RIGHT } {
                        transpose(on, right.0, b, [k, n]);
                    } else if const { A::TYPE as u8 != T::TYPE as u8 } {
                        convert(on, right.0, b, [k, n]);
                    }
                    let matrices = [
                        Matrix::of(total, [M, N], false),
                        Matrix::of(a, [M, K], LEFT),
                        Matrix::of(b, [K, N], false),
                    ];
                    product(on, matrices, [m, n, k]);
                }
            },
        );
        Some(())
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn convert<L: Lanes, T: Number, A: Number>(
    on: Vector<'_, L>,
    from: HostView<T, 2>,
    to: HostView<A, 2>,
    [rows, columns]: [usize; 2],
) {
    for row in 0..rows {
        for column in (0..columns).step_by(L::WIDTH) {
            // SAFETY: the caller's promise.
            unsafe {
                on.store_run(
                    to.pointer([row, column]),
                    on.op1(op::cast::NEW, on.load_run(from.pointer([row, column]))),
                )
            };
        }
    }
}

/// Fills the first `rows` and `columns` of `to`, rounded up to whole vectors.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn transpose<L: Lanes, T: Number, A: Number>(
    on: Vector<'_, L>,
    from: HostView<T, 2>,
    to: HostView<A, 2>,
    [rows, columns]: [usize; 2],
) {
    for column in (0..columns).step_by(L::WIDTH) {
        for row in (0..rows).step_by(L::WIDTH) {
            let mut block = [on.splat(zeroed::<A>()); 16];
            for (offset, vector) in block.iter_mut().enumerate().take(L::WIDTH) {
                if column + offset < from.shape[0] {
                    // SAFETY: the caller's promise, for a row that `from` has.
                    *vector = on.op1(op::cast::NEW, unsafe {
                        on.load_run(from.pointer([column + offset, row]))
                    });
                }
            }
            Wide::transpose(on.lanes, &mut block);
            for (offset, vector) in block.into_iter().enumerate().take(L::WIDTH) {
                if row + offset < rows {
                    // SAFETY: the caller's promise, for a row that `to` has.
                    unsafe { on.store_run(to.pointer([row + offset, column]), vector) };
                }
            }
        }
    }
}

/// A narrow panel of the right operand stays in the first-level cache while the rows stream past.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn product<L: Lanes, A: Number>(
    on: Vector<'_, L>,
    [total, left, right]: [Matrix<A>; 3],
    [m, n, k]: [usize; 3],
) {
    let mut column = 0;
    while column < n {
        let panel = [total.from(0, column), left, right.from(0, column)];
        // SAFETY: the caller's promise. A vector of 64-bit numbers is two registers already.
        unsafe {
            if const { size_of::<A>() < 8 } && n - column > L::WIDTH {
                rows::<_, _, 2>(on, panel, m, k);
                column += 2 * L::WIDTH;
            } else {
                rows::<_, _, 1>(on, panel, m, k);
                column += L::WIDTH;
            }
        }
    }
}

/// The sums of a block take three quarters of the registers.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn rows<L: Lanes, A: Number, const VECTORS: usize>(
    on: Vector<'_, L>,
    [total, left, right]: [Matrix<A>; 3],
    m: usize,
    k: usize,
) {
    let mut row = 0;
    macro_rules! blocks {
        ($rows:literal) => {
            while m - row >= $rows {
                // SAFETY: the caller's promise, for rows below `m`.
                unsafe {
                    block::<_, _, $rows, VECTORS>(
                        on,
                        [total.from(row, 0), left.from(row, 0), right],
                        k,
                    )
                };
                row += $rows;
            }
        };
    }
    if const { L::WIDTH == 16 || cfg!(target_arch = "aarch64") } {
        blocks!(12);
    } else {
        blocks!(6);
    }
    blocks!(4);
    blocks!(1);
}

#[cfg_attr(not(debug_assertions), inline(always))]
#[expect(clippy::needless_range_loop, reason = "plain loops are sure to unroll")]
unsafe fn block<L: Lanes, A: Number, const ROWS: usize, const VECTORS: usize>(
    on: Vector<'_, L>,
    [total, left, right]: [Matrix<A>; 3],
    k: usize,
) {
    let zero = on.splat(A::ZERO);
    let mut sums = [[zero; VECTORS]; ROWS];
    // SAFETY: the caller's promise.
    unsafe {
        macro_rules! step {
            ($p:expr) => {
                let mut across = [zero; VECTORS];
                for vector in 0..VECTORS {
                    across[vector] = on.load_run(right.at($p, vector * L::WIDTH));
                }
                for row in 0..ROWS {
                    let factor = on.splat(left.at(row, $p).read());
                    for vector in 0..VECTORS {
                        sums[row][vector] =
                            on.op3(op::accumulate, sums[row][vector], factor, across[vector]);
                    }
                }
            };
        }
        const RUN: usize = 16;
        for start in (0..k - k % RUN).step_by(RUN) {
            // The next block's rows, and then this one's totals, arrive while the sums are made.
            for row in 0..ROWS {
                on.context.prefetch(left.at(ROWS + row, start));
            }
            if start + 2 * RUN > k {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        on.context.prefetch(total.at(row, vector * L::WIDTH));
                    }
                }
            }
            for pair in 0..RUN / 2 {
                step!(start + 2 * pair);
                step!(start + 2 * pair + 1);
            }
        }
        for p in k - k % RUN..k {
            step!(p);
        }
        let one = on.splat(A::ONE);
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let at = total.at(row, vector * L::WIDTH);
                on.store_run(at, on.op3(op::accumulate, on.load_run(at), sums[row][vector], one));
            }
        }
    }
}
