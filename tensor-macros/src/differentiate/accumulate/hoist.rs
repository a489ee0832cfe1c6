//! Computes before a `par` the indices that are the same in all its iterations.

use std::collections::HashMap;

use super::super::forms::Form;
use super::Accumulator;
use super::sites::Loop;
use crate::ir::{Action, Axis, Dispatch, Expr, Kind, Op, Part, Safety, Var};

/// What has been computed before the loop, by its name inside.
pub type Hoisted = HashMap<Var, Var>;

impl Accumulator<'_, '_> {
    /// Whether it is the same in every iteration, and `hoisted` can give it.
    pub(super) fn is_fixed(&self, whole: &Loop<'_>, var: Var) -> bool {
        let variables = &*self.d.b.variables;
        if variables[var].constant_index().is_some() {
            return true;
        }
        if !whole.defined.contains(&var) {
            return !variables[var].mutable
                || !crate::ir::assigned_variables(whole.body).contains(&var);
        }
        let are_fixed =
            |value: &Expr| value.operands().into_iter().all(|it| self.is_fixed(whole, it));
        match self.definitions.value(var) {
            Some(Expr::Extent { .. }) => true,
            Some(value @ Expr::Read(place)) => {
                place.indices().all(|it| variables[it].literal.is_some()) && are_fixed(value)
            }
            Some(value @ (Expr::Len(_) | Expr::Array(_) | Expr::Tuple(_))) => are_fixed(value),
            Some(value @ Expr::Op { op, operands, dispatch: Dispatch::Number, .. }) => {
                let kind = variables[operands[0]].kind;
                kind.is_index()
                    && (!op.can_fault(kind) || (kind == Kind::Usize && total(*op).is_some()))
                    && are_fixed(value)
            }
            _ => false,
        }
    }

    /// Where the loop would fault in computing it, this gives some harmless value.
    pub(super) fn hoisted(&mut self, whole: &Loop<'_>, hoisted: &mut Hoisted, var: Var) -> Var {
        if let Some(known) = hoisted.get(&var) {
            return *known;
        }
        let variable = self.d.b.variables[var].clone();
        let own = if let Some(tokens) = variable.constant_index() {
            let own = self.d.b.variables.add_like(var);
            self.d.b.push(Action::Let { var: own, value: Expr::Constant(tokens.clone()) });
            own
        } else if !whole.defined.contains(&var) {
            if variable.mutable { self.d.read(var) } else { var }
        } else {
            let value = self.definitions.value(var).expect("it is fixed").clone();
            let mut action = Action::Let { var: self.d.b.variables.add_like(var), value };
            let mut own = var;
            action.parts_mut(&mut |part| match part {
                Part::Use(operand) => *operand = self.hoisted(whole, hoisted, *operand),
                Part::Define(it) => own = *it,
                _ => {}
            });
            if let Action::Let { value: Expr::Op { op, operands, safety, .. }, .. } = &mut action
                && let Some(instead) = total(*op).filter(|_| variable.kind == Kind::Usize)
            {
                if op.is_division() {
                    let one = self.d.b.index(1);
                    (operands[1], *safety) =
                        (self.d.b.op(Op::Max, &[operands[1], one]), Safety::Proved);
                }
                *op = instead;
            }
            self.d.b.push(action);
            own
        };
        hoisted.insert(var, own);
        own
    }

    pub(super) fn has_fixed_ends(&self, whole: &Loop<'_>, axis: &Axis) -> bool {
        self.d.b.variables[axis.counter].kind.is_index()
            && self.is_fixed(whole, axis.start)
            && self.is_fixed(whole, axis.end)
    }

    /// `form` modulo 2^64, where `name` gives each of its values.
    pub(super) fn computed(&mut self, form: &Form, name: &dyn Fn(Var) -> Var) -> Var {
        let (b, mut sum) = (&mut self.d.b, None);
        let mut terms: Vec<_> = form.0.iter().collect();
        terms.sort_by_key(|(product, factor)| (**factor < 0, product.is_empty()));
        for (product, factor) in terms {
            let is_implicit = factor.abs() == 1 && !product.is_empty();
            let mut term = (!is_implicit).then(|| b.index(factor.unsigned_abs() as usize));
            for atom in product {
                let atom = name(*atom);
                let atom = if b.variables[atom].kind == Kind::Usize {
                    atom
                } else {
                    b.op(Op::Signed, &[atom])
                };
                term = Some(term.map_or(atom, |term| b.op(Op::WrappingMul, &[term, atom])));
            }
            let term = term.expect("it has a factor");
            sum = Some(match sum {
                None if *factor > 0 => term,
                _ => {
                    let so_far = sum.unwrap_or_else(|| b.index(0));
                    b.op(
                        if *factor > 0 { Op::WrappingAdd } else { Op::WrappingSub },
                        &[so_far, term],
                    )
                }
            });
        }
        sum.unwrap_or_else(|| b.index(0))
    }
}

/// An operation on `usize` that gives the same wherever `op` does not fault.
fn total(op: Op) -> Option<Op> {
    match op {
        Op::Add => Some(Op::SaturatingAdd),
        Op::Sub => Some(Op::SaturatingSub),
        Op::Mul => Some(Op::SaturatingMul),
        Op::Div | Op::Rem | Op::DivCeil => Some(op),
        _ => None,
    }
}
