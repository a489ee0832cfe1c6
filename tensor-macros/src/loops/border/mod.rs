//! Splits off the ends of a loop's last axis, where an index wraps round, is clamped or is tested.
//!
//! Between them, each such operation has a plain outcome, which takes its place. That is legal in the
//! iterations that meet all the conditions found for it. The others run as they were written.

mod finder;
mod signed;

use std::collections::HashMap;

use super::simplify::simplify;
use super::split::assume_inside;
use crate::ir::{Action, Axis, Block, Builder, Domain, Kind, Op, Var, defined_variables};
use finder::{Finder, Sum};
use signed::{Signed, as_usize};

pub struct Border {
    /// The last axis with a counter of its own, and what its iterations between the ends do.
    pub axis: Axis,
    pub body: Block,
    /// Each is non-negative there.
    conditions: Vec<Sum>,
    outside: Vec<Var>,
    signed: Signed,
}

impl Border {
    /// An operation stays if a literal would leave fewer than `fewest` iterations between the ends.
    pub fn find(b: &mut Builder<'_>, axes: &[Axis], body: &Block, fewest: usize) -> Option<Self> {
        let last = axes.last().filter(|it| b.variables[it.counter].kind == Kind::Usize)?;
        let (axis, body) = b.copy_loop(*last, body);
        let mut inside = defined_variables(&body);
        inside.extend(axes.iter().map(|it| it.counter));
        let signed = Signed::find(b.variables, &body);
        let mut finder = Finder::new(axis.counter, fewest, inside, signed);
        let body = finder.block(b, body);
        let Finder { conditions, outside, signed, .. } = finder;
        conditions.iter().any(|it| it.contains_key(&Some(axis.counter))).then(|| Self {
            axis,
            body: simplify(b, &mut [], body, axis.counter),
            conditions,
            outside,
            signed,
        })
    }

    /// Appends the loop between the ends, which is empty or has at least `fewest` iterations, and one for each end.
    pub fn apply(self, b: &mut Builder<'_>, axes: Vec<Axis>, body: Block, fewest: usize) {
        b.note("SplitBorders");
        let (whole, leading) = axes.split_last().expect("it was found");
        let [start, end] = self.range(b, fewest);
        let par = |b: &mut Builder<'_>, last: Axis, body: Block| {
            let inside = b.nested(|b| assume_inside(b, last.counter, *whole));
            let domain = Domain::Axes([leading, &[last]].concat());
            Action::Par { domain, body: [inside, body].concat(), proved: true }
        };
        let between = par(b, Axis { start, end, ..self.axis }, self.body);
        let between = b.copy_action(between, &mut <_>::default());
        b.push(between);
        let two = b.index(2);
        let sides = b.axis_below(two);
        b.repeat(sides, |b| {
            let is_last = b.op(Op::Gt, &[sides.counter, sides.start]);
            let [start, end] =
                [[end, whole.start], [whole.end, start]].map(|it| b.choose(is_last, it));
            let side = par(b, Axis { start, end, ..*whole }, body);
            b.push(side);
        });
    }

    fn range(&self, b: &mut Builder<'_>, fewest: usize) -> [Var; 2] {
        let Axis { counter, mut start, mut end } = self.axis;
        let (limit, mut tests) = self.signed.limit(b);
        let mut values = HashMap::from([(None, b.index(1))]);
        for &var in self.outside.iter().chain([&end]) {
            let value = as_usize(b, var);
            values.insert(Some(var), value);
            tests.push(b.op(Op::Le, &[value, limit]));
        }
        for condition in &self.conditions {
            let slope = condition.get(&Some(counter)).copied().unwrap_or(0);
            let mut sides = [b.index(usize::from(slope < 0)), b.index(0)];
            for (key, times) in condition.iter().filter(|(key, _)| **key != Some(counter)) {
                let (side, times) =
                    (usize::from(*times < 0), b.index(times.unsigned_abs() as usize));
                let term = b.op(Op::WrappingMul, &[values[key], times]);
                sides[side] = b.op(Op::WrappingAdd, &[sides[side], term]);
            }
            let [plus, minus] = sides;
            if slope > 0 {
                let first = b.op(Op::SaturatingSub, &[minus, plus]);
                start = b.op(Op::Max, &[start, first]);
            } else if slope < 0 {
                let last = b.op(Op::SaturatingSub, &[plus, minus]);
                end = b.op(Op::Min, &[end, last]);
            } else {
                tests.push(b.op(Op::Ge, &[plus, minus]));
            }
        }
        let operands = [b.count(start, end), b.index(fewest)];
        let is_long = b.op(Op::Ge, &operands);
        let holds = tests.into_iter().fold(is_long, |all, it| b.op(Op::And, &[all, it]));
        [start, end].map(|it| b.choose(holds, [it, self.axis.end]))
    }
}
