//! Decides how the CPU runs each parallel construct, and gives that as plain data. It changes nothing.

mod blocking;
mod borders;
pub mod cost;
mod dots;
pub mod flight;
mod products;

use crate::analyse::Variability;
use crate::ir::{
    Action, Axis, Block, Combiner, Domain, Expr, Function, Kind, MemoryId, Origin, Point, Var,
    Write, accesses, any_statement, assigned_variables, defined_variables, has_loops,
};
use crate::loops::divide::Division;
use crate::loops::jam::Jam;
use crate::loops::keep::{self, Repeated};
use crate::loops::stage::Staging;
pub use blocking::Sweep;
pub use borders::split_borders;
pub use cost::Model;
use cost::{Reach, WIDTH, trips};
pub use dots::{Runner, group_byte_products};
pub use products::{Target, tile_products};

/// How much quicker a loop gets when LLVM vectorises it.
const BY_LLVM: f64 = 8.0;
/// LLVM takes vectors apart with shuffles up to this step.
const WIDEST_STEP: i128 = 4;
/// An iteration that costs less has no long loop.
const BRIEF: f64 = 64.0;
/// A loop this short is not worth blocks, or a cut between threads.
pub const SHORT: usize = 16;
/// From this count, lanes pay for any loop that has them.
const LONG: usize = 32;

/// A parallel construct's axes, and what each iteration runs.
pub struct Nest<'a> {
    pub axes: &'a [Axis],
    pub blocks: Vec<&'a Block>,
    /// Whether only the last axis may go to lanes.
    pub ordered: bool,
    /// That of a reduction or a scan.
    pub combiner: Option<&'a Combiner>,
}

pub enum Schedule {
    /// Each iteration runs alone, and the constructs in it have schedules of their own.
    Outer(Outer),
    /// Every loop runs in order. Views that have no gaps get a version with constant strides, which
    /// LLVM may vectorise with shuffles, or with more narrow integers than there are lanes.
    Scalar {
        packed: Vec<(MemoryId, Vec<Var>)>,
    },
    Lanes(Lanes),
    /// Blocks, which are scheduled in their turn.
    Staged(Staging),
}

pub struct Outer {
    pub keep: Option<Repeated>,
    pub lines: Option<Lines>,
    /// For many rows that are dense.
    pub jam: Option<Jam>,
    /// The views whose rows an inner loop runs along.
    pub dense: Vec<MemoryId>,
    /// Views, each with an axis. If those axes are the dense ones, the lanes run along this loop instead.
    pub swaps: Vec<(MemoryId, usize)>,
}

/// One axis goes to lanes. A launch that finds too few iterations, or gaps, runs them in order instead.
pub struct Lanes {
    pub axis: usize,
    pub fewest: usize,
    /// The views whose last stride must be one. There are none if even gathers beat single values.
    pub dense: Vec<MemoryId>,
    pub jam: Option<Jam>,
    pub sweep: Option<Sweep>,
}

/// Inner loops whose lengths a launch knows. If all are short, everything runs in order.
pub struct Lines {
    pub axes: Vec<Axis>,
    pub fewest: usize,
    pub packed: Vec<(MemoryId, Vec<Var>)>,
    /// How threads share them, if they are long and the iterations round them are few.
    pub division: Option<Division>,
}

/// The cheapest way found so far, with the axis for the lanes.
enum Choice {
    Single,
    Lanes(usize),
    Staged(Staging),
}

impl<'a> Nest<'a> {
    /// `None` if `action` is not parallel, or has a generic rank.
    pub fn of(action: &'a Action) -> Option<Self> {
        let (axes, ordered, combiner) = match action {
            Action::Par { domain: Domain::Axes(axes), .. } => (&axes[..], false, None),
            Action::Reduce(it) => match &it.domain {
                Domain::Axes(axes) => (&axes[..], it.ordered, Some(&it.combiner)),
                Domain::Whole { .. } => return None,
            },
            Action::Scan(it) => (std::slice::from_ref(&it.axis), true, Some(&it.combiner)),
            _ => return None,
        };
        Some(Self { axes, blocks: action.blocks(), ordered, combiner })
    }

    fn any_statement(&self, is_such: impl Fn(&Action) -> bool) -> bool {
        self.blocks.iter().any(|block| any_statement(block, &is_such))
    }
}

impl Model<'_> {
    pub fn schedule(self, nest: &Nest<'_>, may_take_lanes: bool) -> Schedule {
        let choice = if may_take_lanes { self.best(nest).0 } else { Choice::Single };
        match choice {
            Choice::Staged(staging) => Schedule::Staged(staging),
            Choice::Lanes(axis) => Schedule::Lanes(self.in_lanes(nest, axis)),
            Choice::Single if may_take_lanes && self.is_scalar(nest) => {
                Schedule::Scalar { packed: self.packed(nest) }
            }
            Choice::Single => {
                let (keep, dense) =
                    (keep::find(self.variables, nest.blocks[0]), self.rows_in_lanes(nest));
                let swaps = self.swaps(nest, &dense).filter(|_| may_take_lanes).unwrap_or_default();
                Schedule::Outer(Outer {
                    keep: keep.filter(|_| nest.combiner.is_none()),
                    lines: self.lines(nest),
                    jam: self.jam_of_rows(nest).filter(|_| may_take_lanes),
                    dense,
                    swaps,
                })
            }
        }
    }

    fn along(self, nest: &Nest<'_>, axis: usize) -> Variability {
        Variability::along(self.variables, self.memories, nest.axes[axis].counter, &nest.blocks)
    }

    fn best(self, nest: &Nest<'_>) -> (Choice, f64) {
        let points = self.points(nest);
        let each = self.single(&nest.blocks, &|inner| Some(self.best(inner).1));
        let mut best = (Choice::Single, points * each);
        if nest.blocks.iter().any(|block| cost::has_long_array(self.variables, block)) {
            return best;
        }
        let along: Vec<_> = (0..nest.axes.len()).map(|axis| self.along(nest, axis)).collect();
        if self.suits_llvm(nest, &along) {
            best.1 /= BY_LLVM;
        }
        let eligible = if nest.ordered { nest.axes.len().saturating_sub(1) } else { 0 };
        for (axis, lanes) in along.iter().enumerate().skip(eligible) {
            let count = trips(self.variables, &nest.axes[axis]).max(1.0);
            // LLVM has narrower vectors for so few, which need no masks.
            if count <= WIDEST_STEP as f64
                && each < BRIEF
                && !nest.blocks.iter().any(|it| cost::is_heavy(it))
            {
                continue;
            }
            let staging = self.staging(nest, &along, axis);
            let staged = staging.as_ref().map_or(&[][..], |it| &it.loads);
            let cost =
                points / count * self.lanes(nest, count, Reach { staged, ..Reach::along(lanes) });
            if cost <= best.1 {
                best = (staging.map_or(Choice::Lanes(axis), Choice::Staged), cost);
            }
        }
        best
    }

    fn in_lanes(self, nest: &Nest<'_>, axis: usize) -> Lanes {
        let along = self.along(nest, axis);
        let (reach, single) = (Reach::along(&along), self.single(&nest.blocks, &|_| None));
        let cost = self.lanes_by_count(nest, reach);
        let fewest = fewest(|count| cost(count) > count * single);
        let gathers = self.lanes(nest, LONG as f64, Reach { is_strided: true, ..reach });
        let mut dense = Vec::new();
        for (view, index, _) in nest.blocks.iter().flat_map(|block| accesses(block)) {
            let is_run = self.memories[view.0].origin == Origin::Argument
                && along.last_step(index.vars()) == Some(1);
            if is_run && !dense.contains(&view) && 2.0 * gathers > LONG as f64 * single {
                dense.push(view);
            }
        }
        let jam = self.jam(nest, axis, &along);
        let sweep = self.sweep(nest, axis, &along).filter(|_| jam.is_none());
        // In order, a column with gaps would miss the cache at every row, which is worse than any gather.
        let (fewest, dense) = if sweep.is_some() { (0, Vec::new()) } else { (fewest, dense) };
        Lanes { axis, fewest, dense, jam, sweep }
    }

    /// Whether nothing in it would take lanes or threads, or needs more than serial loops.
    fn is_scalar(self, nest: &Nest<'_>) -> bool {
        self.lines(nest).is_none()
            && !nest.any_statement(|action| match action {
                Action::Scratch { .. } | Action::Tiles { .. } => true,
                Action::Par { .. } | Action::Reduce(_) | Action::Scan(_) => Nest::of(action)
                    .is_none_or(|inner| !matches!(self.best(&inner).0, Choice::Single)),
                other => other.lends_view(),
            })
    }

    fn rows_in_lanes(self, nest: &Nest<'_>) -> Vec<MemoryId> {
        let mut views = Vec::new();
        for inner in nest.blocks[0]
            .iter()
            .filter_map(|it| Nest::of(&it.action))
            .filter(|it| !it.axes.is_empty())
        {
            let along = self.along(&inner, inner.axes.len() - 1);
            for (view, index, _) in inner.blocks.iter().flat_map(|it| accesses(it)) {
                let is_run =
                    matches!(index, Point::Axes(_)) && along.last_step(index.vars()) == Some(1);
                if is_run && !views.contains(&view) {
                    views.push(view);
                }
            }
        }
        views
    }

    /// The extents of a view's last axes, as far as they are constants.
    fn constant_extents(self, view: MemoryId) -> Vec<Var> {
        let Point::Axes(extents) = &self.memories[view.0].extents else { return Vec::new() };
        let open = extents.iter().rposition(|it| self.variables[*it].constant_index().is_none());
        extents.iter().skip(open.unwrap_or(0) + 1).copied().collect()
    }

    fn packed(self, nest: &Nest<'_>) -> Vec<(MemoryId, Vec<Var>)> {
        // A second version would count its arrays twice against the stack.
        if nest.any_statement(|it| matches!(it, Action::Let { value: Expr::Repeat { .. }, .. })) {
            return Vec::new();
        }
        let mut views: Vec<_> =
            nest.blocks.iter().flat_map(|it| accesses(it)).map(|(view, ..)| view).collect();
        views.retain(|view| self.memories[view.0].origin == Origin::Argument);
        views.sort_unstable();
        views.dedup();
        views.into_iter().map(|view| (view, self.constant_extents(view))).collect()
    }

    /// Whether LLVM would vectorise the scalar loops, in a way that lanes cannot.
    fn suits_llvm(self, nest: &Nest<'_>, along: &[Variability]) -> bool {
        let is_short = |axis: &Axis| trips(self.variables, axis) <= WIDEST_STEP as f64;
        let Some(axis) = nest.axes.iter().rposition(|axis| !is_short(axis)) else { return false };
        let regroups = nest.combiner.is_none_or(|it| {
            it.built_in.is_some() && self.variables[it.identity].kind == Kind::Wrapping
        });
        let stops_it = nest.any_statement(|action| match action {
            Action::For { axis, .. } => !is_short(axis),
            Action::Par { .. } | Action::Reduce(_) => {
                Nest::of(action).is_none_or(|it| !it.axes.iter().all(is_short))
            }
            Action::If { then, otherwise, .. } => {
                [then, otherwise].iter().any(|it| !accesses(it).is_empty())
            }
            Action::Let { value: Expr::Op { op, .. }, var } => {
                op.is_costly()
                    || self.variables[*var].kind != Kind::Unknown
                        && action.may_fault(self.variables, self.memories)
            }
            Action::Store { how, .. } => *how != Write::Plain,
            Action::Let { .. } | Action::Assign { .. } => {
                action.may_fault(self.variables, self.memories)
            }
            other => !other.is_remark(),
        });
        let (mut are_narrow, mut has_gaps) = (true, false);
        for (view, index, _) in nest.blocks.iter().flat_map(|block| accesses(block)) {
            let extents = self.constant_extents(view);
            let mut extents = extents.iter().rev().map(|it| self.variables[*it].literal);
            let (mut stride, mut step) = (Some(1i128), Some(0i128));
            for at in index.vars().iter().rev() {
                if along[axis].changes(&[*at]) {
                    let own =
                        along[axis].step(*at).zip(stride).and_then(|(it, by)| it.checked_mul(by));
                    step = step.zip(own).and_then(|(step, own)| step.checked_add(own));
                }
                stride =
                    stride.zip(extents.next().flatten()).and_then(|(it, len)| it.checked_mul(len));
            }
            let Some(step @ -1..=WIDEST_STEP) = step else { return false };
            are_narrow &= self.memories[view.0].is_narrow;
            has_gaps |= step != 0 && step != 1;
        }
        regroups
            && !stops_it
            && (has_gaps || are_narrow && nest.any_statement(|it| it.access().is_some()))
    }

    /// Its loops, if each is a parallel construct at the top of its body, with one axis whose bounds come from outside.
    fn lines(self, nest: &Nest<'_>) -> Option<Lines> {
        let body = nest.blocks[0];
        let mut own = defined_variables(body);
        own.extend(nest.axes.iter().map(|axis| axis.counter));
        let (mut loops, mut costs, mut are_innermost) = (Vec::new(), Vec::new(), true);
        for (position, one) in body.chunks(1).enumerate().filter(|(_, it)| has_loops(it)) {
            let inner = Nest::of(&one[0].action)?;
            let &[axis] = inner.axes else { return None };
            let is_known = |it: Var| !own.contains(&it) && !self.variables[it].mutable;
            if !is_known(axis.start) || !is_known(axis.end) || !assigned_variables(one).is_empty() {
                return None;
            }
            let lanes = self.lanes_by_count(&inner, Reach::along(&self.along(&inner, 0)));
            costs.push((lanes, self.single(&inner.blocks, &|_| None)));
            are_innermost &= !inner.blocks.iter().any(|it| has_loops(it));
            loops.push((position, axis));
        }
        let is_fixed = |(_, axis): &(usize, Axis)| self.variables[axis.end].constant.is_some();
        if loops.is_empty()
            || loops.iter().any(is_fixed)
            || any_statement(body, |it| matches!(it, Action::Scratch { .. }))
        {
            return None;
        }
        let packed = self.packed(nest);
        let loses = |count| {
            costs.iter().map(|(lanes, single)| lanes(count) - count * single).sum::<f64>() > 0.0
        };
        Some(Lines {
            axes: loops.iter().map(|(_, axis)| *axis).collect(),
            fewest: if are_innermost && !packed.is_empty() { fewest(loses) } else { 0 },
            packed,
            division: Division::find(body, loops)
                .filter(|_| nest.combiner.is_none() && !nest.ordered),
        })
    }
}

/// The count from which no loop `is_too_short`.
fn fewest(is_too_short: impl Fn(f64) -> bool) -> usize {
    (1..LONG).rfind(|count| is_too_short(*count as f64)).map_or(0, |it| it + 1)
}

/// Whether a helper would lose by running in its caller's lanes, its own helpers aside.
pub fn has_long_loops(function: &Function) -> bool {
    any_statement(&function.body, |action| match Nest::of(action) {
        Some(nest) => nest.axes.iter().any(|axis| trips(&function.variables, axis) >= 2.0 * WIDTH),
        None => matches!(action, Action::Par { .. } | Action::Reduce(_) | Action::Scratch { .. }),
    })
}
