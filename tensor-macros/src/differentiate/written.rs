//! Checks as it runs that a backward needs no element of an output that the function has not written.
//!
//! That takes a copy of the function which marks each element that it writes, and is pruned to its indices.

use std::collections::{HashMap, HashSet};
use std::{mem, slice};

use proc_macro2::Span;
use quote::quote_spanned;

use super::draft::{Draft, Writes};
use super::ports::Ports;
use super::prepare::Source;
use super::prune::{Roots, prune};
use super::refusals;
use crate::ir::{
    Action, Block, Expr, Kind, Memory, MemoryId, Origin, Problem, Renaming, Var, Write, accesses,
    for_each_memory,
};
use crate::signature::derived::Port;

struct Marker<'a> {
    early: &'a HashSet<Var>,
    marks: HashMap<MemoryId, MemoryId>,
    /// Each mark that a load must find.
    tested: Vec<Var>,
}

/// `early` has the loads to check, and `memories` is the source's table.
pub fn require(
    d: &mut Draft<'_>,
    (source, ports): (&Source, &Ports),
    (outputs, memories): (&[MemoryId], &[Memory]),
    early: &HashSet<Var>,
    body: &Block,
) -> Block {
    if early.is_empty() {
        return Block::new();
    }
    let (mut marker, mut shadows) =
        (Marker { early, marks: HashMap::new(), tested: Vec::new() }, HashMap::new());
    let (mut marked, ()) = d.inner(|d| {
        for statement in body {
            for (output, ..) in accesses(slice::from_ref(statement)) {
                if outputs.contains(&output) && !shadows.contains_key(&output) {
                    let Memory { extents, is_number, .. } = &memories[output.0];
                    let [shadow, marks] = [*is_number, true]
                        .map(|it| d.scratch("shadow", Origin::Scratch, extents.clone(), it));
                    let (element, unmarked) =
                        (d.type_of(source.elements[output.0]), d.b.boolean(false));
                    d.clear(shadow, element);
                    d.each_index(extents, |d, index| {
                        d.b.push(Action::store(marks, index, unmarked))
                    });
                    shadows.insert(output, shadow);
                    marker.marks.insert(output, marks);
                }
            }
            let block = marker.block(d, vec![statement.clone()]);
            d.b.extend(block);
        }
    });
    replace_accessed(&mut marked, &shadows);
    let names = &mut Renaming::default();
    let (mut copy, ()) = d.inner(|d| {
        for (at, var) in source.inputs.iter().enumerate() {
            if let (Some(var), Some(input)) =
                (var.filter(|it| d.b.variables[*it].mutable), ports.value(Port::Own(at)))
            {
                let own = names.fresh(d.b.variables, var);
                d.b.alias(own, input);
            }
        }
    });
    copy.extend(d.copy(&marked, names, &mut HashMap::new()));
    prune(
        d.b.variables,
        &copy,
        Roots {
            variables: marker.tested.iter().map(|it| names.of(*it)).collect(),
            ..Roots::default()
        },
    )
}

/// An extent stays that of the view itself.
fn replace_accessed(block: &mut Block, shadows: &HashMap<MemoryId, MemoryId>) {
    for statement in block
        .iter_mut()
        .filter(|it| !matches!(it.action, Action::Let { value: Expr::Extent { .. }, .. }))
    {
        for_each_memory(slice::from_mut(statement), &mut |it| {
            *it = shadows.get(it).copied().unwrap_or(*it)
        });
    }
}

impl Marker<'_> {
    fn block(&mut self, d: &mut Draft<'_>, block: Block) -> Block {
        let (block, ()) = d.inner(|d| {
            for mut statement in block {
                statement.action.blocks_mut().into_iter().for_each(|inner| *inner = self.block(d, mem::take(inner)));
                (d.b.span, d.b.source) = (statement.span, statement.source.clone());
                match &statement.action {
                    Action::Let { var, value: Expr::Load { memory, index, .. } } if self.early.contains(var) => {
                        let is_written = d.b.define(Kind::Unknown, Expr::load(self.marks[memory], index.clone()));
                        d.b.require(is_written, Problem::Assertion, refusals::unwritten(&statement, &d.memories[memory.0]));
                        self.tested.push(is_written);
                    }
                    Action::Store { memory, index, path, how, .. } if path.is_empty() && let Some(&marks) = self.marks.get(memory) => {
                        let sets = match how {
                            Write::Forwarded => quote_spanned!(Span::mixed_site()=> ::core::matches!(how, __rt::Write::Plain)),
                            _ => quote::quote!(true),
                        };
                        if matches!(how, Write::Plain | Write::Forwarded) {
                            let sets = d.b.define(Kind::Unknown, Expr::Constant(sets));
                            d.b.when(sets, |b| b.push(Action::store(marks, index.clone(), sets)));
                        }
                    }
                    _ => {}
                }
                d.b.extend(vec![statement]);
            }
        });
        d.b.source = None;
        block
    }
}
