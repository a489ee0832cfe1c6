//! Transposes a square of vectors in registers.

use super::element::kind::{SHORT, SINGLE};
use super::element::kind_of;
use super::{Lanes, Wide};
use crate::Element;

impl<T: Element, L: Lanes> Wide<T, L> {
    /// Transposes the first `WIDTH` vectors.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn transpose(l: L, rows: &mut [Self; 16]) {
        const { assert!(L::WIDTH <= 16) };
        if const { matches!(kind_of::<T>(), SINGLE | SHORT) } {
            // Each round rotates the bits of an element's row and column by one.
            for _ in 0..L::WIDTH.ilog2() {
                let before = *rows;
                for row in 0..L::WIDTH / 2 {
                    let [low, high] =
                        l.interleave(before[row].word(), before[row + L::WIDTH / 2].word());
                    (rows[2 * row], rows[2 * row + 1]) =
                        (Self::from_word(low), Self::from_word(high));
                }
            }
        } else {
            let before = *rows;
            for (row, vector) in rows.iter_mut().enumerate().take(L::WIDTH) {
                for (column, source) in before.iter().enumerate().take(L::WIDTH) {
                    T::__set_lane(l, vector, column, T::__lane(l, source, row));
                }
            }
        }
    }
}
