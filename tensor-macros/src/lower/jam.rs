//! Runs a few iterations of an outer axis together, where their reductions load the same vectors.
//!
//! The filters of a convolution are such an axis, and so are the rows of a product that has no tiles.
//! LLVM merges the loads that the copies of the terms repeat.
//!
//! That is legal if what precedes the reduction touches no memory and no variable is assigned, since
//! it is repeated, with its checks, for each term. The reduction's bounds must be alike in all copies.

use std::mem;

use super::accumulate::{accumulate, combine_into, leading_reduction, literal_count};
use super::cost::Dependents;
use super::serial::{put_sliding_axes_first, unless_empty};
use super::work::own_work;
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Kind, Op, Place, Renaming, Step, Var, accesses,
    assigned_variables, for_each_statement,
};

/// With two vectors in flight, their totals take half of the fewest registers that a CPU has.
const TOGETHER: usize = 4;
/// Terms with more work than this are not limited by their loads.
const MOST_WORK: usize = 24;

pub fn share_loads(b: &mut Builder<'_>, serial: &mut [Axis], lane: Var, body: &mut Block) {
    let Some((position, axis)) = find(b, serial, lane, body) else { return };
    b.note("SharedLoads");
    let (mut before, rows) = (mem::take(body), serial[axis]);
    let after = before.split_off(position + 1);
    let Some(Action::Reduce(mut reduce)) = before.pop().map(|it| it.action) else {
        unreachable!("`find` found it")
    };
    put_sliding_axes_first(&mut reduce);
    let Domain::Axes(axes) = &reduce.domain else { unreachable!("`find` found it") };

    let changing = changed_statements(rows.counter, &before);
    let (count, together, one) = (b.count(rows.start, rows.end), b.index(TOGETHER), b.index(1));
    let groups = b.exact(Op::DivCeil, &[count, together]);
    serial[axis] = b.axis_below(groups);
    *body = b.nested(|b| {
        let skipped = b.exact(Op::Mul, &[serial[axis].counter, together]);
        let (first, left) =
            (b.exact(Op::Add, &[rows.start, skipped]), b.exact(Op::Sub, &[count, skipped]));
        let members = b.op(Op::Min, &[left, together]);
        let last = b.exact(Op::Sub, &[members, one]);
        // A group that is not full repeats its last member.
        let define_row = |b: &mut Builder<'_>, counter: Var, member: Var| {
            let member = b.op(Op::Min, &[member, last]);
            let row = b.exact(Op::Add, &[first, member]);
            b.alias(counter, row);
            b.push(Action::Assume { low: rows.start, gap: 0, high: counter });
            b.push(Action::Assume { low: counter, gap: 1, high: rows.end });
        };
        let enter = |b: &mut Builder<'_>, member: Var| {
            let mut names = Renaming::default();
            let counter = names.fresh(b.variables, rows.counter);
            define_row(b, counter, member);
            b.paste(&changing, &mut names);
            names
        };
        define_row(b, rows.counter, last);
        b.extend(before);
        let totals = [(); TOGETHER].map(|()| b.mutable(reduce.combiner.identity));
        unless_empty(b, axes, |b| {
            accumulate(b, axes, &reduce.combiner, totals, &mut |b, totals| {
                for (member, total) in totals.into_iter().enumerate() {
                    let member = b.index(member);
                    let mut names = enter(b, member);
                    let term = b.evaluate(&reduce.elements, &mut names);
                    combine_into(b, &reduce.combiner, total, term);
                }
            });
        });
        let (totals, member) =
            (b.define(Kind::Unknown, Expr::Array(totals.into())), b.axis_below(members));
        b.repeat(member, |b| {
            let mut names = enter(b, member.counter);
            let value = Expr::Read(Place::from(totals).then(Step::Index(member.counter)));
            b.push(Action::Let { var: reduce.result, value });
            b.paste(&after, &mut names);
        });
    });
}

fn changed_statements(counter: Var, block: &Block) -> Block {
    let dependents = Dependents::of(counter, &[block]).all;
    block
        .iter()
        .filter(|it| it.action.operands().iter().any(|it| dependents.contains(it)))
        .cloned()
        .collect()
}

/// The positions of the reduction in `body` and of the axis.
fn find(b: &Builder<'_>, serial: &[Axis], lane: Var, body: &Block) -> Option<(usize, usize)> {
    let (position, reduce, axes) = leading_reduction(b.variables, lane, body)?;
    let (mut work, mut is_straight) = (0, assigned_variables(body).is_empty());
    for_each_statement(&body[..=position], &mut |statement| work += own_work(&statement.action));
    for_each_statement(&reduce.elements.body, &mut |statement| {
        is_straight &=
            statement.action.blocks().is_empty() || matches!(statement.action, Action::If { .. });
    });
    // rustc could not infer the type of a conversion in a copy that does not use it.
    let can_repeat = body[..position].iter().all(|it| match &it.action {
        Action::Let { value: Expr::Op { target, .. }, .. } => {
            !matches!(target.as_deref(), Some(syn::Type::Infer(_)))
        }
        other => other.access().is_none(),
    });
    if work > MOST_WORK || !is_straight || !can_repeat {
        return None;
    }
    let loads = accesses(&reduce.elements.body);
    let changed_by = |counter| {
        let dependents = Dependents::of(counter, &[body]).all;
        loads.iter().map(move |(_, index, _)| index.vars().iter().any(|it| dependents.contains(it)))
    };
    let shares_vectors = |axis: &Axis| {
        literal_count(b.variables, axis).is_none_or(|count| count >= TOGETHER as i128)
            && axes.iter().all(|inner| inner.start != axis.counter && inner.end != axis.counter)
            && changed_by(axis.counter).any(|it| it)
            && changed_by(lane).any(|it| it)
            && !changed_by(axis.counter).zip(changed_by(lane)).any(|(outer, inner)| outer && inner)
    };
    Some((position, serial.iter().rposition(shares_vectors)?))
}
