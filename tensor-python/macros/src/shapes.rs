//! Finds the outputs whose `#[shape]` follows from the other arguments, and writes their formulas.

use std::collections::HashMap;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, Ident, Type};

use crate::described::{Parameter, View};
use crate::kernel::bare;

/// What a name in a `#[shape]` stands for. A position is a parameter's.
enum Meaning {
    /// A `usize`, by its formula.
    Extent(TokenStream),
    /// Any other value.
    Value(usize),
    /// The first axes of a view, and how many those are.
    Leading(usize, TokenStream),
}

pub struct Names {
    known: HashMap<Ident, Meaning>,
    /// Each that a parameter or a `#[shape]` binds. Any other is an item of the user's.
    all: Vec<Ident>,
}

impl Names {
    /// For each parameter, the code for a `Vec<Formula>` if it is an output that may be left out.
    pub fn shapes_of_outputs(parameters: &[&Parameter]) -> Vec<Option<TokenStream>> {
        let mut names = Self { known: HashMap::new(), all: Vec::new() };
        for (at, Parameter { name, ty, view, .. }) in parameters.iter().enumerate() {
            names.all.push(name.clone());
            let Some(View { leading, extents, .. }) = view else {
                let is_usize = matches!(bare(ty), Type::Path(it) if it.path.is_ident("usize"));
                let extent = Meaning::Extent(
                    quote!(__py::Formula::Value(#at, ::core::option::Option::None)),
                );
                names
                    .known
                    .insert(name.clone(), if is_usize { extent } else { Meaning::Value(at) });
                continue;
            };
            names.all.extend(
                leading.iter().chain(extents.iter().flatten().filter_map(as_name)).cloned(),
            );
        }
        let views = || {
            let present = parameters.iter().enumerate().filter(|(_, it)| !it.has("optional"));
            present.filter_map(|(at, it)| {
                Some((at, it.view.as_ref()?, it.has("writable") && !it.has("read")))
            })
        };
        let mut given: Vec<_> = views().filter(|it| !it.2).map(|it| (it.0, it.1)).collect();
        let mut shapes = vec![None; parameters.len()];
        names.learn(&given);
        for (at, view, _) in views().filter(|it| it.2) {
            shapes[at] = names.shape(view);
            if shapes[at].is_none() {
                given.push((at, view));
                names.learn(&given);
            }
        }
        shapes
    }

    /// Names first, and then what formulas such as `n + 2` can be solved for.
    fn learn(&mut self, given: &[(usize, &View)]) {
        let mut equations = Vec::new();
        for (at, View { rank, leading, extents, .. }) in given {
            let extents = extents.as_deref().unwrap_or_default();
            if let Some(name) = leading {
                let count = from_end(rank, extents.len());
                self.known.entry(name.clone()).or_insert(Meaning::Leading(*at, count));
            }
            equations.extend(extents.iter().rev().zip(1..).map(|(entry, back)| {
                let axis = from_end(rank, back);
                (entry, quote!(__py::Formula::Extent(#at, #axis)))
            }));
        }
        equations.sort_by_key(|(entry, _)| as_name(entry).is_none());
        while let Some((name, value)) =
            equations.iter().find_map(|it| self.solve(it.0, it.1.clone()))
        {
            self.known.insert(name, Meaning::Extent(value));
        }
    }

    /// The one unknown name in `entry`, and what it is if `entry` is `value`. A division that leaves
    /// a remainder fails the launcher's own check.
    fn solve(&self, entry: &Expr, value: TokenStream) -> Option<(Ident, TokenStream)> {
        if let Some(name) = as_name(entry) {
            let is_unknown = self.all.contains(name) && !self.known.contains_key(name);
            return is_unknown.then(|| (name.clone(), value));
        }
        let Expr::Binary(syn::ExprBinary { left, op, right, .. }) = ungrouped(entry) else {
            return None;
        };
        let (unknown, op, known) = match (op, self.formula(left), self.formula(right)) {
            (BinOp::Add(_), None, Some(known)) => (left, quote!(Sub), known),
            (BinOp::Add(_), Some(known), None) => (right, quote!(Sub), known),
            (BinOp::Sub(_), None, Some(known)) => (left, quote!(Add), known),
            (BinOp::Sub(_), Some(known), None) => {
                return self.solve(right, apply(quote!(Sub), &known, &value));
            }
            (BinOp::Mul(_), None, Some(known)) => (left, quote!(Div), known),
            (BinOp::Mul(_), Some(known), None) => (right, quote!(Div), known),
            _ => return None,
        };
        self.solve(unknown, apply(op, &value, &known))
    }

    fn shape(&self, View { rank, leading, extents, .. }: &View) -> Option<TokenStream> {
        let last =
            extents.as_ref()?.iter().map(|it| self.formula(it)).collect::<Option<Vec<_>>>()?;
        let Some(name) = leading else { return Some(quote!(::std::vec![#(#last),*])) };
        let (count, each) = (from_end(rank, last.len()), self.element(name, &quote!(__axis))?);
        Some(quote!((0..#count).map(|__axis| #each).chain([#(#last),*]).collect()))
    }

    /// Of an array. At a generic rank, a batch has a 1 for each axis that is named after it.
    fn element(&self, array: &Ident, at: &TokenStream) -> Option<TokenStream> {
        match self.known.get(array)? {
            Meaning::Value(value) => {
                Some(quote!(__py::Formula::Value(#value, ::core::option::Option::Some(#at))))
            }
            Meaning::Leading(view, count) => Some(quote! {
                if #at < #count { __py::Formula::Extent(#view, #at) } else { __py::Formula::Constant(1) }
            }),
            Meaning::Extent(_) => None,
        }
    }

    fn formula(&self, entry: &Expr) -> Option<TokenStream> {
        let (entry, used) = (ungrouped(entry), self.used_by(entry));
        if used.is_empty() {
            return (!matches!(entry, Expr::Infer(_)))
                .then(|| quote!(__py::Formula::Constant(#entry)));
        }
        self.symbolic(entry).or_else(|| {
            let operands = used.iter().map(|name| match self.known.get(name)? {
                Meaning::Extent(formula) => Some(formula),
                _ => None,
            });
            let (operands, at) = (operands.collect::<Option<Vec<_>>>()?, 0..used.len());
            let compute = quote!(|__operands| { #(let #used = __operands[#at];)* #entry });
            Some(quote!(__py::Formula::Computed(#compute, ::std::vec![#(#operands),*])))
        })
    }

    /// The formulas that PyTorch can follow without knowing the extents.
    fn symbolic(&self, entry: &Expr) -> Option<TokenStream> {
        match entry {
            Expr::Path(_) => match self.known.get(as_name(entry)?)? {
                Meaning::Extent(formula) => Some(formula.clone()),
                Meaning::Value(at) => {
                    Some(quote!(__py::Formula::Value(#at, ::core::option::Option::None)))
                }
                Meaning::Leading(..) => None,
            },
            Expr::Cast(cast) if cast.ty.to_token_stream().to_string() == "usize" => {
                let inner = ungrouped(&cast.expr);
                matches!(inner, Expr::Path(_) | Expr::Index(_) | Expr::Field(_))
                    .then(|| self.symbolic(inner))?
            }
            Expr::Index(it) if self.used_by(&it.index).is_empty() => {
                let index = &it.index;
                self.element(as_name(&it.expr)?, &quote!((#index)))
            }
            Expr::Field(syn::ExprField { base, member: syn::Member::Unnamed(at), .. }) => {
                self.element(as_name(base)?, &(at.index as usize).to_token_stream())
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                let op = match op {
                    BinOp::Add(_) => quote!(Add),
                    BinOp::Sub(_) => quote!(Sub),
                    BinOp::Mul(_) => quote!(Mul),
                    BinOp::Div(_) => quote!(Div),
                    BinOp::Rem(_) => quote!(Rem),
                    _ => return None,
                };
                Some(apply(op, &self.formula(left)?, &self.formula(right)?))
            }
            Expr::MethodCall(call) if call.args.len() == 1 => {
                let (a, b) = (self.formula(&call.receiver)?, self.formula(&call.args[0])?);
                let almost = apply(quote!(Sub), &b, &quote!(__py::Formula::Constant(1)));
                let ceiling = apply(quote!(Div), &apply(quote!(Add), &a, &almost), &b);
                match &*call.method.to_string() {
                    "min" => Some(apply(quote!(Min), &a, &b)),
                    "max" => Some(apply(quote!(Max), &a, &b)),
                    "saturating_sub" => Some(apply(quote!(Sub), &apply(quote!(Max), &a, &b), &b)),
                    "div_ceil" => Some(ceiling),
                    "next_multiple_of" => Some(apply(quote!(Mul), &ceiling, &b)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn used_by(&self, entry: &Expr) -> Vec<Ident> {
        names_in(entry).into_iter().filter(|it| self.all.contains(it)).collect()
    }
}

fn apply(op: TokenStream, a: &TokenStream, b: &TokenStream) -> TokenStream {
    quote!(__py::Formula::Apply(__py::Op::#op, ::std::boxed::Box::new([#a, #b])))
}

/// A rank that is too low for its `#[shape]` is the launcher's to refuse.
pub fn from_end(rank: &impl ToTokens, back: usize) -> TokenStream {
    quote!(::core::primitive::usize::saturating_sub(#rank, #back))
}

/// A constant starts with a capital, as the kernel compiler has it.
fn as_name(entry: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = ungrouped(entry) else { return None };
    path.path
        .get_ident()
        .filter(|it| !it.to_string().trim_start_matches('_').starts_with(char::is_uppercase))
}

fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(inner) => ungrouped(&inner.expr),
        Expr::Paren(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

pub fn names_in(tokens: &impl ToTokens) -> Vec<Ident> {
    let names = tokens.to_token_stream().into_iter().flat_map(|token| match token {
        TokenTree::Ident(name) => vec![name],
        TokenTree::Group(group) => names_in(&group.stream()),
        _ => Vec::new(),
    });
    names.collect()
}
