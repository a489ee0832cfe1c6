//! What derivatives are made of. The macro sees no types, so each gives zero for what is no float.

#![allow(non_camel_case_types)]

use std::marker::PhantomData;

use super::define::operations;
use super::single::Single;
use super::slopes::Slopes;
use super::val::Val;
use super::{Binary, Machine, Ternary, Unary};
use crate::element::{ElementType, convert};
use crate::fault::Problem;
use crate::{Element, Number, Value};

/// The type in which the derivative of a number is held.
pub type OfNumber<T> = <<T as Value>::__Number as Number>::Acc;

/// A float as another type of float.
#[derive(Clone, Copy)]
pub struct carry<U>(PhantomData<U>);

/// Of the operation `Op` with respect to operand `K`, where `Of` is `(Op, [(); K])`.
#[derive(Clone, Copy)]
pub struct slope<Of>(PhantomData<Of>);

/// The macro expects more of this one's cost.
pub type costly_slope<Of> = slope<Of>;

impl<U> carry<U> {
    pub const NEW: Self = Self(PhantomData);
}

impl<Of> slope<Of> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T: Element, U: Element> Unary<T> for carry<U> {
    type Out = U;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(a: T) -> Result<U, Problem> {
        Ok(Self::on(Single, a))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn on<M: Machine>(m: M, a: M::Of<T>) -> M::Of<U> {
        if const { T::TYPE.is_float() && U::TYPE.is_float() } {
            m.cast::<T, U>(a)
        } else {
            m.constant(U::default())
        }
    }
}

operations! {
    /// A number in the type of its derivative.
    fn lift<T: Element>(a: T) -> OfNumber<T> {
        scalar: carry::scalar(a),
        on(m): <carry<OfNumber<T>> as Unary<T>>::on(m, a),
    }

    /// A derivative times a slope. A zero on either side means that nothing passes, even to an infinity.
    fn chain<T: Number>(derivative: T, by: T) -> T {
        scalar: Ok(Self::on(Single, derivative, by)),
        on: {
            let zero = convert::<u8, T>(0);
            (derivative * by).unless(derivative.eq(zero) | by.eq(zero), zero)
        },
    }
}

macro_rules! slope {
    ($($trait:ident($($operand:ident: $type:ident),+) => $all:expr;)*) => {$(
        impl<Op: Slopes + Copy, const K: usize, $($type: Element),+> $trait<$($type),+> for slope<(Op, [(); K])> {
            type Out = OfNumber<A>;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn scalar($($operand: $type),+) -> Result<Self::Out, Problem> {
                Ok(<Self as $trait<$($type),+>>::on(Single, $($operand),+))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn on<M: Machine>(m: M, $($operand: M::Of<$type>),+) -> M::Of<Self::Out> {
                if const { !A::TYPE.is_float() } {
                    m.constant(Self::Out::default())
                } else if const { matches!(A::TYPE, ElementType::F64) } {
                    $(let $operand = Val::<M, $type> { m, raw: $operand }.cast::<f64>();)+
                    Op::slope::<M, f64, K>($all).cast::<Self::Out>().raw
                } else {
                    $(let $operand = Val::<M, $type> { m, raw: $operand }.cast::<f32>();)+
                    Op::slope::<M, f32, K>($all).cast::<Self::Out>().raw
                }
            }
        }
    )*};
}

slope! {
    Unary(a: A) => [a, a, a];
    Binary(a: A, b: B) => [a, b, b];
    Ternary(a: A, b: B, c: C) => [a, b, c];
}
