//! Lets a gradient of a narrow type add up in a wider one, so that it is rounded once.

use std::any::TypeId;
use std::mem::transmute_copy;

use crate::launch::Bound;
use crate::view::Raw;
use crate::{Error, Number, Slice, SliceMut, Tensor, Value, kernel, par};

/// A gradient of `T`, as a view of `G`.
pub struct Sums<'a, T, G, const R: usize> {
    gradient: SliceMut<'a, T, R>,
    /// Unless the two types are one.
    wider: Option<Tensor<G, R>>,
}

/// The number that a value is, if it is one.
type N<T> = <T as Value>::__Number;

impl<'a, T: Value, G: Value, const R: usize> Sums<'a, T, G, R> {
    const WIDENS: bool = T::__PACKING.is_scalar && !T::__PACKING.is_same_scalar(G::__PACKING);

    #[inline(always)]
    pub fn new(gradient: SliceMut<'a, T, R>) -> Result<Self, Error> {
        let wider = if const { Self::WIDENS } {
            Some(Tensor::zeros(gradient.shape(), &gradient.device())?)
        } else {
            None
        };
        Ok(Self { gradient, wider })
    }

    #[inline(always)]
    pub fn bind(&mut self, name: &'static str) -> Bound<'_, G, R> {
        Bound::new(
            name,
            self.wider.as_ref().map_or_else(|| retyped(self.gradient.raw()), Tensor::raw),
        )
    }

    #[inline(always)]
    pub fn finish(self) -> Result<(), Error> {
        if const { Self::WIDENS && T::__PACKING.unit().is_float() }
            && let Some(wider) = &self.wider
        {
            // SAFETY: each view has the elements of a borrow that nothing else uses until it ends.
            let (wider, gradient): (Slice<'_, N<G>, R>, SliceMut<'_, N<T>, R>) = unsafe {
                (
                    Slice::from_raw(retyped(wider.raw())),
                    SliceMut::from_raw(retyped(self.gradient.raw())),
                )
            };
            return add_narrowed(wider, gradient);
        }
        Ok(())
    }
}

#[inline(always)]
fn retyped<A: Value, B: Value, const R: usize>(raw: Raw<'_, A, R>) -> Raw<'_, B, R> {
    assert!(TypeId::of::<A>() == TypeId::of::<B>());
    // SAFETY: the types are one.
    unsafe { transmute_copy(&raw) }
}

#[kernel]
fn add_narrowed<G: Number, T: Number, const R: usize>(
    #[shape(..dims)] sums: Slice<G, R>,
    #[shape(..dims)] mut gradient: SliceMut<T, R>,
) {
    for at in par(dims) {
        gradient[at] = (gradient[at].cast::<G>() + sums[at]).cast();
    }
}
