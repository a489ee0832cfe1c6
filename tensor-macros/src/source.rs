//! Small questions about the user's tokens.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Delimiter, Group, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{BinOp, Expr, Ident, Pat, Token};

/// An expression without its parentheses and the invisible groups that `macro_rules` adds.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(inner) => ungrouped(&inner.expr),
        Expr::Paren(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

pub fn is_compound_assignment(op: BinOp) -> bool {
    !matches!(op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_))
        && op.to_token_stream().to_string().ends_with('=')
}

/// The macro resolves no names, so it tells constants from functions by Rust's convention.
pub fn is_constant_name(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

/// An array's length, if it is written as a number.
pub fn literal_len(len: &TokenStream) -> Option<usize> {
    syn::parse2::<syn::LitInt>(len.clone()).ok()?.base10_parse().ok()
}

/// The value, the pattern and the guard of `matches!`.
pub fn matches_arguments(input: ParseStream) -> syn::Result<(Expr, Pat, Option<Expr>)> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((value, pattern, guard))
}

/// Tokens on one line, spaced as they were written, for messages.
pub fn text(tokens: &impl ToTokens) -> String {
    let mut text = String::new();
    append(tokens.to_token_stream(), &mut text);
    text
}

fn append(tokens: TokenStream, text: &mut String) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut previous: Option<TokenTree> = None;
    for token in tokens {
        // What `macro_rules` pastes, and a chain over several lines, touch nothing in the source.
        let is_tight = previous.as_ref().is_none_or(|previous| match (previous, &token) {
            (TokenTree::Punct(it), _) if it.spacing() == Spacing::Joint => true,
            (_, TokenTree::Punct(it)) if ".,".contains(it.as_char()) => true,
            (_, TokenTree::Group(it))
                if it.delimiter() == Delimiter::Bracket && text.ends_with(is_word) =>
            {
                true
            }
            (_, TokenTree::Ident(_) | TokenTree::Literal(_)) if text.ends_with(is_word) => false,
            _ => previous.span().end() == token.span().start(),
        });
        text.extend((!is_tight).then_some(' '));
        if let TokenTree::Group(group) = &token {
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::Brace => ("{ ", " }"),
                Delimiter::None => ("", ""),
            };
            text.push_str(open);
            append(group.stream(), text);
            text.push_str(close);
        } else {
            text.push_str(&token.to_string().replace(RECEIVER, "self"));
        }
        previous = Some(token);
    }
}

/// The first place where `tokens` have `name`.
pub fn mention(tokens: &impl ToTokens, name: &Ident) -> Option<Ident> {
    tokens.to_token_stream().into_iter().find_map(|token| match token {
        TokenTree::Ident(found) if found == *name => Some(found),
        TokenTree::Group(group) => mention(&group.stream(), name),
        _ => None,
    })
}

/// Every name in `tokens`.
pub fn names_in(tokens: &impl ToTokens) -> Vec<Ident> {
    let names = tokens.to_token_stream().into_iter().flat_map(|token| match token {
        TokenTree::Ident(name) => vec![name],
        TokenTree::Group(group) => names_in(&group.stream()),
        _ => Vec::new(),
    });
    names.collect()
}

/// Whether two names come from one `macro_rules` expansion.
pub fn same_hygiene(a: &Ident, b: &Ident) -> bool {
    // Stable Rust shows a span's context only through `Debug`, as `#4 bytes(..)`.
    let context = |name: &Ident| {
        let shown = format!("{:?}", name.span());
        shown.strip_prefix('#').and_then(|rest| rest.split(' ').next().map(String::from))
    };
    context(a) == context(b)
}

/// Whether one name can refer to the local or the label that the other declares.
///
/// A name that a procedural macro has made has a context of its own, which usually hides nothing.
pub fn may_be_same(a: &Ident, b: &Ident) -> bool {
    let is_written = |name: &Ident| {
        name.span().source_text().is_some_and(|text| *name == text.trim_start_matches('\''))
    };
    a.unraw() == b.unraw() && (same_hygiene(a, b) || !is_written(a) || !is_written(b))
}

/// The path of `tensor-core`, under the name that the user's manifest gives it.
pub fn runtime() -> TokenStream {
    let name = match crate_name("tensor-core") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "tensor_core".into(),
    };
    let name = syn::Ident::new(&name, Span::call_site());
    quote::quote!(::#name)
}

/// The same path, as if the user had written it at `span`, where rustc then points its errors.
pub fn runtime_at(span: Span) -> TokenStream {
    let moved = runtime().into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    moved.collect()
}

/// What `self` is called once a method is a free function.
pub const RECEIVER: &str = "__self";

/// The line and the column at which a token starts, by which two readings of the source agree.
pub type Spot = (usize, usize);

pub fn spot(span: Span) -> Spot {
    (span.start().line, span.start().column)
}

/// A name as a generic argument. The run time has the same function.
pub fn name_of(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

pub fn has_lifetime(ty: &impl ToTokens) -> bool {
    ty.to_token_stream().to_string().contains('\'')
}

/// Whether it is spelled as `Type::Variant` is, and not as a constant.
pub fn is_variant_path(path: &syn::Path) -> bool {
    let mut names = path.segments.iter().rev().map(|it| &it.ident);
    names.next().is_some_and(|it| it.to_string().contains(char::is_lowercase))
        && names.next().is_some_and(is_constant_name)
}

/// That of the struct or the variant that a path ends in.
pub fn variant_of(path: &syn::Path) -> u64 {
    path.segments.last().map_or(0, |last| name_of(&last.ident.unraw().to_string()))
}

pub fn replace_names(
    tokens: TokenStream,
    replace: &dyn Fn(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let tokens = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(name) => replace(&name).unwrap_or_else(|| name.into_token_stream()),
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), replace_names(group.stream(), replace));
            inner.set_span(group.span());
            inner.into_token_stream()
        }
        other => other.into(),
    });
    tokens.collect()
}

pub fn first_type_argument(segment: &syn::PathSegment) -> Option<syn::Type> {
    let syn::PathArguments::AngleBracketed(list) = &segment.arguments else { return None };
    syn::parse2(list.args.first()?.to_token_stream()).ok()
}

/// `ty` without named lifetimes, which generated functions do not declare.
pub fn elided(ty: &syn::Type) -> syn::Type {
    struct Eliding;

    impl syn::visit_mut::VisitMut for Eliding {
        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            if lifetime.ident != "static" {
                *lifetime = syn::Lifetime::new("'_", lifetime.span());
            }
        }
    }

    let mut ty = ty.clone();
    syn::visit_mut::VisitMut::visit_type_mut(&mut Eliding, &mut ty);
    ty
}

/// The most fields of a tuple that is a `Value`.
pub const WIDEST_TUPLE: usize = 20;
