//! Walks over statements and the variables that they mention.

use std::collections::{HashMap, HashSet};

use super::{
    Action, Argument, Block, Expr, Label, Memory, MemoryId, Origin, Point, Safety, Statement,
    TileOp, Var, Variables, Write,
};

impl Action {
    /// The blocks directly inside, those of lambdas included.
    pub fn blocks(&self) -> Vec<&Block> {
        let mut blocks = Vec::new();
        if !self.is_plain_value() {
            self.parts(&mut |part| blocks.extend(part.block()));
        }
        blocks
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        let mut blocks = Vec::new();
        if !self.is_plain_value() {
            self.parts_mut(&mut |part| blocks.extend(part.block()));
        }
        blocks
    }

    /// Most statements are such, and the macro itself runs unoptimised in a debug build.
    fn is_plain_value(&self) -> bool {
        matches!(self, Self::Let { value, .. } if !matches!(value, Expr::Call { .. }))
    }

    /// The variables that this statement itself reads or assigns, those that its blocks hand back
    /// to it included.
    pub fn operands(&self) -> Vec<Var> {
        let mut operands = Vec::new();
        self.parts(&mut |part| operands.extend(part.used()));
        operands
    }

    /// Whether it only tells rustc or the analyses something.
    pub fn is_remark(&self) -> bool {
        matches!(
            self,
            Self::CheckIndex { safety: Safety::Proved, .. }
                | Self::Assume { .. }
                | Self::Ascribe { .. }
                | Self::Witness(_)
                | Self::SameType { .. }
                | Self::Injected { .. }
        )
    }

    /// Whether it calls a helper and passes it a view, over which that may loop.
    pub fn lends_view(&self) -> bool {
        matches!(self, Self::Let { value: Expr::Call { arguments, .. }, .. }
            if arguments.iter().any(|it| matches!(it, Argument::View { .. })))
    }

    /// Whether it gives a value and does nothing else, but perhaps fault.
    pub fn only_computes(&self) -> bool {
        match self {
            Self::Let { value: Expr::Call { arguments, .. }, .. } => {
                arguments.iter().all(|it| matches!(it, Argument::Value(_)))
            }
            Self::Let { value: Expr::Invoke { adds, .. }, .. } => !adds,
            other => matches!(other, Self::Let { .. }),
        }
    }

    /// What this statement itself loads or stores, and how it writes if it does.
    pub fn access(&self) -> Option<(MemoryId, &Point, Option<Write>)> {
        match self {
            Self::Let { value: Expr::Load { memory, index, .. }, .. } => {
                Some((*memory, index, None))
            }
            Self::Store { memory, index, how, .. } => Some((*memory, index, Some(*how))),
            _ => None,
        }
    }

    /// Whether it loads or stores only a part of an element.
    pub fn reaches_part(&self) -> bool {
        matches!(self, Self::Let { value: Expr::Load { path, .. }, .. } | Self::Store { path, .. } if !path.is_empty())
    }

    /// Whether this statement itself may fault. An overloaded operator counts as a number's would, so
    /// nothing may run one that the source does not. A helper's view may be computed, so an access to it may.
    pub fn may_fault(&self, variables: &Variables, memories: &[Memory]) -> bool {
        match self {
            Self::Let { value: Expr::Op { op, operands, safety, .. }, .. } => {
                *safety != Safety::Proved && op.can_fault(variables[operands[0]].kind)
            }
            Self::Let { value: Expr::Call { .. } | Expr::Invoke { .. }, .. }
            | Self::Fail { .. } => true,
            Self::CheckIndex { safety, .. } => *safety != Safety::Proved,
            other => other.access().is_some_and(|(it, ..)| memories[it.0].origin == Origin::Passed),
        }
    }

    /// The variables that this statement assigns, or lends to a helper that may.
    pub fn assigned(&self) -> Vec<Var> {
        match self {
            Self::Assign { place, .. } | Self::Accumulate { place, .. } => vec![place.var],
            Self::Let { value: Expr::Call { arguments, .. }, .. } => arguments
                .iter()
                .filter_map(|argument| match argument {
                    Argument::Mutable(var) => Some(*var),
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// Visits each statement before the ones inside it.
pub fn for_each_statement<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        for inner in statement.action.blocks() {
            for_each_statement(inner, visit);
        }
    }
}

/// Visits each mention of a memory in a block that has not been lowered.
pub fn for_each_memory(block: &mut [Statement], visit: &mut impl FnMut(&mut MemoryId)) {
    for Statement { action, .. } in block {
        match action {
            Action::Store { memory, .. }
            | Action::Scratch { memory, .. }
            | Action::Tiles { op: TileOp::Fill { tile: memory, .. }, .. }
            | Action::Let {
                value:
                    Expr::Load { memory, .. }
                    | Expr::PartLen { memory, .. }
                    | Expr::Extent { memory, .. },
                ..
            } => visit(memory),
            Action::Tiles { op: TileOp::Multiply(product), .. } => {
                visit(&mut product.total);
                product.operands.iter_mut().for_each(|(tile, _)| visit(tile));
            }
            _ => {}
        }
        action.blocks_mut().into_iter().for_each(|inner| for_each_memory(inner, visit));
    }
}

/// Each load and store anywhere in `block`, as [`Action::access`] gives it.
pub fn accesses(block: &[Statement]) -> Vec<(MemoryId, &Point, Option<Write>)> {
    let mut found = Vec::new();
    for_each_statement(block, &mut |statement| found.extend(statement.action.access()));
    found
}

/// The variables from outside `block` that it assigns.
pub fn assigned_variables(block: &[Statement]) -> HashSet<Var> {
    let (mut assigned, mut own) = (HashSet::new(), HashSet::new());
    for_each_statement(block, &mut |statement| {
        assigned.extend(statement.action.assigned());
        if let Action::Let { var, .. } = &statement.action {
            own.insert(*var);
        }
    });
    &assigned - &own
}

/// Whether `block` holds a `Break` to a label that is outside it and is not `own`.
pub fn jumps_out(block: &[Statement], own: Option<Label>) -> bool {
    let (mut inside, mut jumps) = (own.into_iter().collect::<HashSet<_>>(), false);
    for_each_statement(block, &mut |statement| match &statement.action {
        Action::Labelled { label, .. } => inside.extend([*label]),
        Action::Break(label) => jumps |= !inside.contains(label),
        _ => {}
    });
    jumps
}

/// How often each variable is mentioned.
pub fn used_variables(block: &[Statement]) -> HashMap<Var, usize> {
    let mut uses = HashMap::new();
    for_each_statement(block, &mut |statement| {
        for var in statement.action.operands() {
            *uses.entry(var).or_default() += 1;
        }
    });
    uses
}

/// The variables that are defined anywhere in `block`.
pub fn defined_variables(block: &[Statement]) -> HashSet<Var> {
    let mut defined = HashSet::new();
    for_each_statement(block, &mut |it| {
        it.action.parts(&mut |part| defined.extend(part.defined()))
    });
    defined
}

/// Whether any statement anywhere in `block` is such.
pub fn any_statement(block: &[Statement], mut is_such: impl FnMut(&Action) -> bool) -> bool {
    let mut found = false;
    for_each_statement(block, &mut |statement| found = found || is_such(&statement.action));
    found
}

pub fn has_loops(block: &[Statement]) -> bool {
    any_statement(block, |it| {
        matches!(
            it,
            Action::For { .. }
                | Action::Loop(_)
                | Action::Par { .. }
                | Action::Reduce(_)
                | Action::Scan(_)
        ) || it.lends_view()
    })
}

/// The memories that `block` may change, tiles included.
pub fn written_memories(block: &[Statement]) -> HashSet<MemoryId> {
    let mut written = HashSet::new();
    for_each_statement(block, &mut |statement| match &statement.action {
        Action::Store { memory, .. }
        | Action::Scratch { memory, .. }
        | Action::Tiles { op: TileOp::Fill { tile: memory, .. }, .. } => written.extend([*memory]),
        Action::Tiles { op: TileOp::Multiply(product), .. } => written.extend([product.total]),
        _ => {}
    });
    written
}
