//! Arithmetic on ranks, which const generics cannot do on stable Rust.
//!
//! A rank becomes a `typenum` number, and `Is` turns the result back into a constant. That trait
//! has one impl for each number, so the compiler infers the new rank from the old, either way.

use std::ops::{Add, Sub};

use generic_array::sequence::{Lengthen, Remove};
use generic_array::{ArrayLength, GenericArray};
use typenum::{Add1, B1, IsLess, Sub1, ToUInt, True, U};

/// A rank as a type, for the bounds [`OneAbove`] and [`HasAxis`].
#[derive(Clone, Copy, Debug)]
pub struct Rank<const R: usize>;

/// `Rank<R>: OneAbove<Q>` says that `R` is `Q + 1`, and at most 8. Sealed.
///
/// The compiler infers either rank from the other. Only code that is generic over the rank has to
/// write the bound:
///
/// ```
/// use tensor_core::{OneAbove, Rank, Slice};
///
/// fn last<const R: usize, const Q: usize>(x: Slice<f32, R>) -> Slice<f32, Q>
/// where
///     Rank<R>: OneAbove<Q>,
/// {
///     x.at(x.dim(0) - 1)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one above rank {Q}",
    label = "this call changes the rank by one",
    note = "ranks run from 0 to 8"
)]
pub trait OneAbove<const Q: usize>: Sealed {
    #[doc(hidden)]
    fn __remove<X: Copy>(axes: &[X], axis: usize) -> [X; Q];
    #[doc(hidden)]
    fn __insert<X: Copy, const R: usize>(axes: [X; Q], axis: usize, value: X) -> [X; R];
}

#[diagnostic::do_not_recommend]
impl<const R: usize, const Q: usize> OneAbove<Q> for Rank<R>
where
    typenum::Const<R>: ToUInt<Output: ArrayLength + Sub<B1, Output: ArrayLength + Is<Q>>>,
    typenum::Const<Q>: ToUInt<Output: ArrayLength + Add<B1, Output: ArrayLength + Is<R>>>,
    Add1<U<Q>>: Sub<B1, Output = U<Q>>,
{
    #[inline]
    fn __remove<X: Copy>(axes: &[X], axis: usize) -> [X; Q] {
        let axes = GenericArray::<X, U<R>>::from_slice(axes).clone();
        let (_, rest): (X, GenericArray<X, Sub1<U<R>>>) = axes.remove(axis);
        std::array::from_fn(|axis| rest[axis])
    }

    #[inline]
    fn __insert<X: Copy, const N: usize>(axes: [X; Q], axis: usize, value: X) -> [X; N] {
        let mut longer = GenericArray::<X, U<Q>>::from_slice(&axes).clone().append(value);
        for later in (axis..Q).rev() {
            longer.swap(later, later + 1);
        }
        std::array::from_fn(|axis| longer[axis])
    }
}

/// `Rank<R>: HasAxis<AXIS>` says that `AXIS` is below `R`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no axis {AXIS}",
    label = "axes are numbered from 0"
)]
pub trait HasAxis<const AXIS: usize>: Sealed {}

#[diagnostic::do_not_recommend]
impl<const R: usize, const AXIS: usize> HasAxis<AXIS> for Rank<R>
where
    typenum::Const<R>: ToUInt,
    typenum::Const<AXIS>: ToUInt<Output: IsLess<U<R>, Output = True>>,
{
}

pub trait Sealed {}

impl<const R: usize> Sealed for Rank<R> {}

pub trait Is<const R: usize> {}

macro_rules! ranks {
    ($($rank:literal $number:ident)*) => {$(impl Is<$rank> for typenum::$number {})*};
}

ranks!(0 U0 1 U1 2 U2 3 U3 4 U4 5 U5 6 U6 7 U7 8 U8);
