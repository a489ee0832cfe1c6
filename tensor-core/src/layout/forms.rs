//! How generated code calls a layout's methods: each is a helper whose forms its type supplies.

use super::{Injective, Layout};
use crate::Value;
use crate::cpu::lanes::{Lanes, Wide};
use crate::cpu::{Context, Vector};
use crate::launch::Helper;
use crate::record::{Recorder, Symbol};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not compiled as a layout",
    note = "put `#[kernel(inline)]` on its `impl Layout`, and give that a `shape` and a `locate`"
)]
pub trait Forms<Method, In: Operands, Out: Value> {
    fn __reference(cx: &Context, values: In) -> Option<Out>;
    fn __varying<L: Lanes>(on: Vector<'_, L>, values: Wide<In, L>) -> Option<Wide<Out, L>>;
    fn __record(r: &Recorder, values: In::Symbols) -> Symbol<Out>;
}

pub trait Operands: Value {
    type Symbols;
}

impl<A: Value, B: Value> Operands for (A, B) {
    type Symbols = (Symbol<A>, Symbol<B>);
}

impl<A: Value, B: Value, C: Value> Operands for (A, B, C) {
    type Symbols = (Symbol<A>, Symbol<B>, Symbol<C>);
}

macro_rules! methods {
    ($($name:ident: $bound:ident, $method:ident($($input:ty),*) -> $out:ty;)*) => {$(
        pub struct $name;

        // SAFETY: it is given no view.
        unsafe impl Helper for $name {}

        impl $name {
            pub const __HAS_LONG_LOOPS: bool = false;

            pub fn __explain(_: &mut $crate::launch::Explanation) {}

            #[inline(always)]
            pub fn __reference<Y: $bound<R, P>, const R: usize, const P: usize>(
                cx: &Context,
                values: (Y, $($input),*),
            ) -> Option<$out> {
                <Y as Forms<$method, _, $out>>::__reference(cx, values)
            }

            #[inline(always)]
            pub fn __uniform<L, Y: $bound<R, P>, const R: usize, const P: usize>(
                cx: &Context,
                _: L,
                values: (Y, $($input),*),
            ) -> Option<$out> {
                Self::__reference(cx, values)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn __varying<L: Lanes, Y: $bound<R, P>, const R: usize, const P: usize>(
                on: Vector<'_, L>,
                values: (Wide<Y, L>, $(Wide<$input, L>),*),
            ) -> Option<Wide<$out, L>> {
                <Y as Forms<$method, (Y, $($input),*), $out>>::__varying(on, Wide(values))
            }

            pub fn __record<Y: $bound<R, P>, const R: usize, const P: usize>(
                r: &Recorder,
                values: (Symbol<Y>, $(Symbol<$input>),*),
            ) -> Symbol<$out> {
                <Y as Forms<$method, (Y, $($input),*), $out>>::__record(r, values)
            }
        }
    )*};
}

methods! {
    ShapeOf: Layout, ShapeOf([usize; P]) -> [usize; R];
    IsStored: Layout, IsStored([usize; R], [usize; P]) -> bool;
    Locate: Layout, Locate([usize; R], [usize; P]) -> [usize; P];
    LocateInjectively: Injective, Locate([usize; R], [usize; P]) -> [usize; P];
}
