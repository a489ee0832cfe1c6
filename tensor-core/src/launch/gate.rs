//! Turns mistakes in a kernel into one error each.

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
    note = "a kernel calls helpers, which that attribute compiles for every device"
)]
pub unsafe trait Helper {}

/// What a function's name means as a type when it is not a helper.
pub struct NotAHelper;

pub const fn check_helper<H: Helper>() {}

pub const fn check_value<T: Value>() {}

pub const fn check_element<T: Element>() {}

/// What operators and number methods take. `BORROWED` keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "in a kernel, operators and number methods work on numbers, not on `{Self}`",
    label = "expected a number or a `bool`",
    note = "use its parts one by one, or call a `#[kernel(inline)]` helper that does"
)]
pub trait Operand<const BORROWED: bool> {}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand<false> for T {}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand<true> for &T {}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand<true> for &mut T {}

pub fn operand<T: Operand<BORROWED>, const BORROWED: bool>(value: T) -> T {
    value
}

pub fn updated<T: Operand<false>>(place: &mut T) -> &mut T {
    place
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
