//! Follows a function in order, knowing each variable's value and what holds at each statement.
//!
//! It assumes that kinds are inferred, and that a statement which faults ends its iteration. It
//! marks as `Proved` only what cannot fail where it stands. The race proof and the search for
//! interiors are told of the loops and the accesses that it passes.

use std::mem;
use std::rc::Rc;

use proc_macro2::Span;

use super::atoms::{Case, Rule};
use super::interior::Interior;
use super::polynomial::{Atom, Level, Poly};
use super::prover::{Basis, Fact, Prover};
use super::race::Races;
use crate::ir::{
    Action, Argument, Axis, Block, Domain, Expr, Flow, Function, Kind, Lambda, LaneLoop, Memory,
    Origin, Point, Reduce, Safety, Scan, Spread, Statement, TileOp, Var, Variables,
    assigned_variables, for_each_statement,
};

/// The counter of an enclosing loop.
#[derive(Clone)]
pub struct Counter {
    pub atom: Atom,
    /// Its start and its end, unless it is a whole point.
    pub range: Option<(Poly, Poly)>,
}

impl Counter {
    pub fn count(&self) -> Option<Poly> {
        self.range.as_ref().map(|(start, end)| end - start)
    }
}

pub struct Walker<'a> {
    pub variables: &'a mut Variables,
    pub memories: &'a [Memory],
    pub prover: Prover,
    pub level: Level,
    pub counters: Vec<Counter>,
    /// By memory: whether two loads of one element must agree.
    pub is_steady: Vec<bool>,
    /// By memory: the level at which it was declared.
    pub memory_levels: Vec<Level>,
    pub in_scope: Vec<Var>,
    /// By variable: its value now, and the level at which it was declared.
    values: Vec<Option<(Poly, Level)>>,
    /// Each assignment, with the value before it, so that a branch can be undone.
    assignments: Vec<(Var, Poly)>,
    /// Present while races are looked for.
    pub races: Option<Races>,
    /// Present inside a lane loop.
    pub interior: Option<Interior>,
}

/// What one side of an `If` leaves behind.
struct Outcome {
    facts: Vec<Fact>,
    assigned: Vec<(Var, Poly)>,
}

/// Gives the races that it found, or nothing if the function is too large to follow to its end.
pub fn walk(function: &mut Function, races: Option<Races>) -> Option<Vec<syn::Error>> {
    // A helper's view may be computed, and two copies of a float computation can round apart.
    let mut is_steady: Vec<_> =
        function.memories.iter().map(|memory| memory.origin == Origin::Argument).collect();
    for_each_statement(&function.body, &mut |statement| {
        if let Action::Store { memory, .. } = statement.action {
            is_steady[memory.0] = false;
        }
    });
    let mut walker = Walker {
        values: vec![None; function.variables.next().0],
        variables: &mut function.variables,
        memories: &function.memories,
        prover: Prover::new(),
        level: 0,
        counters: Vec::new(),
        memory_levels: vec![0; is_steady.len()],
        is_steady,
        in_scope: Vec::new(),
        assignments: Vec::new(),
        races,
        interior: None,
    };
    function.inputs.iter().for_each(|input| walker.declare_unknown(*input));
    walker.block(&mut function.body);
    (!walker.prover.atoms.is_exhausted).then(|| walker.races.map_or(Vec::new(), |it| it.errors))
}

impl Walker<'_> {
    pub fn kind(&self, var: Var) -> Kind {
        self.variables[var].kind
    }

    /// A value of which nothing is known, and which may differ in each iteration.
    pub fn unknown(&mut self, kind: Kind) -> Poly {
        self.prover.atoms.opaque(kind, self.level).into()
    }

    pub fn known_value(&self, var: Var) -> Option<&Poly> {
        self.values.get(var.0)?.as_ref().map(|(value, _)| value)
    }

    pub fn value(&mut self, var: Var) -> Poly {
        self.known_value(var).cloned().unwrap_or_else(|| self.unknown(self.kind(var)))
    }

    pub fn declared_at(&self, var: Var) -> Level {
        self.values.get(var.0).and_then(Option::as_ref).map_or(0, |(_, level)| *level)
    }

    fn declare(&mut self, var: Var, value: Poly) {
        self.values[var.0] = Some((self.as_kind(value, self.kind(var)), self.level));
        self.in_scope.push(var);
    }

    fn declare_unknown(&mut self, var: Var) {
        let value = self.unknown(self.kind(var));
        self.declare(var, value);
    }

    fn assign(&mut self, var: Var, value: Poly) {
        let value = self.as_kind(value, self.kind(var));
        if let Some((current, _)) = &mut self.values[var.0] {
            self.assignments.push((var, mem::replace(current, value)));
        }
    }

    fn assign_unknown(&mut self, vars: &[Var]) {
        for &var in vars {
            let value = self.unknown(self.kind(var));
            self.assign(var, value);
        }
    }

    /// The facts that `block` establishes outlast it.
    fn block(&mut self, block: &mut Block) {
        let visible = self.in_scope.len();
        let mut position = 0;
        while position < block.len() {
            let before = self.statement(&mut block[position]);
            let next = position + before.len() + 1;
            if !before.is_empty() {
                block.splice(position..position, before);
            }
            position = next;
        }
        self.in_scope.truncate(visible);
    }

    fn scoped(&mut self, block: &mut Block) {
        let mark = self.prover.mark();
        self.block(block);
        self.prover.forget(mark);
    }

    /// Walks what may run any number of times, and may assign `changing`.
    fn repeated(&mut self, changing: &[Var], walk: impl FnOnce(&mut Self)) {
        let (mark, visible, loops) = (self.prover.mark(), self.in_scope.len(), self.counters.len());
        self.level += 1;
        self.assign_unknown(changing);
        walk(self);
        self.level -= 1;
        self.prover.forget(mark);
        self.in_scope.truncate(visible);
        self.counters.truncate(loops);
        self.assign_unknown(changing);
    }

    fn counter(&mut self, axis: &Axis) -> Counter {
        let kind = self.kind(axis.counter);
        let range =
            kind.is_index().then(|| (self.number(axis.start, kind), self.number(axis.end, kind)));
        Counter { atom: self.prover.atoms.opaque(kind, self.level + 1), range }
    }

    fn enter(&mut self, var: Var, counter: &Counter) {
        let value = Poly::from(counter.atom);
        if let Some((start, end)) = &counter.range {
            self.prover.assume(&value - start, Basis::Definition);
            self.prover.assume(end - &value - 1, Basis::Definition);
        }
        self.declare(var, value);
        self.counters.push(counter.clone());
    }

    /// Walks a loop over `domain`, and gives its counters.
    fn over(
        &mut self,
        domain: &Domain,
        changing: &[Var],
        walk: impl FnOnce(&mut Self),
    ) -> Vec<Counter> {
        let (counters, extents) = match domain {
            Domain::Axes(axes) => (axes.iter().map(|axis| self.counter(axis)).collect(), None),
            Domain::Whole { extents, .. } => {
                let atom = self.prover.atoms.opaque(Kind::Unknown, self.level + 1);
                (vec![Counter { atom, range: None }], Some(self.value(*extents)))
            }
        };
        self.repeated(changing, |w| {
            for (var, counter) in domain.counters().into_iter().zip(&counters) {
                w.enter(var, counter);
            }
            if let Some(extents) = extents {
                let inside = w.whole_inside(counters[0].atom.into(), extents);
                w.prover.define(inside);
            }
            walk(w);
        });
        counters
    }

    fn lambda(&mut self, lambda: &mut Lambda) {
        self.repeated(&[], |w| {
            lambda.parameters.iter().for_each(|parameter| w.declare_unknown(*parameter));
            w.block(&mut lambda.body);
        });
    }

    /// Gives the statements that must go before this one.
    fn statement(&mut self, statement: &mut Statement) -> Block {
        self.note_accesses(statement);
        let span = statement.span;
        let changing = match &statement.action {
            Action::If { .. } | Action::Let { .. } => Vec::new(),
            action => assigned_in(action),
        };
        match &mut statement.action {
            Action::Let { var, value } => {
                if let Expr::Call { arguments, .. } = value {
                    self.call(arguments);
                }
                let value = self.evaluate(*var, value);
                self.declare(*var, value);
            }
            // The language says that a reassigned variable is not affine. An unnamed one only
            // carries the value of an `if` or a `&&`.
            Action::Assign { place, value }
                if place.path.is_empty() && self.variables[place.var].name.is_none() =>
            {
                let value = self.value(*value);
                self.assign(place.var, value);
            }
            Action::Assign { place, .. } | Action::Accumulate { place, .. } => {
                self.assign_unknown(&[place.var])
            }
            Action::Store { old, .. } => old.iter().for_each(|old| self.declare_unknown(*old)),
            Action::CheckIndex { index, extents, derived, safety, .. } => {
                self.check_index(index, extents, *derived, safety);
            }
            Action::Assume { low, gap, high } => {
                if let Some(difference) = self.difference(*high, *low) {
                    self.prover.assume(difference - *gap, Basis::Definition);
                }
            }
            Action::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Action::Labelled { body, .. } => {
                self.scoped(body);
                self.assign_unknown(&changing);
            }
            Action::Scratch { memory, .. } => self.memory_levels[memory.0] = self.level,
            Action::Injected { view, index, of } => self.note_injection(*view, index, of.as_ref()),
            Action::Tiles { op: TileOp::Multiply(product), body } if product.strips.is_some() => {
                self.repeated(&changing, |w| {
                    let ends = product.strips.iter().flat_map(|it| [it.rows.start, it.rows.end]);
                    ends.for_each(|end| w.declare_unknown(end));
                    w.block(body);
                });
            }
            Action::Print { body, .. } | Action::Tiles { body, .. } => self.scoped(body),
            Action::Loop(body) => self.repeated(&changing, |w| w.block(body)),
            Action::For { axis, body } => {
                self.over(&Domain::Axes(vec![*axis]), &changing, |w| w.block(body));
            }
            Action::Par { domain, body, proved } => {
                self.open_parallel_loop();
                let counters = self.over(domain, &changing, |w| w.block(body));
                return self.close_parallel_loop(&counters, *proved, span);
            }
            Action::Reduce(reduce) => self.reduce(reduce),
            Action::Scan(scan) => return self.scan(scan, &changing, span),
            Action::Spread(spread) => self.spread(spread, &changing),
            Action::Lanes(lanes) => return self.lanes(lanes, &changing, span),
            Action::Versions(it) => {
                for version in [&mut it.then, &mut it.otherwise] {
                    self.scoped(version);
                    self.assign_unknown(&changing);
                }
            }
            Action::Fail { .. }
            | Action::Ascribe { .. }
            | Action::Witness(_)
            | Action::SameType { .. }
            | Action::Break(_)
            | Action::Prefetch { .. }
            | Action::TestLaws(_)
            | Action::Watch(_) => {}
        }
        Block::new()
    }

    fn call(&mut self, arguments: &mut [Argument]) {
        for argument in arguments {
            match argument {
                Argument::Mutable(var) => self.assign_unknown(&[*var]),
                Argument::Closure(lambda) => self.lambda(lambda),
                Argument::View { read, write, .. } => {
                    self.lambda(read);
                    write.iter_mut().for_each(|write| self.lambda(write));
                }
                Argument::Value(_) | Argument::Named(..) => {}
            }
        }
    }

    fn check_index(&mut self, index: &Point, extents: &Point, derived: bool, safety: &mut Safety) {
        // The extents of a window say what the program means to reach.
        let basis = if derived { Basis::Guard } else { Basis::Check };
        for (coordinate, extent) in self.test_bounds(index, extents, safety) {
            self.assume_inside(&coordinate, &extent, basis);
        }
    }

    fn branch(&mut self, condition: Var, then: &mut Block, otherwise: &mut Block) {
        let condition = self.value(condition);
        let truth = diverges(otherwise);
        if truth || diverges(then) {
            let (taken, left) = if truth { (then, otherwise) } else { (otherwise, then) };
            self.side(&condition, !truth, left);
            let faults = matches!(left.last(), Some(Statement { action: Action::Fail { .. }, .. }));
            self.assume_truth(&condition, truth, if faults { Basis::Check } else { Basis::Guard });
            return self.block(taken);
        }
        let outcomes = [self.side(&condition, true, then), self.side(&condition, false, otherwise)];
        let mut assigned: Vec<_> =
            outcomes.iter().flat_map(|it| &it.assigned).map(|(var, _)| *var).collect();
        assigned.sort_unstable();
        assigned.dedup();
        for var in assigned {
            let before = self.value(var);
            let cases = outcomes.each_ref().map(|outcome| {
                let after = outcome.assigned.iter().find(|(other, _)| *other == var);
                let value = after.map_or(&before, |(_, value)| value).clone();
                Case { value, given: outcome.facts.clone() }
            });
            let merged = self.merge(&condition, self.kind(var), cases);
            self.assign(var, merged);
        }
    }

    /// Walks one side of a branch, and undoes it.
    fn side(&mut self, condition: &Poly, truth: bool, block: &mut Block) -> Outcome {
        let (mark, earlier) = (self.prover.mark(), self.assignments.len());
        self.assume_truth(condition, truth, Basis::Guard);
        self.block(block);
        let mut assigned = Vec::new();
        // Backwards, so that a variable's first entry has its last value.
        for (var, before) in self.assignments.drain(earlier..).rev() {
            if let Some((current, _)) = &mut self.values[var.0] {
                assigned.push((var, mem::replace(current, before)));
            }
        }
        Outcome { facts: self.prover.forget(mark), assigned }
    }

    /// The value that is the first case if `condition` holds, and otherwise the second.
    fn merge(&mut self, condition: &Poly, kind: Kind, cases: [Case; 2]) -> Poly {
        let [then, otherwise] = cases.each_ref().map(|case| &case.value);
        if kind.is_index() {
            let atom = self.prover.atoms.opaque(kind, self.level);
            self.prover.atoms[atom].cases = Some(Rc::new(cases));
            atom.into()
        } else if otherwise == condition {
            self.derive(kind, Rule::All, vec![condition.clone(), then.clone()])
        } else if then == condition {
            self.derive(kind, Rule::Any, vec![condition.clone(), otherwise.clone()])
        } else {
            self.unknown(kind)
        }
    }

    fn reduce(&mut self, reduce: &mut Reduce) {
        self.over(&reduce.domain, &[], |w| w.block(&mut reduce.elements.body));
        self.lambda(&mut reduce.combiner.combine);
        self.declare_unknown(reduce.result);
    }

    fn scan(&mut self, scan: &mut Scan, changing: &[Var], span: Span) -> Block {
        self.open_parallel_loop();
        // The combiner runs at no particular point, perhaps even when there is none.
        self.repeated(changing, |w| w.lambda(&mut scan.combiner.combine));
        let counters = self.over(&Domain::Axes(vec![scan.axis]), changing, |w| {
            w.scoped(&mut scan.elements.body);
            w.declare_unknown(scan.total);
            w.block(&mut scan.body);
        });
        self.close_parallel_loop(&counters, true, span)
    }

    fn spread(&mut self, spread: &mut Spread, changing: &[Var]) {
        self.repeated(changing, |w| {
            for cut in &spread.cuts {
                w.declare_unknown(cut.part_start);
                w.declare_unknown(cut.part_end);
                for (high, low) in [(cut.part_start, cut.start), (cut.end, cut.part_end)] {
                    if let Some(room) = w.difference(high, low) {
                        w.prover.define(room);
                    }
                }
            }
            w.block(&mut spread.body);
        });
        if let Some((combiner, _, result)) = &mut spread.merge {
            self.lambda(&mut combiner.combine);
            self.declare_unknown(*result);
        }
    }

    fn lanes(&mut self, lanes: &mut LaneLoop, changing: &[Var], span: Span) -> Block {
        // Declared before what the loop changes, so that all of that is later than the counter.
        let counter = self.counter(&lanes.axis);
        self.open_interior(&counter);
        self.repeated(changing, |w| {
            w.enter(lanes.axis.counter, &counter);
            w.block(&mut lanes.body);
            if let Flow::Prefix { total, rest, .. } = &mut lanes.flow {
                w.declare_unknown(*total);
                w.block(rest);
            }
        });
        let before = self.close_interior(&mut lanes.interior, span);
        if let Flow::Fold { combiner, .. } | Flow::Prefix { combiner, .. } = &mut lanes.flow {
            self.repeated(changing, |w| w.lambda(&mut combiner.combine));
        }
        lanes.flow.results().iter().for_each(|result| self.declare_unknown(*result));
        before
    }
}

/// The outer variables that the blocks of `action` assign, in a fixed order.
fn assigned_in(action: &Action) -> Vec<Var> {
    let mut assigned: Vec<_> =
        action.blocks().into_iter().flat_map(|it| assigned_variables(it)).collect();
    assigned.sort_unstable();
    assigned
}

/// Whether control never reaches the end of `block`.
fn diverges(block: &Block) -> bool {
    block.iter().rev().any(|statement| match &statement.action {
        Action::Break(_) | Action::Fail { .. } | Action::Loop(_) => true,
        Action::If { then, otherwise, .. } => diverges(then) && diverges(otherwise),
        _ => false,
    })
}
