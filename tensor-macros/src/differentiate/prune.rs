//! Drops the statements that nothing needs.
//!
//! A block that stays keeps its checks and its jumps, since an access may rest on them.

use std::collections::HashSet;
use std::slice;

use crate::ir::{
    Action, Block, Expr, Function, MemoryId, Origin, Part, Safety, Statement, TileOp, Var,
    Variables, accesses, assigned_variables, defined_variables, for_each_statement, jumps_out,
};

/// What is needed after a block.
#[derive(Clone, Default)]
pub struct Roots {
    pub variables: HashSet<Var>,
    pub memories: HashSet<MemoryId>,
    /// Whether a call back that adds to a gradient is.
    pub calls_back: bool,
    /// Whether a loop stays for the sake of its checks.
    pub faults: bool,
}

impl Roots {
    /// Those of a whole function.
    pub fn of(Function { memories, inputs, result, .. }: &Function) -> Self {
        let views =
            memories.iter().take_while(|it| matches!(it.origin, Origin::Argument | Origin::Passed));
        let extents = views.clone().flat_map(|it| it.extents.vars());
        let variables = extents.chain(inputs).chain([result]).copied().collect();
        Self {
            variables,
            memories: (0..views.count()).map(MemoryId).collect(),
            calls_back: true,
            faults: true,
        }
    }
}

pub fn prune(variables: &Variables, block: &[Statement], roots: Roots) -> Block {
    let mut witnesses = HashSet::new();
    for_each_statement(block, &mut |it| {
        if let Action::Witness(witness) = it.action {
            witnesses.insert(witness);
        }
    });
    let own = declared_memories(block);
    let mut pruner = Pruner { variables, live: roots, own, witnesses, grew: true };
    while std::mem::take(&mut pruner.grew) {
        pruner.mark(block);
    }
    let mut kept = pruner.sweep(block);
    let dropped = &defined_variables(block) - &defined_variables(&kept);
    drop_ties(&mut kept, &dropped);
    kept
}

pub fn declared_memories(block: &[Statement]) -> HashSet<MemoryId> {
    let mut declared = HashSet::new();
    for_each_statement(block, &mut |it| {
        if let Action::Scratch { memory, .. } = it.action {
            declared.insert(memory);
        }
    });
    declared
}

struct Pruner<'a> {
    variables: &'a Variables,
    live: Roots,
    /// The memories that the block declares. What it stores in others is needed only if they are roots.
    own: HashSet<MemoryId>,
    /// Those that the block declares. Each of their values may be the one that has a type.
    witnesses: HashSet<Var>,
    grew: bool,
}

impl Pruner<'_> {
    fn is_needed(&self, action: &Action) -> bool {
        let Roots { variables, memories, calls_back, faults } = &self.live;
        let own = match action {
            Action::Let { value: Expr::Invoke { adds: true, .. }, .. } if *calls_back => true,
            Action::Let { var, value: Expr::Op { op, operands, safety: Safety::Unknown, .. } }
                if *faults =>
            {
                let kind = self.variables[operands[0]].kind;
                variables.contains(var) || (kind.is_index() && op.can_fault(kind))
            }
            Action::Let { var, .. } => {
                variables.contains(var) || action.assigned().iter().any(|it| variables.contains(it))
            }
            Action::Assign { place, .. } | Action::Accumulate { place, .. } => {
                variables.contains(&place.var)
            }
            Action::Store { memory, old, .. } => {
                memories.contains(memory) || old.is_some_and(|it| variables.contains(&it))
            }
            Action::Scratch { memory, .. }
            | Action::Tiles { op: TileOp::Fill { tile: memory, .. }, .. } => {
                return memories.contains(memory);
            }
            Action::Reduce(it) => variables.contains(&it.result),
            Action::CheckIndex { safety, .. } => *faults && *safety == Safety::Unknown,
            Action::Fail { .. } => *faults,
            _ => false,
        };
        own || action.blocks().into_iter().flatten().any(|it| self.is_needed(&it.action))
    }

    fn stays(&self, statement: &Statement) -> bool {
        is_guard(statement) || self.is_needed(&statement.action)
    }

    fn mark(&mut self, block: &[Statement]) {
        for statement @ Statement { action, .. } in block.iter().rev() {
            if let Action::SameType { witness, var } = action
                && self.witnesses.contains(witness)
                && [witness, var].iter().any(|it| self.live.variables.contains(it))
            {
                self.grew |=
                    self.live.variables.insert(*witness) | self.live.variables.insert(*var);
            }
            if !self.stays(statement) {
                continue;
            }
            for var in action.operands() {
                self.grew |= self.live.variables.insert(var);
            }
            let read = match action {
                Action::Let { value: Expr::Load { memory, .. }, .. }
                | Action::Store { memory, .. } => vec![*memory],
                Action::Tiles { op: TileOp::Multiply(it), .. } => {
                    it.operands.map(|(tile, _)| tile).into()
                }
                _ => Vec::new(),
            };
            for memory in read.into_iter().filter(|it| self.own.contains(it)) {
                self.grew |= self.live.memories.insert(memory);
            }
            action.blocks().into_iter().for_each(|inner| self.mark(inner));
        }
    }

    fn sweep(&self, block: &[Statement]) -> Block {
        let is_tie = |action: &Action| {
            matches!(action, Action::SameType { .. } | Action::Witness(_) | Action::Ascribe { .. })
        };
        let kept = block.iter().filter(|it| is_tie(&it.action) || self.stays(it)).map(|it| {
            let mut kept = it.clone();
            kept.action.parts_mut(&mut |part| {
                if let Part::Block(inner) = part {
                    *inner = self.sweep(inner);
                }
            });
            kept
        });
        kept.collect()
    }
}

/// Whether later statements may rest on it.
fn is_guard(statement: &Statement) -> bool {
    matches!(
        statement.action,
        Action::CheckIndex { .. } | Action::Assume { .. } | Action::Injected { .. }
    ) || fails(&statement.action)
        || jumps_out(slice::from_ref(statement), None)
}

fn fails(action: &Action) -> bool {
    match action {
        Action::Fail { .. } => true,
        Action::If { .. } | Action::Labelled { .. } => {
            action.blocks().into_iter().flatten().any(|it| fails(&it.action))
        }
        // Shapes of generic rank are compared so.
        Action::For { body, .. }
            if accesses(body).is_empty() && assigned_variables(body).is_empty() =>
        {
            body.iter()
                .any(|it| fails(&it.action) || matches!(it.action, Action::CheckIndex { .. }))
        }
        _ => false,
    }
}

pub fn drop_ties(block: &mut Block, dropped: &HashSet<Var>) {
    block.retain(|it| !matches!(&it.action, Action::SameType { var, .. } | Action::Ascribe { var, .. } if dropped.contains(var)));
    for statement in block {
        statement.action.blocks_mut().into_iter().for_each(|inner| drop_ties(inner, dropped));
    }
}
