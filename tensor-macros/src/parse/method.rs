//! Method calls, and the number methods however they are spelled.

use proc_macro2::Literal;
use quote::ToTokens;

use super::value::{Len, Val};
use super::{Parsed, Parser, Stop};
use crate::ir::{Action, Kind, Named, Op, Place, Step, Var};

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
            (Val::Sequence(sequence), _) => self.sequence_method(sequence, call),
            (Val::Fallible(_), "expect") if !call.args.iter().all(is_plain_message) => self
                .error(&call.args, "a kernel computes no message; write a literal, or `unwrap()`"),
            (Val::Fallible(derivation), "unwrap" | "expect") => self.unwrap(&derivation),
            (array, "len") if call.args.is_empty() => {
                let array = self.place_of(array, &call.receiver)?;
                Ok(Val::Data(self.length(&array)))
            }
            (array, "iter" | "into_iter") => {
                let array = self.settle(array)?;
                self.sequence_of(array, &call.receiver).map(Val::Sequence)
            }
            (layout, "shape" | "locate" | "is_stored") if !call.args.is_empty() => {
                self.layout_method(layout, call)
            }
            (array, "map") if call.args.len() == 1 => self.map_array(array, call).map(Val::Data),
            (value, "clone") => self.settle(value),
            (receiver, _) => {
                let receiver = self.settle(receiver)?;
                let receiver = self.data(receiver, &call.receiver)?;
                if !is_number_method(&name) {
                    return self.unknown_method(&call.method);
                }
                let rest = self.eval_all(&call.args)?;
                let operands = [receiver].into_iter().chain(rest).map(Val::Data).collect();
                let target = call.turbofish.as_ref().and_then(|it| match it.args.first() {
                    Some(syn::GenericArgument::Type(ty)) => Some(ty.clone()),
                    _ => None,
                });
                self.number_method(&call.method, target, operands)
            }
        }
    }

    fn map_array(&mut self, array: Val, call: &syn::ExprMethodCall) -> Parsed<Var> {
        self.refuse_type_arguments(call)?;
        let array = self.settle(array)?;
        let (array, function) = (self.data(array, &call.receiver)?, self.eval(&call.args[0])?);
        let len = match self.lengths_of(&array.into()).into_iter().next() {
            Some(Len::Literal(len)) => Literal::usize_unsuffixed(len).into_token_stream(),
            Some(Len::Constant(tokens)) => tokens,
            Some(Len::Unknown) | None => {
                let message = "`map` needs to see this array's length; give it a type with `let`";
                return self.error(&call.method, message);
            }
        };
        let (mapped, axis) = (self.blank_array(&len), self.axes_below(array));
        let at = |array: Var| Place::from(array).then(Step::Index(axis.counter));
        let (body, parsed) = self.inner(|p| {
            let element = Val::Data(p.read_place(at(array)));
            let value = p.apply(&function, vec![element], &call.args)?;
            p.data(value, &call.args).map(|value| p.b.assign(at(mapped), value))
        });
        self.b.push(Action::For { axis, body });
        parsed.map(|()| self.read_place(mapped.into()))
    }

    /// The forms would infer their types without these.
    pub(super) fn refuse_type_arguments(&mut self, call: &syn::ExprMethodCall) -> Parsed<()> {
        let mut arguments = call.turbofish.iter().flat_map(|it| &it.args);
        match arguments.find(|it| !matches!(it, syn::GenericArgument::Type(syn::Type::Infer(_)))) {
            Some(ty) => self.error(ty, "give this type in the closure, as in `|i| -> f32 { .. }`"),
            None => Ok(()),
        }
    }

    fn unknown_method<T>(&mut self, name: &syn::Ident) -> Parsed<T> {
        let message = format!(
            "a kernel has no method `{name}`; it has the number methods, and calls any function \
             that is marked `#[kernel(inline)]`"
        );
        self.error(name, message)
    }

    /// `target` is the type that a conversion gives, where the source names it.
    fn number_method(
        &mut self,
        name: &syn::Ident,
        target: Option<syn::Type>,
        operands: Vec<Val>,
    ) -> Parsed<Val> {
        let operands =
            operands.into_iter().map(|it| self.data(it, name)).collect::<Parsed<Vec<_>>>()?;
        let word = name.to_string();
        let arity = Op::method(&word).and_then(Op::arity).unwrap_or(1);
        if operands.len() != arity {
            let message = format!(
                "`{name}` works on {arity} number(s), its receiver included, not {}",
                operands.len()
            );
            return self.error(name, message);
        }
        self.b.span = name.span();
        let target = target.unwrap_or_else(|| syn::parse_quote!(_));
        let (conversion, target) = match word.as_str() {
            "sin_cos" => {
                let both = [Op::Sin, Op::Cos].map(|op| Val::Data(self.operate(op, &operands)));
                return Ok(Val::Tuple(both.into()));
            }
            "to_f32" => (Op::Cast, syn::parse_quote!(f32)),
            "to_f64" => (Op::Cast, syn::parse_quote!(f64)),
            "of" => (Op::Of, target),
            "from_bits" => (Op::FromBits, target),
            other => match Op::method(other) {
                Some(op) => return Ok(Val::Data(self.operate(op, &operands))),
                None => (Op::Cast, target),
            },
        };
        if word == "from_f32" {
            self.ascribe(Val::Data(operands[0]), &syn::parse_quote!(f32))?;
        }
        Ok(Val::Data(self.convert(conversion, target, operands[0])))
    }

    /// The type in `f32::max`, `T::of` or `<T::Acc>::of`, if the path is a number's function.
    pub(super) fn number_type(&self, path: &syn::ExprPath) -> Option<syn::Type> {
        if let Some(qself) = &path.qself {
            return Some((*qself.ty).clone());
        }
        let mut owner = path.path.clone();
        let function = owner.segments.pop()?.into_value().ident.to_string();
        owner.segments.pop_punct();
        let last = &owner.segments.last()?.ident;
        if ["Number", "Float", "Ord"].iter().any(|it| last == it) || is_of_cmp(&path.path) {
            return Some(syn::parse_quote!(_));
        }
        let is_primitive = Kind::of_name(&last.to_string()) != Kind::Unknown;
        let is_generic = self.signature.is_type_parameter(&owner.segments[0].ident);
        let is_alias = crate::source::is_constant_name(last) && is_number_function(&function);
        (is_primitive || is_generic || is_alias).then(|| syn::parse_quote!(#owner))
    }

    pub(super) fn number_function(
        &mut self,
        path: &syn::ExprPath,
        ty: syn::Type,
        mut operands: Vec<Val>,
    ) -> Parsed<Val> {
        let Some(last) = path.path.segments.last() else {
            return self.error(path, "this path names nothing");
        };
        let name = last.ident.to_string();
        if !is_number_function(&name) {
            return self.unknown_method(&last.ident);
        }
        if is_of_cmp(&path.path) {
            self.note_built_in(Named::Comparison(path.path.clone()));
        }
        if !is_number_method(&name) {
            return self.number_method(&last.ident, Some(ty), operands);
        }
        let target: Option<syn::Type> = match &last.arguments {
            syn::PathArguments::AngleBracketed(it) => {
                it.args.first().and_then(|it| syn::parse2(quote::quote!(#it)).ok())
            }
            _ => None,
        };
        if let Some(receiver) = operands.first_mut() {
            let ty = target.as_ref().filter(|_| is_of_cmp(&path.path)).unwrap_or(&ty);
            *receiver = self.ascribe(receiver.clone(), ty)?;
        }
        self.number_method(&last.ident, target, operands)
    }
}

fn is_of_cmp(path: &syn::Path) -> bool {
    let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    matches!(names[..], ["cmp", "min" | "max"] | ["std" | "core", "cmp", _])
}

fn is_plain_message(message: &syn::Expr) -> bool {
    matches!(crate::source::ungrouped(message), syn::Expr::Lit(_) | syn::Expr::Path(_))
}

fn is_number_method(name: &str) -> bool {
    Op::method(name).is_some() || matches!(name, "sin_cos" | "cast" | "into" | "to_f32" | "to_f64")
}

fn is_number_function(name: &str) -> bool {
    is_number_method(name) || matches!(name, "of" | "from" | "from_bits" | "from_f32" | "from_f64")
}
