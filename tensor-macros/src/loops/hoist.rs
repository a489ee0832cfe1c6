//! Moves what a loop repeats unchanged to before it.
//!
//! LLVM cannot move a load: a gather is a call, and any store might alias it. Only what the first
//! iteration is sure to reach is moved, and only if there is a first iteration. The loop must not
//! write the memory.

use std::collections::HashSet;
use std::mem;

use crate::ir::{
    Action, Axis, Block, Builder, Expr, Memory, Op, Var, Variables, accesses, defined_variables,
    written_memories,
};

pub fn hoist_loads(b: &mut Builder<'_>, memories: &[Memory], block: Block) -> Block {
    b.rewrite(block, |b, mut action| {
        for inner in action.blocks_mut() {
            *inner = hoist_loads(b, memories, mem::take(inner));
        }
        let Action::For { axis, body } = action else {
            return b.push(action);
        };
        let mut rest = body.clone();
        let before = take(&mut rest, &invariants(b.variables, memories, &[axis], &body, false));
        if accesses(&before).is_empty() {
            return b.push(Action::For { axis, body });
        }
        b.note("HoistedLoads");
        let runs = b.op(Op::Lt, &[axis.start, axis.end]);
        b.when(runs, |b| {
            b.extend(before);
            b.push(Action::For { axis, body: rest });
        });
    })
}

/// Removes the definitions of `vars`, and gives them.
pub fn take(body: &mut Block, vars: &HashSet<Var>) -> Block {
    body.extract_if(.., |it| matches!(&it.action, Action::Let { var, .. } if vars.contains(var)))
        .collect()
}

/// The definitions that may move. Only in a loop whose iterations have no order may they fault.
pub fn invariants(
    variables: &Variables,
    memories: &[Memory],
    axes: &[Axis],
    body: &Block,
    is_parallel: bool,
) -> HashSet<Var> {
    let written = written_memories(body);
    let mut changing = defined_variables(body);
    changing.extend(axes.iter().map(|axis| axis.counter));
    let mut moved = HashSet::new();
    for statement in body {
        let (var, value) = match &statement.action {
            Action::Let { var, value } => (*var, value),
            Action::Assign { .. } => continue,
            other if other.is_remark() => continue,
            _ => break,
        };
        let may_fault = statement.action.may_fault(variables, memories);
        let can_move = match value {
            Expr::Load { memory, .. } => !may_fault && !written.contains(memory),
            Expr::Op { .. } => !may_fault || is_parallel,
            other => matches!(other, Expr::Constant(_)),
        };
        let is_fixed = |it: &Var| !changing.contains(it) && !variables[*it].mutable;
        if can_move && !variables[var].mutable && value.operands().iter().all(is_fixed) {
            changing.remove(&var);
            moved.insert(var);
        } else if may_fault {
            break;
        }
    }
    moved
}
