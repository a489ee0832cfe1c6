//! Holds, converts and adds the derivatives of values that may be of any type.
//!
//! That of a value has the same parts, with `f32` for each narrow float. Its integers mean nothing,
//! except that an enum's tag says which of its payloads is in use.

use std::mem::transmute_copy;

use crate::cpu::lanes::{Lanes, Leaves, Wide, Widen};
use crate::cpu::{Context, Vector};
use crate::element::same::{are_same, same, same_lanes};
use crate::element::zeroed;
use crate::ops::{Binary, Machine, op};
use crate::record::{Recorder, Symbol};
use crate::{Element, Value};

type N<T> = <T as Value>::__Number;

const fn is_float<T: Value>() -> bool {
    T::__PACKING.is_scalar && T::__PACKING.unit().is_float()
}

#[inline(always)]
fn is_gradient<T: Value, G: Value>() -> bool {
    are_same::<T::__Gradient, G>()
}

#[derive(Clone, Copy)]
struct Plus;

impl<T: Element> Binary<T, T> for Plus {
    type Out = T;

    #[inline(always)]
    fn scalar(a: T, b: T) -> Result<T, crate::fault::Problem> {
        Ok(T::__plus(a, b))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn on<M: Machine>(m: M, a: M::Of<T>, b: M::Of<T>) -> M::Of<T> {
        if const { T::TYPE.is_float() } { m.add::<T>(a, b) } else { m.or::<T>(a, b) }
    }
}

/// A GPU must size a tape before it runs, so a loop whose length it cannot know runs in stretches of this.
const LONGEST_TAPE: usize = 256;

impl Context {
    #[inline(always)]
    pub fn longest_tape(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    pub fn lift<T: Value>(&self, value: T) -> T::__Gradient {
        self.carry(value)
    }

    /// The same value, as another float, as its gradient or back from that. Anything else gives zero.
    #[inline(always)]
    pub fn carry<A: Value, B: Value>(&self, value: A) -> B {
        if const { is_float::<A>() && is_float::<B>() } {
            // SAFETY: a float is its own `__Number`.
            unsafe {
                transmute_copy(&self.op1(op::carry::<N<B>>::NEW, transmute_copy::<A, N<A>>(&value)))
            }
        } else if are_same::<A, B>() {
            same(value)
        } else if const { A::__WIDENS } && is_gradient::<A, B>() {
            same(A::__lift(value))
        } else if const { B::__WIDENS } && is_gradient::<B, A>() {
            B::__lower(same(value))
        } else {
            zeroed()
        }
    }

    #[inline(always)]
    pub fn plus<T: Value>(&self, a: T, b: T) -> T {
        T::__plus(a, b)
    }
}

struct Adding<'a, L: Lanes>(Vector<'a, L>);

impl<L: Lanes> Leaves<L> for Adding<'_, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf<T: Element>(&mut self, ours: &mut Wide<T, L>, theirs: &Wide<T, L>) {
        *ours = self.0.op2(Plus, *ours, *theirs);
    }
}

impl<L: Lanes> Vector<'_, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lift<T: Value>(self, value: Wide<T, L>) -> Wide<T::__Gradient, L> {
        self.carry(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn carry<A: Value, B: Value>(self, value: Wide<A, L>) -> Wide<B, L> {
        if const { is_float::<A>() && is_float::<B>() } {
            // SAFETY: a float is its own `__Number`.
            unsafe {
                let number: Wide<N<A>, L> = transmute_copy(&value);
                transmute_copy(&self.op1(op::carry::<N<B>>::NEW, number))
            }
        } else if are_same::<A, B>() {
            same_lanes(value)
        } else if const { A::__WIDENS } && is_gradient::<A, B>() {
            same_lanes(A::__lift_lanes(self, value))
        } else if const { B::__WIDENS } && is_gradient::<B, A>() {
            B::__lower_lanes(self, same_lanes(value))
        } else {
            self.splat(zeroed())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plus<T: Value>(self, mut a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
        Widen::__zip(&mut a, &b, &mut Adding(self));
        a
    }
}

impl Recorder {
    pub fn longest_tape(&self) -> Symbol<usize> {
        self.constant(LONGEST_TAPE)
    }

    pub fn lift<T: Value>(&self, value: Symbol<T>) -> Symbol<T::__Gradient> {
        self.carry(value)
    }

    pub fn carry<A: Value, B: Value>(&self, value: Symbol<A>) -> Symbol<B> {
        if is_float::<A>() && is_float::<B>() {
            self.part(self.op1(op::carry::<N<B>>::NEW, self.part::<A, N<A>>(value, &[])), &[])
        } else if are_same::<A, B>() {
            self.part(value, &[])
        } else if is_gradient::<A, B>() || is_gradient::<B, A>() {
            self.cast_parts(value)
        } else {
            self.blank()
        }
    }
}
