//! Shares an outermost scan among threads: first the total of each chunk, then the chunks.
//!
//! The elements are computed twice, each time with their checks. That is legal because the race proof
//! lets an iteration write only what no other one reads, and all the totals come before any write.

use super::accumulate::{combine_into, is_rounded_sum, part_of};
use super::cost::Nest;
use super::lanes::{Planner, cut};
use super::serial::{Purpose, serialise};
use super::work;
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Elements, Expr, Grain, Kind, Op, Point, Reduce,
    Renaming, Scan, Spread, Var, Write, assigned_variables,
};

/// A shorter scan makes one pass.
const CHUNK: usize = 1 << 16;

pub fn can_be_shared(scan: &Scan) -> bool {
    assigned_variables(&scan.body).is_empty()
}

pub fn takes_lanes(b: &Builder<'_>, scan: &Scan) -> bool {
    let blocks = vec![&scan.elements.body, &scan.body];
    Nest { axes: &[scan.axis], blocks, ordered: true }.best(b.variables).0.is_some()
}

pub fn in_two_passes(planner: &mut Planner<'_>, b: &mut Builder<'_>, mut scan: Scan) {
    b.note("TwoPassScan");
    scan.combiner.combine.body = serialise(b, scan.combiner.combine.body, Purpose::Speed);
    let (count, len, one) = (b.count(scan.axis.start, scan.axis.end), b.index(CHUNK), b.index(1));
    let takes_lanes = takes_lanes(b, &scan);
    let chunks = b.exact(Op::DivCeil, &[count, len]);
    // The last chunk's total is not needed, and so a scan of one chunk allocates nothing.
    let earlier = b.op(Op::Span, &[one, chunks]);
    let memory = b.scratch(planner.memories, "totals", earlier);
    let at = |chunk| Point::Axes(vec![chunk]);
    let store = |b: &mut Builder<'_>, chunk, value| {
        b.push(Action::Store { memory, index: at(chunk), value, how: Write::Plain, old: None });
    };
    let each = work::estimate(
        b,
        &[scan.axis.counter, scan.total],
        &[&scan.elements.body, &scan.body],
        true,
    );
    let work = b.op(Op::SaturatingMul, &[each, len]);

    each_chunk(planner, b, earlier, work, |planner, b, chunk| {
        let (axis, bounds) = part_of(b, scan.axis, chunk, len);
        let names = &mut Renaming::default();
        let axis = Axis { counter: names.fresh(b.variables, axis.counter), ..axis };
        let body = b.copy(&[bounds, scan.elements.body.clone()].concat(), names);
        let elements = Elements { body, value: names.of(scan.elements.value) };
        let (combiner, mut result) = (b.copy_combiner(&scan.combiner), b.fresh(Kind::Unknown));
        if is_rounded_sum(b.variables, &scan) {
            // Grouped as in the second pass, so that the next chunk goes on from this one's last prefix.
            let (initial, total, body) =
                (combiner.identity, b.variables.add_like(scan.total), Block::new());
            result = planner.scan(
                b,
                Scan { axis, elements, combiner, initial, total, body },
                takes_lanes,
            );
        } else {
            let (domain, ordered) = (Domain::Axes(vec![axis]), !is_commutative(&combiner));
            planner.reduce(b, Reduce { domain, elements, combiner, ordered, result });
        }
        store(b, chunk, result);
    });

    let (running, axis) = (b.mutable(scan.initial), b.axis_below(earlier));
    b.repeat(axis, |b| {
        let total = b.define(Kind::Unknown, Expr::Load { memory, index: at(axis.counter) });
        combine_into(b, &scan.combiner, running, total);
        let prefix = b.read(running);
        store(b, axis.counter, prefix);
    });

    each_chunk(planner, b, chunks, work, |planner, b, chunk| {
        let (before, is_later) = (b.mutable(scan.initial), b.op(Op::Ge, &[chunk, one]));
        b.when(is_later, |b| {
            let index = at(b.exact(Op::Sub, &[chunk, one]));
            let prefix = b.define(Kind::Unknown, Expr::Load { memory, index });
            b.assign(before, prefix);
        });
        let (axis, bounds) = part_of(b, scan.axis, chunk, len);
        scan.elements.body.splice(0..0, bounds);
        let initial = b.read(before);
        planner.scan(b, Scan { axis, initial, ..scan }, takes_lanes);
    });
}

fn each_chunk(
    planner: &mut Planner<'_>,
    b: &mut Builder<'_>,
    count: Var,
    work: Var,
    fill: impl FnOnce(&mut Planner<'_>, &mut Builder<'_>, Var),
) {
    let mut axis: Axis = b.axis_below(count);
    let cuts = vec![cut(b, &mut axis)];
    let body =
        b.nested(|b| b.repeat(axis, |b| planner.inside(|planner| fill(planner, b, axis.counter))));
    b.push(Action::Spread(Box::new(Spread {
        cuts,
        work,
        ends_in_lanes: false,
        grain: Grain::default(),
        body,
        merge: None,
    })));
}

/// Whether it is one symmetric operation on its two operands.
fn is_commutative(combiner: &Combiner) -> bool {
    let symmetric = [Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];
    combiner.sole_operation().is_some_and(|op| symmetric.contains(&op))
}
