//! Finds a module's kernels, and then makes the Python module from their descriptions.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, Item, ItemFn, ItemMod, Meta, Result, Visibility};

use crate::described::{Described, is_named};
use crate::kernel::Kernel;
use crate::{glue, runtime, stub};

pub fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    if !arguments.is_empty() {
        let message = "`module` takes no options; Python's module has the name of this one";
        return Err(Error::new_spanned(arguments, message));
    }
    let refusal = || {
        Error::new_spanned(
            &item,
            "`module` goes on a `mod name { .. }` that has its kernels inside",
        )
    };
    let mut module: ItemMod = syn::parse2(item.clone()).map_err(|_| refusal())?;
    let (_, items) = module.content.as_mut().ok_or_else(refusal)?;
    let (mut kernels, mut errors) = (Vec::new(), TokenStream::new());
    for item in items.iter_mut() {
        let Item::Fn(function) = item else { continue };
        let kernel = as_exported(function);
        let export = function.attrs.extract_if(.., |it| is_named(it, "export")).last();
        if let (Some(export), None) = (export, &kernel) {
            let message = "Python gets only `pub` kernels, and this is not one; remove `#[export]`";
            errors.extend(Error::new_spanned(export, message).into_compile_error());
        }
        kernels.extend(kernel);
    }
    let (runtime, name) = (runtime(), &module.ident);
    let docs = module.attrs.iter().filter(|it| is_named(it, "doc")).map(|it| &it.meta);
    let request =
        quote!(#runtime::describe! { #runtime::bind { #(#[#docs])* #name } #(#kernels)* });
    items.push(Item::Verbatim(quote!(#errors #request)));
    Ok(module.into_token_stream())
}

/// A copy of a `pub` kernel, with `#[kernel]` as its first attribute.
fn as_exported(function: &ItemFn) -> Option<ItemFn> {
    let at = function.attrs.iter().position(|it| is_named(it, "kernel"))?;
    let is_helper = matches!(&function.attrs[at].meta, Meta::List(options)
        if options.tokens.clone().into_iter().any(|it| it.to_string() == "inline"));
    let mut copy = function.clone();
    copy.attrs[..=at].rotate_right(1);
    (matches!(function.vis, Visibility::Public(_)) && !is_helper).then_some(copy)
}

pub fn bind(input: ParseStream) -> Result<TokenStream> {
    let header;
    syn::braced!(header in input);
    let (docs, name): (_, Ident) = (Attribute::parse_outer(&header)?, header.parse()?);
    let (mut kernels, mut errors) = (Vec::new(), TokenStream::new());
    while !input.is_empty() {
        match Kernel::new(input.parse::<Described>()?) {
            Ok(kernel) => kernels.push(kernel),
            Err(error) => errors.extend(error.into_compile_error()),
        }
    }
    let shown = name.unraw().to_string();
    let written = stub::write(&shown, &docs, &kernels).unwrap_or_else(|error| {
        Error::new(name.span(), format!("cannot write `{shown}.pyi`: {error}")).into_compile_error()
    });
    let (runtime, each) = (runtime(), kernels.iter().map(glue::kernel));
    let pyo3 = format!("{runtime}::pyo3");
    Ok(quote! {
        #errors
        #written
        #(#docs)*
        #[#runtime::pyo3::pymodule(name = #shown, crate = #pyo3)]
        #[allow(unused, deprecated, clippy::all, clippy::pedantic, clippy::nursery)]
        fn __python_module(
            __module: &#runtime::pyo3::Bound<'_, #runtime::pyo3::types::PyModule>,
        ) -> #runtime::pyo3::PyResult<()> {
            use #runtime as __py;
            let mut __kernels = ::std::vec::Vec::new();
            #(#each)*
            __py::install(__module, #shown, __kernels)
        }
    })
}
