//! Kernels with structs, operators, enums and chains, beside the same on bare scalars and in plain Rust.

use std::ops::{Add, Mul, Sub};

use num_complex::Complex32;
use tensor_core::prelude::*;

use crate::measure::{Outcome, race, random, threads};
use crate::{Case, run};

const CASES: &[Case<Vec<f64>>] = &[
    ("operators", operators),
    ("enums", enums),
    ("options", options),
    ("chains", chains),
    ("complex_in_cache", || complex(1000, 1000)),
    ("complex_in_memory", || complex(4_000_000, 1)),
    ("fields", fields),
];

pub fn table() {
    for (name, times) in run("types", "  ours, ms  over bare  over Rust", CASES) {
        let [ours, bare, rust] = times[..] else { unreachable!("each case has three sides") };
        println!("{name:<20}{ours:10.3} {:10.2} {:10.2}", ours / bare, ours / rust);
    }
}

type Side<'a> = &'a (dyn Fn(&mut [f32]) -> Outcome + Sync);

fn compare(start: &[f32], [ours, bare, rust]: [Side; 3]) -> Vec<f64> {
    let one = threads(1);
    race(2.0, start, &[("ours", &one, ours), ("bare", &one, bare), ("Rust", &one, rust)])
}

/// A side that gives each element from its position.
fn each(element: impl Fn(usize) -> f32 + Sync) -> impl Fn(&mut [f32]) -> Outcome + Sync {
    move |out| {
        out.iter_mut().enumerate().for_each(|(i, out)| *out = element(i));
        Ok(())
    }
}

#[derive(Clone, Copy, Value, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Vec3(f32, f32, f32);

macro_rules! by_parts {
    ($($trait:ident $method:ident $sign:tt;)*) => {$(
        #[kernel(inline)]
        impl $trait for Vec3 {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0 $sign other.0, self.1 $sign other.1, self.2 $sign other.2)
            }
        }
    )*};
}

by_parts!(Add add +; Sub sub -;);

#[kernel(inline)]
impl Mul<f32> for Vec3 {
    type Output = Self;

    fn mul(self, by: f32) -> Self {
        Self(self.0 * by, self.1 * by, self.2 * by)
    }
}

#[kernel(inline)]
impl Vec3 {
    fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    fn pull(self) -> Self {
        let square = self.dot(self) + 0.01;
        self * (1.0 / (square * square.sqrt()))
    }

    /// How far a ray from the origin goes to a small sphere round this point.
    fn hit(self, ray: Self) -> Option<f32> {
        let along = self.dot(ray);
        let square = along * along - self.dot(self) + 0.3;
        (square >= 0.0).then(|| along - square.sqrt())
    }
}

fn operators() -> Vec<f64> {
    #[kernel]
    fn ours(#[shape(n)] x: Slice<Vec3, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let (own, mut total) = (x[[i]], Vec3(0.0, 0.0, 0.0));
            for j in 0..n {
                total = total + (x[[j]] - own).pull();
            }
            out[[i]] = total.dot(total);
        }
    }

    #[kernel]
    fn bare(#[shape(n, 3)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let (own, mut a, mut b, mut c) = (x.load::<3>([i, 0]), 0.0, 0.0, 0.0);
            for j in 0..n {
                let (u, v, w) = (x[[j, 0]] - own[0], x[[j, 1]] - own[1], x[[j, 2]] - own[2]);
                let square = u * u + v * v + w * w + 0.01;
                let scale = 1.0 / (square * square.sqrt());
                (a, b, c) = (a + u * scale, b + v * scale, c + w * scale);
            }
            out[[i]] = a * a + b * b + c * c;
        }
    }

    let (n, parts) = (1500, random::<f32>(4500));
    let x: &[Vec3] = bytemuck::cast_slice(&parts);
    let rust = each(|i| {
        let total = x.iter().fold(Vec3(0.0, 0.0, 0.0), |total, &it| total + (it - x[i]).pull());
        total.dot(total)
    });
    let bare = |out: &mut [f32]| bare(Slice::new(&parts, [n, 3])?, SliceMut::from(out));
    compare(&vec![0.0; n], [&|out| ours(Slice::from(x), SliceMut::from(out)), &bare, &rust])
}

fn options() -> Vec<f64> {
    #[kernel]
    fn ours(#[shape(n)] x: Slice<Vec3, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let (ray, mut nearest) = (x[[i]], None::<f32>);
            for j in 0..n {
                if let Some(distance) = x[[j]].hit(ray)
                    && nearest.is_none_or(|best| distance < best)
                {
                    nearest = Some(distance);
                }
            }
            out[[i]] = nearest.unwrap_or(9.0);
        }
    }

    #[kernel]
    fn bare(#[shape(n, 3)] x: Slice<f32, 2>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let (ray, mut is_found, mut nearest) = (x.load::<3>([i, 0]), false, 0.0);
            for j in 0..n {
                let (u, v, w) = (x[[j, 0]], x[[j, 1]], x[[j, 2]]);
                let along = u * ray[0] + v * ray[1] + w * ray[2];
                let square = along * along - (u * u + v * v + w * w) + 0.3;
                if square >= 0.0 {
                    let distance = along - square.sqrt();
                    if !is_found || distance < nearest {
                        (is_found, nearest) = (true, distance);
                    }
                }
            }
            out[[i]] = if is_found { nearest } else { 9.0 };
        }
    }

    let (n, parts) = (1500, random::<f32>(4500));
    let x: &[Vec3] = bytemuck::cast_slice(&parts);
    let rust = each(|i| x.iter().filter_map(|it| it.hit(x[i])).reduce(f32::min).unwrap_or(9.0));
    let bare = |out: &mut [f32]| bare(Slice::new(&parts, [n, 3])?, SliceMut::from(out));
    compare(&vec![0.0; n], [&|out| ours(Slice::from(x), SliceMut::from(out)), &bare, &rust])
}

#[derive(Clone, Copy, Value)]
enum Phase {
    Rising(f32),
    Falling { drag: f32, limit: f32 },
    Resting,
}

#[kernel(inline)]
impl Phase {
    fn run(mut v: f32) -> f32 {
        let mut phase = Self::Rising(v * v + 0.1);
        for _ in 0..20 {
            (v, phase) = match phase {
                Self::Rising(by) if v < 1.0 => (v + by, phase),
                Self::Rising(by) => (v, Self::Falling { drag: 0.7, limit: by }),
                Self::Falling { drag, limit } if v > limit => (v * drag, phase),
                Self::Falling { .. } => (v, Self::Resting),
                Self::Resting => (v - 0.5, Self::Rising(0.3)),
            };
        }
        v
    }
}

fn enums() -> Vec<f64> {
    #[kernel]
    fn ours(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            out[[i]] = Phase::run(x[[i]]);
        }
    }

    #[kernel]
    fn bare(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let mut v = x[[i]];
            let (mut tag, mut by, mut drag, mut limit) = (0, v * v + 0.1, 0.0, 0.0);
            for _ in 0..20 {
                (v, tag, by, drag, limit) = match tag {
                    0 if v < 1.0 => (v + by, tag, by, drag, limit),
                    0 => (v, 1, 0.0, 0.7, by),
                    1 if v > limit => (v * drag, tag, by, drag, limit),
                    1 => (v, 2, 0.0, 0.0, 0.0),
                    _ => (v - 0.5, 0, 0.3, 0.0, 0.0),
                };
            }
            out[[i]] = v;
        }
    }

    let x = random::<f32>(50_000);
    let ours = |out: &mut [f32]| ours(Slice::from(&x), SliceMut::from(out));
    compare(
        &x,
        [&ours, &|out| bare(Slice::from(&x), SliceMut::from(out)), &each(|i| Phase::run(x[i]))],
    )
}

fn chains() -> Vec<f64> {
    #[kernel]
    fn ours(
        #[shape(n + k)] x: Slice<f32, 1>,
        #[shape(k)] taps: Slice<f32, 1>,
        #[shape(n)] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(n) {
            let terms = taps.iter().enumerate().map(|(at, tap)| tap * x[[i + at]]);
            out[[i]] = terms.filter(|&term| term > 0.0).sum();
        }
    }

    #[kernel]
    fn bare(
        #[shape(n + k)] x: Slice<f32, 1>,
        #[shape(k)] taps: Slice<f32, 1>,
        #[shape(n)] mut out: SliceMut<f32, 1>,
    ) {
        for i in par(n) {
            let mut total = 0.0;
            for at in 0..k {
                let term = taps[[at]] * x[[i + at]];
                if term > 0.0 {
                    total += term;
                }
            }
            out[[i]] = total;
        }
    }

    let (n, x, taps) = (100_000, random::<f32>(100_031), random::<f32>(31));
    let rust = each(|i| taps.iter().zip(&x[i..]).map(|(a, b)| a * b).filter(|&it| it > 0.0).sum());
    let (x, taps) = (Slice::from(&x), Slice::from(&taps));
    let ours = |out: &mut [f32]| ours(x, taps, SliceMut::from(out));
    compare(&vec![0.0; n], [&ours, &|out| bare(x, taps, SliceMut::from(out)), &rust])
}

fn complex(n: usize, calls: usize) -> Vec<f64> {
    #[kernel]
    fn ours(
        #[shape(n)] a: Slice<Complex32, 1>,
        #[shape(n)] b: Slice<Complex32, 1>,
        #[shape(n)] mut out: SliceMut<Complex32, 1>,
    ) {
        for i in par(n) {
            out[[i]] = a[[i]] * b[[i]];
        }
    }

    #[kernel]
    fn bare(
        #[shape(n, 2)] a: Slice<f32, 2>,
        #[shape(n, 2)] b: Slice<f32, 2>,
        #[shape(n, 2)] mut out: SliceMut<f32, 2>,
    ) {
        for i in par(n) {
            let ([p, q], [r, s]) = (a.load::<2>([i, 0]), b.load::<2>([i, 0]));
            out.store::<2>([i, 0], [p * r - q * s, p * s + q * r]);
        }
    }

    let parts = [(); 2].map(|()| random::<f32>(2 * n));
    let [a, b]: [&[Complex32]; 2] = parts.each_ref().map(|it| bytemuck::cast_slice(it));
    let ours = |out: &mut [f32]| {
        let out: &mut [Complex32] = bytemuck::cast_slice_mut(out);
        (0..calls).try_for_each(|_| ours(Slice::from(a), Slice::from(b), SliceMut::from(&mut *out)))
    };
    let bare = |out: &mut [f32]| {
        let (a, b) = (Slice::new(&parts[0], [n, 2])?, Slice::new(&parts[1], [n, 2])?);
        (0..calls).try_for_each(|_| bare(a, b, SliceMut::new(out, [n, 2])?))
    };
    let rust = |out: &mut [f32]| {
        for _ in 0..calls {
            let out: &mut [Complex32] = std::hint::black_box(bytemuck::cast_slice_mut(out));
            out.iter_mut().zip(a).zip(b).for_each(|((out, a), b)| *out = a * b);
        }
        Ok(())
    };
    compare(&vec![0.0; 2 * n], [&ours, &bare, &rust])
}

#[derive(Clone, Copy, Value, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: Vec3,
    velocity: Vec3,
}

fn fields() -> Vec<f64> {
    #[kernel]
    fn ours(#[shape(n)] mut all: SliceMut<Particle, 1>) {
        for i in par(n) {
            all[[i]].velocity.1 -= 0.1;
            all[[i]].position = all[[i]].position + all[[i]].velocity * 0.01;
        }
    }

    #[kernel]
    fn bare(#[shape(n, 6)] mut all: SliceMut<f32, 2>) {
        for i in par(n) {
            all[[i, 4]] -= 0.1;
            for k in 0..3 {
                all[[i, k]] += all[[i, k + 3]] * 0.01;
            }
        }
    }

    let n = 100_000;
    let ours = |out: &mut [f32]| ours(SliceMut::from(bytemuck::cast_slice_mut::<_, Particle>(out)));
    let rust = |out: &mut [f32]| {
        for it in bytemuck::cast_slice_mut::<_, Particle>(out) {
            it.velocity.1 -= 0.1;
            it.position = it.position + it.velocity * 0.01;
        }
        Ok(())
    };
    compare(&random(6 * n), [&ours, &|out| bare(SliceMut::new(out, [n, 6])?), &rust])
}
