//! The simulation: probes that fly from one place through the gravity of three planets.

use std::ops::{Add, Mul, Sub};

use tensor_core::prelude::*;

#[derive(Clone, Copy, Value)]
pub struct Point(pub f32, pub f32);

#[kernel(inline, grad)]
impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[kernel(inline, grad)]
impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

#[kernel(inline, grad)]
impl Mul<f32> for Point {
    type Output = Self;

    fn mul(self, by: f32) -> Self {
        Self(self.0 * by, self.1 * by)
    }
}

#[kernel(inline, grad)]
impl Point {
    fn square(self) -> f32 {
        self.0 * self.0 + self.1 * self.1
    }
}

/// Each with its mass.
pub const PLANETS: [(Point, f32); 3] =
    [(Point(-1.9, -1.0), 0.5), (Point(-0.6, 1.3), 0.7), (Point(0.7, -1.6), 0.4)];
pub const STEPS: usize = 160;
const START: Point = Point(-3.6, 0.0);
const TIME_STEP: f32 = 0.025;

pub fn straight_to(target: Point) -> Point {
    (target - START) * (STEPS as f32 * TIME_STEP).recip()
}

/// A probe's place and velocity one step later.
#[kernel(inline, grad)]
fn advance(place: Point, mut velocity: Point) -> (Point, Point) {
    for (planet, mass) in PLANETS {
        let apart = planet - place;
        let inverse = (apart.square() + 0.3).rsqrt();
        velocity = velocity + apart * (TIME_STEP * mass * inverse * inverse * inverse);
    }
    (place + velocity * TIME_STEP, velocity)
}

/// The sum of the squares of how far the probes end from their targets.
#[kernel(grad(launches))]
pub fn miss(#[shape(n)] launches: Slice<Point, 1>, #[shape(n)] targets: Slice<Point, 1>) -> f32 {
    let misses = par(n).map(|i| {
        let (mut place, mut velocity) = (START, launches[[i]]);
        for _ in 0..STEPS {
            (place, velocity) = advance(place, velocity);
        }
        (place - targets[[i]]).square()
    });
    misses.sum()
}

#[kernel]
pub fn trace(
    #[shape(n)] launches: Slice<Point, 1>,
    #[shape(n, STEPS)] mut paths: SliceMut<Point, 2>,
) {
    for i in par(n) {
        let (mut place, mut velocity) = (START, launches[[i]]);
        for step in 0..STEPS {
            (place, velocity) = advance(place, velocity);
            paths[[i, step]] = place;
        }
    }
}

/// Moves each launch downhill by about `reach`, and clears its gradient.
#[kernel]
pub fn descend(
    reach: f32,
    #[shape(n)] mut gradient: SliceMut<Point, 1>,
    #[shape(n)] mut momentum: SliceMut<Point, 1>,
    #[shape(n)] mut launches: SliceMut<Point, 1>,
) {
    for i in par(n) {
        let direction = gradient[[i]] * (gradient[[i]].square() + 1e-12).rsqrt();
        momentum[[i]] = momentum[[i]] * 0.8 + direction * 0.2;
        launches[[i]] = launches[[i]] - momentum[[i]] * reach;
        gradient[[i]] = Point(0.0, 0.0);
    }
}
