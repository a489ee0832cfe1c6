//! Moves loads that a serial loop repeats unchanged to before it.
//!
//! LLVM cannot: a gather is a call, and any store might alias it. Only what the first iteration is
//! sure to reach is moved, and only if there is a first iteration. The loop must not write the memory.

use std::collections::HashSet;
use std::mem;

use crate::ir::{
    Action, Axis, Block, Builder, Expr, Memory, Op, Var, defined_variables, written_memories,
};

pub fn hoist_loads(b: &mut Builder<'_>, memories: &[Memory], block: Block) -> Block {
    b.rewrite(block, |b, mut action| {
        for inner in action.blocks_mut() {
            *inner = hoist_loads(b, memories, mem::take(inner));
        }
        let Action::For { axis, body } = action else {
            return b.push(action);
        };
        let moved = invariants(b, memories, &axis, &body);
        let (before, body): (Block, Block) = body
            .into_iter()
            .partition(|it| matches!(&it.action, Action::Let { var, .. } if moved.contains(var)));
        if moved.is_empty() {
            return b.push(Action::For { axis, body });
        }
        b.note("HoistedLoads");
        let runs = b.op(Op::Lt, &[axis.start, axis.end]);
        b.when(runs, |b| {
            b.extend(before);
            b.push(Action::For { axis, body });
        });
    })
}

/// The definitions to move. There are none unless a load is among them.
fn invariants(b: &Builder<'_>, memories: &[Memory], axis: &Axis, body: &Block) -> HashSet<Var> {
    let written = written_memories(body);
    let mut changing = defined_variables(body);
    changing.insert(axis.counter);
    let (mut moved, mut has_load) = (HashSet::new(), false);
    for statement in body {
        let (var, value) = match &statement.action {
            Action::Let { var, value } => (*var, value),
            Action::Assign { .. } => continue,
            other if other.is_remark() => continue,
            _ => break,
        };
        let can_move = match value {
            Expr::Constant(_) => true,
            _ if statement.action.may_fault(b.variables, memories) => break,
            Expr::Load { memory, .. } => !written.contains(memory),
            Expr::Op { .. } => true,
            _ => false,
        };
        let is_fixed = |it: &Var| !changing.contains(it) && !b.variables[*it].mutable;
        if can_move && !b.variables[var].mutable && value.operands().iter().all(is_fixed) {
            changing.remove(&var);
            moved.insert(var);
            has_load |= matches!(value, Expr::Load { .. });
        }
    }
    if has_load { moved } else { HashSet::new() }
}
