//! Reads `#[export(T = [f32, f64], R = 1..=3)]`.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, GenericArgument, GenericParam, Ident, LitInt, Result, Token};

use crate::described::{Described, is_named};
use crate::shapes::names_in;

/// Each is a kernel to compile, so more is likelier a slip than a wish.
const MOST_INSTANCES: usize = 256;

/// The values of each generic, in the order of their declarations.
pub struct Choices(pub Vec<(Ident, Vec<TokenStream>)>);

impl Choices {
    /// Every combination, starting with the first of each.
    pub fn instances(&self) -> Vec<Vec<&TokenStream>> {
        self.0.iter().fold(vec![Vec::new()], |earlier, (_, values)| {
            let pairs = earlier.iter().flat_map(|it| values.iter().map(move |value| (it, value)));
            pairs.map(|(choice, value)| [&choice[..], &[value]].concat()).collect()
        })
    }
}

pub fn choices(kernel: &Described) -> Result<Choices> {
    let mut listed = Vec::new();
    for attribute in kernel.attributes.iter().filter(|it| is_named(it, "export")) {
        listed.extend(attribute.parse_args_with(|input: ParseStream| {
            Punctuated::<_, Token![,]>::parse_terminated_with(input, setting)
        })?);
    }
    let (mut choices, mut count) = (Vec::new(), 1usize);
    for generic in &kernel.generics.params {
        let (name, example) = match generic {
            GenericParam::Type(it) => (&it.ident, "[f32, f64]"),
            GenericParam::Const(it) => (&it.ident, "[1, 2]"),
            GenericParam::Lifetime(_) => continue,
        };
        let Some(at) = listed.iter().position(|it| it.0 == *name) else {
            let message = format!(
                "say at which `{name}` Python gets this kernel, as in `#[export({name} = {example})]`"
            );
            return Err(Error::new(name.span(), message));
        };
        let (set, values) = listed.remove(at);
        count = count.saturating_mul(values.len());
        let problem = match values.len() {
            0 => Some("needs at least one value".into()),
            2.. if !shows_in_arrays(kernel, name) => Some(
                "is in no array's type or shape, so a call cannot choose it; give it one value"
                    .into(),
            ),
            _ if count > MOST_INSTANCES => {
                Some(format!("makes over {MOST_INSTANCES} combinations, each of which is compiled"))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Error::new(set.span(), format!("`{name}` {problem}")));
        }
        choices.push((set, values));
    }
    listed.first().map_or(Ok(Choices(choices)), |(name, _)| {
        let message = format!(
            "`{name}` is listed twice, or is no generic that a caller of this kernel chooses"
        );
        Err(Error::new(name.span(), message))
    })
}

fn setting(input: ParseStream) -> Result<(Ident, Vec<TokenStream>)> {
    let name = input.parse()?;
    input.parse::<Token![=]>()?;
    let values = if input.peek(syn::token::Bracket) {
        let list;
        syn::bracketed!(list in input);
        let values = Punctuated::<GenericArgument, Token![,]>::parse_terminated(&list)?;
        values.iter().map(ToTokens::to_token_stream).collect()
    } else if input.peek(LitInt) && input.peek2(Token![..]) {
        let (start, limits): (LitInt, _) = (input.parse()?, input.parse()?);
        let end = input.parse::<LitInt>()?.base10_parse::<u32>()?;
        let end = u64::from(end) + u64::from(matches!(limits, syn::RangeLimits::Closed(_)));
        let values = (start.base10_parse()?..end).take(MOST_INSTANCES + 1);
        values.map(Literal::u64_unsuffixed).map(|it| quote!(#it)).collect()
    } else {
        vec![input.parse::<GenericArgument>()?.into_token_stream()]
    };
    Ok((name, values))
}

fn shows_in_arrays(kernel: &Described, name: &Ident) -> bool {
    kernel.parameters.iter().filter_map(|it| it.view.as_ref()).any(|view| {
        names_in(&view.element).contains(name)
            || names_in(&view.rank).contains(name)
            || view.extents.iter().flatten().any(|it| is_only(it, name))
    })
}

pub fn is_only(extent: &Expr, name: &Ident) -> bool {
    matches!(extent, Expr::Path(it) if it.path.is_ident(name))
}
