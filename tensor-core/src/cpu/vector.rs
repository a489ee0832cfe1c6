//! The operations of generated code on a value in each lane.

use std::cell::Cell;
use std::hint::cold_path;
use std::marker::PhantomData;

use super::Context;
use super::lanes::{Active, Lanes, Mask, Twice, Wide, by_constant};
use crate::element::{Integer, convert, for_tuples, zeroed};
use crate::fault::Site;
use crate::ops::{Binary, Machine, Ternary, Unary, op};
use crate::{Element, Number, Value};

/// The iterations that run together. Only the lanes in `mask` fault or access memory.
#[derive(Clone, Copy)]
pub struct Vector<'a, L: Lanes> {
    pub(crate) lanes: L,
    pub mask: Mask<L>,
    pub context: &'a Context,
}

/// Defines a method that cannot fault and one that can, for each number of operands.
macro_rules! operations {
    ($($total:ident $fallible:ident: $trait:ident($($operand:ident: $type:ident),*);)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $total<Op: $trait<$($type),*>, $($type: Element),*>(
            self,
            _: Op,
            $($operand: Wide<$type, L>),*
        ) -> Wide<Op::Out, L> {
            let problem = &Cell::new(None);
            Op::on(Active { lanes: self.lanes, mask: self.mask, problem }, $($operand),*)
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $fallible<Op: $trait<$($type),*>, $($type: Element),*>(
            self,
            _: Op,
            $($operand: Wide<$type, L>,)*
            site: &'static Site,
        ) -> Option<Wide<Op::Out, L>> {
            let problem = &Cell::new(None);
            let value = Op::on(Active { lanes: self.lanes, mask: self.mask, problem }, $($operand),*);
            if let Some(problem) = problem.get() {
                cold_path();
                self.context.fail(problem, site);
                return None;
            }
            Some(value)
        }
    )*};
}

impl Context {
    /// A vector with every lane active.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn vector<L: Lanes>(&self, lanes: L) -> Vector<'_, L> {
        Vector { lanes, mask: Mask::all(lanes), context: self }
    }
}

impl<'a, L: Lanes> Vector<'a, L> {
    operations! {
        op1 try1: Unary(a: A);
        op2 try2: Binary(a: A, b: B);
        op3 try3: Ternary(a: A, b: B, c: C);
    }

    /// `a / b`, or `a % b`, where LLVM can see the value of `b`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn by_constant<T: Number, const IS_REM: bool>(
        self,
        a: Wide<T, L>,
        b: T,
        site: &'static Site,
    ) -> Option<Wide<T, L>> {
        if const { !T::TYPE.is_float() } && b > T::ZERO {
            Some(by_constant::<T, L, IS_REM>(self.lanes, a, convert(b)))
        } else if IS_REM {
            self.try2(op::rem, a, self.splat(b), site)
        } else {
            self.try2(op::div, a, self.splat(b), site)
        }
    }

    /// Runs primitives that cannot fault.
    #[inline(always)]
    pub(super) fn with<R>(self, compute: impl FnOnce(Active<'_, L>) -> R) -> R {
        compute(Active { lanes: self.lanes, mask: self.mask, problem: &Cell::new(None) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn twice(self) -> Vector<'a, Twice<L>> {
        self.context.vector(Twice(self.lanes))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn sixteen(self) -> Vector<'a, L::Sixteen> {
        self.context.vector(self.lanes.sixteen())
    }

    #[inline(always)]
    pub fn base(self) -> L::Base {
        self.lanes.base()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn successor<T: Integer>(self, counter: Wide<T, L>) -> Wide<T, L> {
        self.op2(op::wrapping_add, counter, self.splat(T::ONE))
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        L::WIDTH
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn none(self) -> Mask<L> {
        Mask::none(self.lanes)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat<T: Value>(self, value: T) -> Wide<T, L> {
        T::__splat(self.lanes, value)
    }

    /// Lane `k` gets `first + k`, wrapping. `T` is `usize` or `isize`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count_from<T: Number>(self, first: T) -> Wide<T, L> {
        let problem = &Cell::new(None);
        let machine = Active { lanes: self.lanes, mask: self.mask, problem };
        machine.cast::<usize, T>(Wide::linear(self.lanes, convert(first), 1))
    }

    /// As `count_from` for the last coordinate. The others are the same in every lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count_last_from<T: Number, const R: usize>(self, first: [T; R]) -> Wide<[T; R], L> {
        let mut wide = self.splat(first);
        if let Some((lanes, &last)) = wide.0.last_mut().zip(first.last()) {
            *lanes = self.count_from(last);
        }
        wide
    }

    /// Changes the active lanes of `variable`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn assign<T: Value>(self, variable: &mut Wide<T, L>, value: Wide<T, L>) {
        *variable = T::__select(self.lanes, self.mask, value, *variable);
    }

    #[inline(always)]
    pub fn tuple<T: Zip<L>>(self, fields: T) -> Wide<T::Value, L> {
        fields.zip()
    }

    #[inline(always)]
    pub fn array<T: Value, const N: usize>(self, elements: [Wide<T, L>; N]) -> Wide<[T; N], L> {
        Wide(elements)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with_last<const R: usize>(
        self,
        mut array: Wide<[usize; R], L>,
        last: Wide<usize, L>,
    ) -> Wide<[usize; R], L> {
        if let Some(element) = array.0.last_mut() {
            *element = last;
        }
        array
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn contains<const R: usize>(
        self,
        index: Wide<[usize; R], L>,
        extents: Wide<[usize; R], L>,
    ) -> Mask<L> {
        let mut inside = Mask::all(self.lanes);
        for axis in 0..R {
            inside = inside & self.op2(op::lt, index.0[axis], extents.0[axis]);
        }
        inside
    }

    /// The first active lane in which `test` is false.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn first_failing(self, test: Mask<L>) -> Option<usize> {
        let failing = self.mask & !test;
        if failing.any() {
            cold_path();
            return Some(failing.bits().trailing_zeros() as usize);
        }
        None
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn active_lanes(self) -> ActiveLanes {
        ActiveLanes(self.mask.bits())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lane<T: Value>(self, of: &Wide<T, L>, lane: usize) -> T {
        T::__lane(self.lanes, of, lane)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set_lane<T: Value>(self, of: &mut Wide<T, L>, lane: usize, value: T) {
        T::__set_lane(self.lanes, of, lane, value);
    }

    /// The largest value in an active lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn largest(self, values: Wide<usize, L>) -> usize {
        self.active_lanes().map(|lane| self.lane(&values, lane)).max().unwrap_or(0)
    }

    #[inline(always)]
    pub fn type_of<T: Value>(self, _: &Wide<T, L>) -> PhantomData<T> {
        PhantomData
    }

    /// Some single value of the same type.
    #[inline(always)]
    pub fn like<T: Value>(self, _: &Wide<T, L>) -> T {
        zeroed()
    }
}

pub struct ActiveLanes(u64);

impl Iterator for ActiveLanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}

/// A tuple of vectors, which is a vector of tuples.
pub trait Zip<L: Lanes> {
    type Value: Value;
    fn zip(self) -> Wide<Self::Value, L>;
}

macro_rules! zip {
    ($($type:ident $field:tt)*) => {
        impl<L: Lanes, $($type: Value),*> Zip<L> for ($(Wide<$type, L>,)*) {
            type Value = ($($type,)*);

            #[inline(always)]
            fn zip(self) -> Wide<Self::Value, L> {
                Wide(self)
            }
        }
    };
}

for_tuples!(zip);
