//! `mem::swap` of two views.
//!
//! A name that is swapped stands for a memory of its own at first, and a variable says which real one
//! that is. Afterwards, each statement that reaches such a name is copied for each way that they can
//! lie, so that the proofs and the schedules see only real memories.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use quote::ToTokens;
use syn::visit::Visit;

use super::view::{Backing, View};
use super::{Parsed, Parser};
use crate::ir::{
    Action, Block, Builder, Expr, Kind, MemoryId, Op, Part, Point, Problem, Renaming, Statement,
    Var, any_statement, for_each_memory,
};
use crate::source::ungrouped;

/// Enough for three views that rotate, or for three pairs.
const MOST_COPIES: usize = 8;

#[derive(Default)]
pub struct Swaps {
    /// Those that the source swaps.
    names: HashSet<String>,
    aliases: HashMap<MemoryId, Alias>,
    pairs: Vec<[MemoryId; 2]>,
}

#[derive(Clone, Copy)]
struct Alias {
    /// What it stands for until it is swapped.
    first: MemoryId,
    /// The number of the real memory.
    which: Var,
}

/// The name in `&mut name`.
fn borrowed_name(argument: &syn::Expr) -> Option<&syn::Ident> {
    let syn::Expr::Reference(syn::ExprReference { expr, .. }) = ungrouped(argument) else {
        return None;
    };
    if let syn::Expr::Path(path) = ungrouped(expr) { path.path.get_ident() } else { None }
}

impl Visit<'_> for Swaps {
    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if matches!(&*call.func, syn::Expr::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == "swap"))
        {
            self.names.extend(call.args.iter().filter_map(borrowed_name).map(ToString::to_string));
        }
        syn::visit::visit_expr_call(self, call);
    }
}

impl Swaps {
    pub fn in_body(body: &syn::Block) -> Self {
        let mut swaps = Self::default();
        swaps.visit_block(body);
        swaps
    }

    /// The names that are ever swapped with this one, directly or not, and itself.
    fn group(&self, alias: MemoryId) -> Vec<MemoryId> {
        let mut group = vec![alias];
        while let Some(pair) =
            self.pairs.iter().find(|it| group.contains(&it[0]) != group.contains(&it[1]))
        {
            group.push(pair[usize::from(group.contains(&pair[0]))]);
        }
        group
    }

    fn real_memories(&self, memory: MemoryId) -> Vec<MemoryId> {
        let (mut pending, mut seen) = (vec![memory], Vec::new());
        while let Some(next) = pending.pop() {
            if !seen.contains(&next) {
                seen.push(next);
                pending.extend(
                    self.aliases
                        .get(&next)
                        .into_iter()
                        .flat_map(|it| [self.group(next), vec![it.first]].concat()),
                );
            }
        }
        seen.retain(|it| !self.aliases.contains_key(it));
        seen.sort_unstable();
        seen
    }

    /// Each way for `aliases` to lie. Two that are swapped are never the same memory.
    fn ways(&self, aliases: &[MemoryId]) -> Vec<Vec<MemoryId>> {
        aliases.iter().fold(vec![Vec::new()], |ways, &alias| {
            let (group, real) = (self.group(alias), self.real_memories(alias));
            let longer = ways.iter().flat_map(|way: &Vec<_>| {
                let is_taken = |it: &MemoryId| {
                    aliases.iter().zip(way).any(|(other, own)| own == it && group.contains(other))
                };
                real.iter()
                    .filter(|it| !is_taken(it))
                    .map(|it| [&way[..], &[*it]].concat())
                    .collect::<Vec<_>>()
            });
            longer.collect()
        })
    }

    pub fn resolve(
        &self,
        b: &mut Builder<'_>,
        block: Block,
        errors: &mut Vec<syn::Error>,
    ) -> Block {
        if self.aliases.is_empty() {
            return block;
        }
        let is_flag = |var: &Var| self.aliases.values().any(|it| it.which == *var);
        b.rewrite(block, |b, mut action| {
            let mut statement = [Statement { action: action.clone(), span: b.span, source: b.source.clone() }];
            let mut reached = Vec::new();
            for_each_memory(&mut statement, &mut |it| reached.push(*it));
            reached.retain(|it| self.aliases.contains_key(it));
            reached.sort_unstable();
            reached.dedup();
            let swaps = any_statement(&statement, |it| matches!(it, Action::Assign { place, .. } if is_flag(&place.var)));
            if swaps || reached.is_empty() {
                for inner in action.blocks_mut().into_iter().filter(|_| swaps) {
                    *inner = self.resolve(b, std::mem::take(inner), errors);
                }
                return b.push(action);
            }
            let ways = self.ways(&reached);
            if ways.len() > MOST_COPIES {
                let message = "this uses too many views that are swapped; keep them in one view, and index that by the step";
                return errors.push(syn::Error::new(b.span, message));
            }
            self.copy_each_way(b, &statement[0], &reached, &ways);
        })
    }

    fn copy_each_way(
        &self,
        b: &mut Builder<'_>,
        statement: &Statement,
        aliases: &[MemoryId],
        ways: &[Vec<MemoryId>],
    ) {
        let (mut depth, mut results) = (0, Vec::new());
        statement.action.parts(&mut |part| match part {
            Part::Enter => depth += 1,
            Part::Leave => depth -= 1,
            Part::Define(var) if depth == 0 => results.push(*var),
            _ => {}
        });
        b.source = None;
        let carriers: Vec<_> =
            results.iter().map(|_| b.define(Kind::Unknown, Expr::Blank)).collect();
        carriers.iter().for_each(|it| b.variables[*it].mutable = true);
        let lying: Vec<_> = aliases.iter().map(|it| b.read(self.aliases[it].which)).collect();
        let message = "two names that are swapped stand for one view".into();
        let mut rest = b.nested(|b| b.push(Action::Fail { problem: Problem::Assertion, message }));
        for way in ways.iter().rev() {
            let tests: Vec<_> = lying
                .iter()
                .zip(way)
                .map(|(which, real)| {
                    let number = b.index(real.0);
                    b.op(Op::Eq, &[*which, number])
                })
                .collect();
            let condition =
                tests.into_iter().reduce(|a, c| b.op(Op::And, &[a, c])).expect("one is reached");
            let then = b.nested(|b| {
                let names = &mut Renaming::default();
                let mut copy = b.copy(std::slice::from_ref(statement), names);
                for_each_memory(&mut copy, &mut |it| {
                    *it = aliases.iter().position(|alias| alias == it).map_or(*it, |at| way[at])
                });
                b.extend(copy);
                carriers
                    .iter()
                    .zip(&results)
                    .for_each(|(carrier, result)| b.assign(*carrier, names.of(*result)));
            });
            rest = b.nested(|b| b.push(Action::If { condition, then, otherwise: rest }));
        }
        b.extend(rest);
        results.iter().zip(carriers).for_each(|(result, carrier)| b.alias(*result, carrier));
    }
}

impl Parser<'_> {
    /// The view under a name, which may come to stand for another.
    pub(super) fn swappable(&mut self, name: &syn::Ident, view: Rc<View>) -> Rc<View> {
        let (Backing::Memory(first), true) =
            (&view.backing, view.writable && self.swaps.names.contains(&name.to_string()))
        else {
            return view;
        };
        let number = match self.swaps.aliases.get(first) {
            Some(parent) => parent.which,
            None => self.b.index(first.0),
        };
        let (memory, which) = (MemoryId(self.memories.len()), self.b.mutable(number));
        self.memories.push(self.memories[first.0].clone());
        self.b.variables[which].name = Some(name.to_string());
        // This marks the statements round it as ones that must not be copied whole.
        let start = self.b.read(which);
        self.b.assign(which, start);
        self.swaps.aliases.insert(memory, Alias { first: *first, which });
        Rc::new(View { backing: Backing::Memory(memory), ..(*view).clone() })
    }

    pub(super) fn swap_views(
        &mut self,
        views: [&Rc<View>; 2],
        sources: &[&syn::Expr],
        at: &impl ToTokens,
    ) -> Parsed<()> {
        let aliases = views.map(|view| match view.backing {
            Backing::Memory(memory) => self.swaps.aliases.get(&memory).map(|it| (memory, it.which)),
            _ => None,
        });
        let ([Some(a), Some(b)], true) =
            (aliases, sources.iter().all(|it| borrowed_name(it).is_some()))
        else {
            let message = "a kernel swaps only whole `SliceMut` parameters, by their names, as in `mem::swap(&mut a, &mut b)`";
            return self.error(at, message);
        };
        views.iter().try_for_each(|view| self.require_writable(view, at))?;
        let message = format!(
            "`{}` and `{}` are swapped, so they must have one shape",
            views[0].name, views[1].name
        );
        for (&own, &other) in
            views[0].extents.vars().iter().zip(views[1].extents.vars()).filter(|(a, b)| a != b)
        {
            if matches!(views[0].extents, Point::Whole(_)) {
                return self.error(at, format!("{message}; give both the same `#[shape(..dims)]`"));
            }
            self.require_equal(own, other, message.clone());
        }
        self.swaps.pairs.push([a.0, b.0]);
        self.exchange(
            [a.1, b.1].map(|which| super::location::Location::local(which, &sources[0])).each_ref(),
        )
    }
}
