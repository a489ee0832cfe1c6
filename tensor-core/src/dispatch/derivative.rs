//! Finds the forms of a derivative from those of a helper, a method or an operator.
//!
//! `differentiate::calls` in the macro has the convention by which they take their values.

use std::marker::PhantomData;

use super::forms::forms;
use super::method::{
    Access, Applied, Assigning, First, Method, Named, OnlyReads, Reads, Unmarked, WithFirst,
    name_of,
};
use crate::cpu::lanes::{Lanes, Wide};
use crate::cpu::{Context, Vector};
use crate::fault::Site;
use crate::ops::{Binary, Slopes, Ternary, Unary, op};
use crate::record::{Recorder, Symbol};
use crate::{Element, Number, Value};

type G<T> = <T as Value>::__Gradient;

pub struct Tangent;
pub struct Backward;

/// Gives every missing derivative the same words, so that rustc reports it once.
macro_rules! with_message {
    ($trait:item) => {
        #[diagnostic::on_unimplemented(
            message = "this call has no derivative",
            label = "what it is given depends on a parameter in `grad`",
            note = "write `#[kernel(inline, grad)]` on the helper, or on the method's `impl` or trait",
            note = "if no gradient should pass through it, give it `detach(..)` of its arguments"
        )]
        $trait
    };
}

with_message! {
    /// A helper's holder, or a method's forms.
    ///
    /// # Safety
    ///
    /// The forms of both check each index that they pass to a view's functions.
    pub unsafe trait Differentiable {
        type Tangent: Default;
        type Backward: Default;
    }
}

with_message! {
    pub trait Derivative<Tag, Name, In, Out> {}
}

#[diagnostic::do_not_recommend]
impl<T: Method<Tag, Name, In, Out>, Tag, Name, In: Value, Out: Value> Derivative<Tag, Name, In, Out>
    for T
{
}

pub const fn check_differentiable<H: Differentiable>() {}

/// One function for both, so that a method that has neither gives one error.
#[inline(always)]
pub fn derivatives_of<Forms: Differentiable>(_: Forms) -> (Forms::Tangent, Forms::Backward) {
    Default::default()
}

/// The forms of an impl of [`Method`] whose name is a mode and the name of another.
pub struct Derived<Owner, Name>(PhantomData<(Owner, Name)>);

impl<Owner, Name> Default for Derived<Owner, Name> {
    #[inline(always)]
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Owner, Name> Clone for Derived<Owner, Name> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Owner, Name> Copy for Derived<Owner, Name> {}

/// Stands for the type of the first value.
pub struct Receiver;

pub trait Owner<In> {
    type Type;
}

impl<In: First> Owner<In> for Receiver {
    type Type = In::Type;
}

impl<T, In> Owner<In> for PhantomData<T> {
    type Type = T;
}

macro_rules! differentiable {
    ($([$($generics:tt)*] $forms:ty => $owner:ty, $name:ty;)*) => {$(
        // SAFETY: they take no view.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($generics)*> Differentiable for $forms {
            type Tangent = Derived<$owner, (Tangent, $name)>;
            type Backward = Derived<$owner, (Backward, $name)>;
        }
    )*};
}

differentiable! {
    [Op] Applied<Op> => Receiver, Self;
    [Op] Assigning<Op> => Receiver, Self;
    [T, const NAME: u64] Unmarked<T, NAME> => PhantomData<T>, Named<NAME>;
}

impl<O, Name> Derived<O, Name> {
    #[inline(always)]
    #[must_use]
    pub fn taking<Tag, In, Out>(self, _: PhantomData<In>) -> Self
    where
        O: Owner<In, Type: Derivative<Tag, Name, In, Out>>,
    {
        self
    }

    #[inline(always)]
    #[must_use]
    pub fn reading<Tag, In: Value, Out: Value>(self, _: PhantomData<In>) -> Self
    where
        O: Owner<In, Type: Method<Tag, Name, In, Out, Receiver: OnlyReads>>,
    {
        self
    }

    #[inline(always)]
    pub fn changes<Tag, In: Value, Out: Value>(self, _: PhantomData<In>) -> bool
    where
        O: Owner<In, Type: Method<Tag, Name, In, Out>>,
    {
        <O::Type as Method<Tag, Name, In, Out>>::Receiver::CHANGES
    }
}

forms! {
    impl[O, Name] Derived<O, Name>,
    fn[Tag, In: Value, Out: Value](In) -> Out where [O: Owner<In, Type: Method<Tag, Name, In, Out>>]
    |self, m, values, site|
    O::Type::__single(m, values, site), O::Type::__varying(m, values, site), O::Type::__record(m, values, site)
}

/// The few things that the three machines spell differently.
macro_rules! on {
    (single $m:ident.field($of:expr, $at:tt)) => {
        $of.$at
    };
    (varying $m:ident.field($of:expr, $at:tt)) => {
        $of.0.$at
    };
    (record $m:ident.field($of:expr, $at:tt)) => {{
        let of = $of;
        $m.field(of, $m.fields(of).$at)
    }};
    (single $m:ident.tuple($fields:expr)) => {
        $fields
    };
    ($machine:ident $m:ident.tuple($fields:expr)) => {
        $m.tuple($fields)
    };
    (record check($value:expr)) => {
        $value
    };
    ($machine:ident check($value:expr)) => {
        $value?
    };
}

/// Implements `Method` with one body, which is a macro that is given the machine's kind.
macro_rules! method {
    ([$($generics:tt)*] $owner:ty: $tag:ty, $name:ty, $in:ty => $out:ty, $body:ident!$arguments:tt) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Method<$tag, $name, $in, $out> for $owner {
            type Receiver = Reads;

            #[inline(always)]
            fn __single(m: &Context, values: &mut $in, _site: &'static Site) -> Option<$out> {
                Some($body!(single m values _site $arguments))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __varying<L: Lanes>(m: Vector<'_, L>, values: &mut Wide<$in, L>, _site: &'static Site) -> Option<Wide<$out, L>> {
                Some($body!(varying m values _site $arguments))
            }

            fn __record(m: &Recorder, values: &mut Symbol<$in>, _site: &'static Site) -> Symbol<$out> {
                $body!(record m values _site $arguments)
            }
        }
    };
}

/// `derivative` times the slope along operand `$at`, as the derivative of a `$to`.
macro_rules! chained {
    ($m:ident $apply:ident $Op:ty, ($($operand:ident),+) $at:tt, $derivative:expr => $to:ty) => {{
        let slope = $m.$apply(op::slope::<($Op, [(); $at])>::NEW, $($operand),+);
        let derivative = $m.carry::<_, op::OfNumber<A>>($derivative);
        $m.carry::<_, G<$to>>($m.op2(op::chain, derivative, slope))
    }};
}

macro_rules! tangent {
    ($on:ident $m:ident $values:ident $site:ident ($form:ident $op:expr, $Op:ty => $Y:ty, $apply:ident $try:ident $all:tt $last:tt $($operand:ident $type:ident $at:tt)+)) => {{
        $(let $operand = on!($on $m.field(*$values, $at));)+
        let tangents = on!($on $m.field(*$values, $last));
        let terms = [$(chained!($m $apply $Op, $all $at, on!($on $m.field(tangents, $at)) => $Y)),+];
        let mut change = terms[0];
        for term in &terms[1..] {
            change = $m.plus(change, *term);
        }
        tangent!(@$form $on $m (on!($on check($m.$try($op, $($operand,)+ $site)))) change tangents)
    }};
    (@gives $on:ident $m:ident ($result:expr) $change:ident $tangents:ident) => {
        on!($on $m.tuple(($result, $change, $tangents)))
    };
    (@assigns $on:ident $m:ident ($result:expr) $change:ident $tangents:ident) => {{
        let (unit, right) = (on!($on $m.tuple(())), on!($on $m.field($tangents, 1)));
        on!($on $m.tuple((unit, unit, on!($on $m.tuple(($change, right))))))
    }};
}

macro_rules! backward {
    ($on:ident $m:ident $values:ident $site:ident (gives $Op:ty, $apply:ident $all:tt $last:tt $($operand:ident $type:ident $at:tt)+)) => {{
        $(let $operand = on!($on $m.field(*$values, $at));)+
        let given = on!($on $m.field(*$values, $last));
        let (of_result, after) = (on!($on $m.field(given, 0)), on!($on $m.field(given, 1)));
        let before = ($($m.plus(on!($on $m.field(after, $at)), chained!($m $apply $Op, $all $at, of_result => $type)),)+);
        on!($on $m.tuple((on!($on $m.tuple(before)), on!($on $m.tuple(())))))
    }};
    ($on:ident $m:ident $values:ident $site:ident (assigns $Op:ty)) => {{
        let (a, b) = (on!($on $m.field(*$values, 0)), on!($on $m.field(*$values, 1)));
        let after = on!($on $m.field(on!($on $m.field(*$values, 2)), 1));
        let of_result = on!($on $m.field(after, 0));
        let before = (chained!($m op2 $Op, (a, b) 0, of_result => A), chained!($m op2 $Op, (a, b) 1, of_result => B));
        on!($on $m.tuple((on!($on $m.tuple(before)), on!($on $m.tuple(())))))
    }};
}

macro_rules! of_numbers {
    ($([$($generics:tt)*] $owner:ty: $tag:ty, $name:ty => $op:expr, $Op:ty => $Y:ty, $apply:ident $try:ident $last:tt ($($operand:ident $type:ident $at:tt)+);)*) => {$(
        method!([$($type: Element,)+ $($generics)*] $owner: $tag, (Tangent, $name), ($($type,)+ ($(G<$type>,)+)) => ($Y, G<$Y>, ($(G<$type>,)+)),
            tangent!(gives $op, $Op => $Y, $apply $try ($($operand),+) $last $($operand $type $at)+));
        method!([$($type: Element,)+ $($generics)*] $owner: $tag, (Backward, $name), ($($type,)+ (G<$Y>, ($(G<$type>,)+), $Y)) => (($(G<$type>,)+), ()),
            backward!(gives $Op, $apply ($($operand),+) $last $($operand $type $at)+));
    )*};
}

of_numbers! {
    [Y: Element, Op: Unary<A, Out = Y> + Slopes + Default] A: (), Applied<Op> => Op::default(), Op => Y, op1 try1 1 (a A 0);
    [Y: Element, Op: Binary<A, B, Out = Y> + Slopes + Default] A: B, Applied<Op> => Op::default(), Op => Y, op2 try2 2 (a A 0 b B 1);
    [Y: Element, Op: Ternary<A, B, C, Out = Y> + Slopes + Default] A: B, Applied<Op> => Op::default(), Op => Y, op3 try3 3 (a A 0 b B 1 c C 2);
    [Y: Number] Y: A, Named<{ name_of("from") }> => op::cast::<Y>::NEW, op::cast<Y> => Y, op1 try1 1 (a A 0);
}

method!([A: Element, B: Element, Op: Binary<A, B> + Slopes] A: B, (Tangent, Assigning<Op>), (A, B, (G<A>, G<B>)) => ((), (), (G<A>, G<B>)),
    tangent!(assigns Op::default(), Op => A, op2 try2 (a, b) 2 a A 0 b B 1));
method!([A: Element, B: Element, Op: Binary<A, B> + Slopes] A: B, (Backward, Assigning<Op>), (A, B, ((), (G<A>, G<B>), ())) => ((G<A>, G<B>), ()),
    backward!(assigns Op));

/// Lets a kernel add a wider sum to a gradient of any type, and round once.
pub(crate) trait WithWiderSum<T> {
    fn added_widely(self) -> T;
}

impl<T: Value, Sum: Value> WithWiderSum<T> for (T, Sum) {
    fn added_widely(self) -> T {
        let cx = Context::cpu();
        cx.carry(cx.plus(cx.carry(self.0), self.1))
    }
}

macro_rules! added_widely {
    ($on:ident $m:ident $values:ident $site:ident ()) => {{
        let both = on!($on $m.field(*$values, 0));
        $m.carry($m.plus($m.carry(on!($on $m.field(both, 0))), on!($on $m.field(both, 1))))
    }};
}

method!([T: Value, Sum: Value] (T, Sum): Backward, Named<{ name_of("added_widely") }>, ((T, Sum),) => T, added_widely!());
