//! Refuses the methods of one item that call themselves, as far as `self.` and `Self::` show.

use syn::visit::{self, Visit};
use syn::{Error, Expr, Ident};

use crate::source::ungrouped;

pub fn check(methods: &[(&Ident, &syn::Block)]) -> Option<Error> {
    let calls: Vec<_> = methods
        .iter()
        .map(|(_, body)| {
            let mut calls = Calls(Vec::new());
            calls.visit_block(body);
            calls.0
        })
        .collect();
    let position = |name: &Ident| methods.iter().position(|(it, _)| *it == name);
    (0..methods.len()).find_map(|start| {
        let (mut pending, mut seen) = (calls[start].clone(), vec![false; methods.len()]);
        while let Some(call) = pending.pop() {
            match position(call) {
                Some(callee) if callee == start => {
                    return Some(Error::new(call.span(), "a kernel cannot recurse; write a loop"));
                }
                Some(callee) if !std::mem::replace(&mut seen[callee], true) => {
                    pending.extend(&calls[callee])
                }
                _ => {}
            }
        }
        None
    })
}

struct Calls<'a>(Vec<&'a Ident>);

impl<'a> Visit<'a> for Calls<'a> {
    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::MethodCall(call) if matches!(ungrouped(&call.receiver), Expr::Path(it) if it.path.is_ident("self")) =>
            {
                self.0.push(&call.method);
            }
            Expr::Path(it)
                if it.path.segments.len() == 2 && it.path.segments[0].ident == "Self" =>
            {
                self.0.push(&it.path.segments[1].ident);
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
