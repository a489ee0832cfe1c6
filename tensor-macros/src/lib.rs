//! The compiler behind `#[kernel]`. Use it through `tensor-core`.
//!
//! `pipeline` takes a function through `parse`, `analyse`, `loops`, `schedule` and `lower` to `emit`.

mod analyse;
mod attributes;
mod derive;
mod describe;
mod differentiate;
mod emit;
mod errors;
mod ir;
mod items;
mod loops;
mod lower;
mod methods;
mod parse;
mod pipeline;
mod schedule;
mod signature;
mod source;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;
use syn::{Error, Item, Result};

use methods::Route;
use signature::Signature;

/// Compiles a function for SIMD threads and for GPUs.
///
/// A call takes tensors or views, runs where they live, and returns a `Result`.
///
/// | Attribute | Meaning |
/// | --- | --- |
/// | `#[kernel]` | a kernel |
/// | `#[kernel(cpu(B = 64), gpu(B = 16))]` | a kernel whose constant `B` depends on the device |
/// | `#[kernel(fma)]` | a kernel or helper in which `a * b + c` may round once, for speed |
/// | `#[kernel(inline)]` | a helper that kernels call, or an `impl` or a trait whose methods they call |
/// | `#[kernel(grad(x, weight))]` | a kernel that has `name::backward`, `name::tangent` and `name::check` |
/// | `#[kernel(inline, grad)]` | a helper, an `impl` or a trait that derivatives can pass through |
/// | `#[max_iters(n)]` on a `while` or a `loop` | faults after `n` turns; a derivative needs such a bound |
/// | `#[shape(m, n)]` on a view | names its extents for the body; a name used twice must agree |
#[proc_macro_attribute]
pub fn kernel(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand(arguments.into(), item.into()).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets kernels and views hold a `Copy` struct or enum whose fields are values.
///
/// A struct that has views among its fields can then be a kernel's parameter.
#[proc_macro_derive(Value)]
pub fn derive_value(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(item);
    derive::value(&input).unwrap_or_else(Error::into_compile_error).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn impl_marked(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    methods::resume(input.into(), Route::Marked { has_grad: false })
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

#[doc(hidden)]
#[proc_macro]
pub fn impl_marked_with_grad(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    methods::resume(input.into(), Route::Marked { has_grad: true })
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

#[doc(hidden)]
#[proc_macro]
pub fn impl_unmarked(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    methods::resume(input.into(), Route::Unmarked).unwrap_or_else(Error::into_compile_error).into()
}

/// Takes a macro's path, a group and some kernels. Calls that macro with the group and their descriptions.
#[doc(hidden)]
#[proc_macro]
pub fn describe(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse_macro_input!(input with describe::answer).into()
}

/// Gives only the hidden items, for structs and impls of operators that another crate defines.
#[doc(hidden)]
#[proc_macro]
pub fn foreign(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let syn::File { items, .. } = syn::parse_macro_input!(input);
    let expanded = items.into_iter().map(|item| match item {
        Item::Struct(item) => derive::foreign(&item.into()),
        Item::Impl(item) => methods::foreign(item),
        other => Err(Error::new_spanned(other, "expected a struct or an `impl`")),
    });
    expanded.collect::<Result<TokenStream>>().unwrap_or_else(Error::into_compile_error).into()
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let item = syn::parse2(item)?;
    if let Some(request) = signature::groups::ask_for_definition(&arguments, &item) {
        return Ok(request);
    }
    let mut item = match item {
        Item::Fn(function) => function,
        item @ (Item::Impl(_) | Item::Trait(_)) => return Ok(methods::expand(&arguments, item)),
        other => {
            let message = "`#[kernel]` goes on a function, and `#[kernel(inline)]` also on an `impl` or a trait";
            let error = Error::new_spanned(&other, message).into_compile_error();
            return Ok(quote::quote!(#error #other));
        }
    };
    if let Some(refusal) = methods::on_one_method(&item) {
        return Ok(refusal);
    }
    let has_type = source::names_in(&arguments).iter().any(|it| it == "inline" || it == "grad");
    signature::operators::add_implied_bounds(&mut item.sig.generics);
    Ok(match items::hoist(&mut item).and_then(|()| Signature::parse(arguments, &item)) {
        Ok(signature) => pipeline::compile(&item, &signature),
        Err(error) => emit::refused(&item, has_type, error),
    })
}
