//! A struct of views is no value. It gets a way to take it apart, and a macro that shows it to `#[kernel]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{DeriveInput, Error, Fields, Result};

use crate::emit::names::code;
use crate::signature::groups::{OPTION, element_and_rank, sorted};
use crate::source::{has_lifetime, name_of, runtime};

pub fn value(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (runtime, name, vis) = (runtime(), &input.ident, &input.vis);
    let (parameters, arguments, clause) = input.generics.split_for_impl();
    let mut types = Vec::new();
    for field in fields {
        let view = element_and_rank(&field.ty);
        if view.is_none() && has_lifetime(&field.ty) {
            return Err(Error::new_spanned(
                &field.ty,
                "a field of a struct of views is a `Slice`, a `SliceMut` or a value",
            ));
        }
        if let Some((_, rank)) = &view
            && syn::parse2::<syn::LitInt>(rank.clone()).is_err()
            && input.generics.const_params().all(|it| it.ident != rank.to_string())
        {
            return Err(Error::new_spanned(
                rank,
                "write this rank as a number, or as a generic parameter",
            ));
        }
        types.push(view.map_or_else(|| field.ty.to_token_stream(), |(element, _)| element));
    }
    let [shared, exclusive] = [false, true].map(|may_write| {
        let parts = sorted(fields.members().zip(fields)).into_iter().map(|(member, field)| {
            let Some((element, rank)) = element_and_rank(&field.ty) else {
                return (field.ty.to_token_stream(), quote!(self.#member));
            };
            if may_write && crate::source::mention(&field.ty, &format_ident!("SliceMut")).is_some()
            {
                (
                    code!(#runtime::SliceMut<'_, #element, #rank>),
                    quote!(self.#member.reborrow().without_shape()),
                )
            } else {
                (
                    code!(#runtime::Slice<'_, #element, #rank>),
                    quote!(self.#member.view().without_shape()),
                )
            }
        });
        let (types, values): (Vec<_>, Vec<_>) = parts.unzip();
        code!(-> (#(#types,)*) { (#(#values,)*) })
    });
    let (members, is_read_only) =
        (fields.members(), crate::source::mention(fields, &format_ident!("SliceMut")).is_none());
    let copy = is_read_only
        .then(|| quote!(pub fn __copy(&self) -> Self { Self { #(#members: self.#members),* } }));
    let (at, bounds) = (name.span(), clause.iter().flat_map(|it| &it.predicates));
    // A macro that other crates can name lives at the root of this one.
    let hidden =
        format_ident!("__views_{name}_{:x}", name_of(&format!("{}{:?}", at.file(), at.start())));
    let (option, generics, positions) =
        (format_ident!("{OPTION}"), &input.generics, 0..types.len());
    let bare_fields = fields
        .iter()
        .map(|syn::Field { ident, colon_token, ty, .. }| quote!(#ident #colon_token #ty));
    let body = if matches!(fields, Fields::Named(_)) {
        quote!({ #(#bare_fields),* })
    } else {
        quote!((#(#bare_fields),*);)
    };
    Ok(quote! {
        #[doc(hidden)]
        #[allow(clippy::all, clippy::pedantic)]
        impl #parameters #name #arguments where #(#bounds,)* #(#types: #runtime::Value,)* {
            pub fn __fields(&self) #shared
            pub fn __fields_mut(&mut self) #exclusive
            #copy
        }
        #(impl #parameters #runtime::__private::FieldOf<#positions> for #name #arguments #clause { type Type = #types; })*

        #[doc(hidden)]
        #[macro_export]
        #[allow(non_local_definitions)]
        macro_rules! #hidden {
            (($($options:tt)*) $known_as:ident $($item:tt)*) => {
                #[#runtime::kernel($($options)* #option($known_as struct #name #generics #body))]
                $($item)*
            };
        }
        #[doc(hidden)]
        #[allow(unused)]
        #vis use #hidden as #name;
    })
}
