//! Follows the integers of a stage from the values that one launch passes.
//!
//! The outcome is a set of yes-or-no facts. Code that was compiled for some facts serves every
//! launch in which they hold, so a new size compiles nothing unless it breaks one.

use std::collections::BTreeMap;

use super::interval::Interval;
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::plan::evaluate::limits;
use crate::gpu_compiler::plan::{Stage, walk};
use crate::program::{Array, Axis, Combiner, Elements, Operand, Primitive, Statement, Var};

const UNSIGNED_WORD: Interval = Interval::new(0, u32::MAX as i128);
/// Without `i32::MIN`, so that a quotient of two such values is one too.
const SIGNED_WORD: Interval = Interval::new(-(i32::MAX as i128), i32::MAX as i128);

/// Something that holds for a variable throughout a launch.
#[derive(Clone, Copy)]
pub enum Fact {
    /// Its low 32 bits, extended with zeros, give its value.
    FitsUnsigned = 1,
    /// Its low 32 bits, extended with their sign, give its value.
    FitsSigned = 2,
    /// The operation that defines it does not overflow, or the guard that tests it never faults.
    NeverFaults = 4,
    /// It is a counter of a construct whose bounds and number of points are below 2^32.
    WordLoop = 8,
    /// The same, below 2^31, so that a step past the end does not wrap.
    ShortLoop = 16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts(Vec<u8>);

impl Facts {
    pub fn hold(&self, var: Var, fact: Fact) -> bool {
        self.0[var.0] & fact as u8 != 0
    }

    pub fn may_fault_in(&self, block: &[Statement]) -> bool {
        let is_safe = |var: Var| self.hold(var, Fact::NeverFaults);
        block.iter().any(|statement| match statement {
            Statement::Let { to, op, .. } => walk::is_checked(*op) && !is_safe(*to),
            Statement::CheckIndex { .. } | Statement::Fail { .. } => true,
            _ if walk::guard_condition(statement).is_some_and(is_safe) => false,
            _ => walk::blocks(statement).into_iter().any(|inner| self.may_fault_in(inner)),
        })
    }

    pub fn imply(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| theirs & !ours == 0)
    }

    fn keep_if(&mut self, var: Var, fact: Fact, holds: bool) {
        if !holds {
            self.0[var.0] &= !(fact as u8);
        }
    }
}

/// Whether `FitsUnsigned` or `FitsSigned` holds for a constant.
pub fn fit_of_constant(value: Scalar, fact: Fact) -> bool {
    let word = if matches!(fact, Fact::FitsSigned) { SIGNED_WORD } else { UNSIGNED_WORD };
    Interval::of(value).within(word)
}

pub struct Ranges {
    pub facts: Facts,
    pub may_fault: bool,
    /// The most points that a parallel construct directly inside the stage's loop can have.
    pub inner_points: u64,
    /// The greatest length of each array that the stage declares.
    pub array_lens: BTreeMap<Array, u64>,
}

impl Ranges {
    pub fn of(stage: &Stage, inputs: &[Scalar]) -> Self {
        let count = stage.variables.len();
        let mut analysis = Analysis {
            stage,
            found: Self {
                facts: Facts(vec![u8::MAX; count]),
                may_fault: false,
                inner_points: 0,
                array_lens: BTreeMap::new(),
            },
            now: vec![Interval::new(0, 0); count],
            ever: vec![None; count],
            was_read: vec![false; count],
            definitions: vec![None; count],
            undo: Vec::new(),
            depth: 0,
            passes: 0,
            stale: true,
        };
        for (position, &input) in inputs.iter().enumerate() {
            analysis.define(Var(position), Interval::of(input));
        }
        while std::mem::take(&mut analysis.stale) {
            analysis.was_read.fill(false);
            analysis.axes(&stage.axes);
            analysis.scope(&stage.body, &[]);
            analysis.passes += 1;
        }
        analysis.found
    }
}

struct Analysis<'a> {
    stage: &'a Stage,
    found: Ranges,
    /// Each value's interval, narrowed by the branches that lead here.
    now: Vec<Interval>,
    /// All that an assigned variable or an accumulator ever holds.
    ever: Vec<Option<Interval>>,
    was_read: Vec<bool>,
    definitions: Vec<Option<(Primitive, &'a [Operand])>>,
    undo: Vec<(Var, Interval)>,
    /// How many inner parallel constructs surround this point.
    depth: usize,
    passes: usize,
    /// Whether something in `ever` grew after this pass had read it.
    stale: bool,
}

impl<'a> Analysis<'a> {
    fn patterns(&self, operand: Operand) -> Interval {
        match operand {
            Operand::Var(var) => self.now[var.0],
            Operand::Constant(value) => Interval::of(value),
        }
    }

    fn values(&self, operand: Operand) -> Interval {
        self.patterns(operand).values(self.stage.type_of(operand))
    }

    fn define(&mut self, var: Var, patterns: Interval) {
        self.now[var.0] = patterns;
        // Only 64-bit values are narrowed, and a fact that nothing uses would cost compilations.
        if self.stage.variables[var.0].size() == 8 {
            self.found.facts.keep_if(var, Fact::FitsUnsigned, patterns.within(UNSIGNED_WORD));
            self.found.facts.keep_if(var, Fact::FitsSigned, patterns.within(SIGNED_WORD));
        }
    }

    fn define_any(&mut self, var: Var) {
        self.define(var, Interval::any(self.stage.variables[var.0]));
    }

    fn accumulate(&mut self, var: Var, more: Interval) {
        let before = self.ever[var.0];
        let mut all = before.map_or(more, |before| before.hull(more));
        if let Some(before) = before.filter(|&before| before != all) {
            self.stale |= self.was_read[var.0];
            // What still grows jumps to the next limit that matters, so that the passes end.
            if self.passes > 0 {
                let any = Interval::any(self.stage.variables[var.0]);
                if all.high > before.high {
                    let limits = [SIGNED_WORD.high, UNSIGNED_WORD.high].into_iter();
                    all.high = limits.filter(|&limit| limit >= all.high).fold(any.high, i128::min);
                }
                if all.low < before.low {
                    let limits = [0, SIGNED_WORD.low].into_iter();
                    all.low = limits.filter(|&limit| limit <= all.low).fold(any.low, i128::max);
                }
            }
        }
        self.ever[var.0] = Some(all);
        self.define(var, all);
    }

    fn read_accumulated(&mut self, var: Var) -> Interval {
        self.was_read[var.0] = true;
        self.ever[var.0].unwrap_or(self.now[var.0])
    }

    fn narrow(&mut self, operand: Operand, low: i128, high: i128) {
        let Operand::Var(var) = operand else { return };
        let ty = self.stage.variables[var.0];
        let narrowed = self.values(operand).meet(Interval::new(low, high));
        if let Some(narrowed) = narrowed.and_then(|both| both.patterns(ty).meet(self.now[var.0])) {
            self.undo.push((var, std::mem::replace(&mut self.now[var.0], narrowed)));
        }
    }

    fn assume(&mut self, condition: Operand, holds: bool) {
        let Some((op, inputs)) = walk::variable(condition).and_then(|var| self.definitions[var.0])
        else {
            return;
        };
        if self.stage.type_of(inputs[0]).is_float() {
            return;
        }
        match (op, holds) {
            (Primitive::Not, _) => self.assume(inputs[0], !holds),
            (Primitive::And, true) | (Primitive::Or, false) => {
                inputs.iter().for_each(|&input| self.assume(input, holds));
            }
            (Primitive::Lt, true) => self.assume_gap(inputs[0], inputs[1], 1),
            (Primitive::Le, true) => self.assume_gap(inputs[0], inputs[1], 0),
            (Primitive::Lt, false) => self.assume_gap(inputs[1], inputs[0], 0),
            (Primitive::Le, false) => self.assume_gap(inputs[1], inputs[0], 1),
            (Primitive::Eq, true) => {
                self.assume_gap(inputs[0], inputs[1], 0);
                self.assume_gap(inputs[1], inputs[0], 0);
            }
            (Primitive::Eq, false) => {
                let (a, b) = (self.values(inputs[0]), self.values(inputs[1]));
                if a.high <= b.low {
                    self.assume_gap(inputs[0], inputs[1], 1);
                } else if b.high <= a.low {
                    self.assume_gap(inputs[1], inputs[0], 1);
                }
            }
            _ => {}
        }
    }

    /// `below + gap <= above`.
    fn assume_gap(&mut self, below: Operand, above: Operand, gap: i128) {
        self.narrow(below, i128::MIN, self.values(above).high - gap);
        self.narrow(above, self.values(below).low + gap, i128::MAX);
    }

    fn assuming<T>(&mut self, on: Operand, holds: bool, then: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.undo.len();
        self.assume(on, holds);
        let result = then(self);
        self.restore(mark);
        result
    }

    fn restore(&mut self, mark: usize) {
        for (var, before) in self.undo.drain(mark..).rev() {
            self.now[var.0] = before;
        }
    }

    /// Goes through a block, and gives the intervals of `last` at its end.
    fn scope(&mut self, block: &'a [Statement], last: &[Operand]) -> Vec<Interval> {
        let mark = self.undo.len();
        block.iter().for_each(|statement| self.statement(statement));
        let last = last.iter().map(|&operand| self.patterns(operand)).collect();
        self.restore(mark);
        last
    }

    fn count(&mut self, counter: Var, start: Operand, end: Operand) {
        let (start, end) = (self.values(start), self.values(end));
        let values = Interval::new(start.low, start.low.max(end.high - 1));
        self.define(counter, values.patterns(self.stage.variables[counter.0]));
    }

    /// Defines the counters, and gives the most points that there can be.
    fn axes(&mut self, axes: &[Axis]) -> u64 {
        let (mut points, mut largest) = (1u64, 0);
        for axis in axes {
            self.count(axis.counter, axis.start, axis.end);
            let [start, end, step] = [axis.start, axis.end, axis.step].map(|it| self.values(it));
            let count = ((end.high - start.low).max(0) as u64).div_ceil(step.low.max(1) as u64);
            // An empty axis counts as one, so that the product also bounds each partial product.
            points = points.saturating_mul(count.max(1));
            largest = largest.max(start.high).max(end.high).max(step.high).max(points.into());
        }
        for axis in axes {
            self.found.facts.keep_if(axis.counter, Fact::WordLoop, largest <= UNSIGNED_WORD.high);
            self.found.facts.keep_if(axis.counter, Fact::ShortLoop, largest <= SIGNED_WORD.high);
        }
        points
    }

    fn inner(&mut self, axes: &[Axis], inside: impl FnOnce(&mut Self)) {
        let points = self.axes(axes);
        if self.depth == 0 {
            self.found.inner_points = self.found.inner_points.max(points);
        }
        self.depth += 1;
        inside(self);
        self.depth -= 1;
    }

    fn combination(&mut self, elements: &'a Elements, combiner: &'a Combiner, results: &[Var]) {
        let values = self.scope(&elements.body, &elements.values);
        for (field, value) in values.into_iter().enumerate() {
            self.accumulate(results[field], value.hull(self.patterns(combiner.identity[field])));
            let all = self.read_accumulated(results[field]);
            self.define(combiner.left[field], all);
            self.define(combiner.right[field], all);
        }
        let combined = self.scope(&combiner.body, &combiner.combined);
        for (&result, value) in results.iter().zip(combined) {
            self.accumulate(result, value);
        }
    }

    fn result(&mut self, to: Var, op: Primitive, inputs: &[Operand]) -> Interval {
        let ty = self.stage.variables[to.0];
        match (op, inputs) {
            (Primitive::Copy, &[Operand::Var(var)]) => self.read_accumulated(var),
            (Primitive::Select, &[on, yes, no]) if !ty.is_float() => {
                let yes = self.assuming(on, true, |this| this.patterns(yes));
                yes.hull(self.assuming(on, false, |this| this.patterns(no)))
            }
            (_, &[a, b]) if walk::is_checked(op) => {
                let exact = Interval::exact(op, self.values(a), self.values(b));
                let allowed = Interval::new(limits(ty).0, limits(ty).1);
                self.found.facts.keep_if(to, Fact::NeverFaults, exact.within(allowed));
                self.found.may_fault |= !exact.within(allowed);
                exact.meet(allowed).unwrap_or(allowed).patterns(ty)
            }
            _ => {
                let (a, b) = (inputs[0], inputs[inputs.len() - 1]);
                Interval::after(op, ty, self.stage.type_of(a), self.patterns(a), self.patterns(b))
            }
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Let { to, op, inputs, .. } => {
                let result = self.result(*to, *op, inputs);
                self.define(*to, result);
                if self.stage.variables[to.0] == ElementType::Bool {
                    self.definitions[to.0] = Some((*op, inputs));
                }
            }
            Statement::Declare { var, initial: value } | Statement::Assign { var, value } => {
                self.accumulate(*var, self.patterns(*value));
            }
            Statement::DeclareArray { array, len, .. } => {
                let len = self.values(*len).high as u64;
                let greatest = self.found.array_lens.entry(*array).or_default();
                *greatest = len.max(*greatest);
            }
            Statement::Load { to, .. } | Statement::Atomic { old: Some(to), .. } => {
                self.define_any(*to);
            }
            Statement::Store { .. } | Statement::Atomic { .. } | Statement::Break(_) => {}
            Statement::LoadTile { .. } | Statement::Mma { .. } => {
                let points = walk::tile_points(statement).filter(|_| self.depth == 0);
                self.found.inner_points = self.found.inner_points.max(points.unwrap_or(0) as u64);
            }
            Statement::CheckIndex { .. } | Statement::Fail { .. } => self.found.may_fault = true,
            Statement::If { condition, then, otherwise } => {
                if let Some(guard) = walk::guard_condition(statement) {
                    let never = self.now[guard.0].high == 0;
                    self.found.facts.keep_if(guard, Fact::NeverFaults, never);
                    if never {
                        return;
                    }
                }
                self.assuming(*condition, true, |this| this.scope(then, &[]));
                self.assuming(*condition, false, |this| this.scope(otherwise, &[]));
                if walk::diverges(then) != walk::diverges(otherwise) {
                    self.assume(*condition, walk::diverges(otherwise));
                }
            }
            Statement::Labelled { body, .. } | Statement::Loop(body) => drop(self.scope(body, &[])),
            Statement::For { counter, start, end, body } => {
                self.count(*counter, *start, *end);
                self.scope(body, &[]);
            }
            Statement::Par { axes, body } => self.inner(axes, |this| drop(this.scope(body, &[]))),
            Statement::Reduce { axes, elements, combiner, results, .. } => {
                self.inner(axes, |this| this.combination(elements, combiner, results));
            }
            Statement::Scan { axis, elements, combiner, totals, body } => {
                self.inner(std::slice::from_ref(axis), |this| {
                    this.combination(elements, combiner, totals);
                    this.scope(body, &[]);
                });
            }
        }
    }
}
