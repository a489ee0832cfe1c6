//! Helpers that the behaviour tests call from another crate.

use std::ops::{Add, Mul};

use tensor_core::prelude::*;

/// A complex number.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
pub struct Complex {
    pub re: f32,
    pub im: f32,
}

#[kernel(inline, grad)]
pub fn product(a: Complex, b: Complex) -> Complex {
    Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

#[kernel(inline, grad)]
impl Mul<f32> for Complex {
    type Output = Self;

    fn mul(self, by: f32) -> Self {
        product(self, Self { re: by, im: 0.0 })
    }
}

/// Its fields and one of its methods are private.
#[derive(Clone, Copy, Value)]
pub struct Interval {
    low: f32,
    high: f32,
}

#[kernel(inline)]
impl Interval {
    pub const UNIT: Self = Self { low: 0.0, high: 1.0 };

    pub fn around(middle: f32) -> Self {
        Self { low: middle, high: middle }.wider(1.0)
    }

    pub fn widen(&mut self, by: f32) {
        *self = self.wider(by);
    }

    pub fn width(&self) -> f32 {
        self.high - self.low
    }

    pub fn clamp(self, value: f32) -> f32 {
        value.clamp(self.low, self.high)
    }

    fn wider(self, by: f32) -> Self {
        Self { low: self.low - by, high: self.high + by }
    }
}

#[kernel(inline)]
impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

/// A function of one variable.
#[kernel(inline)]
pub trait Field: Value {
    fn at(&self, x: f32) -> f32;

    fn slope(&self, x: f32) -> f32 {
        (self.at(x + 1.0) - self.at(x - 1.0)) / 2.0
    }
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
