//! Spares passes over a cotangent, once its additions are free of races.
//!
//! Additions commute, so one may wait for a later one if nothing between them reads or overwrites its
//! memory, changes what it reads, or jumps past it.

use std::collections::{HashMap, HashSet};
use std::{mem, slice};

use super::super::draft::Writes;
use super::super::forms::Form;
use super::Accumulator;
use super::sites::{Entry, Loop, Target};
use super::solve::axes_round;
use crate::ir::{
    Action, Block, Domain, Expr, MemoryId, Origin, Point, Renaming, Statement, Var, Write,
    accesses, any_statement, assigned_variables, has_loops, jumps_out, used_variables,
    written_memories,
};

impl Accumulator<'_, '_> {
    pub fn merge(&mut self, mut block: Block) -> Block {
        for statement in &mut block {
            if !matches!(statement.action, Action::Tiles { .. } | Action::Let { .. }) {
                for inner in statement.action.blocks_mut() {
                    *inner = self.merge(mem::take(inner));
                }
            }
        }
        let mut first = 0;
        while first < block.len() {
            let is_gone = self.join_loops(&mut block, first) || self.join_stores(&mut block, first);
            first += usize::from(!is_gone);
        }
        (0..block.len()).rev().for_each(|at| self.spare_clearing(&mut block, at));
        block
    }

    /// Moves a loop that only adds into the next one over the same points that adds to the same memory.
    fn join_loops(&mut self, block: &mut Block, first: usize) -> bool {
        let Some((domain, body)) = adding_loop(&block[first]) else { return false };
        let targets = written_memories(body);
        let is_partner = |it: &Statement| {
            adding_loop(it).is_some_and(|(other, body)| {
                self.are_same(domain, other) && !written_memories(body).is_disjoint(&targets)
            })
        };
        let Some(last) = (first + 1..block.len()).find(|it| is_partner(&block[*it])) else {
            return false;
        };
        if !can_wait(&block[first], &block[first + 1..=last]) {
            return false;
        }
        let (other, later) = adding_loop(&block[last]).expect("it is the partner");
        let names = &mut Renaming::default();
        domain.counters().into_iter().zip(other.counters()).for_each(|(a, b)| names.set(a, b));
        let joined = [self.d.copy(body, names, &mut HashMap::new()), later.clone()].concat();
        self.definitions.learn(self.d.b.variables, &joined);
        let whole = Loop::new(other, &joined);
        let sites = whole.sites_by_target(self.d.b.variables, &self.definitions);
        if !sites.values().all(|it| self.are_apart(&whole, &it.iter().collect::<Vec<_>>())) {
            return false;
        }
        *block[last].action.blocks_mut()[0] = self.merge(joined);
        block.remove(first);
        true
    }

    fn are_same(&self, a: &Domain, b: &Domain) -> bool {
        let variables = &*self.d.b.variables;
        let is_same = |a: Var, b: Var| {
            let form = |it| self.definitions.form(variables, it);
            form(a) == form(b) && variables[a].kind == variables[b].kind && self.is_steady(&form(a))
        };
        match (a, b) {
            (Domain::Axes(a), Domain::Axes(b)) => {
                a.len() == b.len()
                    && a.iter().zip(b).all(|(a, b)| {
                        variables[a.counter].kind.is_index()
                            && is_same(a.start, b.start)
                            && is_same(a.end, b.end)
                    })
            }
            (Domain::Whole { extents: a, .. }, Domain::Whole { extents: b, .. }) => is_same(*a, *b),
            _ => false,
        }
    }

    fn is_steady(&self, form: &Form) -> bool {
        form.atoms().all(|it| !self.d.b.variables[it].mutable)
    }

    /// Gives an addition's term to the next addition to the same element.
    fn join_stores(&mut self, block: &mut Block, first: usize) -> bool {
        let element = |it: &Statement| {
            let (memory, index, value) = addition(&it.action)?;
            let forms = self.definitions.coordinates(self.d.b.variables, index, &[]);
            forms.iter().all(|it| self.is_steady(it)).then_some(((memory, forms), value))
        };
        let Some((own, term)) = element(&block[first]) else { return false };
        let partner = (first + 1..block.len())
            .find_map(|at| element(&block[at]).filter(|it| it.0 == own).map(|it| (at, it.1)));
        let Some((last, other)) =
            partner.filter(|(last, _)| can_wait(&block[first], &block[first + 1..*last]))
        else {
            return false;
        };
        let (sum, total) = self.inner(|it| it.d.plus(term, other));
        if let Action::Store { value, .. } = &mut block[last].action {
            *value = total;
        }
        block.splice(last..last, sum);
        block.remove(first);
        true
    }

    /// Where scratch memory is cleared, and each element is then added to once, it is just written.
    fn spare_clearing(&mut self, block: &mut Block, first: usize) {
        let Some(memory) = self.cleared(&block[first]) else { return };
        let uses = |it: &Statement| {
            accesses(slice::from_ref(it)).iter().filter(|it| it.0 == memory).count()
        };
        let Some(next) = (first + 1..block.len()).find(|it| uses(&block[*it]) > 0) else { return };
        let Action::Par { domain, body, .. } = &block[next].action else { return };
        let leaves = |it: &Action| matches!(it, Action::Break(_) | Action::Tiles { .. });
        if uses(&block[next]) > 1
            || jumps_out(&block[first..next], None)
            || any_statement(body, leaves)
        {
            return;
        }
        let whole = Loop::new(domain, body);
        let mut sites = whole.sites_by_target(self.d.b.variables, &self.definitions);
        let Some(site) = sites.remove(&Target::Memory(memory)).and_then(|mut it| it.pop()) else {
            return;
        };
        let Some(levels) = whole.levels(&site.route) else { return };
        let only_loops = levels.iter().all(|it| matches!(it.entry, Entry::Loop(Domain::Axes(_))));
        let axes = Domain::Axes(axes_round(&levels));
        if !only_loops || !site.path.is_empty() || !self.covers(&axes, memory, &site.index) {
            return;
        }
        let mut statement = &mut block[next];
        let mut side = 0;
        for &(position, inner) in &site.route {
            statement = &mut statement.action.blocks_mut().remove(side)[position];
            side = inner;
        }
        if let Action::Store { how, expected: None, .. } = &mut statement.action {
            *how = Write::Plain;
            block.remove(first);
        }
    }

    fn cleared(&self, statement: &Statement) -> Option<MemoryId> {
        let Action::Par { domain, body, .. } = &statement.action else { return None };
        let (last, before) = body.split_last()?;
        let Action::Store { memory, index, path, value, how: Write::Plain, .. } = &last.action
        else {
            return None;
        };
        let is_blank = |it: &Statement| matches!(it.action, Action::Let { value: Expr::Blank, .. });
        let is_clearing = before.iter().all(|it| is_blank(it) || it.action.is_remark())
            && matches!(self.definitions.value(*value), Some(Expr::Blank))
            && self.d.memories[memory.0].origin == Origin::Scratch;
        (is_clearing && path.is_empty() && self.covers(domain, *memory, index)).then_some(*memory)
    }

    /// Whether the iterations reach each element once.
    fn covers(&self, domain: &Domain, memory: MemoryId, index: &Point) -> bool {
        let (Domain::Axes(axes), Point::Axes(index), Point::Axes(extents)) =
            (domain, index, &self.d.memories[memory.0].extents)
        else {
            return false;
        };
        let form = |var| self.definitions.form(self.d.b.variables, var);
        axes.len() == index.len()
            && axes.iter().all(|axis| {
                index.iter().zip(extents).any(|(at, extent)| {
                    form(*at) == Form::of(axis.counter)
                        && form(axis.start).literal() == Some(0)
                        && form(axis.end) == form(*extent)
                        && self.is_steady(&form(*extent))
                })
            })
    }
}

fn addition(action: &Action) -> Option<(MemoryId, &Point, Var)> {
    match action {
        Action::Store {
            memory, index, path, value, how: Write::Pending, expected: None, ..
        } if path.is_empty() => Some((*memory, index, *value)),
        _ => None,
    }
}

/// An innermost `par` that does nothing but add to memory that it does not read.
fn adding_loop(statement: &Statement) -> Option<(&Domain, &Block)> {
    let Action::Par { domain, body, proved: true } = &statement.action else { return None };
    let written = written_memories(body);
    let does_more = |it: &Action| match it {
        Action::Let { value: Expr::Load { memory, .. }, .. } => written.contains(memory),
        Action::Let { .. } => !it.only_computes(),
        Action::Store { .. } => addition(it).is_none(),
        other => matches!(other, Action::Scratch { .. } | Action::Tiles { .. }),
    };
    let only_adds = !has_loops(body)
        && !any_statement(body, does_more)
        && !jumps_out(body, None)
        && assigned_variables(body).is_empty();
    only_adds.then_some((domain, body))
}

fn can_wait(statement: &Statement, passed: &[Statement]) -> bool {
    let own = slice::from_ref(statement);
    let targets = written_memories(own);
    let sources: HashSet<_> =
        accesses(own).into_iter().filter(|it| it.2.is_none()).map(|it| it.0).collect();
    let changed = assigned_variables(passed);
    !jumps_out(passed, None)
        && !any_statement(passed, |it| matches!(it, Action::Tiles { .. }))
        && used_variables(own).keys().all(|it| !changed.contains(it))
        && accesses(passed).into_iter().all(|(memory, _, how)| match how {
            Some(Write::Pending) => !sources.contains(&memory),
            Some(_) => !sources.contains(&memory) && !targets.contains(&memory),
            None => !targets.contains(&memory),
        })
}
