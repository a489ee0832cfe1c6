//! What a caller may pass for a view with a layout.

use super::{Layout, Same, Through};
use crate::launch::{Bound, Sealed};
use crate::{Slice, SliceMut, Tensor, Value};

/// What a kernel takes for `impl View`: any [`Input`](crate::Input), or a view through a layout. Sealed.
#[diagnostic::on_unimplemented(
    message = "this argument is not a view of `{T}` with rank {R}",
    label = "found `{Self}`",
    note = "pass `&tensor`, a `Slice`, or `slice.through(layout)`"
)]
pub trait LayoutInput<T: Value, const R: usize, const PARENT: usize>: Sealed<T, R> {
    /// How the argument's indices reach its storage, which has rank `PARENT`.
    type Layout: Layout<R, PARENT>;

    #[doc(hidden)]
    fn __layout(&self) -> Self::Layout;

    #[doc(hidden)]
    fn __bind(&self, name: &'static str) -> Bound<'_, T, PARENT>;
}

impl<T: Value, const R: usize, const P: usize, L> Sealed<T, R> for Through<'_, T, R, L, P> {}

#[diagnostic::do_not_recommend]
impl<T: Value, const R: usize, const P: usize, L: Layout<R, P>> LayoutInput<T, R, P>
    for Through<'_, T, R, L, P>
{
    type Layout = L;

    fn __layout(&self) -> L {
        self.layout
    }

    fn __bind(&self, name: &'static str) -> Bound<'_, T, P> {
        Bound::new(name, self.parent.raw())
    }
}

macro_rules! inputs {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Value, const R: usize, S> LayoutInput<T, R, R> for $type {
            type Layout = Same;

            fn __layout(&self) -> Same {
                Same {}
            }

            fn __bind(&self, name: &'static str) -> Bound<'_, T, R> {
                Bound::new(name, self.raw())
            }
        }
    )*};
}

inputs! {
    Slice<'_, T, R, S>, &Slice<'_, T, R, S>,
    SliceMut<'_, T, R, S>, &SliceMut<'_, T, R, S>, &mut SliceMut<'_, T, R, S>,
    &Tensor<T, R, S>, &mut Tensor<T, R, S>
}
