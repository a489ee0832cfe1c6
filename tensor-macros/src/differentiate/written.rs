//! Checks as it runs that a backward needs no element of an output that the function has not written.
//!
//! That takes a copy of the function which marks each element that it writes, and is pruned to its indices.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::{mem, slice};

use proc_macro2::Span;
use quote::{quote, quote_spanned};

use super::draft::{Draft, Writes};
use super::ports::Ports;
use super::prepare::Source;
use super::prune::{Roots, prune};
use super::refusals;
use crate::ir::{
    Action, Block, Expr, Kind, Memory, MemoryId, Op, Origin, Point, Problem, Renaming, Statement,
    Step, Var, Variables, Write, accesses, for_each_memory, for_each_statement,
};
use crate::signature::derived::Port;

struct Marker<'a> {
    early: &'a HashSet<Var>,
    /// For each output, and for each part of its elements that is written alone.
    marks: Vec<(MemoryId, Vec<String>, MemoryId)>,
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
        (Marker { early, marks: Vec::new(), tested: Vec::new() }, HashMap::new());
    let (mut marked, ()) = d.inner(|d| {
        for statement in body {
            for (output, ..) in accesses(slice::from_ref(statement)) {
                if outputs.contains(&output) && !shadows.contains_key(&output) {
                    let Memory { extents, is_number, .. } = &memories[output.0];
                    let shadow = d.scratch("shadow", Origin::Scratch, extents.clone(), *is_number);
                    let (element, unmarked) =
                        (d.type_of(source.elements[output.0]), d.b.boolean(false));
                    d.clear(shadow, element);
                    shadows.insert(output, shadow);
                    for part in written_parts(d.b.variables, body, output) {
                        let marks = d.scratch("marks", Origin::Scratch, extents.clone(), true);
                        d.each_index(extents, |d, index| {
                            d.b.push(Action::store(marks, index, unmarked))
                        });
                        marker.marks.push((output, part, marks));
                    }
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

/// The steps of a path, as far as they are constants.
fn constant_steps(variables: &Variables, path: &[Step]) -> Vec<String> {
    let steps = path.iter().map_while(|step| match step {
        Step::Field(member) => Some(quote!(#member).to_string()),
        Step::Index(at) => variables[*at].literal.map(|it| it.to_string()),
    });
    steps.collect()
}

fn written_parts(variables: &Variables, body: &Block, output: MemoryId) -> BTreeSet<Vec<String>> {
    let mut parts = BTreeSet::from([Vec::new()]);
    for_each_statement(body, &mut |it| match &it.action {
        Action::Store { memory, path, .. } if *memory == output => {
            parts.insert(constant_steps(variables, path));
        }
        _ => {}
    });
    parts
}

impl Marker<'_> {
    fn block(&mut self, d: &mut Draft<'_>, block: Block) -> Block {
        let (block, ()) = d.inner(|d| {
            for mut statement in block {
                for inner in statement.action.blocks_mut() {
                    *inner = self.block(d, mem::take(inner));
                }
                (d.b.span, d.b.source) = (statement.span, statement.source.clone());
                match &statement.action {
                    Action::Let { var, value: Expr::Load { memory, index, path } }
                        if self.early.contains(var) =>
                    {
                        self.test(d, &statement, *memory, (index, path))
                    }
                    Action::Store { memory, index, path, how, .. } => {
                        self.mark(d, *memory, (index, path), *how)
                    }
                    _ => {}
                }
                d.b.extend(vec![statement]);
            }
        });
        d.b.source = None;
        block
    }

    fn test(
        &mut self,
        d: &mut Draft<'_>,
        load: &Statement,
        memory: MemoryId,
        (index, path): (&Point, &[Step]),
    ) {
        let (steps, mut is_written) = (constant_steps(d.b.variables, path), d.b.boolean(false));
        for (.., marks) in self.marks.iter().filter(|it| it.0 == memory && steps.starts_with(&it.1))
        {
            let mark = d.b.define(Kind::Unknown, Expr::load(*marks, index.clone()));
            is_written = d.b.op(Op::Or, &[is_written, mark]);
        }
        let message = refusals::unwritten(load, &d.memories[memory.0]);
        d.b.require(is_written, Problem::Assertion, message);
        self.tested.push(is_written);
    }

    fn mark(
        &self,
        d: &mut Draft<'_>,
        memory: MemoryId,
        (index, path): (&Point, &[Step]),
        how: Write,
    ) {
        let steps = constant_steps(d.b.variables, path);
        let own = self.marks.iter().find(|it| it.0 == memory && it.1 == steps);
        let Some(&(.., marks)) = own.filter(|_| steps.len() == path.len()) else { return };
        let sets = match how {
            Write::Forwarded => {
                quote_spanned!(Span::mixed_site()=> ::core::matches!(how, __rt::Write::Plain))
            }
            Write::Plain => quote!(true),
            _ => return,
        };
        let sets = d.b.define(Kind::Unknown, Expr::Constant(sets));
        d.b.when(sets, |b| b.push(Action::store(marks, index.clone(), sets)));
    }
}
