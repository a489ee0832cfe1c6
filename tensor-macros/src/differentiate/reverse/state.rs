//! Runs a block forwards, and saves what its statements need in order to run again.
//!
//! A variable is copied before a statement if it changes later. Most memory is never overwritten once it
//! is read, so its last state serves, and what runs again leaves out the stores. The rest is copied too.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;

use super::super::draft::{Writes, renamed};
use super::Reverser;
use super::loops::Tape;
use crate::ir::{
    Action, Block, Expr, MemoryId, Origin, Statement, TileOp, Var, accesses, assigned_variables,
    defined_variables, for_each_statement, used_variables, written_memories,
};

/// What is known of the source's accesses. Each is named by the value that it loads or stores.
#[derive(Default)]
pub struct Memories {
    /// The function's own outputs, of which a backward has no values.
    pub outputs: Vec<MemoryId>,
    /// The loads whose elements may be overwritten later.
    pub fleeting: HashSet<Var>,
    /// The memories of which such a load has turned out to be needed again.
    pub changing: HashSet<MemoryId>,
    /// The loads of an output that may come before any store.
    pub early: HashSet<Var>,
    /// The stores that may end the life of a value with a cotangent.
    pub overwrites: HashSet<Var>,
}

#[derive(Clone, Copy)]
pub struct Held {
    pub memory: MemoryId,
    pub state: State,
    /// How many `par`s enclose its declaration.
    pub parallel: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Stores take effect.
    Running,
    /// No store changes it from here to the end of the block.
    Still,
    /// It has the stores that came later.
    Final,
}

/// Why a value of the source cannot be had again.
#[derive(Clone, Copy)]
pub enum Trouble {
    Overwritten(Var),
    HeldBefore(Var),
    Fetched(Var),
    InClosure(Var),
}

#[derive(Default)]
pub struct Saved {
    pub variables: Vec<(Var, Var)>,
    pub memories: BTreeMap<MemoryId, Held>,
    pub tape: Option<Tape>,
}

impl Reverser<'_, '_> {
    /// Gives what it saved for each statement that has a derivative.
    pub(super) fn forwards(&mut self, block: &[Statement]) -> Vec<Option<Saved>> {
        let (mut assigned, mut written, mut later) = (HashSet::new(), HashSet::new(), Vec::new());
        for statement in block.chunks(1).rev() {
            assigned.extend(assigned_variables(statement));
            written.extend(written_memories(statement));
            let runs_again = !statement[0].action.blocks().is_empty()
                || !statement[0].action.assigned().is_empty();
            later.push(
                (runs_again && !matches!(statement[0].action, Action::Assign { .. }))
                    .then(|| (assigned.clone(), written.clone())),
            );
        }
        let all = block.iter().zip(later.into_iter().rev()).map(|(statement, later)| {
            self.d.b.span = statement.span;
            self.shadow_outputs(statement);
            if !self.activity.touches(statement) {
                self.paste(slice::from_ref(statement));
                return None;
            }
            let mut saved = later.map_or_else(Saved::default, |(assigned, written)| {
                self.save(statement, &assigned, &written)
            });
            saved.tape = self.run_with_tape(statement);
            if saved.tape.is_none() {
                self.paste(slice::from_ref(statement));
            }
            Some(saved)
        });
        all.collect()
    }

    /// Scratch memory stands in for an output, from its first use.
    fn shadow_outputs(&mut self, statement: &Statement) {
        if self.memories.outputs.iter().all(|it| self.scope.held.contains_key(it)) {
            return;
        }
        for (output, ..) in accesses(slice::from_ref(statement)) {
            if self.memories.outputs.contains(&output) && !self.scope.held.contains_key(&output) {
                let memory = self.like_argument("shadow", output);
                let witness = self.d.type_of(self.source.elements[output.0]);
                self.d.clear(memory, witness);
                self.scope.held.insert(output, Held { memory, state: State::Running, parallel: 0 });
            }
        }
    }

    pub fn like_argument(&mut self, name: &str, view: MemoryId) -> MemoryId {
        let own = &self.d.memories[view.0];
        let (extents, is_number) = (renamed(&own.extents, &self.scope.names), own.is_number);
        self.d.scratch(name, Origin::Scratch, extents, is_number)
    }

    /// Appends a copy that reaches each memory as it is held here.
    pub(super) fn paste(&mut self, block: &[Statement]) {
        let mut memories: HashMap<_, _> =
            self.scope.held.iter().map(|(it, held)| (*it, held.memory)).collect();
        let mut copy = self.d.copy(block, &mut self.scope.names, &mut memories);
        let mut own = HashSet::new();
        for_each_statement(block, &mut |statement| {
            let names = &self.scope.names;
            match &statement.action {
                Action::Scratch { memory, .. } => _ = own.insert(*memory),
                Action::Let { var, value: Expr::Load { memory, .. } } => {
                    let is_final = !own.contains(memory)
                        && self.scope.held.get(memory).is_some_and(|it| it.state == State::Final);
                    if is_final && self.memories.fleeting.contains(var) {
                        self.troubles.push((names.of(*var), Trouble::Overwritten(*var)));
                    }
                    if self.memories.early.contains(var) {
                        self.troubles.push((names.of(*var), Trouble::HeldBefore(*var)));
                    }
                }
                Action::Store { old: Some(old), value, how, .. }
                    if *how != crate::ir::Write::Forwarded =>
                {
                    self.troubles.push((names.of(*old), Trouble::Fetched(*value)));
                }
                _ => {}
            }
        });
        for statement in block {
            if let Action::Scratch { memory, .. } = &statement.action {
                let held = Held {
                    memory: memories[memory],
                    state: State::Running,
                    parallel: self.scope.parallel,
                };
                self.scope.held.insert(*memory, held);
            }
        }
        let settled = self
            .scope
            .held
            .iter()
            .filter(|(it, held)| held.state != State::Running && !own.contains(it));
        drop_stores(&mut copy, &settled.map(|(_, it)| it.memory).collect());
        self.d.b.extend(copy);
    }

    /// Whether it changes, and no other iteration uses it.
    pub(super) fn can_copy(&self, memory: MemoryId) -> bool {
        let is_own = |it: &Held| it.state == State::Running && it.parallel == self.scope.parallel;
        self.memories.changing.contains(&memory) && self.scope.held.get(&memory).is_some_and(is_own)
    }

    /// `assigned` and `written` are what changes in `statement` or after it.
    fn save(
        &mut self,
        statement: &Statement,
        assigned: &HashSet<Var>,
        written: &HashSet<MemoryId>,
    ) -> Saved {
        let (one, mut saved) = (slice::from_ref(statement), Saved::default());
        let own = defined_variables(one);
        let mut variables: Vec<_> = used_variables(one)
            .into_keys()
            .filter(|it| assigned.contains(it) && !own.contains(it))
            .collect();
        variables.sort_unstable();
        saved.variables = variables
            .into_iter()
            .map(|var| (var, self.d.mutable(self.scope.names.of(var))))
            .collect();
        for (memory, ..) in accesses(one) {
            let Some(&held) =
                self.scope.held.get(&memory).filter(|_| !saved.memories.contains_key(&memory))
            else {
                continue;
            };
            let held = match held.state {
                State::Running if !self.memories.changing.contains(&memory) => {
                    Held { state: State::Final, ..held }
                }
                State::Running if !written.contains(&memory) => {
                    Held { state: State::Still, ..held }
                }
                State::Running if self.can_copy(memory) => self.copy_of(held),
                State::Running => Held { state: State::Final, ..held },
                _ => held,
            };
            saved.memories.insert(memory, held);
        }
        saved
    }

    pub(super) fn copy_of(&mut self, held: Held) -> Held {
        let memory = self.d.scratch_like("saved", held.memory);
        let extents = self.d.memories[memory.0].extents.clone();
        self.d.each_index(&extents, |d, index| {
            let value = d.load(held.memory, index.clone());
            d.b.push(Action::store(memory, index, value));
        });
        Held { memory, state: State::Running, parallel: self.scope.parallel }
    }

    pub(super) fn restore(&mut self, saved: &Saved) {
        saved.variables.iter().for_each(|(var, copy)| self.scope.names.set(*var, *copy));
        self.scope.held.extend(&saved.memories);
    }
}

fn drop_stores(block: &mut Block, settled: &HashSet<MemoryId>) {
    block.retain_mut(|statement| {
        match &mut statement.action {
            Action::Store { memory, old: Some(var), value, .. } if settled.contains(memory) => {
                statement.action = Action::Let { var: *var, value: Expr::Read((*value).into()) };
            }
            Action::Store { memory, .. }
            | Action::Tiles { op: TileOp::Fill { tile: memory, .. }, .. }
                if settled.contains(memory) =>
            {
                return false;
            }
            Action::Tiles { op: TileOp::Multiply(product), .. }
                if settled.contains(&product.total) =>
            {
                return false;
            }
            other => other.blocks_mut().into_iter().for_each(|inner| drop_stores(inner, settled)),
        }
        true
    });
}
