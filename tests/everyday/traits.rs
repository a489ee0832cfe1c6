//! Kernels that are generic over users' traits.

use std::ops::{Add, Mul};

use tensor_core::prelude::*;
use tensor_workspace::helpers::Field;

use crate::support::{as_in_rust, assert_each, everywhere, iota, poisoned, vector};

#[kernel(inline)]
trait Monoid: Value {
    const IDENTITY: Self;

    fn combine(self, other: Self) -> Self;

    fn squared(self) -> Self {
        self.combine(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Extremes {
    low: i32,
    high: i32,
}

#[kernel(inline)]
impl Monoid for Extremes {
    const IDENTITY: Self = Self { low: i32::MAX, high: i32::MIN };

    fn combine(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

#[kernel(inline)]
impl Monoid for u32 {
    const IDENTITY: Self = 0;

    fn combine(self, other: Self) -> Self {
        self + other
    }
}

#[kernel(inline)]
impl<A: Monoid, B: Monoid> Monoid for (A, B) {
    const IDENTITY: Self = (A::IDENTITY, B::IDENTITY);

    fn combine(self, other: Self) -> Self {
        (self.0.combine(other.0), B::combine(self.1, other.1))
    }

    fn squared(self) -> Self {
        (self.0.squared(), self.1)
    }
}

#[test]
fn a_reduction_is_generic_over_its_operation() {
    #[kernel]
    fn total<M: Monoid>(#[shape(n)] x: Slice<M, 1>) -> M {
        par(n).map(|i| x[[i]]).reduce(M::IDENTITY, M::combine).squared()
    }

    everywhere(|device| {
        assert_eq!(total(&vector(0..100u32, device)?)?, 9900);
        let pairs = (0..100).map(|i| (i as u32, Extremes { low: i - 7, high: i }));
        assert_eq!(total(&vector(pairs, device)?)?, (9900, Extremes { low: -7, high: 99 }));
        Ok(())
    });
}

#[test]
fn a_trait_of_another_crate_is_implemented_here() {
    #[derive(Clone, Copy, Value)]
    struct Ramp(f32);

    #[kernel(inline)]
    impl Field for Ramp {
        fn at(&self, x: f32) -> f32 {
            self.0 * x * x
        }
    }

    #[kernel]
    fn slopes<F: Field>(field: F, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            out[[i]] = field.slope(i as f32);
        }
    }

    everywhere(|device| {
        let mut out = poisoned([35], device)?;
        slopes(Ramp(3.0), &mut out)?;
        assert_each(&out, |[i]| 6.0 * i as f32);
        Ok(())
    });
}

#[test]
fn a_type_that_is_no_value_chooses_an_operation() {
    #[kernel(inline)]
    trait Activation {
        fn apply<T: Float>(x: T) -> T;
    }

    struct Relu;

    #[kernel(inline)]
    impl Activation for Relu {
        fn apply<T: Float>(x: T) -> T {
            (x - T::of(9.0)).max(T::ZERO)
        }
    }

    #[kernel]
    fn activate<A: Activation + 'static>(#[shape(n)] mut x: SliceMut<f32, 1>) {
        for i in par(n) {
            x[[i]] = A::apply(x[[i]]);
        }
    }

    everywhere(|device| {
        let mut x = iota([35], device)?;
        activate::<Relu>(&mut x)?;
        assert_each(&x, |[i]| i.saturating_sub(9) as f32);
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Tropical(u32);

#[kernel(inline)]
impl Add for Tropical {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

#[kernel(inline)]
impl Mul for Tropical {
    type Output = Self;

    #[allow(clippy::suspicious_arithmetic_impl)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[test]
fn bounds_on_operators_serve_numbers_and_structs() {
    #[kernel]
    fn axpy<T>(a: T, #[shape(n)] x: Slice<T, 1>, #[shape(n)] mut y: SliceMut<T, 1>)
    where
        T: Value + Add<Output = T> + Mul<Output = T>,
    {
        for i in par(n) {
            y[[i]] = a * x[[i]] + y[[i]];
        }
    }

    everywhere(|device| {
        let mut y = vector([Tropical(20); 35], device)?;
        axpy(Tropical(3), &vector((0..35).map(Tropical), device)?, &mut y)?;
        assert_each(&y, |[i]| Tropical((i as u32 + 3).min(20)));
        let mut y = iota([35], device)?;
        axpy(3.0f32, &iota([35], device)?, &mut y)?;
        assert_each(&y, |[i]| 4.0 * i as f32);
        Ok(())
    });
}

#[kernel(inline)]
trait Source {
    type Item: Value;

    fn next(&mut self) -> Self::Item;

    fn second(&mut self) -> Self::Item {
        self.next();
        self.next()
    }
}

#[kernel(inline)]
impl Source for Tropical {
    type Item = (u32, bool);

    fn next(&mut self) -> (u32, bool) {
        self.0 = self.0 * 3 + 1;
        (self.0, self.0 % 4 == 0)
    }
}

trait Unmarked {
    fn halve(&mut self) -> u32;
}

#[kernel(inline)]
impl Unmarked for Tropical {
    fn halve(&mut self) -> u32 {
        self.0 /= 2;
        self.0 % 3
    }
}

as_in_rust! {
    fn an_associated_type_and_a_default_method(v: u32) -> u32 {
        let mut source = Tropical(v);
        let (value, is_round) = source.second();
        value + source.0 + u32::from(is_round)
    }

    fn an_impl_of_a_trait_that_is_not_marked(v: u32) -> u32 {
        let mut number = Tropical(v);
        number.halve() + 10 * number.0
    }

    fn a_trait_extends_a_number(v: u32) -> u32 {
        v.combine(3).squared() + u32::squared(v) + <u32>::combine(v, <u32 as Monoid>::IDENTITY)
    }
}
