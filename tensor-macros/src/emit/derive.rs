//! `#[derive(Value)]`.
//!
//! It declares a mirror of the struct that is generic in every field. Filled with vectors, that is
//! the struct's form in SIMD lanes. Filled with positions, it names the fields for the recorder.

use proc_macro2::TokenStream;
use quote::format_ident;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Result, parse_quote_spanned};

use super::names::{self, code};
use super::{no_lints, runtime, runtime_at};

pub fn value(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(
            input.ident.span(),
            "only a struct can be a `Value`; use an integer and constants in place of an enum",
        ));
    };
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new(
            lifetime.span(),
            "a `Value` cannot borrow, since it is copied to the device",
        ));
    }
    let (runtime, name, mut generics) = (runtime(), &input.ident, input.generics.clone());
    let (members, types): (Vec<_>, Vec<_>) =
        data.fields.members().zip(data.fields.iter().map(|field| &field.ty)).unzip();
    // A field that is not a `Value` then gives one error, at its own type.
    let bounds = types.iter().map(|ty| -> syn::WherePredicate {
        let runtime = runtime_at(ty.span());
        parse_quote_spanned!(ty.span()=> #ty: #runtime::Value)
    });
    generics.make_where_clause().predicates.extend(bounds);
    let (_, arguments, _) = input.generics.split_for_impl();
    generics
        .make_where_clause()
        .predicates
        .push(parse_quote_spanned!(name.span()=> #name #arguments: ::core::marker::Copy + 'static));
    let (parameters, _, clause) = generics.split_for_impl();
    let slots: Vec<_> = (0..members.len()).map(|position| format_ident!("F{position}")).collect();
    let fields = match data.fields {
        Fields::Unnamed(_) => code!((#(pub #slots),*);),
        _ => code!({ #(pub #members: #slots),* }),
    };
    let (positions, inline, no_lints) = (0..members.len(), names::inline(), no_lints());
    let halves: Vec<_> =
        positions.clone().map(|position| names::local("halves", position)).collect();
    Ok(code! {
        #no_lints
        const _: () = {
            use #runtime::__private as __rt;

            #[derive(::core::clone::Clone, ::core::marker::Copy)]
            pub struct __Mirror<#(#slots),*> #fields

            impl #parameters __rt::Widen for #name #arguments #clause {
                type Repr<__L: __rt::Lanes> = __Mirror<#(__rt::Wide<#types, __L>),*>;

                #inline
                fn __splat<__L: __rt::Lanes>(l: __L, value: Self) -> __rt::Wide<Self, __L> {
                    __rt::Wide(__Mirror { #(#members: __rt::Widen::__splat(l, value.#members)),* })
                }

                #inline
                fn __select<__L: __rt::Lanes>(
                    l: __L, on: __rt::Mask<__L>, yes: __rt::Wide<Self, __L>, no: __rt::Wide<Self, __L>,
                ) -> __rt::Wide<Self, __L> {
                    __rt::Wide(__Mirror { #(#members: __rt::Widen::__select(l, on, yes.0.#members, no.0.#members)),* })
                }

                #inline
                fn __lane<__L: __rt::Lanes>(l: __L, of: &__rt::Wide<Self, __L>, lane: __rt::Usize) -> Self {
                    Self { #(#members: __rt::Widen::__lane(l, &of.0.#members, lane)),* }
                }

                #inline
                fn __set_lane<__L: __rt::Lanes>(l: __L, of: &mut __rt::Wide<Self, __L>, lane: __rt::Usize, value: Self) {
                    #(__rt::Widen::__set_lane(l, &mut of.0.#members, lane, value.#members);)*
                }

                #inline
                fn __hand_up<__L: __rt::Lanes>(l: __L, of: __rt::Wide<Self, __L>, by: __rt::Usize, fill: Self) -> __rt::Wide<Self, __L> {
                    __rt::Wide(__Mirror { #(#members: __rt::Widen::__hand_up(l, of.0.#members, by, fill.#members)),* })
                }
            }

            #[diagnostic::do_not_recommend]
            unsafe impl #parameters #runtime::Value for #name #arguments #clause {
                type __Fields = __Mirror<#(__rt::Field<#types>),*>;
                const __FIELDS: Self::__Fields = __Mirror { #(#members: __rt::Field(#positions, __rt::PhantomData)),* };

                fn __structure() -> __rt::Structure {
                    __rt::Structure::Fields(::std::vec![#(<#types as #runtime::Value>::__structure()),*])
                }

                fn __flatten(value: &Self, into: &mut ::std::vec::Vec<__rt::Scalar>) {
                    #(#runtime::Value::__flatten(&{ value.#members }, into);)*
                }

                fn __unflatten(from: &mut ::std::vec::IntoIter<__rt::Scalar>) -> Self {
                    Self { #(#members: #runtime::Value::__unflatten(from)),* }
                }

                #inline
                fn __split<__L: __rt::Lanes>(l: __L, wide: __rt::Wide<Self, __rt::Twice<__L>>) -> [__rt::Wide<Self, __L>; 2] {
                    #(let #halves = #runtime::Value::__split(l, wide.0.#members);)*
                    [__rt::Wide(__Mirror { #(#members: #halves[0]),* }), __rt::Wide(__Mirror { #(#members: #halves[1]),* })]
                }
            }
        };
    })
}
