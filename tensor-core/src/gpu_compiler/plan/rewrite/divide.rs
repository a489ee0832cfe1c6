//! Spreads the inner loops of a few long rows over the device, with a launch for each loop.

use crate::gpu_compiler::plan::Stage;
use crate::gpu_compiler::plan::compose::{Composer, index, operands};
use crate::gpu_compiler::plan::split::Rows;
use crate::gpu_compiler::plan::walk::{self, Effects};
use crate::program::Primitive::{self, Div, Mul, Sub};
use crate::program::{Operand, Statement};

/// A chunk is as long as a unit's run must be to pay for its share of the second launch.
const LEAST_POINTS: usize = 64;

/// Whether the stage means the same when it is divided.
///
/// Each inner loop must be flat, with bounds that the host knows. What lies before one is repeated
/// in each later launch if it writes no view, and otherwise waits until all the loops are done.
pub fn is_divisible(stage: &Stage) -> bool {
    let Some(last) = stage.body.iter().rposition(|it| Effects::of_one(it).parallel) else {
        return false;
    };
    let suits = |(position, statement): (usize, &Statement)| {
        if let Some(axes) = walk::axes(statement) {
            let mut bounds = walk::bounds(axes).filter_map(walk::variable);
            let is_flat = walk::blocks(statement).into_iter().all(|it| !Effects::of(it).parallel);
            return is_flat && bounds.all(|var| var.0 < stage.inputs.len());
        }
        let effects = Effects::of_one(statement);
        if effects.parallel || matches!(statement, Statement::DeclareArray { .. }) {
            false
        } else if effects.views_written.is_empty() {
            !effects.loops && effects.views_read.is_disjoint(&stage.effects.views_written)
        } else {
            can_wait(statement, &stage.body[position + 1..=last])
        }
    };
    !stage.axes.is_empty()
        && stage.effects.arrays_written.is_empty()
        && stage.body[..=last].iter().enumerate().all(suits)
}

/// Whether `statement` may run after the loops in `later`. It must be sure to end without a fault,
/// since their accesses may be in bounds only because it did, and it must hand them nothing.
fn can_wait(statement: &Statement, later: &[Statement]) -> bool {
    let own = Effects::of_one(statement);
    let mut loops = later.iter().filter(|it| walk::axes(it).is_some()).map(Effects::of_one);
    let commutes = |other: Effects| {
        own.views_written.is_disjoint(&other.views_read)
            && own.views_written.is_disjoint(&other.views_written)
            && own.views_read.is_disjoint(&other.views_written)
    };
    !own.may_fault
        && !own.may_not_end
        && own.assigns.is_empty()
        && walk::outliving(statement).is_empty()
        && loops.all(commutes)
}

impl Composer<'_> {
    pub(super) fn divide(&mut self, stage: &Stage, most_chunks: Operand) {
        let mut rows = self.rows_of(stage);
        // What runs once for each row when the loops are done.
        let (mut last, mut is_needed) = (rows.before.clone(), false);
        for (position, statement) in stage.body.iter().enumerate() {
            let Some(axes) = walk::axes(statement) else {
                let writes = !Effects::of_one(statement).views_written.is_empty();
                is_needed |= writes || Effects::of_one(statement).may_fault;
                rows.before.extend((!writes).then(|| statement.clone()));
                last.push(statement.clone());
                continue;
            };
            let chunks = self.chunks(axes, most_chunks, LEAST_POINTS);
            match statement {
                Statement::Reduce { elements, combiner, ordered, results, .. } => {
                    let partials = self.reduce_chunks(&rows, &chunks, elements, combiner, *ordered);
                    let total = self.total(&rows, &partials, combiner, *ordered, results);
                    if !Effects::of(&stage.body[position + 1..]).parallel {
                        last.push(total);
                        continue;
                    }
                    let totals = self.table(results, rows.count);
                    self.for_each_row(&rows, |this| {
                        this.block.push(total);
                        this.store_row(&totals, rows.row, &operands(results));
                    });
                    let (recall, ()) = self.nested(|this| {
                        for (&to, value) in results.iter().zip(this.load_row(&totals, rows.row)) {
                            this.define(to, Primitive::Copy, &[value]);
                        }
                    });
                    rows.before.extend_from_slice(&recall);
                    last.extend(recall);
                }
                Statement::Par { body, .. } => {
                    let each = self.over_chunks(&rows, &chunks, |this, _, inner| {
                        this.par(vec![inner.clone()], |this| this.at_point(&chunks, &inner, body));
                    });
                    self.block.push(each);
                }
                _ => {
                    let (prefixes, each) = self.scan(&rows, &chunks, statement);
                    self.for_each_row(&rows, |this| this.block.push(prefixes));
                    self.block.push(each);
                }
            }
        }
        if is_needed {
            self.block.push(Statement::Par { axes: rows.axes, body: last });
        }
    }

    fn rows_of(&mut self, stage: &Stage) -> Rows {
        let counts: Vec<Operand> = stage.axes.iter().map(|axis| self.count(axis)).collect();
        let count = counts.iter().fold(index(1), |all, &count| self.compute(Mul, all, count));
        let (before, row) = self.nested(|this| {
            let mut steps = Vec::new();
            for axis in &stage.axes {
                let distance = this.compute(Sub, Operand::Var(axis.counter), axis.start);
                steps.push(this.compute(Div, distance, axis.step));
            }
            this.flatten(&steps, &counts)
        });
        Rows { axes: stage.axes.clone(), count, before, row }
    }

    fn for_each_row(&mut self, rows: &Rows, build: impl FnOnce(&mut Self)) {
        self.par(rows.axes.clone(), |this| {
            this.block.extend_from_slice(&rows.before);
            build(this);
        });
    }
}
