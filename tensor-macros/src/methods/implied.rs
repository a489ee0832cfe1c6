//! The methods that a trait of `std` gives by default, which an `impl` needs forms for too.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{ImplItem, ItemImpl, parse_quote};

/// The comparisons that `PartialEq`, `PartialOrd` and `Ord` give by default.
pub fn comparisons(item: &ItemImpl) -> Vec<ImplItem> {
    let own: Vec<_> = item
        .items
        .iter()
        .filter_map(|it| if let ImplItem::Fn(it) = it { Some(&it.sig) } else { None })
        .collect();
    let name = item
        .trait_
        .as_ref()
        .and_then(|(_, path, _)| path.segments.last())
        .map(|it| it.ident.to_string());
    let is = |test: TokenStream| {
        quote!({
            use ::core::cmp::Ordering::*;
            ::core::matches!(self.partial_cmp(other), ::core::option::Option::Some(#test))
        })
    };
    let (required, implied) = match name.as_deref() {
        Some("PartialEq") => ("eq", vec![("ne", quote!({ !(*self == *other) }))]),
        Some("PartialOrd") => (
            "partial_cmp",
            vec![
                ("lt", is(quote!(Less))),
                ("le", is(quote!(Less | Equal))),
                ("gt", is(quote!(Greater))),
                ("ge", is(quote!(Greater | Equal))),
            ],
        ),
        Some("Ord") => {
            let is_greater =
                quote!(::core::matches!(self.cmp(&other), ::core::cmp::Ordering::Greater));
            let both = [
                parse_quote!(fn max(self, other: Self) -> Self { if #is_greater { self } else { other } }),
                parse_quote!(fn min(self, other: Self) -> Self { if #is_greater { other } else { self } }),
            ];
            let is_missing = |it: &syn::ImplItemFn| own.iter().all(|own| own.ident != it.sig.ident);
            // Iterators call `cmp` by a name that no inherent method hides.
            let renamed = item.items.iter().filter_map(|it| match it.clone() {
                ImplItem::Fn(mut it) if it.sig.ident == "cmp" => {
                    it.sig.ident = format_ident!("order_by_ord");
                    Some(it)
                }
                _ => None,
            });
            return both.into_iter().filter(is_missing).chain(renamed).map(ImplItem::Fn).collect();
        }
        _ => return Vec::new(),
    };
    let Some(syn::FnArg::Typed(syn::PatType { ty, .. })) =
        own.iter().find(|it| it.ident == required).and_then(|it| it.inputs.get(1))
    else {
        return Vec::new();
    };
    let missing = implied.into_iter().filter(|(name, _)| own.iter().all(|it| it.ident != name));
    missing
        .map(|(name, body)| {
            let name = format_ident!("{name}");
            parse_quote!(fn #name(&self, other: #ty) -> bool #body)
        })
        .collect()
}
