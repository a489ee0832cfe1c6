//! `Option`. One whose flag and value are still apart keeps what the proofs know of them, and may hold a view.
//!
//! The methods that are not here are helpers of the run time's.

use quote::{ToTokens, quote};

use super::control::Role;
use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Action, Expr, Guess, Kind, Place, Problem, Step, Var, Variant};
use crate::source::{name_of, ungrouped};

impl Parser<'_> {
    pub(super) fn variant(&mut self, how: Variant, name: u64, operand: Var) -> Var {
        self.b.define(Kind::Unknown, Expr::Variant(how, name, operand))
    }

    /// Whether it is `Some`, and what it then holds.
    pub(super) fn open_option(&mut self, option: Val, at: &impl ToTokens) -> Parsed<(Var, Val)> {
        let (some, first) = (name_of("Some"), Step::Field(0.into()));
        let whole = match &option {
            Val::Optional(is_some, value) => return Ok((*is_some, (**value).clone())),
            other => self.settle(other.clone()).and_then(|it| self.data(it, at))?,
        };
        let value = match option {
            Val::Reference(location) => Val::Reference(location.payload(some).then(first)),
            _ => {
                let payload = self.variant(Variant::Payload, some, whole);
                Val::Data(self.read_place(Place::from(payload).then(first)))
            }
        };
        Ok((self.variant(Variant::Is, some, whole), value))
    }

    fn none(&mut self) -> Var {
        self.b.constant(Kind::Unknown, quote!(__rt::None))
    }

    pub(super) fn close_option(
        &mut self,
        is_some: Var,
        value: Val,
        at: &impl ToTokens,
    ) -> Parsed<Var> {
        let fields = vec![(0.into(), self.data(value, at)?)];
        let some = self
            .b
            .define(Kind::Unknown, Expr::Struct { path: syn::parse_quote!(__rt::Some), fields });
        let none = self.none();
        Ok(self.b.choose(is_some, [some, none]))
    }

    /// `?`.
    pub(super) fn attempt(&mut self, attempt: &syn::ExprTry) -> Parsed<Val> {
        let option = match self.eval(&attempt.expr)? {
            Val::Fallible(derivation) => return self.unwrap(&derivation),
            Val::Done(value) => return Ok(*value),
            other => other,
        };
        self.b.span = attempt.question_token.span;
        self.tries.push(self.b.span);
        let (is_some, value) = self.open_option(option, &attempt.expr)?;
        let leave = |p: &mut Self| {
            let none = Val::Data(p.none());
            p.leave(("?", &[Role::Function]), None, none, &attempt.question_token)
        };
        self.either(is_some, attempt, |_| Ok(Val::UNIT), leave).map(|_| value)
    }

    /// `None` if the method is not one of these, or the receiver is not taken for an `Option`.
    pub(super) fn option_method(
        &mut self,
        receiver: &Val,
        call: &syn::ExprMethodCall,
    ) -> Option<Parsed<Val>> {
        let (name, arguments): (_, Vec<_>) = (call.method.to_string(), call.args.iter().collect());
        let is_apart = matches!(receiver, Val::Optional(..));
        let is_ours = match (name.as_str(), arguments.len()) {
            ("unwrap" | "copied" | "cloned" | "as_ref" | "as_mut", 0) | ("expect", 1) => {
                self.may_be_built_in(call.method.span())
            }
            ("is_some" | "is_none", 0)
            | ("unwrap_or" | "map" | "is_some_and", 1)
            | ("map_or", 2) => is_apart,
            _ => false,
        };
        is_ours.then(|| self.own_option_method(receiver.clone(), call, &arguments))
    }

    fn own_option_method(
        &mut self,
        receiver: Val,
        call: &syn::ExprMethodCall,
        arguments: &[&syn::Expr],
    ) -> Parsed<Val> {
        let name = call.method.to_string();
        if !matches!(receiver, Val::Optional(..)) {
            let whole =
                self.settle(receiver.clone()).and_then(|it| self.data(it, &call.receiver))?;
            self.guess(call.method.span(), Guess::Option(whole));
            self.b.span = call.method.span();
            self.b.push(Action::Ascribe { var: whole, ty: syn::parse_quote!(__rt::Option<_>) });
        }
        // What `as_mut` gives is apart, and holds a reference.
        let receiver = if name == "as_mut" { receiver } else { self.settle(receiver)? };
        let (is_some, value) = self.open_option(receiver, &call.receiver)?;
        match (name.as_str(), arguments) {
            ("is_some", _) => Ok(Val::Data(is_some)),
            ("is_none", _) => Ok(Val::Data(self.b.op(crate::ir::Op::Not, &[is_some]))),
            ("unwrap" | "expect", _) => {
                let message = match arguments.first().map(|it| ungrouped(it)) {
                    Some(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(message), .. })) => {
                        message.value()
                    }
                    _ => format!("`{}` is `None`", crate::source::text(&call.receiver)),
                };
                self.b.span = call.method.span();
                self.b.require(is_some, Problem::Assertion, message);
                Ok(value)
            }
            ("map", [function]) => {
                let function = self.eval_function(function)?;
                let mapped = self.map_if(is_some, call, |p| {
                    p.apply_in_order(&function, vec![value], &call.args)
                })?;
                Ok(Val::Optional(is_some, Box::new(mapped)))
            }
            ("unwrap_or", [fallback]) => {
                let fallback = self.eval(fallback)?;
                self.either(is_some, call, |_| Ok(value), |_| Ok(fallback))
            }
            ("map_or" | "is_some_and", [fallback @ .., function]) => {
                let fallback = match fallback {
                    [fallback] => self.eval(fallback)?,
                    _ => Val::Data(self.b.boolean(false)),
                };
                let function = self.eval_function(function)?;
                self.either(
                    is_some,
                    call,
                    |p| p.apply_in_order(&function, vec![value], &call.args),
                    |_| Ok(fallback),
                )
            }
            ("as_mut", _) => Ok(Val::Optional(is_some, Box::new(value))),
            _ => Ok(Val::Optional(is_some, Box::new(self.shared(value)?))),
        }
    }

    /// What `compute` gives, or zero.
    pub(super) fn map_if(
        &mut self,
        condition: Var,
        at: &impl ToTokens,
        compute: impl FnOnce(&mut Self) -> Parsed<Val>,
    ) -> Parsed<Val> {
        self.either(condition, at, compute, |_| Ok(Val::UNIT))
    }
}
