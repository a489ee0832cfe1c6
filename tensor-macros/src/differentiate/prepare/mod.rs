//! Brings a function to the few shapes that have rules, and refuses what has none.

mod jumps;
mod reductions;
mod stash;

use std::collections::HashMap;
use std::mem;

use syn::{Result, parse_quote};

use super::activity::{Activity, Node};
use super::draft::{Draft, Writes};
use super::forms::Definitions;
use super::prune::declared_memories;
use super::refusals;
use crate::ir::{
    Action, Block, Expr, Function, Kind, MemoryId, Mode, Part, Statement, Var, Variables,
    assigned_variables,
};
use crate::signature::{Role, Signature, derived};
use reductions::Reductions;
pub use reductions::in_order;
pub use stash::stash;

pub struct Source {
    pub body: Block,
    pub result: Var,
    pub output: syn::Type,
    /// The variables that the body does not define, with their types where the signature has them.
    pub declared: Vec<(Var, Option<syn::Type>)>,
    /// For each memory, a variable that stands for its elements.
    pub elements: Vec<Var>,
    pub shape_types: Vec<syn::Type>,
    /// For a value whose derivative is that of another.
    pub carriers: HashMap<Var, Var>,
    pub callbacks: Vec<Callback>,
    pub definitions: Definitions,
    pub is_helper: bool,
    /// For how many of its loops each load is stashed.
    stashed: HashMap<Var, usize>,
    /// The input that each parameter has, if it has one.
    pub inputs: Vec<Option<Var>>,
    /// What a GPU knows before a launch.
    pub known: Vec<Var>,
}

/// A helper's closure parameter.
pub struct Callback {
    pub name: syn::Ident,
    pub inputs: Vec<syn::Type>,
    pub output: syn::Type,
    /// Stands for all the values that the caller's closure captures.
    pub captured: Var,
}

impl Source {
    pub fn callback(&self, name: &syn::Ident) -> &Callback {
        self.callbacks.iter().find(|it| it.name == *name).expect("only a parameter is invoked")
    }

    pub fn captured_by(&self, name: &syn::Ident) -> Var {
        self.callback(name).captured
    }

    fn new(
        variables: &mut Variables,
        function: &Function,
        signature: &Signature,
        mode: Mode,
    ) -> Self {
        let (mut declared, mut callbacks, mut own) =
            (Vec::new(), Vec::new(), function.inputs.iter().copied());
        let mut inputs = Vec::new();
        for parameter in &signature.parameters {
            let ty = match &parameter.role {
                Role::Value(ty) | Role::Mutable(ty) => Some(ty.clone()),
                Role::View(view) => view.tile.as_ref().map(|_| parse_quote!([__rt::Usize; 2])),
                Role::Closure { inputs, output } => {
                    let captured = variables.add(Kind::Unknown, parameter.name.span());
                    let ty = derived::captured_type(callbacks.len());
                    declared.push((
                        captured,
                        Some(if mode == Mode::Backward {
                            parse_quote!(#ty)
                        } else {
                            parse_quote!(())
                        }),
                    ));
                    callbacks.push(Callback {
                        name: parameter.name.clone(),
                        inputs: inputs.clone(),
                        output: output.clone(),
                        captured,
                    });
                    None
                }
                Role::Device => None,
            };
            inputs.push(ty.as_ref().and_then(|_| own.next()));
            declared.extend(inputs.last().copied().flatten().map(|var| (var, ty)));
        }
        declared.extend(own.zip(signature.hidden_inputs()).map(|(var, ty)| (var, Some(ty))));
        let shape_types = signature.views().map(|(_, view)| {
            let rank = view.stored_rank();
            parse_quote!([__rt::Usize; #rank])
        });
        Self {
            body: function.body.clone(),
            result: function.result,
            output: signature.output.clone(),
            declared,
            elements: Vec::new(),
            shape_types: shape_types.collect(),
            carriers: HashMap::new(),
            callbacks,
            definitions: Definitions::default(),
            is_helper: signature.is_helper,
            stashed: HashMap::new(),
            inputs,
            known: if signature.is_helper { Vec::new() } else { function.inputs.clone() },
        }
    }

    /// What has a derivative as the function starts, and as it ends.
    fn ends(&self, signature: &Signature, mode: Mode) -> [Vec<Node>; 2] {
        let (mut inputs, mut outputs, mut memories) = (Vec::new(), Vec::new(), (0..).map(MemoryId));
        for (parameter, input) in signature.parameters.iter().zip(&self.inputs) {
            let node = match &parameter.role {
                Role::View(_) => memories.next().map(Node::Memory),
                _ => input.map(Node::Value),
            };
            let is_output = signature.is_output(parameter);
            // A helper's caller may have use for the derivative of what its output held before.
            let starts_varied = signature.varies(parameter)
                || (is_output && (mode == Mode::Tangent || signature.is_helper));
            inputs.extend(node.filter(|_| starts_varied));
            outputs.extend(node.filter(|_| is_output));
        }
        inputs.extend(self.callbacks.iter().map(|it| Node::Value(it.captured)));
        outputs.extend(signature.returns_floats().then_some(Node::Value(self.result)));
        [inputs, outputs]
    }
}

/// With `is_cautious`, a `par` that writes a local array runs in order.
pub fn prepare(
    d: &mut Draft<'_>,
    function: &Function,
    signature: &Signature,
    mode: Mode,
    is_cautious: bool,
) -> Result<Source> {
    let mut source = Source::new(d.b.variables, function, signature, mode);
    let ends = source.ends(signature, mode);
    let ends = [&ends[0][..], &ends[1]];
    source.body = with_reads(d, mem::take(&mut source.body), is_cautious);

    attach_injections(&mut source.body);

    let activity = &Activity::of(&source, d.b.variables, ends);
    refusals::without_rules(&source, activity, d).map_or(Ok(()), Err)?;
    let (definitions, body) =
        (Definitions::of(d.b.variables, &source.body), mem::take(&mut source.body));
    let mut reductions = Reductions {
        d,
        activity,
        definitions,
        known: &source.known,
        may_fuse: function.may_fuse,
        carriers: HashMap::new(),
    };
    source.body = reductions.block(body);
    source.carriers = reductions.carriers;
    if mode == Mode::Backward {
        source.body = jumps::structure(&mut d.b, mem::take(&mut source.body));
    }
    Ok(source)
}

impl Source {
    /// Learns what its body now has.
    pub fn survey(&mut self, d: &mut Draft<'_>, signature: &Signature, mode: Mode) -> Activity {
        let (views, declared) = (signature.views().count(), declared_memories(&self.body));
        for (position, memory) in d.memories.iter().enumerate().skip(self.elements.len()) {
            let element = d.b.variables.add(memory.element, memory.name.span());
            d.b.variables[element].is_number = memory.is_number;
            self.elements.push(element);
            let is_used = position < views || declared.contains(&MemoryId(position));
            self.declared.extend(is_used.then(|| (element, memory.written_type.clone())));
        }
        self.definitions = Definitions::of(d.b.variables, &self.body);
        let ends = self.ends(signature, mode);
        Activity::of(self, d.b.variables, [&ends[0], &ends[1]])
    }
}

/// A derivative has several accesses for one, or none, so each mark says which coordinates it is about.
fn attach_injections(block: &mut Block) {
    let mut next = None;
    for Statement { action, .. } in block.iter_mut().rev() {
        action.blocks_mut().into_iter().for_each(attach_injections);
        match action {
            Action::Injected { of, .. } => of.clone_from(&next),
            other if other.blocks().is_empty() => {
                next = other.access().map(|it| it.1.clone()).or(next)
            }
            _ => next = None,
        }
    }
    block.retain(|it| !matches!(it.action, Action::Injected { of: None, .. }));
}

/// Only a `Read` or an assignment then names a variable that changes, so each operand keeps its value.
fn with_reads(d: &mut Draft<'_>, block: Block, is_cautious: bool) -> Block {
    let (block, ()) = d.inner(|d| {
        for mut statement in block {
            (d.b.span, d.b.source) = (statement.span, statement.source.clone());
            let named = match &statement.action {
                Action::Let { value: Expr::Read(place) | Expr::Len(place), .. } => vec![place.var],
                Action::SameType { var, .. } | Action::Ascribe { var, .. } => vec![*var],
                other => other.assigned(),
            };
            let (mut depth, mut last) = (0, None);
            statement.action.parts_mut(&mut |part| match part {
                Part::Enter => depth += 1,
                Part::Leave => depth -= 1,
                Part::Block(inner) => {
                    *inner = with_reads(d, mem::take(inner), is_cautious);
                    last = Some(inner);
                }
                Part::Use(var)
                    if d.b.variables[*var].mutable && (depth > 0 || !named.contains(var)) =>
                {
                    let (read, copy) = d.inner(|d| d.read(*var));
                    match last.as_mut().filter(|_| depth > 0) {
                        Some(inner) => inner.extend(read),
                        None => d.b.extend(read),
                    }
                    *var = copy;
                }
                _ => {}
            });
            match statement.action {
                Action::Par { domain, body, .. }
                    if is_cautious && !assigned_variables(&body).is_empty() =>
                {
                    in_order(d, domain, body)
                }
                _ => d.b.extend(vec![statement]),
            }
        }
    });
    d.b.source = None;
    block
}
