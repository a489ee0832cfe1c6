//! Turns the IR back into Rust: a kernel's or a helper's forms, and the function that users call.

mod cpu;
pub mod derive;
pub mod helper;
pub mod kernel;
mod launcher;
pub mod layout;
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

/// The same path, as if the user had written it at `span`, where rustc then points its errors.
fn runtime_at(span: Span) -> TokenStream {
    let moved = runtime().into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    moved.collect()
}

/// Stands for a function whose signature is refused. Its type is the error, so any call will do.
pub fn refused(item: &syn::ItemFn, is_helper: bool, error: syn::Error) -> TokenStream {
    let (vis, name, no_lints, runtime) = (&item.vis, &item.sig.ident, no_lints(), runtime());
    let error = error.into_compile_error();
    let mut ty = code!(#runtime::__private::Gated<{ let checked = #error; checked }, ()>);
    let holder = is_helper.then(|| {
        let gated = std::mem::replace(&mut ty, code!(#name));
        code!(#no_lints #vis type #name = #gated;)
    });
    code!(#holder #no_lints #vis const #name: #ty = ();)
}

/// Generated code repeats the user's tokens, and lints should see those once, as they were written.
fn no_lints() -> TokenStream {
    code!(#[allow(unused, nonstandard_style, unconditional_panic, deprecated, clippy::all, clippy::pedantic, clippy::nursery)])
}

/// The type of an argument from which rustc can infer the sizes of a helper's tile.
fn sizes_type(tile: Option<&[TokenStream; 2]>) -> TokenStream {
    let sizes = tile.map_or(code!(()), |[rows, columns]| code!([[(); #columns]; #rows]));
    code!(__rt::PhantomData::<#sizes>)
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
