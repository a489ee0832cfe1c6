//! The attribute behind `tensor_python::module`. Use it through `tensor-python`.
//!
//! `module` has the kernel compiler describe each `pub` kernel, and `bind` gets the answer.

mod described;
mod glue;
mod instances;
mod kernel;
mod module;
mod shapes;
mod stub;

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};

/// Makes a Python module of the same name, with a function for each `pub` kernel that is written in it.
///
/// ```ignore
/// #[tensor_python::module]
/// mod my_ops {
///     use tensor_core::prelude::*;
///
///     /// Becomes the docstring.
///     #[kernel(grad(x))]
///     #[export(T = [f32, f64], R = 1..=3)]
///     pub fn square<T: Float, const R: usize>(
///         #[shape(..dims)] x: Slice<T, R>,
///         #[shape(..dims)] mut out: SliceMut<T, R>,
///     ) {
///         for at in par(dims) {
///             out[at] = x[at] * x[at];
///         }
///     }
/// }
/// ```
///
/// `#[export]` gives each generic of a kernel a value, a list or a range. Every combination is compiled.
/// Under maturin the macro also writes the type stub, `my_ops.pyi`, beside `Cargo.toml`.
#[proc_macro_attribute]
pub fn module(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let expanded = module::expand(arguments.into(), item.clone());
    expanded.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn bind(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse_macro_input!(input with module::bind).into()
}

/// The path of what generated code calls, under the name that the user's manifest gives the crate.
fn runtime() -> TokenStream {
    let name = match crate_name("tensor-python") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "tensor_python".into(),
    };
    let name = syn::Ident::new(&name, Span::call_site());
    quote::quote!(::#name::__private)
}
