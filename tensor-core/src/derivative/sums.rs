//! Lets a gradient of a narrow type add up in a wider one, so that it is rounded once.

use std::mem::transmute_copy;

use crate::dispatch::WithWiderSum;
use crate::element::same::are_same;
use crate::launch::Bound;
use crate::view::Raw;
use crate::{Error, Slice, SliceMut, Tensor, Value, kernel, par};

/// A gradient of `T`, as a view of `G`.
pub struct Sums<'a, T, G, const R: usize> {
    gradient: SliceMut<'a, T, R>,
    /// Unless the two types are one.
    wider: Option<Tensor<G, R>>,
}

impl<'a, T: Value, G: Value, const R: usize> Sums<'a, T, G, R> {
    const WIDENS: bool =
        T::__WIDENS || T::__PACKING.is_scalar && !T::__PACKING.is_same_scalar(G::__PACKING);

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
        if const { T::__WIDENS }
            && let Some(wider) = &self.wider
        {
            return add_narrowed(wider, self.gradient);
        }
        Ok(())
    }
}

#[inline(always)]
fn retyped<A: Value, B: Value, const R: usize>(raw: Raw<'_, A, R>) -> Raw<'_, B, R> {
    assert!(are_same::<A, B>());
    // SAFETY: the types are one.
    unsafe { transmute_copy(&raw) }
}

#[kernel]
fn add_narrowed<G: Value, T: Value, const R: usize>(
    #[shape(..dims)] sums: Slice<G, R>,
    #[shape(..dims)] mut gradient: SliceMut<T, R>,
) {
    for at in par(dims) {
        gradient[at] = (gradient[at], sums[at]).added_widely();
    }
}
