//! Lowers a scan. Threads share an outermost one: first the total of each chunk, then the chunks.
//!
//! The elements are computed twice, each time with their checks. That is legal because the race proof
//! lets an iteration write only what no other one reads, and all the totals come before any write.

use super::{Lowerer, is_long, work};
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Elements, Expr, Flow, Kind, Needs, Op, Point,
    Reduce, Renaming, Scan, Var, assigned_variables,
};
use crate::loops::accumulate::{combine_into, is_rounded_sum, scan_in_blocks};
use crate::loops::serial::{self, Purpose, serialise, serialise_for_lanes};
use crate::loops::split::part_of;
use crate::schedule::{Lanes, Nest, Schedule};

/// A shorter scan makes one pass.
const CHUNK: usize = 1 << 16;
/// The terms of a running sum in lanes that go on from one base.
const BLOCK: usize = 1 << 12;

impl Lowerer<'_> {
    pub(super) fn scan(&mut self, b: &mut Builder<'_>, mut scan: Scan) {
        scan.combiner.combine.body = serialise(b, scan.combiner.combine.body, Purpose::Speed);
        let (blocks, combiner) = (vec![&scan.elements.body, &scan.body], Some(&scan.combiner));
        let needs = match self.schedule(
            b,
            &Nest { axes: &[scan.axis], blocks, ordered: true, combiner },
            true,
        ) {
            Schedule::Lanes(Lanes { fewest, dense, .. }) => {
                Some(Needs::lanes(is_long(b, scan.axis, fewest), dense))
            }
            _ => None,
        };
        let is_shared = self.is_outermost && assigned_variables(&scan.body).is_empty();
        self.inside(|it| {
            if is_shared {
                it.in_two_passes(b, scan, needs)
            } else {
                _ = it.in_one_pass(b, scan, needs)
            }
        });
    }

    /// Gives the last prefix.
    fn in_one_pass(&mut self, b: &mut Builder<'_>, mut scan: Scan, needs: Option<Needs>) -> Var {
        let Some(needs) = needs else {
            scan.elements.body = self.block(b, scan.elements.body);
            scan.body = self.block(b, scan.body);
            return serial::scan(b, scan, Purpose::Speed);
        };
        let last = b.mutable(scan.initial);
        let Action::Scan(mut copy) =
            b.copy_action(Action::Scan(Box::new(scan.clone())), &mut Renaming::default())
        else {
            unreachable!("it is a copy")
        };
        let then = b.nested(|b| {
            let prefix = scan_in_blocks(
                b,
                scan,
                BLOCK,
                |b, Scan { axis, elements, combiner, initial, total, body }| {
                    let (rest, result) =
                        (serialise_for_lanes(b, self.memories, body), b.fresh(Kind::Unknown));
                    let flow = Flow::Prefix {
                        combiner,
                        value: elements.value,
                        initial,
                        total,
                        rest,
                        result,
                    };
                    self.lane_loop(b, axis, elements.body, flow);
                    result
                },
            );
            b.assign(last, prefix);
        });
        let otherwise = b.nested(|b| {
            copy.elements.body = serialise(b, copy.elements.body, Purpose::Speed);
            copy.body = serialise(b, copy.body, Purpose::Speed);
            let prefix = serial::scan(b, *copy, Purpose::Speed);
            b.assign(last, prefix);
        });
        b.versions(needs, then, otherwise);
        b.read(last)
    }

    /// Both passes have the same `needs`, so that they group a sum alike.
    fn in_two_passes(&mut self, b: &mut Builder<'_>, mut scan: Scan, needs: Option<Needs>) {
        b.note("TwoPassScan");
        let (count, len, one) =
            (b.count(scan.axis.start, scan.axis.end), b.index(CHUNK), b.index(1));
        let chunks = b.exact(Op::DivCeil, &[count, len]);
        // The last chunk's total is not needed, and so a scan of one chunk allocates nothing.
        let earlier = b.op(Op::Span, &[one, chunks]);
        let memory = b.scratch(self.memories, "totals", earlier);
        let at = |chunk| Point::Axes(vec![chunk]);
        let store = |b: &mut Builder<'_>, chunk, value| {
            b.push(Action::store(memory, at(chunk), value));
        };
        let each = work::estimate(
            b,
            &[scan.axis.counter, scan.total],
            &[&scan.elements.body, &scan.body],
            true,
        );
        let work = b.op(Op::SaturatingMul, &[each, len]);

        self.each_chunk(b, earlier, work, |it, b, chunk| {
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
                result = it.in_one_pass(
                    b,
                    Scan { axis, elements, combiner, initial, total, body },
                    needs.clone(),
                );
            } else {
                let (domain, ordered) = (Domain::Axes(vec![axis]), !is_commutative(&combiner));
                it.construct(
                    b,
                    Action::Reduce(Box::new(Reduce {
                        domain,
                        elements,
                        combiner,
                        ordered,
                        result,
                    })),
                );
            }
            store(b, chunk, result);
        });

        let (running, axis) = (b.mutable(scan.initial), b.axis_below(earlier));
        b.repeat(axis, |b| {
            let total = b.define(Kind::Unknown, Expr::load(memory, at(axis.counter)));
            combine_into(b, &scan.combiner, running, total);
            let prefix = b.read(running);
            store(b, axis.counter, prefix);
        });

        self.each_chunk(b, chunks, work, |it, b, chunk| {
            let (before, is_later) = (b.mutable(scan.initial), b.op(Op::Ge, &[chunk, one]));
            b.when(is_later, |b| {
                let index = at(b.exact(Op::Sub, &[chunk, one]));
                let prefix = b.define(Kind::Unknown, Expr::load(memory, index));
                b.assign(before, prefix);
            });
            let (axis, bounds) = part_of(b, scan.axis, chunk, len);
            scan.elements.body.splice(0..0, bounds);
            let initial = b.read(before);
            it.in_one_pass(b, Scan { axis, initial, ..scan }, needs);
        });
    }

    fn each_chunk(
        &mut self,
        b: &mut Builder<'_>,
        count: Var,
        work: Var,
        fill: impl FnOnce(&mut Self, &mut Builder<'_>, Var),
    ) {
        let axis = b.axis_below(count);
        self.share_each(b, axis, work, |it, b| fill(it, b, axis.counter));
    }
}

/// Whether it is one symmetric operation on its two operands.
fn is_commutative(combiner: &Combiner) -> bool {
    let symmetric = [Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];
    combiner.sole_operation().is_some_and(|(op, dispatch)| {
        dispatch == crate::ir::Dispatch::Number && symmetric.contains(&op)
    })
}
