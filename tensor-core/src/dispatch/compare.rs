//! Compares values scalar by scalar, in order, as derived impls do.

use super::method::{Method, Reads};
use crate::cpu::lanes::{Lanes, Leaves, Mask, Wide};
use crate::cpu::{Context, Vector};
use crate::element::for_tuples;
use crate::fault::Site;
use crate::ops::op;
use crate::record::{Recorder, Symbol};
use crate::{Element, Value};

/// Its `==` is that of its parts.
pub trait EqualByParts: Value + PartialEq {}
/// Its `<` is that of the first of its parts to differ.
pub trait OrderedByParts: EqualByParts + PartialOrd {}
/// Its `Ord` is that of its parts too.
pub trait TotalByParts: OrderedByParts + Ord {}
/// It is no number, and its `min`, `max` and `clamp` are those of `Ord`.
pub trait Compound: TotalByParts {}
/// Makes a bound of a constant.
pub trait Holds<const IS_TRUE: bool> {}

impl<T> Holds<true> for T {}
impl<T: Element + Ord> TotalByParts for T {}
impl<T: Element> EqualByParts for T {}
impl<T: Element> OrderedByParts for T {}

/// Rust compares no tuple of over 12 fields.
macro_rules! by_parts {
    ([$($type:ident)*] [$($more:tt)*] $whole:ty) => {
        impl<$($type: EqualByParts,)* $($more)*> EqualByParts for $whole where Self: PartialEq {}
        impl<$($type: OrderedByParts,)* $($more)*> OrderedByParts for $whole where Self: PartialOrd {}
        impl<$($type: TotalByParts,)* $($more)*> TotalByParts for $whole where Self: Ord {}
        impl<$($type: TotalByParts,)* $($more)*> Compound for $whole where Self: Ord {}
    };
    ($($type:ident $field:tt)*) => {
        by_parts!([$($type)*] [] ($($type,)*));
    };
}

for_tuples!(by_parts);
by_parts!([T] [const N: usize] [T; N]);
by_parts!([T] [] Option<T>);
by_parts!([] [] std::cmp::Ordering);

/// Names a comparison of `op`.
#[derive(Clone, Copy)]
pub struct Comparing<Op>(pub Op);
/// Names the test of a constant in a pattern.
#[derive(Clone, Copy)]
pub struct Matching;

/// What the scalars so far show.
struct Order<'a, L: Lanes> {
    on: Vector<'a, L>,
    is_equal: Mask<L>,
    is_less: Mask<L>,
}

impl<L: Lanes> Leaves<L> for Order<'_, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf<E: Element>(&mut self, ours: &mut Wide<E, L>, theirs: &Wide<E, L>) {
        self.is_less = self.is_less | self.is_equal & self.on.op2(op::lt, *ours, *theirs);
        self.is_equal = self.is_equal & self.on.op2(op::eq, *ours, *theirs);
    }
}

/// Whether the first is less, and whether they are equal.
#[cfg_attr(not(debug_assertions), inline(always))]
fn order<T: Value, L: Lanes>(on: Vector<'_, L>, [mut a, b]: [Wide<T, L>; 2]) -> [Mask<L>; 2] {
    let (is_equal, is_less) = (!on.none(), on.none());
    let mut order = Order { on, is_equal, is_less };
    T::__zip(&mut a, &b, &mut order);
    [order.is_less, order.is_equal]
}

macro_rules! comparisons {
    ($($bound:ident $name:ty: |$a:ident, $b:ident| $single:expr, [$x:tt $y:tt] $outcome:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $bound> Method<T, $name, (T, T), bool> for T {
            type Receiver = Reads;

            #[inline(always)]
            fn __single(_: &Context, ($a, $b): &mut (T, T), _: &'static Site) -> Option<bool> {
                Some($single)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __varying<L: Lanes>(
                on: Vector<'_, L>,
                values: &mut Wide<(T, T), L>,
                _: &'static Site,
            ) -> Option<Mask<L>> {
                Some(outcome!($outcome, on, order(on, [values.0.$x, values.0.$y])))
            }

            fn __record(r: &Recorder, values: &mut Symbol<(T, T)>, _: &'static Site) -> Symbol<bool> {
                let sides = [r.fields(*values).$x, r.fields(*values).$y];
                outcome!($outcome, r, r.order(sides.map(|side| r.field(*values, side))))
            }
        }
    )*};
}

macro_rules! outcome {
    (less, $m:ident, $order:expr) => {
        $order[0]
    };
    (equal, $m:ident, $order:expr) => {
        $order[1]
    };
    (unequal, $m:ident, $order:expr) => {
        $m.op1(op::not, $order[1])
    };
    (at_most, $m:ident, $order:expr) => {{
        let [is_less, is_equal] = $order;
        $m.op2(op::or, is_less, is_equal)
    }};
}

comparisons! {
    Value Matching: |a, b| T::__equals(a, b), [0 1] equal;
    EqualByParts Comparing<op::eq>: |a, b| a == b, [0 1] equal;
    EqualByParts Comparing<op::ne>: |a, b| a != b, [0 1] unequal;
    OrderedByParts Comparing<op::lt>: |a, b| a < b, [0 1] less;
    OrderedByParts Comparing<op::gt>: |a, b| a > b, [1 0] less;
    OrderedByParts Comparing<op::le>: |a, b| a <= b, [0 1] at_most;
    OrderedByParts Comparing<op::ge>: |a, b| a >= b, [1 0] at_most;
}
