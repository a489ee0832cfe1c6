//! Replaces jumps by branches, so that a block can be run backwards.
//!
//! What remains is a loop that ends early. It is all that its `Labelled` holds, and only the last
//! statements of its body jump.

use std::collections::{BTreeSet, HashMap};

use crate::ir::{Action, Block, Builder, Label, Op, Statement, Var, for_each_statement};

pub fn structure(b: &mut Builder<'_>, block: Block) -> Block {
    Structurer { flags: HashMap::new() }.block(b, block, &[])
}

struct Structurer {
    /// Each says whether the code is on its way to the end of that label.
    flags: HashMap<Label, Var>,
}

/// The labels outside it that it jumps to.
fn exits(statement: &Statement) -> Vec<Label> {
    let (mut inside, mut left) = (BTreeSet::new(), BTreeSet::new());
    for_each_statement(std::slice::from_ref(statement), &mut |it| match it.action {
        Action::Labelled { label, .. } => _ = inside.insert(label.0),
        Action::Break(label) => _ = left.insert(label.0),
        _ => {}
    });
    left.difference(&inside).map(|it| Label(*it)).collect()
}

fn always_jumps(block: &Block) -> bool {
    block.iter().any(|it| match &it.action {
        Action::Break(_) => true,
        Action::If { then, otherwise, .. } => always_jumps(then) && always_jumps(otherwise),
        _ => false,
    })
}

impl Structurer {
    /// Nothing runs between the end of `block` and the ends of the labels in `ending`.
    fn block(&mut self, b: &mut Builder<'_>, block: Block, ending: &[Label]) -> Block {
        b.nested(|b| {
            let mut statements = block.into_iter();
            while let Some(mut statement) = statements.next() {
                let exits = exits(&statement);
                if exits.is_empty() {
                    self.statement(b, statement, &[]);
                    continue;
                }
                let mut rest: Block = statements.collect();
                match &mut statement.action {
                    Action::If { then, otherwise, .. } if always_jumps(then) => {
                        otherwise.append(&mut rest)
                    }
                    Action::If { then, otherwise, .. } if always_jumps(otherwise) => {
                        then.append(&mut rest)
                    }
                    Action::Break(_) => rest.clear(),
                    _ => {}
                }
                if rest.is_empty() {
                    return self.statement(b, statement, ending);
                }
                self.statement(b, statement, &[]);
                let flags: Vec<_> = exits.iter().map(|it| b.read(self.flags[it])).collect();
                let condition = flags
                    .into_iter()
                    .reduce(|any, it| b.op(Op::Or, &[any, it]))
                    .expect("it has an exit");
                let otherwise = self.block(b, rest, ending);
                return b.push(Action::If { condition, then: Block::new(), otherwise });
            }
        })
    }

    fn declare(&mut self, b: &mut Builder<'_>, label: Label) {
        let lowered = b.boolean(false);
        let flag = b.mutable(lowered);
        b.variables[flag].is_number = true;
        self.flags.insert(label, flag);
    }

    fn raise(&self, b: &mut Builder<'_>, label: Label) {
        let raised = b.boolean(true);
        b.assign(self.flags[&label], raised);
    }

    fn statement(&mut self, b: &mut Builder<'_>, mut statement: Statement, ending: &[Label]) {
        let exits = exits(&statement);
        (b.span, b.source) = (statement.span, None);
        match &mut statement.action {
            Action::Break(label) if ending.contains(label) => return,
            Action::Break(label) => return self.raise(b, *label),
            Action::Labelled { label, body } => {
                self.declare(b, *label);
                let body = self.block(b, std::mem::take(body), &[ending, &[*label]].concat());
                return b.extend(body);
            }
            Action::For { body, .. } | Action::Loop(body) if !exits.is_empty() => {
                // Each turn has flags of its own, so that it starts from no more state than it did.
                let (outer, end) = (self.flags.clone(), b.variables.label());
                *body = b.nested(|b| {
                    exits.iter().for_each(|it| self.declare(b, *it));
                    let turn = self.block(b, std::mem::take(body), &[]);
                    b.extend(turn);
                    let own = std::mem::replace(&mut self.flags, outer);
                    for label in &exits {
                        let leaves = b.read(own[label]);
                        b.when(leaves, |b| {
                            self.raise(b, *label);
                            b.push(Action::Break(end));
                        });
                    }
                });
                return b.push(Action::Labelled { label: end, body: vec![statement] });
            }
            action => {
                let ending = if matches!(action, Action::If { .. }) { ending } else { &[] };
                for inner in action.blocks_mut() {
                    *inner = self.block(b, std::mem::take(inner), ending);
                }
            }
        }
        b.extend(vec![statement]);
    }
}
