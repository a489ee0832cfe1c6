//! Applies the schedule of a loop that leaves the lanes to the loops inside it.

use std::mem;

use super::iterations::Loops;
use super::nest::LANE_BLOCK;
use super::threads::Shape;
use super::{Lowerer, is_long};
use crate::ir::{Axis, Block, Builder, Combiner, Flow, Grain, Kind, Needs, Op, Var};
use crate::loops::accumulate::{combine_into, in_blocks};
use crate::loops::divide;
use crate::loops::jam::Term;
use crate::loops::keep::{self, Repeated};
use crate::loops::relay::swap_axes;
use crate::loops::serial::Purpose;
use crate::schedule::{Lines, Outer};

/// Fewer columns than this leave most of a vector idle.
const FEWEST_COLUMNS: usize = 4;
/// Groups of rows pay from a whole vector of terms, and from this many where single rows need more.
const FEWEST_TERMS: [usize; 2] = [8, 13];
/// Few of a box's rows are then in a group that is not full.
const BOX_ROWS: usize = 64;

impl Lowerer<'_> {
    pub(super) fn outer(
        &mut self,
        b: &mut Builder<'_>,
        loops: Loops,
        total: Option<Var>,
        mut outer: Outer,
    ) {
        let swaps = mem::take(&mut outer.swaps);
        if swaps.is_empty() || !self.is_outermost || self.is_swapped {
            return self.by_groups(b, loops, total, outer);
        }
        b.note("SwappedAxes");
        let mut copy = loops.copy(b);
        let swapped = swaps.into_iter().map(|it| swap_axes(b, self.memories, &mut copy.body, it));
        let (have_gaps, views): (Vec<_>, Vec<_>) = swapped.unzip();
        let any_has_gaps = have_gaps.into_iter().reduce(|any, it| b.op(Op::Or, &[any, it]));
        let is_wide = is_long(b, loops.axes[loops.axes.len() - 1], FEWEST_COLUMNS);
        let condition =
            any_has_gaps.into_iter().chain(is_wide).reduce(|all, it| b.op(Op::And, &[all, it]));
        self.is_swapped = true;
        let then = b.nested(|b| self.apply(b, copy, total, true, false));
        self.is_swapped = false;
        let otherwise = b.nested(|b| self.by_groups(b, loops, total, outer));
        b.versions(Needs::lanes(condition, views), then, otherwise);
    }

    /// The whole counts decide, so that no sum depends on how threads have cut the rows.
    fn by_groups(&mut self, b: &mut Builder<'_>, loops: Loops, total: Option<Var>, outer: Outer) {
        let Some(jam) = outer.jam.filter(|_| self.is_outermost && !self.is_swapped) else {
            return self.in_phases(b, loops, total, outer);
        };
        let columns = outer.lines.iter().flat_map(|it| {
            it.axes.iter().map(|axis| (*axis, it.fewest.clamp(FEWEST_TERMS[0], FEWEST_TERMS[1])))
        });
        let tests = columns.chain([(loops.axes[jam.axis], divide::FEW + 1)]);
        let tests: Vec<_> = tests.filter_map(|(axis, fewest)| is_long(b, axis, fewest)).collect();
        let condition = tests.into_iter().reduce(|all, it| b.op(Op::And, &[all, it]));
        let (needs, copy) = (Needs::lanes(condition, outer.dense.clone()), loops.copy(b));
        let shape = Shape {
            grain: Grain { preferred_len: BOX_ROWS, inner_parts: None },
            ..Shape::default()
        };
        let then = b.nested(|b| {
            self.share(b, copy, None, shape, |it, b, mut loops, _| {
                jam.apply(
                    b,
                    &mut loops.axes,
                    &mut loops.body,
                    |b, axes, combiner, totals, term| {
                        it.fold_together(b, axes[0], combiner, totals, term)
                    },
                );
                loops.in_order(b, None);
            });
        });
        let otherwise = b.nested(|b| self.in_phases(b, loops, total, outer));
        b.versions(needs, then, otherwise);
    }

    fn fold_together(
        &self,
        b: &mut Builder<'_>,
        axis: Axis,
        combiner: &Combiner,
        totals: &[Var],
        term: Term<'_>,
    ) {
        // Each row has one vector in flight where it had four.
        in_blocks(
            b,
            axis,
            LANE_BLOCK / totals.len(),
            combiner,
            totals,
            |b, axis, bounds, totals| {
                let mut values = Vec::new();
                let body =
                    b.nested(|b| values.extend((0..totals.len()).map(|member| term(b, member))));
                let results: Vec<_> = totals.iter().map(|_| b.fresh(Kind::Unknown)).collect();
                let flow = Flow::Fold {
                    combiner: b.copy_combiner(combiner),
                    values,
                    results: results.clone(),
                };
                self.lane_loop(b, axis, [bounds, body].concat(), flow);
                totals
                    .iter()
                    .zip(results)
                    .for_each(|(total, it)| combine_into(b, combiner, *total, it));
            },
        );
    }

    fn in_phases(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        outer: Outer,
    ) {
        let Outer { keep, mut lines, dense, .. } = outer;
        let division = lines.as_mut().and_then(|it| it.division.take());
        let mut shape = Shape { dense, ..Shape::default() };
        let Some(division) = division.filter(|_| self.is_outermost) else {
            return self.share(b, loops, total, shape, |it, b, loops, total| {
                it.one_share(b, loops, total, (keep.clone(), lines), |_, body| body);
            });
        };
        let (axes, phases) =
            (loops.axes.clone(), division.decide(b, self.memories, &loops.axes, &loops.body));
        shape.parts = Some(phases.parts);
        b.repeat(phases.axis, |b| {
            let (parts, lens) = phases.begin(b);
            loops.axes.insert(0, parts);
            let divide =
                |b: &mut Builder<'_>, body| phases.apply(b, &axes, parts.counter, &lens, body);
            self.share(b, loops, None, shape, |it, b, loops, _| {
                it.one_share(b, loops, None, (keep, lines), divide)
            });
        });
    }

    /// `change` rewrites the version whose inner loops are not short.
    fn one_share(
        &mut self,
        b: &mut Builder<'_>,
        mut loops: Loops,
        total: Option<Var>,
        (keep, lines): (Option<Repeated>, Option<Lines>),
        change: impl FnOnce(&mut Builder<'_>, Block) -> Block,
    ) {
        if let Some(repeated) = keep {
            loops.body = keep::apply(b, self.memories, loops.body, repeated);
        }
        let short = lines.and_then(|Lines { axes, fewest, packed, .. }| {
            let are_long: Vec<_> =
                axes.into_iter().filter_map(|axis| is_long(b, axis, fewest)).collect();
            let any_is_long = are_long.into_iter().reduce(|any, it| b.op(Op::Or, &[any, it]))?;
            // Without lanes the other version is much the same.
            let needs =
                Needs { lanes: true, condition: Some(b.op(Op::Not, &[any_is_long])), packed };
            Some((needs, loops.copy(b)))
        });
        let outer = mem::replace(&mut self.has_short_version, short.is_some());
        let otherwise = b.nested(|b| {
            let body = change(b, loops.body);
            loops.body = self.block(b, body);
            loops.in_order(b, total);
        });
        self.has_short_version = outer;
        let Some((needs, copy)) = short else { return b.extend(otherwise) };
        let then = b.nested(|b| copy.serially(b, total, Purpose::Short));
        b.versions(needs, then, otherwise);
    }
}
