//! Turns the IR back into Rust: a kernel's or a helper's forms, and the function that users call.

mod cpu;
pub mod derive;
pub mod helper;
pub mod kernel;
mod launcher;
mod names;
mod record;
mod sites;
mod static_shape;
mod stricter;
mod written;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};

use crate::ir::{Place, Step};
use names::code;

/// The path of `tensor-core`, under the name that the user's manifest gives it.
fn runtime() -> TokenStream {
    let name = match crate_name("tensor-core") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "tensor_core".into(),
    };
    let name = syn::Ident::new(&name, Span::call_site());
    quote::quote!(::#name)
}

/// Generated code repeats the user's tokens, and lints should see those once, as they were written.
fn no_lints() -> TokenStream {
    code!(#[allow(unused, nonstandard_style, unconditional_panic, deprecated, clippy::all, clippy::pedantic, clippy::nursery)])
}

/// A function from a variable to a part that has the type of `place`. It is never called.
fn part_taker(place: &Place) -> TokenStream {
    let steps = place.path.iter().map(|step| match step {
        Step::Field(member) => code!(.#member),
        Step::Index(_) => code!([0]),
    });
    code!(|whole| whole #(#steps)*)
}

/// The names of `generics`, as arguments.
fn generic_arguments(generics: &syn::Generics) -> Vec<&syn::Ident> {
    let names = generics.params.iter().filter_map(|param| match param {
        syn::GenericParam::Type(it) => Some(&it.ident),
        syn::GenericParam::Const(it) => Some(&it.ident),
        syn::GenericParam::Lifetime(_) => None,
    });
    names.collect()
}
