//! Removes the statements of a simplified program that cannot change what it does.
//!
//! Whatever may fault stays, and so does a loop with no count.

use super::walk::{Effects, blocks_mut, is_checked, reads, variable, visit};
use crate::program::{Block, Operand, Statement};

/// `variables` is how many the program has, and `results` are read after `body`.
pub fn prune(body: &mut Block, variables: usize, results: &[Operand]) {
    let mut uses = vec![0usize; variables];
    results.iter().filter_map(|&result| variable(result)).for_each(|var| uses[var.0] += 1);
    visit(body, &mut |statement| reads(statement).for_each(|var| uses[var.0] += 1));
    while sweep(body, &mut uses) {}
}

/// Goes backwards, so that a chain of unused values falls in one sweep.
fn sweep(block: &mut Block, uses: &mut [usize]) -> bool {
    let mut changed = false;
    let mut kept = Vec::with_capacity(block.len());
    while let Some(mut statement) = block.pop() {
        for inner in blocks_mut(&mut statement).into_iter().rev() {
            changed |= sweep(inner, uses);
        }
        if is_idle(&statement, uses) {
            changed = true;
            visit(&[statement], &mut |gone| reads(gone).for_each(|var| uses[var.0] -= 1));
        } else {
            kept.push(statement);
        }
    }
    kept.reverse();
    *block = kept;
    changed
}

fn is_idle(statement: &Statement, uses: &[usize]) -> bool {
    match statement {
        Statement::Let { to, op, .. } => uses[to.0] == 0 && !is_checked(*op),
        Statement::Load { to, .. } => uses[to.0] == 0,
        Statement::Declare { var, .. } | Statement::Assign { var, .. } => uses[var.0] == 0,
        Statement::If { then, otherwise, .. } => then.is_empty() && otherwise.is_empty(),
        Statement::Labelled { body, .. }
        | Statement::For { body, .. }
        | Statement::Par { body, .. } => body.is_empty(),
        Statement::Reduce { results, .. } => {
            results.iter().all(|var| uses[var.0] == 0) && !Effects::of_one(statement).may_fault
        }
        _ => false,
    }
}
