//! `u128`, as far as it is needed to write the whole product of two `u64`.

use quote::ToTokens;
use syn::Expr as Source;

use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Kind, Op, Var};
use crate::source::ungrouped;

pub const ONLY_PRODUCTS: &str = "the widest integers in a kernel are `i64` and `u64`; a `u128` can only be \
                                 a product, as in `((a as u128 * b as u128) >> 64) as u64`";

impl Parser<'_> {
    pub(super) fn as_u128(&mut self, operand: &Source) -> Parsed<Val> {
        let low = match ungrouped(operand) {
            Source::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) => {
                match int.base10_parse::<u64>() {
                    Ok(value) => self.b.constant(Kind::Wrapping, quote::quote!(#value)),
                    Err(_) => return self.error(int, ONLY_PRODUCTS),
                }
            }
            other => {
                let value = self.eval_data(other)?;
                self.operate(Op::ZeroExtend, &[value])
            }
        };
        Ok(Val::U128 { low, high: None })
    }

    pub(super) fn u128_operator(
        &mut self,
        (low, high): (Var, Option<Var>),
        op: Op,
        binary: &syn::ExprBinary,
    ) -> Parsed<Val> {
        let right = match ungrouped(&binary.right) {
            literal @ Source::Lit(_) if op == Op::Mul => self.as_u128(literal)?,
            other => self.eval(other)?,
        };
        match (op, high, right) {
            (Op::Mul, None, Val::U128 { low: other, high: None }) => {
                let [low, high] =
                    [Op::WrappingMul, Op::MulHigh].map(|op| self.operate(op, &[low, other]));
                Ok(Val::U128 { low, high: Some(high) })
            }
            (Op::Shr, Some(high), Val::Data(by)) if self.b.variables[by].literal == Some(64) => {
                Ok(Val::U128 { low: high, high: None })
            }
            _ => self.error(binary.op.to_token_stream(), ONLY_PRODUCTS),
        }
    }
}
