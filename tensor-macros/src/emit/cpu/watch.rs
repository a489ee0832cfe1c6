//! Tells the reference form's race detector what an unproved loop accesses.

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;

use super::Emitter;
use crate::emit::names::{self, code};
use crate::ir::{
    Action, Expr, Function, MemoryId, Origin, Place, Point, Var, Watch, Write, for_each_statement,
};

pub struct Watching {
    /// Only these can race, and only if an unproved loop may run.
    written: HashSet<MemoryId>,
    /// How many watched loops are open, here and where each local was declared.
    open: usize,
    variables: HashMap<Var, usize>,
    scratch: HashMap<MemoryId, usize>,
}

impl Watching {
    pub fn new(function: &Function) -> Self {
        let (mut written, mut may_watch) = (HashSet::new(), false);
        for_each_statement(&function.body, &mut |statement| match &statement.action {
            Action::Store { memory, .. } => written.extend([*memory]),
            Action::Watch(_) | Action::Let { value: Expr::Call { .. }, .. } => may_watch = true,
            _ => {}
        });
        // The caller watches the views that it passes.
        written.retain(|memory| may_watch && function.memories[memory.0].origin != Origin::Passed);
        Self { written, open: 0, variables: HashMap::new(), scratch: HashMap::new() }
    }

    /// How many of the innermost watched loops share what was declared with `declared` of them open.
    fn sharing(&self, declared: Option<&usize>) -> usize {
        declared.filter(|open| **open > 0).map_or(u32::MAX as usize, |open| self.open - open)
    }
}

impl Emitter<'_> {
    pub(super) fn watch_loop(&mut self, event: Watch) -> TokenStream {
        let Some(watching) = &mut self.watching else { return code!() };
        match event {
            Watch::Begin => {
                watching.open += 1;
                code!(cx.begin_watch();)
            }
            Watch::NextIteration => code!(cx.watch_next_iteration();),
            Watch::End => {
                watching.open -= 1;
                code!(cx.end_watch();)
            }
        }
    }

    pub(super) fn watch_variable(&mut self, var: Var) {
        if let Some(watching) = &mut self.watching {
            watching.variables.insert(var, watching.open);
        }
    }

    pub(super) fn watch_scratch(&mut self, memory: MemoryId) {
        if let Some(watching) = &mut self.watching {
            watching.scratch.insert(memory, watching.open);
        }
    }

    pub(super) fn watch_element(
        &mut self,
        memory: MemoryId,
        (index, path): (&Point, &[crate::ir::Step]),
        write: Option<Write>,
    ) -> TokenStream {
        let Some(watching) = self.watching.as_ref().filter(|it| it.written.contains(&memory))
        else {
            return code!();
        };
        let loops = watching.sharing(watching.scratch.get(&memory));
        let (element, index) = (
            self.part_pointer(memory, (index, path), |it| self.name(it)),
            self.point(index, false),
        );
        let (write, site) =
            (access(write), self.site(&self.function.memories[memory.0].name.to_string()));
        code!(cx.watch(#element, #write, #loops, &#index, #site)?;)
    }

    /// Watches an array that the iterations of an unproved loop share.
    pub(super) fn watch_place(&mut self, place: &Place, is_write: bool) -> TokenStream {
        let variable = &self.function.variables[place.var];
        let loops = self
            .watching
            .as_ref()
            .map_or(0, |it| it.open - it.variables.get(&place.var).unwrap_or(&0));
        if loops == 0 || !variable.mutable {
            return code!();
        }
        let (element, indices) = (self.place(place), place.indices().map(|at| self.name(at)));
        let (index, write) = (code!([#(#indices),*]), access(is_write.then_some(Write::Plain)));
        let site = self.site(variable.name.as_deref().unwrap_or("an array"));
        code!(cx.watch_local(&raw const #element, #write, #loops, &#index, #site)?;)
    }
}

fn access(write: Option<Write>) -> TokenStream {
    write.map(names::write).map_or(code!(__rt::None), |how| code!(__rt::Some(#how)))
}
