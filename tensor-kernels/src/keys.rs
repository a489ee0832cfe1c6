//! An element and its index as one key, so that all keys of a line differ and any sort of them is stable.

use tensor_core::prelude::*;

use crate::reduce::is_nan;

#[kernel(inline)]
pub trait Key: Value {
    /// An element as an integer, which is smaller if the element comes earlier.
    type Rank: Number;
    /// It comes after every element's.
    const LAST: Self;

    /// `flip` is all ones for the largest first, and else zero.
    fn rank<T: Number>(value: T, flip: u64) -> Self::Rank;
    fn new(rank: Self::Rank, index: usize) -> Self;
    fn index(self) -> usize;
    fn precedes(self, other: Self) -> bool;
}

#[kernel(inline)]
impl Key for u64 {
    type Rank = u32;
    const LAST: Self = u64::MAX;

    fn rank<T: Number>(value: T, flip: u64) -> u32 {
        let bits = if T::of(0.5) == T::ZERO {
            value.cast::<u32>() ^ if T::MIN < T::ZERO { 1 << 31 } else { 0 }
        } else {
            // A GPU may compare a subnormal as zero, so the sign comes from the bits too.
            let bits = value.cast::<f32>().to_bits();
            let size = bits & u32::MAX >> 1;
            let signed = if bits != size { (1 << 31) - size } else { (1 << 31) + size };
            if is_nan(value) { u32::MAX } else { signed }
        };
        bits ^ flip as u32
    }

    fn new(rank: u32, index: usize) -> Self {
        u64::from(rank) << 32 | index as u64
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
    type Rank = u64;
    const LAST: Self = (u64::MAX, u32::MAX);

    fn rank<T: Number>(value: T, flip: u64) -> u64 {
        let bits = if T::of(0.5) == T::ZERO {
            value.cast::<u64>() ^ if T::MIN < T::ZERO { 1 << 63 } else { 0 }
        } else {
            let bits = value.cast::<f64>().to_bits();
            let size = bits & u64::MAX >> 1;
            let signed = if bits != size { (1 << 63) - size } else { (1 << 63) + size };
            if is_nan(value) { u64::MAX } else { signed }
        };
        bits ^ flip
    }

    fn new(rank: u64, index: usize) -> Self {
        (rank, index as u32)
    }

    fn index(self) -> usize {
        self.1 as usize
    }

    fn precedes(self, other: Self) -> bool {
        self < other
    }
}
