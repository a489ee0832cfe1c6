//! The values that pass between Python and a kernel: numbers, sequences of them, and `None`.
#![allow(missing_docs, reason = "only generated code uses it")]

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use tensor_core::{Element, ElementType, bf16, f16};

use crate::description::Type;
use crate::dtype::{self, Kind};
use crate::errors::Subject;

#[derive(Clone, Copy)]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Single,
    Sequence,
    Optional,
}

#[diagnostic::on_unimplemented(
    message = "Python cannot pass or receive `{Self}`",
    note = "use numbers, `bool`s, and arrays, tuples and `Option`s of those; or remove `pub` from the kernel"
)]
pub trait Plain {
    const FORM: Form;
    fn elements() -> Vec<ElementType>;
    /// There is a number that fits each element, or none at all for `None`.
    fn from_numbers(numbers: &[Number]) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot return `{Self}` to Python",
    note = "return a number or a `bool`, or an array or a tuple of those; or remove `pub` from the kernel"
)]
pub trait Returned: Plain {
    fn into_numbers(self) -> Vec<Number>;
}

#[diagnostic::on_unimplemented(
    message = "Python cannot pass or receive `{Self}` inside an array, a tuple or an `Option`",
    note = "those hold numbers and `bool`s"
)]
pub trait Single: Element {
    fn from_number(number: Number) -> Self;
    fn into_number(self) -> Number;
}

macro_rules! singles {
    ($Variant:ident: $($type:ty = |$from:ident| $made:expr, $into:expr;)*) => {$(
        impl Single for $type {
            fn from_number(number: Number) -> Self {
                let Number::$Variant($from) = number else { unreachable!("it was read as this type") };
                $made
            }

            fn into_number(self) -> Number {
                let $from = self;
                Number::$Variant($into)
            }
        }

        impl Plain for $type {
            const FORM: Form = Form::Single;

            fn elements() -> Vec<ElementType> {
                vec![Self::TYPE]
            }

            fn from_numbers(numbers: &[Number]) -> Self {
                Self::from_number(numbers[0])
            }
        }

        impl Returned for $type {
            fn into_numbers(self) -> Vec<Number> {
                vec![self.into_number()]
            }
        }
    )*};
    ($($integer:ty)*) => { singles!(Integer: $($integer = |it| it as $integer, it as i128;)*); };
}

singles!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
singles!(Bool: bool = |it| it, it;);
singles! { Float:
    f16 = |it| f16::from_f64(it), it.into();
    bf16 = |it| bf16::from_f64(it), it.into();
    f32 = |it| it as f32, it.into();
    f64 = |it| it, it;
}

impl<T: Single> Plain for Option<T> {
    const FORM: Form = Form::Optional;

    fn elements() -> Vec<ElementType> {
        vec![T::TYPE]
    }

    fn from_numbers(numbers: &[Number]) -> Self {
        numbers.first().copied().map(T::from_number)
    }
}

impl<T: Single, const N: usize> Plain for [T; N] {
    const FORM: Form = Form::Sequence;

    fn elements() -> Vec<ElementType> {
        vec![T::TYPE; N]
    }

    fn from_numbers(numbers: &[Number]) -> Self {
        std::array::from_fn(|at| T::from_number(numbers[at]))
    }
}

impl<T: Single, const N: usize> Returned for [T; N] {
    fn into_numbers(self) -> Vec<Number> {
        self.map(T::into_number).into()
    }
}

macro_rules! tuples {
    ($(($($T:ident $at:tt)*))*) => {$(
        impl<$($T: Single),*> Plain for ($($T,)*) {
            const FORM: Form = Form::Sequence;

            fn elements() -> Vec<ElementType> {
                vec![$($T::TYPE),*]
            }

            #[allow(clippy::unused_unit)]
            fn from_numbers(_numbers: &[Number]) -> Self {
                ($($T::from_number(_numbers[$at]),)*)
            }
        }

        impl<$($T: Single),*> Returned for ($($T,)*) {
            fn into_numbers(self) -> Vec<Number> {
                vec![$(self.$at.into_number()),*]
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
}

impl Number {
    pub(crate) fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Bool(it) => it.into_bound_py_any(py),
            Self::Integer(it) => it.into_bound_py_any(py),
            Self::Float(it) => it.into_bound_py_any(py),
        }
    }
}

pub(crate) fn read(
    subject: Subject,
    given: &Bound<'_, PyAny>,
    Type { elements, .. }: &Type,
    form: Form,
) -> PyResult<Vec<Number>> {
    match form {
        Form::Optional if given.is_none() => Ok(Vec::new()),
        Form::Optional | Form::Single => Ok(vec![number(subject, given, elements[0])?]),
        Form::Sequence => {
            let wanted = elements.len();
            let expected = format_args!("a sequence of {wanted} numbers");
            let len = given.len().map_err(|_| subject.wrong_type(expected, given))?;
            if len != wanted {
                let problem = format_args!("must have {wanted} numbers, but has {len}");
                return Err(subject.error::<PyValueError>(problem));
            }
            let each = elements.iter().enumerate().map(|(at, ty)| {
                let item = given.get_item(at).map_err(|_| subject.wrong_type(expected, given))?;
                number(subject, &item, *ty)
            });
            each.collect()
        }
    }
}

fn number(subject: Subject, given: &Bound<'_, PyAny>, ty: ElementType) -> PyResult<Number> {
    let refuse = |expected, cause: PyErr| {
        if cause.is_instance_of::<PyOverflowError>(given.py()) {
            return subject.error::<PyOverflowError>(format_args!("is too large for `{ty}`"));
        }
        subject.wrong_type(expected, given)
    };
    match dtype::kind(ty) {
        Kind::Bool => given.extract().map(Number::Bool).map_err(|it| refuse("a bool", it)),
        Kind::Float => given.extract().map(Number::Float).map_err(|it| refuse("a number", it)),
        Kind::Integer { least, most } => {
            let value = given.extract::<i64>().map(i128::from).or_else(|_| given.extract());
            let value = value.map_err(|it| refuse("an integer", it))?;
            if !(least..=most).contains(&value) {
                let problem = format_args!("must be from {least} to {most}, but is {value}");
                return Err(subject.error::<PyOverflowError>(problem));
            }
            Ok(Number::Integer(value))
        }
    }
}
