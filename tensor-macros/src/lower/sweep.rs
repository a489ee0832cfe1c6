//! Runs reductions down the columns of a view a few rows at a time, across a wide strip.
//!
//! Left as written, each group of lanes would walk down all the rows alone, and touch a new page at
//! every step. The running results of a strip wait in scratch memory instead. Each block of rows has its
//! own, so threads can share the rows where there are too few columns, and get the same bits.
//!
//! That is legal for a leading reduction. What precedes it is repeated, and what follows it runs once.

use super::{Lowerer, work};
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Expr, Flow, Grain, Kind, MemoryId, Op, Point, Var,
};
use crate::loops::accumulate::combine_into;
use crate::loops::leading::around;
use crate::loops::relay::swap_axes;
use crate::loops::slice::with_shared_types;
use crate::loops::split::{self, part_of};
use crate::schedule::Sweep;

/// Long runs of memory, whose results stay in the first-level cache.
const STRIP: usize = 2048;
/// The rows that are read together.
const TOGETHER: usize = 8;
/// The rows that add to one partial result. As in any sum, two levels keep the error small.
const BLOCK: usize = 1024;
/// The blocks whose partial results wait at one time.
const BATCH: usize = 64;
/// A row this short is near the next one already.
const NARROW: usize = 128;

/// `axes` are those of the loop, on which the number of rows may depend.
pub fn grain(b: &mut Builder<'_>, Sweep { rows, is_followed, .. }: Sweep, axes: &[Axis]) -> Grain {
    let is_known = |var| axes.iter().all(|axis| axis.counter != var);
    let inner_parts = (is_known(rows.start) && is_known(rows.end)).then(|| {
        let len = b.index(BLOCK);
        let parts = parts_of(b, rows, len).end;
        // Two parts win only over columns that could not be shared at all.
        let most = if is_followed { b.index(2) } else { parts };
        b.op(Op::Min, &[parts, most])
    });
    Grain { preferred_len: STRIP, inner_parts }
}

impl Lowerer<'_> {
    /// A dense column is quicker to walk down alone.
    pub(super) fn has_no_dense_columns(&mut self, b: &mut Builder<'_>, sweep: Sweep) -> Var {
        let (in_rows, swapped) = swap_axes(b, self.memories, &mut Block::new(), sweep.down);
        let (in_columns, _) =
            swap_axes(b, self.memories, &mut Block::new(), (swapped, sweep.down.1));
        let has_dense_rows = b.op(Op::Not, &[in_rows]);
        b.op(Op::Or, &[has_dense_rows, in_columns])
    }

    /// The loops that run `body` along `lane`, which is one thread's share of `columns`. Those alone
    /// decide how sums are grouped. The scratch memory is declared at once.
    pub(super) fn by_rows(
        &mut self,
        b: &mut Builder<'_>,
        [columns, lane]: [Axis; 2],
        body: Block,
        Sweep { position, rows, .. }: Sweep,
        is_outermost: bool,
    ) -> Block {
        b.note("SweptRows");
        let (before, reduce, after) = around(body, position);
        let (before, combiner) = (with_shared_types(b, before), &reduce.combiner);
        let [widest, narrow, few, block_len, batch_len] =
            [STRIP, NARROW, TOGETHER, BLOCK, BATCH * BLOCK].map(|it| b.index(it));
        let count = b.count(columns.start, columns.end);
        let is_narrow = b.op(Op::Le, &[count, narrow]);
        let together = b.choose(is_narrow, [block_len, few]);
        let width = b.op(Op::Min, &[count, widest]);
        let has_columns = b.op(Op::Lt, &[lane.start, lane.end]);
        let room = b.index(BATCH * STRIP);
        let [partials, totals] = [room, widest].map(|len| b.scratch(self.memories, "results", len));
        let then = b.nested(|b| {
            each_part(b, lane, widest, |b, strip, in_strip, _| {
                let before = [in_strip, before].concat();
                let slot = |b: &mut Builder<'_>, block: Var| {
                    let (skipped, column) = (
                        b.exact(Op::Mul, &[block, width]),
                        b.exact(Op::Sub, &[lane.counter, strip.start]),
                    );
                    Point::Axes(vec![b.exact(Op::Add, &[skipped, column])])
                };
                each_part(b, rows, batch_len, |b, batch, in_rows, outer| {
                    let blocks = parts_of(b, batch, block_len);
                    let shared = is_outermost
                        .then(|| work_of(b, [&before, &reduce.elements.body], rows, strip));
                    self.for_each_block(b, blocks, shared, |it, b| {
                        let (block, _) = part_of(b, batch, blocks.counter, block_len);
                        each_part(b, block, together, |b, part, _, inner| {
                            let iteration = b.nested(|b| {
                                b.extend(before.clone());
                                let result = b.mutable(combiner.identity);
                                b.repeat(part, |b| {
                                    b.extend([in_rows, reduce.elements.body.clone()].concat());
                                    combine_into(b, combiner, result, reduce.elements.value);
                                });
                                let at = slot(b, blocks.counter);
                                b.when(inner.is_later, |b| {
                                    add_stored(b, combiner, result, partials, &at)
                                });
                                store(b, partials, at, result);
                            });
                            let (strip, iteration) = b.copy_loop(strip, &iteration);
                            it.lane_loop(b, strip, iteration, Flow::Nothing);
                        });
                    });
                    let iteration = b.nested(|b| {
                        b.extend(before);
                        let (total, blocks) =
                            (b.mutable(combiner.identity), b.axis_below(blocks.end));
                        let own = slot(b, blocks.start);
                        b.when(outer.is_later, |b| add_stored(b, combiner, total, totals, &own));
                        b.repeat(blocks, |b| {
                            let at = slot(b, blocks.counter);
                            add_stored(b, combiner, total, partials, &at);
                        });
                        let then = b.nested(|b| {
                            b.alias(reduce.result, total);
                            b.extend(after);
                        });
                        let otherwise = b.nested(|b| store(b, totals, own, total));
                        b.push(Action::If { condition: outer.is_last, then, otherwise });
                    });
                    self.lane_loop(b, strip, iteration, Flow::Nothing);
                });
            });
        });
        b.nested(|b| b.push(Action::If { condition: has_columns, then, otherwise: Block::new() }))
    }

    /// Threads share the loop if it is given the work of an iteration.
    fn for_each_block(
        &mut self,
        b: &mut Builder<'_>,
        blocks: Axis,
        work: Option<Var>,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>),
    ) {
        match work {
            Some(work) => self.share_each(b, blocks, work, fill),
            None => b.repeat(blocks, |b| fill(self, b)),
        }
    }
}

/// That of one block of rows, in which a few columns cost as much as a whole vector.
fn work_of(b: &mut Builder<'_>, element: [&Block; 2], rows: Axis, strip: Axis) -> Var {
    let (each, len) =
        (work::estimate(b, &[rows.counter, strip.counter], &element, true), b.index(BLOCK));
    let (column, columns) =
        (b.op(Op::SaturatingMul, &[each, len]), b.count(strip.start, strip.end));
    let vector = b.index(16);
    let lanes = b.op(Op::Max, &[columns, vector]);
    b.op(Op::SaturatingMul, &[column, lanes])
}

/// Whether a part is not the first, and whether it is the last.
#[derive(Clone, Copy)]
struct Place {
    is_later: Var,
    is_last: Var,
}

/// The runs of `len` iterations. An empty axis has one, which is empty.
fn parts_of(b: &mut Builder<'_>, axis: Axis, len: Var) -> Axis {
    let (parts, one) = (split::parts_of(b, axis, len).end, b.index(1));
    let parts = b.op(Op::Max, &[parts, one]);
    b.axis_below(parts)
}

fn each_part(
    b: &mut Builder<'_>,
    axis: Axis,
    len: Var,
    fill: impl FnOnce(&mut Builder<'_>, Axis, Block, Place),
) {
    let (parts, one) = (parts_of(b, axis, len), b.index(1));
    b.repeat(parts, |b| {
        let (part, bounds) = part_of(b, axis, parts.counter, len);
        let place = Place {
            is_later: b.op(Op::Ge, &[parts.counter, one]),
            is_last: b.op(Op::Ge, &[part.end, axis.end]),
        };
        fill(b, part, bounds, place);
    });
}

fn add_stored(b: &mut Builder<'_>, combiner: &Combiner, total: Var, memory: MemoryId, at: &Point) {
    let stored = b.define(Kind::Unknown, Expr::load(memory, at.clone()));
    combine_into(b, combiner, total, stored);
}

fn store(b: &mut Builder<'_>, memory: MemoryId, index: Point, total: Var) {
    let value = b.read(total);
    b.push(Action::store(memory, index, value));
}
