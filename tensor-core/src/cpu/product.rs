//! Multiplies tiles.
//!
//! A tile's rows are contiguous and padded, so it is already packed for the micro-kernel. Only an
//! operand of another type, or a transposed right one, is packed again. A strip of the left operand
//! stays in the first-level cache while the right one streams past it from the second. Its elements
//! are read singly, so it needs no packing, and is often read where it is.

use std::hint::black_box;
use std::marker::PhantomData;

use super::lanes::{Lanes, Mask};
use super::narrow_product::{add_products, has_pairs, has_quads, join, take_excess};
use super::prefetch::LINE;
use super::scratch::{WIDEST, row_stride};
use super::tiles::{convert, transpose};
use super::{Context, HostView, Vector};
use crate::Number;
use crate::fault::Site;
use crate::ops::op;

/// The rows of the micro-kernel. Its sums take three quarters of the registers.
pub const STRIP: usize = 6;
/// Its columns, where there are enough registers.
const BLOCK_VECTORS: usize = 4;
/// A larger right operand is asked for this many rows ahead, since it is not in the first-level cache.
const CACHED_BYTES: usize = 32 << 10;
const ROWS_AHEAD: usize = 6;

/// A tile as an operand: its memory, or the transpose of that.
#[derive(Clone, Copy)]
pub struct Operand<T, const TRANSPOSED: bool>(pub HostView<T, 2>);

/// A left operand that is loaded as it is used, into a tile of [`STRIP`] rows.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    /// Loads the rows from a start to an end.
    pub load: &'a dyn Fn(usize, usize) -> Option<()>,
    /// Where the first two rows come from, if that is known.
    pub source: [Option<*mut u8>; 2],
}

#[derive(Clone, Copy)]
struct Matrix<T> {
    origin: *mut T,
    /// A negative one has wrapped.
    strides: [usize; 2],
}

impl<T> Matrix<T> {
    /// Its strides are constants once it is inlined.
    #[inline(always)]
    fn of_tile(tile: HostView<T, 2>, columns: usize) -> Self {
        Self { origin: tile.origin, strides: [row_stride::<T>(columns), 1] }
    }

    #[inline(always)]
    fn of(view: HostView<T, 2>, transposed: bool) -> Self {
        let strides =
            [transposed, !transposed].map(|axis| view.strides[usize::from(axis)].cast_unsigned());
        Self { origin: view.origin, strides }
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut T {
        let [down, across] = self.strides;
        self.origin.wrapping_add(row.wrapping_mul(down)).wrapping_add(column.wrapping_mul(across))
    }

    #[inline(always)]
    fn from(&self, row: usize, column: usize) -> Self {
        Self { origin: self.at(row, column), strides: self.strides }
    }
}

/// What the micro-kernel asks for while it makes its sums.
#[derive(Clone, Copy)]
struct Ahead {
    /// The first row of the next strip, and the bytes from each row to the next.
    strip: Option<(*mut u8, usize)>,
    element_size: usize,
    right: bool,
}

impl Context {
    #[inline(always)]
    pub fn multiplies_plainly<T: Number>(&self, _: PhantomData<T>) -> bool {
        T::TYPE.multiplies_plainly()
    }

    /// `total += left * right`, over the first `live` of `M`, `N` and `K`.
    ///
    /// # Safety
    /// Each is a tile of the shape that the constants give, whose `live` part is initialised up to
    /// whole vectors. With `strips`, `left` is the tile that they load, and is not transposed. A
    /// `window` stands for `left`: it may be read, covers the `live` part and is no larger than the tile.
    /// `total` is neither of the others, and no other thread uses it.
    #[inline(always)]
    pub unsafe fn multiply<
        L: Lanes,
        A: Number,
        T: Number,
        const M: usize,
        const N: usize,
        const K: usize,
        const LEFT: bool,
        const RIGHT: bool,
    >(
        &self,
        lanes: L,
        total: HostView<A, 2>,
        operands: (Operand<T, LEFT>, Operand<T, RIGHT>),
        live: [usize; 3],
        left: (Option<Strips<'_>>, Option<HostView<T, 2>>),
        site: &'static Site,
    ) -> Option<()> {
        macro_rules! with_terms {
            ($terms:literal) => {
                // SAFETY: the caller's promise, and four terms are taken only with the instruction.
                unsafe {
                    self.multiply_by::<L, A, T, M, N, K, LEFT, RIGHT, $terms>(
                        lanes, total, operands, live, left, site,
                    )
                }
            };
        }
        if const { has_quads::<A, T>() } && L::has_dot_instruction() {
            with_terms!(4)
        } else if const { has_pairs::<A, T>() } {
            with_terms!(2)
        } else {
            with_terms!(1)
        }
    }

    /// Each lane makes `TERMS` products at once.
    #[inline(never)]
    unsafe fn multiply_by<
        L,
        A,
        T,
        const M: usize,
        const N: usize,
        const K: usize,
        const LEFT: bool,
        const RIGHT: bool,
        const TERMS: usize,
    >(
        &self,
        lanes: L,
        total: HostView<A, 2>,
        (mut left, right): (Operand<T, LEFT>, Operand<T, RIGHT>),
        [m, n, k]: [usize; 3],
        (mut strips, window): (Option<Strips<'_>>, Option<HostView<T, 2>>),
        site: &'static Site,
    ) -> Option<()>
    where
        L: Lanes,
        A: Number,
        T: Number,
    {
        let converts = const { A::TYPE as u8 != T::TYPE as u8 };
        let source = strips.and_then(|it| it.source[0].zip(it.source[1]));
        let mut source =
            source.map(|(first, second)| (first, second.addr().wrapping_sub(first.addr())));
        let copy;
        if let Some(window) = window {
            let Matrix { origin, strides: [down, across] } = Matrix::of(window, LEFT);
            // A strip of scattered elements would not stay in the cache from one block to the next.
            if !converts && (across == 1 || n <= BLOCK_VECTORS * WIDEST) {
                source = (across == 1).then(|| (origin.cast(), down.wrapping_mul(size_of::<T>())));
                (left.0, strips) = (window, None);
            } else if across != 1 || strips.is_none() {
                copy = self.scratch::<T, 2>(if LEFT { [K, M] } else { [M, K] }, 1, site)?;
                (left.0, strips, source) = (copy.view(), None, None);
                // SAFETY: the caller's promise, and the copy has the shape of the whole tile.
                unsafe {
                    self.clear_operand(left.0, window.shape);
                    self.fill_tile(lanes, left.0, window);
                }
            }
        }
        let packed_left =
            if converts { Some(self.scratch::<A, 2>(left.0.shape, 1, site)?) } else { None };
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
                let [sums, rows, columns] =
                    [Matrix::of_tile(total, N), Matrix::of(a, LEFT), Matrix::of_tile(b, N)];
                // SAFETY: the caller's promise. Each row is padded to whole vectors, and whatever
                // the product reads of a packed operand has been written first.
                unsafe {
                    if const { RIGHT } {
                        transpose(on, right.0, b, [k, n]);
                    } else if const { A::TYPE as u8 != T::TYPE as u8 } {
                        convert(on, right.0, b, [k, n]);
                    }
                    if const { TERMS == 4 } {
                        take_excess(on, total, b, [m, n, k]);
                    }
                    if const { TERMS > 1 } {
                        join::<_, _, TERMS>(on, b, (0, false), [k, n]);
                    }
                    if const { A::TYPE as u8 != T::TYPE as u8 } && strips.is_none() {
                        convert(on, left.0, a, if LEFT { [k, m] } else { [m, k] });
                        if const { TERMS > 1 } {
                            join::<_, _, TERMS>(on, a, (usize::from(!LEFT), true), [k, m]);
                        }
                    }
                    let mut row = 0;
                    while row < m {
                        let height = match m - row {
                            STRIP.. => STRIP,
                            4.. => 4,
                            _ => 1,
                        };
                        let mut strip = [sums.from(row, 0), rows.from(row, 0), columns];
                        if let Some(Strips { load, .. }) = strips {
                            load(row, row + height)?;
                            if const { A::TYPE as u8 != T::TYPE as u8 } {
                                convert(on, left.0, a, [height, k]);
                            }
                            if const { TERMS > 1 } {
                                join::<_, _, TERMS>(on, a, (1, true), [k, height]);
                            }
                            strip[1] = rows;
                        }
                        row += height;
                        let ahead = Ahead {
                            strip: source.map(|(first, step)| {
                                (first.wrapping_add(row.wrapping_mul(step)), step)
                            }),
                            element_size: size_of::<T>() * TERMS,
                            right: const { K.saturating_mul(N) > CACHED_BYTES / size_of::<A>() },
                        };
                        let sizes = [n, k.div_ceil(TERMS)];
                        match height {
                            STRIP => across::<_, _, STRIP, TERMS>(on, strip, sizes, ahead),
                            4 => across::<_, _, 4, TERMS>(on, strip, sizes, ahead),
                            _ => across::<_, _, 1, TERMS>(on, strip, sizes, ahead),
                        }
                    }
                }
                Some(())
            },
        )
    }
}

/// One strip of the product, in blocks as wide as the registers allow.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn across<L: Lanes, A: Number, const ROWS: usize, const TERMS: usize>(
    on: Vector<'_, L>,
    [total, left, right]: [Matrix<A>; 3],
    [n, k]: [usize; 2],
    mut ahead: Ahead,
) {
    let mut column = 0;
    macro_rules! blocks {
        ($($vectors:literal)*) => {$(
            // A vector of 64-bit numbers is two registers.
            if const { $vectors * size_of::<A>().div_ceil(4) <= registers::<L>() / 8 } {
                while column + ($vectors - 1) * L::WIDTH < n {
                    let matrices = [total.from(0, column), left, right.from(0, column)];
                    // SAFETY: the caller's promise, for vectors that start below `n`.
                    unsafe { block::<_, _, ROWS, $vectors, TERMS>(on, matrices, [n - column, k], ahead) };
                    (column, ahead.strip) = (column + $vectors * L::WIDTH, None);
                }
            }
        )*};
    }
    blocks!(4 2 1);
}

const fn registers<L: Lanes>() -> usize {
    if L::WIDTH == 16 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
}

#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn block<
    L: Lanes,
    A: Number,
    const ROWS: usize,
    const VECTORS: usize,
    const TERMS: usize,
>(
    on: Vector<'_, L>,
    [total, left, right]: [Matrix<A>; 3],
    [n, k]: [usize; 2],
    ahead: Ahead,
) {
    let (cx, zero) = (on.context, on.splat(A::ZERO));
    let mut sums = [[zero; VECTORS]; ROWS];
    // Left to see how the rows are related, LLVM would work each out from the last at every step.
    let rows: [_; ROWS] = black_box(std::array::from_fn(|row| left.at(row, 0)));
    let lines = (VECTORS * L::WIDTH * size_of::<A>()).div_ceil(LINE);
    for row in 0..ROWS {
        for line in 0..lines {
            cx.prefetch(total.at(row, 0).wrapping_byte_add(line * LINE));
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        macro_rules! step {
            ($p:expr) => {
                let mut across = [zero; VECTORS];
                for vector in 0..VECTORS {
                    across[vector] = on.load_run(right.at($p, vector * L::WIDTH));
                }
                for line in 0..if ahead.right { lines } else { 0 } {
                    cx.prefetch(right.at($p + ROWS_AHEAD, 0).wrapping_byte_add(line * LINE));
                }
                for row in 0..ROWS {
                    let factor = on.splat(Matrix { origin: rows[row], ..left }.at(0, $p).read());
                    for vector in 0..VECTORS {
                        sums[row][vector] = add_products::<_, _, TERMS>(
                            on,
                            sums[row][vector],
                            factor,
                            across[vector],
                        );
                    }
                }
            };
        }
        const RUN: usize = 16;
        let unrolled = if const { ROWS > 1 && VECTORS > 1 } { k - k % RUN } else { 0 };
        for start in (0..unrolled).step_by(RUN) {
            if let Some((first, step)) = ahead.strip {
                for row in 0..STRIP {
                    cx.prefetch(
                        first
                            .wrapping_add(row.wrapping_mul(step))
                            .wrapping_add(start * ahead.element_size),
                    );
                }
            }
            for pair in 0..RUN / 2 {
                step!(start + 2 * pair);
                step!(start + 2 * pair + 1);
            }
        }
        for p in unrolled..k {
            step!(p);
        }
        let one = on.splat(A::ONE);
        macro_rules! add_sums {
            ($live:expr) => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let at = total.at(row, vector * L::WIDTH);
                        let old = on.load_run(at);
                        let mut new = on.op3(op::accumulate, old, sums[row][vector], one);
                        if let (Some(live), true) = ($live, vector + 1 == VECTORS) {
                            new = A::__select(on.lanes, live, new, old);
                        }
                        on.store_run(at, new);
                    }
                }
            };
        }
        if n >= VECTORS * L::WIDTH {
            add_sums!(None::<Mask<L>>);
        } else {
            // The last vector reaches into the padding, which must add nothing. A masked store is slow.
            add_sums!(Some(Mask::first(on.lanes, n - (VECTORS - 1) * L::WIDTH)));
        }
    }
}
