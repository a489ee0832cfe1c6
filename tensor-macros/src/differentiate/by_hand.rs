//! The derivatives of a helper for which the user has written one or both.
//!
//! Each is linear in the derivatives that it is given, so the backward of either is the other.

use super::draft::{Draft, Writes};
use crate::ir::{Argument, Block, Callee, Expr, Function, Kind, Mode, Var, helpers};
use crate::signature::Grad;

/// Gives the body, the result and the inputs.
pub fn write(
    d: &mut Draft<'_>,
    function: &Function,
    grad: &Grad,
    mode: Mode,
) -> (Block, Var, Vec<Var>) {
    let [tangent, backward] = grad
        .by_hand
        .each_ref()
        .map(|path| function.helpers.iter().position(|it| Some(it) == path.as_ref()));
    let (values, last, count) =
        (&function.inputs[..], d.b.fresh(Kind::Unknown), function.inputs.len());
    let transposed = |given: Option<usize>| {
        helpers::derived(given.expect("one is given"), Mode::Backward, function.helpers.len())
    };
    d.b.span = syn::spanned::Spanned::span(&grad.first_by_hand());
    let (body, result) = d.inner(|d| match mode {
        Mode::Tangent => {
            d.b.extend(function.body.clone());
            let (result, directions): (_, Vec<_>) =
                (function.result, (0..count).map(|at| d.field(last, &[at])).collect());
            let change = if let Some(own) = tangent {
                let directions =
                    directions.iter().zip(values).map(|(it, value)| lowered(d, *it, *value));
                let arguments = [values, &directions.collect::<Vec<_>>()].concat();
                let change = call(d, own, arguments);
                d.pack(change)
            } else {
                let of_result = if count == 1 { directions[0] } else { last };
                let before = pull_back(d, transposed(backward), values, &[result], of_result);
                d.field(before, &[count])
            };
            d.tuple(vec![result, change, last])
        }
        Mode::Backward => {
            let [of_result, after, result] = [0, 1, 2].map(|at| d.field(last, &[at]));
            let own = if let Some(own) = backward {
                let of_result = lowered(d, of_result, result);
                let given = call(d, own, [values, &[of_result]].concat());
                let given = d.pack(given);
                if count == 1 { d.tuple(vec![given]) } else { given }
            } else {
                let before = pull_back(d, transposed(tangent), values, values, of_result);
                let parts = (count..2 * count).map(|at| d.field(before, &[at])).collect();
                d.tuple(parts)
            };
            let parts = vec![d.plus(after, own), d.tuple(Vec::new())];
            d.tuple(parts)
        }
    });
    (body, result, [values, &[last]].concat())
}

/// What the user wrote takes a derivative in the type of its `value`.
fn lowered(d: &mut Draft<'_>, derivative: Var, value: Var) -> Var {
    let witness = d.witness_of(value);
    d.carry_to(derivative, witness)
}

fn call(d: &mut Draft<'_>, helper: usize, values: Vec<Var>) -> Var {
    let arguments = values.into_iter().map(Argument::Value).collect();
    d.define(false, Expr::Call { callee: Callee::Helper(helper), generics: Vec::new(), arguments })
}

/// The cotangents of all that a helper takes: `values`, and then zeros like `linear`.
fn pull_back(
    d: &mut Draft<'_>,
    backward: usize,
    values: &[Var],
    linear: &[Var],
    of_result: Var,
) -> Var {
    let zeros = values.iter().chain(linear).map(|it| {
        let witness = d.witness_of(*it);
        d.blank(witness)
    });
    let zeros: Vec<_> = zeros.collect();
    let after = d.tuple(zeros.clone());
    let after = d.pack(after);
    let result = d.define(false, Expr::Blank);
    let last = d.tuple(vec![of_result, after, result]);
    let given = call(d, backward, [values, &zeros[values.len()..], &[last]].concat());
    d.field(given, &[0])
}
