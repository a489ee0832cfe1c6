//! A struct gets a mirror that is generic in every field. Filled with vectors, that is its form in SIMD
//! lanes. Filled with positions, it names the fields for the recorder. It is also the struct's twin.

use proc_macro2::{Ident, TokenStream};
use quote::format_ident;
use syn::{DeriveInput, Fields};

use super::gradient::Twin;
use crate::emit::names::{self, code};
use crate::source::runtime;

pub fn value(input: &DeriveInput, own: &Fields, twin: Twin) -> TokenStream {
    let mirror = generic_struct(&format_ident!("__Mirror"), own);
    let of_mirror = (twin == Twin::Separate).then(|| impls(&mirror, Twin::Itself));
    let of_input = impls(input, twin);
    code!(#[derive(::core::clone::Clone, ::core::marker::Copy)] #mirror #of_input #of_mirror)
}

/// A struct with these fields, each of a type parameter of its own.
pub fn generic_struct(name: &Ident, own: &Fields) -> DeriveInput {
    let (members, slots) = (own.members(), (0..own.len()).map(|at| format_ident!("__F{at}")));
    let slots: Vec<_> = slots.collect();
    let fields = match own {
        Fields::Unnamed(_) => code!((#(pub #slots),*);),
        _ => code!({ #(pub #members: #slots),* }),
    };
    syn::parse_quote!(pub struct #name<#(#slots),*> #fields)
}

fn fields_of(input: &DeriveInput) -> &Fields {
    let syn::Data::Struct(data) = &input.data else { unreachable!("it is a struct") };
    &data.fields
}

/// The items of `Value` that lead to its gradient and back.
fn conversions(input: &DeriveInput, twin: Twin) -> TokenStream {
    let (own, runtime, inline) = (fields_of(input), runtime(), names::inline());
    let (members, types): (Vec<_>, Vec<_>) = own.members().zip(own.iter().map(|it| &it.ty)).unzip();
    let name = &input.ident;
    let name = if twin == Twin::Itself { code!(#name) } else { code!(__Mirror) };
    let [gradient, widens] = twin.gradient(input, &name, &types);
    if twin == Twin::Needless {
        return code!(type __Gradient = #gradient;);
    }
    // They are called only if it widens, and its gradient is then this.
    let filled = if twin == Twin::Itself {
        gradient.clone()
    } else {
        code!(__Mirror<#(<#types as #runtime::Value>::__Gradient),*>)
    };
    let (wide, wide_gradient) =
        (code!(__rt::Wide<Self, __L>), code!(__rt::Wide<Self::__Gradient, __L>));
    code! {
        type __Gradient = #gradient;
        const __WIDENS: ::core::primitive::bool = #widens;

        #[inline(always)]
        fn __lift(value: Self) -> Self::__Gradient {
            __rt::same(#name { #(#members: #runtime::Value::__lift(value.#members)),* })
        }

        #[inline(always)]
        fn __lower(gradient: Self::__Gradient) -> Self {
            let gradient: #filled = __rt::same(gradient);
            Self { #(#members: #runtime::Value::__lower(gradient.#members)),* }
        }

        #inline
        fn __lift_lanes<__L: __rt::Lanes>(on: __rt::Vector<'_, __L>, wide: #wide) -> #wide_gradient {
            __rt::same_lanes::<#filled, _, _>(__rt::Wide(__Mirror { #(#members: #runtime::Value::__lift_lanes(on, wide.0.#members)),* }))
        }

        #inline
        fn __lower_lanes<__L: __rt::Lanes>(on: __rt::Vector<'_, __L>, wide: #wide_gradient) -> #wide {
            let wide: __rt::Wide<#filled, __L> = __rt::same_lanes(wide);
            __rt::Wide(__Mirror { #(#members: <#types as #runtime::Value>::__lower_lanes(on, wide.0.#members)),* })
        }
    }
}

fn impls(input: &DeriveInput, twin: Twin) -> TokenStream {
    let own = fields_of(input);
    let (members, types): (Vec<_>, Vec<_>) =
        own.members().zip(own.iter().map(|field| &field.ty)).unzip();
    let (runtime, name, generics) =
        (runtime(), &input.ident, super::bounded(input, types.iter().copied()));
    let (parameters, arguments, clause) = generics.split_for_impl();
    let mut named = generics.clone();
    named.params.push(syn::parse_quote!(const __NAME: ::core::primitive::u64));
    let (for_any_name, ..) = named.split_for_impl();
    let (positions, inline, conversions) =
        (0..members.len(), names::inline(), conversions(input, twin));
    let halves: Vec<_> =
        positions.clone().map(|position| names::local("halves", position)).collect();
    code! {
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
            #conversions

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
