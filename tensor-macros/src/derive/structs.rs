//! A struct gets a mirror that is generic in every field. Filled with vectors, that is its form in SIMD
//! lanes. Filled with positions, it names the fields for the recorder.

use proc_macro2::TokenStream;
use quote::format_ident;
use syn::{DeriveInput, Fields};

use crate::emit::names::{self, code};
use crate::source::runtime;

pub fn value(input: &DeriveInput, own: &Fields) -> TokenStream {
    let (members, types): (Vec<_>, Vec<_>) =
        own.members().zip(own.iter().map(|field| &field.ty)).unzip();
    let (runtime, name, generics) =
        (runtime(), &input.ident, super::bounded(input, types.iter().copied()));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let mut named = generics.clone();
    named.params.push(syn::parse_quote!(const __NAME: ::core::primitive::u64));
    let (for_any_name, ..) = named.split_for_impl();
    let slots: Vec<_> = (0..members.len()).map(|position| format_ident!("F{position}")).collect();
    let fields = match own {
        Fields::Unnamed(_) => code!((#(pub #slots),*);),
        _ => code!({ #(pub #members: #slots),* }),
    };
    let (positions, inline) = (0..members.len(), names::inline());
    let halves: Vec<_> =
        positions.clone().map(|position| names::local("halves", position)).collect();
    code! {
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        pub struct __Mirror<#(#slots),*> #fields

        impl #parameters __rt::Widen for #name #arguments #clause {
            type Repr<__L: __rt::Lanes> = __Mirror<#(__rt::Wide<#types, __L>),*>;
            const __PACKING: __rt::Packing = __rt::Packing::EMPTY
                #(.then(<#types as __rt::Widen>::__PACKING, ::core::mem::offset_of!(Self, #members)))*
                .sized(::core::mem::size_of::<Self>());

            #[inline(always)]
            fn __zero() -> Self {
                Self { #(#members: __rt::zeroed()),* }
            }

            #inline
            fn __zip<__L: __rt::Lanes>(
                ours: &mut __rt::Wide<Self, __L>, theirs: &__rt::Wide<Self, __L>, visit: &mut impl __rt::Leaves<__L>,
            ) {
                #(__rt::Widen::__zip(&mut ours.0.#members, &theirs.0.#members, visit);)*
            }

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
        impl #parameters __rt::NotArray for #name #arguments #clause {}

        unsafe impl #for_any_name __rt::Variant<__NAME> for #name #arguments #clause {
            type Payload = Self;
            const __PLACE: __rt::Option<(::core::primitive::i32, &'static [__rt::Usize])> = __rt::None;

            #[inline(always)]
            fn __make(payload: Self) -> Self { payload }

            #[inline(always)]
            fn __take(value: Self) -> (::core::primitive::bool, Self) { (true, value) }

            #[inline(always)]
            fn __take_lanes<__L: __rt::Lanes>(
                wide: &mut __rt::Wide<Self, __L>,
            ) -> (__rt::Option<__rt::Wide<::core::primitive::i32, __L>>, &mut __rt::Wide<Self, __L>) {
                (__rt::None, wide)
            }
        }

        #[diagnostic::do_not_recommend]
        unsafe impl #parameters #runtime::Value for #name #arguments #clause {
            type __Fields = __Mirror<#(__rt::Field<#types>),*>;
            const __FIELDS: Self::__Fields = __Mirror { #(#members: __rt::Field(#positions, ::core::mem::offset_of!(Self, #members), __rt::PhantomData)),* };
            type __Number = ::core::primitive::u8;
            type __Gradient = Self;
            const __HAS_NARROW_FLOATS: ::core::primitive::bool = false #(| <#types as #runtime::Value>::__HAS_NARROW_FLOATS)*;

            #[inline(always)]
            fn __plus(a: Self, b: Self) -> Self {
                Self { #(#members: #runtime::Value::__plus(a.#members, b.#members)),* }
            }

            #[inline(always)]
            fn __equals(a: &Self, b: &Self) -> ::core::primitive::bool {
                true #(& #runtime::Value::__equals(&{ a.#members }, &{ b.#members }))*
            }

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
    }
}
