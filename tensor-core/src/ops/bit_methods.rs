//! The integer methods that count and move bits.

use super::Machine;
use super::define::operations;
use super::val::Val;
use crate::element::{Integer, concretely, retype};

/// The low and high 32 bits of `a`, zero-extended. There is no high word in a narrower type.
#[cfg_attr(not(debug_assertions), inline(always))]
fn words<M: Machine, T: Integer>(a: Val<M, T>) -> (Val<M, u32>, Option<Val<M, u32>>) {
    let bits = a.cast::<T::__Unsigned>();
    (bits.cast(), if const { T::__WIDTH > 32 } { Some((bits >> 32).cast()) } else { None })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn ones<M: Machine, T: Integer>(a: Val<M, T>) -> Val<M, u32> {
    match words(a) {
        (low, None) => low.count_ones(),
        (low, Some(high)) => low.count_ones() + high.count_ones(),
    }
}

/// The position of the highest set bit, counted from 1, or 0 if there is none.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn bit_length<M: Machine, T: Integer>(a: Val<M, T>) -> Val<M, u32> {
    let (low, high) = words(a);
    let of_low = low.like(32) - low.leading_zeros();
    match high {
        None => of_low,
        Some(high) => (high.like(64) - high.leading_zeros()).unless(high.eq(0), of_low),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn rotated_left<M: Machine, T: Integer>(a: Val<M, T>, by: Val<M, u32>) -> Val<M, T> {
    let bits = a.cast::<T::__Unsigned>();
    ((bits << (by & (T::__WIDTH - 1))) | (bits >> ((by.like(0) - by) & (T::__WIDTH - 1)))).cast()
}

/// Reverses the order of the groups of `size` bits, by swapping neighbours of doubling size.
#[cfg_attr(not(debug_assertions), inline(always))]
fn reversed<M: Machine, T: Integer>(a: Val<M, T>, mut size: u32) -> Val<M, T> {
    let mut bits = a.cast::<T::__Unsigned>();
    while size < T::__WIDTH {
        let alternate_groups = u64::MAX / ((1 << size) + 1);
        bits = ((bits & alternate_groups) << size) | ((bits >> size) & alternate_groups);
        size *= 2;
    }
    bits.cast()
}

operations! {
    fn count_ones<T: Integer>(a: T) -> u32 {
        scalar: Ok(concretely!(T as integer, (a) => a.count_ones())),
        on: ones(a),
    }

    fn count_zeros<T: Integer>(a: T) -> u32 {
        scalar: Ok(concretely!(T as integer, (a) => a.count_zeros())),
        on: ones(!a),
    }

    fn leading_zeros<T: Integer>(a: T) -> u32 {
        scalar: Ok(concretely!(T as integer, (a) => a.leading_zeros())),
        on: a.lift::<u32>(T::__WIDTH) - bit_length(a),
    }

    fn trailing_zeros<T: Integer>(a: T) -> u32 {
        scalar: Ok(concretely!(T as integer, (a) => a.trailing_zeros())),
        on: bit_length(!a & (a - 1)),
    }

    fn reverse_bits<T: Integer>(a: T) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.reverse_bits()))),
        on: reversed(a, 1),
    }

    fn swap_bytes<T: Integer>(a: T) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.swap_bytes()))),
        on: reversed(a, 8),
    }

    fn rotate_left<T: Integer>(a: T, by: u32) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.rotate_left(by)))),
        on: rotated_left(a, by),
    }

    fn rotate_right<T: Integer>(a: T, by: u32) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.rotate_right(by)))),
        on: rotated_left(a, by.like(0) - by),
    }

    fn wrapping_shl<T: Integer>(a: T, by: u32) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.wrapping_shl(by)))),
        on: a << (by & (T::__WIDTH - 1)),
    }

    fn wrapping_shr<T: Integer>(a: T, by: u32) -> T {
        scalar: Ok(concretely!(T as integer, (a) => retype(a.wrapping_shr(by)))),
        on: a >> (by & (T::__WIDTH - 1)),
    }
}
