//! Lays the parallel constructs on threads and lanes.
//!
//! Afterwards there is no `Par`, `Reduce` or `Scan`: only `Spread`, `Lanes` and serial loops.

use std::mem;

use super::accumulate::{accumulate, combine_into, in_blocks, literal_count};
use super::cost::{Nest, literal_len};
use super::serial::{self, Purpose, nest, serialise, serialise_for_lanes};
use super::stage::in_transposed_blocks;
use super::whole::{Rows, elementwise_views};
use super::{scan, work};
use crate::ir::{
    Action, Argument, Axis, Block, Builder, Combiner, Cut, Domain, Expr, Flow, Kind, LaneLoop,
    Memory, Origin, Reduce, Scan, Spread, Var, assigned_variables, for_each_statement,
};

/// The terms of a sum that the lanes add before they are brought together.
const LANE_BLOCK: usize = 1 << 16;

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
        b.rewrite(block, |b, action| match action {
            Action::Par { domain, body, .. } => {
                self.around_helpers(b, &body, |planner, b, may_take_lanes| {
                    planner.par(b, domain.clone(), body.clone(), may_take_lanes);
                })
            }
            Action::Reduce(it) => self.reduce(b, *it),
            Action::Scan(it) if self.is_outermost && scan::can_be_shared(&it) => {
                scan::in_two_passes(self, b, *it)
            }
            Action::Scan(it) => self.scan(b, *it),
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

    /// A helper with long loops over its views makes better use of the lanes than its caller. Only
    /// rustc can see into it, so `plan` is asked for both ways, and rustc compiles one.
    fn around_helpers(
        &mut self,
        b: &mut Builder<'_>,
        body: &Block,
        mut plan: impl FnMut(&mut Self, &mut Builder<'_>, bool),
    ) {
        let mut helpers = Vec::new();
        for_each_statement(body, &mut |statement| {
            if let Action::Let { value: Expr::Call { helper, arguments, .. }, .. } =
                &statement.action
                && arguments.iter().any(|it| matches!(it, Argument::View { .. }))
            {
                helpers.push(*helper);
            }
        });
        if helpers.is_empty() {
            return plan(self, b, true);
        }
        let condition = b.constant(Kind::Unknown, crate::emit::any_has_long_loops(helpers));
        let [then, otherwise] =
            [false, true].map(|may_take_lanes| b.nested(|b| plan(self, b, may_take_lanes)));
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
        self.fuse_axes(b, &mut domain, &body);
        let placed = Self::place(b, domain, body, false, may_take_lanes);
        self.spread(b, placed, None, |planner, b, Placed { serial, lane, setup, body }| {
            let body = match lane {
                Some(axis) => b.nested(|b| planner.lane_loop(b, axis, body, Flow::Nothing)),
                None => planner.block(b, body),
            };
            nest(b, &serial, [setup, body].concat());
        });
        scoped(b, outer);
    }

    fn fuse_axes(&self, b: &mut Builder<'_>, domain: &mut Domain, body: &Block) {
        if let Domain::Whole { point, extents } = domain
            && let Some(memories) = elementwise_views(self.memories, *point, body)
        {
            *extents = b.define(Kind::Unknown, Expr::FuseAxes { extents: *extents, memories });
        }
    }

    pub fn reduce(&mut self, b: &mut Builder<'_>, reduce: Reduce) {
        let outcome = b.mutable(reduce.combiner.identity);
        self.around_helpers(b, &reduce.elements.body, |planner, b, may_take_lanes| {
            planner.reduce_into(b, outcome, reduce.clone(), may_take_lanes);
        });
        b.alias(reduce.result, outcome);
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
            self.fuse_axes(b, &mut domain, &elements.body);
        }
        let placed = Self::place(b, domain, elements.body, ordered, may_take_lanes);
        let (of_part, merged) = (b.fresh(Kind::Unknown), b.fresh(Kind::Unknown));
        let merge = (combiner.clone(), of_part, merged);
        self.spread(
            b,
            placed,
            Some(merge),
            |planner, b, Placed { serial, lane, mut setup, mut body }| {
                let total = b.mutable(combiner.identity);
                accumulate(b, &serial, &combiner, total, &mut |b, total| {
                    b.extend(mem::take(&mut setup));
                    let body = mem::take(&mut body);
                    let Some(axis) = lane else {
                        let body = planner.block(b, body);
                        b.extend(body);
                        return combine_into(b, &combiner, total, elements.value);
                    };
                    in_blocks(b, axis, LANE_BLOCK, &combiner, total, |b, axis, bounds, total| {
                        let result = b.fresh(Kind::Unknown);
                        let flow = flow_of(b, &combiner, elements.value, result, ordered);
                        planner.lane_loop(b, axis, [bounds, body].concat(), flow);
                        combine_into(b, &combiner, total, result);
                    });
                });
                b.alias(of_part, total);
            },
        );
        b.assign(outcome, merged);
        scoped(b, outer);
    }

    pub fn scan(&mut self, b: &mut Builder<'_>, mut scan: Scan) {
        scan.combiner.combine.body = serialise(b, scan.combiner.combine.body, Purpose::Speed);
        let blocks = vec![&scan.elements.body, &scan.body];
        let (lane, _) = Nest { axes: &[scan.axis], blocks, ordered: true }.best(b.variables);
        if lane.is_none() {
            return self.inside(|planner| {
                scan.elements.body = planner.block(b, scan.elements.body);
                scan.body = planner.block(b, scan.body);
                serial::scan(b, scan);
            });
        }
        let Scan { axis, elements, combiner, initial, total, body } = scan;
        let (rest, result) = (serialise_for_lanes(b, self.memories, body), b.fresh(Kind::Unknown));
        let flow = Flow::Prefix { combiner, value: elements.value, initial, total, rest, result };
        self.lane_loop(b, axis, elements.body, flow);
    }

    /// Gives `fill` each thread's share of the iterations, or all of them.
    fn spread(
        &mut self,
        b: &mut Builder<'_>,
        mut placed: Placed,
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
        b.push(Action::Spread(Box::new(Spread { cuts, work, ends_in_lanes, body, merge })));
    }

    fn lane_loop(&self, b: &mut Builder<'_>, axis: Axis, body: Block, flow: Flow) {
        let body = serialise_for_lanes(b, self.memories, body);
        let in_flight = self.in_flight(b, &axis, &body, &flow);
        b.push(Action::Lanes(Box::new(LaneLoop {
            axis,
            body,
            flow,
            in_flight,
            interior: Vec::new(),
        })));
    }

    /// The CPU overlaps short independent iterations by itself. It cannot overlap a chain that runs
    /// through a reduction or an inner loop, so those get more vectors, while registers last.
    fn in_flight(&self, b: &Builder<'_>, axis: &Axis, body: &Block, flow: &Flow) -> usize {
        let (mut size, mut has_chain, mut needs_one) =
            (0, matches!(flow, Flow::Fold { .. }), false);
        let is_passed =
            |memory: &crate::ir::MemoryId| self.memories[memory.0].origin == Origin::Passed;
        for_each_statement(body, &mut |statement| match &statement.action {
            Action::For { .. } | Action::Loop(_) => has_chain = true,
            // A caller's function is compiled for one width.
            Action::Let { value: Expr::Invoke { .. }, .. } => needs_one = true,
            Action::Let { value: Expr::Load { memory, .. }, .. } | Action::Store { memory, .. } => {
                needs_one |= is_passed(memory);
            }
            Action::Let { value: Expr::Repeat { len, .. }, .. } => {
                needs_one |= literal_len(len).is_none_or(|len| len > 8);
            }
            Action::Let { value: Expr::Call { .. }, .. } => size += 30,
            Action::Let { value: Expr::Op { op, .. }, .. } => {
                size += if op.is_costly() && !op.is("sqrt") { 30 } else { 1 }
            }
            _ => {}
        });
        let most = match literal_count(b.variables, axis) {
            _ if needs_one || matches!(flow, Flow::Prefix { .. }) => 1,
            Some(..32) => 1,
            Some(..64) => 2,
            _ => 4,
        };
        most.min(if size > 120 {
            1
        } else if has_chain && size < 30 {
            4
        } else {
            2
        })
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
    let combiner = combiner.clone();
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
