//! Turns parallel constructs into loops that run in order.

use std::collections::HashMap;
use std::mem;

use super::accumulate::{BLOCK, accumulate, combine_into, drifts, scan_in_blocks};
use super::{hoist, whole};
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Expr, Laws, Memory, Op, Reduce, Renaming, Scan,
    Var, Watch, for_each_statement, has_loops,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reference,
    Speed,
    /// As `Speed`, with a second loop for a sum that turns out too short to need blocks.
    Scalar,
    /// As `Speed`, where no sum is long enough to need blocks.
    Short,
}

pub fn serialise(b: &mut Builder<'_>, block: Block, purpose: Purpose) -> Block {
    b.rewrite(block, |b, mut action| {
        for inner in action.blocks_mut() {
            *inner = serialise(b, mem::take(inner), purpose);
        }
        match action {
            Action::Par { domain, body, proved } => {
                let (axes, body) = flattened(b, domain, body);
                if proved || purpose != Purpose::Reference {
                    return unless_empty(b, &axes, |b| nest(b, &axes, body));
                }
                let next = b.nested(|b| b.push(Action::Watch(Watch::NextIteration)));
                b.push(Action::Watch(Watch::Begin));
                unless_empty(b, &axes, |b| nest(b, &axes, [next, body].concat()));
                b.push(Action::Watch(Watch::End));
            }
            Action::Reduce(mut it) => {
                if purpose != Purpose::Reference {
                    put_sliding_axes_first(&mut it);
                }
                reduce(b, *it, purpose);
            }
            Action::Scan(it) => _ = scan(b, *it, purpose),
            other => b.push(other),
        }
    })
}

/// For code that runs with a value in each lane, where a load may be a gather.
pub fn serialise_for_lanes(b: &mut Builder<'_>, memories: &[Memory], block: Block) -> Block {
    let block = serialise(b, block, Purpose::Speed);
    hoist::hoist_loads(b, memories, block)
}

/// Skips the loops over `axes` if an inner one is empty. A space with no points takes no time,
/// however long its other axes are.
pub fn unless_empty(b: &mut Builder<'_>, axes: &[Axis], loops: impl FnOnce(&mut Builder<'_>)) {
    match has_points(b, axes.get(1..).unwrap_or_default()) {
        Some(has_points) => b.when(has_points, loops),
        None => loops(b),
    }
}

/// `None` if that is sure.
pub fn has_points(b: &mut Builder<'_>, axes: &[Axis]) -> Option<Var> {
    let mut has_points = None;
    for axis in axes {
        if axis.literal_count(b.variables).is_none_or(|count| count == 0) {
            let runs = b.op(Op::Lt, &[axis.start, axis.end]);
            has_points = Some(has_points.map_or(runs, |so_far| b.op(Op::And, &[so_far, runs])));
        }
    }
    has_points
}

pub fn nest(b: &mut Builder<'_>, axes: &[Axis], body: Block) {
    match axes.split_first() {
        Some((axis, inner)) => b.repeat(*axis, |b| nest(b, inner, body)),
        None => b.extend(body),
    }
}

/// The same iterations over axes that are written out.
fn flattened(b: &mut Builder<'_>, domain: Domain, body: Block) -> (Vec<Axis>, Block) {
    match domain {
        Domain::Axes(axes) => (axes, body),
        Domain::Whole { point, extents } => {
            let rows = whole::Rows::new(b, point, extents);
            (rows.axes.into(), [rows.each_row, rows.each_point, body].concat())
        }
    }
}

/// A bounds test that only outer loops change is made once for a whole inner loop. An axis slides
/// if it is added to something on the way to such a test, as the taps of a filter are. Only a
/// reduction in any order may have its axes moved.
pub fn put_sliding_axes_first(reduce: &mut Reduce) {
    let (Domain::Axes(axes), false) = (&mut reduce.domain, reduce.ordered) else { return };
    axes.sort_by_cached_key(|axis| {
        let (mut shifted, mut slides) = (HashMap::from([(axis.counter, false)]), false);
        for_each_statement(&reduce.elements.body, &mut |statement| {
            let Action::Let { var, value } = &statement.action else { return };
            let found = value.operands().iter().filter_map(|it| shifted.get(it).copied()).max();
            match (value, found) {
                (Expr::Op { op, .. }, Some(was)) => {
                    shifted.insert(*var, was || matches!(op, Op::Add | Op::Sub));
                }
                (Expr::Contains { .. }, Some(was)) => slides |= was,
                _ => {}
            }
        });
        !slides
    });
}

fn reduce(b: &mut Builder<'_>, reduce: Reduce, purpose: Purpose) {
    let Reduce { domain, elements, combiner, ordered, result } = reduce;
    let history = History::new(b, &combiner, purpose);
    let (axes, body) = flattened(b, domain, elements.body);
    let total = b.mutable(combiner.identity);
    let step = |b: &mut Builder<'_>, total: Var| {
        b.extend(body.clone());
        history.iter().for_each(|it| it.test(b, &combiner, !ordered, [total, elements.value]));
        combine_into(b, &combiner, total, elements.value);
    };
    let in_blocks = |b: &mut Builder<'_>| {
        unless_empty(b, &axes, |b| {
            accumulate(b, &axes, &combiner, &[total], &mut |b, totals| step(b, totals[0]))
        });
    };
    let plainly = |b: &mut Builder<'_>| {
        let body = b.nested(|b| step(b, total));
        unless_empty(b, &axes, |b| nest(b, &axes, body));
    };
    let may_be_long =
        |axis: Axis| axis.literal_count(b.variables).is_none() && drifts(b.variables, &combiner);
    match (purpose, &axes[..]) {
        (Purpose::Short, _) => plainly(b),
        (Purpose::Scalar, &[axis]) if may_be_long(axis) && !has_loops(&body) => {
            let (short, operands) =
                (b.nested(plainly), [b.count(axis.start, axis.end), b.index(BLOCK)]);
            let (then, otherwise) = (b.copy(&short, &mut Renaming::default()), b.nested(in_blocks));
            let condition = b.op(Op::Le, &operands);
            b.push(Action::If { condition, then, otherwise });
        }
        _ => in_blocks(b),
    }
    b.alias(result, total);
}

/// Gives the last prefix.
pub fn scan(b: &mut Builder<'_>, scan: Scan, purpose: Purpose) -> Var {
    let run = |b: &mut Builder<'_>, Scan { axis, elements, combiner, initial, total, body }| {
        let history = History::new(b, &combiner, purpose);
        let running = b.mutable(initial);
        b.repeat(axis, |b| {
            b.extend(elements.body);
            history.iter().for_each(|it| it.test(b, &combiner, false, [running, elements.value]));
            combine_into(b, &combiner, running, elements.value);
            b.alias(total, running);
            b.extend(body);
        });
        b.read(running)
    };
    if purpose == Purpose::Short { run(b, scan) } else { scan_in_blocks(b, scan, BLOCK, run) }
}

/// The operands of the last step, with which the reference form tests a user's operator.
struct History([Var; 2]);

impl History {
    fn new(b: &mut Builder<'_>, combiner: &Combiner, purpose: Purpose) -> Option<Self> {
        let is_ours =
            combiner.built_in.is_some() || matches!(combiner.sole_operation(), Some((Op::Plus, _)));
        let is_tested = purpose == Purpose::Reference && !is_ours;
        is_tested.then(|| Self([(); 2].map(|()| b.mutable(combiner.identity))))
    }

    /// `step` is the running total and the element that comes next.
    fn test(&self, b: &mut Builder<'_>, combiner: &Combiner, commutes: bool, step: [Var; 2]) {
        let values = [self.0[0], self.0[1], step[0], step[1]].map(|var| b.read(var));
        let combiner = b.copy_combiner(combiner);
        b.push(Action::TestLaws(Box::new(Laws { combiner, commutes, values })));
        b.assign(self.0[0], values[2]);
        b.assign(self.0[1], values[3]);
    }
}
