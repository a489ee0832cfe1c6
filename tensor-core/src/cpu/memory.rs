//! Unchecked access to host memory, for one element and for a vector of them.
//!
//! Each `unsafe fn` here needs what the macro checks or proves before an access: every active
//! index is in bounds, and no other thread uses the element except through the same atomic update.

use std::marker::PhantomData;
use std::mem::transmute_copy;

use super::context::{Context, Mode};
use super::lanes::{Lanes, Wide, Widen, is_plain};
use super::{Vector, atomic};
use crate::Value;
use crate::element::Field;
use crate::ops::Machine;
use crate::optimisations::Optimisation;
use crate::program::Atomic;

/// Runs `$body` for each `$axis` below `$rank`. A loop would cost LLVM an unrolling at every access.
macro_rules! for_axes {
    ($axis:ident < $rank:ident, $body:expr) => {
        for_axes!(@each $axis $rank $body; 0 1 2 3 4 5 6 7)
    };
    (@each $axis:ident $rank:ident $body:expr; $($each:literal)*) => {$(
        if const { $each < $rank } {
            // Not a constant, which rustc would refuse as an index for a lower rank.
            let $axis = std::convert::identity::<usize>($each);
            $body;
        }
    )*};
}

/// A view with no lifetime, which every thread of a launch may copy.
#[derive(Clone, Copy)]
pub struct HostView<T, const R: usize> {
    pub(crate) origin: *mut T,
    pub(crate) shape: [usize; R],
    pub(crate) strides: [isize; R],
}

// SAFETY: it reaches memory only through `unsafe` calls, whose callers rule out races.
unsafe impl<T: Value, const R: usize> Send for HostView<T, R> {}
// SAFETY: as for `Send`.
unsafe impl<T: Value, const R: usize> Sync for HostView<T, R> {}

impl<T: Value, const R: usize> HostView<T, R> {
    #[inline(always)]
    pub fn shape(self) -> [usize; R] {
        self.shape
    }

    #[inline(always)]
    pub fn element_type(self) -> PhantomData<T> {
        PhantomData
    }

    #[inline(always)]
    pub fn stride(self, axis: usize) -> isize {
        self.strides[axis]
    }

    #[inline(always)]
    pub fn last_stride(self) -> isize {
        self.strides.last().copied().unwrap_or(0)
    }

    /// Any index gives some address, since that of an inactive lane may be out of bounds.
    #[inline(always)]
    pub fn pointer(self, index: [usize; R]) -> *mut T {
        let mut offset = 0isize;
        for_axes!(
            axis < R,
            offset = offset.wrapping_add(self.strides[axis].wrapping_mul(index[axis] as isize))
        );
        self.origin.wrapping_offset(offset)
    }

    #[inline(always)]
    pub fn has_unit_stride(self) -> bool {
        R == 0 || self.strides[R - 1] == 1
    }

    /// The same view, if it [has a unit stride](Self::has_unit_stride), with that as a constant.
    #[inline(always)]
    #[must_use]
    pub fn with_unit_stride(mut self) -> Self {
        if R > 0 {
            self.strides[R - 1] = 1;
        }
        self
    }

    /// Whether the last `N + 1` axes have no gaps, given the `extents` of the last `N`.
    #[inline(always)]
    pub fn is_packed<const N: usize>(self, extents: [usize; N]) -> bool {
        let is_as_packed =
            |axis: usize, stride| self.strides[axis] == stride || self.shape[axis] <= 1;
        if const { N == 0 } {
            return R == 0 || is_as_packed(R.wrapping_sub(1), 1);
        }
        let packed = self.packed(extents);
        (R - 1 - N..R).all(|axis| is_as_packed(axis, packed.strides[axis]))
    }

    /// The same view, if it [is packed](Self::is_packed), with those strides as constants.
    #[inline(always)]
    #[must_use]
    pub fn packed<const N: usize>(mut self, extents: [usize; N]) -> Self {
        self = self.with_unit_stride();
        for_axes!(before < N, {
            let done = before + 1;
            self.strides[R - 1 - done] =
                self.strides[R - done].wrapping_mul(extents[N - done] as isize);
        });
        self
    }

    #[inline(always)]
    #[must_use]
    pub fn swapped(mut self, axis: usize) -> Self {
        self.shape.swap(axis, R - 1);
        self.strides.swap(axis, R - 1);
        self
    }

    /// For [`Context::fuse_axes`], which changes both together.
    #[inline(always)]
    pub fn axes_mut(view: &mut Self) -> Axes<'_, R> {
        Axes { shape: &mut view.shape, strides: &mut view.strides }
    }
}

/// The geometry of a view of any element type.
pub struct Axes<'a, const R: usize> {
    shape: &'a mut [usize; R],
    strides: &'a mut [isize; R],
}

/// The ways to write an element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Plain,
    Add,
    Min,
    Max,
    Or,
    And,
    FetchAdd,
    FetchOr,
    FetchAnd,
    Exchange,
    Scatter,
}

impl Write {
    #[inline(always)]
    pub(crate) fn atomic(self) -> Option<Atomic> {
        match self {
            Self::Plain => None,
            Self::Add | Self::FetchAdd => Some(Atomic::Add),
            Self::Min => Some(Atomic::Min),
            Self::Max => Some(Atomic::Max),
            Self::Or | Self::FetchOr => Some(Atomic::Or),
            Self::And | Self::FetchAnd => Some(Atomic::And),
            Self::Exchange => Some(Atomic::Exchange),
            Self::Scatter => Some(Atomic::Scatter),
        }
    }

    #[inline(always)]
    pub(crate) fn gives_old(self) -> bool {
        matches!(self, Self::FetchAdd | Self::FetchOr | Self::FetchAnd | Self::Exchange)
    }
}

/// Updates elements, atomically only if other threads share the loop.
#[derive(Clone, Copy)]
pub struct Updater {
    is_shared: bool,
}

#[expect(clippy::missing_safety_doc, reason = "the module states the contract")]
impl Updater {
    pub const ALONE: Self = Self { is_shared: false };

    #[inline(always)]
    pub fn is_alone(self) -> bool {
        !self.is_shared
    }

    /// Gives the old value, if `how` does.
    #[inline(always)]
    pub unsafe fn update<T: Value>(self, how: Write, at: *mut T, value: T) -> T {
        // SAFETY: the caller's promise. Only a shared loop has other threads. A scalar is its own
        // `__Number`, but for a `bool`, which is only ever scattered.
        unsafe {
            match how.atomic() {
                Some(op) if const { T::__PACKING.is_scalar } => {
                    let (at, value) = (at.cast::<T::__Number>(), transmute_copy(&value));
                    transmute_copy(&if self.is_shared {
                        atomic::update(op, at, value)
                    } else {
                        at.replace(atomic::combine(op, at.read(), value))
                    })
                }
                _ => {
                    at.write(value);
                    value
                }
            }
        }
    }
}

#[expect(clippy::missing_safety_doc, reason = "the module states the contract")]
impl Context {
    /// As [`HostView::pointer`], for a local array.
    #[inline(always)]
    pub fn element<T, const N: usize>(&self, array: *const [T; N], index: usize) -> *mut T {
        array.cast::<T>().cast_mut().wrapping_add(index)
    }

    #[inline(always)]
    pub fn fields<T: Value>(&self, _: *mut T) -> T::__Fields {
        T::__FIELDS
    }

    #[inline(always)]
    pub fn field<T, F>(&self, of: *mut T, field: Field<F>) -> *mut F {
        of.wrapping_byte_add(field.1).cast()
    }

    /// For a part of an element, which may be packed.
    #[inline(always)]
    pub unsafe fn load_field<T: Value>(&self, from: *mut T) -> T {
        // SAFETY: the caller's promise.
        unsafe { from.read_unaligned() }
    }

    #[inline(always)]
    pub unsafe fn store_field<T: Value>(&self, to: *mut T, value: T) {
        // SAFETY: the caller's promise.
        unsafe { to.write_unaligned(value) }
    }

    #[inline(always)]
    pub unsafe fn load<T: Value>(&self, from: *mut T) -> T {
        // SAFETY: the caller's promise.
        unsafe { from.read() }
    }

    #[inline(always)]
    pub unsafe fn store<T: Value>(&self, to: *mut T, value: T) {
        // SAFETY: the caller's promise.
        unsafe { to.write(value) }
    }

    /// Gives the old value, if `how` does.
    #[inline(always)]
    pub unsafe fn update<T: Value>(&self, how: Write, at: *mut T, value: T) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.updater().update(how, at, value) }
    }

    /// As `update`, for a write that may be an `Exchange`.
    #[inline(always)]
    pub unsafe fn exchange<T: Value>(&self, how: Write, at: *mut T, value: T, expected: T) -> T {
        // SAFETY: the caller's promise. Only integers are exchanged, and each is its own `__Number`.
        unsafe {
            if const { !T::__PACKING.is_scalar } || how != Write::Exchange {
                return self.update(how, at, value);
            }
            transmute_copy(&atomic::exchange::<T::__Number>(
                at.cast(),
                transmute_copy(&expected),
                transmute_copy(&value),
            ))
        }
    }

    /// A loop that keeps one need not look at the context again after each store.
    #[inline(always)]
    pub fn updater(&self) -> Updater {
        Updater { is_shared: self.mode.get() == Mode::Shared }
    }

    /// Reorders and merges the axes of views of one shape, so that the last axis is as long and as
    /// dense as it can be. Gives their new shape. Each point still reaches matching elements.
    #[inline]
    pub fn fuse_axes<const R: usize>(
        &self,
        mut extents: [usize; R],
        views: &mut [Axes<'_, R>],
    ) -> [usize; R] {
        if R < 2 || extents.contains(&0) {
            return extents;
        }
        let mut order: [usize; R] = std::array::from_fn(|axis| axis);
        let span = |axis: usize| {
            if extents[axis] == 1 {
                usize::MAX
            } else {
                views[0].strides[axis].unsigned_abs().wrapping_sub(1)
            }
        };
        order.sort_unstable_by_key(|&axis| std::cmp::Reverse((span(axis), R - axis)));
        extents = order.map(|axis| extents[axis]);
        for Axes { strides, .. } in views.iter_mut() {
            **strides = order.map(|axis| strides[axis]);
        }
        let mut inner = R - 1;
        for outer in (0..R - 1).rev() {
            let run = extents[inner] as isize;
            if views.iter().all(|it| it.strides[inner].checked_mul(run) == Some(it.strides[outer]))
            {
                extents[inner] *= std::mem::replace(&mut extents[outer], 1);
            } else {
                inner = outer;
            }
        }
        // The rows then follow one another as they lie in a view that is transposed.
        let is_dense =
            |axis: usize| extents[axis] > 1 && views.iter().any(|it| it.strides[axis] == 1);
        if let Some(axis) =
            (0..R - 1).rfind(|axis| is_dense(*axis)).or((0..R - 1).rfind(|axis| extents[*axis] > 1))
        {
            extents.swap(axis, R - 2);
            views.iter_mut().for_each(|view| view.strides.swap(axis, R - 2));
        }
        if *views[0].shape != extents {
            Optimisation::FusedAxes.note();
        }
        views.iter_mut().for_each(|view| *view.shape = extents);
        extents
    }
}

/// An element in each lane, as offsets from one address.
pub struct Addresses<T, L: Lanes> {
    base: *mut T,
    offsets: Wide<isize, L>,
}

#[expect(clippy::missing_safety_doc, reason = "the module states the contract")]
impl<L: Lanes> Vector<'_, L> {
    /// Lane `k` gets the element `k * step` after `first`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn addresses<T>(self, first: *const T, step: isize) -> Addresses<T, L> {
        let offsets = Wide::linear(self.lanes, 0, step.cast_unsigned());
        Addresses {
            base: first.cast_mut(),
            offsets: self.with(|m| m.cast::<usize, isize>(offsets)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn advance<T>(
        self,
        from: Addresses<T, L>,
        steps: Wide<usize, L>,
        stride: isize,
    ) -> Addresses<T, L> {
        let offsets = self.with(
            #[inline(always)]
            |m| {
                let distance = m.mul::<isize>(m.cast::<usize, isize>(steps), m.constant(stride));
                m.add::<isize>(from.offsets, distance)
            },
        );
        Addresses { offsets, ..from }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn addresses_in<T: Value, const R: usize>(
        self,
        view: HostView<T, R>,
        index: Wide<[usize; R], L>,
        step: isize,
    ) -> Addresses<T, L> {
        let mut addresses = self.addresses(view.origin, step);
        for_axes!(axis < R, addresses = self.advance(addresses, index.0[axis], view.strides[axis]));
        addresses
    }

    /// From an array in each lane to one of its elements.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn element<T, const N: usize>(
        self,
        arrays: Addresses<[T; N], L>,
        index: Wide<usize, L>,
    ) -> Addresses<T, L> {
        let offsets = self.with(
            #[inline(always)]
            |m| m.mul::<isize>(arrays.offsets, m.constant(N as isize)),
        );
        self.advance(Addresses { base: arrays.base.cast(), offsets }, index, 1)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn load<T: Value>(self, from: Addresses<T, L>) -> Wide<T, L> {
        // SAFETY: the caller's promise. With no lane active, generated code loads only runs.
        unsafe { T::__load_at(self.lanes, self.mask, from.base, from.offsets) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn store<T: Value>(self, to: Addresses<T, L>, value: Wide<T, L>) {
        // SAFETY: the caller's promise.
        unsafe { T::__store_at(self.lanes, self.mask, to.base, to.offsets, value) }
    }

    /// Loads consecutive elements. Every lane is active.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn load_run<T: Value>(self, first: *mut T) -> Wide<T, L> {
        // SAFETY: the caller's promise.
        unsafe { T::__load(self.lanes, first) }
    }

    /// As `load_run`, if that is quick even for one field.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn load_plain_run<T: Value>(self, first: *mut T) -> Option<Wide<T, L>> {
        // SAFETY: the caller's promise.
        if const { is_plain::<T>() } { Some(unsafe { self.load_run(first) }) } else { None }
    }

    /// Stores consecutive elements. Every lane is active.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn store_run<T: Value>(self, first: *mut T, value: Wide<T, L>) {
        // SAFETY: the caller's promise.
        unsafe { T::__store(self.lanes, first, value) }
    }

    /// Loads consecutive elements in the active lanes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn load_part<T: Value>(self, first: *mut T) -> Wide<T, L> {
        // SAFETY: the caller's promise.
        unsafe { T::__load_part(self.lanes, self.mask, first) }
    }

    /// Stores consecutive elements from the active lanes. With `IS_TAIL`, those are the lowest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn store_part<T: Value, const IS_TAIL: bool>(
        self,
        first: *mut T,
        value: Wide<T, L>,
    ) {
        // SAFETY: the caller's promise.
        unsafe { T::__store_part::<L, IS_TAIL>(self.lanes, self.mask, first, value) }
    }

    /// Gives the old values, if `how` does.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn update<T: Value>(
        self,
        how: Write,
        at: Addresses<T, L>,
        value: Wide<T, L>,
    ) -> Wide<T, L> {
        // SAFETY: the caller's promise.
        unsafe { self.exchange(how, at, value, value) }
    }

    /// As `update`, for a write that may be an `Exchange`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn exchange<T: Value>(
        self,
        how: Write,
        at: Addresses<T, L>,
        mut value: Wide<T, L>,
        expected: Wide<T, L>,
    ) -> Wide<T, L> {
        if how == Write::Plain {
            // SAFETY: the caller's promise.
            unsafe { self.store(at, value) };
            return value;
        }
        let (given, updater) = (value, self.context.updater());
        for lane in self.active_lanes() {
            let element = at.base.wrapping_offset(isize::__lane(self.lanes, &at.offsets, lane));
            let own = self.lane(&given, lane);
            // SAFETY: the caller's promise.
            let old = unsafe {
                match how {
                    Write::Exchange => {
                        self.context.exchange(how, element, own, self.lane(&expected, lane))
                    }
                    _ => updater.update(how, element, own),
                }
            };
            if how.gives_old() {
                self.set_lane(&mut value, lane, old);
            }
        }
        value
    }
}
