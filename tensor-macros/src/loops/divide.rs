//! Lets threads share the inner loops of a few long iterations, with no second copy of those loops.
//!
//! The outer loop gains an axis of parts, and runs once for each inner loop and once more. In each
//! phase one inner loop does its part, and the iteration ends there. The loops before it are empty, and
//! a reduction among them combines what its parts have stored. A launch that does not divide has one
//! part and only the last phase, in which every loop runs.
//!
//! That is legal if what lies before the last inner loop can be repeated: outside those loops it has no
//! effect, and reads nothing that the iteration writes. Sizes alone decide, so sums do not depend on threads.

use super::accumulate::combine_into;
use super::split::assume_inside;
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Kind, Memory, MemoryId, Op, Point, Statement, Var,
    accesses, any_statement, assigned_variables, jumps_out, written_memories,
};

/// More iterations than this keep most machines busy.
pub const FEW: usize = 32;
/// The least that a part holds. Two are more than `keep` holds, so no kept value must outlast a phase.
const PART: usize = 1 << 15;
const MOST_PARTS: usize = 256;
/// Parts are whole groups of vectors.
const GRAIN: usize = 64;

/// The positions of the inner loops, each with its one axis.
pub struct Division(Vec<(usize, Axis)>);

/// What a launch has decided.
pub struct Phases {
    pub axis: Axis,
    pub parts: Var,
    is_divided: Var,
    loops: Vec<(usize, Axis, Option<MemoryId>)>,
}

impl Division {
    /// `loops` must be all those of `body`, with bounds from outside the outer loop.
    pub fn find(body: &Block, loops: Vec<(usize, Axis)>) -> Option<Self> {
        let written = written_memories(body);
        let mut between = (0..loops.last()?.0).filter(|at| loops.iter().all(|(it, _)| it != at));
        let can_repeat = |one: &[Statement]| {
            !jumps_out(one, None)
                && accesses(one).iter().all(|(memory, ..)| !written.contains(memory))
                && !any_statement(one, |it| matches!(it, Action::Let { .. }) && !it.only_computes())
        };
        let has_scan = loops.iter().any(|(at, _)| matches!(body[*at].action, Action::Scan(_)));
        (!has_scan
            && assigned_variables(body).is_empty()
            && between.all(|at| can_repeat(&body[at..=at])))
        .then_some(Self(loops))
    }

    /// Appends what decides, before the loop over `outer`.
    pub fn decide(
        self,
        b: &mut Builder<'_>,
        memories: &mut Vec<Memory>,
        outer: &[Axis],
        body: &Block,
    ) -> Phases {
        b.note("DividedLines");
        let [zero, one, few, len, most, last] =
            [0, 1, FEW, PART, MOST_PARTS, self.0.len()].map(|it| b.index(it));
        let points = outer.iter().fold(one, |points, axis| {
            let count = b.count(axis.start, axis.end);
            b.op(Op::SaturatingMul, &[points, count])
        });
        let parts = self.0.iter().fold(most, |parts, (_, axis)| {
            let count = b.count(axis.start, axis.end);
            let own = b.exact(Op::Div, &[count, len]);
            b.op(Op::Min, &[parts, own])
        });
        let tests = [b.op(Op::Le, &[points, few]), b.op(Op::Gt, &[parts, one])];
        let is_divided = b.op(Op::And, &tests);
        let slots = b.op(Op::SaturatingMul, &[points, parts]);
        let [parts, slots, start] =
            [[parts, one], [slots, zero], [zero, last]].map(|it| b.choose(is_divided, it));
        let loops = self.0.into_iter().map(|(position, axis)| {
            let reduces = matches!(body[position].action, Action::Reduce(_));
            (position, axis, reduces.then(|| b.scratch(memories, "parts", slots)))
        });
        let loops = loops.collect();
        let axis =
            Axis { counter: b.fresh(Kind::Usize), start, end: b.exact(Op::Add, &[last, one]) };
        Phases { axis, parts, is_divided, loops }
    }
}

impl Phases {
    /// Appends the start of a phase. Gives the axis of its parts, and how long each loop's are.
    pub fn begin(&self, b: &mut Builder<'_>) -> (Axis, Vec<Var>) {
        let [zero, one, grain, last] = [0, 1, GRAIN, self.loops.len()].map(|it| b.index(it));
        let is_last = b.op(Op::Eq, &[self.axis.counter, last]);
        let lens = self.loops.iter().enumerate().map(|(phase, (_, axis, _))| {
            let (count, phase) = (b.count(axis.start, axis.end), b.index(phase));
            let len = b.exact(Op::DivCeil, &[count, self.parts]);
            let len = b.exact(Op::DivCeil, &[len, grain]);
            let (len, runs) =
                (b.op(Op::SaturatingMul, &[len, grain]), b.op(Op::Eq, &[self.axis.counter, phase]));
            let len = b.choose(runs, [len, zero]);
            b.choose(self.is_divided, [len, count])
        });
        let lens = lens.collect();
        let parts = b.choose(is_last, [one, self.parts]);
        (b.axis_below(parts), lens)
    }

    /// One iteration of `outer`, as the part `part` runs it.
    pub fn apply(
        &self,
        b: &mut Builder<'_>,
        outer: &[Axis],
        part: Var,
        lens: &[Var],
        body: Block,
    ) -> Block {
        let (label, mut positions) = (b.variables.label(), 0..);
        let body = b.rewrite(body, |b, mut action| {
            let position = positions.next();
            let Some(phase) = self.loops.iter().position(|it| Some(it.0) == position) else {
                return b.push(action);
            };
            let ((_, whole, memory), len) = (self.loops[phase], lens[phase]);
            let skipped = b.op(Op::SaturatingMul, &[part, len]);
            let start = b.op(Op::SaturatingAdd, &[whole.start, skipped]);
            let limit = b.op(Op::SaturatingAdd, &[start, len]);
            let own = Domain::Axes(vec![Axis {
                start,
                end: b.op(Op::Min, &[limit, whole.end]),
                ..whole
            }]);
            action.blocks_mut()[0]
                .splice(0..0, b.nested(|b| assume_inside(b, whole.counter, whole)));
            let operands = [self.axis.counter, b.index(phase)];
            let ends_here = b.op(Op::Eq, &operands);
            match (action, memory) {
                (Action::Reduce(mut reduce), Some(memory)) => {
                    let of_part = b.fresh(b.variables[reduce.result].kind);
                    let (result, combiner) =
                        (std::mem::replace(&mut reduce.result, of_part), reduce.combiner.clone());
                    reduce.domain = own;
                    b.push(Action::Reduce(reduce));
                    let total = b.mutable(of_part);
                    b.when(self.is_divided, |b| {
                        let index = self.slot(b, outer, part);
                        b.when(ends_here, |b| {
                            b.push(Action::store(memory, index, of_part));
                            b.push(Action::Break(label));
                        });
                        let parts = b.axis_below(self.parts);
                        b.repeat(parts, |b| {
                            let index = self.slot(b, outer, parts.counter);
                            let stored =
                                b.define(b.variables[result].kind, Expr::load(memory, index));
                            combine_into(b, &combiner, total, stored);
                        });
                    });
                    b.alias(result, total);
                }
                (Action::Par { body, proved, .. }, _) => {
                    b.push(Action::Par { domain: own, body, proved });
                    b.when(ends_here, |b| b.push(Action::Break(label)));
                }
                _ => unreachable!("it is a `Par` or a `Reduce`"),
            }
        });
        b.nested(|b| b.push(Action::Labelled { label, body }))
    }

    fn slot(&self, b: &mut Builder<'_>, outer: &[Axis], part: Var) -> Point {
        let parts = Axis { counter: part, start: b.index(0), end: self.parts };
        let slot = outer.iter().chain([&parts]).fold(parts.start, |slot, axis| {
            let (count, own) =
                (b.count(axis.start, axis.end), b.exact(Op::Sub, &[axis.counter, axis.start]));
            let skipped = b.exact(Op::Mul, &[slot, count]);
            b.exact(Op::Add, &[skipped, own])
        });
        Point::Axes(vec![slot])
    }
}
