//! What a call did, and how that differs from what it should have.

use tensor_core::f16;

use crate::types::{Apply, Cell};

/// For the maths functions on a GPU. It is relative, except near zero.
const GPU_TOLERANCE: f32 = 1e-5;

pub enum Outcome {
    /// Each output by its name, with the elements round it.
    Values(Vec<(&'static str, Values)>),
    /// One that the source asks for. It left all that is round the outputs alone.
    Fault,
    Failure(String),
}

pub enum Values {
    Exact(Vec<u32>),
    /// Results of maths functions.
    Real(Vec<f32>),
}

impl From<Vec<u32>> for Values {
    fn from(values: Vec<u32>) -> Self {
        Self::Exact(values)
    }
}

impl From<Vec<f16>> for Values {
    fn from(values: Vec<f16>) -> Self {
        Self::Exact(values.into_iter().map(|it| it.to_bits().into()).collect())
    }
}

impl From<Vec<Cell>> for Values {
    fn from(cells: Vec<Cell>) -> Self {
        Self::Exact(
            cells.iter().flat_map(|it| [it.small.into(), it.count, it.step.apply(1)]).collect(),
        )
    }
}

impl From<Vec<f32>> for Values {
    fn from(values: Vec<f32>) -> Self {
        Self::Real(values)
    }
}

impl Outcome {
    /// How it differs from that of the reference form, if it does.
    pub fn difference(&self, reference: &Self, is_on_gpu: bool) -> Option<String> {
        match (self, reference) {
            (_, Self::Failure(why)) => Some(format!("the reference form failed: {why}")),
            (Self::Failure(why), _) => Some(why.clone()),
            (Self::Fault, Self::Fault) => None,
            (Self::Fault, _) => Some("it faults, and the reference form does not".into()),
            (_, Self::Fault) => Some("only the reference form faults".into()),
            (Self::Values(actual), Self::Values(expected)) => {
                actual.iter().zip(expected).find_map(|((name, actual), (_, expected))| {
                    Some(format!("in `{name}`, {}", actual.difference(expected, is_on_gpu)?))
                })
            }
        }
    }
}

impl Values {
    fn difference(&self, expected: &Self, is_on_gpu: bool) -> Option<String> {
        match (self, expected) {
            (Self::Exact(actual), Self::Exact(expected)) if actual == expected => None,
            (Self::Exact(actual), Self::Exact(expected)) => {
                first_difference(actual, expected, |a, b| a == b)
            }
            (Self::Real(actual), Self::Real(expected)) => {
                first_difference(actual, expected, |a, b| {
                    let is_near = is_on_gpu && (a - b).abs() <= GPU_TOLERANCE * b.abs().max(0.1);
                    a == b || is_near || (a.is_nan() && b.is_nan())
                })
            }
            _ => unreachable!("an output has one type"),
        }
    }
}

fn first_difference<T: Copy + ToString>(
    actual: &[T],
    expected: &[T],
    agree: impl Fn(T, T) -> bool,
) -> Option<String> {
    let at = (0..actual.len()).find(|&at| !agree(actual[at], expected[at]))?;
    let [found, wanted] = [actual[at], expected[at]].map(|it| it.to_string());
    Some(format!("element {at} of {} is {found}, not {wanted}", actual.len()))
}
