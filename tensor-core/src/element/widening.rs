//! Lets a type with no generics be its own gradient, if it has no narrow float.

#![allow(missing_docs, reason = "only generated code uses it")]

use std::marker::PhantomData;

use super::Value;

pub struct Widens<T>(PhantomData<T>);

impl<T: Value> Widens<T> {
    pub const HOLDS: bool = T::__WIDENS;
}

/// Answers for a type that is no value, so that rustc reports that only once.
pub trait OrNot {
    const HOLDS: bool = false;
}

impl<T> OrNot for Widens<T> {}

/// Chooses one of two types by a constant.
pub struct If<const HOLDS: bool>;

pub trait Either<Then, Otherwise> {
    type Type;
}

impl<Then, Otherwise> Either<Then, Otherwise> for If<true> {
    type Type = Then;
}

impl<Then, Otherwise> Either<Then, Otherwise> for If<false> {
    type Type = Otherwise;
}
