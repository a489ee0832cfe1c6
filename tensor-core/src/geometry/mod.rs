//! The arithmetic of extents and strides, free of devices and of `unsafe`.
//!
//! It works on slices, so that constant and run-time ranks share it. Inlined on arrays, the loops
//! unroll.

mod change;
mod order;
mod rank;
mod rows;
mod selection;

use std::ops::Range;
use std::ptr::NonNull;

pub(crate) use change::{
    broadcast, check_axis, check_permutation, narrow, reshape, step, transpose,
};
pub use order::Order;
pub use rank::{HasAxis, OneAbove, Rank};
pub(crate) use rows::{Rows, indices};
pub use selection::{NewAxis, Selection};

use crate::{Error, ErrorKind};

/// The highest rank of a view or a tensor.
pub const MAX_RANK: usize = 8;

/// Extents, and strides in elements.
#[derive(Clone, Copy)]
pub(crate) struct Geometry<const R: usize> {
    pub shape: [usize; R],
    pub strides: [isize; R],
}

impl<const R: usize> Geometry<R> {
    /// Establishes invariant 1.
    #[inline]
    pub fn new(shape: [usize; R], strides: [isize; R]) -> Result<Self, Error> {
        const { assert!(R <= MAX_RANK, "a view has at most 8 axes") };
        count(&shape)?;
        Ok(Self { shape, strides })
    }

    /// With no gaps. Establishes invariant 1.
    #[inline]
    pub fn dense(shape: [usize; R], order: Order) -> Result<Self, Error> {
        let mut dense = Self::new(shape, [0; R])?;
        order.write_strides(&shape, &mut dense.strides);
        Ok(dense)
    }

    #[inline]
    pub fn axes(&self) -> Axes<'_> {
        Axes { shape: &self.shape, strides: &self.strides }
    }

    #[inline(always)]
    pub fn contains(&self, index: [usize; R]) -> bool {
        (0..R).all(|axis| index[axis] < self.shape[axis])
    }

    /// The distance from the origin, which is exact for an index in bounds.
    #[inline(always)]
    pub fn distance(&self, index: [usize; R]) -> isize {
        (0..R).fold(0, |sum: isize, axis| {
            sum.wrapping_add(index[axis].cast_signed().wrapping_mul(self.strides[axis]))
        })
    }
}

/// The number of elements in a shape, or an error if it breaks invariant 1.
#[inline]
pub(crate) fn count(shape: &[usize]) -> Result<usize, Error> {
    let product = shape.iter().try_fold(1, |all: usize, &extent| all.checked_mul(extent.max(1)));
    match product {
        Some(len) if isize::try_from(len).is_ok() => Ok(if shape.contains(&0) { 0 } else { len }),
        _ => Err(Error::new(
            ErrorKind::Limit,
            format!("shape {shape:?} is too large: its extents multiply to over {}", isize::MAX),
        )),
    }
}

/// Builds an [`ErrorKind::Shape`] error.
macro_rules! shape_error {
    ($($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Shape, format!($($message)*))
    };
}
pub(crate) use shape_error;

/// A geometry of any rank that keeps invariant 1.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

impl Axes<'_> {
    #[inline]
    pub fn len(self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.shape.contains(&0)
    }

    /// The extent and stride of each axis that has a second index. Other strides mean nothing.
    #[inline]
    fn moving(self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(extent, _)| extent > 1)
    }

    #[inline]
    pub fn is_dense(self, order: Order) -> bool {
        let mut expected = 1;
        self.is_empty()
            || order.fastest_first(self.shape.len()).all(|axis| {
                let fits = self.shape[axis] == 1 || self.strides[axis] == expected;
                expected *= self.shape[axis].cast_signed();
                fits
            })
    }

    /// The distances from the origin of the lowest element, and of one past the highest.
    /// Invariant 1 bounds the sum of the extents, so no strides can overflow an `i128`.
    #[inline]
    pub fn reach(self) -> Range<i128> {
        if self.is_empty() {
            return 0..0;
        }
        self.moving().fold(0..1, |reach, (extent, stride)| {
            let far = (extent - 1) as i128 * stride as i128;
            reach.start + far.min(0)..reach.end + far.max(0)
        })
    }

    /// For a geometry that keeps invariant 2.
    #[inline]
    pub fn span(self) -> usize {
        let Range { start, end } = self.reach();
        (end - start) as usize
    }

    /// The origin's offset in the smallest buffer that holds every element, and that buffer's
    /// length.
    #[inline]
    pub fn footprint(self, element_size: usize) -> Result<(usize, usize), Error> {
        let Range { start, end } = self.reach();
        if end - start > (isize::MAX.cast_unsigned() / element_size.max(1)) as i128 {
            let Self { shape, strides } = self;
            let message = format!(
                "shape {shape:?} with strides {strides:?} spans {} elements of {element_size} \
                 bytes, which is more than the address space holds",
                end - start
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok((-start as usize, (end - start) as usize))
    }

    /// The base of foreign memory, taken to be the lowest element, and the origin's offset from it.
    /// The base is aligned and not null, as invariant 3 asks.
    pub fn locate(
        self,
        origin: *mut u8,
        element: std::alloc::Layout,
    ) -> Result<(NonNull<u8>, usize), Error> {
        let (element_size, alignment) = (element.size(), element.align());
        let (offset, span) = self.footprint(element_size)?;
        if span == 0 {
            return Ok((element.dangling_ptr(), 0));
        }
        let usable = !origin.is_null() && origin.addr().is_multiple_of(alignment);
        match NonNull::new(origin.wrapping_sub(offset * element_size)) {
            Some(base) if usable => Ok((base, offset)),
            _ => Err(shape_error!(
                "the pointer {origin:p} is null or not aligned to {alignment} bytes"
            )),
        }
    }

    /// Establishes invariant 2 for a buffer of `len` elements with the origin at `offset`.
    #[inline]
    pub fn check_within(self, offset: usize, len: usize) -> Result<(), Error> {
        let reach = self.reach();
        let (start, end) = (offset as i128 + reach.start, offset as i128 + reach.end);
        if start < 0 || end > len as i128 {
            let Self { shape, strides } = self;
            return Err(shape_error!(
                "shape {shape:?} with strides {strides:?} at offset {offset} reaches elements \
                 {start}..{end}, outside a buffer of {len}"
            ));
        }
        Ok(())
    }

    /// Establishes invariant 5: each stride must clear all that the smaller ones reach together.
    ///
    /// The exact question is NP-hard, so this refuses a few interleavings that do not overlap,
    /// such as shape `[3, 2]` with strides `[2, 3]`. Slicing a dense tensor never gives one.
    pub fn check_distinct(self) -> Result<(), Error> {
        let by_size = || self.moving().enumerate().map(|(n, (e, s))| ((s.unsigned_abs(), n), e));
        let clears = |(key @ (stride, _), _)| {
            let smaller = by_size().filter(|&(other, _)| other < key);
            let reach: u128 = smaller.map(|((s, _), e)| s as u128 * (e - 1) as u128).sum();
            stride as u128 > reach
        };
        if self.is_empty() || by_size().all(clears) {
            return Ok(());
        }
        let Self { shape, strides } = self;
        Err(shape_error!(
            "shape {shape:?} with strides {strides:?} may overlap itself, so it cannot be \
             mutable: each stride must exceed the reach of the smaller ones"
        ))
    }
}
