//! Operations on the bits of integers and `bool`s. The inputs are broadcast to the output's shape.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use tensor_core::Integer;
use tensor_core::prelude::*;

use crate::elementwise::{binary, unary};

/// An integer or a `bool`.
pub trait Bits:
    Element + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// An integer.
pub trait Shifts: Integer + Shl<u32, Output = Self> + Shr<u32, Output = Self> {}

impl<T> Bits for T where
    T: Element + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T> + Not<Output = T>
{
}

impl<T: Integer + Shl<u32, Output = T> + Shr<u32, Output = T>> Shifts for T {}

unary! {
    complements ()
    /// `!x`.
    fn bitwise_not<T: Element + Bits>(v) -> T = !v;
}

binary! {
    kernels ()
    /// `a & b`.
    fn bitwise_and<T: Element + Bits>(u, v) -> T = u & v;
    /// `a | b`.
    fn bitwise_or<T: Element + Bits>(u, v) -> T = u | v;
    /// `a ^ b`.
    fn bitwise_xor<T: Element + Bits>(u, v) -> T = u ^ v;
    /// `a << b`. An amount that is negative, or the type's width or more, shifts every bit out.
    fn bitwise_left_shift<T: Integer + Shifts>(u, v) -> T = if is_within(v) { u << v.cast::<u32>() } else { T::ZERO };
    /// `a >> b`, which keeps the sign. An amount is as for [`bitwise_left_shift`].
    fn bitwise_right_shift<T: Integer + Shifts>(u, v) -> T =
        if is_within(v) { u >> v.cast::<u32>() } else if u < T::ZERO { T::ZERO - T::ONE } else { T::ZERO };
}

#[kernel(inline)]
fn is_within<T: Integer>(amount: T) -> bool {
    amount >= T::ZERO && amount < (8 * size_of::<T>()).cast::<T>()
}
