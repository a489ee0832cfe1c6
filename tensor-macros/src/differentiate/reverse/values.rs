//! Passes the cotangent of a value back to its operands.

use super::super::draft::{renamed, renamed_path};
use super::super::rules::{self, Applied};
use super::Reverser;
use crate::ir::{Action, Dispatch, Expr, Kind, Mode, Op, Place, Step, Var, Variant, Write};
use crate::source::variant_of;

impl Reverser<'_, '_> {
    pub(super) fn expression(&mut self, var: Var, value: &Expr, cotangent: Var) {
        if let Some(carrier) = self.source.carriers.get(&var) {
            return self.add_raised(*carrier, cotangent);
        }
        match value {
            Expr::Read(place) if !self.activity.has(place.var) => {}
            Expr::Read(place) if place.path.is_empty() => self.add(place.var, cotangent),
            Expr::Read(Place { var: whole, path }) => {
                let place = Place {
                    var: self.scope.cells[whole],
                    path: renamed_path(path, &self.scope.names),
                };
                self.d.b.push(Action::Accumulate { place, value: cotangent });
            }
            Expr::Load { memory, index, path } => {
                let (index, path) =
                    (renamed(index, &self.scope.names), renamed_path(path, &self.scope.names));
                let (memory, how) = (self.twins[memory], Write::Pending);
                self.d.b.push(Action::Store {
                    memory,
                    index,
                    path,
                    value: cotangent,
                    how,
                    expected: None,
                    old: None,
                });
            }
            Expr::Op { op: Op::Cast, operands, dispatch, .. } if *dispatch != Dispatch::Into => {
                self.add_raised(operands[0], cotangent)
            }
            Expr::Op { op, operands, dispatch: Dispatch::Number, .. } => {
                self.operation(var, *op, operands, cotangent)
            }
            Expr::Op { op, operands, dispatch, .. } => {
                self.any_operation(var, (*op, *dispatch), operands, cotangent)
            }
            Expr::Tuple(fields) => {
                self.parts(
                    cotangent,
                    fields
                        .iter()
                        .enumerate()
                        .map(|(at, it)| (Step::Field(at.into()), *it))
                        .collect(),
                );
            }
            Expr::Array(elements) => {
                let parts = elements
                    .iter()
                    .enumerate()
                    .map(|(at, it)| (Step::Index(self.d.b.index(at)), *it))
                    .collect();
                self.parts(cotangent, parts);
            }
            Expr::Struct { path, fields } => {
                let payload = self
                    .d
                    .define(false, Expr::Variant(Variant::Payload, variant_of(path), cotangent));
                self.parts(
                    payload,
                    fields.iter().map(|(member, it)| (Step::Field(member.clone()), *it)).collect(),
                );
            }
            Expr::Repeat { value, .. } if self.activity.has(*value) => {
                let len = self.d.b.define(Kind::Usize, Expr::Len(cotangent.into()));
                let (axis, zero) = (self.d.b.axis_below(len), self.d.zero(*value));
                let sum = self.d.mutable(zero);
                let outer = self.d.b.open();
                let element = self.part(cotangent, Step::Index(axis.counter), *value);
                self.d.b.push(Action::Accumulate { place: sum.into(), value: element });
                let body = self.d.b.close(outer);
                self.d.b.push(Action::For { axis, body });
                let sum = self.d.read(sum);
                self.add(*value, sum);
            }
            Expr::Variant(Variant::FromPayload, name, payload) => {
                let own = self.d.define(false, Expr::Variant(Variant::Payload, *name, cotangent));
                self.add_held(*payload, own, false);
            }
            // The payload of another variant is zero, and must not leave its tag in the sum.
            Expr::Variant(Variant::Payload, name, whole) if self.activity.has(*whole) => {
                let is_it = self.d.b.define(
                    Kind::Unknown,
                    Expr::Variant(Variant::Is, *name, self.scope.names.of(*whole)),
                );
                let outer = self.d.b.open();
                let payload = self.d.packed(Some(cotangent), var);
                let own = self.d.define(false, Expr::Variant(Variant::FromPayload, *name, payload));
                self.add_held(*whole, own, false);
                let then = self.d.b.close(outer);
                self.d.b.push(Action::If { condition: is_it, then, otherwise: Vec::new() });
            }
            _ => {}
        }
    }

    /// The cotangent of `var`, which is this part of `whole`.
    fn part(&mut self, whole: Var, step: Step, var: Var) -> Var {
        let (part, witness) =
            (self.d.b.read(Place::from(whole).then(step)), self.d.packed_type(var));
        let part = self.d.typed(part, witness);
        self.d.raised(part, var)
    }

    fn parts(&mut self, whole: Var, parts: Vec<(Step, Var)>) {
        for (step, var) in parts.into_iter().filter(|(_, it)| self.activity.has(*it)) {
            let part = self.part(whole, step, var);
            self.add(var, part);
        }
    }

    fn operation(&mut self, var: Var, op: Op, operands: &[Var], cotangent: Var) {
        let own: Vec<_> = operands.iter().map(|it| self.scope.names.of(*it)).collect();
        let (result, may_be_unused) = (self.scope.names.of(var), self.passed_over.contains(&var));
        let applied = Applied { op, operands: &own, result, may_be_unused };
        for (position, operand) in operands.iter().enumerate() {
            if self.activity.has(*operand)
                && rules::depends_on(op, position)
                && !self.updates.reads.contains(operand)
            {
                let term = self.d.scaled(&applied, position, cotangent, *operand);
                self.add(*operand, term);
            }
        }
    }

    fn any_operation(
        &mut self,
        var: Var,
        (op, dispatch): (Op, Dispatch),
        operands: &[Var],
        cotangent: Var,
    ) {
        let (mut of_result, mut result) =
            (self.d.packed(Some(cotangent), var), self.d.blank_like(var));
        let mut after: Vec<_> = operands.iter().map(|it| self.d.packed(None, *it)).collect();
        let unit = self.d.tuple(Vec::new());
        if dispatch == Dispatch::Assignment {
            (after[0], of_result, result) = (of_result, unit, unit);
        }
        let after = self.d.tuple(after);
        let last = self.d.tuple(vec![of_result, after, result]);
        let values = operands.iter().map(|it| self.scope.names.of(*it)).chain([last]).collect();
        let (given, expected) = (
            self.d.derived_operation((op, dispatch), Mode::Backward, values),
            self.d.tuple(vec![after, unit]),
        );
        self.d.expect(given, expected);
        let before = self.d.field(given, &[0]);
        self.slots(before, operands);
    }

    /// Adds each field of `tuple` to the cotangent of its variable.
    pub(super) fn slots(&mut self, tuple: Var, vars: &[Var]) {
        self.parts(
            tuple,
            vars.iter().enumerate().map(|(at, it)| (Step::Field(at.into()), *it)).collect(),
        );
    }
}
