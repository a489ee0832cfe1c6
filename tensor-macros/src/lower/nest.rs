//! Applies the schedule of a `Par` or a `Reduce`.
//!
//! The iterations of a `par` are independent, so any of its axes may be innermost. An ordered
//! reduction keeps the order of its own.

use super::iterations::Loops;
use super::threads::Shape;
use super::{Lowerer, is_long, sweep};
use crate::ir::{Action, Block, Builder, Domain, Expr, Flow, Kind, Needs, Reduce, Var};
use crate::loops::accumulate::{combine_into, in_blocks};
use crate::loops::delay::delay_stores;
use crate::loops::hoist::hoist_loads;
use crate::loops::jam;
use crate::loops::serial::{Purpose, serialise};
use crate::loops::whole::{Rows, by_points, elementwise_views};
use crate::schedule::{Lanes, Nest, SHORT, Schedule};

/// The terms of a sum that the lanes add before they are brought together.
pub const LANE_BLOCK: usize = 1 << 14;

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
            Action::Par { domain, body, .. } if self.is_outermost => {
                let (domain, body) = by_points(b, self.memories, domain, body);
                (domain, body, false, None)
            }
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

    pub(super) fn apply(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        may_take_lanes: bool,
        keeps_order: bool,
    ) {
        let combiner = loops.fold.as_ref().map(|(combiner, _)| combiner);
        let own = combiner.filter(|it| it.built_in.is_none()).map(|it| &it.combine.body);
        let blocks = [&loops.body].into_iter().chain(own).collect();
        let nest = Nest { axes: &loops.axes, blocks, ordered: keeps_order, combiner };
        match self.schedule(b, &nest, may_take_lanes) {
            Schedule::Staged(staging) => {
                (loops.axes, loops.body) = staging.apply(b, self.memories, loops.axes, loops.body);
                self.apply(b, loops, total, false, false);
            }
            Schedule::Outer(outer) => self.outer(b, loops, total, outer),
            Schedule::Scalar { packed } => {
                b.note("SingleValues");
                self.unless_short(b, loops, total, SHORT, |it, b, loops| {
                    let needs = Needs { packed, ..Needs::default() };
                    it.share(b, loops, total, Shape::default(), |it, b, loops, total| {
                        it.scalar(b, loops, total, needs)
                    });
                })
            }
            Schedule::Lanes(lanes) => self.in_lanes(b, loops, total, lanes),
        }
    }

    fn scalar(&self, b: &mut Builder<'_>, mut loops: Loops, total: Option<Var>, needs: Needs) {
        let copy = (!needs.packed.is_empty()).then(|| loops.copy(b));
        if let (Some(&last), None) = (loops.axes.last(), total)
            && delay_stores(b, last, &mut loops.body)
        {
            loops.axes.pop();
        }
        let then = b.nested(|b| loops.serially(b, total, Purpose::Scalar));
        let then = hoist_loads(b, self.memories, then);
        let Some(copy) = copy else { return b.extend(then) };
        b.note("ConstantStrides");
        let otherwise = b.nested(|b| copy.serially(b, total, Purpose::Speed));
        b.versions(needs, then, otherwise);
    }

    fn in_lanes(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        lanes: Lanes,
    ) {
        let Lanes { axis, fewest, dense, jam, sweep } = lanes;
        jam.into_iter().for_each(|it| it.apply(b, &mut loops.axes, &mut loops.body, jam::in_order));
        // The groups of a jam read the same memory, so they come next to the lanes.
        let inner =
            [jam.map(|it| it.axis), Some(axis)].map(|it| it.map(|it| loops.axes[it].counter));
        loops.axes.sort_by_key(|axis| inner.iter().position(|it| *it == Some(axis.counter)));
        let (columns, is_outermost) = (loops.axes[loops.axes.len() - 1], self.is_outermost);
        let shape = match sweep {
            Some(sweep) => Shape {
                grain: sweep::grain(b, sweep, &loops.axes),
                ends_in_lanes: true,
                ..Shape::default()
            },
            None => Shape { dense: dense.clone(), ends_in_lanes: true, ..Shape::default() },
        };
        // The whole count decides, so that no result depends on how threads have cut it.
        let is_tested = !self.may_be_brief(&loops) && !self.is_swapped;
        let condition = match sweep {
            Some(sweep) if !self.is_swapped => Some(self.has_no_dense_columns(b, sweep)),
            _ => is_tested.then(|| is_long(b, columns, fewest)).flatten(),
        };
        let needs = Needs::lanes(condition, dense);
        let fill = |it: &mut Self, b: &mut Builder<'_>, mut loops: Loops, total| {
            let copy = (!it.is_swapped).then(|| loops.copy(b));
            let then = b.nested(|b| {
                let Some(sweep) = sweep else { return it.along_last_axis(b, loops, total) };
                let strip = loops.axes[loops.axes.len() - 1];
                loops.body = it.by_rows(b, [columns, strip], loops.body, sweep, is_outermost);
                loops.around(b, None, |b, _, body, _| b.extend(body));
            });
            let Some(copy) = copy else { return b.extend(then) };
            let otherwise = b.nested(|b| copy.serially(b, total, Purpose::Speed));
            b.versions(needs, then, otherwise);
        };
        self.unless_short(b, loops, total, fewest, |it, b, loops| {
            it.share(b, loops, total, shape, fill)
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
                    Flow::Fold { combiner: own, values: vec![value], results: vec![result] }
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
        if condition.is_none() {
            return long(self, b, loops);
        }
        let copy = loops.copy(b);
        let (then, otherwise) =
            (b.nested(|b| long(self, b, loops)), b.nested(|b| copy.briefly(b, total)));
        b.versions(Needs { condition, ..Needs::default() }, then, otherwise);
    }
}
