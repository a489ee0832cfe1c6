//! A value in each lane, for any type that a kernel can hold in a variable.

use std::mem::offset_of;

use super::mask::{Mask, set_bits};
use super::primitives::Lanes;
use super::records;
use crate::element::{Element, Packing, for_tuples};

/// One `T` in each lane of `L`. It is a type of its own so that rustc can infer `T` through it.
#[repr(transparent)]
pub struct Wide<T: Widen, L: Lanes>(pub T::Repr<L>);

impl<T: Widen, L: Lanes> Clone for Wide<T, L> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Widen, L: Lanes> Copy for Wide<T, L> {}

/// Visits the scalars of two values together.
pub trait Leaves<L: Lanes> {
    fn leaf<T: Element>(&mut self, ours: &mut Wide<T, L>, theirs: &Wide<T, L>);
}

/// A type that has a [`Wide`] form: an element, or a tuple, an array, a struct or an enum of such types.
///
/// Nothing here takes `self`, so none of it shows up as a method on users' numbers.
pub trait Widen: Copy + 'static {
    #[doc(hidden)]
    type Repr<L: Lanes>: Copy + Send + Sync;

    #[doc(hidden)]
    const __PACKING: Packing;

    #[doc(hidden)]
    fn __zero() -> Self;

    #[doc(hidden)]
    fn __zip<L: Lanes>(
        ours: &mut Wide<Self, L>,
        theirs: &Wide<Self, L>,
        visit: &mut impl Leaves<L>,
    );

    #[doc(hidden)]
    fn __splat<L: Lanes>(l: L, value: Self) -> Wide<Self, L>;

    #[doc(hidden)]
    fn __select<L: Lanes>(
        l: L,
        on: Mask<L>,
        yes: Wide<Self, L>,
        no: Wide<Self, L>,
    ) -> Wide<Self, L>;

    /// `lane` is below `WIDTH`, as with `__set_lane`.
    #[doc(hidden)]
    fn __lane<L: Lanes>(l: L, of: &Wide<Self, L>, lane: usize) -> Self;

    #[doc(hidden)]
    fn __set_lane<L: Lanes>(l: L, of: &mut Wide<Self, L>, lane: usize, value: Self);

    /// In each pair of runs of `by` lanes, the lower run gets `fill` and the upper gets the last lane of
    /// the lower. `by` is a power of two below `WIDTH`, and should be constant after inlining.
    #[doc(hidden)]
    fn __hand_up<L: Lanes>(l: L, of: Wide<Self, L>, by: usize, fill: Self) -> Wide<Self, L>;

    /// Lanes outside `mask` touch no memory, and get some valid value.
    ///
    /// # Safety
    ///
    /// `base.wrapping_offset(offset)` may be read for each lane in `mask`. That is not empty, unless
    /// the offsets are consecutive.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __load_at<L: Lanes>(
        l: L,
        mask: Mask<L>,
        base: *const Self,
        offsets: Wide<isize, L>,
    ) -> Wide<Self, L> {
        // SAFETY: it is called only for lanes in `mask`.
        let read = |lane| unsafe { base.wrapping_offset(isize::__lane(l, &offsets, lane)).read() };
        let Some(first) = set_bits(mask.bits()).next() else {
            return Self::__splat(l, Self::__zero());
        };
        // Many lanes often want one value, such as the sphere that neighbouring rays meet.
        let own = isize::__splat(l, isize::__lane(l, &offsets, first));
        let others = mask & !Mask::new(l, l.i64_eq(offsets.long(l), own.long(l)));
        let mut loaded = Self::__splat(l, read(first));
        for lane in set_bits(others.bits()) {
            Self::__set_lane(l, &mut loaded, lane, read(lane));
        }
        loaded
    }

    /// Lanes outside `mask` touch no memory. Of two lanes with one offset, the higher one wins.
    ///
    /// # Safety
    ///
    /// `base.wrapping_offset(offset)` may be written for each lane in `mask`.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __store_at<L: Lanes>(
        l: L,
        mask: Mask<L>,
        base: *mut Self,
        offsets: Wide<isize, L>,
        value: Wide<Self, L>,
    ) {
        for lane in set_bits(mask.bits()) {
            let to = base.wrapping_offset(isize::__lane(l, &offsets, lane));
            // SAFETY: the lane is in `mask`.
            unsafe { to.write(Self::__lane(l, &value, lane)) };
        }
    }

    /// As `__load_at`, for consecutive values.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __load_part<L: Lanes>(l: L, mask: Mask<L>, from: *const Self) -> Wide<Self, L> {
        // SAFETY: the caller's promise.
        unsafe {
            if const { records::is_plain::<Self>() } && mask.is_full() {
                return records::load(l, from);
            }
            Self::__load_at(l, mask, from, Wide::consecutive())
        }
    }

    /// As `__store_at`, for consecutive values. With `IS_TAIL`, `mask` has the lowest lanes.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __store_part<L: Lanes, const IS_TAIL: bool>(
        l: L,
        mask: Mask<L>,
        to: *mut Self,
        value: Wide<Self, L>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { records::is_plain::<Self>() } && mask.is_full() {
                return records::store(l, to, value);
            }
            Self::__store_at(l, mask, to, Wide::consecutive(), value);
        }
    }

    /// # Safety
    ///
    /// `WIDTH` consecutive values may be read. They need only the alignment of one.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __load<L: Lanes>(l: L, from: *const Self) -> Wide<Self, L> {
        // SAFETY: the offsets are those of the caller's promise.
        unsafe { Self::__load_part(l, Mask::all(l), from) }
    }

    /// # Safety
    ///
    /// `WIDTH` consecutive values may be written. They need only the alignment of one.
    #[doc(hidden)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn __store<L: Lanes>(l: L, to: *mut Self, value: Wide<Self, L>) {
        // SAFETY: the offsets are those of the caller's promise.
        unsafe { Self::__store_part::<L, false>(l, Mask::all(l), to, value) }
    }
}

macro_rules! tuple {
    ($($type:ident $field:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "`()` has no fields")]
        impl<$($type: Widen),*> Widen for ($($type,)*) {
            type Repr<L: Lanes> = ($(Wide<$type, L>,)*);
            const __PACKING: Packing =
                Packing::EMPTY $(.then($type::__PACKING, offset_of!(Self, $field)))*.sized(size_of::<Self>());

            #[inline(always)]
            fn __zero() -> Self {
                ($($type::__zero(),)*)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __zip<L: Lanes>(ours: &mut Wide<Self, L>, theirs: &Wide<Self, L>, visit: &mut impl Leaves<L>) {
                $($type::__zip(&mut ours.0.$field, &theirs.0.$field, visit);)*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __splat<L: Lanes>(l: L, value: Self) -> Wide<Self, L> {
                Wide(($($type::__splat(l, value.$field),)*))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __select<L: Lanes>(
                l: L,
                on: Mask<L>,
                yes: Wide<Self, L>,
                no: Wide<Self, L>,
            ) -> Wide<Self, L> {
                Wide(($($type::__select(l, on, yes.0.$field, no.0.$field),)*))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __lane<L: Lanes>(l: L, of: &Wide<Self, L>, lane: usize) -> Self {
                ($($type::__lane(l, &of.0.$field, lane),)*)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __set_lane<L: Lanes>(l: L, of: &mut Wide<Self, L>, lane: usize, value: Self) {
                $($type::__set_lane(l, &mut of.0.$field, lane, value.$field);)*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __hand_up<L: Lanes>(
                l: L,
                of: Wide<Self, L>,
                by: usize,
                fill: Self,
            ) -> Wide<Self, L> {
                Wide(($($type::__hand_up(l, of.0.$field, by, fill.$field),)*))
            }
        }
    };
}

for_tuples!(tuple);

// Plain loops, since `array::from_fn` may stay out of line, where the target features are off.
#[expect(clippy::needless_range_loop)]
impl<T: Widen, const N: usize> Widen for [T; N] {
    type Repr<L: Lanes> = [Wide<T, L>; N];
    const __PACKING: Packing = T::__PACKING.repeated(N);

    #[inline(always)]
    fn __zero() -> Self {
        if const { Self::__PACKING.is_verbatim } {
            // SAFETY: zero bytes are such a value. A debug build would otherwise loop, with a copy of each.
            unsafe { std::mem::zeroed() }
        } else {
            [T::__zero(); N]
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __zip<L: Lanes>(
        ours: &mut Wide<Self, L>,
        theirs: &Wide<Self, L>,
        visit: &mut impl Leaves<L>,
    ) {
        for i in 0..N {
            T::__zip(&mut ours.0[i], &theirs.0[i], visit);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __splat<L: Lanes>(l: L, value: Self) -> Wide<Self, L> {
        let Some(&first) = value.first() else {
            return Wide(std::array::from_fn(|_| unreachable!("the array is empty")));
        };
        let mut wide = [T::__splat(l, first); N];
        for i in 1..N {
            wide[i] = T::__splat(l, value[i]);
        }
        Wide(wide)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __select<L: Lanes>(
        l: L,
        on: Mask<L>,
        yes: Wide<Self, L>,
        mut no: Wide<Self, L>,
    ) -> Wide<Self, L> {
        for i in 0..N {
            no.0[i] = T::__select(l, on, yes.0[i], no.0[i]);
        }
        no
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lane<L: Lanes>(l: L, of: &Wide<Self, L>, lane: usize) -> Self {
        std::array::from_fn(|i| T::__lane(l, &of.0[i], lane))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __set_lane<L: Lanes>(l: L, of: &mut Wide<Self, L>, lane: usize, value: Self) {
        for i in 0..N {
            T::__set_lane(l, &mut of.0[i], lane, value[i]);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __hand_up<L: Lanes>(l: L, mut of: Wide<Self, L>, by: usize, fill: Self) -> Wide<Self, L> {
        for i in 0..N {
            of.0[i] = T::__hand_up(l, of.0[i], by, fill[i]);
        }
        of
    }
}
