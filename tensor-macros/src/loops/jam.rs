//! Runs a few iterations of an outer axis together, so that their reductions overlap.
//!
//! The filters of a convolution are such an axis, and so are the rows of a product that has no tiles,
//! or of a matrix times a vector.
//! LLVM merges the loads that the copies of the terms repeat.
//!
//! That is legal for a leading reduction if no variable is assigned. What precedes it is repeated
//! for each term.

use std::mem;

use super::accumulate::{accumulate, combine_into};
use super::leading::{Leading, around};
use super::serial::{put_sliding_axes_first, unless_empty};
use super::slice::with_shared_types;
use super::split::{assume_inside, parts_of};
use crate::ir::{
    Action, Axis, Block, Builder, Combiner, Domain, Expr, Kind, Op, Place, Renaming, Step, Var,
    Variables, assigned_variables,
};

/// Appends what computes the term of the member at a position.
pub type Term<'a> = &'a dyn Fn(&mut Builder<'_>, usize) -> Var;

#[derive(Clone, Copy)]
pub struct Jam {
    /// Of the reduction in the body, and of the axis.
    pub position: usize,
    pub axis: usize,
    pub together: usize,
    /// Whether a group has one iteration from each part of the axis, and not neighbours.
    pub is_spread: bool,
}

impl Jam {
    pub fn find(
        variables: &Variables,
        axes: &[Axis],
        body: &Block,
        [axis, together]: [usize; 2],
    ) -> Option<Self> {
        let Leading { position, .. } = Leading::find(variables, &axes[axis..=axis], body)?;
        assigned_variables(body).is_empty().then_some(Self {
            position,
            axis,
            together,
            is_spread: false,
        })
    }

    /// `sum` writes the loops of the reductions, as `in_order` does.
    pub fn apply(
        self,
        b: &mut Builder<'_>,
        axes: &mut [Axis],
        body: &mut Block,
        sum: impl FnOnce(&mut Builder<'_>, &[Axis], &Combiner, &[Var], Term<'_>),
    ) {
        b.note("SharedLoads");
        let (before, mut reduce, after) = around(mem::take(body), self.position);
        let before = with_shared_types(b, before);
        put_sliding_axes_first(&mut reduce);
        let Domain::Axes(inner) = &reduce.domain else { unreachable!("`find` found it") };

        let (rows, together, one) = (axes[self.axis], b.index(self.together), b.index(1));
        let (count, groups) = (b.count(rows.start, rows.end), parts_of(b, rows, together));
        axes[self.axis] = groups;
        *body = b.nested(|b| {
            let (skipped, step) = if self.is_spread {
                (groups.counter, groups.end)
            } else {
                (b.exact(Op::Mul, &[groups.counter, together]), one)
            };
            let (first, left) =
                (b.exact(Op::Add, &[rows.start, skipped]), b.exact(Op::Sub, &[count, skipped]));
            let left = if self.is_spread { steps_in(b, left, step, self.together) } else { left };
            let members = b.op(Op::Min, &[left, together]);
            let last = b.exact(Op::Sub, &[members, one]);
            let enter = |b: &mut Builder<'_>, member: Var| {
                // A group that is not full repeats its last member.
                let (member, mut names) = (b.op(Op::Min, &[member, last]), Renaming::default());
                let further =
                    if self.is_spread { b.exact(Op::Mul, &[member, step]) } else { member };
                let row = b.exact(Op::Add, &[first, further]);
                assume_inside(b, row, rows);
                names.set(rows.counter, row);
                b.paste(&before, &mut names);
                names
            };
            let names = &mut enter(b, last);
            let identity = names.of(reduce.combiner.identity);
            let combiner = Combiner { identity, ..reduce.combiner.clone() };
            let totals: Vec<_> = (0..self.together).map(|_| b.mutable(identity)).collect();
            sum(b, inner, &combiner, &totals, &|b, member| {
                let member = b.index(member);
                let mut names = enter(b, member);
                b.evaluate(&reduce.elements, &mut names)
            });
            let (totals, member) =
                (b.define(Kind::Unknown, Expr::Array(totals)), b.axis_below(members));
            b.repeat(member, |b| {
                let mut names = enter(b, member.counter);
                let value = Expr::Read(Place::from(totals).then(Step::Index(member.counter)));
                b.push(Action::Let { var: reduce.result, value });
                b.paste(&after, &mut names);
            });
        });
    }
}

/// `len` over `step`, rounded up, if that is from one to `most`. It is quicker than a division.
fn steps_in(b: &mut Builder<'_>, len: Var, step: Var, most: usize) -> Var {
    let (one, mut left) = (b.index(1), len);
    (1..most).fold(one, |steps, _| {
        left = b.op(Op::SaturatingSub, &[left, step]);
        let more = b.op(Op::Min, &[left, one]);
        b.exact(Op::Add, &[steps, more])
    })
}

pub fn in_order(
    b: &mut Builder<'_>,
    axes: &[Axis],
    combiner: &Combiner,
    totals: &[Var],
    term: Term<'_>,
) {
    unless_empty(b, axes, |b| {
        accumulate(b, axes, combiner, totals, &mut |b, totals| {
            for (member, total) in totals.iter().enumerate() {
                let term = term(b, member);
                combine_into(b, combiner, *total, term);
            }
        });
    });
}
