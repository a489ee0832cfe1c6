//! The backward: each block runs forwards, and then passes cotangents back through its statements.
//!
//! A block keeps only its own values. A statement inside it runs again when its turn comes, from the
//! state that `state` has saved. What nothing then needs is pruned. An addition to a cotangent from
//! outside a `par` is left for `accumulate` to make safe.

mod calls;
mod loops;
mod state;
mod values;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use super::activity::Activity;
use super::draft::{Draft, Writes, renamed, renamed_path};
use super::order::Updates;
use super::prepare::Source;
use crate::ir::{
    Action, Block, Expr, MemoryId, Place, Point, Renaming, Statement, Step, TileOp, Var, Write,
    defined_variables, for_each_statement, used_variables,
};
use state::Held;
pub use state::{Memories, Trouble};

pub struct Reverser<'a, 'd> {
    pub d: &'a mut Draft<'d>,
    pub source: &'a Source,
    pub activity: &'a Activity,
    pub updates: &'a Updates,
    pub memories: &'a Memories,
    pub passed_over: &'a HashSet<Var>,
    pub helpers: usize,
    pub scope: Scope,
    /// Where the cotangents of a memory's elements are.
    pub twins: HashMap<MemoryId, MemoryId>,
    /// For each of those, the witness of its elements.
    pub twin_types: HashMap<MemoryId, Var>,
    /// The values that must not turn out to be needed.
    pub troubles: Vec<(Var, Trouble)>,
    /// The cotangents of numbers that never change, as far as this block has found them.
    pub pending: BTreeMap<Var, Var>,
}

/// What stands for the source's names in the block that is being written.
#[derive(Clone, Default)]
pub struct Scope {
    pub names: Renaming,
    pub held: BTreeMap<MemoryId, Held>,
    /// The variables in which the other cotangents add up.
    pub cells: HashMap<Var, Var>,
    /// How many `par`s and closures enclose it, and how many loops of any kind.
    pub parallel: usize,
    pub loops: usize,
}

impl<'d> Writes<'d> for Reverser<'_, 'd> {
    fn draft(&mut self) -> &mut Draft<'d> {
        self.d
    }
}

impl Reverser<'_, '_> {
    /// Runs `block`, then `seed`, and then `block` backwards.
    pub fn there_and_back(&mut self, block: &[Statement], seed: impl FnOnce(&mut Self)) {
        let saved = self.forwards(block);
        for statement in block {
            match &statement.action {
                Action::Let { var, .. } | Action::Store { old: Some(var), .. } => {
                    self.declare(*var)
                }
                Action::Reduce(it) => self.declare(it.result),
                Action::Scratch { memory, .. } if self.activity.has_memory(*memory) => {
                    self.d.b.span = statement.span;
                    let twin = self.d.scratch_like("cotangent", self.scope.held[memory].memory);
                    let witness = self.pair(*memory, twin);
                    self.d.clear(twin, witness);
                }
                _ => {}
            }
        }
        seed(self);
        for (position, saved) in saved.into_iter().enumerate().rev() {
            let Some(saved) = saved else { continue };
            (self.d.b.span, self.d.b.source) =
                (block[position].span, block[position].source.clone());
            self.backwards(&block[position], saved);
        }
        self.d.b.source = None;
    }

    /// Gives the witness of the twin's elements.
    pub fn pair(&mut self, memory: MemoryId, twin: MemoryId) -> Var {
        let witness = self.d.derivative_type(self.source.elements[memory.0]);
        self.twins.insert(memory, twin);
        self.twin_types.insert(twin, witness);
        witness
    }

    /// Gives a variable its cell, if it needs one throughout.
    pub fn declare(&mut self, var: Var) {
        let variable = &self.d.b.variables[var];
        if self.activity.has(var) && (variable.mutable || !variable.is_number) {
            self.new_cell(var);
        }
    }

    fn new_cell(&mut self, var: Var) -> Var {
        let zero = self.d.zero(var);
        let cell = self.d.mutable(zero);
        self.scope.cells.insert(var, cell);
        cell
    }

    fn is_plain_number(&self, var: Var) -> bool {
        self.d.is_number(var) && !self.d.b.variables[var].mutable
    }

    pub fn add(&mut self, var: Var, cotangent: Var) {
        if !self.activity.has(var) {
            return;
        }
        if !self.is_plain_number(var) {
            return self.d.b.push(Action::Accumulate {
                place: self.scope.cells[&var].into(),
                value: cotangent,
            });
        }
        let sum =
            self.pending.remove(&var).map_or(cotangent, |earlier| self.d.plus(earlier, cotangent));
        self.pending.insert(var, sum);
    }

    /// The same for one that has another of the variable's types.
    pub fn add_raised(&mut self, var: Var, cotangent: Var) {
        if self.activity.has(var) {
            let cotangent = self.d.raised(cotangent, var);
            self.add(var, cotangent);
        }
    }

    /// All that has been added to a variable's cotangent, where it is defined.
    pub fn take(&mut self, var: Var) -> Option<Var> {
        match self.activity.has(var) {
            false => None,
            true if self.is_plain_number(var) => self.pending.remove(&var),
            true => Some(self.d.read(self.scope.cells[&var])),
        }
    }

    /// An inner block, whose cotangents of outer numbers end up in their cells.
    fn inside(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = (
            self.scope.clone(),
            mem::take(&mut self.pending),
            self.d.b.source.take(),
            self.d.b.span,
        );
        let (block, ()) = self.inner(|it| {
            write(it);
            for (var, value) in mem::take(&mut it.pending) {
                it.d.b.push(Action::Accumulate { place: it.scope.cells[&var].into(), value });
            }
        });
        (self.scope, self.pending, self.d.b.source, self.d.b.span) = outer;
        block
    }

    /// The variables from outside `block` that have a cotangent.
    fn captured(&self, block: &[Statement], results: &[Var], parameters: &[Var]) -> Vec<Var> {
        let mut used: HashSet<_> =
            used_variables(block).into_keys().chain(results.iter().copied()).collect();
        for_each_statement(block, &mut |it| {
            if let Action::Let { value: Expr::Invoke { closure, .. }, .. } = &it.action {
                used.insert(self.source.captured_by(closure));
            }
        });
        let own = defined_variables(block);
        let mut captured: Vec<_> = used
            .into_iter()
            .filter(|it| !own.contains(it) && !parameters.contains(it) && self.activity.has(*it))
            .collect();
        captured.sort_unstable();
        captured
    }

    /// Gives the outer numbers in `statement` cells while `write` runs.
    fn with_cells(&mut self, statement: &Statement, write: impl FnOnce(&mut Self)) {
        let mut numbers = self.captured(std::slice::from_ref(statement), &[], &[]);
        numbers.retain(|it| self.is_plain_number(*it));
        let outer = self.scope.cells.clone();
        let cells: Vec<_> = numbers.iter().map(|it| self.new_cell(*it)).collect();
        write(self);
        self.scope.cells = outer;
        for (var, cell) in numbers.into_iter().zip(cells) {
            let sum = self.d.read(cell);
            self.add(var, sum);
        }
    }

    fn backwards(&mut self, statement: &Statement, saved: state::Saved) {
        match &statement.action {
            Action::Let { var, value: Expr::Invoke { closure, operands, .. } } => {
                self.invoke(*var, closure, operands)
            }
            Action::Let { var, value } if !matches!(value, Expr::Call { .. }) => {
                if let Some(cotangent) =
                    self.take(*var).filter(|_| !self.updates.reads.contains(var))
                {
                    self.expression(*var, value, cotangent);
                }
            }
            Action::Assign { place, value } => self.assignment(place, *value),
            Action::Store { memory, index, path, value, how, .. } => {
                self.store(*memory, (index, path), *value, *how)
            }
            _ => {
                let outer = self.scope.clone();
                self.restore(&saved);
                self.compound(statement, &saved);
                self.scope = outer;
            }
        }
    }

    fn compound(&mut self, statement: &Statement, saved: &state::Saved) {
        match &statement.action {
            Action::Let { var, value: Expr::Call { callee, generics, arguments } } => {
                self.call(statement, *var, (callee, generics), arguments)
            }
            Action::If { condition, then, otherwise } => self.with_cells(statement, |it| {
                let [then, otherwise] =
                    [then, otherwise].map(|side| it.inside(|it| it.there_and_back(side, |_| {})));
                it.d.b.push(Action::If {
                    condition: it.scope.names.of(*condition),
                    then,
                    otherwise,
                });
            }),
            Action::Par { domain, body, proved } => {
                self.with_cells(statement, |it| it.parallel(domain, body, *proved, |_| {}))
            }
            Action::Reduce(reduce) => {
                if let Some(cotangent) = self.take(reduce.result) {
                    let seed = |it: &mut Self| it.add(reduce.elements.value, cotangent);
                    self.with_cells(statement, |it| {
                        it.parallel(&reduce.domain, &reduce.elements.body, true, seed)
                    });
                }
            }
            Action::Scan(scan) => self.scan(scan),
            Action::Tiles { op: TileOp::Multiply(product), body } => self.multiply(product, body),
            Action::Tiles { body, .. } => self.with_cells(statement, |it| {
                let body = it.inside(|it| it.there_and_back(body, |_| {}));
                it.d.b.extend(body);
            }),
            _ => self.with_cells(statement, |it| it.serial(statement, saved)),
        }
    }

    fn assignment(&mut self, place: &Place, value: Var) {
        let cell = Place {
            var: self.scope.cells[&place.var],
            path: renamed_path(&place.path, &self.scope.names),
        };
        if self.activity.has(value) {
            let cotangent = self.d.b.read(cell.clone());
            self.add_held(value, cotangent, place.path.is_empty());
        }
        // An outcome is assigned once.
        if !self.updates.sums.contains(&value) && !self.d.b.variables[place.var].is_outcome {
            let zero =
                if place.path.is_empty() { self.d.zero(value) } else { self.d.packed(None, value) };
            self.d.b.assign(cell, zero);
        }
    }

    /// Adds what was read from a cell or a twin, or from a part of one.
    fn add_held(&mut self, var: Var, held: Var, is_whole: bool) {
        let witness = if is_whole { self.d.derivative_type(var) } else { self.d.packed_type(var) };
        let held = self.d.typed(held, witness);
        if is_whole { self.add(var, held) } else { self.add_raised(var, held) }
    }

    fn store(
        &mut self,
        memory: MemoryId,
        (index, path): (&Point, &[Step]),
        value: Var,
        how: Write,
    ) {
        let (twin, index, path) = (
            self.twins[&memory],
            renamed(index, &self.scope.names),
            renamed_path(path, &self.scope.names),
        );
        let is_number = self.d.is_number(value) && path.is_empty();
        if self.activity.has(value) {
            let load = Expr::Load { memory: twin, index: index.clone(), path: path.clone() };
            let held = self.d.define(is_number, load);
            self.add_raised(value, held);
        }
        if how == Write::Plain
            && self.memories.overwrites.contains(&value)
            && !self.updates.sums.contains(&value)
        {
            let value = self.d.define(is_number, Expr::Blank);
            self.d.b.push(Action::Store {
                memory: twin,
                index,
                path,
                value,
                how,
                expected: None,
                old: None,
            });
        }
    }
}
