//! Finds an unmarked inherent method that hides a trait's. Rust would call that, and a kernel not.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Generics, Ident, Type};

use super::free::{Method, Owner};
use crate::emit::written::example_arguments;
use crate::emit::{generic_arguments, names, no_lints};
use crate::ir::Kind;
use crate::parse::arity_of;
use crate::signature::bare;
use crate::source::{mention, replace_names, text};

/// Rust looks for a trait's method before it takes an array for a slice, and a kernel does not.
const OF_SLICES: [&str; 12] = [
    "len",
    "is_empty",
    "iter",
    "iter_mut",
    "swap",
    "fill",
    "reverse",
    "contains",
    "get",
    "first",
    "last",
    "copy_from_slice",
];

/// Defines the module `without_traits`, whose constants tell of the inherent methods that have these
/// names, unless the generics have no example.
///
/// A module without traits sees only inherent items, which come before the constants that it adds.
pub fn probe(
    ty: &Type,
    generics: &Generics,
    methods: &[Ident],
    by_value: bool,
) -> Option<TokenStream> {
    let (parameters, example) = (generic_arguments(generics), example_arguments(generics)?);
    let ty = super::forms::anywhere(replace_names(quote!(#ty), &|name| {
        parameters.iter().position(|it| *it == name).map(|at| example[at].clone())
    }));
    let (look_ups, no_lints): (Vec<_>, _) =
        (methods.iter().map(names::look_up).collect(), no_lints());
    // Rust tries a method that takes `self` before one that takes `&self`, inherent or not.
    let marks: Vec<_> = methods.iter().map(by_value_mark).collect();

    Some(quote! {
        #no_lints
        #[no_implicit_prelude]
        mod without_traits {
            use ::core::mem::size_of_val;

            pub(super) trait Named { type Type; }
            type Own = <() as Named>::Type;
            trait Absent { #(const #methods: u8 = 0; const #look_ups: u8 = 0; const #marks: u8 = 0;)* }
            impl Absent for Own {}
            pub(super) const ARE_MARKED: bool =
                #((size_of_val(&<Own>::#methods) == 1 || size_of_val(&<Own>::#look_ups) == 0))&&*;
            pub(super) const TAKE_SELF_ALIKE: bool =
                #((size_of_val(&<Own>::#look_ups) == 1 || (size_of_val(&<Own>::#marks) == 0) == #by_value))&&*;
        }
        #no_lints
        impl without_traits::Named for () { type Type = #ty; }
    })
}

/// A constant that a marked inherent method has if it takes `self` by value.
pub fn by_value_mark(method: &Ident) -> Ident {
    format_ident!("__by_value_{}", method)
}

/// Refuses a hidden method. A generic one cannot be named without its arguments, and so goes unchecked.
pub fn check(method: &Method, owner: &Owner) -> Option<TokenStream> {
    let (name, ty) = (&method.name, &owner.ty);
    let is_ours = method.helper.sig.ident.to_string().starts_with("__");
    if matches!(bare(ty), Type::Array(_)) && !is_ours && OF_SLICES.iter().any(|it| name == it) {
        let message =
            format!("in a kernel, `{name}` on an array is the standard one; rename this method");
        return Some(syn::Error::new(name.span(), message).into_compile_error());
    }
    let Type::Path(path) = bare(ty) else { return None };
    let is_built_in =
        Kind::of_name(&text(ty)) != Kind::Unknown && arity_of(&name.to_string()).is_some();
    let mut inputs = method.signature.parameters.iter();
    let is_generic = !method.generics.params.is_empty()
        || inputs.any(|it| mention(&it.ty, &format_ident!("impl")).is_some());
    let is_blanket = owner.generics.type_params().any(|it| path.path.is_ident(&it.ident));
    if is_built_in || is_generic || is_ours || is_blanket {
        return None;
    }
    let probe = probe(ty, &owner.generics, std::slice::from_ref(name), method.takes_self)?;
    let message = format!(
        "`{}` also has an inherent `{name}`, which a kernel would confuse with this; rename one, or \
         mark both, with the same form of `self`",
        text(ty)
    );
    let is_clear = quote!(without_traits::ARE_MARKED && without_traits::TAKE_SELF_ALIKE);
    Some(
        quote_spanned!(name.span()=> #probe const _: () = ::core::assert!(#is_clear, "{}", #message);),
    )
}
