//! Turns parallel constructs into loops that run in order.

use std::collections::HashMap;
use std::mem;

use super::accumulate::{accumulate, combine_into, literal_count};
use super::{hoist, whole};
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Memory, Reduce, Scan, Watch, for_each_statement,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reference,
    Speed,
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
                if purpose == Purpose::Speed {
                    put_sliding_axes_first(&mut it);
                }
                reduce(b, *it);
            }
            Action::Scan(it) => scan(b, *it),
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
    let mut has_points = None;
    for axis in axes.iter().skip(1) {
        if literal_count(b.variables, axis).is_none_or(|count| count == 0) {
            let runs = b.op("lt", &[axis.start, axis.end]);
            has_points = Some(has_points.map_or(runs, |so_far| b.op("and", &[so_far, runs])));
        }
    }
    match has_points {
        Some(has_points) => b.when(has_points, loops),
        None => loops(b),
    }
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
                    shifted.insert(*var, was || op.is("add") || op.is("sub"));
                }
                (Expr::Contains { .. }, Some(was)) => slides |= was,
                _ => {}
            }
        });
        !slides
    });
}

fn reduce(b: &mut Builder<'_>, Reduce { domain, elements, combiner, result, .. }: Reduce) {
    let (axes, mut body) = flattened(b, domain, elements.body);
    let total = b.mutable(combiner.identity);
    unless_empty(b, &axes, |b| {
        accumulate(b, &axes, &combiner, [total], &mut |b, [total]| {
            b.extend(mem::take(&mut body));
            combine_into(b, &combiner, total, elements.value);
        });
    });
    b.alias(result, total);
}

pub fn scan(b: &mut Builder<'_>, Scan { axis, elements, combiner, initial, total, body }: Scan) {
    let running = b.mutable(initial);
    b.repeat(axis, |b| {
        b.extend(elements.body);
        combine_into(b, &combiner, running, elements.value);
        b.alias(total, running);
        b.extend(body);
    });
}
