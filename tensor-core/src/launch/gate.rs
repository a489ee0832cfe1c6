//! Turns mistakes in a kernel into one error each.

use crate::dispatch::Method;
use crate::{Element, Tile, Value};

/// `T`, once the kernel as written has been checked and `CHECKED` has its value. If that failed,
/// this is rustc's error type, about which rustc says nothing more.
pub type Gated<const CHECKED: bool, T> = <Gate<CHECKED> as Pass>::Of<T>;

pub struct Gate<const CHECKED: bool>;

pub trait Pass {
    type Of<T: ?Sized>: ?Sized;
}

impl Pass for Gate<true> {
    type Of<T: ?Sized> = T;
}

/// The type that `#[kernel(inline)]` defines beside a function, under the same name.
///
/// # Safety
///
/// Kernels trust its forms to check each index that they pass to a view's functions.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this function",
    label = "it is not marked `#[kernel(inline)]`",
    note = "a kernel calls helpers, which that attribute compiles for every device",
    note = "call a function of `std` with its module, as in `mem::swap`, `cmp::max` or `array::from_fn`"
)]
pub unsafe trait Helper {}

/// What a function's name means as a type when it is not a helper.
pub struct NotAHelper;

pub const fn check_helper<H: Helper>() {}

pub const fn check_value<T: Value>() {}

/// A value, or a reference to one. `DEPTH` keeps the impls apart.
#[diagnostic::on_unimplemented(message = "a kernel cannot hold `{Self}`")]
pub trait Referent<const DEPTH: u8> {
    type Value: Value;
}

macro_rules! referents {
    ($($depth:literal $type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Value> Referent<$depth> for $type {
            type Value = T;
        }

        #[diagnostic::do_not_recommend]
        impl<T: Element> Operand<$depth> for $type {}
    )*};
}

referents!(0 T, 1 &T, 2 &mut T, 3 &&T);

/// What the proofs have taken for a number.
#[diagnostic::on_unimplemented(
    message = "this must be a number, but it is `{Self}`",
    label = "what it gives is used as an index or as a number",
    note = "the proofs cannot follow an overloaded operator, so compute an index from numbers, as in `i + by.0`",
    note = "`sum` takes numbers; for other values, write `reduce(zero, |a, b| a + b)` or `fold`",
    note = "otherwise name this value's type, as in `let by: Offset = ..`"
)]
pub trait Operand<const DEPTH: u8> {}

pub fn operand<T: Operand<DEPTH>, const DEPTH: u8>(value: T) -> T {
    value
}

pub fn updated<T: Operand<0>>(place: &mut T) -> &mut T {
    place
}

#[diagnostic::on_unimplemented(
    message = "in a kernel, `sum` and `product` work on numbers, not on `{Self}`",
    note = "write `fold(zero, |total, item| total + item)`"
)]
pub trait Total {}

#[diagnostic::do_not_recommend]
impl<T: Element> Total for T {}

pub fn total<T: Total>(value: T) -> T {
    value
}

/// Asks that the operator which gave `result` is compiled. If Rust has refused it, nothing is asked.
pub fn unary<Name, A: Referent<DEPTH>, R, Out: Value, const DEPTH: u8>(
    _: Name,
    _: A,
    result: R,
) -> R
where
    A::Value: Method<(), Name, (A::Value,), Out>,
{
    result
}

pub fn binary<Name, A, B, R, Out: Value, const LEFT: u8, const RIGHT: u8>(
    _: Name,
    _: A,
    _: B,
    result: R,
) -> R
where
    A: Referent<LEFT, Value: Method<B::Value, Name, (A::Value, B::Value), Out>>,
    B: Referent<RIGHT>,
{
    result
}

#[diagnostic::on_unimplemented(
    message = "a kernel indexes only arrays and views, and not `{Self}`",
    note = "in the place of `Index`, write a method that gives the element, or index a field"
)]
pub trait Array {}

#[diagnostic::do_not_recommend]
impl<T, const N: usize> Array for [T; N] {}
#[diagnostic::do_not_recommend]
impl<T: Array> Array for &T {}
#[diagnostic::do_not_recommend]
impl<T: Array> Array for &mut T {}

pub fn array<T: Array + ?Sized>(_: &T) {}

/// The type of a value in a struct of views, or of a view's elements.
pub trait FieldOf<const POSITION: usize> {
    type Type;
}

pub fn value<T: Value>(value: T) -> T {
    value
}

/// Each function has a type of its own, so both must be the same one.
pub fn built_in<F>(function: F, _: F) -> F {
    function
}

/// Names the element type of an alias for a tile.
pub trait TileType {
    /// The type of its elements.
    type Element;
}

impl<T, const M: usize, const N: usize> TileType for Tile<T, M, N> {
    type Element = T;
}

impl<T: TileType> TileType for &T {
    type Element = T::Element;
}

impl<T: TileType> TileType for &mut T {
    type Element = T::Element;
}

pub fn tile<T, const M: usize, const N: usize>(_: Tile<T, M, N>) {}

/// Stands for a value in the kernel as written, which never runs.
#[must_use]
pub fn any<T>() -> T {
    unreachable!("the kernel as written is only checked")
}
