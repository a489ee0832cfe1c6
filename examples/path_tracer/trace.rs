//! The path tracer. Its methods are ordinary Rust too, which `main.rs` times beside the kernel.

use tensor_core::prelude::*;
use tensor_kernels::Philox;

use crate::vector::Vec3;

pub const SPHERES: usize = 32;
const MOST_BOUNCES: usize = 8;
/// Keeps a ray from meeting the surface that it has just left.
const NEAREST: f32 = 2e-3;

#[derive(Clone, Copy, Value)]
pub enum Material {
    Matte(Vec3),
    Metal { tint: Vec3, fuzz: f32 },
    Glass { index: f32 },
    Lamp(Vec3),
}

#[derive(Clone, Copy, Value)]
pub struct Sphere {
    pub centre: Vec3,
    pub radius: f32,
    pub material: Material,
}

#[derive(Clone, Copy, Value)]
pub struct Scene {
    pub eye: Vec3,
    pub spheres: [Sphere; SPHERES],
}

#[derive(Clone, Copy, Value)]
struct Ray {
    from: Vec3,
    /// Its length is one.
    towards: Vec3,
}

#[kernel(inline)]
impl Sphere {
    fn distance_along(&self, ray: Ray) -> Option<f32> {
        let offset = self.centre - ray.from;
        let middle = offset.dot(ray.towards);
        let square = middle * middle - offset.dot(offset) + self.radius * self.radius;
        if square < 0.0 {
            return None;
        }
        [middle - square.sqrt(), middle + square.sqrt()].into_iter().find(|&it| it > NEAREST)
    }
}

#[kernel(inline)]
impl Ray {
    /// Where it goes on from glass, which reflects it as often as Schlick's approximation says.
    fn through_glass(self, outwards: Vec3, index: f32, chance: f32) -> Vec3 {
        let enters = self.towards.dot(outwards) < 0.0;
        let (normal, ratio) =
            if enters { (outwards, index.recip()) } else { (-1.0 * outwards, index) };
        let cos = -self.towards.dot(normal);
        let (square, head_on) =
            (1.0 - ratio * ratio * (1.0 - cos * cos), ((1.0 - index) / (1.0 + index)).powi(2));
        if square < 0.0 || chance < head_on + (1.0 - head_on) * (1.0 - cos).powi(5) {
            return self.towards.reflected(normal);
        }
        ratio * self.towards + (ratio * cos - square.sqrt()) * normal
    }

    fn sky(self) -> Vec3 {
        let height = (2.0 * self.towards.1).clamp(0.0, 1.0);
        (1.0 - height) * Vec3(0.9, 0.75, 0.6) + height * Vec3(0.25, 0.4, 0.8)
    }
}

#[kernel(inline)]
impl Scene {
    /// The position of the first sphere that the ray meets, and how far away that is.
    fn first_hit(&self, ray: Ray) -> Option<(usize, f32)> {
        let hits = (0..SPHERES).filter_map(|at| Some((at, self.spheres[at].distance_along(ray)?)));
        hits.reduce(|nearest, hit| if hit.1 < nearest.1 { hit } else { nearest })
    }

    fn light(&self, mut ray: Ray, random: &mut Philox) -> Vec3 {
        let mut carried = Vec3::ONE;
        for _ in 0..MOST_BOUNCES {
            let Some((at, distance)) = self.first_hit(ray) else { return carried * ray.sky() };
            let (sphere, from) = (self.spheres[at], ray.from + distance * ray.towards);
            let (normal, any) = ((from - sphere.centre).unit(), Vec3::any_direction(random));
            let (tint, towards) = match sphere.material {
                Material::Matte(tint) => (tint, normal + 0.999 * any),
                Material::Metal { tint, fuzz } => {
                    (tint, ray.towards.reflected(normal) + fuzz * any)
                }
                Material::Glass { index } => {
                    (Vec3::ONE, ray.through_glass(normal, index, any.1.abs()))
                }
                Material::Lamp(light) => return carried * light,
            };
            (carried, ray) = (carried * tint, Ray { from, towards: towards.unit() });
        }
        Vec3::ZERO
    }

    pub fn pixel(&self, [i, j]: [usize; 2], [h, w]: [usize; 2], samples: usize) -> [u8; 3] {
        let (mut random, mut total) = (Philox::new(1, (i * w + j) as u64), Vec3::ZERO);
        for _ in 0..samples {
            let x = (j as f32 + random.uniform() - w as f32 / 2.0) / h as f32;
            let y = 0.2 - (i as f32 + random.uniform()) / h as f32;
            total = total
                + self.light(Ray { from: self.eye, towards: Vec3(x, y, 2.2).unit() }, &mut random);
        }
        [total.0, total.1, total.2].map(|part| (255.0 * (part / samples as f32).sqrt()) as u8)
    }
}

#[kernel]
pub fn render(scene: Scene, samples: usize, #[shape(h, w)] mut image: SliceMut<[u8; 3], 2>) {
    for p in par([h, w]) {
        image[p] = scene.pixel(p, [h, w], samples);
    }
}
