//! Checks the rules that every pass must keep.

use std::collections::HashSet;

use super::{Action, Block, Expr, Function, Label, MemoryId, Origin, Part, Var, any_statement};

/// Gives the first rule that `function` breaks.
pub fn verify(function: &Function) -> Result<(), String> {
    let memories = (0..function.memories.len()).map(MemoryId);
    let witnesses = function.skeleton.iter().flat_map(|it| &it.witnesses);
    let given: HashSet<_> = function.inputs.iter().chain(witnesses).copied().collect();
    let mut verifier = Verifier {
        function,
        defined: given.clone(),
        visible: given,
        scopes: vec![Vec::new()],
        memories: memories
            .filter(|it| {
                matches!(function.memories[it.0].origin, Origin::Argument | Origin::Passed)
            })
            .collect(),
        labels: Vec::new(),
        is_in_lanes: false,
        problem: None,
    };
    verifier.block(&function.body);
    verifier.used(function.result);
    verifier.problem.map_or(Ok(()), Err)
}

struct Verifier<'a> {
    function: &'a Function,
    defined: HashSet<Var>,
    visible: HashSet<Var>,
    scopes: Vec<Vec<Var>>,
    memories: Vec<MemoryId>,
    /// Those that a `Break` can reach from here.
    labels: Vec<Label>,
    is_in_lanes: bool,
    problem: Option<String>,
}

impl Verifier<'_> {
    fn require(&mut self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds {
            self.problem.get_or_insert_with(problem);
        }
    }

    fn used(&mut self, var: Var) {
        self.require(self.visible.contains(&var), || format!("v{} is not in scope", var.0));
    }

    fn block(&mut self, block: &Block) {
        let memories = self.memories.len();
        block.iter().for_each(|statement| self.action(&statement.action));
        self.memories.truncate(memories);
    }

    fn action(&mut self, action: &Action) {
        for var in action.assigned() {
            self.require(self.function.variables[var].mutable, || {
                format!("v{} is assigned, and is not mutable", var.0)
            });
        }
        if let Some((memory, ..)) = action.access() {
            self.require(self.memories.contains(&memory), || {
                format!("m{} is not in scope", memory.0)
            });
        }
        let (labels, was_in_lanes) = (self.labels.clone(), self.is_in_lanes);
        match action {
            Action::Scratch { memory, .. } => self.memories.push(*memory),
            Action::Labelled { label, .. } => self.labels.push(*label),
            Action::Break(label) => {
                self.require(labels.contains(label), || format!("'{} cannot be reached", label.0));
            }
            Action::Spread(_) | Action::Lanes(_) => {
                self.require(!was_in_lanes, || "lanes hold a loop for lanes or threads".into());
                self.is_in_lanes = matches!(action, Action::Lanes(_));
                self.labels.clear();
            }
            Action::Par { .. } | Action::Reduce(_) | Action::Scan(_) => self.labels.clear(),
            // Its views would no longer be as packed as they were found to be.
            Action::Versions(it) => {
                let fuses =
                    |it: &Action| matches!(it, Action::Let { value: Expr::FuseAxes { .. }, .. });
                self.require(!any_statement(&it.then, fuses), || "packed views are fused".into());
            }
            _ => {}
        }
        action.parts(&mut |part| self.part(part));
        (self.labels, self.is_in_lanes) = (labels, was_in_lanes);
    }

    fn part(&mut self, part: Part<&Var, &Block>) {
        match part {
            Part::Use(var) => self.used(*var),
            Part::Define(var) => {
                let is_new = self.defined.insert(*var);
                self.require(is_new, || format!("v{} is defined twice", var.0));
                self.visible.insert(*var);
                self.scopes.last_mut().expect("the function is a scope").push(*var);
            }
            Part::Block(block) => self.block(block),
            Part::Enter => self.scopes.push(Vec::new()),
            Part::Leave => self
                .scopes
                .pop()
                .into_iter()
                .flatten()
                .for_each(|var| _ = self.visible.remove(&var)),
            Part::Mention(_) => {}
        }
    }
}
