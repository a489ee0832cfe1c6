//! Runs reductions down the columns of a view a few rows at a time, across a wide strip.
//!
//! Left as written, each group of lanes would walk down all the rows alone, and touch a new page at
//! every step. The running results of a strip wait in scratch memory instead. Each block of rows has its
//! own, so threads can share the rows where there are too few columns, and get the same bits.
//!
//! That is legal for a built-in reduction, which may be regrouped, over the same rows in each column.
//! What precedes it is repeated with its checks, so it must write nothing. What follows it runs once.

use super::accumulate::{combine_into, leading_reduction, literal_count, part_of};
use super::lanes::{Planner, cut};
use super::work;
use crate::ir::{
    Action, Argument, Axis, Block, Builder, Combiner, Expr, Flow, Grain, Kind, Memory, MemoryId,
    Op, Origin, Point, Spread, Statement, Var, Write, accesses, any_statement,
};

/// Long runs of memory, whose results stay in the first-level cache.
const STRIP: usize = 2048;
/// The rows that are read together.
const TOGETHER: usize = 8;
/// The rows that add to one partial result. As in any sum, two levels keep the error small.
const BLOCK: usize = 1024;
/// The blocks whose partial results wait at one time.
const BATCH: usize = 64;
/// So few rows are streams that the hardware follows.
const FEW_ROWS: i128 = 32;

/// A row this short is near the next one already.
const NARROW: usize = 128;

#[derive(Clone, Copy)]
pub struct Sweep {
    /// Of the reduction. What precedes it has no effect, and so may be repeated.
    position: usize,
    rows: Axis,
    /// Before any thread takes a share, so that sums are grouped alike on any number of them.
    columns: Axis,
    is_outermost: bool,
    /// Whether another loop follows, which one thread would run if the others had only shared rows.
    is_followed: bool,
}

/// A reduction in `body` that goes down the columns which the lanes run along.
pub fn find(
    b: &mut Builder<'_>,
    memories: &[Memory],
    columns: Axis,
    body: &Block,
    is_outermost: bool,
) -> Option<Sweep> {
    let lane = columns.counter;
    let (position, reduce, &[axis]) = leading_reduction(b.variables, lane, body)? else {
        return None;
    };
    let goes_down = accesses(&reduce.elements.body).into_iter().any(|(memory, index, _)| {
        let in_columns =
            |(last, leading): (&Var, &[Var])| *last == lane && leading.contains(&axis.counter);
        memories[memory.0].origin == Origin::Argument
            && index.vars().split_last().is_some_and(in_columns)
    });
    let is_long = literal_count(b.variables, &axis).is_none_or(|count| count > FEW_ROWS);
    (goes_down && is_long).then(|| {
        let [start, end] = [axis.start, axis.end].map(|var| match b.variables[var].literal {
            Some(literal) => b.index(usize::try_from(literal).unwrap_or(0)),
            None => var,
        });
        let is_followed = has_loops(&body[position + 1..]);
        Sweep { position, rows: Axis { start, end, ..axis }, columns, is_outermost, is_followed }
    })
}

fn has_loops(block: &[Statement]) -> bool {
    any_statement(block, |action| match action {
        Action::Let { value: Expr::Call { arguments, .. }, .. } => {
            arguments.iter().any(|it| matches!(it, Argument::View { .. }))
        }
        Action::For { .. } | Action::Loop(_) | Action::Par { .. } => true,
        Action::Reduce(_) | Action::Scan(_) => true,
        _ => false,
    })
}

impl Sweep {
    /// `outer` are the loop's other axes, on which the number of rows may depend.
    pub fn grain(self, b: &mut Builder<'_>, outer: &[Axis]) -> Grain {
        let is_known = |var| outer.iter().all(|axis| axis.counter != var);
        let inner_parts = (is_known(self.rows.start) && is_known(self.rows.end)).then(|| {
            let len = b.index(BLOCK);
            let parts = parts_of(b, self.rows, len).end;
            // Two parts win only over columns that could not be shared at all.
            let most = if self.is_followed { b.index(2) } else { parts };
            b.op(Op::Min, &[parts, most])
        });
        Grain { preferred_len: STRIP, inner_parts }
    }
}

/// The loops that run `body` along `lane`. Their scratch memory is declared at once.
pub fn by_rows(
    planner: &mut Planner<'_>,
    b: &mut Builder<'_>,
    lane: Axis,
    mut body: Block,
    Sweep { position, rows, columns, is_outermost, .. }: Sweep,
) -> Block {
    b.note("SweptRows");
    let after = body.split_off(position + 1);
    let Some(Action::Reduce(reduce)) = body.pop().map(|it| it.action) else {
        unreachable!("`find` found it")
    };
    let (before, combiner) = (with_shared_types(b, body), &reduce.combiner);
    let [widest, narrow, few, block_len, batch_len] =
        [STRIP, NARROW, TOGETHER, BLOCK, BATCH * BLOCK].map(|it| b.index(it));
    let (together, count) = (b.mutable(few), b.count(columns.start, columns.end));
    let is_narrow = b.op(Op::Le, &[count, narrow]);
    b.when(is_narrow, |b| b.assign(together, block_len));
    let (together, width) = (b.read(together), b.op(Op::Min, &[count, widest]));
    let has_columns = b.op(Op::Lt, &[lane.start, lane.end]);
    let room = b.index(BATCH * STRIP);
    let [partials, totals] = [room, widest].map(|len| b.scratch(planner.memories, "results", len));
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
                let shared =
                    is_outermost.then(|| work_of(b, [&before, &reduce.elements.body], rows, strip));
                for_each_block(b, blocks, shared, |b| {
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
                        planner.lane_loop(b, strip, iteration, Flow::Nothing);
                    });
                });
                let iteration = b.nested(|b| {
                    b.extend(before);
                    let (total, blocks) = (b.mutable(combiner.identity), b.axis_below(blocks.end));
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
                planner.lane_loop(b, strip, iteration, Flow::Nothing);
            });
        });
    });
    b.nested(|b| b.push(Action::If { condition: has_columns, then, otherwise: Block::new() }))
}

/// rustc then infers the same types in each copy of `block`, also in one that uses none of its values.
fn with_shared_types(b: &mut Builder<'_>, block: Block) -> Block {
    let mut tied = Block::new();
    for statement in block {
        let tie = match statement.action {
            Action::Witness(witness) => {
                b.push(Action::Witness(witness));
                continue;
            }
            Action::Let { var, .. } if !b.variables[var].kind.is_index() => {
                let witness = b.fresh(Kind::Unknown);
                b.push(Action::Witness(witness));
                b.nested(|b| b.push(Action::SameType { witness, var }))
            }
            _ => Block::new(),
        };
        tied.extend([statement].into_iter().chain(tie));
    }
    tied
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

/// Threads share the loop if it is given the work of an iteration.
fn for_each_block(
    b: &mut Builder<'_>,
    mut blocks: Axis,
    work: Option<Var>,
    fill: impl FnOnce(&mut Builder<'_>),
) {
    let Some(work) = work else { return b.repeat(blocks, fill) };
    let cuts = vec![cut(b, &mut blocks)];
    let (body, grain) = (b.nested(|b| b.repeat(blocks, fill)), Grain::default());
    let spread = Spread { cuts, work, ends_in_lanes: false, grain, body, merge: None };
    b.push(Action::Spread(Box::new(spread)));
}

/// Whether a part is not the first, and whether it is the last.
#[derive(Clone, Copy)]
struct Place {
    is_later: Var,
    is_last: Var,
}

/// The runs of `len` iterations. An empty axis has one, which is empty.
fn parts_of(b: &mut Builder<'_>, axis: Axis, len: Var) -> Axis {
    let (count, one) = (b.count(axis.start, axis.end), b.index(1));
    let parts = b.exact(Op::DivCeil, &[count, len]);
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
    let stored = b.define(Kind::Unknown, Expr::Load { memory, index: at.clone() });
    combine_into(b, combiner, total, stored);
}

fn store(b: &mut Builder<'_>, memory: MemoryId, index: Point, total: Var) {
    let value = b.read(total);
    b.push(Action::Store { memory, index, value, how: Write::Plain, old: None });
}
