//! Passes a value between two names of one type, where rustc cannot see that they are one.

use std::any::TypeId;
use std::mem::transmute_copy;

use super::Value;
use crate::cpu::lanes::{Lanes, Wide};

#[inline(always)]
pub fn are_same<A: Value, B: Value>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

/// # Panics
/// If the types differ.
#[inline(always)]
pub fn same<A: Value, B: Value>(value: A) -> B {
    assert!(are_same::<A, B>());
    // SAFETY: the types are one.
    unsafe { transmute_copy(&value) }
}

/// # Panics
/// If the types differ.
#[inline(always)]
pub fn same_lanes<A: Value, B: Value, L: Lanes>(wide: Wide<A, L>) -> Wide<B, L> {
    assert!(are_same::<A, B>());
    // SAFETY: the types are one.
    unsafe { transmute_copy(&wide) }
}
