//! Updates that several iterations of a `par` may make to one element.

use super::SliceMut;
use crate::ops::{Binary, op};
use crate::{Element, Integer, Number};

impl<T: Element, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Sets an element that other iterations of a `par` may set too: one of the values wins.
    /// Outside a kernel it is a plain write.
    ///
    /// # Panics
    /// If `index` is out of bounds, or on device memory.
    #[inline]
    #[track_caller]
    pub fn scatter(&mut self, index: [usize; R], value: T) {
        self[index] = value;
    }
}

/// In a kernel these are atomic. Outside one they are plain updates, which panic out of bounds and
/// on device memory.
impl<T: Number, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Adds to an element. Integers wrap.
    #[inline]
    #[track_caller]
    pub fn atomic_add(&mut self, index: [usize; R], value: T) {
        self.update::<op::wrapping_add>(index, value);
    }

    /// Lowers an element to `value` if that is smaller. A NaN loses to a number.
    #[inline]
    #[track_caller]
    pub fn atomic_min(&mut self, index: [usize; R], value: T) {
        self.update::<op::min>(index, value);
    }

    /// Raises an element to `value` if that is larger. A NaN loses to a number.
    #[inline]
    #[track_caller]
    pub fn atomic_max(&mut self, index: [usize; R], value: T) {
        self.update::<op::max>(index, value);
    }

    /// Adds to an element, and returns what it held before. Integers wrap.
    #[inline]
    #[track_caller]
    pub fn fetch_add(&mut self, index: [usize; R], value: T) -> T {
        self.update::<op::wrapping_add>(index, value)
    }

    #[inline]
    #[track_caller]
    fn update<Op: Binary<T, T, Out = T>>(&mut self, index: [usize; R], value: T) -> T {
        let element = &mut self[index];
        let new = Op::scalar(*element, value).expect("these operations accept every value");
        std::mem::replace(element, new)
    }
}

impl<T: Integer, const R: usize, S> SliceMut<'_, T, R, S> {
    /// Sets the bits of an element that `value` has.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[track_caller]
    pub fn atomic_or(&mut self, index: [usize; R], value: T) {
        self.fetch_or(index, value);
    }

    /// Clears the bits of an element that `value` lacks.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[track_caller]
    pub fn atomic_and(&mut self, index: [usize; R], value: T) {
        self.fetch_and(index, value);
    }

    /// As [`atomic_or`](Self::atomic_or), and gives the old value.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[track_caller]
    pub fn fetch_or(&mut self, index: [usize; R], value: T) -> T {
        self.update::<op::or>(index, value)
    }

    /// As [`atomic_and`](Self::atomic_and), and gives the old value.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[track_caller]
    pub fn fetch_and(&mut self, index: [usize; R], value: T) -> T {
        self.update::<op::and>(index, value)
    }

    /// Writes `new` if the element holds `current`. Gives the old value, which is `current` if it did.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    #[track_caller]
    pub fn compare_exchange(&mut self, index: [usize; R], current: T, new: T) -> T {
        let element = &mut self[index];
        std::mem::replace(element, if *element == current { new } else { *element })
    }
}
