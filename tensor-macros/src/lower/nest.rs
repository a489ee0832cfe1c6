//! Applies the schedule of a `Par` or a `Reduce`.
//!
//! The iterations of a `par` are independent, so any of its axes may be innermost. An ordered
//! reduction keeps the order of its own.

use std::mem;

use super::threads::Sharing;
use super::{Lowerer, sweep, work};
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Expr, Flow, Grain, Kind, MemoryId, Op, Reduce,
    Relaid, Renaming, Var, Versions, Write, accesses, assigned_variables, written_memories,
};
use crate::loops::accumulate::{accumulate, combine_into, in_blocks};
use crate::loops::hoist::hoist_loads;
use crate::loops::keep::{self, Repeated};
use crate::loops::relay;
use crate::loops::serial::{Purpose, nest, serialise, unless_empty};
use crate::loops::whole::{Rows, elementwise_views};
use crate::schedule::{Lanes, Lines, Nest, Outer, Schedule, cost};

/// The terms of a sum that the lanes add before they are brought together.
const LANE_BLOCK: usize = 1 << 14;
/// Enough iterations to dwarf the merging of a private copy of what they add to.
const PRIVATE_LEN: usize = 1 << 22;
/// An inner loop this short is not worth blocks, or a cut between threads.
const SHORT: usize = 16;

/// Fewer columns than this leave most of a vector idle.
const FEWEST_COLUMNS: usize = 4;

/// The iterations of a construct, over axes that are written out.
#[derive(Clone)]
struct Loops {
    axes: Vec<Axis>,
    /// Runs inside all but the last axis.
    setup: Block,
    body: Block,
    ordered: bool,
    /// What a reduction combines, and the value of each iteration.
    fold: Option<(Combiner, Var)>,
    /// The views of generic rank that have the loop's shape, and that only its point reaches.
    fused: Vec<MemoryId>,
}

/// What threads must know of a loop, beyond its axes and its body.
#[derive(Default)]
struct Shape {
    /// The views that lanes want dense.
    dense: Vec<MemoryId>,
    ends_in_lanes: bool,
    grain: Grain,
    /// How many iterations share the work that the body shows.
    parts: Option<Var>,
}

impl Loops {
    fn copy(&self, b: &mut Builder<'_>) -> Self {
        let names = &mut Renaming::default();
        let axes = self
            .axes
            .iter()
            .map(|it| Axis { counter: names.fresh(b.variables, it.counter), ..*it });
        let (axes, setup) = (axes.collect(), b.copy(&self.setup, names));
        let body = b.copy(&self.body, names);
        let fold = self.fold.clone().map(|(combiner, value)| (combiner, names.of(value)));
        Self { axes, setup, body, fold, ordered: self.ordered, fused: self.fused.clone() }
    }

    /// Writes the loops round the last axis, and leaves that one to `inner`, with the total to add to.
    fn around(
        self,
        b: &mut Builder<'_>,
        total: Option<Var>,
        inner: impl FnOnce(&mut Builder<'_>, Option<Axis>, Block, Option<Var>),
    ) {
        let Self { axes, setup, body, fold, .. } = self;
        let outer = &axes[..axes.len().saturating_sub(1)];
        let mut rest = Some(|b: &mut Builder<'_>, total| {
            b.extend(setup);
            inner(b, axes.last().copied(), body, total);
        });
        let mut step = |b: &mut Builder<'_>, totals: &[Var]| {
            rest.take().expect("it runs once")(b, totals.first().copied())
        };
        unless_empty(b, &axes, |b| match fold.zip(total) {
            Some(((combiner, _), total)) => accumulate(b, outer, &combiner, &[total], &mut step),
            None => {
                let body = b.nested(|b| step(b, &[]));
                nest(b, outer, body);
            }
        });
    }

    /// Runs them one at a time. Its body must have been lowered.
    fn in_order(self, b: &mut Builder<'_>, total: Option<Var>) {
        let fold = self.fold.clone();
        self.around(b, total, |b, last, mut body, total| match fold.zip(total) {
            Some(((combiner, value), total)) => {
                accumulate(b, last.as_slice(), &combiner, &[total], &mut |b, totals| {
                    b.extend(mem::take(&mut body));
                    combine_into(b, &combiner, totals[0], value);
                })
            }
            None => nest(b, last.as_slice(), body),
        });
    }

    fn serially(mut self, b: &mut Builder<'_>, total: Option<Var>, purpose: Purpose) {
        self.body = serialise(b, self.body, purpose);
        self.in_order(b, total);
    }

    /// For a sole axis that is too short for a sum to drift.
    fn briefly(self, b: &mut Builder<'_>, total: Option<Var>) {
        let body = serialise(b, self.body, Purpose::Speed);
        b.repeat(self.axes[0], |b| {
            b.extend(body);
            if let Some(((combiner, value), total)) = self.fold.zip(total) {
                combine_into(b, &combiner, total, value);
            }
        });
    }
}

impl Lowerer<'_> {
    /// A reduction leaves its result in `total`, which holds its identity.
    pub(super) fn nest(
        &mut self,
        b: &mut Builder<'_>,
        construct: Action,
        total: Option<Var>,
        may_take_lanes: bool,
    ) {
        let (domain, body, ordered, fold) = match construct {
            Action::Par { domain, body, .. } => (domain, body, false, None),
            Action::Reduce(it) => {
                let Reduce { domain, elements, mut combiner, ordered, .. } = *it;
                combiner.combine.body = serialise(b, combiner.combine.body, Purpose::Speed);
                (domain, elements.body, ordered, Some((combiner, elements.value)))
            }
            _ => unreachable!("it is a `Par` or a `Reduce`"),
        };
        let mut loops =
            Loops { axes: Vec::new(), setup: Block::new(), body, ordered, fold, fused: Vec::new() };
        let (point, extents) = match domain {
            Domain::Axes(axes) => {
                return self.apply(b, Loops { axes, ..loops }, total, may_take_lanes, ordered);
            }
            Domain::Whole { point, extents } => (point, extents),
        };
        let (mut blocks, mut results) = (vec![&loops.body], Vec::new());
        if let Some((combiner, value)) = &loops.fold {
            blocks.push(&combiner.combine.body);
            results.push(*value);
        }
        let fused = elementwise_views(self.memories, point, &blocks, &results).filter(|_| !ordered);
        loops.fused = fused.clone().unwrap_or_default();
        // `FuseAxes` reaches to the end of its block.
        let body = b.nested(|b| {
            let extents = fused.map_or(extents, |memories| {
                b.define(Kind::Unknown, Expr::FuseAxes { extents, memories })
            });
            let Rows { axes, each_row, each_point } = Rows::new(b, point, extents);
            loops.body.splice(0..0, each_point);
            self.apply(
                b,
                Loops { axes: axes.into(), setup: each_row, ..loops },
                total,
                may_take_lanes,
                true,
            );
        });
        let label = b.variables.label();
        b.push(Action::Labelled { label, body });
    }

    fn apply(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        may_take_lanes: bool,
        keeps_order: bool,
    ) {
        let combiner = loops.fold.as_ref().map(|(combiner, _)| combiner);
        let nest =
            Nest { axes: &loops.axes, blocks: vec![&loops.body], ordered: keeps_order, combiner };
        match self.schedule(b, &nest, may_take_lanes) {
            Schedule::Staged(staging) => {
                (loops.axes, loops.body) = staging.apply(b, self.memories, loops.axes, loops.body);
                self.apply(b, loops, total, false, false);
            }
            Schedule::Outer(mut outer) => {
                let swaps = mem::take(&mut outer.swaps);
                if swaps.is_empty() || !self.is_outermost {
                    return self.outer(b, loops, total, outer);
                }
                b.note("SwappedAxes");
                let mut copy = loops.copy(b);
                let mut tests: Vec<_> = swaps
                    .into_iter()
                    .map(|it| relay::swap_axes(b, self.memories, &mut copy.body, it))
                    .collect();
                tests.extend(is_long(b, loops.axes[loops.axes.len() - 1], FEWEST_COLUMNS));
                let condition = tests.into_iter().reduce(|all, it| b.op(Op::And, &[all, it]));
                let then = b.nested(|b| self.apply(b, copy, total, true, false));
                let otherwise = b.nested(|b| self.outer(b, loops, total, outer));
                b.push(Action::Versions(Box::new(Versions {
                    needs_lanes: true,
                    condition,
                    packed: Vec::new(),
                    then,
                    otherwise,
                })));
            }
            Schedule::Scalar { packed } => {
                self.unless_short(b, loops, total, SHORT, |it, b, loops| {
                    it.share(b, loops, total, Shape::default(), |it, b, loops, total| {
                        it.scalar(b, loops, total, packed)
                    });
                })
            }
            Schedule::Lanes(lanes) => self.in_lanes(b, loops, total, lanes),
        }
    }

    fn outer(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        Outer { keep, mut lines, dense, .. }: Outer,
    ) {
        let division =
            lines.as_mut().and_then(|it| it.division.take()).filter(|_| self.is_outermost);
        let Some(division) = division else {
            return self.share(
                b,
                loops,
                total,
                Shape { dense, ..Shape::default() },
                |it, b, loops, total| {
                    it.iterations(b, loops, total, keep, lines, |_, body| body);
                },
            );
        };
        let (outer, phases) =
            (loops.axes.clone(), division.decide(b, self.memories, &loops.axes, &loops.body));
        b.repeat(phases.axis, |b| {
            let (parts, lens) = phases.begin(b);
            loops.axes.insert(0, parts);
            self.share(
                b,
                loops,
                None,
                Shape { dense, parts: Some(phases.parts), ..Shape::default() },
                |it, b, loops, _| {
                    it.iterations(b, loops, None, keep, lines, |b, body| {
                        phases.apply(b, &outer, parts.counter, &lens, body)
                    });
                },
            );
        });
    }

    /// One thread's share of an outer loop. `change` rewrites the version whose inner loops are not short.
    fn iterations(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        keep: Option<Repeated>,
        lines: Option<Lines>,
        change: impl FnOnce(&mut Builder<'_>, Block) -> Block,
    ) {
        if let Some(repeated) = keep {
            loops.body = keep::apply(b, self.memories, loops.body, repeated);
        }
        let short = lines.and_then(|Lines { axes, fewest, packed, .. }| {
            let are_long: Vec<_> =
                axes.into_iter().filter_map(|axis| is_long(b, axis, fewest)).collect();
            let any_is_long = are_long.into_iter().reduce(|any, it| b.op(Op::Or, &[any, it]))?;
            Some((Some(b.op(Op::Not, &[any_is_long])), packed, loops.copy(b)))
        });
        let outer = mem::replace(&mut self.has_short_version, short.is_some());
        let otherwise = b.nested(|b| {
            let body = change(b, loops.body);
            loops.body = self.block(b, body);
            loops.in_order(b, total);
        });
        self.has_short_version = outer;
        let Some((condition, packed, copy)) = short else { return b.extend(otherwise) };
        let then = b.nested(|b| copy.serially(b, total, Purpose::Short));
        b.push(Action::Versions(Box::new(Versions {
            needs_lanes: false,
            condition,
            packed,
            then,
            otherwise,
        })));
    }

    fn scalar(
        &self,
        b: &mut Builder<'_>,
        loops: Loops,
        total: Option<Var>,
        packed: Vec<(MemoryId, Vec<Var>)>,
    ) {
        let copy = (!packed.is_empty()).then(|| loops.copy(b));
        let then = b.nested(|b| loops.serially(b, total, Purpose::Scalar));
        let then = hoist_loads(b, self.memories, then);
        let Some(copy) = copy else { return b.extend(then) };
        b.note("ConstantStrides");
        let otherwise = b.nested(|b| copy.serially(b, total, Purpose::Speed));
        b.push(Action::Versions(Box::new(Versions {
            needs_lanes: false,
            condition: None,
            packed,
            then,
            otherwise,
        })));
    }

    fn in_lanes(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        lanes: Lanes,
    ) {
        let Lanes { axis, fewest, dense, jam, sweep } = lanes;
        if let Some(jam) = jam {
            jam.apply(b, &mut loops.axes, &mut loops.body);
        }
        loops.axes[axis..].rotate_left(1);
        let (columns, is_outermost) = (loops.axes[loops.axes.len() - 1], self.is_outermost);
        let grain = sweep.map_or(Grain::default(), |it| sweep::grain(b, it, &loops.axes));
        // The whole count decides, so that no result depends on how threads have cut it.
        let is_tested = !self.may_be_brief(&loops);
        let condition = is_tested.then(|| is_long(b, columns, fewest)).flatten();
        self.unless_short(b, loops, total, fewest, |it, b, loops| {
            it.share(
                b,
                loops,
                total,
                Shape {
                    dense: dense.iter().copied().filter(|_| sweep.is_none()).collect(),
                    ends_in_lanes: true,
                    grain,
                    parts: None,
                },
                |it, b, loops, total| {
                    let copy = loops.copy(b);
                    let then = b.nested(|b| match sweep {
                        Some(sweep) => {
                            let mut loops = loops;
                            let strip = loops.axes[loops.axes.len() - 1];
                            loops.body =
                                it.by_rows(b, [columns, strip], loops.body, sweep, is_outermost);
                            loops.around(b, None, |b, _, body, _| b.extend(body));
                        }
                        None => it.along_last_axis(b, loops, total),
                    });
                    let otherwise = b.nested(|b| copy.serially(b, total, Purpose::Speed));
                    let packed = dense.into_iter().map(|view| (view, Vec::new())).collect();
                    b.push(Action::Versions(Box::new(Versions {
                        needs_lanes: true,
                        condition,
                        packed,
                        then,
                        otherwise,
                    })));
                },
            );
        });
    }

    fn along_last_axis(&self, b: &mut Builder<'_>, loops: Loops, total: Option<Var>) {
        let (fold, ordered) = (loops.fold.clone(), loops.ordered);
        loops.around(b, total, |b, axis, body, total| {
            let axis = axis.expect("one goes to lanes");
            let Some(((combiner, value), total)) = fold.zip(total) else {
                return self.lane_loop(b, axis, body, Flow::Nothing);
            };
            in_blocks(b, axis, LANE_BLOCK, &combiner, &[total], |b, axis, bounds, totals| {
                let (result, own) = (b.fresh(Kind::Unknown), b.copy_combiner(&combiner));
                // An ordered reduction is the last prefix of a scan.
                let flow = if ordered {
                    let (initial, total) = (combiner.identity, b.fresh(Kind::Unknown));
                    Flow::Prefix {
                        combiner: own,
                        value,
                        initial,
                        total,
                        rest: Block::new(),
                        result,
                    }
                } else {
                    Flow::Fold { combiner: own, value, result }
                };
                self.lane_loop(b, axis, [bounds, body].concat(), flow);
                combine_into(b, &combiner, totals[0], result);
            });
        });
    }

    fn may_be_brief(&self, loops: &Loops) -> bool {
        !self.is_outermost && !self.has_short_version && loops.axes.len() == 1
    }

    /// An inner loop with one axis may be entered very often, so a short one skips all that `long` sets up.
    fn unless_short(
        &mut self,
        b: &mut Builder<'_>,
        loops: Loops,
        total: Option<Var>,
        fewest: usize,
        long: impl FnOnce(&mut Self, &mut Builder<'_>, Loops),
    ) {
        let condition =
            self.may_be_brief(&loops).then(|| is_long(b, loops.axes[0], fewest)).flatten();
        let Some(condition) = condition else { return long(self, b, loops) };
        let copy = loops.copy(b);
        let (then, otherwise) =
            (b.nested(|b| long(self, b, loops)), b.nested(|b| copy.briefly(b, total)));
        let versions = Versions {
            needs_lanes: false,
            condition: Some(condition),
            packed: Vec::new(),
            then,
            otherwise,
        };
        b.push(Action::Versions(Box::new(versions)));
    }

    /// Gives `fill` each thread's share of the iterations, or all of them, and the total to add to.
    fn share(
        &mut self,
        b: &mut Builder<'_>,
        loops: Loops,
        total: Option<Var>,
        Shape { dense, ends_in_lanes, mut grain, parts }: Shape,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Loops, Option<Var>),
    ) {
        // A local array is on one thread's stack.
        if !self.is_outermost
            || loops.axes.is_empty()
            || !assigned_variables(&loops.body).is_empty()
        {
            return self.inside(|it| fill(it, b, loops, total));
        }
        let counters: Vec<_> = loops.axes.iter().map(|axis| axis.counter).collect();
        let mut work = work::estimate(b, &counters, &[&loops.body], ends_in_lanes);
        parts.into_iter().for_each(|parts| work = b.exact(Op::Div, &[work, parts]));
        // A cut would hide the length of a short axis from LLVM.
        let is_short =
            |axis: &Axis| axis.literal_count(b.variables).is_some_and(|it| it <= SHORT as i128);
        let cuts = loops
            .axes
            .iter()
            .rposition(|axis| !is_short(axis))
            .map_or(loops.axes.len(), |last| last + 1);
        let (cut, whole) = (loops.axes[..cuts].to_vec(), loops.axes[cuts..].to_vec());
        for axis in &whole {
            let count = b.count(axis.start, axis.end);
            work = b.op(Op::SaturatingMul, &[work, count]);
        }
        let ends_in_lanes = ends_in_lanes && whole.is_empty();
        if loops.fold.is_none()
            && accesses(&loops.body).iter().any(|(.., how)| *how == Some(Write::Add))
        {
            grain.preferred_len = grain.preferred_len.max(PRIVATE_LEN);
        }
        let relaid = dense
            .into_iter()
            .filter(|_| loops.fold.is_none() && whole.is_empty())
            .filter_map(|view| {
                let is_written = written_memories(&loops.body).contains(&view);
                let is_plain = accesses(&loops.body)
                    .iter()
                    .all(|(.., how)| matches!(how, None | Some(Write::Plain)));
                let fused = (loops.fused.contains(&view) && ends_in_lanes).then_some(Relaid {
                    view,
                    cuts: None,
                    is_written,
                });
                fused
                    .or_else(|| {
                        relay::in_blocks(self.memories, &loops.body, view, &counters, ends_in_lanes)
                            .filter(|_| loops.setup.is_empty())
                    })
                    .filter(|_| is_plain)
            });
        let (relaid, is_heavy) = (relaid.collect(), cost::is_heavy(&loops.body));
        let [of_part, merged] = [(); 2].map(|()| b.fresh(Kind::Unknown));
        let merge =
            loops.fold.as_ref().map(|(combiner, _)| (b.copy_combiner(combiner), of_part, merged));
        self.spread(
            b,
            cut,
            Sharing { work, ends_in_lanes, grain, relaid, is_heavy, merge },
            |it, b, part| {
                let axes = [part, whole].concat();
                let own = loops.fold.as_ref().map(|(combiner, _)| b.mutable(combiner.identity));
                it.inside(|it| fill(it, b, Loops { axes, ..loops }, own));
                own.into_iter().for_each(|own| b.alias(of_part, own));
            },
        );
        total.into_iter().for_each(|total| b.assign(total, merged));
    }
}

/// Whether `axis` has `fewest` iterations, unless that is no question.
pub fn is_long(b: &mut Builder<'_>, axis: Axis, fewest: usize) -> Option<Var> {
    (fewest > 1 && axis.literal_count(b.variables).is_none()).then(|| {
        b.note("ShortLoops");
        let operands = [b.count(axis.start, axis.end), b.index(fewest)];
        b.op(Op::Ge, &operands)
    })
}
