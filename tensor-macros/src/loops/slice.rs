//! Takes from a block the statements that some of its values need, so that they can be computed apart.

use std::collections::HashSet;

use crate::ir::{
    Action, Block, Builder, Statement, Var, assigned_variables, defined_variables, used_variables,
};

/// The positions of the statements from which `roots` come, with what those say of their types.
pub fn needed_by(block: &[Statement], roots: &[Var]) -> Vec<usize> {
    let (mut needed, mut positions) = (roots.iter().copied().collect::<HashSet<_>>(), Vec::new());
    for position in (0..block.len()).rev() {
        let one = &block[position..=position];
        let gives = match one[0].action {
            Action::Ascribe { var, .. } | Action::SameType { var, .. } => [var].into(),
            _ => &defined_variables(one) | &assigned_variables(one),
        };
        if !gives.is_disjoint(&needed) {
            needed.extend(used_variables(one).into_keys());
            positions.push(position);
        }
    }
    positions.reverse();
    positions
}

pub fn slice(block: &[Statement], roots: &[Var]) -> Block {
    needed_by(block, roots).into_iter().map(|position| block[position].clone()).collect()
}

/// rustc then infers the same types in each copy of `block`, also in one that uses few of its values.
pub fn with_shared_types(b: &mut Builder<'_>, block: Block) -> Block {
    let mut tied = Block::new();
    for statement in block {
        let tie = match statement.action {
            Action::Witness(witness) => {
                b.push(Action::Witness(witness));
                continue;
            }
            Action::Let { var, .. } if !b.variables[var].kind.is_index() => {
                let witness = b.witness();
                b.nested(|b| b.same_type(witness, var))
            }
            _ => Block::new(),
        };
        tied.extend([statement].into_iter().chain(tie));
    }
    tied
}
