//! The exception for each mistake. Its message starts with the function and names the argument.

use std::fmt::Display;

use pyo3::exceptions::{
    PyArithmeticError, PyAssertionError, PyIndexError, PyMemoryError, PyNotImplementedError,
    PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, intern};
use tensor_core::{Error, ErrorKind};

/// A parameter of a function.
#[derive(Clone, Copy)]
pub struct Subject {
    pub function: &'static str,
    pub name: &'static str,
}

impl Subject {
    #[cold]
    pub fn error<E: PyTypeInfo>(self, predicate: impl Display) -> PyErr {
        PyErr::new::<E, _>(format!("{}(): `{}` {predicate}", self.function, self.name))
    }

    #[cold]
    pub fn wrong_type(self, expected: impl Display, given: &Bound<'_, PyAny>) -> PyErr {
        let name = given.get_type().getattr(intern!(given.py(), "__name__"));
        let name = name.map_or_else(|_| "something else".into(), |it| it.to_string());
        self.error::<PyTypeError>(format_args!("must be {expected}, but is {name}"))
    }
}

#[cold]
pub fn raised(error: &Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Shape | ErrorKind::ReadOnly | ErrorKind::Race => PyValueError::new_err(message),
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::OutOfBounds => PyIndexError::new_err(message),
        ErrorKind::Arithmetic => PyArithmeticError::new_err(message),
        ErrorKind::Assertion => PyAssertionError::new_err(message),
        ErrorKind::Limit => PyMemoryError::new_err(message),
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// As in "1, 2 or 3", without repeats.
pub fn alternatives(all: impl Iterator<Item = impl ToString>) -> String {
    let mut distinct = Vec::new();
    for each in all.map(|it| it.to_string()) {
        if !distinct.contains(&each) {
            distinct.push(each);
        }
    }
    let last = distinct.pop().unwrap_or_default();
    if distinct.is_empty() { last } else { format!("{} or {last}", distinct.join(", ")) }
}
