//! Compares the extents that arguments carry in their types.
//!
//! Each view gets a type parameter for its shape, and the contracts become bounds, which
//! `cargo check` tests. A kernel that needs a turbofish has no room for more parameters, so it
//! asserts the same in a constant, which `cargo build` evaluates.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use super::names::code;
use super::{generic_arguments, runtime, runtime_at};
use crate::signature::contract::{Comparison, Expected, Extents};
use crate::signature::{Parameter, Signature, ViewType};
use crate::source::{is_constant_name, mention};

pub struct StaticShapes<'a> {
    views: Vec<(&'a Parameter, &'a ViewType)>,
    comparisons: &'a [Comparison],
    needs_turbofish: bool,
}

impl<'a> StaticShapes<'a> {
    pub fn new(signature: &'a Signature, comparisons: &'a [Comparison]) -> Self {
        let is_given = |name: &Ident| {
            signature.tuned(name).is_some()
                || signature.parameters.iter().any(|it| mention(&it.ty, name).is_some())
        };
        let needs_turbofish = !generic_arguments(&signature.generics).into_iter().all(is_given);
        Self { views: signature.views().collect(), comparisons, needs_turbofish }
    }

    pub fn needs_turbofish(&self) -> bool {
        self.needs_turbofish
    }

    /// The type of a view's shape, if it has a name.
    pub fn of(&self, view: usize) -> Option<TokenStream> {
        let declared = self.views[view].1.static_shape.as_ref().map(|shape| quote!(#shape));
        declared.or_else(|| self.parameter(view).map(|name| quote!(#name)))
    }

    fn parameter(&self, view: usize) -> Option<Ident> {
        let is_compared = self.compared().any(|(it, _)| {
            it.actual.view == view
                || matches!(it.expected, Expected::SameAs(first) if first.view == view)
        });
        let (parameter, ty) = self.views[view];
        let name = format_ident!(
            "ShapeOf{view}",
            span = Span::mixed_site().located_at(parameter.name.span())
        );
        (is_compared && !self.needs_turbofish && ty.static_shape.is_none()).then_some(name)
    }

    pub fn parameters(&self) -> Vec<Ident> {
        (0..self.views.len()).filter_map(|view| self.parameter(view)).collect()
    }

    /// The comparisons that types can decide, each with its constant if it has one.
    fn compared(&self) -> impl Iterator<Item = (&Comparison, Option<&TokenStream>)> {
        let is_typed = |it: Extents| !self.views[it.view].0.is_wrapped();
        let typed = self.comparisons.iter().filter(move |it| {
            is_typed(it.actual)
                && !matches!(it.expected, Expected::SameAs(first) if !is_typed(first))
        });
        typed.filter_map(|it| match (it.expected, syn::parse2(it.written.clone())) {
            (Expected::SameAs(_), _) => Some((it, None)),
            (_, Ok(syn::Expr::Lit(_))) => Some((it, Some(&it.written))),
            (_, Ok(syn::Expr::Path(path)))
                if it.actual.axis.is_some()
                    && path.path.get_ident().is_some_and(is_constant_name) =>
            {
                Some((it, Some(&it.written)))
            }
            _ => None,
        })
    }

    pub fn bounds(&self) -> Vec<TokenStream> {
        let (runtime, mut bounds) = (runtime(), Vec::new());
        if self.needs_turbofish {
            return bounds;
        }
        let mut entry = |Extents { view, axis }| {
            let shape = self.of(view);
            let Some(axis) = axis else { return code!(#shape) };
            bounds.push(code!(#shape: #runtime::rules::AxisOf<#axis>));
            code!(<#shape as #runtime::rules::AxisOf<#axis>>::Extent)
        };
        let (mut known, mut comparisons) = (HashMap::new(), Vec::new());
        for (Comparison { actual, expected, written }, constant) in self.compared() {
            // An error then shows the entry of the contract that the call breaks.
            let (span, runtime) = (written.span(), runtime_at(written.span()));
            let same =
                Ident::new(if actual.axis.is_some() { "SameDim" } else { "SameShape" }, span);
            let actual = entry(*actual);
            let Expected::SameAs(first) = *expected else {
                comparisons.push(
                    quote_spanned!(span=> #actual: #runtime::rules::#same<#runtime::Const<{ #constant }>>),
                );
                continue;
            };
            // What the earlier arguments know between them, since any of them may be `Dyn`.
            let so_far = known.entry(first).or_insert_with(|| entry(first));
            comparisons.push(quote_spanned!(span=> #actual: #runtime::rules::#same<#so_far>));
            *so_far = code!(<#actual as #runtime::rules::#same<#so_far>>::Known);
        }
        [bounds, comparisons].concat()
    }

    pub fn assertions(&self) -> TokenStream {
        let (runtime, mut assertions) = (runtime(), TokenStream::new());
        // An axis of `usize::MAX` stands for the whole shape.
        let side = |Extents { view, axis }| {
            let (Parameter { name, .. }, ty) = self.views[view];
            let (role, axis) = (
                if ty.writable { code!(Output) } else { code!(Input) },
                axis.unwrap_or(usize::MAX),
            );
            code!(#runtime::#role::__shape(&#name).axis::<#axis>())
        };
        for (position, (comparison, constant)) in
            self.compared().enumerate().filter(|_| self.needs_turbofish)
        {
            let earlier =
                self.compared().take(position).filter(|(it, _)| it.expected == comparison.expected);
            let others: Vec<_> = match comparison.expected {
                Expected::SameAs(first) => {
                    earlier.map(|(it, _)| it.actual).chain([first]).map(side).collect()
                }
                Expected::Value(_) => vec![
                    code!(__rt::StaticShape::<(#runtime::Const<{ #constant }>,), 1>::NEW.axis::<0>()),
                ],
            };
            let actual = side(comparison.actual);
            assertions.extend(code!(#(#actual.agrees_with(#others);)*));
        }
        assertions
    }
}
