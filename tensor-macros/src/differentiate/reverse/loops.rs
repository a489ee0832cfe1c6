//! Runs loops, scans and products backwards.
//!
//! A serial loop keeps a tape of the state with which each turn starts. An update that is linear reads
//! none of it, and the tape is then pruned.

use super::super::draft::{Draft, Writes, renamed_axis, renamed_domain};
use super::Reverser;
use super::state::{Held, Saved, State, Trouble};
use crate::ir::{
    Action, Axis, Block, Domain, Elements, Expr, Kind, MemoryId, Op, Origin, Point, Product,
    Question, Scan, Statement, Var, accesses, assigned_variables, jumps_out, written_memories,
};

/// Each variable and memory that a loop carries, with where its state is for each turn.
#[derive(Clone)]
pub struct Tape {
    variables: Vec<(Var, MemoryId)>,
    memories: Vec<(MemoryId, MemoryId)>,
    /// How many turns began, if the loop may end early.
    turns: Option<Var>,
}

/// A serial loop's axis, its body, and the statements after that which end it early.
fn parts(statement: &Statement) -> Option<(Axis, &[Statement], &[Statement])> {
    match &statement.action {
        Action::Labelled { body, .. } => parts(body.first()?),
        Action::For { axis, body } => {
            let end = body.chunks(1).position(|it| jumps_out(it, None)).unwrap_or(body.len());
            Some((*axis, &body[..end], &body[end..]))
        }
        _ => None,
    }
}

impl Reverser<'_, '_> {
    pub(super) fn parallel(
        &mut self,
        domain: &Domain,
        body: &Block,
        proved: bool,
        seed: impl FnOnce(&mut Self),
    ) {
        let domain = renamed_domain(&mut self.d.b, domain, &mut self.scope.names);
        let body = self.inside(|it| {
            (it.scope.parallel, it.scope.loops) = (it.scope.parallel + 1, it.scope.loops + 1);
            it.there_and_back(body, seed);
        });
        self.d.b.push(Action::Par { domain, body, proved });
    }

    /// Runs a serial loop forwards, if a GPU too can have a tape as long as it is.
    pub(super) fn run_with_tape(&mut self, statement: &Statement) -> Option<Tape> {
        let (axis, ..) = parts(statement)?;
        let definitions = &self.source.definitions;
        let is_bounded = |var| definitions.is_bounded(self.d.b.variables, &self.source.known, var);
        let is_top = self.scope.loops == 0 && !self.source.is_helper;
        (is_top || (is_bounded(axis.start) && is_bounded(axis.end))).then(|| {
            let [start, end] = [axis.start, axis.end].map(|it| self.scope.names.of(it));
            let len = self.d.count(Axis { start, end, ..axis });
            self.run(statement, [start, end], Some(len))
        })
    }

    /// Runs the turns between `ends`, with a tape of this length if one is given.
    fn run(&mut self, statement: &Statement, [start, end]: [Var; 2], len: Option<Var>) -> Tape {
        let (axis, body, exits) = parts(statement).expect("it is a serial loop");
        let mut tape = Tape { variables: Vec::new(), memories: Vec::new(), turns: None };
        if let Some(len) = len {
            let mut variables: Vec<_> = assigned_variables(body).into_iter().collect();
            let mut memories: Vec<_> =
                written_memories(body).into_iter().filter(|it| self.can_copy(*it)).collect();
            variables.sort_unstable();
            memories.sort_unstable();
            for var in variables {
                let own = self.d.scratch(
                    "tape",
                    Origin::Scratch,
                    Point::Axes(vec![len]),
                    self.d.is_number(var),
                );
                self.d.memories[own.0].is_tape = true;
                tape.variables.push((var, own));
            }
            for memory in memories {
                let own = self.d.memories[self.scope.held[&memory].memory.0].clone();
                let lens = if let Point::Axes(axes) = own.extents {
                    axes
                } else {
                    vec![self.d.product(&own.extents)]
                };
                tape.memories.push((
                    memory,
                    self.d.scratch(
                        "tape",
                        Origin::Scratch,
                        Point::Axes([vec![len], lens].concat()),
                        own.is_number,
                    ),
                ));
            }
        }
        let turns = (!exits.is_empty()).then(|| {
            let zero = self.d.b.index(0);
            self.d.b.mutable(zero)
        });
        let (outer, counter) =
            (self.scope.clone(), self.scope.names.fresh(self.d.b.variables, axis.counter));
        let label = match statement.action {
            Action::Labelled { label, .. } => {
                Some(self.scope.names.fresh_label(self.d.b.variables, label))
            }
            _ => None,
        };
        let axis = Axis { counter, start, end };
        let (turn, ()) = self.inner(|it| {
            let step = it.d.steps(axis);
            for (var, own) in &tape.variables {
                let value = it.d.read(it.scope.names.of(*var));
                it.d.b.push(Action::store(*own, Point::Axes(vec![step]), value));
            }
            tape.memories.iter().for_each(|(memory, own)| {
                it.exchange(it.scope.held[memory].memory, (*own, step), true)
            });
            if let Some(turns) = turns {
                let one = it.d.b.index(1);
                let begun = it.d.b.exact(Op::Add, &[step, one]);
                it.d.b.assign(turns, begun);
            }
            it.paste(&[body, exits].concat());
        });
        self.scope = outer;
        let body = self.d.b.nested(|b| b.push(Action::For { axis, body: turn }));
        match label {
            Some(label) => self.d.b.push(Action::Labelled { label, body }),
            None => self.d.b.extend(body),
        }
        Tape { turns: turns.map(|it| self.d.b.read(it)), ..tape }
    }

    /// Copies a memory to one turn of its tape, or from it.
    fn exchange(&mut self, memory: MemoryId, (tape, step): (MemoryId, Var), saves: bool) {
        let extents = self.d.memories[memory.0].extents.clone();
        self.d.each_index(&extents, |d, index| {
            let rest = if let Point::Axes(axes) = &index {
                axes.clone()
            } else {
                vec![d.position(&index, &extents)]
            };
            let mut ends = [(tape, Point::Axes([vec![step], rest].concat())), (memory, index)];
            if saves {
                ends.reverse();
            }
            let [(from, at), (to, index)] = ends;
            let value = d.load(from, at);
            d.b.push(Action::store(to, index, value));
        });
    }

    pub(super) fn serial(&mut self, statement: &Statement, saved: &Saved) {
        let (axis, ..) = parts(statement).expect("a loop with no bound is refused");
        let [start, end] = [axis.start, axis.end].map(|it| self.scope.names.of(it));
        match &saved.tape {
            Some(tape) => self.unwind(statement, [start, end], tape),
            None => self.in_stretches(statement, [start, end], saved),
        }
    }

    fn unwind(&mut self, statement: &Statement, [start, end]: [Var; 2], tape: &Tape) {
        let (own, body, _) = parts(statement).expect("it is a serial loop");
        let end = tape.turns.map_or(end, |turns| {
            let reached = self.d.b.op(Op::Advance, &[start, turns]);
            self.d.b.op(Op::Min, &[end, reached])
        });
        let axis =
            Axis { counter: self.scope.names.fresh(self.d.b.variables, own.counter), start, end };
        self.d.b.variables[axis.counter].counts_down = true;
        let body = self.inside(|it| {
            it.scope.loops += 1;
            let step = it.d.steps(axis);
            for &(var, own) in &tape.variables {
                let (value, witness) = (it.d.load(own, Point::Axes(vec![step])), it.d.type_of(var));
                let value = it.d.typed(value, witness);
                let copy = it.d.mutable(value);
                it.scope.names.set(var, copy);
            }
            for &(source, own) in &tape.memories {
                let memory = it.d.scratch_like("saved", it.scope.held[&source].memory);
                it.exchange(memory, (own, step), false);
                it.scope.held.insert(
                    source,
                    Held { memory, state: State::Running, parallel: it.scope.parallel },
                );
            }
            it.there_and_back(body, |_| {});
        });
        self.d.b.push(Action::For { axis, body });
    }

    /// A GPU cannot size a tape by what it finds in memory. There each stretch of the loop, from the last,
    /// is reached by running the loop again from its start. A CPU has one stretch.
    fn in_stretches(&mut self, statement: &Statement, [start, end]: [Var; 2], saved: &Saved) {
        let (own, _, exits) = parts(statement).expect("it is a serial loop");
        let restart = |it: &mut Self| {
            for (var, copy) in &saved.variables {
                let again = it.d.mutable(*copy);
                it.scope.names.set(*var, again);
            }
            for (memory, held) in saved
                .memories
                .iter()
                .filter(|(memory, _)| it.can_copy(**memory))
                .collect::<Vec<_>>()
            {
                let again = it.copy_of(*held);
                it.scope.held.insert(*memory, again);
            }
        };
        let mut count = self.d.count(Axis { start, end, ..own });
        if !exits.is_empty() {
            restart(self);
            count = self.run(statement, [start, end], None).turns.expect("it may end early");
        }
        let b = &mut self.d.b;
        let longest = b.define(Kind::Usize, Expr::Ask(Question::LongestTape, Vec::new()));
        let (len, one) = (b.op(Op::Min, &[count, longest]), b.index(1));
        let at_least_one = b.op(Op::Max, &[len, one]);
        let stretches = b.exact(Op::DivCeil, &[count, at_least_one]);
        let axis = b.axis_below(stretches);
        b.variables[axis.counter].counts_down = true;
        let body = self.inside(|it| {
            it.scope.loops += 1;
            restart(it);
            let b = &mut it.d.b;
            let done = b.exact(Op::Mul, &[axis.counter, len]);
            let left = b.op(Op::Span, &[done, count]);
            let (first, turns) = (b.op(Op::Advance, &[start, done]), b.op(Op::Min, &[left, len]));
            let last = b.op(Op::Advance, &[first, turns]);
            it.run(statement, [start, first], None);
            let tape = it.run(statement, [first, last], Some(len));
            it.unwind(statement, [first, last], &Tape { turns: None, ..tape });
        });
        self.d.b.push(Action::For { axis, body });
    }

    /// It sums from one memory to another, so its twins have the same scan from their other ends.
    pub(super) fn scan(&mut self, scan: &Scan) {
        let [from, to] =
            [&scan.body, &scan.elements.body].map(|it| self.twins.get(&accesses(it)[0].0).copied());
        let (Some(from), Some(to)) = (from, to) else { return };
        let whole = renamed_axis(&mut self.d.b, scan.axis, &mut self.scope.names);
        let (d, count) = {
            let count = self.d.count(whole);
            (&mut *self.d, count)
        };
        let (axis, total) = (d.b.axis_below(count), d.b.fresh(Kind::Float));
        d.b.variables[total].is_number = true;
        let mirrored = |d: &mut Draft<'_>| {
            let one = d.b.index(1);
            let last = d.b.exact(Op::Sub, &[count, one]);
            Point::Axes(vec![d.b.exact(Op::Sub, &[last, axis.counter])])
        };
        let (body, value) = d.inner(|d| {
            let index = mirrored(d);
            d.load(from, index)
        });
        let (store, ()) = d.inner(|d| {
            let index = mirrored(d);
            let before = d.load(to, index.clone());
            let sum = d.plus(before, total);
            d.b.push(Action::store(to, index, sum));
        });
        let identity = d.blank(self.twin_types[&from]);
        let combine = d.lambda(2, |d, sides| d.plus(sides[0], sides[1]));
        let combiner = crate::ir::Combiner { built_in: None, identity, combine };
        d.b.push(Action::Scan(Box::new(Scan {
            axis,
            elements: Elements { body, value },
            combiner,
            initial: identity,
            total,
            body: store,
        })));
    }

    pub(super) fn multiply(&mut self, product: &Product, body: &Block) {
        let Some(&of_total) =
            self.twins.get(&product.total).filter(|_| self.activity.has_memory(product.total))
        else {
            return;
        };
        let ([rows, columns, depth], [m, n, k]) =
            (product.live.map(|it| self.scope.names.of(it)), product.sizes.clone());
        for side in 0..2 {
            let [(own, is_transposed), (other, other_is_transposed)] =
                [side, 1 - side].map(|it| product.operands[it]);
            if !self.activity.has_memory(own) {
                continue;
            }
            // The left one gets `total other^T`, and the right one `other^T total`.
            let other = (self.lifted(other, body), !other_is_transposed);
            let (mut operands, mut live, mut sizes) = match side {
                0 => ([(of_total, false), other], [rows, depth, columns], [&m, &k, &n]),
                _ => ([other, (of_total, false)], [depth, columns, rows], [&k, &n, &m]),
            };
            if is_transposed {
                operands = [operands[1], operands[0]].map(|(tile, it)| (tile, !it));
                live.swap(0, 1);
                sizes.swap(0, 1);
            }
            let sizes = sizes.map(Clone::clone);
            self.d.multiply(Product {
                total: self.twins[&own],
                operands,
                live,
                sizes,
                ..product.clone()
            });
        }
    }

    /// A copy of an operand in the type of a cotangent. `body` is the product's.
    fn lifted(&mut self, tile: MemoryId, body: &Block) -> MemoryId {
        let (held, mut loads) = (self.scope.held[&tile], Vec::new());
        crate::ir::for_each_statement(body, &mut |it| {
            if let Action::Let { var, value: Expr::Load { memory, .. } } = it.action {
                loads.extend(
                    (memory == tile
                        && self.memories.fleeting.contains(&var)
                        && held.state == State::Final)
                        .then_some(var),
                );
            }
        });
        let copy = self.d.scratch_like("operand", held.memory);
        let extents = self.d.memories[copy.0].extents.clone();
        self.each_index(&extents, |it, index| {
            let value = it.d.load(held.memory, index.clone());
            it.troubles.extend(loads.iter().map(|load| (value, Trouble::Overwritten(*load))));
            let value = it.d.carry(value, true);
            it.d.b.push(Action::store(copy, index, value));
        });
        copy
    }
}
