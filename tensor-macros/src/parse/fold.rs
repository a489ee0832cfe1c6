//! Recognises a fold that is given where an associative operator is needed.
//!
//! It sees `op(a, f(b))` and `a - b` in straight arithmetic. The reference form tests the rest.

use std::collections::HashMap;

use crate::ir::{Action, Expr, Lambda, Op, Var};

/// How a value depends on the two operands, if it does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// This operand alone, and whether it has been changed by more than a term of the outer operation.
    One {
        operand: usize,
        is_changed: bool,
    },
    Both,
}

pub fn is_fold(combine: &Lambda) -> bool {
    let mut operations = HashMap::new();
    for statement in &combine.body {
        match &statement.action {
            Action::Let { var, value: Expr::Op { op, operands, .. } } => {
                operations.insert(*var, (*op, &operands[..]));
            }
            Action::Let { value: Expr::Constant(_), .. }
            | Action::Ascribe { .. }
            | Action::SameType { .. } => {}
            _ => return false,
        }
    }
    let Some(&(outer, &[left, right])) = operations.get(&combine.result) else { return false };
    let plain = |operand| Use::One { operand, is_changed: false };
    let mut uses: HashMap<Var, Use> =
        combine.parameters.iter().copied().zip([0, 1].map(plain)).collect();
    for statement in &combine.body {
        if let Action::Let { var, value: Expr::Op { op, operands, .. } } = &statement.action {
            let parts = operands.iter().filter_map(|it| uses.get(it).copied());
            if let Some(used) = parts.reduce(joined) {
                uses.insert(*var, if may_regroup(outer, *op) { used } else { joined(used, used) });
            }
        }
    }
    let is_associative = matches!(
        outer.unwrapped(),
        Op::Add | Op::SaturatingAdd | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor
    );
    match [left, right].map(|var| uses.get(&var).copied()) {
        [
            Some(Use::One { operand: a, is_changed: first }),
            Some(Use::One { operand: b, is_changed: second }),
        ] if a != b => {
            let is_uneven = first != second && is_associative;
            is_uneven || (outer == Op::Sub && [left, right] == combine.parameters[..])
        }
        _ => false,
    }
}

fn joined(a: Use, b: Use) -> Use {
    match (a, b) {
        (Use::One { operand, .. }, Use::One { operand: other, .. }) if operand == other => {
            Use::One { operand, is_changed: true }
        }
        _ => Use::Both,
    }
}

/// Whether `outer(a, inner(b, constant))` can be associative, as `a + (b - 1)` is.
fn may_regroup(outer: Op, inner: Op) -> bool {
    let kin: &[Op] = match outer.unwrapped() {
        Op::Add => &[Op::Add, Op::Sub],
        Op::Mul => &[Op::Mul, Op::Div, Op::Neg, Op::Shl],
        Op::Xor => &[Op::Not],
        Op::Min | Op::Max => &[Op::Min, Op::Max, Op::Clamp],
        Op::And | Op::Or => &[Op::And, Op::Or],
        _ => &[],
    };
    [outer, Op::Cast, Op::Widen].contains(&inner) || kin.contains(&inner.unwrapped())
}
