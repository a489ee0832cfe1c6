//! Tests, in the reference form, that the operator of a reduction or a scan has the laws on which
//! the other forms rely.

use half::{bf16, f16};

use super::Context;
use crate::Value;
use crate::element::{ElementType, Scalar};
use crate::fault::{Problem, Site};

impl Context {
    /// `total` is `earlier` combined with `previous`, and `value` comes next.
    pub fn test_laws<T: Value>(
        &self,
        identity: T,
        [earlier, previous, total, value]: [T; 4],
        commutes: bool,
        combine: impl Fn(&Self, (T, T)) -> Option<T>,
        site: &'static Site,
    ) -> Option<()> {
        // A helper that ordinary Rust calls runs this form too, and should not pay for the tests.
        if !crate::scoped::is_in_reference() {
            return Some(());
        }
        let op = |a, b| combine(self, (a, b));
        let (expected, operands) =
            (scalars(&[op(total, value)?]), scalars(&[earlier, previous, total, value]));
        let holds = |other: T| agree(&expected, &scalars(&[other]), &operands);
        let is_lawful = holds(op(earlier, op(previous, value)?)?)
            && holds(op(total, op(identity, value)?)?)
            && (!commutes || holds(op(value, total)?));
        if !is_lawful {
            self.fail(Problem::Assertion, site);
        }
        is_lawful.then_some(())
    }
}

fn scalars<T: Value>(values: &[T]) -> Vec<Scalar> {
    let mut all = Vec::new();
    values.iter().for_each(|value| T::__flatten(value, &mut all));
    all
}

/// Whether rounding could explain every difference. Where floats differ at all, so may the integers
/// that they have chosen. A NaN is outside the laws, and so is an overflow.
fn agree(a: &[Scalar], b: &[Scalar], operands: &[Scalar]) -> bool {
    let floats = || [a, b, operands].into_iter().flatten().filter_map(|it| Some(float(*it)?.0));
    if a == b || floats().any(f64::is_nan) {
        return true;
    }
    let scale = floats().filter(|it| it.is_finite()).fold(0.0, |most, it| it.abs().max(most));
    let pairs = a.iter().zip(b).filter(|(a, b)| a != b);
    let mut rounded = pairs.filter_map(|(a, b)| float(*a).zip(float(*b))).peekable();
    rounded.peek().is_some()
        && rounded.all(|((a, tolerance), (b, _))| {
            !(a - b).is_finite() || (a - b).abs() <= tolerance * scale
        })
}

/// Its value, and a relative error of about half of its digits.
fn float(scalar: Scalar) -> Option<(f64, f64)> {
    Some(match scalar.ty {
        ElementType::F16 => (scalar.get::<f16>().into(), 0.03),
        ElementType::Bf16 => (scalar.get::<bf16>().into(), 0.1),
        ElementType::F32 => (scalar.get::<f32>().into(), 1e-3),
        ElementType::F64 => (scalar.get(), 1e-6),
        _ => return None,
    })
}
