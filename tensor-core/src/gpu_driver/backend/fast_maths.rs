//! Keeps NaN and the infinities of `f32` under Metal's compiler, which assumes that there are none.
//!
//! The hardware itself follows IEEE 754. So every operand is hidden, constants too, in the way that
//! [`floats`](super::floats) describes, and tests for NaN look at bits.

use cubecl::ir::{Scope, Variable};

use super::translate::{apply, word};
use crate::element::ElementType::{self, Bool, F32, U32};
use crate::program::Primitive::{self, Add, And, BitCast, Le, Select, Xor};

const SIGN: usize = 1 << 31;

#[derive(Clone, Copy)]
pub struct FastMaths {
    /// A `u32` that each launch passes.
    pub zero: Variable,
}

impl FastMaths {
    pub fn constant(self, scope: &mut Scope, bits: u32) -> Variable {
        let bits = apply(scope, Add, U32, &[word(bits as usize), self.zero]);
        apply(scope, BitCast, F32, &[bits])
    }

    /// An operation whose inputs are `f32`s. `has_constant` says whether one of them is.
    pub fn apply(
        self,
        scope: &mut Scope,
        op: Primitive,
        ty: ElementType,
        inputs: &[Variable],
        has_constant: bool,
    ) -> Variable {
        use Primitive as P;
        let a = inputs[0];
        match op {
            P::Copy => apply(scope, op, ty, inputs),
            P::BitCast => {
                let bits = self.bits(scope, a);
                if ty == U32 { bits } else { apply(scope, P::Cast, ty, &[bits]) }
            }
            P::Neg | P::Abs => {
                let (op, mask) = if op == P::Neg { (Xor, SIGN) } else { (And, SIGN - 1) };
                let bits = self.bits(scope, a);
                let bits = apply(scope, op, U32, &[bits, word(mask)]);
                apply(scope, BitCast, F32, &[bits])
            }
            P::Eq | P::Lt | P::Le => self.compare(scope, op, a, inputs[1]),
            P::Min | P::Max => {
                let (b, is_less) = (inputs[1], self.compare(scope, P::Lt, a, inputs[1]));
                let [yes, no] = if op == P::Min { [a, b] } else { [b, a] };
                apply(scope, Select, F32, &[is_less, yes, no])
            }
            // The running sums of a product may be regrouped, and hiding each would double its cost.
            P::MulAdd if !has_constant => {
                let [a, b] = [a, inputs[1]].map(|factor| self.hide(scope, factor));
                apply(scope, op, ty, &[a, b, inputs[2]])
            }
            _ => {
                let mut hidden: Vec<_> = inputs.iter().map(|&it| self.hide(scope, it)).collect();
                // Or else `x - x` and `x / x` would be known.
                if matches!(op, P::Sub | P::Div) {
                    hidden[1] = self.hide(scope, hidden[1]);
                }
                apply(scope, op, ty, &hidden)
            }
        }
    }

    fn bits(self, scope: &mut Scope, value: Variable) -> Variable {
        let bits = apply(scope, BitCast, U32, &[value]);
        apply(scope, Add, U32, &[bits, self.zero])
    }

    fn hide(self, scope: &mut Scope, value: Variable) -> Variable {
        let bits = self.bits(scope, value);
        apply(scope, BitCast, F32, &[bits])
    }

    /// The compiler may invert a comparison, which changes its answer only for NaN.
    fn compare(self, scope: &mut Scope, op: Primitive, a: Variable, b: Variable) -> Variable {
        let hidden = [a, b].map(|it| self.hide(scope, it));
        let mut holds = apply(scope, op, Bool, &hidden);
        for value in [a, b] {
            let bits = self.bits(scope, value);
            let magnitude = apply(scope, And, U32, &[bits, word(SIGN - 1)]);
            let infinity = word(f32::INFINITY.to_bits() as usize);
            let is_number = apply(scope, Le, Bool, &[magnitude, infinity]);
            holds = apply(scope, And, Bool, &[holds, is_number]);
        }
        holds
    }
}
