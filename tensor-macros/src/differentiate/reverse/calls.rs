//! Passes cotangents back through helpers, methods and closures, by the convention in `calls`.

use std::collections::HashMap;

use super::super::calls::{derived, slot_values};
use super::super::draft::{Draft, Writes};
use super::super::prune::declared_memories;
use super::Reverser;
use super::state::Trouble;
use crate::ir::{
    Action, Argument, Block, Callee, Expr, Kind, Lambda, MemoryId, Mode, Op, Origin, Point,
    Problem, Statement, Var, Window, Write, accesses, for_each_statement, written_memories,
};

impl Reverser<'_, '_> {
    pub(super) fn invoke(&mut self, var: Var, closure: &syn::Ident, operands: &[Var]) {
        let Some(cotangent) = self.take(var) else { return };
        let after = operands.iter().map(|it| self.d.packed(None, *it)).collect();
        let parts =
            vec![self.d.packed(Some(cotangent), var), self.d.tuple(after), self.d.blank_like(var)];
        let values = operands
            .iter()
            .map(|it| self.scope.names.of(*it))
            .chain([self.d.tuple(parts)])
            .collect();
        let name = crate::signature::derived::derivative_name(closure);
        let given =
            self.d.define(false, Expr::Invoke { closure: name, operands: values, adds: true });
        let [before, captured] = [0, 1].map(|at| self.d.field(given, &[at]));
        self.slots(before, operands);
        self.add_raised(self.source.captured_by(closure), captured);
    }

    pub(super) fn call(
        &mut self,
        statement: &Statement,
        var: Var,
        (callee, generics): (&Callee, &[syn::GenericArgument]),
        arguments: &[Argument],
    ) {
        let values = slot_values(callee, arguments);
        let (lends, tells) = match callee {
            Callee::Method(method) => (method.lends_receiver, method.tells_change),
            Callee::Helper(_) => (false, false),
        };
        let of_result = self.take(var);
        let [of_result, result] = [self.d.packed(of_result, var), self.d.blank_like(var)]
            .map(|it| if tells { self.d.field(it, &[0]) } else { it });
        let after = values.iter().map(|&(before, after)| {
            let cotangent = after.and_then(|it| self.take(it));
            if let Some(after) = after.filter(|it| self.activity.has(*it)) {
                let zero = self.d.zero(after);
                self.d.b.assign(self.scope.cells[&after], zero);
            }
            self.d.packed(cotangent, before)
        });
        let after = after.collect();
        let parts = vec![of_result, self.d.tuple(after), result];
        let last = self.d.tuple(parts);

        let (mut passed, mut captures, mut stored) = (Vec::new(), Vec::new(), Vec::new());
        for argument in &arguments[..arguments.len() - usize::from(lends)] {
            match argument {
                Argument::Value(it) | Argument::Mutable(it) => {
                    passed.push(Argument::Value(self.d.read(self.scope.names.of(*it))))
                }
                Argument::Named(named, generics) => {
                    passed.extend([
                        argument.clone(),
                        Argument::Named(
                            derived(named, Mode::Backward, self.helpers),
                            generics.clone(),
                        ),
                    ]);
                    captures.push(Vec::new());
                }
                Argument::Closure(lambda) => {
                    let captured =
                        self.captured(&lambda.body, &[lambda.result], &lambda.parameters);
                    passed.extend(
                        [self.copied(lambda), self.closure(lambda, &captured)]
                            .map(Argument::Closure),
                    );
                    captures.push(captured);
                }
                Argument::View { extents, rank, tile, read, write } => {
                    let extents = self.scope.names.of(*extents);
                    let own =
                        if write.is_some() { self.unreadable(read) } else { self.copied(read) };
                    passed.push(Argument::View {
                        extents,
                        rank: *rank,
                        tile: tile.clone(),
                        read: own,
                        write: None,
                    });
                    let functions = match write {
                        Some(write) => self.of_output(read, write),
                        None => self.of_input(statement, (read, extents, *rank), &mut stored),
                    };
                    passed.extend(self.d.twin(argument, extents, functions));
                }
            }
        }
        passed.push(Argument::Value(last));
        let inferred =
            captures.iter().filter(|_| !generics.is_empty()).map(|_| syn::parse_quote!(_));
        let (callee, generics) = (
            derived(callee, Mode::Backward, self.helpers),
            generics.iter().cloned().chain(inferred).collect(),
        );
        let given = self.d.define(false, Expr::Call { callee, generics, arguments: passed });

        let before = self.d.field(given, &[0]);
        self.slots(before, &values.iter().map(|it| it.0).collect::<Vec<_>>());
        let lists = self.d.field(given, &[1]);
        for (closure, captured) in captures.into_iter().enumerate() {
            let list = self.d.entry(lists, closure);
            for (position, var) in captured.into_iter().enumerate() {
                let sum = self.d.entry(list, position);
                self.add_held(var, sum, true);
            }
        }
        for (read, memory) in stored {
            self.with_cells(statement, |it| it.through_elements(read, memory));
        }
    }

    fn parameters(&mut self, lambda: &Lambda) -> Vec<Var> {
        lambda.parameters.iter().map(|it| self.scope.names.fresh(self.d.b.variables, *it)).collect()
    }

    fn copied(&mut self, lambda: &Lambda) -> Lambda {
        let parameters = self.parameters(lambda);
        let (body, ()) = self.inner(|it| it.paste(&lambda.body));
        Lambda { parameters, body, result: self.scope.names.of(lambda.result) }
    }

    /// A helper's backward never reads its outputs, and the caller no longer has their values.
    fn unreadable(&mut self, read: &Lambda) -> Lambda {
        self.lambda(1, |it, _| {
            let message =
                "`backward` needs a view that this call could write; pass it by `&`".into();
            it.d.b.push(Action::Fail { problem: Problem::Assertion, message });
            it.d.blank_like(read.result)
        })
    }

    fn closure(&mut self, lambda: &Lambda, captured: &[Var]) -> Lambda {
        let (mut parameters, last, mut result) =
            (self.parameters(lambda), self.d.b.fresh(Kind::Unknown), None);
        parameters.push(last);
        let mut body = self.inside(|it| {
            (it.scope.parallel, it.scope.loops) = (it.scope.parallel + 1, it.scope.loops + 1);
            let own: Vec<_> = lambda
                .parameters
                .iter()
                .chain(captured)
                .copied()
                .filter(|var| it.activity.has(*var))
                .collect();
            own.iter().for_each(|var| _ = it.new_cell(*var));
            it.there_and_back(&lambda.body, |it| {
                let of_result = it.d.field(last, &[0]);
                it.add_raised(lambda.result, of_result);
            });
            let before = lambda.parameters.iter().map(|var| {
                let cotangent = it.take(*var);
                it.d.packed(cotangent, *var)
            });
            let before = before.collect();
            let sums = captured
                .iter()
                .map(|var| it.take(*var).unwrap_or_else(|| it.d.zero(*var)))
                .collect();
            let parts = vec![it.d.tuple(before), it.d.list(sums)];
            result = Some(it.d.tuple(parts));
        });
        let outer: Vec<_> = self
            .twins
            .iter()
            .filter(|(memory, _)| !declared_memories(&lambda.body).contains(memory))
            .map(|(it, twin)| (*it, *twin))
            .collect();
        for (memory, twin) in outer {
            if self.d.memories[twin.0].is_number {
                self.d.make_atomic(&mut body, twin, self.twin_types[&twin]);
                continue;
            }
            for_each_statement(&lambda.body, &mut |it| match it.action {
                Action::Let { var, value: Expr::Load { memory: own, .. } }
                    if own == memory && self.activity.has(var) =>
                {
                    self.troubles.extend(result.map(|it| (it, Trouble::InClosure(var))));
                }
                _ => {}
            });
        }
        Lambda { parameters, body, result: result.expect("the body has one") }
    }

    /// The same accesses, to the twin of the memory, in whichever type the helper has its cotangents.
    fn on_twin(&mut self, lambda: &Lambda, memory: MemoryId) -> Lambda {
        let (twin, parameters, is_number) =
            (self.twins[&memory], self.parameters(lambda), self.d.memories[memory.0].is_number);
        let witness = self.twin_types[&twin];
        let mut twins: HashMap<_, _> =
            self.scope.held.iter().map(|(it, held)| (*it, held.memory)).collect();
        twins.insert(memory, twin);
        let names = &mut self.scope.names;
        let (mut body, ()) = self.d.inner(|d| {
            for value in lambda.parameters.iter().skip(1) {
                let carried = d.carry(names.of(*value), false);
                names.set(*value, d.typed(carried, witness));
            }
        });
        let mut copy = self.d.copy(&lambda.body, names, &mut twins);
        untie(&mut copy, self.d.b.variables, is_number);
        body.extend(copy);
        let (last, result) = self.d.inner(|d| d.carry(names.of(lambda.result), false));
        Lambda { parameters, body: [body, last].concat(), result }
    }

    fn zeros(&mut self) -> (Lambda, Option<Lambda>) {
        (self.lambda(1, |it, _| it.d.define(false, Expr::Blank)), None)
    }

    fn of_output(&mut self, read: &Lambda, write: &Lambda) -> (Lambda, Option<Lambda>) {
        match written_memories(&write.body).into_iter().find(|it| self.activity.has_memory(*it)) {
            Some(memory) => (self.on_twin(read, memory), Some(self.on_twin(write, memory))),
            None => self.zeros(),
        }
    }

    /// Adds to `stored` if the cotangents go to scratch memory first.
    fn of_input<'s>(
        &mut self,
        call: &Statement,
        (read, extents, rank): (&'s Lambda, Var, Option<usize>),
        stored: &mut Vec<(&'s Lambda, MemoryId)>,
    ) -> (Lambda, Option<Lambda>) {
        if !self.activity.has(read.result) {
            return self.zeros();
        }
        let last = read.body.iter().rev().find(|it| !it.action.is_remark());
        if let Some(Action::Let { var, value: Expr::Load { memory, path, .. } }) =
            last.map(|it| &it.action)
            && *var == read.result
            && path.is_empty()
        {
            let is_sole =
                accesses(std::slice::from_ref(call)).iter().filter(|it| it.0 == *memory).count()
                    == 1;
            let is_window = rank.is_some_and(|rank| {
                Window::of_reader(self.d.b.variables, &self.d.memories, read, rank).is_some()
            });
            if (is_sole && is_window) || self.d.memories[memory.0].is_number {
                return self.adding(read, *memory, is_sole && is_window);
            }
        }
        let shape = match rank {
            Some(rank) => Point::Axes(
                (0..rank)
                    .map(|axis| {
                        let axis = self.d.b.index(axis);
                        self.d.b.coordinate(extents, axis)
                    })
                    .collect(),
            ),
            None => Point::Whole(extents),
        };
        let witness = self.d.derivative_type(read.result);
        let memory =
            self.d.scratch("cotangent", Origin::Scratch, shape, self.d.is_number(read.result));
        self.d.clear(memory, witness);
        stored.push((read, memory));
        let index = |d: &mut Draft<'_>, point: Var| match rank {
            Some(rank) => Point::Axes(
                (0..rank)
                    .map(|axis| {
                        let axis = d.b.index(axis);
                        d.b.coordinate(point, axis)
                    })
                    .collect(),
            ),
            None => Point::Whole(point),
        };
        let read = self.d.lambda(1, |d, given| {
            let index = index(d, given[0]);
            let value = d.load(memory, index);
            d.carry(value, false)
        });
        let write = self.d.lambda(3, |d, given| {
            let (index, value) = (index(d, given[0]), d.carry_to(given[1], witness));
            d.b.push(Action::Store {
                memory,
                index,
                path: Vec::new(),
                value,
                how: Write::Forwarded,
                expected: Some(value),
                old: None,
            });
            given[1]
        });
        (read, Some(write))
    }

    /// A helper adds to a plain window as it would to a view of its own, unless `accumulate` finds that
    /// other iterations reach it too. To any other view of a view it adds atomically.
    fn adding(
        &mut self,
        read: &Lambda,
        memory: MemoryId,
        is_window: bool,
    ) -> (Lambda, Option<Lambda>) {
        let (twin, reader, Lambda { mut parameters, mut body, .. }) =
            (self.twins[&memory], self.on_twin(read, memory), self.on_twin(read, memory));
        let position =
            body.iter().rposition(|it| it.action.access().is_some()).expect("it ends in a load");
        let index = body[position].action.access().expect("it was found so").1.clone();
        body.truncate(position);
        parameters.extend([(); 2].map(|()| self.d.b.fresh(Kind::Unknown)));
        let witness = self.twin_types[&twin];
        body.extend(
            self.d
                .inner(|d| {
                    let value = d.carry_to(parameters[1], witness);
                    let (how, expected) =
                        if is_window { (Write::Pending, Some(value)) } else { (Write::Add, None) };
                    d.b.push(Action::Store {
                        memory: twin,
                        index,
                        path: Vec::new(),
                        value,
                        how,
                        expected,
                        old: None,
                    });
                })
                .0,
        );
        let write = Lambda { result: parameters[1], parameters, body };
        (if is_window { reader } else { self.zeros().0 }, Some(write))
    }

    /// Passes the cotangents in `memory` back through the elements of a computed tensor.
    fn through_elements(&mut self, read: &Lambda, memory: MemoryId) {
        let extents = self.d.memories[memory.0].extents.clone();
        self.each_index(&extents, |it, index| {
            let body = it.inside(|it| {
                (it.scope.parallel, it.scope.loops) = (it.scope.parallel + 1, it.scope.loops + 1);
                let point = match &index {
                    Point::Axes(axes) if axes.is_empty() => it.d.blank_like(read.parameters[0]),
                    Point::Axes(axes) => it.d.define(false, Expr::Array(axes.clone())),
                    Point::Whole(point) => *point,
                };
                it.scope.names.set(read.parameters[0], point);
                let cotangent = it.d.load(memory, index);
                let each = it.inside(|it| {
                    it.there_and_back(&read.body, |it| it.add(read.result, cotangent))
                });
                if !it.d.is_number(cotangent) {
                    return it.d.b.extend(each);
                }
                // An element that the helper never read may fault.
                let zero = it.d.zero(read.result);
                let condition = it.d.b.op(Op::Ne, &[cotangent, zero]);
                it.d.b.push(Action::If { condition, then: each, otherwise: Block::new() });
            });
            it.d.b.extend(body);
        });
    }
}

/// The values that a copy loads are no longer of the source's type.
fn untie(block: &mut Block, variables: &mut crate::ir::Variables, is_number: bool) {
    let mut loaded = Vec::new();
    for_each_statement(block, &mut |it| match it.action {
        Action::Let { var, value: Expr::Load { .. } | Expr::Blank }
        | Action::Store { old: Some(var), .. } => loaded.push(var),
        _ => {}
    });
    loaded.iter().for_each(|it| variables[*it].is_number &= is_number);
    super::super::prune::drop_ties(block, &loaded.into_iter().collect());
}
