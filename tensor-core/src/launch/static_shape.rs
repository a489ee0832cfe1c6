//! The bounds with which `cargo check` compares the static extents of a kernel's arguments.

use std::marker::PhantomData;

use crate::{Const, Dyn, Extent, Shape};

/// The entry of a static shape for one axis.
pub trait AxisOf<const AXIS: usize> {
    type Extent: Extent;
}

/// Two extents that can be equal. `Known` is what is then known of both.
#[diagnostic::on_unimplemented(
    message = "static extents disagree: this argument has `{Self}` where the kernel needs `{Other}`",
    label = "the extent is part of this argument's type",
    note = "the kernel's `#[shape]` says that the two must be equal"
)]
pub trait SameDim<Other> {
    type Known;
}

/// [`SameDim`] for whole shapes.
#[diagnostic::on_unimplemented(
    message = "static shapes disagree: this argument has `{Self}` where the kernel needs `{Other}`",
    label = "the shape is part of this argument's type",
    note = "the kernel's `#[shape]` says that the two must be equal"
)]
pub trait SameShape<Other> {
    type Known;
}

impl<const AXIS: usize> AxisOf<AXIS> for Dyn {
    type Extent = Self;
}

#[diagnostic::do_not_recommend]
impl<E> SameDim<E> for Dyn {
    type Known = E;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> SameDim<Dyn> for Const<N> {
    type Known = Self;
}

#[diagnostic::do_not_recommend]
impl<const N: usize> SameDim<Self> for Const<N> {
    type Known = Self;
}

#[diagnostic::do_not_recommend]
impl<S> SameShape<S> for Dyn {
    type Known = S;
}

macro_rules! shapes {
    ($(($($axis:literal $A:ident $B:ident)*))*) => {$(
        shapes!(@axes [$($A)*] $($axis $A)*);

        #[diagnostic::do_not_recommend]
        impl<$($A),*> SameShape<Dyn> for ($($A,)*) {
            type Known = Self;
        }

        #[diagnostic::do_not_recommend]
        impl<$($A: SameDim<$B>, $B),*> SameShape<($($B,)*)> for ($($A,)*) {
            type Known = ($($A::Known,)*);
        }
    )*};
    (@axes $all:tt $($axis:literal $A:ident)*) => { $(shapes!(@axis $all $axis $A);)* };
    (@axis [$($each:ident)*] $axis:literal $A:ident) => {
        impl<$($each: Extent),*> AxisOf<$axis> for ($($each,)*) {
            type Extent = $A;
        }
    };
}

shapes! {
    ()
    (0 A0 B0)
    (0 A0 B0 1 A1 B1)
    (0 A0 B0 1 A1 B1 2 A2 B2)
    (0 A0 B0 1 A1 B1 2 A2 B2 3 A3 B3)
    (0 A0 B0 1 A1 B1 2 A2 B2 3 A3 B3 4 A4 B4)
    (0 A0 B0 1 A1 B1 2 A2 B2 3 A3 B3 4 A4 B4 5 A5 B5)
    (0 A0 B0 1 A1 B1 2 A2 B2 3 A3 B3 4 A4 B4 5 A5 B5 6 A6 B6)
    (0 A0 B0 1 A1 B1 2 A2 B2 3 A3 B3 4 A4 B4 5 A5 B5 6 A6 B6 7 A7 B7)
}

/// An argument's static shape, for a kernel that is called with a turbofish. That leaves no room for
/// the bounds above, so the kernel asserts them when it is built.
pub struct StaticShape<S, const R: usize, const AXIS: usize = 0>(PhantomData<S>);

impl<S: Shape<R>, const R: usize, const AXIS: usize> StaticShape<S, R, AXIS> {
    pub const NEW: Self = Self(PhantomData);

    /// Picks one axis, or all of them for any number past the last.
    #[must_use]
    pub fn axis<const PICKED: usize>(self) -> StaticShape<S, R, PICKED> {
        StaticShape::NEW
    }

    const fn picked(position: usize) -> Option<usize> {
        S::EXTENTS[if AXIS < R { AXIS } else { position }]
    }

    #[inline(always)]
    pub fn agrees_with<Other: Shape<Q>, const Q: usize, const OTHER_AXIS: usize>(
        self,
        _: StaticShape<Other, Q, OTHER_AXIS>,
    ) {
        const {
            let mut position = 0;
            while position < R {
                if let (Some(own), Some(other)) =
                    (Self::picked(position), StaticShape::<Other, Q, OTHER_AXIS>::picked(position))
                {
                    assert!(own == other, "static extents disagree with the kernel's `#[shape]`");
                }
                position += 1;
            }
        }
    }
}
