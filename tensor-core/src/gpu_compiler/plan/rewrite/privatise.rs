//! Gives each cube bins of its own in shared memory, and adds them to the view once.

use crate::gpu_compiler::plan::compose::{Composer, index, operands};
use crate::gpu_compiler::plan::evaluate::{limits, wrapped};
use crate::gpu_compiler::plan::split::{LEAST_CHUNK, Rows};
use crate::gpu_compiler::plan::{Stage, walk};
use crate::program::Primitive::{Eq, Mul, Not};
use crate::program::{Address, Array, Atomic, Axis, Block, Operand, Statement};

impl Composer<'_> {
    /// The stage only updates `view` by `op`, which for floats is `Add`.
    pub(super) fn privatise(
        &mut self,
        stage: &Stage,
        (view, op): (usize, Atomic),
        most_cubes: Operand,
        shape: &[Operand],
    ) {
        let ty = self.plan.views[view].element;
        let identity = Operand::Constant(match op {
            Atomic::Min => wrapped(ty, limits(ty).1),
            Atomic::Max => wrapped(ty, limits(ty).0),
            _ => wrapped(ty, 0),
        });
        let len = shape.iter().fold(index(1), |all, &extent| self.compute(Mul, all, extent));
        let chunks = self.chunks(&stage.axes, most_cubes, LEAST_CHUNK);
        let whole = self.over_chunks(&Rows::single(), &chunks, |this, _, inner| {
            // Only atomic operations reach the bins, since WGSL allows no others.
            let array = this.new_array(ty, len);
            let swap = |index, old| Statement::Atomic {
                op: Atomic::Scatter,
                to: Address::Array { array, index },
                value: identity,
                expected: None,
                old,
            };
            let (axis, bin) = this.counting(index(0), len);
            this.par(vec![axis], |this| this.block.push(swap(bin, None)));

            let body = this.redirect(stage.body.clone(), (view, shape), array);
            this.par(vec![inner.clone()], |this| this.at_point(&chunks, &inner, &body));

            let axes: Vec<Axis> =
                shape.iter().map(|&extent| this.counting(index(0), extent).0).collect();
            let index = operands(&axes.iter().map(|axis| axis.counter).collect::<Vec<_>>());
            this.par(axes, |this| {
                let (bin, total) = (this.flatten(&index, shape), this.plan.new_variable(ty));
                this.block.push(swap(bin, Some(total)));
                let (to, value) = (Address::View { view, index }, Operand::Var(total));
                let is_empty = this.test(Eq, &[value, identity]);
                let is_used = this.test(Not, &[is_empty]);
                this.when(is_used, |this| {
                    this.block.push(Statement::Atomic { op, to, value, expected: None, old: None })
                });
            });
        });
        self.block.push(whole);
    }

    fn redirect(
        &mut self,
        block: Block,
        (view, shape): (usize, &[Operand]),
        array: Array,
    ) -> Block {
        let (redirected, ()) = self.nested(|this| {
            for mut statement in block {
                for inner in walk::blocks_mut(&mut statement) {
                    *inner = this.redirect(std::mem::take(inner), (view, shape), array);
                }
                if let Statement::Atomic { to, .. } = &mut statement
                    && let Address::View { view: target, index } = to
                    && *target == view
                {
                    *to = Address::Array { array, index: this.flatten(index, shape) };
                }
                this.block.push(statement);
            }
        });
        redirected
    }
}
