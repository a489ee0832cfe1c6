//! Turns the IR back into Rust: a kernel's or a helper's forms, and the function that users call.

mod comparison;
mod cpu;
pub mod derivatives;
mod dispatch;
pub mod helper;
pub mod kernel;
pub mod launcher;
pub mod names;
mod record;
pub mod sites;
pub mod static_shape;
mod stricter;
pub mod written;

use proc_macro2::TokenStream;

use crate::ir::Step;
use crate::source::{runtime, runtime_at};
use names::code;

/// Stands for a function whose signature is refused. Its type is the error, so any call will do.
pub fn refused(item: &syn::ItemFn, has_type: bool, error: syn::Error) -> TokenStream {
    let (vis, name, no_lints, runtime) = (&item.vis, &item.sig.ident, no_lints(), runtime());
    let error = error.into_compile_error();
    let mut ty = code!(#runtime::__private::Gated<{ let checked = #error; checked }, ()>);
    let holder = has_type.then(|| {
        let gated = std::mem::replace(&mut ty, code!(#name));
        code!(#no_lints #vis type #name = #gated;)
    });
    code!(#holder #no_lints #vis const #name: #ty = ();)
}

/// Generated code repeats the user's tokens, and lints should see those once, as they were written.
pub fn no_lints() -> TokenStream {
    code!(#[allow(unused, nonstandard_style, private_interfaces, private_bounds, unconditional_panic, deprecated, clippy::all, clippy::pedantic, clippy::nursery)])
}

/// The type of an argument from which rustc can infer the sizes of a helper's tile.
fn sizes_type(tile: Option<&[TokenStream; 2]>) -> TokenStream {
    let sizes = tile.map_or(code!(()), |[rows, columns]| code!([[(); #columns]; #rows]));
    code!(__rt::PhantomData::<#sizes>)
}

/// A function from a value to a part that has the type of the one at `path`. It is never called.
fn part_taker(path: &[Step]) -> TokenStream {
    let steps = path.iter().map(|step| match step {
        Step::Field(member) => code!(.#member),
        Step::Index(_) => code!([0]),
    });
    code!(|whole| whole #(#steps)*)
}

/// The names of `generics`, as arguments.
pub fn generic_arguments(generics: &syn::Generics) -> Vec<&syn::Ident> {
    generics.params.iter().filter_map(crate::signature::name_of).collect()
}
