//! Small questions about the user's tokens.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr, Ident};

/// An expression without its parentheses and the invisible groups that `macro_rules` adds.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(inner) => ungrouped(&inner.expr),
        Expr::Paren(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

/// The macro resolves no names, so it tells constants from functions by Rust's convention.
pub fn is_constant_name(name: &Ident) -> bool {
    name.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

/// Tokens as a person would have spaced them, for messages.
pub fn text(tokens: &impl ToTokens) -> String {
    let mut text =
        tokens.to_token_stream().to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    for (spaced, tight) in [(" [", "["), (" (", "("), (" . ", "."), (" ,", ","), (" :: ", "::")] {
        let mut from = 0;
        while let Some(found) = text[from..].find(spaced).map(|offset| from + offset) {
            let after_operand =
                text[..found].ends_with(|c: char| c.is_alphanumeric() || "_])".contains(c));
            if after_operand {
                text.replace_range(found..found + spaced.len(), tight);
            }
            from = found + 1;
        }
    }
    text.replace("& mut ", "&mut ")
}

/// The first place where `tokens` have `name`.
pub fn mention(tokens: &impl ToTokens, name: &Ident) -> Option<Ident> {
    tokens.to_token_stream().into_iter().find_map(|token| match token {
        TokenTree::Ident(found) if found == *name => Some(found),
        TokenTree::Group(group) => mention(&group.stream(), name),
        _ => None,
    })
}

/// Whether two names come from one `macro_rules` expansion, so that one can refer to the other.
pub fn same_hygiene(a: &Ident, b: &Ident) -> bool {
    // Stable Rust shows a span's context only through `Debug`, as `#4 bytes(..)`.
    let context = |name: &Ident| {
        let shown = format!("{:?}", name.span());
        shown.strip_prefix('#').and_then(|rest| rest.split(' ').next().map(String::from))
    };
    context(a) == context(b)
}
