//! `#[shape(..)]` contracts.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Result, Token};

use crate::ir::Var;
use crate::signature::ViewType;
use crate::source::{is_constant_name, ungrouped};

#[derive(Clone)]
pub enum Contract {
    Axes(Vec<Entry>),
    /// `..dims`
    Whole(Ident),
    /// `..batch, m, n`
    Batch(Ident, Vec<Entry>),
}

#[derive(Clone)]
pub enum Entry {
    Any,
    /// A name, which its first use binds.
    Name(Ident),
    /// A literal or an upper-case constant.
    Constant(Expr),
    Formula(Expr),
}

impl Contract {
    /// Those of the last axes.
    pub fn entries(&self) -> &[Entry] {
        match self {
            Self::Axes(entries) | Self::Batch(_, entries) => entries,
            Self::Whole(_) => &[],
        }
    }

    pub fn parse(attribute: &syn::Attribute, name: &Ident, view: &ViewType) -> Result<Self> {
        let entries = attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let is_range = |it: &&Expr| matches!(it, Expr::Range(_));
        if let Some(Expr::Range(range)) = entries.iter().find(is_range) {
            let last: Vec<_> = entries.iter().skip(1).collect();
            if let (None, Some(Expr::Path(end)), false) =
                (&range.start, range.end.as_deref(), last.iter().any(is_range))
                && let Some(batch) = end.path.get_ident()
            {
                return match view.literal_rank() {
                    _ if last.is_empty() => Ok(Self::Whole(batch.clone())),
                    Some(rank) if rank < last.len() => Err(Error::new_spanned(
                        &attribute.meta,
                        format!("`{name}` has rank {rank}, but its shape lists {}", last.len()),
                    )),
                    _ => Ok(Self::Batch(batch.clone(), last.into_iter().map(Entry::of).collect())),
                };
            }
            let message = "`..name` comes first, and once, as in `#[shape(..dims)]` or `#[shape(..batch, n)]`";
            return Err(Error::new_spanned(range, message));
        }
        let count = entries.len();
        let message = match view.literal_rank() {
            Some(rank) if rank == count => {
                return Ok(Self::Axes(entries.iter().map(Entry::of).collect()));
            }
            Some(rank) => format!(
                "`{name}` has rank {rank}, but its shape lists {count}; name each axis, or write `_`"
            ),
            None => format!(
                "`{name}` has the generic rank `{}`; name its whole shape with `#[shape(..dims)]`",
                view.rank.to_token_stream()
            ),
        };
        Err(Error::new_spanned(&attribute.meta, message))
    }
}

impl Entry {
    fn of(entry: &Expr) -> Self {
        match ungrouped(entry) {
            Expr::Infer(_) => Self::Any,
            Expr::Lit(_) => Self::Constant(entry.clone()),
            Expr::Path(path) => match path.path.get_ident() {
                Some(name) if !is_constant_name(name) => Self::Name(name.clone()),
                _ => Self::Constant(entry.clone()),
            },
            _ => Self::Formula(entry.clone()),
        }
    }
}

/// What a launcher compares before a kernel runs.
pub struct Comparison {
    /// The contract's entry.
    pub written: TokenStream,
    pub actual: Extents,
    pub expected: Expected,
}

/// One axis of a view, or its whole shape.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extents {
    /// A position among the view parameters.
    pub view: usize,
    pub axis: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// The first use of the same name.
    SameAs(Extents),
    Value(Var),
}
