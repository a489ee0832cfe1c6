//! `#[kernel(inline)]` on an `impl` or a trait. The item stays as it was written, for ordinary Rust.
//!
//! Each method also becomes a helper. `tensor-core`'s `dispatch` says how a kernel finds that.

mod forms;
mod free;
pub mod hiding;
mod implied;
mod impls;
mod recursion;
mod traits;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, Ident, Item, ItemImpl, Result};

use crate::attributes::Unbounding;
use crate::signature::operators::operators_of;
use crate::source::{has_lifetime, mention, runtime};
pub use impls::Route;

/// `std` has derive macros of these names, or they would be found without being imported.
const STANDARD: [&str; 6] = ["Clone", "Default", "Eq", "Ord", "Debug", "Hash"];

pub fn expand(options: &TokenStream, item: Item) -> TokenStream {
    let mut original = item.clone();
    syn::visit_mut::visit_item_mut(&mut Unbounding { keeps_values: true }, &mut original);
    let original = original.into_token_stream();
    let expanded = match item {
        _ if mention(options, &syn::parse_quote!(inline)).is_none() => Err(Error::new_spanned(
            original.clone().into_iter().find(|it| ["impl", "trait"].contains(&&*it.to_string())),
            "a kernel is a free function; write `#[kernel(inline)]` for methods that kernels call",
        )),
        Item::Trait(item) => traits::expand(options, item),
        Item::Impl(item) => choose_route(options, item),
        _ => unreachable!("only these have methods"),
    };
    expanded.unwrap_or_else(|error| [error.into_compile_error(), original].into_iter().collect())
}

fn choose_route(options: &TokenStream, item: ItemImpl) -> Result<TokenStream> {
    let Some((_, path, _)) = &item.trait_ else {
        return impls::expand(options, item, Route::Inherent);
    };
    if matches!(&*item.self_ty, syn::Type::Path(it) if has_lifetime(it)) {
        let message = "a kernel cannot use a trait of a struct of views; write inherent methods, and pass a closure where the type would vary";
        return Err(Error::new_spanned(path, message));
    }
    let mut bare = path.clone();
    let name = bare.segments.last_mut().map_or_else(String::new, |last| {
        last.arguments = syn::PathArguments::None;
        last.ident.to_string()
    });
    let fix = match name.as_str() {
        "Index" | "IndexMut" => "write a method that gives the value, such as `get`",
        "Deref" | "DerefMut" => "name the field",
        "Sum" | "Product" => "use `fold`, or `reduce` on a computed tensor",
        "Iterator" => "write an inherent `next`, and loop with `while let`",
        "Default" | "Clone" => return Ok(item.into_token_stream()),
        _ if STANDARD.contains(&&*name) || !operators_of(&name).is_empty() => {
            return impls::expand(options, item, Route::Unmarked);
        }
        _ => {
            // A marked trait shares its name with a macro, which then hides the other. The call has
            // a block to itself, or rustc would wait to see whether it defines that name.
            let runtime = runtime();
            return Ok(quote! {
                const _: () = {
                    #[allow(unused)]
                    use #runtime::__private::impl_unmarked as __Trait;
                    const _: () = {
                        use #bare as __Trait;
                        const _: () = { __Trait! { (#options) #item } };
                    };
                };
            });
        }
    };
    Err(Error::new_spanned(path, format!("a kernel cannot use an `impl {name}`; {fix}")))
}

/// Goes on from `choose_route`.
pub fn resume(input: TokenStream, route: Route) -> Result<TokenStream> {
    let (options, item) = syn::parse::Parser::parse2(
        |input: syn::parse::ParseStream| Ok((input.parse::<proc_macro2::Group>()?, input.parse()?)),
        input,
    )?;
    impls::expand(&options.stream(), item, route)
}

pub fn foreign(mut item: ItemImpl) -> Result<TokenStream> {
    let hidden = impls::hidden_items(&quote!(inline, grad), &mut item, Route::Unmarked)?;
    Ok(quote!(const _: () = { #hidden };))
}

/// Refuses the attribute on a lone method, which cannot have items beside it.
pub fn on_one_method(function: &syn::ItemFn) -> Option<TokenStream> {
    let own: Ident = syn::Ident::new("Self", function.sig.ident.span());
    let inner = function.block.stmts.iter().filter(|it| !matches!(it, syn::Stmt::Item(_)));
    let is_method = function.sig.receiver().is_some()
        || mention(&function.sig, &own).is_some()
        || inner.into_iter().any(|it| mention(it, &own).is_some());
    is_method.then(|| {
        let message = "this is a method; put `#[kernel(inline)]` on its whole `impl`, and call it from a \
                       kernel, which is a free function";
        let mut function = function.clone();
        free::strip_shapes(&mut function.sig);
        let error = Error::new(function.sig.ident.span(), message).into_compile_error();
        quote!(#error #function)
    })
}
