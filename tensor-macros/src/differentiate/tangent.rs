//! The tangent: the function itself, with the derivative of each value computed beside it.

use std::collections::HashMap;
use std::slice;

use super::activity::Activity;
use super::calls::{derived, slot_values};
use super::draft::{Draft, Writes, renamed, renamed_axis, renamed_domain, renamed_path};
use super::ports::Ports;
use super::prepare::Source;
use super::prune::{Roots, prune};
use super::rules::{self, Applied};
use super::{Task, Written};
use crate::ir::{
    Action, Argument, Block, Callee, Dispatch, Expr, Kind, Lambda, MemoryId, Mode, Op, Place,
    Product, Reduce, Renaming, Scan, Statement, Step, TileOp, Var, Variant, Write, for_each_memory,
};
use crate::signature::derived::{Port, derivative_name};
use crate::signature::{Role, Signature};
use crate::source::variant_of;

pub fn write(
    d: &mut Draft<'_>,
    task: Task<'_>,
    (source, activity): (&Source, &Activity),
    body: &Block,
) -> Written {
    let (ports, helpers) = (Ports::new(d, task, source), task.function.helpers.len());
    let twins =
        ports.own.iter().filter_map(|(at, own)| Some((*own, *ports.twins.get(at)?))).collect();
    let (names, memories, tangents) = Default::default();
    let mut tangent = Tangent { d, source, activity, helpers, names, memories, twins, tangents };
    let (body, result) = tangent.inner(|it| it.whole(task.signature, &ports, body));
    ports.rename_extents(tangent.d, &tangent.names);
    Written { body, result, ports }
}

struct Tangent<'a, 'd> {
    d: &'a mut Draft<'d>,
    source: &'a Source,
    activity: &'a Activity,
    helpers: usize,
    names: Renaming,
    /// What stands for each memory that the source declares.
    memories: HashMap<MemoryId, MemoryId>,
    /// Where the derivatives of a memory's elements are, in their own type.
    twins: HashMap<MemoryId, MemoryId>,
    tangents: HashMap<Var, Var>,
}

impl<'d> Writes<'d> for Tangent<'_, 'd> {
    fn draft(&mut self) -> &mut Draft<'d> {
        self.d
    }
}

impl Tangent<'_, '_> {
    /// Gives the result.
    fn whole(&mut self, signature: &Signature, ports: &Ports, body: &Block) -> Var {
        let (last, mut slots) = (ports.value(Port::Last), Vec::new());
        for (at, (parameter, input)) in
            signature.parameters.iter().zip(&self.source.inputs).enumerate()
        {
            let Some(var) = input.filter(|_| !matches!(parameter.role, Role::View(_))) else {
                continue;
            };
            if let Some(given) =
                last.map(|it| self.d.field(it, &[slots.len()])).or(ports.value(Port::Twin(at)))
            {
                self.receive(var, given);
                slots.push((var, given));
            }
        }
        self.statements(body);
        let result = self.d.read(self.names.of(self.source.result));
        if !signature.is_helper && !signature.returns_floats() {
            return result;
        }
        if !signature.is_helper {
            let parts = vec![result, self.lowered(self.source.result)];
            return self.d.tuple(parts);
        }
        let is_changed =
            |it: &Self, var: Var| it.d.b.variables[var].mutable && it.activity.has(var);
        let after = slots
            .into_iter()
            .map(|(var, given)| if is_changed(self, var) { self.packed(var) } else { given })
            .collect();
        let parts = vec![result, self.packed(self.source.result), self.d.tuple(after)];
        self.d.tuple(parts)
    }

    /// `var` has this derivative from here on, in any of its types.
    fn receive(&mut self, var: Var, given: Var) {
        if self.activity.has(var) {
            let tangent = self.d.raised(given, var);
            self.set(var, Some(tangent));
        }
    }

    fn set(&mut self, var: Var, tangent: Option<Var>) {
        let mut tangent = tangent.unwrap_or_else(|| self.d.zero(var));
        if self.d.b.variables[var].mutable {
            tangent = self.d.mutable(tangent);
        }
        self.tangents.insert(var, tangent);
    }

    fn of(&mut self, var: Var) -> Option<Var> {
        let tangent = self.tangents.get(&var).copied().filter(|_| self.activity.has(var))?;
        Some(if self.d.b.variables[var].mutable { self.d.read(tangent) } else { tangent })
    }

    /// In the variable's own type.
    fn lowered(&mut self, var: Var) -> Var {
        let tangent = self.of(var);
        self.d.lowered(tangent, var)
    }

    fn packed(&mut self, var: Var) -> Var {
        let tangent = self.of(var);
        self.d.packed(tangent, var)
    }

    fn paste(&mut self, statement: &Statement) {
        let copy = self.d.copy(slice::from_ref(statement), &mut self.names, &mut self.memories);
        self.d.b.extend(copy);
    }

    fn statements(&mut self, block: &Block) {
        for statement in block {
            (self.d.b.span, self.d.b.source) = (statement.span, statement.source.clone());
            self.statement(statement);
        }
        self.d.b.source = None;
    }

    fn block(&mut self, block: &Block) -> Block {
        self.inner(|it| it.statements(block)).0
    }

    fn statement(&mut self, statement: &Statement) {
        let action = match &statement.action {
            Action::Scratch { memory, .. } => {
                self.paste(statement);
                if self.activity.has_memory(*memory) {
                    let twin = self.d.scratch_like("tangent", self.memories[memory]);
                    self.d.memories[twin.0].is_mutable = self.d.memories[memory.0].is_mutable;
                    self.twins.insert(*memory, twin);
                }
                return;
            }
            Action::Tiles { op: TileOp::Fill { tile, .. }, .. }
                if self.activity.has_memory(*tile) =>
            {
                return self.fill(statement, *tile);
            }
            _ if !self.activity.touches(statement) => return self.paste(statement),
            Action::Let { var, value: Expr::Call { callee, generics, arguments } } => {
                return self.call(*var, callee, generics, arguments);
            }
            Action::Let { var, value: Expr::Invoke { closure, operands, .. } } => {
                return self.invoke(*var, closure, operands);
            }
            Action::Let { var, value } => {
                self.paste(statement);
                let tangent = self.expression(*var, value);
                return self.set(*var, tangent);
            }
            Action::Assign { place, value } => {
                self.paste(statement);
                let tangent = match place.path.is_empty() {
                    true => self.of(*value).unwrap_or_else(|| self.d.zero(*value)),
                    false => self.packed(*value),
                };
                let path = renamed_path(&place.path, &self.names);
                return self.d.b.assign(Place { var: self.tangents[&place.var], path }, tangent);
            }
            Action::Store { memory, index, path, value, how, .. } => {
                self.paste(statement);
                if !matches!(how.effect(), Write::Plain | Write::Add) {
                    return;
                }
                let (index, path) = (renamed(index, &self.names), renamed_path(path, &self.names));
                let (memory, value) = (self.twins[memory], self.lowered(*value));
                Action::Store {
                    memory,
                    index,
                    path,
                    value,
                    how: how.effect(),
                    expected: None,
                    old: None,
                }
            }
            Action::If { condition, then, otherwise } => Action::If {
                condition: self.names.of(*condition),
                then: self.block(then),
                otherwise: self.block(otherwise),
            },
            Action::Labelled { label, body } => {
                let label = self.names.fresh_label(self.d.b.variables, *label);
                Action::Labelled { label, body: self.block(body) }
            }
            Action::For { axis, body } => Action::For {
                axis: renamed_axis(&mut self.d.b, *axis, &mut self.names),
                body: self.block(body),
            },
            Action::Par { domain, body, proved } => Action::Par {
                domain: renamed_domain(&mut self.d.b, domain, &mut self.names),
                body: self.block(body),
                proved: *proved,
            },
            Action::Reduce(reduce) => return self.reduce(statement, reduce),
            Action::Scan(scan) => return self.scan(statement, scan),
            Action::Tiles { op: TileOp::Multiply(product), .. } => {
                return self.multiply(statement, product);
            }
            _ => return self.paste(statement),
        };
        self.d.b.push(action);
    }

    fn expression(&mut self, var: Var, value: &Expr) -> Option<Var> {
        if let Some(carrier) = self.source.carriers.get(&var) {
            return self.of(*carrier).map(|it| self.d.raised(it, var));
        }
        let own = match value {
            Expr::Read(place) if place.path.is_empty() => return self.of(place.var),
            Expr::Read(place) => Expr::Read(Place {
                var: *self.tangents.get(&place.var)?,
                path: renamed_path(&place.path, &self.names),
            }),
            Expr::Load { memory, index, path } => {
                let (index, path) = (renamed(index, &self.names), renamed_path(path, &self.names));
                let load =
                    self.d.define(false, Expr::Load { memory: self.twins[memory], index, path });
                let witness = self.d.type_of(var);
                let load = self.d.typed(load, witness);
                return Some(self.d.raised(load, var));
            }
            Expr::Op { op: Op::Cast, operands, dispatch, .. } if *dispatch != Dispatch::Into => {
                return self.of(operands[0]).map(|it| self.d.raised(it, var));
            }
            Expr::Op { op, operands, dispatch: Dispatch::Number, .. } => {
                return self.operation(var, *op, operands);
            }
            Expr::Op { op, operands, dispatch, .. } => {
                return Some(self.any_operation(var, (*op, *dispatch), operands));
            }
            // Its type has no name, so it starts as zero.
            Expr::Struct { path, fields } => {
                let (name, zero) = (variant_of(path), self.d.zero(var));
                let payload = self.d.define(false, Expr::Variant(Variant::Payload, name, zero));
                let payload = self.d.mutable(payload);
                for (member, field) in fields {
                    let tangent = self.packed(*field);
                    self.d
                        .b
                        .assign(Place::from(payload).then(Step::Field(member.clone())), tangent);
                }
                Expr::Variant(Variant::FromPayload, name, self.d.read(payload))
            }
            Expr::Tuple(_) | Expr::Array(_) | Expr::Repeat { .. } | Expr::Variant(..) => {
                let mut action = Action::Let { var, value: value.clone() };
                action.parts_mut(&mut |part| {
                    if let crate::ir::Part::Use(operand) = part {
                        *operand = self.packed(*operand);
                    }
                });
                let Action::Let { value, .. } = action else { unreachable!("it was made so") };
                value
            }
            _ => return None,
        };
        let (own, witness) = (self.d.define(false, own), self.d.packed_type(var));
        let own = self.d.typed(own, witness);
        Some(self.d.raised(own, var))
    }

    fn operation(&mut self, var: Var, op: Op, operands: &[Var]) -> Option<Var> {
        let own: Vec<_> = operands.iter().map(|it| self.names.of(*it)).collect();
        let (applied, mut sum) = (
            Applied { op, operands: &own, result: self.names.of(var), may_be_unused: false },
            None,
        );
        for (position, operand) in
            operands.iter().enumerate().filter(|(at, _)| rules::depends_on(op, *at))
        {
            if let Some(tangent) = self.of(*operand) {
                let term = self.d.scaled(&applied, position, tangent, var);
                sum = Some(sum.map_or(term, |sum| self.d.plus(sum, term)));
            }
        }
        sum
    }

    fn all_packed(&mut self, values: &[Var]) -> Var {
        let tangents = values.iter().map(|it| self.packed(*it)).collect();
        self.d.tuple(tangents)
    }

    fn any_operation(&mut self, var: Var, (op, dispatch): (Op, Dispatch), operands: &[Var]) -> Var {
        let tangents = self.all_packed(operands);
        let values = operands.iter().map(|it| self.names.of(*it)).chain([tangents]).collect();
        let given = self.d.derived_operation((op, dispatch), Mode::Tangent, values);
        let assigns = dispatch == Dispatch::Assignment;
        let [result, change] = match assigns {
            true => [self.d.tuple(Vec::new()); 2],
            false => [self.d.blank_like(var), self.d.packed(None, var)],
        };
        let expected = self.d.tuple(vec![result, change, tangents]);
        self.d.expect(given, expected);
        let tangent = self.d.field(given, if assigns { &[2, 0] } else { &[1] });
        self.d.raised(tangent, var)
    }

    /// Defines `var` and its derivative from what the tangent of a function gave.
    fn unpack(&mut self, var: Var, given: Var) {
        let (own, witness) = (self.names.fresh(self.d.b.variables, var), self.d.type_of(var));
        self.d.b.push(Action::Let {
            var: own,
            value: Expr::Read(Place::from(given).then(Step::Field(0.into()))),
        });
        self.d.b.same_type(witness, own);
        let tangent = self.d.field(given, &[1]);
        self.receive(var, tangent);
    }

    fn invoke(&mut self, var: Var, closure: &syn::Ident, operands: &[Var]) {
        let tangents = self.all_packed(operands);
        let operands = operands.iter().map(|it| self.names.of(*it)).chain([tangents]).collect();
        let given = self.d.define(
            false,
            Expr::Invoke { closure: derivative_name(closure), operands, adds: false },
        );
        self.unpack(var, given);
    }

    fn call(
        &mut self,
        var: Var,
        callee: &Callee,
        generics: &[syn::GenericArgument],
        arguments: &[Argument],
    ) {
        let (values, mut passed) = (slot_values(callee, arguments), Vec::new());
        let tangents = self.all_packed(&values.iter().map(|it| it.0).collect::<Vec<_>>());
        for argument in arguments {
            match argument {
                Argument::Value(it) => passed.push(Argument::Value(self.names.of(*it))),
                Argument::Mutable(it) => passed.push(Argument::Mutable(self.names.of(*it))),
                Argument::Closure(lambda) => passed
                    .extend([self.copied(lambda), self.closure(lambda)].map(Argument::Closure)),
                Argument::Named(named, generics) => passed.extend([
                    argument.clone(),
                    Argument::Named(derived(named, Mode::Tangent, self.helpers), generics.clone()),
                ]),
                Argument::View { extents, rank, tile, read, write } => {
                    let extents = self.names.of(*extents);
                    let (own_read, own_write) =
                        (self.copied(read), write.as_ref().map(|it| self.copied(it)));
                    passed.push(Argument::View {
                        extents,
                        rank: *rank,
                        tile: tile.clone(),
                        read: own_read,
                        write: own_write,
                    });
                    let functions =
                        (self.reader(read), write.as_ref().and_then(|it| self.writer(it)));
                    passed.extend(self.d.twin(argument, extents, functions));
                }
            }
        }
        let (lends, tells) = match callee {
            Callee::Method(method) => (method.lends_receiver, method.tells_change),
            Callee::Helper(_) => (false, false),
        };
        passed.insert(passed.len() - usize::from(lends), Argument::Value(tangents));
        let callee = derived(callee, Mode::Tangent, self.helpers);
        let mut given = self
            .d
            .define(false, Expr::Call { callee, generics: generics.to_vec(), arguments: passed });
        let mut own = given;
        if tells {
            let changes = self.d.field(given, &[1]);
            given = self.d.field(given, &[0]);
            let pairs = [0, 1].map(|at| {
                let value = self.d.field(given, &[at]);
                self.d.tuple(vec![value, changes])
            });
            own = self.d.tuple(pairs.into());
        }
        self.unpack(var, own);
        for (slot, (_, after)) in values.into_iter().enumerate() {
            if let Some(after) = after.filter(|it| self.activity.has(*it)) {
                let tangent = self.d.field(given, &[2, slot]);
                let tangent = self.d.raised(tangent, after);
                self.d.b.assign(self.tangents[&after], tangent);
            }
        }
    }

    fn parameters(&mut self, lambda: &Lambda) -> Vec<Var> {
        lambda.parameters.iter().map(|it| self.names.fresh(self.d.b.variables, *it)).collect()
    }

    fn copied(&mut self, lambda: &Lambda) -> Lambda {
        let parameters = self.parameters(lambda);
        let body = self.d.copy(&lambda.body, &mut self.names, &mut self.memories);
        Lambda { parameters, body, result: self.names.of(lambda.result) }
    }

    fn reader(&mut self, read: &Lambda) -> Lambda {
        let parameters = self.parameters(read);
        let (body, result) = self.inner(|it| {
            it.statements(&read.body);
            it.lowered(read.result)
        });
        Lambda { parameters, body: self.needed(&body, result), result }
    }

    fn needed(&self, body: &Block, result: Var) -> Block {
        prune(self.d.b.variables, body, Roots { variables: [result].into(), ..Roots::default() })
    }

    fn writer(&mut self, write: &Lambda) -> Option<Lambda> {
        let written = crate::ir::written_memories(&write.body);
        let twins: HashMap<_, _> = written
            .iter()
            .map(|it| Some((self.memories.get(it).copied().unwrap_or(*it), *self.twins.get(it)?)))
            .collect::<Option<_>>()?;
        let mut copy = self.copied(write);
        for_each_memory(&mut copy.body, &mut |it| *it = twins.get(it).copied().unwrap_or(*it));
        Some(copy)
    }

    fn closure(&mut self, lambda: &Lambda) -> Lambda {
        let (mut parameters, tangents) = (self.parameters(lambda), self.d.b.fresh(Kind::Unknown));
        parameters.push(tangents);
        let (body, result) = self.inner(|it| {
            for (slot, parameter) in lambda.parameters.iter().enumerate() {
                let given = it.d.field(tangents, &[slot]);
                it.receive(*parameter, given);
            }
            it.statements(&lambda.body);
            let parts = vec![it.names.of(lambda.result), it.packed(lambda.result), tangents];
            it.d.tuple(parts)
        });
        Lambda { parameters, body, result }
    }

    fn reduce(&mut self, statement: &Statement, Reduce { domain, elements, result, .. }: &Reduce) {
        self.paste(statement);
        if !self.activity.has(*result) {
            return;
        }
        let domain = renamed_domain(&mut self.d.b, domain, &mut self.names);
        let (body, value) = self.inner(|it| {
            it.statements(&elements.body);
            it.of(elements.value).unwrap_or_else(|| it.d.zero(elements.value))
        });
        let body = self.needed(&body, value);
        let tangent = self.d.sum(domain, body, value);
        self.set(*result, Some(tangent));
    }

    /// It runs from one memory to another, and its twin between their twins.
    fn scan(&mut self, statement: &Statement, scan: &Scan) {
        self.paste(statement);
        if self.activity.has(scan.total) {
            let mut twins = self.memories.clone();
            twins.extend(&self.twins);
            let copy = self.d.copy(slice::from_ref(statement), &mut self.names.clone(), &mut twins);
            self.d.b.extend(copy);
        }
    }

    fn fill(&mut self, statement: &Statement, tile: MemoryId) {
        let Action::Tiles { op: TileOp::Fill { live, .. }, body } = &statement.action else {
            unreachable!("it fills")
        };
        self.paste(statement);
        let (twin, live) = (self.twins[&tile], live.map(|it| self.names.of(it)));
        if body.is_empty() {
            let witness = self.d.type_of(self.source.elements[tile.0]);
            return self.d.clear(twin, witness);
        }
        let body = self.block(body);
        let body =
            prune(self.d.b.variables, &body, Roots { memories: [twin].into(), ..Roots::default() });
        self.d.b.push(Action::Tiles {
            op: TileOp::Fill { tile: twin, live, is_operand: false, window: None },
            body,
        });
    }

    fn multiply(&mut self, statement: &Statement, product: &Product) {
        self.paste(statement);
        let Some(&total) = self.twins.get(&product.total) else { return };
        for side in 0..2 {
            let Some(&twin) = self.twins.get(&product.operands[side].0) else { continue };
            let mut operands =
                product.operands.map(|(tile, is_transposed)| (self.memories[&tile], is_transposed));
            operands[side].0 = twin;
            self.d.multiply(Product {
                total,
                operands,
                live: product.live.map(|it| self.names.of(it)),
                ..product.clone()
            });
        }
    }
}
