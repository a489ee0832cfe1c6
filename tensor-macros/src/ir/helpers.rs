//! What constants may say of a function's helpers, into which only rustc can see.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

use super::{Action, Argument, Expr, Function, Mode, for_each_statement};

/// The position of the derivative of the helper at `position`, in a function that names `count` of them.
pub fn derived(position: usize, mode: Mode, count: usize) -> usize {
    count * (1 + mode as usize) + position
}

impl Function {
    /// The position of each helper that it calls, and the first such call.
    pub fn called_helpers(&self) -> BTreeMap<usize, Span> {
        let mut called = BTreeMap::new();
        for_each_statement(&self.body, &mut |statement| {
            let Action::Let { value: Expr::Call { callee, arguments, .. }, .. } = &statement.action
            else {
                return;
            };
            let named = arguments.iter().filter_map(|it| match it {
                Argument::Named(named, _) => named.helper(),
                _ => None,
            });
            for helper in named.chain(callee.helper()) {
                called.entry(helper).or_insert(statement.span);
            }
        });
        called
    }
}

/// The type that holds the forms of the helper at this position in the function's list.
pub fn name(position: usize) -> Ident {
    format_ident!("__Helper{position}", span = Span::mixed_site())
}

/// A constant that says whether any of these helpers has long loops of its own.
pub fn any_has_long_loops(positions: impl IntoIterator<Item = usize>) -> TokenStream {
    let helpers = positions.into_iter().map(name);
    quote_spanned!(Span::mixed_site()=> const { false #(|| #helpers::__HAS_LONG_LOOPS)* })
}
