//! Reading and writing single elements on the host. Kernels have the same calls.

use std::ops::{Index, IndexMut};

use super::raw::out_of_bounds;
use super::{Raw, Slice, SliceMut};
use crate::Value;
use crate::ops::Coordinate;

/// Sign-extends, so that by invariant 1 a negative coordinate is beyond every extent.
#[inline(always)]
pub(crate) fn unsigned<C: Coordinate, const R: usize>(index: [C; R]) -> [usize; R] {
    index.map(C::cast)
}

impl<T, const R: usize> Raw<'_, T, R> {
    /// The addresses of `W` neighbours along the last axis. Panics unless all are in bounds.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn lanes<const W: usize>(self, index: [usize; R]) -> [*mut T; W] {
        const { assert!(R > 0 && W > 0, "`load` and `store` need an axis and a width above 0") };
        let first = self.element(index);
        let mut last = index;
        last[R - 1] += W - 1;
        self.element(last);
        let stride = self.geometry.strides[R - 1];
        std::array::from_fn(|lane| first.wrapping_offset(lane.cast_signed() * stride))
    }
}

macro_rules! reads {
    ($($Type:ty),*) => {$(
        /// A `Coordinate` is a `usize`, an `isize` or an `i32`. Outside a kernel, the calls that use
        /// an element panic on device memory.
        impl<T: Value, const R: usize, S> $Type {
            /// Whether each coordinate is at least 0 and below its extent. Works on any device.
            #[inline]
            #[must_use]
            pub fn is_in_bounds<C: Coordinate>(&self, index: [C; R]) -> bool {
                self.raw().geometry.contains(unsigned(index))
            }

            /// A reference to an element, or `None` out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn get(&self, index: [usize; R]) -> Option<&T> {
                // SAFETY: the element is valid by invariant 3, and unchanging by invariant 4.
                self.raw().find(index).map(|element| unsafe { &*element })
            }

            /// An element, as `self[index]` gives.
            ///
            /// # Panics
            /// If `index` is out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn read<C: Coordinate>(&self, index: [C; R]) -> T {
                match self.get(unsigned(index)) {
                    Some(&element) => element,
                    None => out_of_bounds(index, self.shape()),
                }
            }

            /// An element, or zero out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn read_checked<C: Coordinate>(&self, index: [C; R]) -> T {
                self.read_masked(index, $crate::element::zeroed())
            }

            /// An element, or `fallback` out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn read_masked<C: Coordinate>(&self, index: [C; R], fallback: T) -> T {
                self.get(unsigned(index)).copied().unwrap_or(fallback)
            }

            /// An element, where a negative coordinate counts from the end: -1 is the last.
            ///
            /// # Panics
            /// If a coordinate is outside `-extent..extent`.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn read_wrapped(&self, index: [isize; R]) -> T {
                let shape = self.shape();
                let wrapped = std::array::from_fn(|axis| {
                    let start = if index[axis] < 0 { shape[axis] } else { 0 };
                    start.wrapping_add_signed(index[axis])
                });
                match self.get(wrapped) {
                    Some(&element) => element,
                    None => out_of_bounds(index, shape),
                }
            }

            /// An element, with no bounds check.
            ///
            /// # Safety
            /// `index` must be in bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub unsafe fn read_unchecked(&self, index: [usize; R]) -> T {
                let raw = self.raw();
                debug_assert!(raw.geometry.contains(index));
                // SAFETY: the caller promises an index in bounds, so invariants 2 to 4 apply.
                unsafe { *raw.host_origin().offset(raw.geometry.distance(index)) }
            }

            /// `W` neighbours along the last axis, from `index` on, at any stride.
            ///
            /// # Panics
            /// If one of them is out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn load<const W: usize>(&self, index: [usize; R]) -> [T; W] {
                // SAFETY: each lane is in bounds, so invariants 2 to 4 apply.
                self.raw().lanes(index).map(|element| unsafe { *element })
            }
        }

        impl<T: Value, const R: usize, S> Index<[usize; R]> for $Type {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: [usize; R]) -> &T {
                // SAFETY: the element is valid by invariant 3, and unchanging by invariant 4.
                unsafe { &*self.raw().element(index) }
            }
        }
    )*};
}
pub(crate) use reads;

reads!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>);

macro_rules! writes {
    ($($Type:ty),*) => {$(
        /// A `Coordinate` is a `usize`, an `isize` or an `i32`. Outside a kernel, the calls that use
        /// an element panic on device memory.
        impl<T: Value, const R: usize, S> $Type {
            /// A mutable reference to an element, or `None` out of bounds.
            #[inline]
            #[must_use]
            #[track_caller]
            pub fn get_mut(&mut self, index: [usize; R]) -> Option<&mut T> {
                // SAFETY: the element is valid by invariant 3, and ours alone by invariant 4.
                self.raw().find(index).map(|element| unsafe { &mut *element })
            }

            /// Sets an element, as `self[index] = value` does.
            ///
            /// # Panics
            /// If `index` is out of bounds.
            #[inline]
            #[track_caller]
            pub fn write(&mut self, index: [usize; R], value: T) {
                self[index] = value;
            }

            /// Sets an element, or does nothing out of bounds.
            #[inline]
            #[track_caller]
            pub fn write_checked<C: Coordinate>(&mut self, index: [C; R], value: T) {
                if let Some(element) = self.get_mut(unsigned(index)) {
                    *element = value;
                }
            }

            /// Sets an element, with no bounds check.
            ///
            /// # Safety
            /// `index` must be in bounds.
            #[inline]
            #[track_caller]
            pub unsafe fn write_unchecked(&mut self, index: [usize; R], value: T) {
                let raw = self.raw();
                debug_assert!(raw.geometry.contains(index));
                // SAFETY: the caller promises an index in bounds, so invariants 2 to 4 apply.
                unsafe { *raw.host_origin().offset(raw.geometry.distance(index)) = value };
            }

            /// Sets `W` neighbours along the last axis, from `index` on, at any stride.
            ///
            /// # Panics
            /// If one of them is out of bounds. None is written then.
            #[inline]
            #[track_caller]
            pub fn store<const W: usize>(&mut self, index: [usize; R], values: [T; W]) {
                for (element, value) in self.raw().lanes::<W>(index).into_iter().zip(values) {
                    // SAFETY: each lane is in bounds, so invariants 2 to 4 apply.
                    unsafe { *element = value };
                }
            }
        }

        impl<T: Value, const R: usize, S> IndexMut<[usize; R]> for $Type {
            #[inline(always)]
            #[track_caller]
            fn index_mut(&mut self, index: [usize; R]) -> &mut T {
                // SAFETY: the element is valid by invariant 3, and ours alone by invariant 4.
                unsafe { &mut *self.raw().element(index) }
            }
        }
    )*};
}
pub(crate) use writes;

writes!(SliceMut<'_, T, R, S>);
