//! Walks over statements and the variables that they mention.

use std::collections::{HashMap, HashSet};

use super::{
    Action, Argument, Block, Domain, Expr, Flow, Label, Lambda, Memory, MemoryId, Origin, Place,
    Point, Safety, Statement, Var, Variables, Write,
};

/// Gives `blocks` and `blocks_mut` one body.
macro_rules! inner_blocks {
    ($name:ident, $($mutable:ident)?) => {
        /// The blocks directly inside, those of lambdas included.
        pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Block> {
            match self {
                Self::If { then, otherwise, .. } => vec![then, otherwise],
                Self::Labelled { body, .. }
                | Self::Loop(body)
                | Self::For { body, .. }
                | Self::Par { body, .. }
                | Self::Tiles { body, .. }
                | Self::Print { body, .. } => vec![body],
                Self::Reduce(it) => {
                    vec![&$($mutable)? it.elements.body, &$($mutable)? it.combiner.combine.body]
                }
                Self::Scan(it) => vec![
                    &$($mutable)? it.elements.body,
                    &$($mutable)? it.combiner.combine.body,
                    &$($mutable)? it.body,
                ],
                Self::TestLaws(it) => vec![&$($mutable)? it.combiner.combine.body],
                Self::Spread(it) => {
                    let mut blocks = vec![&$($mutable)? it.body];
                    if let Some((combiner, ..)) = &$($mutable)? it.merge {
                        blocks.push(&$($mutable)? combiner.combine.body);
                    }
                    blocks
                }
                Self::Lanes(it) => {
                    let mut blocks = vec![&$($mutable)? it.body];
                    match &$($mutable)? it.flow {
                        Flow::Nothing => {}
                        Flow::Fold { combiner, .. } => {
                            blocks.push(&$($mutable)? combiner.combine.body);
                        }
                        Flow::Prefix { combiner, rest, .. } => {
                            blocks.extend([&$($mutable)? combiner.combine.body, rest]);
                        }
                    }
                    blocks
                }
                Self::Let { value: Expr::Call { arguments, .. }, .. } => {
                    let mut blocks = Vec::new();
                    for argument in arguments {
                        match argument {
                            Argument::Closure(Lambda { body, .. }) => blocks.push(body),
                            Argument::View { read, write, .. } => {
                                blocks.push(&$($mutable)? read.body);
                                if let Some(Lambda { body, .. }) = write {
                                    blocks.push(body);
                                }
                            }
                            _ => {}
                        }
                    }
                    blocks
                }
                _ => Vec::new(),
            }
        }
    };
}

impl Action {
    inner_blocks!(blocks,);
    inner_blocks!(blocks_mut, mut);

    /// The variables that this statement itself reads or assigns, those that its blocks hand back
    /// to it included.
    pub fn operands(&self) -> Vec<Var> {
        let bounds = |domain: &Domain| match domain {
            Domain::Axes(axes) => axes.iter().flat_map(|axis| [axis.start, axis.end]).collect(),
            Domain::Whole { extents, .. } => vec![*extents],
        };
        match self {
            Self::Let { value, .. } => value.operands(),
            Self::Assign { place, value } => place.indices().chain([place.var, *value]).collect(),
            Self::Store { index, value, .. } => [index.vars(), &[*value]].concat(),
            Self::CheckIndex { index, extents, .. } => [index.vars(), extents.vars()].concat(),
            Self::Scratch { extents, .. } => extents.clone(),
            Self::Prefetch { index, .. } => index.vars().to_vec(),
            Self::Ascribe { var, .. } | Self::If { condition: var, .. } => vec![*var],
            Self::SameType { witness: a, var: b } | Self::Assume { low: a, high: b, .. } => {
                vec![*a, *b]
            }
            Self::Tiles { op, .. } => op.operands(),
            Self::Injected { view, index } => [&[*view], index.vars()].concat(),
            Self::For { axis, .. } => vec![axis.start, axis.end],
            Self::Par { domain, .. } => bounds(domain),
            Self::Reduce(it) => {
                let own = [it.elements.value, it.combiner.identity, it.combiner.combine.result];
                [&bounds(&it.domain)[..], &own].concat()
            }
            Self::Scan(it) => vec![
                it.axis.start,
                it.axis.end,
                it.elements.value,
                it.combiner.identity,
                it.combiner.combine.result,
                it.initial,
            ],
            Self::TestLaws(it) => {
                [&it.values[..], &[it.combiner.identity, it.combiner.combine.result]].concat()
            }
            Self::Print { names, .. } => names.iter().map(|(_, var)| *var).collect(),
            Self::Spread(it) => {
                let mut all: Vec<_> = it.cuts.iter().flat_map(|cut| [cut.start, cut.end]).collect();
                all.extend([it.work].into_iter().chain(it.grain.inner_parts));
                if let Some((combiner, value, _)) = &it.merge {
                    all.extend([combiner.identity, combiner.combine.result, *value]);
                }
                all
            }
            Self::Lanes(it) => {
                let mut all = vec![it.axis.start, it.axis.end];
                all.extend(it.interior.iter().flat_map(|needed| [needed.plus, needed.minus]));
                if let Flow::Fold { combiner, value, .. } | Flow::Prefix { combiner, value, .. } =
                    &it.flow
                {
                    all.extend([combiner.identity, combiner.combine.result, *value]);
                }
                if let Flow::Prefix { initial, .. } = &it.flow {
                    all.push(*initial);
                }
                all
            }
            Self::Fail { .. }
            | Self::Labelled { .. }
            | Self::Break(_)
            | Self::Loop(_)
            | Self::Witness(_)
            | Self::Watch(_) => Vec::new(),
        }
    }

    /// What this statement itself loads or stores, and how it writes if it does.
    pub fn access(&self) -> Option<(MemoryId, &Point, Option<Write>)> {
        match self {
            Self::Let { value: Expr::Load { memory, index }, .. } => Some((*memory, index, None)),
            Self::Store { memory, index, how, .. } => Some((*memory, index, Some(*how))),
            _ => None,
        }
    }

    /// Whether this statement itself may fault. A helper's view may be computed, so an access to it may.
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
            Self::Assign { place, .. } => vec![place.var],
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

impl Expr {
    pub fn operands(&self) -> Vec<Var> {
        match self {
            Self::Constant(_) | Self::Blank | Self::Identity(_) | Self::Extent { .. } => Vec::new(),
            Self::Read(place) => place.indices().chain([place.var]).collect(),
            Self::Op { operands, .. }
            | Self::Invoke { operands, .. }
            | Self::Tuple(operands)
            | Self::Array(operands) => operands.clone(),
            Self::Repeat { value: var, .. }
            | Self::FuseAxes { extents: var, .. }
            | Self::Len(Place { var, .. }) => vec![*var],
            Self::WithLast { array, last } => vec![*array, *last],
            Self::Struct { fields, .. } => fields.iter().map(|(_, var)| *var).collect(),
            Self::Contains { index, extents, .. } => [index.vars(), extents.vars()].concat(),
            Self::Load { index, .. } => index.vars().to_vec(),
            Self::Call { arguments, .. } => arguments
                .iter()
                .flat_map(|argument| match argument {
                    Argument::Value(var) | Argument::Mutable(var) => vec![*var],
                    Argument::Closure(lambda) => vec![lambda.result],
                    Argument::Helper(..) => Vec::new(),
                    Argument::View { extents, read, write, .. } => {
                        let results = [read].into_iter().chain(write).map(|lambda| lambda.result);
                        results.chain([*extents]).collect()
                    }
                })
                .collect(),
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
pub fn used_variables(block: &Block) -> HashMap<Var, usize> {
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
    for_each_statement(block, &mut |statement| match &statement.action {
        Action::Let { var, value } => {
            defined.insert(*var);
            if let Expr::Call { arguments, .. } = value {
                let lambdas = arguments.iter().flat_map(Argument::lambdas);
                defined.extend(lambdas.flat_map(|lambda| &lambda.parameters));
            }
        }
        Action::Store { old, .. } => defined.extend(*old),
        Action::For { axis, .. } => defined.extend([axis.counter]),
        Action::Par { domain, .. } => defined.extend(domain.counters()),
        Action::Reduce(it) => {
            defined.extend(it.domain.counters().into_iter().chain([it.result]));
            defined.extend(&it.combiner.combine.parameters);
        }
        Action::Scan(it) => {
            defined.extend([it.axis.counter, it.total]);
            defined.extend(&it.combiner.combine.parameters);
        }
        _ => {}
    });
    defined
}

impl Argument {
    pub fn lambdas(&self) -> Vec<&Lambda> {
        match self {
            Self::Closure(lambda) => vec![lambda],
            Self::View { read, write, .. } => [read].into_iter().chain(write).collect(),
            Self::Value(_) | Self::Mutable(_) | Self::Helper(..) => Vec::new(),
        }
    }
}
