//! The same calls on single values, on lanes and on symbols, for whatever a type decides.

use std::mem::transmute_copy;

use super::method::Method;
use super::variant::{Castable, Variant};
use crate::cpu::lanes::{Lanes, Mask, Wide};
use crate::cpu::{Context, Vector};
use crate::element::{convert, zeroed};
use crate::fault::Site;
use crate::ops::{Ternary, op};
use crate::record::{Recorder, Symbol};
use crate::{Number, Value};

impl Context {
    #[inline(always)]
    pub fn operate1<Name, A, R: Value>(&self, _: Name, a: A, site: &'static Site) -> Option<R>
    where
        A: Value + Method<(), Name, (A,), R>,
    {
        A::__single(self, &mut (a,), site)
    }

    #[inline(always)]
    pub fn operate2<Name, A, B: Value, R: Value>(
        &self,
        _: Name,
        a: A,
        b: B,
        site: &'static Site,
    ) -> Option<R>
    where
        A: Value + Method<B, Name, (A, B), R>,
    {
        A::__single(self, &mut (a, b), site)
    }

    #[inline(always)]
    pub fn cast_any<U: Number, T: Castable>(&self, value: T) -> U {
        let number = T::__number(value);
        if T::BASE == 0 { convert(number) } else { convert(T::BASE.wrapping_add(convert(number))) }
    }

    #[inline(always)]
    pub fn is_variant<const NAME: u64, T: Variant<NAME>>(&self, value: T) -> bool {
        T::__take(value).0
    }

    #[inline(always)]
    pub fn payload<const NAME: u64, T: Variant<NAME>>(&self, value: T) -> T::Payload {
        T::__take(value).1
    }

    #[inline(always)]
    pub fn of_payload<const NAME: u64, T: Variant<NAME>>(&self, payload: T::Payload) -> T {
        T::__make(payload)
    }
}

/// Whether all four are `f32`, or all are `f64`.
const fn are_long_floats<A: Value, B: Value, C: Value, R: Value>() -> bool {
    let own = R::__PACKING;
    let are_same = own.is_same_scalar(A::__PACKING)
        && own.is_same_scalar(B::__PACKING)
        && own.is_same_scalar(C::__PACKING);
    are_same && own.unit().is_float() && own.bytes >= 4
}

/// The number that a value is, if it is one.
type N<T> = <T as Value>::__Number;

impl<L: Lanes> Vector<'_, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn operate1<Name, A, R: Value>(
        self,
        _: Name,
        a: Wide<A, L>,
        site: &'static Site,
    ) -> Option<Wide<R, L>>
    where
        A: Value + Method<(), Name, (A,), R>,
    {
        A::__varying(self, &mut Wide((a,)), site)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn operate2<Name, A, B: Value, R: Value>(
        self,
        _: Name,
        a: Wide<A, L>,
        b: Wide<B, L>,
        site: &'static Site,
    ) -> Option<Wide<R, L>>
    where
        A: Value + Method<B, Name, (A, B), R>,
    {
        A::__varying(self, &mut Wide((a, b)), site)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cast_any<U: Number, T: Castable>(self, value: Wide<T, L>) -> Wide<U, L> {
        if const { T::BASE == 0 } {
            return self.op1(op::cast::<U>::NEW, T::__numbers(value));
        }
        let distance = self.op1(op::cast::<i64>::NEW, T::__numbers(value));
        self.op1(op::cast::<U>::NEW, self.op2(op::wrapping_add, distance, self.splat(T::BASE)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_variant<const NAME: u64, T: Variant<NAME>>(self, mut value: Wide<T, L>) -> Mask<L> {
        match (T::__take_lanes(&mut value).0, T::__PLACE) {
            (Some(tags), Some((tag, _))) => self.op2(op::eq, tags, self.splat(tag)).opaque(),
            _ => !self.none(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn payload<const NAME: u64, T: Variant<NAME>>(
        self,
        mut value: Wide<T, L>,
    ) -> Wide<T::Payload, L> {
        *T::__take_lanes(&mut value).1
    }

    #[inline(always)]
    pub fn payload_mut<const NAME: u64, T: Variant<NAME>>(
        self,
        value: &mut Wide<T, L>,
    ) -> &mut Wide<T::Payload, L> {
        T::__take_lanes(value).1
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of_payload<const NAME: u64, T: Variant<NAME>>(
        self,
        payload: Wide<T::Payload, L>,
    ) -> Wide<T, L> {
        let mut whole = self.splat(T::__make(zeroed()));
        *T::__take_lanes(&mut whole).1 = payload;
        whole
    }

    /// `op` if the operands are floats, and otherwise what the two operators gave.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fuse_any<Op, A: Value, B: Value, C: Value, R: Value>(
        self,
        op: Op,
        (a, b, c): (Wide<A, L>, Wide<B, L>, Wide<C, L>),
        apart: Wide<R, L>,
    ) -> Wide<R, L>
    where
        Op: Ternary<N<R>, N<R>, N<R>, Out = N<R>>,
    {
        if const { !are_long_floats::<A, B, C, R>() } {
            return apart;
        }
        // SAFETY: all four types are `N<R>`.
        unsafe {
            let [a, b, c]: [Wide<N<R>, L>; 3] =
                [transmute_copy(&a), transmute_copy(&b), transmute_copy(&c)];
            transmute_copy(&self.op3(op, a, b, c))
        }
    }

    /// `a / b` or `a % b`, which the operator gave as `slow`, where LLVM can see the value of `b`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn by_any_constant<const IS_REM: bool, A: Value, B: Value, R: Value>(
        self,
        (a, b): (Wide<A, L>, B),
        slow: Wide<R, L>,
        site: &'static Site,
    ) -> Option<Wide<R, L>> {
        if const {
            let own = R::__PACKING;
            !own.is_same_scalar(A::__PACKING)
                || !own.is_same_scalar(B::__PACKING)
                || own.unit().is_float()
        } {
            return Some(slow);
        }
        // SAFETY: all three types are one scalar that can be divided, which is `N<R>`.
        unsafe {
            let quick =
                self.by_constant::<N<R>, IS_REM>(transmute_copy(&a), transmute_copy(&b), site)?;
            Some(transmute_copy(&quick))
        }
    }
}

impl Recorder {
    pub fn operate1<Name, A, R: Value>(
        &self,
        _: Name,
        a: Symbol<A>,
        site: &'static Site,
    ) -> Symbol<R>
    where
        A: Value + Method<(), Name, (A,), R>,
    {
        A::__record(self, &mut self.tuple((a,)), site)
    }

    pub fn operate2<Name, A, B: Value, R: Value>(
        &self,
        _: Name,
        a: Symbol<A>,
        b: Symbol<B>,
        site: &'static Site,
    ) -> Symbol<R>
    where
        A: Value + Method<B, Name, (A, B), R>,
    {
        A::__record(self, &mut self.tuple((a, b)), site)
    }

    pub fn cast_any<U: Number, T: Castable>(&self, value: Symbol<T>) -> Symbol<U> {
        let number: Symbol<T::Number> =
            self.part(value, if T::__PACKING.is_scalar { &[] } else { &[0] });
        if T::BASE == 0 {
            return self.op1(op::cast::<U>::NEW, number);
        }
        let distance = self.op1(op::cast::<i64>::NEW, number);
        self.op1(op::cast::<U>::NEW, self.op2(op::wrapping_add, distance, self.constant(T::BASE)))
    }

    pub fn is_variant<const NAME: u64, T: Variant<NAME>>(&self, value: Symbol<T>) -> Symbol<bool> {
        match T::__PLACE {
            Some((tag, _)) => self.op2(op::eq, self.part(value, &[0]), self.constant(tag)),
            None => self.constant(true),
        }
    }

    pub fn payload<const NAME: u64, T: Variant<NAME>>(
        &self,
        value: Symbol<T>,
    ) -> Symbol<T::Payload> {
        self.part(value, T::__PLACE.map_or(&[], |(_, path)| path))
    }

    pub fn with_payload<const NAME: u64, T: Variant<NAME>>(
        &self,
        value: Symbol<T>,
        payload: Symbol<T::Payload>,
    ) -> Symbol<T> {
        self.with_part(value, T::__PLACE.map_or(&[], |(_, path)| path), payload)
    }

    pub fn of_payload<const NAME: u64, T: Variant<NAME>>(
        &self,
        payload: Symbol<T::Payload>,
    ) -> Symbol<T> {
        self.with_payload(self.constant(T::__make(zeroed())), payload)
    }

    /// As [`Vector::fuse_any`].
    pub fn fuse_any<Op, A: Value, B: Value, C: Value, R: Value>(
        &self,
        op: Op,
        (a, b, c): (Symbol<A>, Symbol<B>, Symbol<C>),
        apart: Symbol<R>,
    ) -> Symbol<R>
    where
        Op: Ternary<N<R>, N<R>, N<R>, Out = N<R>>,
    {
        if !are_long_floats::<A, B, C, R>() {
            return apart;
        }
        self.part(self.op3(op, self.part(a, &[]), self.part(b, &[]), self.part(c, &[])), &[])
    }
}
