//! Method calls: which are built in, and which are left for rustc to look up.

use proc_macro2::{Literal, Span};
use quote::ToTokens;

use super::chain::Chain;
use super::value::{Len, Val};
use super::{Parsed, Parser, Stop};
use crate::ir::{Callee, Guess, Method, Owner, Place, Step, Var};
use crate::source::{spot, text};

impl Parser<'_> {
    pub(super) fn method(&mut self, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let receiver = self.locate(&call.receiver)?;
        let name = call.method.to_string();
        self.b.span = call.method.span();
        match (receiver, name.as_str()) {
            (Val::Poison, _) => Err(Stop::Reported),
            (Val::View(view), _) => {
                let view = self.receiver_before(view, &call.args)?;
                self.view_method(&view, call)
            }
            (Val::Prefixes(_), _) => self.error(
                &call.method,
                "a scan has no methods in a kernel; loop over it once, with `for (i, total) in ..`",
            ),
            (Val::Chain(chain), _) => self.chain_method(chain, call),
            (Val::Fallible(_) | Val::Done(_), "expect")
                if !call.args.iter().all(is_plain_message) =>
            {
                self.error(
                    &call.args,
                    "a kernel computes no message; write a literal, or `unwrap()`",
                )
            }
            (Val::Fallible(derivation), "unwrap" | "expect") => self.unwrap(&derivation),
            (Val::Done(value), "unwrap" | "expect") => Ok(*value),
            (value, "clone") if call.args.is_empty() => self.settle(value),
            (Val::Group(group), _) => {
                let owner = Owner::Type(super::callee::type_of(&group.ty));
                let arguments =
                    [vec![Val::Group(group)], self.eval_arguments(&call.args)?].concat();
                self.call_method(Method::new(call.method.clone(), owner), arguments, call)
            }
            (array, "iter" | "iter_mut" | "into_iter") if call.args.is_empty() => {
                let array = if name == "into_iter" { self.settle(array)? } else { array };
                self.elements_of(array, name == "iter_mut", &call.receiver)
                    .map(|it| Val::Chain(Chain::Indexed(it)))
            }
            (receiver, _) => match self
                .option_method(&receiver, call)
                .or_else(|| self.array_method(&receiver, call))
            {
                Some(parsed) => parsed,
                None => self.value_method(receiver, call),
            },
        }
    }

    /// Whether no earlier reading has shown that it is not.
    pub(super) fn may_be_built_in(&self, at: Span) -> bool {
        !self.hints.not_built_in.contains(&spot(at))
    }

    pub(super) fn guess(&mut self, at: Span, guess: Guess) {
        self.guesses.push((at, guess));
    }

    fn value_method(&mut self, receiver: Val, call: &syn::ExprMethodCall) -> Parsed<Val> {
        let value = self.settle(receiver.clone())?;
        let value = self.data(value, &call.receiver)?;
        let arguments = match call.args.first() {
            // Here `Some` or `Shape::Circle` is a function.
            Some(function)
                if call.method == "map"
                    && call.args.len() == 1
                    && text(function).contains(char::is_lowercase) =>
            {
                vec![self.eval_function(function)?]
            }
            _ => self.eval_arguments(&call.args)?,
        };
        let root = if let Val::Reference(location) = &receiver {
            location.variable()
        } else {
            Some(value)
        };
        let is_frozen = root.is_some_and(|var| self.frozen.contains_key(&var));
        let changeable = match receiver {
            Val::Reference(location) if self.refusal_to_assign(&location).is_none() => {
                Some(location)
            }
            _ => None,
        };
        let operands: Vec<_> = [Val::Data(value)].into_iter().chain(arguments).collect();
        if self.may_be_built_in(call.method.span())
            && let Some(parsed) = self.number_method(&call.method, type_argument(call), &operands)
        {
            // An operation cannot change its operand, as the user's method of that name might.
            if changeable.is_some() || is_frozen {
                self.guess(call.method.span(), Guess::Number(value));
            }
            return parsed;
        }
        let mut method = Method::new(call.method.clone(), Owner::Receiver);
        method.only_reads = is_frozen;
        let Some(location) = changeable else { return self.call_method(method, operands, call) };
        if self.is_printing || self.hints.only_read.contains(&spot(location.span())) {
            method.only_reads = true;
            return self.call_method(method, operands, call);
        }
        self.receivers.push(location.span());
        (method.lends_receiver, method.tells_change) = (true, location.variable().is_none());
        self.call_method(method, [operands, vec![Val::Reference(location)]].concat(), call)
    }

    fn call_method(
        &mut self,
        method: Method,
        arguments: Vec<Val>,
        call: &syn::ExprMethodCall,
    ) -> Parsed<Val> {
        let sources: Vec<_> =
            [&*call.receiver].into_iter().chain(&call.args).chain([&*call.receiver]).collect();
        let generics = call.turbofish.iter().flat_map(|it| it.args.clone()).collect();
        self.call_with(
            (Callee::Method(Box::new(method)), generics),
            arguments,
            &sources,
            &call.method,
        )
    }

    /// Those that gain from being written out, if the receiver is known to be an array.
    fn array_method(&mut self, receiver: &Val, call: &syn::ExprMethodCall) -> Option<Parsed<Val>> {
        let array = match receiver {
            Val::Reference(location) => location.clone(),
            Val::Data(var) => super::location::Location::local(*var, &call.receiver),
            _ => return None,
        };
        let len = match self.lengths_at(&array).into_iter().next() {
            Some(Len::Literal(len)) => Some(Literal::usize_unsuffixed(len).into_token_stream()),
            Some(Len::Constant(tokens)) => Some(tokens),
            Some(Len::Unknown) => Some(quote::quote!(_)),
            None => None,
        };
        let arguments: Vec<_> = call.args.iter().collect();
        Some(match (call.method.to_string().as_str(), &arguments[..], len) {
            ("len", [], Some(_)) => self.length_at(&array).map(Val::Data),
            ("len", [], None) if self.may_be_built_in(call.method.span()) => {
                self.length_at(&array).map(|len| {
                    self.guess(call.method.span(), Guess::Length(len));
                    Val::Data(len)
                })
            }
            ("map", [function], Some(len)) if len.to_string() != "_" => {
                self.load(&array).and_then(|array| {
                    self.refuse_type_arguments(call)?;
                    let function = self.eval_function(function)?;
                    self.array_from(&len, |p, at| {
                        let element =
                            Val::Data(p.read_place(Place::from(array).then(Step::Index(at))));
                        p.apply_in_order(&function, vec![element], &call.args)
                            .and_then(|it| p.data(it, &call.args))
                    })
                })
            }
            ("swap", [a, b], Some(_)) => self.eval_all([*a, *b]).and_then(|indices| {
                self.b.span = call.method.span();
                let [a, b] = [0, 1].map(|side| {
                    let at = self.as_index(indices[side]);
                    self.checked_element(array.clone(), at, text(&call.receiver))
                });
                self.exchange([&a?, &b?]).map(|()| Val::UNIT)
            }),
            _ => return None,
        })
    }

    /// An array of what `element` gives for each position, in order. `len` may be `_`.
    pub(super) fn array_from(
        &mut self,
        len: &proc_macro2::TokenStream,
        element: impl FnOnce(&mut Self, Var) -> Parsed<Var>,
    ) -> Parsed<Val> {
        let array = self.blank_array(len);
        let axis = self.axes_below(array);
        let (body, parsed) = self.inner(|p| {
            let value = element(p, axis.counter)?;
            let lengths = [p.lengths_of(&array.into()), p.lengths_of(&value.into())].concat();
            p.lengths.insert(array, lengths);
            p.b.assign(Place::from(array).then(Step::Index(axis.counter)), value);
            Ok(())
        });
        self.b.push(crate::ir::Action::For { axis, body });
        parsed.map(|()| Val::Data(self.read_place(array.into())))
    }

    /// The forms would infer their types without these.
    pub(super) fn refuse_type_arguments(&mut self, call: &syn::ExprMethodCall) -> Parsed<()> {
        let mut arguments = call.turbofish.iter().flat_map(|it| &it.args);
        match arguments.find(|it| !matches!(it, syn::GenericArgument::Type(syn::Type::Infer(_)))) {
            Some(ty) => self.error(ty, "give this type in the closure, as in `|i| -> f32 { .. }`"),
            None => Ok(()),
        }
    }
}

pub fn type_argument(call: &syn::ExprMethodCall) -> Option<syn::Type> {
    match call.turbofish.as_ref()?.args.first()? {
        syn::GenericArgument::Type(ty) => Some(ty.clone()),
        _ => None,
    }
}

fn is_plain_message(message: &syn::Expr) -> bool {
    matches!(crate::source::ungrouped(message), syn::Expr::Lit(_) | syn::Expr::Path(_))
}
