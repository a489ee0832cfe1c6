//! `#[derive(Value)]`.

mod comparisons;
mod enums;
mod gradient;
mod structs;
mod views;

use proc_macro2::TokenStream;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Generics, Result, Type, parse_quote_spanned};

use crate::emit::names::code;
use crate::emit::no_lints;
use crate::source::{runtime, runtime_at};
use gradient::Twin;

pub fn value(input: &DeriveInput) -> Result<TokenStream> {
    with_twin(input, None)
}

/// For a struct of another crate's, whose generics are the types of its fields.
pub fn foreign(input: &DeriveInput) -> Result<TokenStream> {
    with_twin(input, Some(Twin::Itself))
}

fn with_twin(input: &DeriveInput, twin: Option<Twin>) -> Result<TokenStream> {
    if let Data::Struct(data) = &input.data
        && data.fields.iter().any(|it| crate::signature::groups::is_view(&it.ty))
    {
        return views::value(input, &data.fields);
    }
    if let Some(lifetime) = input.generics.lifetimes().next() {
        let message = "a `Value` cannot borrow, since it is copied to the device; a struct of views has those as its own fields";
        return Err(Error::new(lifetime.span(), message));
    }
    let (own, types): (_, Vec<_>) = match &input.data {
        Data::Struct(data) => {
            let twin = twin.unwrap_or_else(|| Twin::of(data.fields.iter()));
            (structs::value(input, &data.fields, twin), data.fields.iter().collect())
        }
        Data::Enum(data) if !data.variants.is_empty() => {
            (enums::value(input, data), data.variants.iter().flat_map(|it| &it.fields).collect())
        }
        _ => {
            let message = "a `Value` is a struct, or an enum that has a variant";
            return Err(Error::new(input.ident.span(), message));
        }
    };
    let types: Vec<_> = types.into_iter().map(|field| &field.ty).collect();
    let (runtime, no_lints, comparisons) =
        (runtime(), no_lints(), comparisons::by_parts(input, &types));
    Ok(code!(#no_lints const _: () = { use #runtime::__private as __rt; #own #comparisons };))
}

/// The type's generics, with what makes it a value if its fields have these types.
fn bounded<'a>(input: &DeriveInput, types: impl IntoIterator<Item = &'a Type>) -> Generics {
    let (name, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
    let mut generics = input.generics.clone();
    // A field that is not a `Value` then gives one error, at its own type.
    let bounds = types.into_iter().map(|ty| -> syn::WherePredicate {
        let runtime = runtime_at(ty.span());
        parse_quote_spanned!(ty.span()=> #ty: #runtime::Value)
    });
    let own = parse_quote_spanned!(name.span()=> #name #arguments: ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static);
    generics.make_where_clause().predicates.extend(bounds.chain([own]));
    generics
}
