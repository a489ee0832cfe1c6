//! Operations that change a value's type.

#![allow(non_camel_case_types)]

use std::marker::PhantomData;

use super::define::operations;
use super::{Machine, Unary};
use crate::element::{Integer, convert};
use crate::fault::Problem;
use crate::{Element, Float, Number};

macro_rules! conversions {
    ($(
        $(#[$doc:meta])*
        $name:ident<$($T:ident: $bound:ident),*>($source:ty) -> $U:ident: $scalar:path, $on:ident;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<$U>(pub PhantomData<$U>);

        impl<$U> $name<$U> {
            pub const NEW: Self = Self(PhantomData);
        }

        impl<$($T: $bound),*> Unary<$source> for $name<$U> {
            type Out = $U;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn scalar(a: $source) -> Result<$U, Problem> {
                Ok($scalar(a))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn on<M: Machine>(m: M, a: M::Of<$source>) -> M::Of<$U> {
                m.$on::<$source, $U>(a)
            }
        }
    )*};
}

conversions! {
    /// `a as U`.
    cast<T: Element, U: Number>(T) -> U: convert, cast;
    /// `a as U`, from the signed type of the same size.
    unsign<U: Integer>(U::__Signed) -> U: convert, cast;
    /// `U::of(a)`.
    of<U: Number>(f64) -> U: convert, cast;
    /// `F::from_bits(a)`.
    from_bits<F: Float>(F::__Bits) -> F: F::from_bits, bit_cast;
}

/// A type in which `read_masked` takes its coordinates.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a coordinate of `read_masked`",
    label = "expected `usize`, `isize` or `i32`"
)]
pub trait Coordinate: Integer {}

impl Coordinate for usize {}
impl Coordinate for isize {}
impl Coordinate for i32 {}

operations! {
    fn widen<T: Number>(a: T) -> T::Acc {
        scalar: Ok(a.widen()),
        on(m): m.cast::<T, T::Acc>(a),
    }

    /// `widen` for the term of a `sum()`, whose addition may be fused.
    fn term<T: Number>(a: T) -> T::Acc {
        scalar: Ok(a.widen()),
        on(m): m.cast::<T, T::Acc>(a),
    }

    fn to_bits<T: Float>(a: T) -> T::__Bits {
        scalar: Ok(a.to_bits()),
        on(m): m.bit_cast::<T, T::__Bits>(a),
    }

    fn cast_signed<T: Integer>(a: T) -> T::__Signed {
        scalar: Ok(a.cast()),
        on(m): m.cast::<T, T::__Signed>(a),
    }

    fn cast_unsigned<T: Integer>(a: T) -> T::__Unsigned {
        scalar: Ok(a.cast()),
        on(m): m.cast::<T, T::__Unsigned>(a),
    }

    /// Sign-extends, so that a negative coordinate is beyond every extent.
    fn signed<T: Coordinate>(a: T) -> usize {
        scalar: Ok(a.cast()),
        on(m): m.cast::<T, usize>(a),
    }
}
