//! An element and its index as one key, so that all keys of a line differ and any sort of them is stable.

use tensor_core::prelude::*;

use crate::reduce::is_nan;

#[kernel(inline)]
pub trait Key: Value {
    /// It comes after every element's.
    const LAST: Self;

    /// `flip` is all ones for the largest first, and else zero.
    fn of_element<T: Number>(value: T, flip: u64, index: usize) -> Self;
    fn index(self) -> usize;
    fn precedes(self, other: Self) -> bool;
}

#[kernel(inline)]
impl Key for u64 {
    const LAST: Self = u64::MAX;

    fn of_element<T: Number>(value: T, flip: u64, index: usize) -> Self {
        let bits = if T::of(0.5) == T::ZERO {
            value.cast::<u32>() ^ if T::MIN < T::ZERO { 1 << 31 } else { 0 }
        } else {
            let size = value.cast::<f32>().to_bits() & u32::MAX >> 1;
            let signed = if value < T::ZERO { (1 << 31) - size } else { (1 << 31) + size };
            if is_nan(value) { u32::MAX } else { signed }
        };
        u64::from(bits ^ flip as u32) << 32 | index as u64
    }

    fn index(self) -> usize {
        self as u32 as usize
    }

    fn precedes(self, other: Self) -> bool {
        self < other
    }
}

#[kernel(inline)]
impl Key for (u64, u32) {
    const LAST: Self = (u64::MAX, u32::MAX);

    fn of_element<T: Number>(value: T, flip: u64, index: usize) -> Self {
        let bits = if T::of(0.5) == T::ZERO {
            value.cast::<u64>() ^ if T::MIN < T::ZERO { 1 << 63 } else { 0 }
        } else {
            let size = value.cast::<f64>().to_bits() & u64::MAX >> 1;
            let signed = if value < T::ZERO { (1 << 63) - size } else { (1 << 63) + size };
            if is_nan(value) { u64::MAX } else { signed }
        };
        (bits ^ flip, index as u32)
    }

    fn index(self) -> usize {
        self.1 as usize
    }

    fn precedes(self, other: Self) -> bool {
        self < other
    }
}
