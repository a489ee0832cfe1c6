//! Loops whose rank is generic, or does not matter. They run as two axes: the rows, and the last axis.

use std::collections::HashMap;

use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Kind, Memory, MemoryId, Op, Origin, Place, Point,
    Safety, Statement, Step, Var, any_statement, for_each_statement, has_loops, used_variables,
};

pub struct Rows {
    pub axes: [Axis; 2],
    /// Goes inside the first axis.
    pub each_row: Block,
    /// Goes inside both, and defines the point.
    pub each_point: Block,
}

impl Rows {
    pub fn new(b: &mut Builder<'_>, point: Var, extents: Var) -> Self {
        let (rank, one) = (b.define(Kind::Usize, Expr::Len(extents.into())), b.index(1));
        let leading = b.op(Op::Span, &[one, rank]);
        let (rows, columns) = (b.mutable(one), b.mutable(one));
        let axis = b.axis_below(leading);
        b.repeat(axis, |b| {
            let factors = [b.read(rows), b.coordinate(extents, axis.counter)];
            let product = b.op(Op::SaturatingMul, &factors);
            b.assign(rows, product);
        });
        let has_axes = b.op(Op::Lt, &[leading, rank]);
        b.when(has_axes, |b| {
            let last = b.coordinate(extents, leading);
            b.assign(columns, last);
        });
        // Rows of no length are not worth counting through.
        let (rows, columns) = (b.read(rows), b.read(columns));
        let any = b.op(Op::Min, &[columns, one]);
        let rows = b.exact(Op::Mul, &[rows, any]);
        let axes = [b.axis_below(rows), b.axis_below(columns)];

        let outer = b.open();
        let (row_start, rest) = (b.mutable(extents), b.mutable(axes[0].counter));
        let countdown = b.axis_below(leading);
        b.repeat(countdown, |b| {
            let done = b.exact(Op::Add, &[countdown.counter, one]);
            let axis = b.exact(Op::Sub, &[leading, done]);
            let operands = [b.read(rest), b.coordinate(extents, axis)];
            let [coordinate, quotient] = [Op::Rem, Op::Div].map(|op| b.exact(op, &operands));
            b.assign(Place::from(row_start).then(Step::Index(axis)), coordinate);
            b.assign(rest, quotient);
        });
        let array = b.read(row_start);
        let each_row = b.close(outer);
        let value = Expr::WithLast { array, last: axes[1].counter };
        let each_point = b.nested(|b| b.push(Action::Let { var: point, value }));
        Self { axes, each_row, each_point }
    }
}

/// The same loop with one point for all its counters, if they only index arguments, unchecked and
/// in their own order. Nothing else may reach those views, since their axes may then be fused.
pub fn by_points(
    b: &mut Builder<'_>,
    memories: &[Memory],
    domain: Domain,
    body: Block,
) -> (Domain, Block) {
    let axes = match &domain {
        Domain::Axes(axes) if axes.len() > 1 && !has_loops(&body) => axes,
        _ => return (domain, body),
    };
    let (by, point, mut fused) =
        (Point::Axes(domain.counters()), b.fresh(Kind::Unknown), Vec::new());
    let mut whole = body.clone();
    reindex(&mut whole, &used_variables(&body), [&by, &Point::Whole(point)], &mut fused);
    let has_other_use = any_statement(&whole, |action| {
        let reached = match action {
            Action::Let { value: Expr::Extent { memory, .. }, .. } => Some(*memory),
            _ => action.access().filter(|(_, at, _)| at.vars() != [point]).map(|(view, ..)| view),
        };
        action.lends_view()
            || reached.is_some_and(|it| fused.contains(&it))
            || action.operands().iter().any(|it| by.vars().contains(it))
    });
    if has_other_use
        || fused.is_empty()
        || fused.iter().any(|it| memories[it.0].origin != Origin::Argument)
        || axes.iter().any(|it| !b.is_zero(it.start) || b.variables[it.end].kind != Kind::Usize)
    {
        return (domain, body);
    }
    let extents = b.define(Kind::Unknown, Expr::Array(axes.iter().map(|it| it.end).collect()));
    (Domain::Whole { point, extents }, whole)
}

/// Also drops the mentions of the old index that do nothing.
fn reindex(
    block: &mut Block,
    uses: &HashMap<Var, usize>,
    [old, new]: [&Point; 2],
    views: &mut Vec<MemoryId>,
) {
    block.retain(|it| match &it.action {
        Action::CheckIndex { safety, .. } => *safety != Safety::Proved,
        Action::Let { var, value: Expr::Array(index) } => {
            index != old.vars() || uses.contains_key(var)
        }
        _ => true,
    });
    for Statement { action, .. } in block {
        if let Action::Let { value: Expr::Load { memory, index, .. }, .. }
        | Action::Store { memory, index, .. } = action
            && index == old
        {
            *index = new.clone();
            views.push(*memory);
        }
        action.blocks_mut().into_iter().for_each(|it| reindex(it, uses, [old, new], views));
    }
}

/// The views whose axes may be fused while `blocks` run, which then hand back `results`.
///
/// The points then come in any order and are not real ones, and no other index means anything. So
/// the point may only index arguments, unchecked, and must be the only index of generic rank.
pub fn elementwise_views(
    memories: &[Memory],
    point: Var,
    blocks: &[&Block],
    results: &[Var],
) -> Option<Vec<MemoryId>> {
    let (mut views, mut is_elementwise) = (Vec::new(), !results.contains(&point));
    let mut visit = |statement: &Statement| {
        let (memory, index, is_store) = match &statement.action {
            Action::Let { value: Expr::Load { memory, index, .. }, .. } => (*memory, index, false),
            Action::Store { memory, index, value, .. } if *value != point => (*memory, index, true),
            Action::CheckIndex { safety: Safety::Proved, .. } => return,
            other => return is_elementwise &= !other.operands().contains(&point),
        };
        // A view of generic rank has no index of the other form.
        if let Point::Whole(index) = index {
            is_elementwise &= *index == point && memories[memory.0].origin == Origin::Argument;
            views.retain(|other| *other != memory || !is_store);
            if !views.contains(&memory) {
                // The first view decides the order, and scattered stores cost more than loads.
                views.insert(if is_store { 0 } else { views.len() }, memory);
            }
        }
    };
    blocks.iter().for_each(|block| for_each_statement(block, &mut visit));
    (is_elementwise && !views.is_empty()).then_some(views)
}
