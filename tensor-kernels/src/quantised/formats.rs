//! The formats of blocks, laid out as GGUF files have them.

use bytemuck::{Pod, Zeroable};
use tensor_core::prelude::*;

/// 32 numbers, each `scale` times an integer of 8 bits. GGUF calls it `Q8_0`.
#[derive(Clone, Copy, Debug, PartialEq, Value, Pod, Zeroable)]
#[repr(C)]
pub struct Q8Block {
    /// What each integer is multiplied by.
    pub scale: f16,
    /// The integers.
    pub values: [i8; 32],
}

/// 32 numbers, each `scale` times an integer of 4 bits. GGUF calls it `Q4_0`.
#[derive(Clone, Copy, Debug, PartialEq, Value, Pod, Zeroable)]
#[repr(C)]
pub struct Q4Block {
    /// What each integer is multiplied by.
    pub scale: f16,
    /// The integers plus 8. Byte `k` has number `k` in its low half, and `k + 16` in its high one.
    pub nibbles: [u8; 16],
}

pub trait Sealed {}

impl Sealed for Q8Block {}
impl Sealed for Q4Block {}

/// [`Q8Block`] or [`Q4Block`].
#[kernel(inline)]
pub trait Block: Value + Pod + Sealed {
    /// The bits of each integer.
    const BITS: usize;

    /// The block that llama.cpp makes of these numbers.
    fn round(numbers: [f32; 32]) -> Self;

    /// What each integer is multiplied by.
    fn scale(&self) -> f16;

    /// Byte `k` of the `4 * BITS` that hold the integers, each plus half of their range.
    fn unsigned_byte(&self, k: usize) -> u8;
}

#[kernel(inline)]
impl Block for Q8Block {
    const BITS: usize = 8;

    fn round(numbers: [f32; 32]) -> Self {
        let scale = farthest_from_zero(numbers).abs() / 127.0;
        let inverse = if scale == 0.0 { 0.0 } else { scale.recip() };
        Self { scale: scale.cast(), values: numbers.map(|it| (it * inverse).round() as i8) }
    }

    fn scale(&self) -> f16 {
        self.scale
    }

    fn unsigned_byte(&self, k: usize) -> u8 {
        self.values[k] as u8 ^ 128
    }
}

#[kernel(inline)]
impl Block for Q4Block {
    const BITS: usize = 4;

    fn round(numbers: [f32; 32]) -> Self {
        // The farthest becomes -8, which has no opposite.
        let scale = farthest_from_zero(numbers) / -8.0;
        let inverse = if scale == 0.0 { 0.0 } else { scale.recip() };
        let nibble = |k: usize| ((numbers[k] * inverse + 8.5) as u8).min(15);
        let nibbles = std::array::from_fn(|k| nibble(k) | nibble(k + 16) << 4);
        Self { scale: scale.cast(), nibbles }
    }

    fn scale(&self) -> f16 {
        self.scale
    }

    fn unsigned_byte(&self, k: usize) -> u8 {
        self.nibbles[k]
    }
}

/// The first of those that are, or a NaN.
#[kernel(inline)]
fn farthest_from_zero(numbers: [f32; 32]) -> f32 {
    numbers
        .into_iter()
        .fold(0.0f32, |far, it| if it.abs() > far.abs() || it.is_nan() { it } else { far })
}
