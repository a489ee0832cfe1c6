//! Code that must type-check: the macro sees no types, and leaves them all to rustc.

use crate::ops::{Binary, Unary, op};
use crate::{Element, Float, Number, bf16, f16};

fn unary<O: Unary<A>, A: Element>(_: O, a: A) -> O::Out {
    O::scalar(a).unwrap()
}

fn binary<O: Binary<A, B>, A: Element, B: Element>(_: O, a: A, b: B) -> O::Out {
    O::scalar(a, b).unwrap()
}

#[test]
fn literals_take_their_types_through_operations() {
    let wrapped: u8 = binary(op::add, binary(op::mul, 100, 2), 100);
    assert_eq!(wrapped, 44);
    let root = unary(op::sqrt, binary(op::add, 7.0, 9.0f32));
    assert_eq!(root.to_bits(), 4.0f32.to_bits());
    assert_eq!(binary(op::shl, 1u64, 33), 1 << 33);
    assert_eq!(unary(op::from_bits::<f32>::NEW, 0x3f80_0000), 1.0);
}

#[test]
fn the_accumulator_of_a_float_is_a_float_that_accumulates_in_itself() {
    fn sum<T: Number>(values: [T; 2]) -> T::Acc {
        values[0].widen() + values[1].widen()
    }
    fn halve<T: Float>(x: T) -> T {
        x * T::of(0.5)
    }
    fn share<T: Float>(x: T) -> T {
        let weight = unary(op::exp, binary(op::sub, unary(op::widen, x), x.widen()));
        let total: T::Acc = sum([weight, weight.exp().ln()]);
        unary(op::cast::NEW, halve(weight / total))
    }
    assert_eq!(share(f16::of(3.0)), f16::of(0.25));
    assert_eq!(share(3.0f64), 0.25);
}

mod without_the_prelude {
    use crate::__private::traits::*;

    pub fn clip<T: crate::Number>(x: T, i: usize) -> (T::Acc, T, usize) {
        (x.widen().abs().max(T::Acc::ONE), x.min(T::ONE), i.max(3).clamp(0, 9))
    }

    pub fn decay(x: crate::bf16) -> crate::bf16 {
        (-x).exp().max(x)
    }
}

#[test]
fn a_body_has_every_method_and_no_ambiguity() {
    assert_eq!(without_the_prelude::clip(-5i8, 1), (5i32, -5i8, 3));
    assert_eq!(without_the_prelude::decay(bf16::ZERO), bf16::ONE);
}
