//! Chooses how many vectors a lane loop keeps in flight.
//!
//! The CPU overlaps short independent iterations by itself. It cannot overlap a chain that runs
//! through a reduction or an inner loop, so those get more vectors, while registers last.

use super::cost::own;
use crate::ir::{
    Action, Axis, Block, Callee, Expr, Flow, Memory, Origin, Safety, Variables, accesses,
    any_statement, assigned_variables, for_each_statement, has_loops,
};
use crate::source::literal_len;

/// A loop with so little arithmetic waits for memory, which serves this many streams quicker than one.
const LIGHT: usize = 4;
const STREAMS: usize = 4;

pub struct Flight {
    pub in_flight: usize,
    pub is_one_group: bool,
    pub streams: usize,
    pub has_wide_edges: bool,
}

pub fn choose(
    variables: &Variables,
    memories: &[Memory],
    axis: &Axis,
    body: &Block,
    flow: &Flow,
) -> Flight {
    let origins: Vec<_> =
        accesses(body).into_iter().map(|(memory, ..)| memories[memory.0].origin).collect();
    let (mut size, mut is_heavy, mut has_chain) = (0, false, matches!(flow, Flow::Fold { .. }));
    let (mut calls_back, mut has_long_array, mut has_border) =
        (origins.contains(&Origin::Passed), false, false);
    for_each_statement(body, &mut |statement| match &statement.action {
        Action::For { body, .. } => {
            has_chain = true;
            // Four vectors of each would not fit the registers.
            is_heavy |= assigned_variables(body).len() >= 4 && !has_loops(body);
            has_border |= body.iter().any(|it| {
                matches!(
                    it.action,
                    Action::Let { value: Expr::Contains { safety: Safety::Unknown, .. }, .. }
                )
            });
        }
        Action::Loop(_) => has_chain = true,
        Action::Let { value: Expr::Invoke { .. }, .. } => (calls_back, is_heavy) = (true, true),
        Action::Let { value: Expr::Repeat { len, .. }, .. } => {
            has_long_array |= literal_len(len).is_none_or(|len| len > 8)
        }
        // Most methods are a few operations.
        action @ Action::Let { value: Expr::Call { callee: Callee::Method(_), .. }, .. } => {
            size += own(action)
        }
        action @ Action::Let { value: Expr::Call { .. }, .. } => {
            (size, is_heavy) = (size + 3 * own(action), true)
        }
        Action::Let { value: Expr::Op { op, .. }, .. } => {
            (size, is_heavy) = (size + op.cost(), is_heavy || op.is_costly())
        }
        _ => {}
    });

    // A scan has one chain, and several reductions have one each.
    let is_sole = !matches!(flow, Flow::Prefix { .. }) && flow.results().len() <= 1;
    let loads_tile = origins == [Origin::Passed, Origin::Tile];
    let wanted = match size {
        ..45 if has_chain && (!is_heavy || matches!(flow, Flow::Fold { .. })) => 4,
        // A caller's view works out its row again at each call, which more vectors share.
        ..=100 if origins.contains(&Origin::Passed) => 4,
        ..=100 => 2,
        _ => 1,
    };
    let room = match axis.literal_count(variables) {
        _ if has_long_array || !is_sole => 1,
        Some(..32) => 1,
        Some(..64) => 2,
        _ => 4,
    };
    // A caller's functions are compiled for one vector and for four.
    let in_flight = match wanted.min(room) {
        2 if calls_back => 1,
        count => count,
    };
    // A border may take most of a row, and a tile's row may be shorter than the vectors.
    let has_wide_edges =
        (has_border || loads_tile) && in_flight > 1 && matches!(flow, Flow::Nothing);
    // The order of the iterations would decide which index a fault names.
    let waits_for_memory = size <= LIGHT
        && is_sole
        && axis.literal_count(variables).is_none()
        && origins.iter().all(|it| *it == Origin::Argument)
        && accesses(body).iter().all(|(memory, ..)| memories[memory.0].is_number)
        && (1..=3).contains(&origins.len())
        && !any_statement(body, |it| {
            !it.blocks().is_empty() || matches!(it, Action::CheckIndex { .. }) && !it.is_remark()
        });
    // The inner loops then run once, and read whole cache lines.
    let is_one_group = axis.literal_count(variables) == Some(16)
        && matches!(flow, Flow::Nothing)
        && has_chain
        && !calls_back
        && !any_statement(body, |it| it.lends_view() || matches!(it, Action::Scratch { .. }));
    Flight {
        in_flight,
        is_one_group,
        streams: if waits_for_memory { STREAMS } else { 1 },
        has_wide_edges,
    }
}
