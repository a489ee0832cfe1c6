//! Copies code, with new names for all that it defines, so that each variable keeps one definition.

use std::collections::HashMap;

use super::{
    Action, Axis, Block, Builder, Combiner, Elements, Label, Lambda, Part, Statement, Var,
    Variables,
};

/// What stands for each variable and label of the original.
#[derive(Clone, Default)]
pub struct Renaming {
    variables: HashMap<Var, Var>,
    labels: HashMap<Label, Label>,
}

impl Renaming {
    pub fn of(&self, var: Var) -> Var {
        self.variables.get(&var).copied().unwrap_or(var)
    }

    pub fn set(&mut self, var: Var, replacement: Var) {
        self.variables.insert(var, replacement);
    }

    /// A new variable like `var`, which stands for it from now on.
    pub fn fresh(&mut self, variables: &mut Variables, var: Var) -> Var {
        self.variables.insert(var, variables.add_like(var));
        self.of(var)
    }

    /// The same for a label.
    pub fn fresh_label(&mut self, variables: &mut Variables, label: Label) -> Label {
        self.labels.insert(label, variables.label());
        self.labels[&label]
    }

    fn rename(&mut self, variables: &mut Variables, action: &mut Action) {
        match action {
            Action::Labelled { label, .. } => *label = self.fresh_label(variables, *label),
            Action::Break(label) => *label = self.labels.get(label).copied().unwrap_or(*label),
            _ => {}
        }
        action.parts_mut(&mut |part| match part {
            Part::Use(var) | Part::Mention(var) => *var = self.of(*var),
            Part::Define(var) => *var = self.fresh(variables, *var),
            Part::Block(block) => {
                block.iter_mut().for_each(|it| self.rename(variables, &mut it.action))
            }
            Part::Enter | Part::Leave => {}
        });
    }
}

impl Builder<'_> {
    pub fn copy(&mut self, block: &[Statement], names: &mut Renaming) -> Block {
        let mut block = block.to_vec();
        block.iter_mut().for_each(|it| names.rename(self.variables, &mut it.action));
        block
    }

    pub fn copy_action(&mut self, mut action: Action, names: &mut Renaming) -> Action {
        names.rename(self.variables, &mut action);
        action
    }

    pub fn copy_loop(&mut self, axis: Axis, body: &[Statement]) -> (Axis, Block) {
        let names = &mut Renaming::default();
        (
            Axis { counter: names.fresh(self.variables, axis.counter), ..axis },
            self.copy(body, names),
        )
    }

    /// Appends a copy of `block`.
    pub fn paste(&mut self, block: &[Statement], names: &mut Renaming) {
        let block = self.copy(block, names);
        self.extend(block);
    }

    /// Appends a copy of the body, and gives its value.
    pub fn evaluate(&mut self, elements: &Elements, names: &mut Renaming) -> Var {
        self.paste(&elements.body, names);
        names.of(elements.value)
    }

    /// Appends a copy of the body, and gives its result.
    pub fn call(&mut self, lambda: &Lambda, arguments: &[Var]) -> Var {
        let names = &mut Renaming::default();
        for (parameter, argument) in lambda.parameters.iter().zip(arguments) {
            let own = names.fresh(self.variables, *parameter);
            self.alias(own, *argument);
        }
        self.paste(&lambda.body, names);
        names.of(lambda.result)
    }

    pub fn copy_combiner(&mut self, combiner: &Combiner) -> Combiner {
        let (Lambda { parameters, body, result }, names) =
            (&combiner.combine, &mut Renaming::default());
        let parameters = parameters.iter().map(|var| names.fresh(self.variables, *var)).collect();
        let combine =
            Lambda { parameters, body: self.copy(body, names), result: names.of(*result) };
        Combiner { combine, ..*combiner }
    }
}
