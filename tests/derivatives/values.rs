//! Structs, enums, methods, operators and traits.

use std::ops::{Add, AddAssign, Mul, Neg};

use num_complex::Complex;
use tensor_core::prelude::*;

use crate::compare::{checked, each_checked, view};
use crate::support::vector;

#[derive(Clone, Copy, Value)]
struct Point {
    x: f64,
    y: f64,
}

#[kernel(inline, grad)]
impl Point {
    fn new(x: f64, y: f64) -> Self {
        Self { x, y }
    }

    fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y
    }

    fn length(&self) -> f64 {
        self.dot(*self).sqrt()
    }

    fn turn(&mut self, angle: f64) {
        let (sin, cos) = angle.sin_cos();
        *self = Self::new(self.x * cos - self.y * sin, self.x * sin + self.y * cos);
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self::new(change(self.x), change(self.y))
    }
}

#[kernel(inline, grad)]
impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

#[kernel(inline, grad)]
impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[kernel(inline, grad)]
impl Mul<f64> for Point {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        self.map(|it| it * by)
    }
}

#[kernel(inline, grad)]
impl Neg for Point {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

#[kernel(inline, grad)]
impl From<f64> for Point {
    fn from(both: f64) -> Self {
        Self::new(both, both)
    }
}

#[derive(Clone, Copy, Value)]
enum Shape {
    Empty,
    Disc(f64),
    Box { corner: Point, copies: u32 },
}

#[kernel(inline, grad)]
trait Area {
    fn area(&self) -> f64;

    fn side(&self) -> f64 {
        (self.area() + 2.0).sqrt()
    }
}

#[kernel(inline)]
impl Area for Shape {
    fn area(&self) -> f64 {
        match *self {
            Self::Empty => 0.0,
            Self::Disc(radius) => 3.0 * radius * radius,
            Self::Box { corner, copies } => corner.x * corner.y * f64::from(copies),
        }
    }
}

#[kernel(inline, grad)]
fn side_of<S: Area + Value>(shape: S) -> f64 {
    shape.side()
}

#[kernel(inline, grad)]
fn doubled<T: Add<Output = T> + Value>(value: T) -> T {
    value + value
}

#[kernel(inline, grad)]
fn root(v: f64) -> Option<f64> {
    (v > 0.0).then(|| v.sqrt())
}

#[derive(Clone, Copy, Value)]
struct Body {
    place: Point,
    id: u32,
    mass: [f64; 2],
}

#[derive(Value)]
struct Table<'a> {
    knots: Slice<'a, f64, 1>,
    gain: f64,
}

each_checked! {
    fn methods(v) {
        let mut p = Point::new(v, 1.0 - v * v);
        p.turn(v);
        p.y *= p.length();
        p.map(|it| it * v).dot(Point { x: 2.0, ..p })
    }
    fn operators(v) {
        let mut p = Point::from(v) * v + -Point::new(1.0, v);
        for _ in 0..3 { p += p * p.x * 0.1; }
        let q: Point = v.into();
        doubled(p).dot(q) * doubled(v)
    }
    fn enums_and_traits(v) {
        let shape = if v < -0.5 { Shape::Empty } else if v < 0.2 { Shape::Disc(v) } else { Shape::Box { corner: Point::new(v, v.sin()), copies: 2 } };
        side_of(shape) + shape.area() * v
    }
    fn options(v) {
        let both = root(v).zip(root(0.5 - v));
        root(v).map(|it| it * v).unwrap_or(v) + root(-v).map_or(0.0, f64::sin) + if let Some((a, b)) = both { a * b } else { 0.0 }
    }
    fn complex_numbers(v) {
        let z = Complex::new(v, 0.5 - v * v);
        let mut w = (z * z + 1.0) / z.exp();
        w *= z.conj();
        w.norm() + w.im
    }
}

fn bodies(device: &Device) -> Result<Tensor<Body, 1>, Error> {
    let body = |i: u32| Body {
        place: Point::new(f64::from(i).sin(), f64::from(i).cos() * 2.0),
        id: i % 3,
        mass: [1.0, f64::from(i)],
    };
    vector((0..7).map(body), device)
}

checked! {
    #[kernel(grad(all, shift))]
    fn views_of_structs(#[shape(n)] all: Slice<Body, 1>, shift: Point, #[shape(n)] mut out: SliceMut<Body, 1>) {
        for i in par(n) {
            let mut pull = shift;
            for j in 0..n { pull += (all[[j]].place + -all[[i]].place) * all[[j]].mass[all[[i]].id as usize % 2]; }
            out[[i]] = Body { place: pull * all[[all[[i]].id as usize]].place.length(), ..all[[i]] };
            out[[i]].mass[0] = shift.x * shift.y;
        }
    }
    |d| (&bodies(d)?, Point::new(0.3, -0.2), &bodies(d)?);

    #[kernel(grad(x))]
    fn a_sum_of_structs(#[shape(n)] x: Slice<f64, 1>, table: Table<'_>) -> Point {
        par(n).map(|i| Point::new(x[[i]] * table.knots[[i]], x[[i]].exp() * table.gain)).reduce(Point::new(0.0, 0.0), |a, b| a + b)
    }
    |d| (view!(d, 19), Table { knots: (view!(d, 19)).view(), gain: 2.0 });
}

#[derive(Clone, Copy, Value)]
struct Walker {
    random: tensor_kernels::Philox,
    place: f64,
}

checked! {
    #[kernel(grad(x))]
    fn a_field_that_was_just_written(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<[f64; 2], 1>) {
        for i in par(n) {
            out[[i]][0] = 0.5 * x[[i]];
            out[[i]][1] = out[[i]][0].sin();
        }
    }
    |d| (view!(d, 3), &vector([[0.0; 2]; 3], d)?);

    #[kernel(grad(x))]
    fn a_generator_beside_a_float(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) {
            let mut walker = Walker { random: tensor_kernels::Philox::new(1, i as u64), place: x[[i]] };
            for _ in 0..3 { walker.place *= f64::from(walker.random.uniform()) + x[[i]]; }
            out[[i]] = walker.place;
        }
    }
    |d| (view!(d, 3), view!(d, 3));
}
