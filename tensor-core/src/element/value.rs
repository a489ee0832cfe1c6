//! The types that a kernel can hold in a variable.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::{Element, ElementType, Scalar};
use crate::cpu::lanes::{self, Lanes, Twice, Wide, Widen};

/// A type that a kernel can take, return or hold in a variable: an [`Element`], or a tuple, an
/// array or a `#[derive(Value)]` struct of such types.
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
/// Only the derive macro may implement it. Kernels rely on its hidden items, and on all-zero bytes
/// being a valid value.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold `{Self}`",
    label = "expected a number, a `bool`, or a tuple, an array or a struct of them",
    note = "a struct needs `#[derive(Clone, Copy, Value)]`"
)]
pub unsafe trait Value: Widen + Send + Sync {
    /// A [`Field`] under each field's own name.
    #[doc(hidden)]
    type __Fields;
    #[doc(hidden)]
    const __FIELDS: Self::__Fields;

    #[doc(hidden)]
    fn __structure() -> Structure;
    #[doc(hidden)]
    fn __flatten(value: &Self, into: &mut Vec<Scalar>);
    #[doc(hidden)]
    fn __unflatten(from: &mut std::vec::IntoIter<Scalar>) -> Self;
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

/// The position and the type of a field.
pub struct Field<T>(pub usize, pub PhantomData<T>);

#[inline(always)]
pub fn zeroed<T: Value>() -> T {
    // SAFETY: `Value` promises that this is valid.
    unsafe { std::mem::zeroed() }
}

macro_rules! elements {
    ($($type:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        // SAFETY: zero is a valid number and a valid `bool`.
        unsafe impl Value for $type {
            type __Fields = ();
            const __FIELDS: () = ();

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

elements!(f16 bf16 f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize bool);

/// Calls `$each!` with the fields of every tuple that is a [`Value`].
macro_rules! for_tuples {
    ($each:ident) => {
        $each!();
        $each!(A 0);
        $each!(A 0 B 1);
        $each!(A 0 B 1 C 2);
        $each!(A 0 B 1 C 2 D 3);
        $each!(A 0 B 1 C 2 D 3 E 4);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10);
        $each!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 M 11);
    };
}
pub(crate) use for_tuples;

macro_rules! tuple {
    ($($type:ident $field:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "`()` has no fields")]
        #[diagnostic::do_not_recommend]
        // SAFETY: each field is a `Value`.
        unsafe impl<$($type: Value),*> Value for ($($type,)*) {
            type __Fields = ($(Field<$type>,)*);
            const __FIELDS: Self::__Fields = ($(Field($field, PhantomData),)*);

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
