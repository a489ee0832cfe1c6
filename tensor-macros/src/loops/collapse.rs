//! Makes one `par` of two that nest, and computes the bounds of inner loops before the outer one.
//!
//! The iterations of the two together are as independent as those of each. What precedes the inner
//! one is then repeated for each of its points, or never run. So it must not fault, cost much, or
//! read what the loop writes.

use std::mem;

use super::hoist::{invariants, take};
use super::serial::has_points;
use super::slice::slice;
use crate::ir::{
    Action, Axis, Block, Builder, Domain, Expr, Memory, Statement, defined_variables,
    for_each_statement, written_memories,
};

pub fn collapse_nests(b: &mut Builder<'_>, memories: &[Memory], block: Block) -> Block {
    b.rewrite(block, |b, action| match action {
        Action::Par { domain: Domain::Axes(axes), body, proved } => {
            collapse(b, memories, axes, body, proved)
        }
        // A device takes the loop of a tile's load as it stands.
        Action::Tiles { .. } => b.push(action),
        mut other => {
            for inner in other.blocks_mut() {
                *inner = collapse_nests(b, memories, mem::take(inner));
            }
            b.push(other);
        }
    })
}

/// Replaces each `Par` that no other parallel construct holds by what `replace` pushes for it.
pub fn each_outermost(
    b: &mut Builder<'_>,
    block: Block,
    replace: &mut impl FnMut(&mut Builder<'_>, Action),
) -> Block {
    b.rewrite(block, |b, mut action| match action {
        Action::Par { .. } => replace(b, action),
        Action::If { .. } | Action::For { .. } | Action::Loop(_) | Action::Labelled { .. } => {
            for inner in action.blocks_mut() {
                *inner = each_outermost(b, mem::take(inner), replace);
            }
            b.push(action);
        }
        _ => b.push(action),
    })
}

fn collapse(
    b: &mut Builder<'_>,
    memories: &[Memory],
    mut axes: Vec<Axis>,
    mut body: Block,
    proved: bool,
) {
    let mut bounds = Vec::new();
    for_each_statement(&body, &mut |statement| {
        let domain = match &statement.action {
            Action::Par { domain, .. } => domain,
            Action::Reduce(it) => &it.domain,
            _ => return,
        };
        if let Domain::Axes(axes) = domain {
            bounds.extend(axes.iter().flat_map(|axis| [axis.start, axis.end]));
        }
    });
    let fixed = invariants(b.variables, memories, &axes, &body, true);
    bounds.retain(|var| fixed.contains(var));
    if !bounds.is_empty() {
        // What may fault moves too, since a proof after it may rest on it.
        let last = body
            .iter()
            .rposition(|it| matches!(it.action, Action::Let { var, .. } if bounds.contains(&var)));
        bounds.extend(body[..last.unwrap_or(0)].iter().filter_map(|it| match it.action {
            Action::Let { var, .. } if it.action.may_fault(b.variables, memories) => Some(var),
            _ => None,
        }));
        let moved = defined_variables(&slice(&body, &bounds));
        let (lifted, runs) = (take(&mut body, &moved), has_points(b, &axes));
        let nest = |b: &mut Builder<'_>| {
            b.extend(lifted);
            collapse(b, memories, axes, body, proved);
        };
        return match runs {
            Some(runs) => b.when(runs, nest),
            None => nest(b),
        };
    }
    if can_join(b, memories, &axes, &body)
        && let Some(Action::Par { domain: Domain::Axes(inner), body: rest, .. }) =
            body.pop().map(|it| it.action)
    {
        b.note("CollapsedLoops");
        axes.extend(inner);
        return collapse(b, memories, axes, [body, rest].concat(), proved);
    }
    let body = collapse_nests(b, memories, body);
    b.push(Action::Par { domain: Domain::Axes(axes), body, proved });
}

fn can_join(b: &Builder<'_>, memories: &[Memory], axes: &[Axis], body: &Block) -> bool {
    let Some((Statement { action: Action::Par { domain: Domain::Axes(inner), .. }, .. }, before)) =
        body.split_last()
    else {
        return false;
    };
    let (written, mut changing) = (written_memories(body), defined_variables(before));
    changing.extend(axes.iter().map(|axis| axis.counter));
    let can_repeat = |Statement { action, .. }: &Statement| match action {
        Action::Let { var, value } => {
            let is_cheap = match value {
                Expr::Load { memory, .. } => !written.contains(memory),
                Expr::Op { op, .. } => !op.is_costly(),
                other => !matches!(other, Expr::Repeat { .. }),
            };
            let is_steady =
                value.operands().iter().chain([var]).all(|it| !b.variables[*it].mutable);
            is_cheap && is_steady && !action.may_fault(b.variables, memories)
        }
        other => other.is_remark(),
    };
    before.iter().all(can_repeat)
        && inner.iter().all(|axis| !changing.contains(&axis.start) && !changing.contains(&axis.end))
}
