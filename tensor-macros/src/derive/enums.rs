//! An enum is a tag and a tree of tuples, which has each variant's payload.
//!
//! A payload is a tuple, or a struct with the variant's own field names.

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{DataEnum, DeriveInput, Fields, parse_quote};

use super::gradient::Twin;
use super::structs;
use crate::emit::names::{self, code};
use crate::source::{WIDEST_TUPLE, name_of};

struct Case<'a> {
    name: &'a Ident,
    tag: TokenStream,
    /// Binds the fields, or makes the variant from them. `payload` does the same for its payload.
    fields: TokenStream,
    payload: TokenStream,
    ty: TokenStream,
}

pub fn has_discriminants_as_tags(input: &DeriveInput, data: &DataEnum) -> bool {
    input.generics.params.is_empty()
        && data.variants.iter().all(|it| matches!(it.fields, Fields::Unit))
}

pub fn value(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let twin = Twin::of(data.variants.iter().flat_map(|it| &it.fields));
    let payloads = data.variants.iter().filter(|it| has_struct(it)).map(|variant| {
        let payload = structs::generic_struct(&payload_name(variant), &variant.fields);
        let value = structs::value(&payload, &variant.fields, Twin::Itself);
        code!(#[derive(::core::clone::Clone, ::core::marker::Copy)] #payload const _: () = { #value };)
    });
    let of_twin = (twin == Twin::Separate).then(|| {
        let (input, data) = generic_enum(data);
        let impls = impls(&input, &data, Twin::Itself);
        code!(#[derive(::core::clone::Clone, ::core::marker::Copy)] #input #impls)
    });
    let of_input = impls(input, data, twin);
    code!(#(#payloads)* #of_input #of_twin)
}

/// An enum with these variants, each field of which has a type parameter of its own.
fn generic_enum(data: &DataEnum) -> (DeriveInput, DataEnum) {
    let (mut data, mut slots) = (data.clone(), Vec::new());
    for variant in &mut data.variants {
        (variant.attrs, variant.discriminant) = (Vec::new(), None);
        for field in &mut variant.fields {
            let slot = format_ident!("__F{}", slots.len());
            (field.attrs, field.ty) = (Vec::new(), parse_quote!(#slot));
            slots.push(slot);
        }
    }
    let variants = &data.variants;
    (parse_quote!(pub enum __Twin<#(#slots),*> { #variants }), data)
}

fn impls(input: &DeriveInput, data: &DataEnum, twin: Twin) -> TokenStream {
    let types: Vec<_> = data.variants.iter().flat_map(|it| &it.fields).map(|it| &it.ty).collect();
    let (name, generics) = (&input.ident, super::bounded(input, types.iter().copied()));
    let [gradient, widens] = twin.gradient(input, &code!(__Twin), &types);
    let (parameters, arguments, clause) = generics.split_for_impl();
    let (is_fieldless, first) =
        (data.variants.iter().all(|it| matches!(it.fields, Fields::Unit)), &data.variants[0].ident);
    let cases: Vec<_> = (0..)
        .zip(&data.variants)
        .map(|(position, variant): (i32, _)| {
            let own = &variant.ident;
            let distance = code!(const { __rt::tag(#name::#own as i128 - #name::#first as i128) });
            case(
                variant,
                if has_discriminants_as_tags(input, data) { distance } else { code!(#position) },
            )
        })
        .collect();
    let payloads =
        if is_fieldless { code!(()) } else { tree(cases.iter().map(|it| it.ty.clone()).collect()) };

    let (mut into_parts, mut from_parts, mut variants) = (Vec::new(), Vec::new(), Vec::new());
    for (position, Case { name: own, tag, fields, payload, ty }) in cases.iter().enumerate() {
        let path = if is_fieldless { Vec::new() } else { path_to(position, cases.len()) };
        let steps: Vec<_> = path.iter().map(|it| syn::Index::from(*it)).collect();
        into_parts.push(code!(Self::#own #fields => { payloads #(.#steps)* = #payload; #tag }));
        from_parts.push(code!({ let #payload = payloads #(.#steps)*; Self::#own #fields }));
        let hash = name_of(&own.unraw().to_string());
        variants.push(code! {
            unsafe impl #parameters __rt::Variant<#hash> for #name #arguments #clause {
                type Payload = #ty;
                const __PLACE: __rt::Option<(::core::primitive::i32, &'static [__rt::Usize])> = __rt::Some((#tag, &[1, #(#path),*]));

                #[inline(always)]
                fn __make(#payload: #ty) -> Self { Self::#own #fields }

                #[inline(always)]
                fn __take(value: Self) -> (::core::primitive::bool, #ty) {
                    match value { Self::#own #fields => (true, #payload), _ => (false, __rt::zeroed()) }
                }

                #[inline(always)]
                fn __take_lanes<__L: __rt::Lanes>(
                    wide: &mut __rt::Wide<Self, __L>,
                ) -> (__rt::Option<__rt::Wide<::core::primitive::i32, __L>>, &mut __rt::Wide<#ty, __L>) {
                    let (tag, payloads) = &mut wide.0.0;
                    (__rt::Some(*tag), &mut (*payloads) #(.0.#steps)*)
                }
            }
        });
    }
    let tags = cases.iter().skip(1).map(|it| &it.tag);
    let (otherwise, inline) = (from_parts.remove(0), names::inline());
    let castable = (is_fieldless && generics.params.is_empty()).then(|| code! {
        unsafe impl __rt::Castable for #name {
            type Number = ::core::primitive::i32;
            const BASE: ::core::primitive::i64 = Self::#first as ::core::primitive::i64;

            #[inline(always)]
            fn __number(value: Self) -> Self::Number { __rt::Enum::into_parts(value).0 }

            #inline
            fn __numbers<__L: __rt::Lanes>(wide: __rt::Wide<Self, __L>) -> __rt::Wide<Self::Number, __L> { wide.0.0.0 }
        }
    });
    code! {
        #[diagnostic::do_not_recommend]
        impl #parameters __rt::Enum for #name #arguments #clause {
            type Payloads = #payloads;
            type Gradient = #gradient;
            const WIDENS: ::core::primitive::bool = #widens;

            #[inline(always)]
            fn into_parts(self) -> (::core::primitive::i32, #payloads) {
                let mut payloads: #payloads = __rt::zeroed();
                (match self { #(#into_parts)* }, payloads)
            }

            #[inline(always)]
            fn from_parts((tag, payloads): (::core::primitive::i32, #payloads)) -> Self {
                match tag { #(_ if tag == #tags => #from_parts)* _ => #otherwise }
            }
        }
        #(#variants)*
        #castable
    }
}

fn case(variant: &syn::Variant, tag: TokenStream) -> Case<'_> {
    let (name, members): (_, Vec<_>) = (&variant.ident, variant.fields.members().collect());
    let locals: Vec<_> = (0..members.len()).map(|at| names::local("field", at)).collect();
    let (types, fields) =
        (variant.fields.iter().map(|it| &it.ty), code!({ #(#members: #locals),* }));
    if !has_struct(variant) {
        let (payload, ty) = (code!((#(#locals,)*)), code!((#(#types,)*)));
        return Case { name, tag, fields, payload, ty };
    }
    let own = payload_name(variant);
    Case { name, tag, payload: code!(#own #fields), fields, ty: code!(#own<#(#types),*>) }
}

fn has_struct(variant: &syn::Variant) -> bool {
    variant.fields.len() > WIDEST_TUPLE
        || matches!(&variant.fields, Fields::Named(it) if !it.named.is_empty())
}

fn payload_name(variant: &syn::Variant) -> Ident {
    format_ident!("__Payload{}", variant.ident.unraw())
}

fn tree(leaves: Vec<TokenStream>) -> TokenStream {
    if leaves.len() <= WIDEST_TUPLE {
        return code!((#(#leaves,)*));
    }
    tree(leaves.chunks(WIDEST_TUPLE).map(|chunk| code!((#(#chunk,)*))).collect())
}

/// The fields that lead to one of `count` leaves.
fn path_to(position: usize, count: usize) -> Vec<usize> {
    if count <= WIDEST_TUPLE {
        return vec![position];
    }
    [path_to(position / WIDEST_TUPLE, count.div_ceil(WIDEST_TUPLE)), vec![position % WIDEST_TUPLE]]
        .concat()
}
