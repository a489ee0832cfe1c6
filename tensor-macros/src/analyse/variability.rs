//! Finds how values change from one iteration of a loop to the next, and where iterations part ways.
//!
//! The schedule, the rewrites and the emitter all ask this one analysis. To the emitter, neighbouring
//! iterations are lanes.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Action, Argument, Axis, Block, Dispatch, Domain, Expr, Label, Memory, MemoryId, Op, Origin,
    Place, Safety, Var, Variables,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variation {
    /// The same in every lane, and held once.
    Uniform,
    /// An index that rises by one from lane to lane. Only the first lane's is held.
    Unit,
    /// An array of indices, of which the last is `Unit` and the others are `Uniform`.
    UnitLast,
    Varying,
}

use Variation::{Uniform, Unit, UnitLast, Varying};

/// What is known of a stretch of code that runs in lanes.
#[derive(Clone, Default)]
pub struct Variability {
    variations: HashMap<Var, Variation>,
    /// What each iteration adds to an index that is not uniform, or to the last of a point's.
    steps: HashMap<Var, i128>,
    /// How many divergent constructs enclose each variable that the lanes own.
    depths: HashMap<Var, usize>,
    divergent: HashSet<Label>,
    /// Scratch memory of which each lane has its own.
    per_lane: HashSet<MemoryId>,
    /// Whether this is a helper whose caller has the lanes, so that its views differ too.
    pub is_lent: bool,
    /// Whether this is the interior of a lane loop.
    pub is_interior: bool,
    /// Whether the views that the lanes run along are known to have a last stride of one.
    pub is_dense: bool,
}

impl Variability {
    pub fn along(
        variables: &Variables,
        memories: &[Memory],
        counter: Var,
        blocks: &[&Block],
    ) -> Self {
        let mut known = Self::default();
        known.analyse(variables, memories, &[(counter, Unit)], blocks);
        known
    }

    /// Adds `blocks`, which run one after another with the variables in `given`.
    pub fn analyse(
        &mut self,
        variables: &Variables,
        memories: &[Memory],
        given: &[(Var, Variation)],
        blocks: &[&Block],
    ) {
        for &(var, variation) in given {
            self.variations.insert(var, variation);
            self.depths.insert(var, 0);
            self.steps.extend((variation == Unit).then_some((var, 1)));
        }
        let mut pass = Pass {
            known: self,
            variables,
            memories,
            depth: 0,
            labels: HashMap::new(),
            changed: true,
        };
        while std::mem::take(&mut pass.changed) {
            blocks.iter().for_each(|block| pass.block(block));
        }
    }

    pub fn of(&self, var: Var) -> Variation {
        self.variations.get(&var).copied().unwrap_or(Uniform)
    }

    pub fn changes(&self, vars: &[Var]) -> bool {
        vars.iter().any(|var| self.of(*var) != Uniform)
    }

    /// What each iteration adds to an index, if that is a known number while nothing overflows.
    pub fn step(&self, var: Var) -> Option<i128> {
        if self.of(var) == Uniform { Some(0) } else { self.steps.get(&var).copied() }
    }

    /// The step of the last coordinate, if the others do not change.
    pub fn last_step(&self, index: &[Var]) -> Option<i128> {
        let Some((last, leading)) = index.split_last() else { return Some(0) };
        self.step(*last).filter(|_| !self.changes(leading))
    }

    fn step_of(&self, variables: &Variables, var: Var, value: &Expr) -> Option<i128> {
        match value {
            Expr::Read(place) if place.path.is_empty() => self.step(place.var),
            Expr::Array(_) | Expr::WithLast { .. } => self.last_step(&value.operands()),
            Expr::Op { op, operands, dispatch: Dispatch::Number, .. }
                if variables[var].kind.is_index() =>
            {
                let step = |at: usize| self.step(operands[at]);
                let times = |at: usize| step(1 - at)?.checked_mul(variables[operands[at]].literal?);
                match op.unwrapped() {
                    Op::Add | Op::Advance => step(0)?.checked_add(step(1)?),
                    Op::Sub | Op::Retreat => step(0)?.checked_sub(step(1)?),
                    Op::Mul => times(0).or(times(1)),
                    Op::Cast | Op::Signed | Op::CastSigned | Op::CastUnsigned => step(0),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// `None` for a variable from outside, which the lanes share.
    pub fn depth_of(&self, var: Var) -> Option<usize> {
        self.depths.get(&var).copied()
    }

    pub fn is_divergent(&self, label: Label) -> bool {
        self.divergent.contains(&label)
    }

    pub fn is_per_lane(&self, memory: MemoryId) -> bool {
        self.per_lane.contains(&memory)
    }

    pub fn passes(&self, safety: Safety) -> bool {
        match safety {
            Safety::Unknown => false,
            Safety::InInterior => self.is_interior,
            Safety::Promised | Safety::Proved => true,
        }
    }

    pub fn joint(&self, vars: impl IntoIterator<Item = Var>) -> Variation {
        if vars.into_iter().all(|var| self.of(var) == Uniform) { Uniform } else { Varying }
    }

    /// The form in which `value`, which defines `var`, is computed.
    pub fn of_value(
        &self,
        variables: &Variables,
        memories: &[Memory],
        var: Var,
        value: &Expr,
    ) -> Variation {
        let is_lent =
            |memory: &MemoryId| self.is_lent && memories[memory.0].origin == Origin::Passed;
        match value {
            Expr::Len(_) | Expr::PartLen { .. } => Uniform,
            Expr::Contains { safety, .. } if self.passes(*safety) => Uniform,
            Expr::Read(Place { var, path }) if path.is_empty() => self.of(*var),
            Expr::Op { op, operands, safety, dispatch: Dispatch::Number, .. }
                if variables[var].kind.is_index() && self.keeps_unit(*op, operands, *safety) =>
            {
                Unit
            }
            Expr::Array(elements) => match elements.split_last() {
                Some((last, rest))
                    if self.of(*last) == Unit && self.joint(rest.to_vec()) == Uniform =>
                {
                    UnitLast
                }
                _ => self.joint(elements.clone()),
            },
            Expr::WithLast { array, last }
                if (self.of(*array), self.of(*last)) == (Uniform, Unit) =>
            {
                UnitLast
            }
            Expr::Extent { memory, .. } if is_lent(memory) => Varying,
            Expr::Load { memory, .. } if is_lent(memory) || self.is_per_lane(*memory) => Varying,
            Expr::Invoke { adds, .. } if self.is_lent || *adds => Varying,
            // Each lane must make its own writes, and a function may capture anything.
            Expr::Call { arguments, .. }
                if !arguments.iter().all(|it| matches!(it, Argument::Value(_))) =>
            {
                Varying
            }
            _ => self.joint(value.operands()),
        }
    }

    fn keeps_unit(&self, op: Op, operands: &[Var], safety: Safety) -> bool {
        let variations: Vec<_> = operands.iter().map(|var| self.of(*var)).collect();
        match (op, &variations[..]) {
            (Op::Add, [Unit, Uniform] | [Uniform, Unit]) | (Op::Sub, [Unit, Uniform]) => {
                self.passes(safety)
            }
            (Op::WrappingAdd, [Unit, Uniform] | [Uniform, Unit])
            | (Op::WrappingSub, [Unit, Uniform])
            | (Op::Cast | Op::Signed | Op::CastSigned | Op::CastUnsigned, [Unit]) => true,
            _ => false,
        }
    }
}

struct Pass<'a> {
    known: &'a mut Variability,
    variables: &'a Variables,
    memories: &'a [Memory],
    depth: usize,
    /// The depth just inside each label.
    labels: HashMap<Label, usize>,
    changed: bool,
}

impl Pass<'_> {
    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.action(&statement.action));
    }

    fn nested(&mut self, diverges: bool, block: &Block) {
        self.depth += usize::from(diverges);
        self.block(block);
        self.depth -= usize::from(diverges);
    }

    fn define(&mut self, var: Var, variation: Variation) {
        self.known.depths.insert(var, self.depth);
        let is_mutable = self.variables[var].mutable;
        let known = *self.known.variations.entry(var).or_insert(variation);
        if known != variation || (is_mutable && variation != Uniform) {
            self.vary(var);
        }
    }

    fn vary(&mut self, var: Var) {
        self.changed |= self.known.variations.insert(var, Varying) != Some(Varying);
    }

    /// Defines them, and gives whether the lanes may count differently.
    fn counters(&mut self, axes: &[Axis]) -> bool {
        for axis in axes {
            self.define(axis.counter, self.known.joint([axis.start]));
        }
        axes.iter().any(|axis| self.known.changes(&[axis.start, axis.end]))
    }

    fn domain(&mut self, domain: &Domain) -> bool {
        match domain {
            Domain::Axes(axes) => self.counters(axes),
            Domain::Whole { extents, .. } => self.known.changes(&[*extents]),
        }
    }

    fn action(&mut self, action: &Action) {
        match action {
            Action::Let { var, value } => {
                self.define(*var, self.known.of_value(self.variables, self.memories, *var, value));
                match self.known.step_of(self.variables, *var, value) {
                    Some(step) if !self.variables[*var].mutable => {
                        self.known.steps.insert(*var, step)
                    }
                    _ => self.known.steps.remove(var),
                };
                action.assigned().into_iter().for_each(|lent| self.vary(lent));
            }
            Action::Assign { place, value } => {
                let differs = self.known.joint(place.indices().chain([*value])) != Uniform;
                if self
                    .known
                    .depth_of(place.var)
                    .is_some_and(|declared| differs || declared < self.depth)
                {
                    self.vary(place.var);
                }
            }
            Action::Store { old: Some(old), .. } => self.define(*old, Varying),
            Action::Scratch { memory, .. } => self.changed |= self.known.per_lane.insert(*memory),
            Action::If { condition, then, otherwise } => {
                let diverges = self.known.of(*condition) != Uniform;
                self.nested(diverges, then);
                self.nested(diverges, otherwise);
            }
            Action::Labelled { label, body } => {
                let diverges = self.known.is_divergent(*label);
                self.labels.insert(*label, self.depth + usize::from(diverges));
                self.nested(diverges, body);
            }
            Action::Break(label) if self.labels[label] < self.depth => {
                self.changed |= self.known.divergent.insert(*label);
            }
            Action::For { axis, body } => {
                let diverges = self.counters(&[*axis]);
                self.nested(diverges, body);
            }
            Action::Par { domain, body, .. } => {
                let diverges = self.domain(domain);
                self.nested(diverges, body);
            }
            Action::Reduce(it) => {
                let diverges = self.domain(&it.domain);
                self.nested(diverges, &it.elements.body);
                self.block(&it.combiner.combine.body);
                self.define(it.result, self.known.joint(action.operands()));
            }
            Action::Scan(it) => {
                let diverges = self.counters(&[it.axis]);
                self.nested(diverges, &it.elements.body);
                self.block(&it.combiner.combine.body);
                self.define(it.total, self.known.joint(action.operands()));
                self.nested(diverges, &it.body);
            }
            Action::Loop(body) | Action::Tiles { body, .. } | Action::Print { body, .. } => {
                self.block(body)
            }
            _ => {}
        }
    }
}
