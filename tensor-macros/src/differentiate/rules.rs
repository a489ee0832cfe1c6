//! The chain rule for the numbers' own operations. The run time's `slopes` has the formulas.

use std::collections::HashSet;

use quote::format_ident;

use super::draft::Draft;
use crate::ir::{Action, Block, Dispatch, Expr, Op, Safety, Typing, Var, any_statement};

/// The run time's `FROM_RESULT`.
const FROM_RESULT: usize = 3;

pub fn has_slope(op: Op) -> bool {
    use Op::*;

    let of_floats = matches!(op.typing(), Typing::Floats | Typing::FirstFloat) && !is_step(op);
    of_floats
        || matches!(op, Add | Sub | Mul | Neg | Div | Rem | RemEuclid | Min | Max | NanMin | NanMax)
        || matches!(op, Abs | Clamp | Midpoint | Cast | Of | Widen | Term | Accumulate)
}

/// Whether it is constant on each side of its jumps.
pub fn is_step(op: Op) -> bool {
    use Op::*;

    op.typing() == Typing::OfFloat
        || matches!(op, Floor | Ceil | Round | RoundTiesEven | Trunc | Signum | DivEuclid)
}

/// One operation as the draft has it.
pub struct Applied<'a> {
    pub op: Op,
    pub operands: &'a [Var],
    pub result: Var,
    /// Whether a product must give nothing where its cotangent is zero. That is slower, and gets no tiles.
    pub may_be_unused: bool,
}

impl Draft<'_> {
    /// `derivative` times the slope of the result along one operand, as the derivative of `of`, which
    /// is the source's name for that operand or for the result.
    pub fn scaled(
        &mut self,
        Applied { op, operands, result, may_be_unused }: &Applied<'_>,
        position: usize,
        derivative: Var,
        of: Var,
    ) -> Var {
        use Op::*;

        let (position, operands) = match (op, position) {
            (Add, _) | (Sub, 0) | (MulAdd, 2) => return derivative,
            (Cast | Of | Widen | Term, _) => return self.raised(derivative, of),
            (Sub, _) | (Neg, _) => {
                let zero = self.zero(of);
                return self.apply(Sub, &[zero, derivative]);
            }
            (Mul | MulAdd, _) => {
                let other = self.lift(operands[1 - position]);
                return self.apply(if *may_be_unused { Chain } else { Mul }, &[derivative, other]);
            }
            // A slope keeps no value alive that it does not need.
            (Div, 0) => (0, vec![operands[1]; 2]),
            (Recip | Sqrt | Rsqrt | Cbrt | Exp | Exp2 | Tan | Tanh, _) => {
                (FROM_RESULT, vec![*result])
            }
            _ => (position, operands.to_vec()),
        };
        let (name, position) = (format_ident!("{}", op.name()), syn::Index::from(position));
        let is_cheap = !op.is_costly()
            || position.index as usize == FROM_RESULT
            || matches!(op, Ln | Ln1p | Log2 | Log10 | Atan | Atanh);
        let slope = Expr::Op {
            op: if is_cheap { Slope } else { CostlySlope },
            target: Some(syn::parse_quote!((__rt::op::#name, [(); #position]))),
            operands,
            safety: Safety::Unknown,
            dispatch: Dispatch::Number,
        };
        let slope = self.define(true, slope);
        self.apply(Chain, &[derivative, slope])
    }
}

/// Whether the result changes smoothly with this operand.
pub fn depends_on(op: Op, position: usize) -> bool {
    !matches!((op, position), (Op::Powi | Op::Copysign, 1))
}

/// The products whose results a choice may pass over: those of a helper, or of a loop's body that has a
/// branch, a selection or a call. The terms of a sum are never passed over singly.
pub fn passed_over(body: &Block, is_helper: bool) -> HashSet<Var> {
    fn chooses(block: &Block) -> bool {
        any_statement(block, |it| match it {
            Action::Let { value: Expr::Op { op, .. }, .. } => {
                matches!(op, Op::Min | Op::Max | Op::NanMin | Op::NanMax | Op::Clamp)
            }
            Action::Let { value: Expr::Call { .. }, .. } => true,
            other => matches!(other, Action::If { .. }),
        })
    }

    fn visit(block: &Block, has_choice: bool, found: &mut HashSet<Var>) {
        for statement in block {
            match &statement.action {
                Action::Let { var, value: Expr::Op { op: Op::Mul | Op::MulAdd, .. } } => {
                    found.extend(has_choice.then_some(*var))
                }
                Action::Let { value: Expr::Op { op: Op::Term, operands, .. }, .. } => {
                    found.remove(&operands[0]);
                }
                other => {
                    let is_branch = matches!(other, Action::If { .. } | Action::Labelled { .. });
                    for inner in other.blocks() {
                        visit(inner, if is_branch { has_choice } else { chooses(inner) }, found);
                    }
                }
            }
        }
    }

    let mut found = HashSet::new();
    visit(body, is_helper || chooses(body), &mut found);
    found
}
