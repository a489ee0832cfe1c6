//! Works out where in memory an element will come from, so that it can be asked for early.
//!
//! An address is only a hint: it may be wrong or absent, and working it out never faults.

use std::collections::HashMap;

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, code};
use crate::ir::{
    Action, Block, Expr, Flow, Lambda, MemoryId, Op, Origin, Place, Point, Step, Var, accesses,
    defined_variables, for_each_statement,
};

/// Deeper arithmetic is not an address worth following, and its copies would multiply.
const DEEPEST: usize = 8;

impl Emitter<'_> {
    /// An `Option` of a pointer to `index`, which is an array.
    pub(super) fn location(&self, memory: MemoryId, index: &TokenStream) -> TokenStream {
        let (view, locate) =
            (names::memory(memory), names::accessor(memory, "locate", names::Width::Single));
        if self.is_passed(memory) {
            code!(#locate(#index))
        } else {
            code!(__rt::Some(#view.pointer(#index)))
        }
    }

    /// The function that gives a helper the location behind each index of `read`.
    pub(super) fn locator(&self, read: &Lambda) -> TokenStream {
        let (source, inline) =
            (self.source(&read.body, &[(read.parameters[0], code!(point))]), names::inline());
        code!(#inline move |point| #source)
    }

    /// The location of the widest load in `block` whose index follows from `given` by arithmetic.
    pub(super) fn source(&self, block: &Block, given: &[(Var, TokenStream)]) -> TokenStream {
        let mut definitions: HashMap<_, _> =
            defined_variables(block).into_iter().map(|var| (var, None)).collect();
        for_each_statement(block, &mut |statement| match &statement.action {
            Action::Let { var, value } => drop(definitions.insert(*var, Some(value))),
            Action::Lanes(lanes) => {
                definitions.insert(lanes.axis.counter, None);
                if let Flow::Prefix { total, .. } = lanes.flow {
                    definitions.insert(total, None);
                }
            }
            _ => {}
        });
        let terms = Terms { emitter: self, definitions, given };
        let loads = accesses(block).into_iter().filter(|(memory, _, how)| {
            how.is_none()
                && matches!(
                    self.function.memories[memory.0].origin,
                    Origin::Argument | Origin::Passed
                )
        });
        let located = loads.filter_map(|(memory, index, _)| {
            let parts = index
                .vars()
                .iter()
                .map(|var| terms.of(*var, DEEPEST))
                .collect::<Option<Vec<_>>>()?;
            let array = if matches!(index, Point::Whole(_)) {
                code!(#(#parts)*)
            } else {
                code!([#(#parts),*])
            };
            Some((parts.len(), self.location(memory, &array)))
        });
        let widest = located.rev().max_by_key(|(rank, _)| *rank);
        widest.map_or(code!(__rt::None), |(_, location)| code!(#location.map(|it| it.cast())))
    }
}

struct Terms<'a> {
    emitter: &'a Emitter<'a>,
    /// Each variable of the block, with its value unless a loop or a call defines it.
    definitions: HashMap<Var, Option<&'a Expr>>,
    given: &'a [(Var, TokenStream)],
}

impl Terms<'_> {
    /// `var` as an expression that wraps, in terms of what is known outside the block.
    fn of(&self, var: Var, depth: usize) -> Option<TokenStream> {
        let (variables, depth) = (&self.emitter.function.variables, depth.checked_sub(1)?);
        if let Some((_, term)) = self.given.iter().find(|(it, _)| *it == var) {
            return Some(term.clone());
        }
        if let Some(tokens) = variables[var].constant_index() {
            return Some(code!(::core::convert::identity::<__rt::Usize>(#tokens)));
        }
        let name = self.emitter.name(var);
        let Some(definition) = self.definitions.get(&var) else {
            return Some(if variables[var].kind.is_index() {
                code!((#name as __rt::Usize))
            } else {
                code!(#name)
            });
        };
        if variables[var].mutable || !variables[var].kind.is_index() {
            return None;
        }
        match (*definition)? {
            Expr::Constant(_) => variables[var].literal.map(|it| it as usize).map(|it| code!(#it)),
            Expr::Read(Place { var, path }) if self.given.iter().any(|(it, _)| it == var) => {
                let [Step::Index(at)] = path[..] else { return None };
                let (array, at) = (self.of(*var, depth)?, variables[at].literal? as usize);
                Some(code!(#array.get(#at).map_or(0, |it| *it)))
            }
            Expr::Op { op, operands, .. }
                if operands.iter().all(|it| variables[*it].kind.is_index()) =>
            {
                let terms =
                    operands.iter().map(|it| self.of(*it, depth)).collect::<Option<Vec<_>>>()?;
                match (op.unwrapped(), &terms[..]) {
                    (Op::Cast | Op::Signed, [same]) => Some(same.clone()),
                    (op @ (Op::Add | Op::Sub | Op::Mul), [a, b]) => {
                        let method = quote::format_ident!("wrapping_{}", op.name());
                        Some(code!(__rt::Usize::#method(#a, #b)))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
