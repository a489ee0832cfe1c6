//! Points, directions and colours.

use std::f32::consts::TAU;
use std::ops::{Add, Mul, Sub};

use tensor_core::prelude::*;
use tensor_kernels::Philox;

#[derive(Clone, Copy, Value)]
pub struct Vec3(pub f32, pub f32, pub f32);

#[kernel(inline)]
impl Vec3 {
    pub const ZERO: Self = Self(0.0, 0.0, 0.0);
    pub const ONE: Self = Self(1.0, 1.0, 1.0);

    pub fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    pub fn unit(self) -> Self {
        self.dot(self).sqrt().recip() * self
    }

    pub fn reflected(self, normal: Self) -> Self {
        self - 2.0 * self.dot(normal) * normal
    }

    /// A point on the unit sphere, each as likely as any other.
    pub fn any_direction(random: &mut Philox) -> Self {
        let (height, (sin, cos)) =
            (2.0 * random.uniform() - 1.0, (TAU * random.uniform()).sin_cos());
        let radius = (1.0 - height * height).sqrt();
        Self(radius * cos, height, radius * sin)
    }
}

#[kernel(inline)]
impl Add for Vec3 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

#[kernel(inline)]
impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1, self.2 - other.2)
    }
}

#[kernel(inline)]
impl Mul for Vec3 {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 * other.1, self.2 * other.2)
    }
}

#[kernel(inline)]
impl Mul<Vec3> for f32 {
    type Output = Vec3;

    fn mul(self, vector: Vec3) -> Vec3 {
        Vec3(self, self, self) * vector
    }
}
