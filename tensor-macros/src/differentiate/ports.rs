//! Gives each parameter of a derivative its variable or its memory.

use std::collections::{HashMap, HashSet};

use syn::Result;

use super::draft::{Draft, renamed};
use super::prepare::Source;
use super::prune::{Roots, prune};
use super::{Task, refusals};
use crate::ir::{
    Action, Block, Expr, Kind, Memory, MemoryId, Origin, Point, Renaming, Var, accesses,
    for_each_memory, for_each_statement,
};
use crate::signature::derived::Port;
use crate::signature::{Role, ViewType};

pub struct Ports {
    pub inputs: Vec<Var>,
    /// In the order of the derivative's views, each with its position among all the parameters.
    views: Vec<(usize, MemoryId)>,
    /// The memory of each of the function's own views, by its position among the parameters.
    pub own: HashMap<usize, MemoryId>,
    pub twins: HashMap<usize, MemoryId>,
    /// The input for each port that has one.
    pub values: Vec<(Port, Var)>,
}

impl Ports {
    pub fn new(
        d: &mut Draft<'_>,
        Task { function, signature, derived, .. }: Task<'_>,
        source: &Source,
    ) -> Self {
        let positions = signature
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.role, Role::View(_)));
        let own: HashMap<_, _> = positions.map(|(at, _)| at).zip((0..).map(MemoryId)).collect();
        let (mut views, mut twins, mut values) = (Vec::new(), HashMap::new(), Vec::new());
        for (position, (&port, parameter)) in
            derived.ports.iter().zip(&derived.signature.parameters).enumerate()
        {
            let given = if let Port::Own(at) = port { source.inputs[at] } else { None };
            match (port, &parameter.role) {
                (Port::Own(at), Role::View(_)) => {
                    views.push((position, own[&at]));
                    values.extend(given.map(|it| (port, it)));
                }
                (Port::Twin(at), Role::View(view)) => {
                    twins.insert(
                        at,
                        twin(d, own.get(&at).copied(), source.inputs[at], &parameter.name, view),
                    );
                    views.push((position, twins[&at]));
                }
                (_, Role::Mutable(_)) => values.extend(given.map(|it| (port, it))),
                (_, Role::Value(_)) => {
                    let input = given.filter(|it| !d.b.variables[*it].mutable);
                    values.push((port, input.unwrap_or_else(|| d.b.fresh(Kind::Unknown))));
                }
                _ => {}
            }
        }
        let hidden = &function.inputs[source.inputs.iter().flatten().count()..];
        let inputs = values.iter().map(|(_, var)| *var).chain(hidden.iter().copied()).collect();
        Self { inputs, views, own, twins, values }
    }

    pub fn value(&self, port: Port) -> Option<Var> {
        self.values.iter().find(|(own, _)| *own == port).map(|(_, var)| *var)
    }

    /// The views' extents have these names in the derivative.
    pub fn rename_extents(&self, d: &mut Draft<'_>, names: &Renaming) {
        for memory in self.own.values().chain(self.twins.values()) {
            d.memories[memory.0].extents = renamed(&d.memories[memory.0].extents, names);
        }
    }

    pub fn roots(&self, d: &Draft<'_>, result: Var) -> Roots {
        let extents = self.views.iter().flat_map(|(_, it)| d.memories[it.0].extents.vars());
        Roots {
            variables: extents.copied().chain([result]).chain(self.inputs.clone()).collect(),
            memories: self.views.iter().map(|(_, memory)| *memory).collect(),
            calls_back: true,
            faults: false,
        }
    }

    /// The positions of the parameters that have these memories.
    pub fn summed(&self, memories: &HashSet<MemoryId>) -> Vec<usize> {
        self.views.iter().filter(|(_, it)| memories.contains(it)).map(|(at, _)| *at).collect()
    }

    /// A kernel's backward is not given its outputs, so their extents must come from the other views.
    pub fn replace_outputs(
        &self,
        d: &Draft<'_>,
        function: &crate::ir::Function,
        mut body: Block,
        result: Var,
    ) -> Result<Block> {
        let is_given = |memory: MemoryId| self.views.iter().any(|(_, it)| *it == memory);
        let mut replacements = HashMap::new();
        for_each_statement(&function.body, &mut |statement| {
            let Action::Let { var, value: Expr::Extent { memory, axis } } = statement.action else {
                return;
            };
            let mut others = self.own.iter().collect::<Vec<_>>();
            others.sort_by_key(|(at, own)| (**own != memory, **at));
            let found = others.into_iter().find_map(|(at, own)| {
                let given = if is_given(*own) { *own } else { *self.twins.get(at)? };
                match &function.memories[own.0].extents {
                    _ if *own == memory => Some((given, axis)),
                    Point::Axes(axes) => {
                        Some((given, Some(axes.iter().position(|it| *it == var)?)))
                    }
                    Point::Whole(array) => (*array == var).then_some((given, None)),
                }
            });
            replacements.extend(found.map(|it| ((memory, axis), it)));
        });
        let mut missing = HashMap::new();
        edit(&mut body, &mut |action| {
            if let Action::Let { var, value: Expr::Extent { memory, axis } } = action {
                match replacements.get(&(*memory, *axis)) {
                    Some(found) => (*memory, *axis) = *found,
                    None => missing.extend([(*var, *memory)]),
                }
            }
            true
        });
        if missing.is_empty() {
            return Ok(body);
        }
        // What is never written needs no check.
        let is_missing = |var: &Var| missing.contains_key(var);
        let has_shadow = accesses(&body)
            .iter()
            .any(|(it, ..)| d.memories[it.0].extents.vars().iter().any(is_missing));
        edit(&mut body, &mut |action| match action {
            Action::Assume { low, .. } => !is_missing(low),
            Action::CheckIndex { extents, derived: false, .. } => {
                has_shadow || !extents.vars().iter().any(is_missing)
            }
            _ => true,
        });
        let body = prune(d.b.variables, &body, self.roots(d, result));
        let needed =
            crate::ir::defined_variables(&body).into_iter().filter_map(|it| missing.get(&it)).min();
        needed.map_or(Ok(body.clone()), |memory| Err(refusals::left_out(&d.memories[memory.0])))
    }

    /// Puts the derivative's views first.
    pub fn number_memories(&self, memories: Vec<Memory>, body: &mut Block) -> Vec<Memory> {
        let locals = (0..memories.len())
            .map(MemoryId)
            .filter(|it| matches!(memories[it.0].origin, Origin::Scratch | Origin::Tile));
        let order: Vec<_> = self.views.iter().map(|(_, it)| *it).chain(locals).collect();
        let numbers: HashMap<_, _> = order.iter().copied().zip((0..).map(MemoryId)).collect();
        for_each_memory(body, &mut |it| *it = numbers[it]);
        order.into_iter().map(|it| memories[it.0].clone()).collect()
    }
}

/// The memory for the derivatives of a view, or else of `value`.
fn twin(
    d: &mut Draft<'_>,
    of: Option<MemoryId>,
    value: Option<Var>,
    name: &syn::Ident,
    view: &ViewType,
) -> MemoryId {
    let like = of.map_or_else(
        || Memory {
            is_number: value.is_some_and(|it| d.is_number(it)),
            ..Memory::local(name.clone(), Origin::Argument, Vec::new())
        },
        |it| d.memories[it.0].clone(),
    );
    d.memories.push(Memory {
        name: name.clone(),
        written_type: Some(view.element.clone()),
        ..like
    });
    MemoryId(d.memories.len() - 1)
}

/// Changes each statement, and drops those for which `keeps` says no.
fn edit(block: &mut Block, keeps: &mut impl FnMut(&mut Action) -> bool) {
    block.retain_mut(|statement| {
        statement.action.blocks_mut().into_iter().for_each(|inner| edit(inner, keeps));
        keeps(&mut statement.action)
    });
}
