//! Keeps each value that a load gives, where its memory is overwritten and cannot be copied whole.
//!
//! The value goes through scratch memory that has an element for each iteration of the loops round
//! it, so those loops can run again without the load.

use std::mem;

use super::super::draft::{Draft, Writes};
use super::super::forms::domain_of;
use super::Source;
use crate::ir::{
    Action, Axis, Block, Domain, Expr, MemoryId, Origin, Point, Statement, Var, any_statement,
    defined_variables,
};

/// Stashes `load` for one more of its loops than before. `None` if there is none, or it has no fixed size.
pub fn stash(d: &mut Draft<'_>, source: &mut Source, load: Var) -> Option<()> {
    let depth = source.stashed.get(&load).map_or(1, |it| it + 1);
    let mut loops = Vec::new();
    loops_round(&source.body, load, &mut loops);
    let loops = loops.get(loops.len().checked_sub(depth)?..)?;
    let inside = defined_variables(std::slice::from_ref(loops[0]));
    let mut axes = Vec::new();
    for statement in loops {
        let Domain::Axes(own) = domain_of(&statement.action)? else { return None };
        axes.extend(own);
    }
    let variables = &*d.b.variables;
    let is_known = |var: Var| {
        variables[var].constant_index().is_some()
            || (!inside.contains(&var)
                && source.definitions.is_bounded(variables, &source.known, var))
    };
    if !axes.iter().all(|it| is_known(it.start) && is_known(it.end)) {
        return None;
    }
    let outermost = domain_of(&loops[0].action)?.counters();
    let mut stasher = Stasher { load, axes, outermost, memory: None, given: None };
    source.body = stasher.block(d, mem::take(&mut source.body));
    source.carriers.insert(load, stasher.given?);
    source.stashed.insert(stasher.given?, depth);
    Some(())
}

fn loops_round<'a>(block: &'a Block, load: Var, loops: &mut Vec<&'a Statement>) {
    let has_it = |it: &&Statement| {
        any_statement(
            std::slice::from_ref(*it),
            |it| matches!(it, Action::Let { var, .. } if *var == load),
        )
    };
    let Some(statement) = block.iter().find(has_it).filter(|it| !it.action.blocks().is_empty())
    else {
        return;
    };
    let repeats = !matches!(
        statement.action,
        Action::If { .. } | Action::Labelled { .. } | Action::Tiles { .. }
    );
    loops.extend(repeats.then_some(statement));
    statement.action.blocks().into_iter().for_each(|inner| loops_round(inner, load, loops));
}

struct Stasher {
    load: Var,
    axes: Vec<Axis>,
    /// The counters of the loop before which the memory is declared.
    outermost: Vec<Var>,
    memory: Option<MemoryId>,
    /// The new name of what the load itself gives.
    given: Option<Var>,
}

impl Stasher {
    fn block(&mut self, d: &mut Draft<'_>, block: Block) -> Block {
        let (block, ()) = d.inner(|d| {
            for mut statement in block {
                d.b.span = statement.span;
                // A loop that ends early stays alone in its block.
                let own = if let Action::Labelled { body, .. } = &statement.action {
                    body.first()
                } else {
                    Some(&statement)
                };
                if self.memory.is_none()
                    && own
                        .and_then(|it| domain_of(&it.action))
                        .is_some_and(|it| it.counters() == self.outermost)
                {
                    let counts = self
                        .axes
                        .iter()
                        .map(|it| self.here(d, *it))
                        .collect::<Vec<_>>()
                        .into_iter()
                        .map(|it| d.count(it))
                        .collect();
                    self.memory = Some(d.scratch(
                        "stash",
                        Origin::Scratch,
                        Point::Axes(counts),
                        d.is_number(self.load),
                    ));
                }
                statement
                    .action
                    .blocks_mut()
                    .into_iter()
                    .for_each(|inner| *inner = self.block(d, mem::take(inner)));
                let (Action::Let { var, .. }, Some(memory)) = (&mut statement.action, self.memory)
                else {
                    d.b.extend(vec![statement]);
                    continue;
                };
                if *var != self.load {
                    d.b.extend(vec![statement]);
                    continue;
                }
                let given = *self.given.insert(d.b.variables.add_like(self.load));
                *var = given;
                d.b.extend(vec![statement]);
                let index = Point::Axes(self.axes.iter().map(|it| d.steps(*it)).collect());
                d.b.push(Action::store(memory, index.clone(), given));
                d.b.push(Action::Let { var: self.load, value: Expr::load(memory, index) });
            }
        });
        block
    }

    /// A constant may be defined inside the loops.
    fn here(&self, d: &mut Draft<'_>, axis: Axis) -> Axis {
        let [start, end] = [axis.start, axis.end].map(|var| {
            let Some(tokens) = d.b.variables[var].constant_index().cloned() else { return var };
            let own = d.b.variables.add_like(var);
            d.b.push(Action::Let { var: own, value: Expr::Constant(tokens) });
            own
        });
        Axis { start, end, ..axis }
    }
}
