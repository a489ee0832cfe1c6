//! Writes out what only this module has in its IR.

use std::collections::HashSet;
use std::mem;

use super::draft::{Draft, Writes};
use super::prune::declared_memories;
use crate::ir::{
    Action, Axis, Block, Expr, Kind, Memory, MemoryId, Op, Origin, Place, Point, Step, Var, Write,
    accesses, any_statement, assigned_variables, written_memories,
};

impl Draft<'_> {
    pub fn finish(&mut self, block: Block) -> Block {
        let (block, ()) = self.inner(|d| {
            for mut statement in block {
                let descends = matches!(&statement.action, Action::For { axis, body } if d.b.variables[axis.counter].counts_down && has_order(body));
                for inner in statement.action.blocks_mut() {
                    *inner = d.finish(mem::take(inner));
                }
                (d.b.span, d.b.source) = (statement.span, statement.source);
                match statement.action {
                    Action::For { axis, body } if descends => d.count_down(axis, body),
                    Action::Accumulate { place, value } => d.accumulate(place, value),
                    Action::Store { memory, index, path, value, how: Write::Pending, expected: None, .. } => d.add_to(memory, (index, path), value),
                    Action::Store { memory, index, path, value, how, expected, old } => {
                        let how = if how == Write::Pending { Write::Forwarded } else { how };
                        d.store(Action::Store { memory, index, path, value, how, expected, old });
                    }
                    Action::Let { var, value: Expr::Load { memory, index, path } } => d.load_into(var, memory, (index, path)),
                    other => d.b.push(other),
                }
            }
        });
        self.b.source = None;
        block
    }

    fn count_down(&mut self, own: Axis, body: Block) {
        let (count, one) = (self.count(own), self.b.index(1));
        let axis = self.b.axis_below(count);
        self.b.repeat(axis, |b| {
            let back = b.exact(Op::Add, &[axis.counter, one]);
            let op =
                if b.variables[own.counter].kind == Kind::Usize { Op::Sub } else { Op::Retreat };
            let counter = b.exact(op, &[own.end, back]);
            b.alias(own.counter, counter);
            if b.variables[own.counter].kind.is_index() {
                b.push(Action::Assume { low: own.start, gap: 0, high: own.counter });
                b.push(Action::Assume { low: own.counter, gap: 1, high: own.end });
            }
            b.extend(body);
        });
    }

    fn accumulate(&mut self, place: Place, value: Var) {
        let old = self.b.read(place.clone());
        let sum = if place.path.is_empty() || !self.is_number(value) {
            let old = self.like(old, value);
            self.plus(old, value)
        } else {
            self.plus_held(old, value)
        };
        self.b.assign(place, sum);
    }

    /// Their sum, in whichever type its use asks for.
    fn plus_held(&mut self, held: Var, value: Var) -> Var {
        let witness = self.witness_of(value);
        let old = self.carry_to(held, witness);
        let sum = self.plus(old, value);
        self.carry(sum, self.is_number(held))
    }

    /// The memory may have the type of the values themselves, and the sum is then rounded once.
    fn add_to(&mut self, memory: MemoryId, (index, path): (Point, Vec<Step>), value: Var) {
        let held = self.b.fresh(Kind::Unknown);
        if path.is_empty() {
            self.like(held, value);
        }
        self.load_into(held, memory, (index.clone(), path.clone()));
        let value = self.plus_held(held, value);
        self.store(Action::Store {
            memory,
            index,
            path,
            value,
            how: Write::Plain,
            expected: None,
            old: None,
        });
    }

    /// Gives scratch memory one axis in the place of none, or of a generic number. No proof could follow that.
    pub fn flatten(&mut self, block: Block) -> Block {
        let (block, ()) = self.inner(|d| {
            for mut statement in block {
                d.b.span = statement.span;
                statement
                    .action
                    .blocks_mut()
                    .into_iter()
                    .for_each(|inner| *inner = d.flatten(mem::take(inner)));
                if let Action::Store { memory, index, .. }
                | Action::Let { value: Expr::Load { memory, index, .. }, .. } =
                    &mut statement.action
                    && let Memory { origin: Origin::Scratch, extents, .. } =
                        d.memories[memory.0].clone()
                    && !matches!(index, Point::Axes(it) if !it.is_empty())
                {
                    *index = Point::Axes(vec![d.position(index, &extents)]);
                }
                d.b.extend(vec![statement]);
            }
        });
        block
    }

    /// Only a kernel's own view is reached in parts.
    fn load_into(&mut self, var: Var, memory: MemoryId, (index, path): (Point, Vec<Step>)) {
        if path.is_empty() || self.memories[memory.0].origin == Origin::Argument {
            return self.b.push(Action::Let { var, value: Expr::Load { memory, index, path } });
        }
        let whole = self.load(memory, index);
        self.b.push(Action::Let { var, value: Expr::Read(Place { var: whole, path }) });
    }

    fn store(&mut self, mut store: Action) {
        if let Action::Store { memory, index, path, value, .. } = &mut store
            && !path.is_empty()
            && self.memories[memory.0].origin != Origin::Argument
        {
            let whole = self.load(*memory, index.clone());
            let whole = self.mutable(whole);
            self.b.assign(Place { var: whole, path: mem::take(path) }, *value);
            *value = self.read(whole);
        }
        self.b.push(store);
    }
}

/// Whether its turns do more than add to what is outside them.
fn has_order(body: &Block) -> bool {
    let (changed, written, own) =
        (assigned_variables(body), written_memories(body), declared_memories(body));
    any_statement(
        body,
        |it| matches!(it, Action::Assign { place, .. } | Action::Let { value: Expr::Read(place), .. } if changed.contains(&place.var)),
    ) || accesses(body).iter().any(|(memory, _, how)| {
        written.contains(memory)
            && !own.contains(memory)
            && !matches!(how, Some(Write::Pending | Write::Add))
    })
}

/// The memories that may be added to more than once, or by more than one thread.
pub fn summed(block: &Block) -> HashSet<MemoryId> {
    fn visit(
        block: &Block,
        repeats: bool,
        seen: &mut HashSet<MemoryId>,
        summed: &mut HashSet<MemoryId>,
    ) {
        for statement in block {
            if let Some((memory, _, Some(how))) = statement.action.access()
                && (!seen.insert(memory) || repeats || how != Write::Pending)
            {
                summed.insert(memory);
            }
            let repeats = repeats
                || matches!(
                    statement.action,
                    Action::For { .. } | Action::Loop(_) | Action::Let { .. }
                );
            statement
                .action
                .blocks()
                .into_iter()
                .for_each(|inner| visit(inner, repeats, seen, summed));
        }
    }

    let mut summed = HashSet::new();
    visit(block, false, &mut HashSet::new(), &mut summed);
    summed
}
