//! The types that a kernel can hold in a variable.

use std::marker::PhantomData;
use std::mem::offset_of;

use half::{bf16, f16};

use super::same::{same, same_lanes};
use super::{Element, ElementType, Number, Scalar, convert};
use crate::cpu::Vector;
use crate::cpu::lanes::{self, Lanes, Twice, Wide, Widen};
use crate::ops::op;

/// A type that a view can hold, and a kernel can take, return or keep in a variable: an [`Element`], or
/// a tuple, an array, an `Option`, or a `#[derive(Value)]` struct or enum of such types.
///
/// ```
/// use tensor_core::prelude::*;
///
/// #[derive(Clone, Copy, Value)]
/// struct Line {
///     slope: f32,
///     intercept: f32,
/// }
///
/// #[kernel]
/// fn sample(line: Line, #[shape(n)] mut out: SliceMut<f32, 1>) {
///     for i in par(n) {
///         out[[i]] = line.slope * i as f32 + line.intercept;
///     }
/// }
///
/// let mut out = Tensor::zeros([3], &Device::best())?;
/// sample(Line { slope: 2.0, intercept: 1.0 }, &mut out)?;
/// assert_eq!(out.to_vec()?, [1.0, 3.0, 5.0]);
/// # Ok::<(), Error>(())
/// ```
///
/// # Safety
///
/// Only the derive macro may implement it. Kernels rely on its hidden items.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold `{Self}`",
    label = "expected a number, a `bool`, or a tuple, an array, a struct or an enum of them",
    note = "a struct or an enum needs `#[derive(Clone, Copy, Value)]`",
    note = "write a struct of views with its lifetime, as in `Csr<'_>`"
)]
pub unsafe trait Value: Widen + Send + Sync {
    /// A [`Field`] under each field's own name.
    #[doc(hidden)]
    type __Fields;
    #[doc(hidden)]
    const __FIELDS: Self::__Fields;
    /// Itself if it is a number, and otherwise `u8`.
    #[doc(hidden)]
    type __Number: Number;
    /// What holds its derivative. That has the same parts, with `f32` for each `f16` and `bf16`.
    #[doc(hidden)]
    type __Gradient: Value;
    /// Whether that may be another type, which the four conversions must then be written for.
    #[doc(hidden)]
    const __WIDENS: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn __lift(value: Self) -> Self::__Gradient {
        same(value)
    }
    #[doc(hidden)]
    #[inline(always)]
    fn __lower(gradient: Self::__Gradient) -> Self {
        same(gradient)
    }
    #[doc(hidden)]
    #[inline(always)]
    fn __lift_lanes<L: Lanes>(_: Vector<'_, L>, wide: Wide<Self, L>) -> Wide<Self::__Gradient, L> {
        same_lanes(wide)
    }
    #[doc(hidden)]
    #[inline(always)]
    fn __lower_lanes<L: Lanes>(_: Vector<'_, L>, wide: Wide<Self::__Gradient, L>) -> Wide<Self, L> {
        same_lanes(wide)
    }

    #[doc(hidden)]
    fn __structure() -> Structure;
    #[doc(hidden)]
    fn __flatten(value: &Self, into: &mut Vec<Scalar>);
    #[doc(hidden)]
    fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self;
    #[doc(hidden)]
    fn __equals(a: &Self, b: &Self) -> bool;
    /// Adds the floats, and joins the bits of all else.
    #[doc(hidden)]
    fn __plus(a: Self, b: Self) -> Self;
    #[doc(hidden)]
    fn __split<L: Lanes>(l: L, wide: Wide<Self, Twice<L>>) -> [Wide<Self, L>; 2];
}

/// The scalars of a [`Value`], as a tree.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "only generated code uses it")]
pub enum Structure {
    Scalar(ElementType),
    Fields(Vec<Structure>),
    Array(Box<Structure>, usize),
}

impl Structure {
    /// What a device takes to store it.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Scalar(ty) => ty.size(),
            Self::Fields(fields) => fields.iter().map(Self::bytes).sum(),
            Self::Array(element, len) => element.bytes() * len,
        }
    }
}

/// An array of these has rank 1 as a view, where an array of arrays has rank 2.
pub trait NotArray: Value {}

/// A field's position, its offset in bytes on the host, and its type.
pub struct Field<T>(pub usize, pub usize, pub PhantomData<T>);

/// Each number is zero, and each enum is its first variant.
#[inline(always)]
#[must_use]
pub fn zeroed<T: Value>() -> T {
    T::__zero()
}

macro_rules! elements {
    (@first $first:ty $(, $rest:ty)?) => { $first };
    ($plus:tt $($type:ty $(as $number:ty)? $(=> $gradient:ty)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl NotArray for $type {}

        #[diagnostic::do_not_recommend]
        // SAFETY: it is one scalar.
        unsafe impl Value for $type {
            type __Fields = ();
            const __FIELDS: () = ();
            type __Number = elements!(@first $($number,)? $type);
            type __Gradient = elements!(@first $($gradient,)? $type);
            $(
                const __WIDENS: bool = true;

                #[inline(always)]
                fn __lift(value: Self) -> $gradient {
                    convert(value)
                }

                #[inline(always)]
                fn __lower(gradient: $gradient) -> Self {
                    convert(gradient)
                }

                #[cfg_attr(not(debug_assertions), inline(always))]
                fn __lift_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<Self, L>) -> Wide<$gradient, L> {
                    on.op1(op::carry::NEW, wide)
                }

                #[cfg_attr(not(debug_assertions), inline(always))]
                fn __lower_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<$gradient, L>) -> Wide<Self, L> {
                    on.op1(op::carry::NEW, wide)
                }
            )?

            #[inline(always)]
            fn __plus(a: Self, b: Self) -> Self {
                a $plus b
            }

            #[inline(always)]
            fn __equals(a: &Self, b: &Self) -> bool {
                a == b
            }

            fn __structure() -> Structure {
                Structure::Scalar(Self::TYPE)
            }

            fn __flatten(value: &Self, into: &mut Vec<Scalar>) {
                into.push(Scalar::new(*value));
            }

            fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self {
                from.next().expect("a launch gives one scalar for each that it recorded").get()
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __split<L: Lanes>(_: L, wide: Wide<Self, Twice<L>>) -> [Wide<Self, L>; 2] {
                lanes::split(wide)
            }
        }
    )*};
}

elements!(+ f16 => f32, bf16 => f32, f32, f64);
elements!(| i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, bool as u8);

/// Calls `$each!` with the fields of every tuple that is a [`Value`]. A method's values are one such tuple.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 M 11 N 12 O 13 P 14 Q 15 R 16 S 17 U 18 V 19);
    };
    ($each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    ($each:ident [$($done:tt)*] $type:ident $field:tt $($rest:tt)*) => {
        $each!($($done)*);
        for_tuples!($each [$($done)* $type $field] $($rest)*);
    };
}
pub(crate) use for_tuples;

macro_rules! tuple {
    ($($type:ident $field:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($type: Value),*> NotArray for ($($type,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "`()` has no fields")]
        #[diagnostic::do_not_recommend]
        // SAFETY: each field is a `Value`.
        unsafe impl<$($type: Value),*> Value for ($($type,)*) {
            type __Fields = ($(Field<$type>,)*);
            const __FIELDS: Self::__Fields = ($(Field($field, offset_of!(Self, $field), PhantomData),)*);
            type __Number = u8;
            type __Gradient = ($($type::__Gradient,)*);
            const __WIDENS: bool = false $(|| $type::__WIDENS)*;

            #[inline(always)]
            fn __lift(value: Self) -> Self::__Gradient {
                ($($type::__lift(value.$field),)*)
            }

            #[inline(always)]
            fn __lower(gradient: Self::__Gradient) -> Self {
                ($($type::__lower(gradient.$field),)*)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __lift_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<Self, L>) -> Wide<Self::__Gradient, L> {
                Wide(($($type::__lift_lanes(on, wide.0.$field),)*))
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __lower_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<Self::__Gradient, L>) -> Wide<Self, L> {
                Wide(($($type::__lower_lanes(on, wide.0.$field),)*))
            }

            #[inline(always)]
            fn __plus(a: Self, b: Self) -> Self {
                ($($type::__plus(a.$field, b.$field),)*)
            }

            #[inline(always)]
            fn __equals(a: &Self, b: &Self) -> bool {
                true $(& $type::__equals(&a.$field, &b.$field))*
            }

            fn __structure() -> Structure {
                Structure::Fields(vec![$($type::__structure()),*])
            }

            fn __flatten(value: &Self, into: &mut Vec<Scalar>) {
                $($type::__flatten(&value.$field, into);)*
            }

            fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self {
                ($($type::__unflatten(from),)*)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn __split<L: Lanes>(l: L, wide: Wide<Self, Twice<L>>) -> [Wide<Self, L>; 2] {
                let halves = ($($type::__split(l, wide.0.$field),)*);
                [Wide(($(halves.$field[0],)*)), Wide(($(halves.$field[1],)*))]
            }
        }
    };
}

for_tuples!(tuple);

#[diagnostic::do_not_recommend]
// SAFETY: each element is a `Value`.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    type __Fields = ();
    const __FIELDS: () = ();
    type __Number = u8;
    type __Gradient = [T::__Gradient; N];
    const __WIDENS: bool = T::__WIDENS;

    #[inline(always)]
    fn __lift(value: Self) -> Self::__Gradient {
        value.map(T::__lift)
    }

    #[inline(always)]
    fn __lower(gradient: Self::__Gradient) -> Self {
        gradient.map(T::__lower)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lift_lanes<L: Lanes>(on: Vector<'_, L>, wide: Wide<Self, L>) -> Wide<Self::__Gradient, L> {
        let mut lifted: Wide<Self::__Gradient, L> = on.splat(zeroed());
        for i in 0..N {
            lifted.0[i] = T::__lift_lanes(on, wide.0[i]);
        }
        lifted
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __lower_lanes<L: Lanes>(
        on: Vector<'_, L>,
        wide: Wide<Self::__Gradient, L>,
    ) -> Wide<Self, L> {
        let mut lowered: Wide<Self, L> = on.splat(zeroed());
        for i in 0..N {
            lowered.0[i] = T::__lower_lanes(on, wide.0[i]);
        }
        lowered
    }

    #[inline(always)]
    fn __plus(mut a: Self, b: Self) -> Self {
        a.iter_mut().zip(&b).for_each(|(a, b)| *a = T::__plus(*a, *b));
        a
    }

    #[inline(always)]
    fn __equals(a: &Self, b: &Self) -> bool {
        a.iter().zip(b).all(|(a, b)| T::__equals(a, b))
    }

    fn __structure() -> Structure {
        Structure::Array(Box::new(T::__structure()), N)
    }

    fn __flatten(value: &Self, into: &mut Vec<Scalar>) {
        value.iter().for_each(|element| T::__flatten(element, into));
    }

    fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self {
        std::array::from_fn(|_| T::__unflatten(from))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn __split<L: Lanes>(l: L, wide: Wide<Self, Twice<L>>) -> [Wide<Self, L>; 2] {
        let [mut low, mut high] = [Self::__splat(l, zeroed()); 2];
        for i in 0..N {
            [low.0[i], high.0[i]] = T::__split(l, wide.0[i]);
        }
        [low, high]
    }
}
