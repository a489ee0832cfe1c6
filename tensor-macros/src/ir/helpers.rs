//! What constants may say of a function's helpers, into which only rustc can see.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

/// The type that holds the forms of the helper at this position in the function's list.
pub fn name(position: usize) -> Ident {
    format_ident!("__Helper{position}", span = Span::mixed_site())
}

/// A constant that says whether any of these helpers has long loops of its own.
pub fn any_has_long_loops(positions: impl IntoIterator<Item = usize>) -> TokenStream {
    let helpers = positions.into_iter().map(name);
    quote_spanned!(Span::mixed_site()=> const { false #(|| #helpers::__HAS_LONG_LOOPS)* })
}
