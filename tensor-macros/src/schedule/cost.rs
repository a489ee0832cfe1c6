//! The one model of cost, in simple instructions. It takes the last axis of each view to be dense.

use super::Nest;
use crate::analyse::Variability;
use crate::ir::{
    Action, Axis, Block, Expr, Kind, Memory, Origin, Place, Statement, Typing, Var, Variables,
    Write, any_statement, for_each_statement,
};

/// The lanes of the usual vector.
pub const WIDTH: f64 = 8.0;
const UNKNOWN_TRIPS: f64 = 96.0;
const ACCESS: usize = 3;
/// Some are mispredicted.
const BRANCH: f64 = 4.0;
/// Only rustc can see into a helper.
const CALL: usize = 8;
/// Each of these is a call, and all that is in registers is saved round it.
const GATHER: f64 = 130.0;
const REVERSAL: f64 = 40.0;
const WIDE_INDEX: f64 = 40.0;
/// What storing only the first lanes adds, on the CPUs where that is most.
const MASKED_STORE: f64 = 12.0;
/// To transpose a vector through a tile.
const STAGING: f64 = 12.0;
/// To set up a lane loop, and twice as much to bring a reduction's lanes together.
const LOOP_ENTRY: f64 = 30.0;
/// A longer local array would take too much stack with a copy for each lane.
pub const LONGEST_ARRAY: usize = 256;

/// What this statement itself takes on single values.
pub fn own(action: &Action) -> usize {
    match action {
        Action::Let { value: Expr::Op { op, .. }, .. } => op.cost(),
        Action::Let { value: Expr::Contains { .. }, .. } => 1,
        Action::Let { value: Expr::Call { .. } | Expr::Invoke { .. }, .. } => CALL,
        Action::Let { value: Expr::Load { .. }, .. } | Action::Store { .. } => ACCESS,
        Action::CheckIndex { .. } if !action.is_remark() => 1,
        _ => 0,
    }
}

/// The sum of that for all the statements, as if no loop repeated any.
pub fn size(block: &[Statement]) -> usize {
    let mut size = 0;
    for_each_statement(block, &mut |statement| size += own(&statement.action));
    size
}

/// Whether it makes an array that is too long to have a copy in each lane.
pub fn has_long_array(variables: &Variables, block: &[Statement]) -> bool {
    any_statement(
        block,
        |action| matches!(action, Action::Let { var, value: Expr::Repeat { .. } } if variables[*var].least_numbers > LONGEST_ARRAY),
    )
}

/// Whether its arithmetic may well outweigh its accesses.
pub fn is_heavy(block: &[Statement]) -> bool {
    any_statement(block, |action| own(action) >= CALL)
}

pub fn trips(variables: &Variables, axis: &Axis) -> f64 {
    axis.literal_count(variables).map_or(UNKNOWN_TRIPS, |count| count as f64)
}

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub variables: &'a Variables,
    pub memories: &'a [Memory],
}

/// How the accesses of a vector reach memory.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    pub along: &'a Variability,
    /// The loads that come from a transposed tile.
    pub staged: &'a [(Var, usize)],
    /// Whether the last axis of a kernel's views has gaps.
    pub is_strided: bool,
    pub is_masked: bool,
}

impl<'a> Reach<'a> {
    pub fn along(along: &'a Variability) -> Self {
        Self { along, staged: &[], is_strided: false, is_masked: false }
    }
}

impl Model<'_> {
    pub fn points(self, nest: &Nest<'_>) -> f64 {
        nest.axes.iter().map(|axis| trips(self.variables, axis)).product()
    }

    /// One iteration on single values. `inner` gives the cost of a construct that may take the lanes.
    pub fn single(self, blocks: &[&Block], inner: &impl Fn(&Nest<'_>) -> Option<f64>) -> f64 {
        let statements =
            blocks.iter().flat_map(|block| *block).map(|Statement { action, .. }| {
                let best = Nest::of(action).and_then(|nest| inner(&nest));
                best.unwrap_or_else(|| {
                    let branch = if matches!(action, Action::If { .. }) { BRANCH } else { 0.0 };
                    own(action) as f64
                        + branch
                        + self.repeats(action) * self.single(&action.blocks(), inner)
                })
            });
        statements.sum()
    }

    /// `count` iterations of a lane loop.
    pub fn lanes(self, nest: &Nest<'_>, count: f64, reach: Reach<'_>) -> f64 {
        self.lanes_by_count(nest, reach)(count)
    }

    pub fn lanes_by_count(self, nest: &Nest<'_>, reach: Reach<'_>) -> impl Fn(f64) -> f64 + use<> {
        let [whole, part] =
            [false, true].map(|is_masked| self.vector(&nest.blocks, Reach { is_masked, ..reach }));
        let entry = if nest.combiner.is_some() { 3.0 * LOOP_ENTRY } else { LOOP_ENTRY };
        move |count| {
            let rest = if count % WIDTH > 0.0 { part } else { 0.0 };
            entry + rest + if count < WIDTH { 0.0 } else { (count / WIDTH).floor() * whole }
        }
    }

    /// How often the blocks of a statement run.
    fn repeats(self, action: &Action) -> f64 {
        match action {
            Action::For { axis, .. } => trips(self.variables, axis),
            Action::Print { .. } => 0.0,
            Action::Loop(_) | Action::Par { .. } | Action::Reduce(_) | Action::Scan(_) => {
                Nest::of(action).map_or(UNKNOWN_TRIPS, |nest| self.points(&nest))
            }
            _ => 1.0,
        }
    }

    fn vector(self, blocks: &[&Block], reach: Reach<'_>) -> f64 {
        let statements =
            blocks.iter().flat_map(|block| *block).map(|Statement { action, .. }| {
                let (inner, repeats) = (action.blocks(), self.repeats(action));
                let inner = if inner.is_empty() || repeats == 0.0 {
                    0.0
                } else {
                    repeats * self.vector(&inner, reach)
                };
                self.own_vector(action, reach) + inner
            });
        statements.sum()
    }

    fn own_vector(self, action: &Action, reach: Reach<'_>) -> f64 {
        let is_irregular =
            |var: &Var| self.variables[*var].kind.is_index() && reach.along.step(*var).is_none();
        let single = own(action) as f64;
        match action {
            Action::Scratch { memory, .. } if self.memories[memory.0].is_tape => LOOP_ENTRY,
            Action::Scratch { .. } => f64::INFINITY,
            Action::Let { var, .. } if reach.staged.iter().any(|(it, _)| it == var) => STAGING,
            Action::Let { value: Expr::Read(place), .. } | Action::Assign { place, .. } => {
                self.place(place, reach)
            }
            Action::Let { var, value: Expr::Op { op, operands, .. } }
                if op.is_division() && is_irregular(var) =>
            {
                if op.divides_by_constant(self.variables, operands) { WIDE_INDEX } else { GATHER }
            }
            Action::Let { var, value: Expr::Op { op, operands, .. } }
                if (op.typing() != Typing::Unrelated
                    || self.variables[*var].kind == Kind::Float)
                    && operands.iter().any(is_irregular) =>
            {
                single + WIDE_INDEX
            }
            Action::Let { value: Expr::Contains { index, .. }, .. }
            | Action::CheckIndex { index, .. }
                if single > 0.0
                    && index.vars().iter().any(|it| reach.along.step(*it).is_none()) =>
            {
                WIDE_INDEX
            }
            _ => {
                let Some((memory, index, how)) = action.access() else { return single };
                // Each lane takes a part on its own, unless whole runs of a few fields can be loaded.
                if self.memories[memory.0].has_arrays || (action.reaches_part() && how.is_some()) {
                    return GATHER * if self.memories[memory.0].has_arrays { WIDTH } else { 1.0 };
                }
                let is_strided =
                    reach.is_strided && self.memories[memory.0].origin == Origin::Argument;
                match (how, reach.along.last_step(index.vars())) {
                    (Some(Write::Plain | Write::Forwarded), Some(1)) if !is_strided => {
                        single + if reach.is_masked { MASKED_STORE } else { 0.0 }
                    }
                    (Some(_), Some(0)) if reach.along.is_per_lane(memory) => single,
                    (Some(Write::Plain | Write::Forwarded), Some(-1)) => 2.0 * REVERSAL,
                    (Some(_), _) => GATHER + WIDTH,
                    (None, Some(0)) => single,
                    (None, Some(1)) if !is_strided => single,
                    (None, Some(-1)) => REVERSAL,
                    (None, _) => GATHER,
                }
            }
        }
    }

    fn place(self, place: &Place, reach: Reach<'_>) -> f64 {
        match reach.along.last_step(&place.indices().collect::<Vec<_>>()) {
            Some(0) => 0.0,
            Some(1) if !reach.along.changes(&[place.var]) => ACCESS as f64,
            _ => GATHER,
        }
    }
}
