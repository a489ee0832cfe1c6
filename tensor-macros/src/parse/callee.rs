//! What a path calls: a constructor, a built-in, a type's function or a helper.

use std::mem;

use quote::ToTokens;
use syn::spanned::Spanned;

use super::standard::standard_name;
use super::value::Val;
use super::{Parsed, Parser};
use crate::ir::{Callee, Dispatch, Expr, Guess, Kind, Method, Op, Owner};
use crate::signature::operators::{operator_named, operators_of};
use crate::source::{is_constant_name, text};

impl Parser<'_> {
    pub(super) fn call_path(
        &mut self,
        path: &syn::ExprPath,
        arguments: Vec<Val>,
        sources: &[&syn::Expr],
    ) -> Parsed<Val> {
        let last = path.path.segments.last().expect("a path has a segment");
        if ["Ok", "Err"].iter().any(|it| last.ident == it) {
            return self.error(path, super::pattern::NO_RESULTS);
        }
        if is_constant_name(&last.ident) {
            let fields = arguments.into_iter().enumerate().map(|(position, it)| {
                let source = sources
                    .get(position)
                    .map_or_else(|| path.to_token_stream(), ToTokens::to_token_stream);
                Ok((position.into(), self.data(it, &source)?))
            });
            let value =
                Expr::Struct { path: path.path.clone(), fields: fields.collect::<Parsed<_>>()? };
            self.b.span = path.span();
            return Ok(Val::Data(self.b.define(Kind::Unknown, value)));
        }
        if standard_name(&path.path).is_some() {
            return self.standard_function(&path.path, arguments, (sources, None));
        }
        self.refuse_chosen_trait(path)?;
        match owner_of(path) {
            None if self.is_detach(path)
                && let [value] = &arguments[..] =>
            {
                return self.detach(&path.path, value.clone());
            }
            Some(_) if last.ident == "default" && arguments.is_empty() => {
                return self.default_of(path.to_token_stream(), &last.ident);
            }
            Some(syn::Type::Infer(_)) if !arguments.is_empty() && last.ident != "from" => {
                return self.as_method(&last.ident, arguments, sources);
            }
            Some(owner) if self.is_number_type(&owner) || matches!(owner, syn::Type::Infer(_)) => {
                if let Some(parsed) = self.number_function(last, &owner, &arguments) {
                    return parsed;
                }
            }
            _ => {}
        }
        let callee = self.callee(path)?;
        self.call_with(callee, arguments, sources, path)
    }

    /// The method of the first argument.
    pub(super) fn as_method(
        &mut self,
        name: &syn::Ident,
        arguments: Vec<Val>,
        sources: &[&syn::Expr],
    ) -> Parsed<Val> {
        let may_be_built_in = self.may_be_built_in(name.span());
        // The path names a trait, so an inherent method of that name is not meant.
        if let Some(op) = operator_named(&name.to_string()) {
            let operands =
                arguments.into_iter().map(|it| self.data(it, name)).collect::<Parsed<Vec<_>>>()?;
            if (if matches!(op, Op::Neg | Op::Not) { 1 } else { 2 }) != operands.len() {
                return self.error(name, format!("`{name}` has another number of operands"));
            }
            self.b.span = name.span();
            return Ok(Val::Data(self.overloadable(op, Dispatch::Operator, &operands)));
        }
        if let ([a, b], true) = (&arguments[..], name == "min" || name == "max") {
            let [a, b] = [self.data(a.clone(), name)?, self.data(b.clone(), name)?];
            self.guess(name.span(), Guess::NoStruct(a));
            if !may_be_built_in {
                let is_less = self.overloadable(Op::Lt, Dispatch::Operator, &[b, a]);
                return Ok(Val::Data(
                    self.b.choose(is_less, if name == "min" { [b, a] } else { [a, b] }),
                ));
            }
        }
        may_be_built_in
            .then(|| self.number_method(name, None, &arguments))
            .flatten()
            .unwrap_or_else(|| self.call_owned(Owner::Receiver, name, arguments, sources))
    }

    pub(super) fn default_of(
        &mut self,
        function: proc_macro2::TokenStream,
        at: &syn::Ident,
    ) -> Parsed<Val> {
        self.call_owned(
            Owner::Default(function),
            &syn::Ident::new("default", at.span()),
            Vec::new(),
            &[],
        )
    }

    /// Leaves the method for rustc to look up.
    pub(super) fn call_owned(
        &mut self,
        owner: Owner,
        name: &syn::Ident,
        arguments: Vec<Val>,
        sources: &[&syn::Expr],
    ) -> Parsed<Val> {
        let callee = Callee::Method(Box::new(Method::new(name.clone(), owner)));
        self.call_with((callee, Vec::new()), arguments, sources, name)
    }

    /// A kernel finds a method by its name and its type alone.
    fn refuse_chosen_trait(&mut self, path: &syn::ExprPath) -> Parsed<()> {
        let (Some(qself), [.., of, name]) =
            (&path.qself, &path.path.segments.iter().collect::<Vec<_>>()[..])
        else {
            return Ok(());
        };
        if is_known_trait(&of.ident.to_string())
            && (of.ident != "From" || self.is_number_type(&qself.ty))
        {
            return Ok(());
        }
        let (ty, name) = (text(&qself.ty), &name.ident);
        self.error(path, format!("a kernel cannot choose a method by its trait; write `<{ty}>::{name}`, and rename any other `{name}` that would be found"))
    }

    /// What a path calls, and the generics that it gives that.
    pub(super) fn callee(
        &mut self,
        path: &syn::ExprPath,
    ) -> Parsed<(Callee, Vec<syn::GenericArgument>)> {
        self.refuse_chosen_trait(path)?;
        let mut bare = path.path.clone();
        let last = bare.segments.last_mut().expect("a path has a segment");
        let generics = match mem::take(&mut last.arguments) {
            syn::PathArguments::AngleBracketed(list) => list.args.into_iter().collect(),
            _ => Vec::new(),
        };
        let callee = match (owner_of(path), last.ident.clone()) {
            (Some(syn::Type::Infer(_)), name) => {
                Callee::Method(Box::new(Method::new(name, Owner::Receiver)))
            }
            (Some(owner), name) => {
                Callee::Method(Box::new(Method::new(name, Owner::Type(type_of(&owner)))))
            }
            (None, _) if bare.is_ident(self.own_name) => {
                return self.error(path, "a kernel cannot recurse; write a loop");
            }
            (None, _) => Callee::Helper(self.position_of(bare)),
        };
        Ok((callee, generics))
    }

    fn is_detach(&self, function: &syn::ExprPath) -> bool {
        let is_named = function.path.segments.last().is_some_and(|it| it.ident == "detach");
        is_named && self.signature.grad.is_some() && owner_of(function).is_none()
    }

    /// That of a function which is expanded in place.
    pub(super) fn arity_of(&self, function: &syn::ExprPath) -> Option<usize> {
        let name = function.path.segments.last()?.ident.to_string();
        let is_of_numbers = owner_of(function)
            .is_some_and(|it| self.is_number_type(&it) || matches!(it, syn::Type::Infer(_)));
        match name.as_str() {
            _ if name.starts_with(char::is_uppercase) || self.is_detach(function) => Some(1),
            "of" | "from" | "from_bits" | "from_f32" | "from_f64" if is_of_numbers => Some(1),
            _ => super::numbers::arity_of(&name)
                .filter(|_| is_of_numbers || standard_name(&function.path).is_some()),
        }
    }
}

/// The type in `Type::function`. It is `_` for a trait of `std`'s or of the numbers', and the macro
/// cannot tell any other trait from a type.
fn owner_of(path: &syn::ExprPath) -> Option<syn::Type> {
    if let Some(qself) = &path.qself {
        let name = path.path.segments.last()?.ident.to_string();
        let is_of_trait = qself.position > 0
            && (operator_named(&name).is_some() || name == "min" || name == "max");
        return Some(if is_of_trait { syn::parse_quote!(_) } else { (*qself.ty).clone() });
    }
    let mut owner = path.path.clone();
    owner.segments.pop();
    owner.segments.pop_punct();
    let last = &owner.segments.last()?.ident;
    let name = last.to_string();
    if is_known_trait(&name) {
        return Some(syn::parse_quote!(_));
    }
    (is_constant_name(last) || name == "bool" || Kind::of_name(&name) != Kind::Unknown)
        .then(|| syn::parse_quote!(#owner))
}

fn is_known_trait(name: &str) -> bool {
    ["Number", "Float", "Ord", "Default", "Into"].contains(&name) || !operators_of(name).is_empty()
}

/// A `PhantomData` of a type. A path may leave out its generics, as it may in an expression.
pub fn type_of(ty: &syn::Type) -> proc_macro2::TokenStream {
    match crate::signature::bare(ty).clone() {
        syn::Type::Path(syn::TypePath { qself: None, mut path }) => {
            for segment in &mut path.segments {
                if let syn::PathArguments::AngleBracketed(list) = &mut segment.arguments {
                    list.colon2_token.get_or_insert_default();
                }
            }
            quote::quote!(#path::__type())
        }
        other => quote::quote!(__rt::PhantomData::<#other>),
    }
}
