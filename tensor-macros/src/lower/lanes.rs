//! Lays the parallel constructs on threads and lanes.
//!
//! The iterations of a `par` are independent, so any of its axes may be innermost. An ordered
//! reduction and a scan keep the order of theirs.
//!
//! Afterwards there is no `Par`, `Reduce` or `Scan`: only `Spread`, `Lanes` and serial loops.

use std::mem;

use super::accumulate::{accumulate, combine_into, in_blocks, scan_in_blocks};
use super::cost::{LONGEST_ARRAY, Nest};
use super::flight::{self, Flight};
use super::serial::{self, Purpose, nest, serialise, serialise_for_lanes, unless_empty};
use super::stage::in_transposed_blocks;
use super::whole::{Rows, elementwise_views};
use super::{jam, operands, reuse, scan, sweep, work};
use crate::ir::helpers::any_has_long_loops;
use crate::ir::{
    Action, Argument, Axis, Block, Builder, Combiner, Cut, Domain, Expr, Flow, Grain, Kind,
    LaneLoop, Memory, Reduce, Renaming, Scan, Spread, Var, Write, accesses, assigned_variables,
    for_each_statement,
};
use crate::source::literal_len;

/// The terms of a sum that the lanes add before they are brought together.
const LANE_BLOCK: usize = 1 << 16;

/// The terms of a running sum that go on from one base.
const SCAN_BLOCK: usize = 1 << 12;

/// Enough iterations to dwarf the merging of a private copy of what they add to.
const PRIVATE_LEN: usize = 1 << 19;

pub fn plan(b: &mut Builder<'_>, memories: &mut Vec<Memory>, body: Block) -> Block {
    Planner { memories, is_outermost: true }.block(b, body)
}

pub struct Planner<'a> {
    pub memories: &'a mut Vec<Memory>,
    is_outermost: bool,
}

/// A construct whose lane axis, if it has one, is apart from the others.
struct Placed {
    serial: Vec<Axis>,
    lane: Option<Axis>,
    /// Runs inside the serial axes, before the lane axis.
    setup: Block,
    body: Block,
}

impl Planner<'_> {
    fn block(&mut self, b: &mut Builder<'_>, block: Block) -> Block {
        let block = operands::load_as_used(b, self.memories, block);
        b.rewrite(block, |b, action| match action {
            Action::Par { .. } => {
                self.with_and_without_lanes(b, action, |planner, b, version, may_take_lanes| {
                    let Action::Par { domain, body, .. } = version else {
                        unreachable!("it is a copy")
                    };
                    planner.par(b, domain, body, may_take_lanes);
                })
            }
            Action::Reduce(it) => self.reduce(b, *it),
            Action::Scan(it) if self.is_outermost && scan::can_be_shared(&it) => {
                scan::in_two_passes(self, b, *it)
            }
            Action::Scan(it) => {
                let takes_lanes = scan::takes_lanes(b, &it);
                self.scan(b, *it, takes_lanes);
            }
            mut other => {
                // A closure may be called from any lane, and only the reference form prints.
                let is_serial = matches!(other, Action::Let { .. } | Action::Print { .. });
                for inner in other.blocks_mut() {
                    let block = mem::take(inner);
                    *inner = if is_serial {
                        serialise(b, block, Purpose::Speed)
                    } else {
                        self.block(b, block)
                    };
                }
                b.push(other);
            }
        })
    }

    pub fn inside<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let was_outermost = mem::replace(&mut self.is_outermost, false);
        let planned = plan(self);
        self.is_outermost = was_outermost;
        planned
    }

    /// A helper with long loops over its views makes better use of the lanes than its caller, and a
    /// long array takes too much stack with a copy for each. Only rustc can see into a helper or a
    /// constant, so `plan` is asked for both ways, and rustc compiles one.
    fn with_and_without_lanes(
        &mut self,
        b: &mut Builder<'_>,
        construct: Action,
        mut plan: impl FnMut(&mut Self, &mut Builder<'_>, Action, bool),
    ) {
        let (mut helpers, mut lens, mut has_scratch) = (Vec::new(), Vec::new(), false);
        for_each_statement(construct.blocks()[0], &mut |statement| match &statement.action {
            Action::Let { value: Expr::Call { helper, arguments, .. }, .. }
                if arguments.iter().any(|it| matches!(it, Argument::View { .. })) =>
            {
                helpers.push(*helper)
            }
            Action::Let { value: Expr::Repeat { len, .. }, .. }
                if literal_len(len).is_none() && len.to_string() != "_" =>
            {
                lens.push(len)
            }
            Action::Scratch { .. } => has_scratch = true,
            _ => {}
        });
        // Scratch memory keeps the lanes away by itself.
        if helpers.is_empty() && (lens.is_empty() || has_scratch) {
            return plan(self, b, construct, true);
        }
        let (has_long_loops, longest) = (any_has_long_loops(helpers), LONGEST_ARRAY);
        let condition =
            b.constant(Kind::Unknown, quote::quote!((#has_long_loops) #(|| (#lens) > #longest)*));
        let copy = b.copy_action(construct.clone(), &mut Renaming::default());
        let [then, otherwise] = [(copy, false), (construct, true)]
            .map(|(version, may_take_lanes)| b.nested(|b| plan(self, b, version, may_take_lanes)));
        b.push(Action::If { condition, then, otherwise });
    }

    fn place(
        b: &mut Builder<'_>,
        domain: Domain,
        body: Block,
        ordered: bool,
        may_take_lanes: bool,
    ) -> Placed {
        let (mut serial, setup, body, ordered) = match domain {
            Domain::Axes(axes) => (axes, Block::new(), body, ordered),
            Domain::Whole { point, extents } => {
                let Rows { axes, each_row, each_point } = Rows::new(b, point, extents);
                (axes.into(), each_row, [each_point, body].concat(), true)
            }
        };
        let (lane, _) = Nest { axes: &serial, blocks: vec![&body], ordered }.best(b.variables);
        let lane = lane.filter(|_| may_take_lanes).map(|position| serial.remove(position));
        Placed { serial, lane, setup, body }
    }

    fn par(&mut self, b: &mut Builder<'_>, mut domain: Domain, body: Block, may_take_lanes: bool) {
        if let Domain::Axes(axes) = &domain
            && may_take_lanes
            && let Some((blocks, body)) = in_transposed_blocks(b, self.memories, axes, &body)
        {
            return self.par(b, blocks, body, false);
        }
        let outer = b.open();
        self.fuse_axes(b, &mut domain, &[&body], &[]);
        let mut placed = Self::place(b, domain, body, false, may_take_lanes);
        if let Some(lane) = placed.lane {
            jam::share_loads(b, &mut placed.serial, lane.counter, &mut placed.body);
        }
        let swept = (placed.lane)
            .and_then(|lane| sweep::find(b, self.memories, lane, &placed.body, self.is_outermost));
        let adds = accesses(&placed.body).iter().any(|(.., how)| *how == Some(Write::Add));
        let grain = match swept {
            Some(swept) => swept.grain(b, &placed.serial),
            None => Grain { preferred_len: if adds { PRIVATE_LEN } else { 0 }, inner_parts: None },
        };
        self.spread(b, placed, grain, None, |planner, b, Placed { serial, lane, setup, body }| {
            let body = match (lane, swept) {
                (Some(axis), Some(swept)) => sweep::by_rows(planner, b, axis, body, swept),
                (Some(axis), None) => b.nested(|b| planner.lane_loop(b, axis, body, Flow::Nothing)),
                (None, _) => {
                    let body = reuse::keep_costly_values(b, planner.memories, body);
                    planner.block(b, body)
                }
            };
            let axes: Vec<_> = serial.iter().copied().chain(lane).collect();
            unless_empty(b, &axes, |b| nest(b, &serial, [setup, body].concat()));
        });
        scoped(b, outer);
    }

    fn fuse_axes(
        &self,
        b: &mut Builder<'_>,
        domain: &mut Domain,
        blocks: &[&Block],
        results: &[Var],
    ) {
        if let Domain::Whole { point, extents } = domain
            && let Some(memories) = elementwise_views(self.memories, *point, blocks, results)
        {
            *extents = b.define(Kind::Unknown, Expr::FuseAxes { extents: *extents, memories });
        }
    }

    pub fn reduce(&mut self, b: &mut Builder<'_>, reduce: Reduce) {
        let (outcome, result) = (b.mutable(reduce.combiner.identity), reduce.result);
        let construct = Action::Reduce(Box::new(reduce));
        self.with_and_without_lanes(b, construct, |planner, b, version, may_take_lanes| {
            let Action::Reduce(reduce) = version else { unreachable!("it is a copy") };
            planner.reduce_into(b, outcome, *reduce, may_take_lanes);
        });
        b.alias(result, outcome);
    }

    fn reduce_into(
        &mut self,
        b: &mut Builder<'_>,
        outcome: Var,
        reduce: Reduce,
        may_take_lanes: bool,
    ) {
        let Reduce { mut domain, elements, mut combiner, ordered, .. } = reduce;
        combiner.combine.body = serialise(b, combiner.combine.body, Purpose::Speed);
        let outer = b.open();
        if !ordered {
            let blocks = [&elements.body, &combiner.combine.body];
            self.fuse_axes(b, &mut domain, &blocks, &[elements.value]);
        }
        let placed = Self::place(b, domain, elements.body, ordered, may_take_lanes);
        let (of_part, merged) = (b.fresh(Kind::Unknown), b.fresh(Kind::Unknown));
        let merge = (b.copy_combiner(&combiner), of_part, merged);
        self.spread(
            b,
            placed,
            Grain::default(),
            Some(merge),
            |planner, b, Placed { serial, lane, mut setup, mut body }| {
                let total = b.mutable(combiner.identity);
                let axes: Vec<_> = serial.iter().copied().chain(lane).collect();
                let mut step = |b: &mut Builder<'_>, [total]: [Var; 1]| {
                    b.extend(mem::take(&mut setup));
                    let body = mem::take(&mut body);
                    let Some(axis) = lane else {
                        let body = planner.block(b, body);
                        b.extend(body);
                        return combine_into(b, &combiner, total, elements.value);
                    };
                    in_blocks(
                        b,
                        axis,
                        LANE_BLOCK,
                        &combiner,
                        [total],
                        |b, axis, bounds, [total]| {
                            let result = b.fresh(Kind::Unknown);
                            let flow = flow_of(b, &combiner, elements.value, result, ordered);
                            planner.lane_loop(b, axis, [bounds, body].concat(), flow);
                            combine_into(b, &combiner, total, result);
                        },
                    );
                };
                unless_empty(b, &axes, |b| accumulate(b, &serial, &combiner, [total], &mut step));
                b.alias(of_part, total);
            },
        );
        b.assign(outcome, merged);
        scoped(b, outer);
    }

    /// Gives the last prefix.
    pub fn scan(&mut self, b: &mut Builder<'_>, mut scan: Scan, takes_lanes: bool) -> Var {
        scan.combiner.combine.body = serialise(b, scan.combiner.combine.body, Purpose::Speed);
        if !takes_lanes {
            return self.inside(|planner| {
                scan.elements.body = planner.block(b, scan.elements.body);
                scan.body = planner.block(b, scan.body);
                serial::scan(b, scan, Purpose::Speed)
            });
        }
        scan_in_blocks(
            b,
            scan,
            SCAN_BLOCK,
            |b, Scan { axis, elements, combiner, initial, total, body }| {
                let (rest, result) =
                    (serialise_for_lanes(b, self.memories, body), b.fresh(Kind::Unknown));
                let flow =
                    Flow::Prefix { combiner, value: elements.value, initial, total, rest, result };
                self.lane_loop(b, axis, elements.body, flow);
                result
            },
        )
    }

    /// Gives `fill` each thread's share of the iterations, or all of them.
    fn spread(
        &mut self,
        b: &mut Builder<'_>,
        mut placed: Placed,
        grain: Grain,
        merge: Option<(Combiner, Var, Var)>,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Placed),
    ) {
        let counters: Vec<_> =
            placed.serial.iter().chain(&placed.lane).map(|axis| axis.counter).collect();
        // A local array is on one thread's stack.
        if !self.is_outermost || counters.is_empty() || !assigned_variables(&placed.body).is_empty()
        {
            self.inside(|planner| fill(planner, b, placed));
            return merge.into_iter().for_each(|(_, value, merged)| b.alias(merged, value));
        }
        let ends_in_lanes = placed.lane.is_some();
        let work = work::estimate(b, &counters, &[&placed.body], ends_in_lanes);
        let cuts =
            placed.serial.iter_mut().chain(&mut placed.lane).map(|axis| cut(b, axis)).collect();
        let body = b.nested(|b| self.inside(|planner| fill(planner, b, placed)));
        b.push(Action::Spread(Box::new(Spread { cuts, work, ends_in_lanes, grain, body, merge })));
    }

    pub fn lane_loop(&self, b: &mut Builder<'_>, axis: Axis, body: Block, flow: Flow) {
        let body = serialise_for_lanes(b, self.memories, body);
        let Flight { in_flight, has_wide_edges } =
            flight::choose(b.variables, self.memories, &axis, &body, &flow);
        b.push(Action::Lanes(Box::new(LaneLoop {
            axis,
            body,
            flow,
            in_flight,
            has_wide_edges,
            interior: Vec::new(),
        })));
    }
}

/// Makes `axis` the part of itself that one thread gets.
pub fn cut(b: &mut Builder<'_>, axis: &mut Axis) -> Cut {
    let [part_start, part_end] = [(); 2].map(|()| b.fresh(Kind::Usize));
    let (start, end) =
        (mem::replace(&mut axis.start, part_start), mem::replace(&mut axis.end, part_end));
    Cut { start, end, part_start, part_end }
}

/// An ordered reduction is the last prefix of a scan.
fn flow_of(
    b: &mut Builder<'_>,
    combiner: &Combiner,
    value: Var,
    result: Var,
    ordered: bool,
) -> Flow {
    let combiner = b.copy_combiner(combiner);
    if ordered {
        let (initial, total) = (combiner.identity, b.fresh(Kind::Unknown));
        Flow::Prefix { combiner, value, initial, total, rest: Block::new(), result }
    } else {
        Flow::Fold { combiner, value, result }
    }
}

/// Ends the block that `outer` was opened for. `FuseAxes` reaches to its end.
fn scoped(b: &mut Builder<'_>, outer: Block) {
    let body = b.close(outer);
    if matches!(
        body.first().map(|it| &it.action),
        Some(Action::Let { value: Expr::FuseAxes { .. }, .. })
    ) {
        let label = b.variables.label();
        b.push(Action::Labelled { label, body });
    } else {
        b.extend(body);
    }
}
