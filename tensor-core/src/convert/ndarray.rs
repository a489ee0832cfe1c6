//! ndarray's views, both ways, with no copy.

use ndarray::{ArrayView, ArrayViewMut, Axis, Dim, Dimension, IxDyn, ShapeBuilder, StrideShape};

use crate::geometry::Geometry;
use crate::view::Raw;
use crate::{Element, Error, ErrorKind, Slice, SliceMut};

/// The place of an ndarray view, whose own rules include invariants 1 to 3.
fn from_ndarray<'a, T, const R: usize>(
    origin: *mut T,
    shape: &[usize],
    strides: &[isize],
) -> Result<Raw<'a, T, R>, Error> {
    let (Ok(extents), Ok(strides)) = (shape.try_into(), strides.try_into()) else {
        let message = format!("expected rank {R}, but the array has shape {shape:?}");
        return Err(Error::new(ErrorKind::Type, message));
    };
    Raw::foreign(origin, Geometry::new(extents, strides)?)
}

/// ndarray builds views only from strides that are not negative, so this gives the lowest element
/// and the sizes of the strides. The caller then turns the reversed axes round.
fn for_ndarray<T, const R: usize, D: Dimension>(
    raw: Raw<'_, T, R>,
) -> Result<(StrideShape<D>, *mut T, impl Iterator<Item = Axis> + use<T, R, D>), Error> {
    if raw.home.buffer().is_some() {
        let message = format!(
            "ndarray cannot view memory on {}: call `to(&Device::cpu())` first",
            raw.home.device()
        );
        return Err(Error::new(ErrorKind::Device, message));
    }
    let (axes, Geometry { shape, strides }) = (raw.geometry.axes(), raw.geometry);
    let empty = axes.is_empty();
    // A stride that is never used may be anything here, and may not be in ndarray.
    let strides: [isize; R] =
        std::array::from_fn(|axis| if empty || shape[axis] == 1 { 0 } else { strides[axis] });
    let (mut extents, mut sizes) = (D::zeros(R), D::zeros(R));
    for axis in 0..R {
        (extents[axis], sizes[axis]) = (shape[axis], strides[axis].unsigned_abs());
    }
    let layout = if empty { extents.into() } else { extents.strides(sizes) };
    let lowest = raw.origin.wrapping_offset(axes.reach().start as isize);
    Ok((layout, lowest, (0..R).filter(move |&axis| strides[axis] < 0).map(Axis)))
}

macro_rules! conversions {
    ($View:ident, $Array:ident, $as_ptr:ident $(, $mut:tt)?) => {
        impl<'a, T: Element, const R: usize> From<$Array<'a, T, Dim<[usize; R]>>> for $View<'a, T, R>
        where
            Dim<[usize; R]>: Dimension,
        {
            fn from($($mut)? array: $Array<'a, T, Dim<[usize; R]>>) -> Self {
                let raw = from_ndarray(array.$as_ptr() as *mut T, array.shape(), array.strides());
                // SAFETY: ndarray's views keep invariants 1 to 4, its mutable ones keep 5, and this
                // one is consumed.
                unsafe { Self::from_raw(raw.expect("ndarray keeps the same rules")) }
            }
        }

        impl<'a, T: Element, const R: usize> TryFrom<$Array<'a, T, IxDyn>> for $View<'a, T, R> {
            type Error = Error;

            /// Fails if the array's rank is not `R`.
            fn try_from($($mut)? array: $Array<'a, T, IxDyn>) -> Result<Self, Error> {
                let raw = from_ndarray(array.$as_ptr() as *mut T, array.shape(), array.strides())?;
                // SAFETY: ndarray's views keep invariants 1 to 4, its mutable ones keep 5, and this
                // one is consumed.
                Ok(unsafe { Self::from_raw(raw) })
            }
        }

        conversions!(@into $View, $Array, Dim<[usize; R]>);
        conversions!(@into $View, $Array, IxDyn);
    };
    (@into $View:ident, $Array:ident, $D:ty) => {
        impl<'a, T: Element, const R: usize, S> TryFrom<$View<'a, T, R, S>> for $Array<'a, T, $D>
        where
            $D: Dimension,
        {
            type Error = Error;

            /// Fails if the view is of a GPU's memory.
            fn try_from(view: $View<'a, T, R, S>) -> Result<Self, Error> {
                let (layout, lowest, reversed) = for_ndarray(view.raw())?;
                // SAFETY: these are the view's own elements, and it is consumed. Invariants 1 to 5
                // are what ndarray asks for.
                let mut array = unsafe { Self::from_shape_ptr(layout, lowest) };
                reversed.for_each(|axis| array.invert_axis(axis));
                Ok(array)
            }
        }
    };
}

conversions!(Slice, ArrayView, as_ptr);
conversions!(SliceMut, ArrayViewMut, as_mut_ptr, mut);
