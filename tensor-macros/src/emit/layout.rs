//! `#[kernel(inline)] impl Layout`. Each method becomes a helper, which kernels reach through the
//! hidden supertraits of `Layout`.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::{Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Result, parse_quote};

use super::names::{self, code};
use super::{generic_arguments, runtime};

pub fn emit(options: &TokenStream, mut item: ItemImpl) -> Result<TokenStream> {
    let ranks = item
        .trait_
        .as_ref()
        .and_then(|(_, path, _)| path.segments.last())
        .filter(|it| it.ident == "Layout");
    let (Some(syn::PathArguments::AngleBracketed(ranks)), "inline") =
        (ranks.map(|it| it.arguments.clone()), options.to_string().as_str())
    else {
        let message = "`#[kernel]` goes on a free function, and `#[kernel(inline)]` also on `impl Layout<R, PARENT>`";
        return Err(Error::new(item.impl_token.span, message));
    };
    let [rank, parent] = ranks.args.iter().collect::<Vec<_>>()[..] else {
        return Err(Error::new_spanned(
            ranks,
            "give the view's rank and its parent's, as in `Layout<2, 1>`",
        ));
    };
    crate::errors::all(crate::attributes::check_methods(&item))?;
    let is_named =
        |member: &ImplItem, name: &str| matches!(member, ImplItem::Fn(it) if it.sig.ident == name);
    if !item.items.iter().any(|member| is_named(member, "is_stored")) {
        item.items.push(parse_quote!(fn is_stored(self, _: [usize; #rank], _: [usize; #parent]) -> bool { true }));
    }
    let (runtime, owner) = (runtime(), item.self_ty.clone());
    let (parameters, _, clause) = item.generics.split_for_impl();
    let (arguments, inline) = (generic_arguments(&item.generics), names::inline());
    let mut helpers = TokenStream::new();
    for member in &mut item.items {
        let ImplItem::Fn(ImplItemFn { sig, block, .. }) = member else { continue };
        let (index, shape) = (code!([__rt::Usize; #rank]), code!([__rt::Usize; #parent]));
        let (tag, inputs, output) = match sig.ident.to_string().as_str() {
            "shape" => (code!(ShapeOf), vec![code!(Self), shape], index),
            "locate" => (code!(Locate), vec![code!(Self), index, shape.clone()], shape),
            "is_stored" => {
                (code!(IsStored), vec![code!(Self), index, shape], code!(::core::primitive::bool))
            }
            _ => continue,
        };
        let (helper, returns) = (format_ident!("{}_of_layout", sig.ident), &sig.output);
        let own = sig.inputs.iter().map(|input| match input {
            FnArg::Receiver(receiver) => {
                let name = receiver.self_token;
                code!(#name: Self)
            }
            FnArg::Typed(input) => code!(#input),
        });
        let function =
            without_self(code!(fn #helper #parameters(#(#own),*) #returns #clause #block), &owner);
        helpers.extend(code! {
            #[#runtime::kernel(inline)]
            #function

            impl #parameters __rt::Forms<__rt::#tag, (#(#inputs,)*), #output> for #owner #clause {
                #[inline]
                fn __reference(cx: &__rt::Context, values: (#(#inputs,)*)) -> __rt::Option<#output> {
                    #helper::__reference::<#(#arguments),*>(cx, values)
                }

                #inline
                fn __varying<__L: __rt::Lanes>(on: __rt::Vector<'_, __L>, values: __rt::Wide<(#(#inputs,)*), __L>) -> __rt::Option<__rt::Wide<#output, __L>> {
                    #helper::__varying::<__L, #(#arguments),*>(on, values.0)
                }

                fn __record(r: &__rt::Recorder, values: (#(__rt::Symbol<#inputs>,)*)) -> __rt::Symbol<#output> {
                    #helper::__record::<#(#arguments),*>(r, values)
                }
            }
        });
        let mut passed = Vec::new();
        for (position, input) in sig.inputs.iter_mut().enumerate() {
            passed.push(match input {
                FnArg::Receiver(receiver) => receiver.self_token.to_token_stream(),
                FnArg::Typed(input) => {
                    let name = names::local("argument", position);
                    *input.pat = parse_quote!(#name);
                    code!(#name)
                }
            });
        }
        *block = parse_quote!({ #helper::<#(#arguments),*>(#(#passed),*) });
    }
    Ok(code!(const _: () = { use #runtime::__private as __rt; #helpers #item };))
}

/// A method's tokens as those of a free function.
fn without_self(tokens: TokenStream, owner: &syn::Type) -> TokenStream {
    let tokens = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(name) if name == "self" => {
            syn::Ident::new("_this", name.span()).into_token_stream()
        }
        TokenTree::Ident(name) if name == "Self" => owner.to_token_stream(),
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), without_self(group.stream(), owner));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        other => other.into(),
    });
    tokens.collect()
}
