//! The chain rule for the numbers' own operations. The run time's `slopes` has the formulas.

use quote::format_ident;

use super::draft::Draft;
use crate::ir::{Dispatch, Expr, Op, Safety, Typing, Var};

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
}

impl Draft<'_> {
    /// `derivative` times the slope of the result along one operand, as the derivative of `of`, which
    /// is the source's name for that operand or for the result.
    pub fn scaled(
        &mut self,
        Applied { op, operands, result }: &Applied<'_>,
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
                return self.apply(Mul, &[derivative, other]);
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
