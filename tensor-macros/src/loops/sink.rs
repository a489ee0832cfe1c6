//! Declares a variable inside the loop that alone uses it, so lanes that have left need not keep it.
//!
//! That is legal if it starts as a value that never changes.

use std::collections::HashMap;

use crate::ir::{Action, Block, Expr, Statement, Var, Variables, used_variables};

/// `body` is a whole function's, which returns `result`.
pub fn sink_variables(variables: &Variables, mut body: Block, result: Var) -> Block {
    let mut uses = used_variables(&body);
    *uses.entry(result).or_default() += 1;
    sink(variables, &uses, &mut body);
    body
}

fn sink(variables: &Variables, uses: &HashMap<Var, usize>, block: &mut Block) {
    for mut statement in std::mem::take(block) {
        if let Action::Labelled { body, .. } = &mut statement.action {
            let own = used_variables(body);
            let is_own = |it: &mut Statement| match &it.action {
                Action::Let { var, value: Expr::Read(start) } if variables[*var].mutable => {
                    start.path.is_empty()
                        && !variables[start.var].mutable
                        && own.get(var).is_some_and(|count| uses[var] == *count)
                }
                _ => false,
            };
            body.splice(0..0, block.extract_if(.., is_own));
        }
        statement.action.blocks_mut().into_iter().for_each(|it| sink(variables, uses, it));
        block.push(statement);
    }
}
