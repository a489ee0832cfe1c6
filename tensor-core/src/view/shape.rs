//! Extents that are known at compile time.

use crate::Error;
use crate::geometry::shape_error;

/// An extent, or a whole shape, that is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Dyn;

/// An extent that is known at compile time.
#[derive(Clone, Copy, Debug)]
pub struct Const<const N: usize>;

/// One entry of a static shape: [`Dyn`] or [`Const`]. Sealed.
pub trait Extent: Sealed + 'static {
    /// The extent, if it is known.
    const VALUE: Option<usize>;
}

/// What a type knows of a shape of rank `R`: [`Dyn`], or a [`shape!`](crate::shape). Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape of rank {R}",
    label = "expected a `shape![..]` with one entry for each of the {R} axes"
)]
pub trait Shape<const R: usize>: SealedAt<R> + 'static {
    /// Each extent, if it is known.
    const EXTENTS: [Option<usize>; R];
}

pub trait Sealed {}
pub trait SealedAt<const R: usize> {}

impl Sealed for Dyn {}
impl Extent for Dyn {
    const VALUE: Option<usize> = None;
}

impl<const N: usize> Sealed for Const<N> {}
impl<const N: usize> Extent for Const<N> {
    const VALUE: Option<usize> = Some(N);
}

impl<const R: usize> SealedAt<R> for Dyn {}
impl<const R: usize> Shape<R> for Dyn {
    const EXTENTS: [Option<usize>; R] = [None; R];
}

macro_rules! tuples {
    ($($rank:literal: $($E:ident)*;)*) => {$(
        impl<$($E: Extent),*> SealedAt<$rank> for ($($E,)*) {}
        #[diagnostic::do_not_recommend]
        impl<$($E: Extent),*> Shape<$rank> for ($($E,)*) {
            const EXTENTS: [Option<usize>; $rank] = [$($E::VALUE),*];
        }
    )*};
}

tuples! {
    0: ;
    1: A;
    2: A B;
    3: A B C;
    4: A B C D;
    5: A B C D E;
    6: A B C D E F;
    7: A B C D E F G;
    8: A B C D E F G H;
}

/// The type of a shape with some extents known at compile time.
///
/// Each entry is `_`, or a constant expression. `shape![_, 3]` is `(Dyn, Const<3>)`.
///
/// ```
/// use tensor_core::prelude::*;
///
/// let points = Tensor::<f32, 2>::zeros([100, 3], &Device::cpu())?.with_shape::<shape![_, 3]>()?;
/// assert!(points.view().with_shape::<shape![_, 4]>().is_err());
/// # Ok::<(), Error>(())
/// ```
#[macro_export]
macro_rules! shape {
    ($($entries:tt)*) => { $crate::__shape!([] $($entries)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __shape {
    ([$($done:tt)*]) => { ($($done)*) };
    ([$($done:tt)*] _ $(, $($rest:tt)*)?) => {
        $crate::__shape!([$($done)* $crate::Dyn,] $($($rest)*)?)
    };
    // A const parameter is allowed in a type only as a bare name.
    ([$($done:tt)*] $name:ident $(, $($rest:tt)*)?) => {
        $crate::__shape!([$($done)* $crate::Const<$name>,] $($($rest)*)?)
    };
    ([$($done:tt)*] $extent:expr $(, $($rest:tt)*)?) => {
        $crate::__shape!([$($done)* $crate::Const<{ $extent }>,] $($($rest)*)?)
    };
}

/// Establishes invariant 6.
#[inline]
pub(crate) fn check_static<const R: usize, S: Shape<R>>(shape: [usize; R]) -> Result<(), Error> {
    if S::EXTENTS.iter().zip(shape).all(|(known, extent)| known.is_none_or(|n| n == extent)) {
        return Ok(());
    }
    let entries = S::EXTENTS.map(|known| known.map_or("_".into(), |n| n.to_string()));
    Err(shape_error!("shape {shape:?} does not match the static shape [{}]", entries.join(", ")))
}
