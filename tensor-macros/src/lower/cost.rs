//! Chooses the axis that goes to lanes, by a rough count of instructions.
//!
//! It takes the last axis of each view to be the contiguous one.

use std::collections::HashSet;

use super::accumulate::literal_count;
use crate::ir::{
    Action, Axis, Block, Domain, Expr, Function, Op, Place, Point, Var, Variables, Write,
    any_statement, for_each_statement,
};

const WIDTH: f64 = 16.0;
const UNKNOWN_TRIPS: f64 = 100.0;
const GATHER: f64 = 16.0;
const CALL: f64 = 20.0;
/// To set up a lane loop, and to bring a reduction's lanes together.
const LOOP_ENTRY: f64 = 4.0;
/// A longer local array would take too much stack with a copy for each lane.
pub const LONGEST_ARRAY: usize = 256;

/// A parallel construct's axes, and what each iteration runs.
pub struct Nest<'a> {
    pub axes: &'a [Axis],
    pub blocks: Vec<&'a Block>,
    /// Whether only the last axis may go to lanes.
    pub ordered: bool,
}

impl<'a> Nest<'a> {
    /// `None` if `action` is not parallel, or has a generic rank.
    fn of(action: &'a Action) -> Option<Self> {
        let (axes, ordered) = match action {
            Action::Par { domain: Domain::Axes(axes), .. } => (&axes[..], false),
            Action::Reduce(it) => match &it.domain {
                Domain::Axes(axes) => (&axes[..], it.ordered),
                Domain::Whole { .. } => return None,
            },
            Action::Scan(it) => (std::slice::from_ref(&it.axis), true),
            _ => return None,
        };
        Some(Self { axes, blocks: action.blocks(), ordered })
    }

    /// The cheapest axis for the lanes, and the cost. `None` leaves them to the inner constructs.
    pub fn best(&self, variables: &Variables) -> (Option<usize>, f64) {
        let points: f64 = self.axes.iter().map(|axis| trips(variables, axis)).product();
        let without = Costs { variables, lanes: None };
        let mut best = (None, points * without.blocks(&self.blocks));
        let eligible = if self.ordered { self.axes.len().saturating_sub(1) } else { 0 };
        for (position, axis) in self.axes.iter().enumerate().skip(eligible) {
            let costs =
                Costs { variables, lanes: Some(Dependents::of(axis.counter, &self.blocks)) };
            let along = trips(variables, axis).max(1.0);
            let cost =
                points / along * ((along / WIDTH).ceil() * costs.blocks(&self.blocks) + LOOP_ENTRY);
            if cost <= best.1 {
                best = (Some(position), cost);
            }
        }
        best
    }
}

/// Whether a helper would lose by running in its caller's lanes, its own helpers aside.
pub fn has_long_loops(function: &Function) -> bool {
    any_statement(&function.body, |action| match Nest::of(action) {
        Some(nest) => nest.axes.iter().any(|axis| trips(&function.variables, axis) >= WIDTH),
        None => matches!(action, Action::Par { .. } | Action::Reduce(_) | Action::Scratch { .. }),
    })
}

/// Whether a helper makes an array that is too long to have a copy in each lane.
pub fn has_long_array(function: &Function) -> bool {
    any_statement(&function.body, |action| makes_long_array(&function.variables, action))
}

fn makes_long_array(variables: &Variables, action: &Action) -> bool {
    matches!(action, Action::Let { var, value: Expr::Repeat { .. } } if variables[*var].least_numbers > LONGEST_ARRAY)
}

fn trips(variables: &Variables, axis: &Axis) -> f64 {
    literal_count(variables, axis).map_or(UNKNOWN_TRIPS, |count| count as f64)
}

/// The values that change with a counter.
pub struct Dependents {
    pub all: HashSet<Var>,
    /// Those that go up by one.
    unit: HashSet<Var>,
}

impl Dependents {
    pub fn of(counter: Var, blocks: &[&Block]) -> Self {
        let mut found = Self { all: [counter].into(), unit: [counter].into() };
        // The second round follows values that a loop carries.
        for block in blocks.iter().chain(blocks) {
            for_each_statement(block, &mut |statement| found.follow(&statement.action));
        }
        found
    }

    fn follow(&mut self, action: &Action) {
        let varying: Vec<_> =
            action.operands().into_iter().filter(|it| self.all.contains(it)).collect();
        if varying.is_empty() {
            return;
        }
        match action {
            Action::Let { var, value } => {
                self.all.insert(*var);
                let keeps_step = match value {
                    Expr::Op { op, operands, .. } => {
                        matches!(op, Op::Add | Op::Advance | Op::Cast | Op::Signed)
                            || *op == Op::Sub && operands[0] == varying[0]
                    }
                    Expr::WithLast { .. } => true,
                    Expr::Read(place) => place.path.is_empty(),
                    _ => false,
                };
                if keeps_step && varying.len() == 1 && self.unit.contains(&varying[0]) {
                    self.unit.insert(*var);
                }
            }
            Action::Assign { place, .. } => self.all.extend([place.var]),
            Action::For { axis, .. } => self.all.extend([axis.counter]),
            Action::Par { domain, .. } => self.all.extend(domain.counters()),
            Action::Reduce(it) => {
                self.all.insert(it.result);
                if let Domain::Axes(axes) = &it.domain {
                    let moving = axes.iter().filter(|axis| varying.contains(&axis.start));
                    self.all.extend(moving.map(|axis| axis.counter));
                }
            }
            _ => {}
        }
    }
}

struct Costs<'a> {
    variables: &'a Variables,
    /// Set inside a lane loop, where a cost is that of a whole vector.
    lanes: Option<Dependents>,
}

impl Costs<'_> {
    fn blocks(&self, blocks: &[&Block]) -> f64 {
        blocks.iter().flat_map(|block| *block).map(|statement| self.action(&statement.action)).sum()
    }

    fn action(&self, action: &Action) -> f64 {
        let in_lanes = self.lanes.is_some();
        if let Some(nest) = Nest::of(action) {
            if !in_lanes {
                return nest.best(self.variables).1;
            }
            let points: f64 = nest.axes.iter().map(|axis| trips(self.variables, axis)).product();
            return points * self.blocks(&nest.blocks);
        }
        let inner = self.blocks(&action.blocks());
        // What runs in lanes of its own choosing if these are free.
        let unknown_nest = if in_lanes { UNKNOWN_TRIPS } else { UNKNOWN_TRIPS / WIDTH };
        match action {
            _ if in_lanes && makes_long_array(self.variables, action) => f64::INFINITY,
            Action::Let { value: Expr::Call { .. }, .. } => CALL + inner,
            Action::Let { value, .. } => self.expression(value),
            Action::Assign { place, .. } => self.place(place),
            Action::Store { index, how: Write::Plain | Write::Forwarded, .. } => {
                // A scatter costs more than a gather.
                self.point(index).powf(1.2)
            }
            Action::Store { .. } if in_lanes => 4.0 * WIDTH,
            Action::Store { .. } => 2.0,
            Action::Scratch { .. } if in_lanes => f64::INFINITY,
            Action::For { axis, .. } => trips(self.variables, axis).max(1.0) * inner,
            Action::Loop(_) => UNKNOWN_TRIPS * inner,
            Action::Par { .. } | Action::Reduce(_) => unknown_nest * inner,
            Action::Print { .. } => 0.0,
            _ => inner,
        }
    }

    fn expression(&self, value: &Expr) -> f64 {
        match value {
            Expr::Op { op, .. } if op.is_costly() => CALL,
            Expr::Op { .. } | Expr::Contains { .. } => 1.0,
            Expr::Invoke { .. } => CALL,
            Expr::Load { index, .. } => self.point(index),
            Expr::Read(place) => self.place(place),
            Expr::Repeat { .. } if self.lanes.is_some() => 1.0,
            _ => 0.0,
        }
    }

    fn point(&self, index: &Point) -> f64 {
        self.access(index.vars())
    }

    fn place(&self, place: &Place) -> f64 {
        let indices: Vec<_> = place.indices().collect();
        if indices.is_empty() { 0.0 } else { self.access(&indices) }
    }

    fn access(&self, index: &[Var]) -> f64 {
        let (Some(lanes), Some((last, leading))) = (&self.lanes, index.split_last()) else {
            return 1.0;
        };
        let is_run = lanes.unit.contains(last) || !lanes.all.contains(last);
        if is_run && !leading.iter().any(|it| lanes.all.contains(it)) { 1.0 } else { GATHER }
    }
}
