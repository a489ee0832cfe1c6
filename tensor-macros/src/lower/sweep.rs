//! Runs reductions down the columns of a view a few rows at a time, across a wide strip.
//!
//! Left as written, each group of lanes would walk down all the rows alone, and touch a new page at
//! every step. The running results of a strip wait in scratch memory instead.

use super::accumulate::{combine_into, leading_reduction, literal_count, part_of};
use super::lanes::Planner;
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Expr, Flow, Kind, Memory, MemoryId, Origin,
    Point, Var, Write, accesses,
};

/// Long runs of memory, whose results stay in the first-level cache.
pub const STRIP: usize = 2048;
/// The rows that are read together, and those that add to one partial result. As in any sum, two
/// levels keep the error small.
const BLOCKS: [usize; 2] = [8, 1024];
/// So few rows are streams that the hardware follows.
const FEW_ROWS: i128 = 32;

/// A row this short is near the next one already.
const NARROW: usize = 128;

#[derive(Clone, Copy)]
pub struct Sweep {
    /// Of the reduction. What precedes it has no effect, and so may be repeated.
    position: usize,
    /// Before any thread takes a share, so that sums are grouped alike on any number of them.
    columns: Axis,
}

/// A reduction in `body` that goes down the columns which the lanes run along.
pub fn find(b: &Builder<'_>, memories: &[Memory], columns: Axis, body: &Block) -> Option<Sweep> {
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
    (goes_down && is_long).then_some(Sweep { position, columns })
}

/// The loops that run `body` along `lane`. Their scratch memory is declared at once.
pub fn by_rows(
    planner: &mut Planner<'_>,
    b: &mut Builder<'_>,
    lane: Axis,
    mut body: Block,
    Sweep { position, columns }: Sweep,
) -> Block {
    let after = body.split_off(position + 1);
    let Some(Action::Reduce(reduce)) = body.pop().map(|it| it.action) else {
        unreachable!("`find` found it")
    };
    let Domain::Axes(axes) = &reduce.domain else { unreachable!("`find` found it") };
    let [start, end] = [axes[0].start, axes[0].end].map(|var| match b.variables[var].literal {
        Some(literal) => b.index(usize::try_from(literal).unwrap_or(0)),
        None => var,
    });
    let rows = Axis { start, end, ..axes[0] };
    let [width, narrow, few, many] = [STRIP, NARROW, BLOCKS[0], BLOCKS[1]].map(|it| b.index(it));
    let (together, count) = (b.mutable(few), b.count(columns.start, columns.end));
    let is_narrow = b.op("le", &[count, narrow]);
    b.when(is_narrow, |b| b.assign(together, many));
    let together = b.read(together);
    let results = BLOCKS.map(|_| b.scratch(planner.memories, "results", width));
    let has_columns = b.op("lt", &[lane.start, lane.end]);
    let then = b.nested(|b| {
        each_part(b, lane, width, |b, strip, in_strip, _| {
            each_part(b, rows, many, |b, block, in_rows, outer| {
                each_part(b, block, together, |b, part, _, inner| {
                    let iteration = b.nested(|b| {
                        b.extend([in_strip, body].concat());
                        let result = b.mutable(reduce.combiner.identity);
                        b.repeat(part, |b| {
                            b.extend([in_rows, reduce.elements.body.clone()].concat());
                            combine_into(b, &reduce.combiner, result, reduce.elements.value);
                        });
                        let at = Point::Axes(vec![b.exact("sub", &[lane.counter, strip.start])]);
                        let carry = Carry { combiner: &reduce.combiner, at: &at };
                        carry.add(b, results[0], inner, result, |b, partial| {
                            carry.add(b, results[1], outer, partial, |b, total| {
                                b.alias(reduce.result, total);
                                b.extend(after);
                            });
                        });
                    });
                    planner.lane_loop(b, strip, iteration, Flow::Nothing);
                });
            });
        });
    });
    b.nested(|b| b.push(Action::If { condition: has_columns, then, otherwise: Block::new() }))
}

/// Whether a part is not the first, and whether it is the last.
#[derive(Clone, Copy)]
struct Place {
    is_later: Var,
    is_last: Var,
}

/// Loops over runs of `len` iterations. An empty axis has one, which is empty.
fn each_part(
    b: &mut Builder<'_>,
    axis: Axis,
    len: Var,
    fill: impl FnOnce(&mut Builder<'_>, Axis, Block, Place),
) {
    let (count, one) = (b.count(axis.start, axis.end), b.index(1));
    let parts = b.exact("div_ceil", &[count, len]);
    let parts = b.op("max", &[parts, one]);
    let parts = b.axis_below(parts);
    b.repeat(parts, |b| {
        let (part, bounds) = part_of(b, axis, parts.counter, len);
        let place = Place {
            is_later: b.op("ge", &[parts.counter, one]),
            is_last: b.op("ge", &[part.end, axis.end]),
        };
        fill(b, part, bounds, place);
    });
}

/// One column's running result.
struct Carry<'a> {
    combiner: &'a Combiner,
    at: &'a Point,
}

impl Carry<'_> {
    /// Adds `value` to what `memory` holds. After the last part, `finish` gets the result instead.
    fn add(
        &self,
        b: &mut Builder<'_>,
        memory: MemoryId,
        place: Place,
        value: Var,
        finish: impl FnOnce(&mut Builder<'_>, Var),
    ) {
        let total = b.mutable(value);
        b.when(place.is_later, |b| {
            let earlier = b.define(Kind::Unknown, Expr::Load { memory, index: self.at.clone() });
            combine_into(b, self.combiner, total, earlier);
        });
        let value = b.read(total);
        let then = b.nested(|b| finish(b, value));
        let otherwise = b.nested(|b| {
            b.push(Action::Store {
                memory,
                index: self.at.clone(),
                value,
                how: Write::Plain,
                old: None,
            });
        });
        b.push(Action::If { condition: place.is_last, then, otherwise });
    }
}
