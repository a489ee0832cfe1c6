//! The table of the places in a kernel's source that can fault, or that `TENSOR_EXPLAIN` names.

use proc_macro2::{Span, TokenStream};

use super::names::{self, code};
use crate::ir::{Applied, Function};

#[derive(Default)]
pub struct Sites {
    faults: Vec<(String, usize, String)>,
    /// Each with the constants that must hold for rustc to compile it.
    decisions: Vec<(TokenStream, Vec<TokenStream>)>,
    pub conditions: Vec<TokenStream>,
}

impl Sites {
    pub fn at(&mut self, span: Span, subject: &str) -> TokenStream {
        let site = (span.file(), span.start().line, subject.to_owned());
        let position = self.faults.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.faults.push(site);
            self.faults.len() - 1
        });
        code!(&__SITES[#position])
    }

    pub fn explain(&mut self, span: Span, decision: &str) {
        let line = format!("line {}: {decision}", span.start().line);
        self.decisions.push((code!(add(#line)), self.conditions.clone()));
    }

    pub fn note(&mut self, (optimisation, span): Applied) {
        let (name, line) = (quote::format_ident!("{optimisation}"), span.start().line);
        self.decisions
            .push((code!(applied(#line, __rt::Optimisation::#name)), self.conditions.clone()));
    }

    /// Statements that add the decisions, and those of the helpers, to `plan`. Without the function's
    /// generics, it cannot tell which side of a constant is compiled, and gives both.
    pub fn explanation(&self, function: &Function, has_generics: bool) -> TokenStream {
        let decisions = self.decisions.iter().map(|(call, conditions)| {
            let conditions = conditions.iter().filter(|_| has_generics);
            code!(if true #(&& #conditions)* { plan.#call; })
        });
        let helpers = function.called_helpers().into_keys().map(names::helper);
        code!(#(#decisions)* #(#helpers::__explain(plan);)*)
    }

    pub fn table(&self) -> TokenStream {
        let len = self.faults.len();
        let sites = self.faults.iter().map(|(file, line, subject)| {
            let line = u32::try_from(*line).unwrap_or(u32::MAX);
            code!(__rt::Site { file: #file, line: #line, subject: #subject })
        });
        code!(static __SITES: [__rt::Site; #len] = [#(#sites),*];)
    }
}
