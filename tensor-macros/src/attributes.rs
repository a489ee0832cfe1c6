//! Refuses the attributes that would change a kernel in Rust, since its other forms cannot follow them.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, ItemFn, Meta, Stmt, Token};

/// Bounds the turns of a `while` or a `loop`.
pub const MAX_ITERS: &str = "max_iters";

/// These and the tools' own change no value.
const INERT: [&str; 11] = [
    "allow", "expect", "warn", "deny", "forbid", "doc", "inline", "cold", "must_use", "rustfmt",
    "clippy",
];

pub fn check_function(item: &ItemFn) -> Vec<Error> {
    let mut errors = Vec::new();
    check(item.sig.to_token_stream(), &["shape"], &mut errors);
    let mut body = (*item.block).clone();
    Unbounding { keeps_values: false }.visit_block_mut(&mut body);
    // Items go to rustc as they are.
    for statement in body.stmts.iter().filter(|it| !matches!(it, Stmt::Item(_))) {
        check(statement.to_token_stream(), &[], &mut errors);
    }
    errors
}

/// Takes `#[max_iters]` off its loops, since rustc does not know it.
pub struct Unbounding {
    /// Whether rustc is still to check that each bound is a `usize`.
    pub keeps_values: bool,
}

impl VisitMut for Unbounding {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (Expr::While(syn::ExprWhile { attrs, .. }) | Expr::Loop(syn::ExprLoop { attrs, .. })) =
            expr
        else {
            return;
        };
        let position = attrs.iter().position(|it| it.path().is_ident(MAX_ITERS));
        let bound = position.map(|at| attrs.remove(at));
        if let Some(Ok(most)) =
            bound.as_ref().filter(|_| self.keeps_values).map(Attribute::parse_args::<Expr>)
        {
            *expr = syn::parse_quote!({ let _: ::core::primitive::usize = #most; #expr });
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// It goes by tokens, to reach every place where an attribute can stand, inside macros too.
fn check(tokens: TokenStream, own: &[&str], errors: &mut Vec<Error>) {
    let mut follows_pound = false;
    for token in tokens {
        match &token {
            TokenTree::Group(group) if follows_pound && group.delimiter() == Delimiter::Bracket => {
                let is_own = |meta: &Meta| own.iter().any(|name| meta.path().is_ident(name));
                if !syn::parse2(group.stream()).is_ok_and(|meta| is_own(&meta) || is_inert(&meta)) {
                    let message = if group.stream().to_string().starts_with(MAX_ITERS) {
                        "`#[max_iters(N)]` goes once, right before the word `while` or `loop`"
                    } else {
                        "this attribute cannot stand inside a kernel; put a `#[cfg]` on a constant, and test \
                         that with `if`"
                    };
                    errors.push(Error::new(group.span(), message));
                }
            }
            TokenTree::Group(group) => check(group.stream(), own, errors),
            _ => {}
        }
        follows_pound = matches!(&token, TokenTree::Punct(it) if it.as_char() == '#' || (follows_pound && it.as_char() == '!'));
    }
}

fn is_inert(meta: &Meta) -> bool {
    match meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|parts| parts.iter().skip(1).all(is_inert)),
        _ => INERT.iter().any(|name| meta.path().segments[0].ident == name),
    }
}
