//! Statements, branches and serial loops.

use super::Lowering;
use crate::gpu_compiler::analysis::Fact;
use crate::gpu_compiler::plan::walk::{self, Effects, Product};
use crate::gpu_compiler::shader::{Check, Span, Target};
use crate::program::{Label, Statement};

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.statement(statement, None);
        }
    }

    /// `exit` leads to the end of the statement, if it is a serial loop.
    fn statement(&mut self, statement: &Statement, exit: Option<Target>) {
        let c = self.code;
        match statement {
            Statement::Let { to, op, inputs, site } => self.primitive(*to, *op, inputs, site),
            &Statement::Declare { var, initial } => {
                self.cells.insert(var, c.cell(self.value_as(initial, self.held_as(var))));
            }
            Statement::Assign { var, value } => {
                let cell = self.cells[var];
                c.set(cell, self.value_as(*value, cell.ty));
            }
            Statement::DeclareArray { .. } => {}
            Statement::Load { to, from } => self.load(*to, from),
            Statement::Store { to, value } => self.store(to, *value),
            Statement::Atomic { op, to, value, expected, old } => {
                self.atomic(*op, to, [*value, expected.unwrap_or(*value)], *old)
            }
            Statement::CheckIndex { index, extents, site } => {
                let check = Check::Index { rank: index.len(), site };
                self.fault(check, &[&index[..], extents].concat());
            }
            Statement::Fail { problem, site } => self.fault(Check::Problem(*problem, site), &[]),
            Statement::If { condition, then, otherwise } => {
                let guard = walk::guard_condition(statement);
                if !guard.is_some_and(|guard| self.facts.hold(guard, Fact::NeverFaults)) {
                    let condition = self.value(*condition);
                    c.branch(condition, |holds| self.block(if holds { then } else { otherwise }));
                }
            }
            Statement::Labelled { label, body } => self.labelled(*label, body),
            Statement::Break(label) => c.leave(Target::Label(*label)),
            Statement::Loop(_) | Statement::For { .. } => self.serial_loop(statement, exit),
            Statement::LoadTile { .. } => self.load_tile(statement),
            Statement::Mma { .. } => Product::of(statement).into_iter().for_each(|it| self.mma(it)),
            Statement::Par { axes, body } => self.par(axes, body),
            Statement::Reduce { axes, elements, combiner, ordered, results } => {
                self.reduce(axes, elements, (combiner, results), *ordered);
            }
            Statement::Scan { axis, elements, combiner, totals, body } => {
                self.scan(axis, elements, (combiner, totals), body);
            }
        }
    }

    fn serial_loop(&mut self, whole: &Statement, exit: Option<Target>) {
        let ends_here = || {
            Effects::of_one(whole)
                .breaks
                .into_iter()
                .all(|label| exit == Some(Target::Label(label)))
        };
        let products =
            if self.together && ends_here() { self.accumulated_in(whole) } else { Vec::new() };
        self.holding(&products, |this| match *whole {
            Statement::For { counter, start, end, ref body } => {
                let (ty, signed) = this.domain(&[start, end]);
                let span = Span::new(this.value_as(start, ty), this.value_as(end, ty));
                this.count(counter, Span { signed, ..span }, exit, body);
            }
            _ => this.code.repeat(exit, || {
                this.block(walk::blocks(whole)[0]);
                Vec::new()
            }),
        });
    }

    fn labelled(&mut self, label: Label, body: &[Statement]) {
        match body.split_last() {
            // A loop's own exit serves for a block that ends with it.
            Some((last @ (Statement::Loop(_) | Statement::For { .. }), before))
                if !Effects::of(before).breaks.contains(&label) =>
            {
                self.block(before);
                self.statement(last, Some(Target::Label(label)));
            }
            _ => self.code.labelled(Target::Label(label), || self.block(body)),
        }
    }
}
