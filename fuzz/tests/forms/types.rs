//! The types that generated kernels use. Ordinary Rust runs their methods as they are written.

use std::ops::{Add, AddAssign, Div, Mul, Neg};

use tensor_core::prelude::*;

/// The map `x -> self.0 * x + self.1`.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Value)]
pub struct Pair(pub u32, pub u32);

#[derive(Clone, Copy, Default, PartialEq, Value)]
pub enum Step {
    #[default]
    Stay,
    Add(u32),
    Map {
        by: Pair,
        times: u8,
    },
}

/// It has padding.
#[derive(Clone, Copy, Default, PartialEq, Value)]
pub struct Cell {
    pub small: u8,
    pub count: u32,
    pub step: Step,
}

#[kernel(inline)]
impl Pair {
    pub const ONE: Self = Self(1, 0);

    pub fn new(a: u32, b: u32) -> Self {
        Self(a | 1, b)
    }

    pub fn weight(&self) -> u32 {
        self.0 * 5 + self.1
    }

    pub fn advance(&mut self) -> u32 {
        self.1 = self.weight();
        self.1 >> 3
    }

    pub fn map(self, change: impl Fn(u32) -> u32) -> Self {
        Self(self.1, change(self.0))
    }

    pub fn max(self, other: Self) -> Self {
        if self.1 > other.1 { self } else { other }
    }
}

#[kernel(inline)]
impl Add for Pair {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.1, self.1 + other.0)
    }
}

#[kernel(inline)]
impl AddAssign for Pair {
    fn add_assign(&mut self, other: Self) {
        *self = other + *self;
    }
}

#[kernel(inline)]
impl Neg for Pair {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.1, !self.0)
    }
}

#[kernel(inline)]
impl Mul<Pair> for u32 {
    type Output = Pair;

    fn mul(self, pair: Pair) -> Pair {
        Pair(self * pair.0, pair.1)
    }
}

#[kernel(inline)]
impl Div<u32> for Pair {
    type Output = Self;

    fn div(self, by: u32) -> Self {
        Self(self.0 / by, self.1)
    }
}

#[kernel(inline)]
impl Step {
    pub fn of(bits: u32) -> Self {
        match bits % 3 {
            0 => Self::Stay,
            1 => Self::Add(bits / 3),
            _ => Self::Map { by: Pair(bits, 7), times: bits as u8 },
        }
    }
}

#[kernel(inline)]
pub trait Apply: Value {
    fn apply(self, x: u32) -> u32;

    fn twice(self, x: u32) -> u32 {
        self.apply(self.apply(x))
    }
}

#[kernel(inline)]
impl Apply for Step {
    fn apply(self, x: u32) -> u32 {
        match self {
            Self::Stay => x,
            Self::Add(more) => x + more,
            Self::Map { by, times } => (0..times % 3).fold(x, |x, _| by.0 * x + by.1),
        }
    }
}

#[kernel(inline)]
impl Apply for u32 {
    fn apply(self, x: u32) -> u32 {
        self ^ x.rotate_left(3)
    }
}
