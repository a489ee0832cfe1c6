//! The helpers and the type that the random kernels use.

use std::ops::Mul;

pub use tensor_core::prelude::*;

#[derive(Clone, Copy, Value)]
pub struct Pair(pub f64, pub f64);

#[kernel(inline, grad)]
impl Pair {
    pub fn turn(&mut self, angle: f64) {
        *self = *self * Self(angle.cos(), angle.sin());
    }
}

#[kernel(inline, grad)]
impl Mul for Pair {
    type Output = Self;

    fn mul(self, by: Self) -> Self {
        Self(self.0 * by.0 - self.1 * by.1, self.0 * by.1 + self.1 * by.0)
    }
}

#[kernel(inline, grad)]
pub fn settle(value: &mut f64, towards: f64) {
    for _ in 0..2 {
        *value = (*value * towards).cos();
    }
}

#[kernel(inline, grad)]
pub fn twice(value: f64, change: impl Fn(f64) -> f64) -> f64 {
    change(change(value).sin())
}

#[kernel(inline, grad)]
pub fn positive(value: f64) -> Option<f64> {
    (value > 0.137).then_some(value)
}

#[kernel(inline, grad)]
pub fn dot(#[shape(n)] a: impl View<f64, 1>, #[shape(n)] b: impl View<f64, 1>) -> f64 {
    par(n).map(|i| a.read([i]) * b.read([i])).sum().sin()
}

#[kernel(inline, grad)]
pub fn spread(
    #[shape(n)] x: Slice<f64, 1>,
    gain: impl Fn(usize) -> f64,
    #[shape(n)] mut out: SliceMut<f64, 1>,
) {
    for i in par(n) {
        out[[i]] = x[[n - 1 - i]] * gain(i);
    }
}
