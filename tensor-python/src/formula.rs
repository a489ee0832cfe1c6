//! An extent of an output, in terms of the arguments.
#![allow(missing_docs, reason = "only generated code uses it")]

use std::panic;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::Slot;
use crate::values::Number;

pub enum Formula {
    Constant(usize),
    /// A parameter's position, and an axis.
    Extent(usize, usize),
    /// A parameter's position, and one in it if it is a sequence.
    Value(usize, Option<usize>),
    Apply(Op, Box<[Formula; 2]>),
    /// Any other Rust, which needs its operands as numbers.
    Computed(fn(&[usize]) -> usize, Vec<Formula>),
}

#[derive(Clone, Copy)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
}

impl Formula {
    /// `None` if a step is negative, overflows or divides by zero.
    pub(crate) fn evaluate(&self, slots: &[Slot]) -> Option<usize> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Extent(parameter, axis) => slots[*parameter].array()?.shape().get(*axis).copied(),
            Self::Value(parameter, at) => {
                let Slot::Value(numbers) = &slots[*parameter] else { return None };
                match *numbers.get(at.unwrap_or(0))? {
                    Number::Integer(value) => value.try_into().ok(),
                    Number::Bool(value) => Some(value.into()),
                    Number::Float(value) => Some(value as usize),
                }
            }
            Self::Apply(op, operands) => {
                let (a, b) = (operands[0].evaluate(slots)?, operands[1].evaluate(slots)?);
                match op {
                    Op::Add => a.checked_add(b),
                    Op::Sub => a.checked_sub(b),
                    Op::Mul => a.checked_mul(b),
                    Op::Div => a.checked_div(b),
                    Op::Rem => a.checked_rem(b),
                    Op::Min => Some(a.min(b)),
                    Op::Max => Some(a.max(b)),
                }
            }
            Self::Computed(compute, operands) => {
                let operands: Option<Vec<_>> =
                    operands.iter().map(|it| it.evaluate(slots)).collect();
                operands.and_then(|it| panic::catch_unwind(|| compute(&it)).ok())
            }
        }
    }

    /// The same on PyTorch's fake tensors, whose extents may be symbols.
    pub(crate) fn symbolic<'py>(&self, given: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = given.py();
        let torch = |name, operands| py.import("torch")?.call_method1(name, operands);
        match self {
            Self::Constant(value) => value.into_bound_py_any(py),
            Self::Extent(parameter, axis) => {
                given.get_item(*parameter)?.getattr("shape")?.get_item(axis)
            }
            Self::Value(parameter, at) => {
                let whole = given.get_item(*parameter)?;
                let value = at.map_or_else(|| Ok(whole.clone()), |at| whole.get_item(at))?;
                py.import("torch")?.call_method1("sym_int", (value,))
            }
            Self::Apply(op, operands) => {
                let (a, b) = (operands[0].symbolic(given)?, operands[1].symbolic(given)?);
                match op {
                    Op::Add => a.add(b),
                    Op::Sub => a.sub(b),
                    Op::Mul => a.mul(b),
                    Op::Div => a.floor_div(b),
                    Op::Rem => a.rem(b),
                    Op::Min => torch("sym_min", (a, b)),
                    Op::Max => torch("sym_max", (a, b)),
                }
            }
            Self::Computed(compute, operands) => {
                let operands = operands.iter().map(|it| it.symbolic(given)?.extract());
                let operands = operands.collect::<PyResult<Vec<usize>>>()?;
                let value = panic::catch_unwind(|| compute(&operands));
                value
                    .map_err(|_| PyValueError::new_err("a shape's formula failed"))?
                    .into_bound_py_any(py)
            }
        }
    }
}
