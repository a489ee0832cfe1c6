//! Finds the forms of an operator or a method from the types of its operands.
//!
//! For `x.m(..)`, generated code has Rust look up `__kernel_m` on a [`Probe`] of the type of `x`. That
//! finds a number's own method, then a marked inherent one or one of a marked trait, and last
//! [`Unmarked`]. Each gives a unit value whose methods are the forms.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::cpu::lanes::{Lanes, Wide};
use crate::cpu::{Context, Vector};
use crate::element::for_tuples;
use crate::fault::Site;
use crate::ops::{Binary, Ternary, Unary, op};
use crate::record::{Recorder, Symbol};
use crate::{Element, Number, Value};

/// An operator, or a method of a trait that is not itself marked. It may change `values`.
///
/// `Tag` keeps impls apart and gives the orphan rule a local type. For an operator it is the type on
/// the right.
#[diagnostic::on_unimplemented(
    message = "a kernel has no such operator for `{In}`",
    label = "it is neither in a marked `impl`, nor derived for these and for all their parts",
    note = "put `#[kernel(inline)]` on its `impl`, or call a helper",
    note = "to compare parts, derive `PartialEq`, `PartialOrd` or `Ord` in one list with `Value`; a part \
            whose comparison is written out must be compared by itself"
)]
pub trait Method<Tag, Name, In: Value, Out: Value> {
    type Receiver: Access;

    fn __single(cx: &Context, values: &mut In, site: &'static Site) -> Option<Out>;
    fn __varying<L: Lanes>(
        on: Vector<'_, L>,
        values: &mut Wide<In, L>,
        site: &'static Site,
    ) -> Option<Wide<Out, L>>;
    fn __record(r: &Recorder, values: &mut Symbol<In>, site: &'static Site) -> Symbol<Out>;
}

/// Names an operation of `op`, and has the forms of a number's own.
#[derive(Clone, Copy)]
pub struct Applied<Op>(pub Op);
/// Names `+=` and its kin.
#[derive(Clone, Copy)]
pub struct Assigning<Op>(pub Op);
pub struct Named<const NAME: u64>;

/// A name as a generic argument, by FNV-1a.
#[must_use]
pub const fn name_of(name: &str) -> u64 {
    let (mut hash, mut at) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while at < name.len() {
        hash = (hash ^ name.as_bytes()[at] as u64).wrapping_mul(0x100_0000_01b3);
        at += 1;
    }
    hash
}

/// An operation on a tuple of elements.
#[diagnostic::on_unimplemented(message = "no such operator or number method takes `{In}`")]
pub trait Operation<In: Value>: Copy {
    type Out: Element;

    fn single(self, cx: &Context, values: In, site: &'static Site) -> Option<Self::Out>;
    fn varying<L: Lanes>(
        self,
        on: Vector<'_, L>,
        values: Wide<In, L>,
        site: &'static Site,
    ) -> Option<Wide<Self::Out, L>>;
    fn record(self, r: &Recorder, values: Symbol<In>, site: &'static Site) -> Symbol<Self::Out>;
}

macro_rules! operations {
    ($($trait:ident $apply:ident($($type:ident $field:tt),*);)*) => {$(
        impl<Op: $trait<$($type),*>, $($type: Element),*> Operation<($($type,)*)> for Op {
            type Out = Op::Out;

            #[inline(always)]
            fn single(self, cx: &Context, values: ($($type,)*), site: &'static Site) -> Option<Op::Out> {
                cx.$apply(self, $(values.$field,)* site)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn varying<L: Lanes>(
                self,
                on: Vector<'_, L>,
                values: Wide<($($type,)*), L>,
                site: &'static Site,
            ) -> Option<Wide<Op::Out, L>> {
                on.$apply(self, $(values.0.$field,)* site)
            }

            fn record(self, r: &Recorder, values: Symbol<($($type,)*)>, site: &'static Site) -> Symbol<Op::Out> {
                r.$apply(self, $(r.field(values, r.fields(values).$field),)* site)
            }
        }
    )*};
}

operations! {
    Unary try1(A 0);
    Binary try2(A 0, B 1);
    Ternary try3(A 0, B 1, C 2);
}

macro_rules! of_numbers {
    ($([$($generics:tt)*] $owner:ty: $tag:ty, $name:ty, $in:ty => $op:expr, $out:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Method<$tag, $name, $in, $out> for $owner {
            type Receiver = Reads;

            #[inline(always)]
            fn __single(cx: &Context, values: &mut $in, site: &'static Site) -> Option<$out> {
                Operation::single($op, cx, *values, site)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __varying<L: Lanes>(
                on: Vector<'_, L>,
                values: &mut Wide<$in, L>,
                site: &'static Site,
            ) -> Option<Wide<$out, L>> {
                Operation::varying($op, on, *values, site)
            }

            fn __record(r: &Recorder, values: &mut Symbol<$in>, site: &'static Site) -> Symbol<$out> {
                Operation::record($op, r, *values, site)
            }
        }
    )*};
}

of_numbers! {
    [A: Element, Op: Unary<A> + Default] A: (), Applied<Op>, (A,) => Op::default(), Op::Out;
    [A: Element, B: Element, Op: Binary<A, B> + Default] A: B, Applied<Op>, (A, B) => Op::default(), Op::Out;
    [A: Element, B: Element, Op: Binary<A, B> + Default] A: B, Assigning<Op>, (A, B) => Op::default(), Op::Out;
    [A: Element, U: Number] U: A, Named<{ name_of("from") }>, (A,) => op::cast::<U>::NEW, U;
}

/// Stands for a `T` whose methods are looked up. None is ever made.
pub struct Probe<T>(T);

impl<T> Deref for Probe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Probe<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// Gives a path in an expression, which may leave out generics, as a type.
pub trait TypeOf: Sized {
    #[inline(always)]
    #[must_use]
    fn __type() -> PhantomData<Self> {
        PhantomData
    }
}

impl<T> TypeOf for T {}

/// A tuple that has a first field.
pub trait First {
    type Type;
}

/// A call's values, with `()` in the place of a first one that all lanes share.
pub trait WithFirst<T: Value>: Value {
    type Whole: Value;

    fn join<L: Lanes>(first: Wide<T, L>, rest: &Wide<Self, L>) -> Wide<Self::Whole, L>;
    fn take_back<L: Lanes>(rest: &mut Wide<Self, L>, whole: &Wide<Self::Whole, L>);
}

#[inline(always)]
#[must_use]
pub fn with_first<T: Value, Rest: WithFirst<T>>(
    _: &T,
    _: PhantomData<Rest>,
) -> PhantomData<Rest::Whole> {
    PhantomData
}

macro_rules! first {
    () => {};
    ($first:ident $zero:tt $($type:ident $field:tt)*) => {
        impl<$first, $($type),*> First for ($first, $($type,)*) {
            type Type = $first;
        }

        impl<$first: Value, $($type: Value),*> WithFirst<$first> for ((), $($type,)*) {
            type Whole = ($first, $($type,)*);

            #[inline(always)]
            fn join<L: Lanes>(first: Wide<$first, L>, _rest: &Wide<Self, L>) -> Wide<Self::Whole, L> {
                Wide((first, $(_rest.0.$field,)*))
            }

            #[inline(always)]
            fn take_back<L: Lanes>(_rest: &mut Wide<Self, L>, _whole: &Wide<Self::Whole, L>) {
                $(_rest.0.$field = _whole.0.$field;)*
            }
        }
    };
}

for_tuples!(first);

#[inline(always)]
#[must_use]
pub fn first<T: First>(_: PhantomData<T>) -> PhantomData<T::Type> {
    PhantomData
}

/// What `_look_up` would give.
#[inline(always)]
pub fn forms_of<T, Forms: Default>(
    _: PhantomData<T>,
    _look_up: impl FnOnce(Probe<T>) -> Forms,
) -> Forms {
    Forms::default()
}

/// Only `#[kernel(inline)]` makes one, for an `impl` whose hidden forms it has written.
pub struct Promise<T>(PhantomData<T>);

impl<T> Promise<T> {
    /// # Safety
    ///
    /// The forms check each index that they pass to a view's functions.
    #[must_use]
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// What a method does with its first argument.
pub trait Access {
    const CHANGES: bool;
}

pub struct Reads;
pub struct Changes;

impl Access for Reads {
    const CHANGES: bool = false;
}

impl Access for Changes {
    const CHANGES: bool = true;
}

#[diagnostic::on_unimplemented(
    message = "this method changes its receiver, which cannot be written here",
    label = "it takes `&mut self`",
    note = "in a `par`, other iterations use the receiver, so this is a data race; and a \
            `move` closure or a struct of views cannot change its values",
    note = "call it on a copy, or on a variable or an element that only this iteration has"
)]
pub trait OnlyReads {}

#[diagnostic::do_not_recommend]
impl OnlyReads for Reads {}

/// Checks a call in the same words in every form, so that rustc reports a mistake once.
///
/// # Safety
///
/// Its forms check each index that they pass to a view's functions.
pub unsafe trait Checked: Sized + Copy {
    type Receiver: Access;

    #[inline(always)]
    fn changes<In>(self, _: PhantomData<In>) -> bool {
        Self::Receiver::CHANGES
    }

    #[inline(always)]
    #[must_use]
    fn taking<In>(self, _: PhantomData<In>) -> Self {
        self
    }

    #[inline(always)]
    #[must_use]
    fn taking_more(self) -> Self {
        self
    }

    #[inline(always)]
    #[must_use]
    fn reading<In>(self, _: PhantomData<In>) -> Self
    where
        Self::Receiver: OnlyReads,
    {
        self
    }
}

impl<Op: Default> Default for Applied<Op> {
    #[inline(always)]
    fn default() -> Self {
        Self(Op::default())
    }
}

// SAFETY: it takes no view.
unsafe impl<Op: Copy> Checked for Applied<Op> {
    type Receiver = Reads;
}

/// The method of `T` that has this name in a trait that is not marked, if there is one.
#[derive(Clone, Copy)]
pub struct Unmarked<T, const NAME: u64>(PhantomData<T>);

impl<T, const NAME: u64> Default for Unmarked<T, NAME> {
    #[inline(always)]
    fn default() -> Self {
        Self(PhantomData)
    }
}

/// Defines a trait whose absence says that a method is not compiled.
macro_rules! with_message {
    ($trait:item) => {
        #[diagnostic::on_unimplemented(
            message = "a kernel cannot call this method of `{Self}`",
            label = "it is not built in, and no `impl` that is marked `#[kernel(inline)]` has it",
            note = "if it is yours, mark its `impl`, and its trait too if it has one",
            note = "otherwise write it as a `#[kernel(inline)]` helper"
        )]
        $trait
    };
}

with_message! {
    pub trait Compiled<Tag, const NAME: u64, In, Out> {
        type Receiver: Access;
    }
}

with_message! {
    pub trait Missing<Forms> {}
}

#[diagnostic::do_not_recommend]
impl<T, Tag, const NAME: u64, In: Value, Out: Value> Compiled<Tag, NAME, In, Out> for T
where
    T: Method<Tag, Named<NAME>, In, Out>,
{
    type Receiver = T::Receiver;
}

impl<T, const NAME: u64> Unmarked<T, NAME> {
    #[inline(always)]
    #[must_use]
    pub fn taking<Tag, In, Out>(self, _: PhantomData<In>) -> Self
    where
        T: Compiled<Tag, NAME, In, Out>,
    {
        self
    }

    #[inline(always)]
    pub fn changes<Tag, In, Out>(self, _: PhantomData<In>) -> bool
    where
        T: Compiled<Tag, NAME, In, Out>,
    {
        <T::Receiver as Access>::CHANGES
    }

    /// For a call with views, closures or generic arguments.
    pub fn taking_more<Forms>(self) -> Forms
    where
        T: Missing<Forms>,
    {
        unreachable!("nothing is `Missing`")
    }

    #[inline(always)]
    #[must_use]
    pub fn reading<Tag, In, Out>(self, _: PhantomData<In>) -> Self
    where
        T: Compiled<Tag, NAME, In, Out, Receiver: OnlyReads>,
    {
        self
    }
}
