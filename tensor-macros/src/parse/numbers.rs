//! The methods of numbers, however they are spelled.

use syn::parse_quote;

use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Dispatch, Guess, Kind, Op, Var};
use crate::signature::is_number_parameter;
use crate::source::first_type_argument;

impl Parser<'_> {
    /// `None` if no number has this method on such operands. `target` is the type that a conversion gives.
    pub(super) fn number_method(
        &mut self,
        name: &syn::Ident,
        target: Option<syn::Type>,
        operands: &[Val],
    ) -> Option<Parsed<Val>> {
        let word = name.to_string();
        if arity_of(&word) != Some(operands.len()) || !operands.iter().all(Val::is_data) {
            return None;
        }
        let operands =
            operands.iter().map(|it| self.data(it.clone(), name)).collect::<Parsed<Vec<_>>>();
        self.b.span = name.span();
        Some(operands.map(|operands| {
            if let Some(op) = Op::method(&word) {
                return Val::Data(self.overloadable(op, Dispatch::Method, &operands));
            }
            // Only an operation can be left for rustc to look up.
            self.guess(name.span(), Guess::Number(operands[0]));
            self.expanded(&word, target.unwrap_or_else(|| parse_quote!(_)), &operands)
        }))
    }

    fn expanded(&mut self, name: &str, target: syn::Type, operands: &[Var]) -> Val {
        let mut apply = |op, operands: &[Var]| self.overloadable(op, Dispatch::Method, operands);
        let (value, overflows) = match (
            name.trim_start_matches("checked_").trim_start_matches("overflowing_"),
            operands,
        ) {
            ("sin_cos", _) => {
                return Val::Tuple(
                    [Op::Sin, Op::Cos].map(|op| Val::Data(apply(op, operands))).into(),
                );
            }
            ("add", _) => (apply(Op::WrappingAdd, operands), apply(Op::AddOverflows, operands)),
            ("sub", _) => (apply(Op::WrappingSub, operands), apply(Op::SubOverflows, operands)),
            ("mul", _) => (apply(Op::WrappingMul, operands), apply(Op::MulOverflows, operands)),
            ("carrying_mul", &[a, b, carry]) => {
                let (product, high) =
                    (apply(Op::WrappingMul, &[a, b]), apply(Op::MulHigh, &[a, b]));
                let (low, carries) = (
                    apply(Op::WrappingAdd, &[product, carry]),
                    apply(Op::AddOverflows, &[product, carry]),
                );
                let carried = self.convert(Op::Cast, parse_quote!(_), carries);
                let high = self.overloadable(Op::WrappingAdd, Dispatch::Method, &[high, carried]);
                return Val::Tuple(vec![Val::Data(low), Val::Data(high)]);
            }
            ("wrapping_add_signed", &[a, offset]) => {
                let offset = self.convert(Op::Unsign, parse_quote!(_), offset);
                return Val::Data(self.overloadable(
                    Op::WrappingAdd,
                    Dispatch::Method,
                    &[a, offset],
                ));
            }
            ("into", _) => {
                let result = self.conversion((Op::Cast, Dispatch::Into), target, operands[0]);
                self.guess(self.b.span, Guess::Number(result));
                return Val::Data(result);
            }
            (_, _) => {
                let target = match name {
                    "to_f32" => parse_quote!(f32),
                    "to_f64" => parse_quote!(f64),
                    _ => target,
                };
                return Val::Data(self.conversion(
                    (Op::Cast, Dispatch::Method),
                    target,
                    operands[0],
                ));
            }
        };
        if name.starts_with("overflowing") {
            return Val::Tuple(vec![Val::Data(value), Val::Data(overflows)]);
        }
        Val::Optional(self.operate(Op::Not, &[overflows]), Box::new(Val::Data(value)))
    }

    /// Whether the owner in `f32::max`, `T::of` or `<T::Acc>::of` can only be a number.
    pub(super) fn is_number_type(&self, ty: &syn::Type) -> bool {
        let syn::Type::Path(syn::TypePath { path, .. }) = crate::signature::bare(ty) else {
            return false;
        };
        let (first, last) =
            (&path.segments[0].ident, &path.segments[path.segments.len() - 1].ident);
        Kind::of_name(&last.to_string()) != Kind::Unknown
            || is_number_parameter(first, &self.signature.generics)
    }

    /// `None` if numbers have no such function that is built in.
    pub(super) fn number_function(
        &mut self,
        last: &syn::PathSegment,
        ty: &syn::Type,
        operands: &[Val],
    ) -> Option<Parsed<Val>> {
        let (name, word) = (&last.ident, last.ident.to_string());
        let op = match (word.as_str(), operands) {
            ("of", [_]) => Op::Of,
            ("from_bits", [_]) => Op::FromBits,
            ("from_f32" | "from_f64", [_]) => Op::Cast,
            ("from", [_]) if self.may_be_built_in(name.span()) => Op::Cast,
            _ => {
                arity_of(&word).filter(|it| *it == operands.len())?;
                let receiver = self.ascribe(operands[0].clone(), ty).ok()?;
                return self.number_method(
                    name,
                    first_type_argument(last),
                    &[&[receiver], &operands[1..]].concat(),
                );
            }
        };
        Some(self.data(operands[0].clone(), name).and_then(|operand| {
            self.b.span = name.span();
            if word == "from" {
                self.guess(name.span(), Guess::Number(operand));
                return Ok(Val::Data(self.conversion((op, Dispatch::Method), ty.clone(), operand)));
            }
            if word == "from_f32" {
                self.ascribe(Val::Data(operand), &parse_quote!(f32))?;
            }
            Ok(Val::Data(self.convert(op, ty.clone(), operand)))
        }))
    }
}

/// How many numbers a method takes, its receiver included.
pub fn arity_of(name: &str) -> Option<usize> {
    match name {
        "sin_cos" | "cast" | "into" | "to_f32" | "to_f64" => Some(1),
        "checked_add" | "checked_sub" | "checked_mul" | "wrapping_add_signed" => Some(2),
        "overflowing_add" | "overflowing_sub" | "overflowing_mul" => Some(2),
        "carrying_mul" => Some(3),
        _ => Op::method(name)?.arity(),
    }
}
