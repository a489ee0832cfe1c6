//! Clears tiles, and fills them from memory of any type or order.

use super::lanes::{Lanes, Mask, Wide};
use super::scratch::WIDEST;
use super::{Context, HostView, Vector};
use crate::element::zeroed;
use crate::ops::op;
use crate::{Element, Number, Value};

/// A tile's rows are short, so what comes next is below.
const ROWS_AHEAD: usize = 4;

impl<T: Value, const R: usize> HostView<T, R> {
    /// The view that starts at `corner`, and whose own axes run along `axes`.
    #[inline(always)]
    pub fn window<const Q: usize>(
        self,
        corner: [usize; R],
        axes: [usize; Q],
        shape: [usize; Q],
    ) -> HostView<T, Q> {
        HostView {
            origin: self.pointer(corner),
            shape,
            strides: axes.map(|axis| self.strides[axis]),
        }
    }
}

/// The same window, if its elements have the type that is wanted.
#[inline(always)]
pub fn if_same_type<T: Element, U: Element>(
    window: Option<HostView<T, 2>>,
) -> Option<HostView<U, 2>> {
    let HostView { origin, shape, strides } = window?;
    const { T::TYPE as u8 == U::TYPE as u8 }.then_some(HostView {
        origin: origin.cast(),
        shape,
        strides,
    })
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

    /// Copies `source` to the start of `tile`.
    ///
    /// # Safety
    /// All of `source` may be read. `tile` is at least as large, and only this thread uses it.
    #[inline(never)]
    pub unsafe fn fill_tile<L: Lanes, T: Element>(
        &self,
        lanes: L,
        tile: HostView<T, 2>,
        source: HostView<T, 2>,
    ) {
        lanes.enter(
            #[inline(always)]
            // SAFETY: the caller's promise.
            move || unsafe {
                if source.has_unit_stride() {
                    copy_rows(
                        self.vector(lanes),
                        source.with_unit_stride(),
                        tile.with_unit_stride(),
                    );
                } else {
                    copy_across(self.vector(lanes), source, tile.with_unit_stride());
                }
            },
        );
    }

    /// As `clear_tile`, for a tile that only a product reads. That stops at the vector in which the
    /// `live` part ends.
    ///
    /// # Safety
    /// As for `clear_tile`.
    #[inline]
    pub unsafe fn clear_operand<T: Element>(&self, tile: HostView<T, 2>, live: [usize; 2]) {
        let shape = [0, 1].map(|axis| tile.shape[axis].min(live[axis].next_multiple_of(WIDEST)));
        // SAFETY: the caller's promise, for a part of the tile.
        unsafe { self.clear_tile(HostView { shape, ..tile }, live) }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn copy_rows<L: Lanes, T: Element>(
    on: Vector<'_, L>,
    from: HostView<T, 2>,
    to: HostView<T, 2>,
) {
    let [rows, columns] = from.shape;
    let whole = columns - columns % L::WIDTH;
    let rest = Vector { mask: Mask::first(on.lanes, columns - whole), ..on };
    for row in 0..rows {
        for column in (0..whole).step_by(L::WIDTH) {
            on.prefetch(Some(from.pointer([row + ROWS_AHEAD, column])), 0);
            // SAFETY: the caller's promise, for consecutive elements below `columns`.
            unsafe {
                on.store_run(to.pointer([row, column]), on.load_run(from.pointer([row, column])))
            };
        }
        if whole < columns {
            let (from, to) = (from.pointer([row, whole]), to.pointer([row, whole]));
            // SAFETY: the caller's promise. Only the lanes below `columns` are active.
            unsafe { rest.store_part::<_, true>(to, rest.load_part(from)) };
        }
    }
}

/// Transposes whole blocks in registers if the columns are contiguous, and copies the rest singly.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn copy_across<L: Lanes, T: Element>(
    on: Vector<'_, L>,
    from: HostView<T, 2>,
    to: HostView<T, 2>,
) {
    let [rows, columns] = from.shape;
    let [whole_rows, whole_columns] =
        from.shape.map(|len| if from.strides[0] == 1 { len - len % L::WIDTH } else { 0 });
    for column in (0..whole_columns).step_by(L::WIDTH) {
        for row in (0..whole_rows).step_by(L::WIDTH) {
            let mut block = [on.splat(zeroed::<T>()); 16];
            for (offset, vector) in block.iter_mut().enumerate().take(L::WIDTH) {
                on.context.prefetch(from.pointer([row + 2 * L::WIDTH, column + offset]));
                // SAFETY: the caller's promise, for consecutive elements below `rows`.
                *vector = unsafe { on.load_run(from.pointer([row, column + offset])) };
            }
            Wide::transpose(on.lanes, &mut block);
            for (offset, vector) in block.into_iter().enumerate().take(L::WIDTH) {
                // SAFETY: the caller's promise, for consecutive elements below `columns`.
                unsafe { on.store_run(to.pointer([row + offset, column]), vector) };
            }
        }
    }
    for row in 0..rows {
        for column in if row < whole_rows { whole_columns } else { 0 }..columns {
            // SAFETY: the caller's promise.
            unsafe { to.pointer([row, column]).write(from.pointer([row, column]).read()) };
        }
    }
}

/// Fills the first `rows` and `columns` of `to`. The columns are rounded up to whole vectors.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn convert<L: Lanes, T: Number, A: Number>(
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
pub(super) unsafe fn transpose<L: Lanes, T: Number, A: Number>(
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
