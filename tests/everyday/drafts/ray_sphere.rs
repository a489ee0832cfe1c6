//! Rays against spheres: operators and methods on a struct, and an `Option` for the hit.

use std::ops::{Add, Mul, Sub};
use tensor_core::prelude::*;

#[derive(Clone, Copy, Value)]
struct Vec3 {
    x: f32,
    y: f32,
    z: f32,
}

#[kernel(inline)]
impl Add for Vec3 {
    type Output = Self;
    fn add(self, o: Self) -> Self {
        Self::new(self.x + o.x, self.y + o.y, self.z + o.z)
    }
}

#[kernel(inline)]
impl Sub for Vec3 {
    type Output = Self;
    fn sub(self, o: Self) -> Self {
        self + o * -1.0
    }
}

#[kernel(inline)]
impl Mul<f32> for Vec3 {
    type Output = Self;
    fn mul(self, s: f32) -> Self {
        Self::new(self.x * s, self.y * s, self.z * s)
    }
}

#[kernel(inline)]
impl Vec3 {
    const UP: Self = Self { x: 0.0, y: 1.0, z: 0.0 };
    fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }
    fn dot(self, o: Self) -> f32 {
        self.x * o.x + self.y * o.y + self.z * o.z
    }
    fn unit(self) -> Self {
        self * self.dot(self).sqrt().recip()
    }
}

#[derive(Clone, Copy, Value)]
struct Hit {
    distance: f32,
    normal: Vec3,
}

#[derive(Clone, Copy, Value)]
struct Sphere {
    centre: Vec3,
    radius: f32,
}

#[kernel(inline)]
impl Sphere {
    /// Where a ray from the origin first meets the sphere.
    fn hit(&self, ray: Vec3) -> Option<Hit> {
        let along = ray.dot(self.centre);
        let square = along * along - self.centre.dot(self.centre) + self.radius * self.radius;
        if square < 0.0 {
            return None;
        }
        let distance = along - square.sqrt();
        Some(Hit { distance, normal: (ray * distance - self.centre).unit() })
    }
}

#[kernel(inline)]
fn shade(spheres: [Sphere; 2], i: usize, j: usize) -> f32 {
    let ray = Vec3::new(j as f32 / 16.0 - 0.5, 0.5 - i as f32 / 16.0, 1.0).unit();
    let mut nearest: Option<Hit> = None;
    for sphere in spheres {
        if let Some(hit) = sphere.hit(ray)
            && nearest.is_none_or(|best| hit.distance < best.distance)
        {
            nearest = Some(hit);
        }
    }
    nearest.map_or(-1.0, |hit| hit.normal.dot(Vec3::UP).max(0.0))
}

#[kernel]
fn render(spheres: [Sphere; 2], #[shape(h, w)] mut image: SliceMut<f32, 2>) {
    for [i, j] in par([h, w]) {
        image[[i, j]] = shade(spheres, i, j);
    }
}

#[test]
fn matches_plain_rust() -> Result<(), Error> {
    let sphere = |x, z, radius| Sphere { centre: Vec3::new(x, 0.1, z), radius };
    let spheres = [sphere(0.7, 5.0, 1.6), sphere(-0.3, 3.0, 0.6)];
    let want: Vec<f32> = (0..17 * 19).map(|p| shade(spheres, p / 19, p % 19)).collect();
    assert!(want.contains(&-1.0) && want.iter().any(|&v| v > 0.5));
    for device in Device::all() {
        let mut image = Tensor::zeros([17, 19], &device)?;
        render(spheres, &mut image)?;
        assert!(image.to_vec()?.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-3));
    }
    Ok(())
}
