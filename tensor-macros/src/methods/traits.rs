//! A marked trait declares each method's forms, so that a bound on it gives a kernel those too.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, ItemTrait, Result, TraitItem, parse_quote};

use super::forms::anywhere;
use super::free::{Method, Owner};
use super::recursion;
use crate::emit::names::{self, code};
use crate::emit::{generic_arguments, no_lints};
use crate::ir::Mode;
use crate::signature::operators::implied_bounds;
use crate::signature::{NUMBER_TRAITS, Role, bound_name};
use crate::source::{mention, runtime};

/// What stands for `Self` outside the trait.
const IMPLEMENTOR: &str = "Implementor";

pub fn expand(options: &TokenStream, mut item: ItemTrait) -> Result<TokenStream> {
    let (runtime, name, visibility) = (runtime(), item.ident.clone(), item.vis.clone());
    let (own, arguments) = (format_ident!("{IMPLEMENTOR}"), item.generics.split_for_impl().1);
    let (bound, mut generics) = (quote!(#name #arguments), item.generics.clone());
    generics.params.insert(generics.lifetimes().count(), parse_quote!(#own: #bound));
    let owner = Owner { ty: parse_quote!(#own), generics, types: Vec::new() };

    let has_grad = mention(options, &format_ident!("grad")).is_some();
    let modes: Vec<_> =
        [None].into_iter().chain(Mode::BOTH.map(Some).into_iter().filter(|_| has_grad)).collect();
    let supertraits: Vec<_> = item.supertraits.iter().filter_map(bound_name).collect();
    if !supertraits.iter().any(|it| NUMBER_TRAITS.iter().any(|name| it.ident == name)) {
        let implied: Vec<_> = supertraits
            .iter()
            .flat_map(|it| implied_bounds(&parse_quote!(Self), it, &modes))
            .collect();
        let value = (!implied.is_empty()).then(|| quote!(#runtime::Value));
        item.supertraits
            .extend(value.into_iter().chain(implied).map(syn::TypeParamBound::Verbatim));
        item.colon_token.get_or_insert_default();
    }

    for member in &mut item.items {
        if let TraitItem::Type(syn::TraitItemType { ident, bounds, .. }) = member {
            let implied = bounds
                .iter()
                .filter_map(bound_name)
                .flat_map(|it| implied_bounds(&parse_quote!(Self::#ident), it, &modes));
            let implied: Vec<_> = implied.collect();
            let value = (!implied.is_empty()).then(|| quote!(#runtime::Value));
            bounds.extend(value.into_iter().chain(implied).map(syn::TypeParamBound::Verbatim));
        }
    }

    let bodies: Vec<_> = item
        .items
        .iter()
        .filter_map(|member| match member {
            TraitItem::Fn(it) => Some((&it.sig.ident, it.default.as_ref()?)),
            _ => None,
        })
        .collect();
    let mut errors: Vec<_> = recursion::check(&bodies).into_iter().collect();
    let (mut hidden, mut members) = (TokenStream::new(), TokenStream::new());
    let (no_lints, promise) = (no_lints(), names::promise());
    for member in &mut item.items {
        let TraitItem::Fn(declared) = member else { continue };
        let [helper, holder] =
            ["default", "forms"].map(|it| format_ident!("__{name}_{}_{it}", declared.sig.ident));
        let body = declared.default.clone().unwrap_or_else(|| parse_quote!({}));
        let mut method = match Method::new(
            &owner,
            options,
            (&mut declared.attrs, &mut declared.sig),
            (helper, &body),
        ) {
            Ok(method) if !has_grad && let Some(at) = method.grad_span() => {
                errors.push(Error::new(at, "all of a trait's methods have derivatives, or none; put `grad` on the trait itself"));
                continue;
            }
            Ok(method) => method,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        method.outer_bounds.extend(associated_values(&method, &own));
        let (cfgs, bounds) = (&method.cfgs, &method.outer_bounds);
        if let Some(body) = &mut declared.default {
            method.forward_plain_call(&mut declared.sig, body);
            if method.signature.views().next().is_some() {
                *body = syn::parse2(as_in_trait(quote!(#body)))?;
                let bounds: syn::WhereClause =
                    syn::parse2(as_in_trait(quote!(where Self: Sized, #(#bounds,)*)))?;
                declared.sig.generics.make_where_clause().predicates.extend(bounds.predicates);
            }
            method.helper.vis = syn::Visibility::Inherited;
            method.helper.sig.generics.make_where_clause().predicates.extend(bounds.clone());
            let signature = crate::signature::Signature::parse(options.clone(), &method.helper)?;
            hidden.extend(method.compiled(&signature)?);
        }
        let all = method.with_derivatives();
        for (method, form) in all.iter().flat_map(|it| it.forms().map(move |form| (it, form))) {
            let bounds = &method.outer_bounds;
            let head = method.head(
                form,
                &form.name(Some(method)),
                &code!(),
                &code!(Self: ::core::marker::Sized, #(#bounds,)*),
            );
            let body = match declared.default {
                Some(_) => method.call_helper(form, &method.own_generics()),
                None => code!(::core::unreachable!("a marked `impl` has this form")),
            };
            members.extend(as_in_trait(code!(#(#cfgs)* #[doc(hidden)] #no_lints #head { #body })));
        }
        hidden.extend(anywhere(method.holders(
            &holder,
            &visibility,
            &owner.generics,
            |method, form| {
                let to = form.name(Some(method));
                let call = method.pass_on(form, &code!(<#own as #bound>::#to));
                code!(<#own as #bound>::#promise(); #call)
            },
        )));
        let (look_up, arguments) = (method.look_up(), generic_arguments(&owner.generics));
        members.extend(as_in_trait(code! {
            #(#cfgs)* #[doc(hidden)] #no_lints
            fn #look_up(&self) -> #holder<#(#arguments),*> where Self: ::core::marker::Sized { ::core::default::Default::default() }
        }));
    }
    members.extend(code!(#[doc(hidden)] fn #promise() -> __rt::Promise<Self> where Self: ::core::marker::Sized;));
    item.items.push(TraitItem::Verbatim(anywhere(members)));
    let errors = errors.into_iter().map(Error::into_compile_error);
    let resume = if has_grad { quote!(impl_marked_with_grad) } else { quote!(impl_marked) };
    Ok(quote! {
        #(#errors)* #item #hidden
        #[doc(hidden)]
        #[allow(unused)]
        #visibility use #runtime::__private::#resume as #name;
    })
}

/// A method that takes or gives an associated type has forms only if that is a value.
fn associated_values(method: &Method, own: &Ident) -> Vec<syn::WherePredicate> {
    let types = method.signature.parameters.iter().filter_map(|it| match &it.role {
        Role::Value(ty) | Role::Mutable(ty) => Some(ty),
        _ => None,
    });
    let is_associated = |ty: &&syn::Type| matches!(ty, syn::Type::Path(it) if it.path.segments.len() > 1 && mention(&it.path.segments[0].ident, own).is_some());
    let runtime = runtime();
    types
        .chain([&method.signature.output])
        .filter(is_associated)
        .map(|ty| parse_quote!(#ty: #runtime::Value))
        .collect()
}

fn as_in_trait(tokens: TokenStream) -> TokenStream {
    crate::source::replace_names(tokens, &|name| (name == IMPLEMENTOR).then(|| quote!(Self)))
}
