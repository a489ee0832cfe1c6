//! Helpers that the behaviour tests call from another crate.

use tensor_core::prelude::*;

/// A complex number.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Complex {
    pub re: f32,
    pub im: f32,
}

#[kernel(inline)]
pub fn product(a: Complex, b: Complex) -> Complex {
    Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

const MULTIPLIERS: [u32; 2] = [0x7feb_352d, 0x846c_a68b];

#[kernel(inline)]
fn fold_high_bits(x: u32, by: u32) -> u32 {
    x ^ (x >> by)
}

/// Chris Wellons's `lowbias32` hash. It uses a constant and a helper that its callers cannot name.
#[kernel(inline)]
pub fn hash(x: u32) -> u32 {
    let x = fold_high_bits(x, 16) * MULTIPLIERS[0];
    fold_high_bits(fold_high_bits(x, 15) * MULTIPLIERS[1], 16)
}

#[kernel(inline)]
pub fn dot<T: Number>(#[shape(n)] a: impl View<T, 1>, #[shape(n)] b: impl View<T, 1>) -> T::Acc {
    par(n).map(|i| a.read([i]).widen() * b.read([i]).widen()).sum().cast()
}
