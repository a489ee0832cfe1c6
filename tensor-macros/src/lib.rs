//! The compiler behind `#[kernel]`. Use it through `tensor-core`.
//!
//! `pipeline` takes a function through `parse`, `analyse`, `loops`, `schedule` and `lower` to `emit`.

mod analyse;
mod attributes;
mod emit;
mod errors;
mod ir;
mod loops;
mod lower;
mod parse;
mod pipeline;
mod schedule;
mod signature;
mod source;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;
use syn::{Error, Item, ItemFn, Result};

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
/// | `#[kernel(inline)]` | a helper that kernels call, or the `impl` of a `Layout` |
/// | `#[shape(m, n)]` on a view | names its extents for the body; a name used twice must agree |
#[proc_macro_attribute]
pub fn kernel(
    arguments: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expand(arguments.into(), item.into()).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets kernels take, hold and return a `Copy` struct whose fields are values.
#[proc_macro_derive(Value)]
pub fn derive_value(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(item);
    emit::derive::value(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let item = match syn::parse2(item)? {
        Item::Fn(function) => function,
        Item::Impl(layout) => return emit::layout::emit(&arguments, layout),
        other => return Err(Error::new_spanned(other, "`#[kernel]` goes on a function")),
    };
    let is_helper = source::mention(&arguments, &syn::parse_quote!(inline)).is_some();
    let signature = match Signature::parse(arguments, &item) {
        Ok(signature) => signature,
        Err(error) => return Ok(emit::refused(&item, is_helper, error)),
    };
    Ok(compile(&item, &signature).unwrap_or_else(|error| {
        let placeholder =
            if is_helper { emit::helper::placeholder } else { emit::kernel::placeholder };
        [error.into_compile_error(), placeholder(&item, &signature)].into_iter().collect()
    }))
}

fn compile(item: &ItemFn, signature: &Signature) -> Result<TokenStream> {
    let function = pipeline::checked(item, signature)?;
    Ok(if signature.is_helper {
        emit::helper::emit(item, signature, &function, &pipeline::helper(signature, &function))
    } else {
        let forms = pipeline::kernel(item, signature, &function)?;
        emit::kernel::emit(item, signature, &function, &forms)
    })
}
