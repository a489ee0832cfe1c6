//! Sees when a stage would leave the device idle or its memory slow, and names a better form.

use super::Argument;
use super::{Mapping, Ranges, Team, Vectors};
use crate::element::ElementType::{F32, I32, U32};
use crate::element::Scalar;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::plan::{
    LEAST_CHUNK, MOST_CHUNKS, Rewrite, Stage, TRANSPOSED_SIDE, is_divisible, walk,
};
use crate::program::{Address, Atomic, Operand, Statement};

/// Less work than this takes no longer than the launches that another form adds.
const LEAST_WORK: u64 = 1 << 14;
/// Fewer chunks than this gain too little.
const LEAST_CHUNKS: u64 = 4;
const LEAST_POINTS_FOR_UNIT: u64 = 64;
const MOST_TRANSPOSED_LOADS: usize = 3;
/// A cube makes this many updates for each bin that it must clear and add.
const UPDATES_FOR_BIN: u64 = 8;

pub struct Launch<'a> {
    pub stage: &'a Stage,
    pub device: &'a Capabilities,
    pub views: &'a [Argument<'a>],
    pub inputs: &'a [Scalar],
    pub mapping: &'a Mapping,
    pub ranges: &'a Ranges,
    /// The iterations along each of the stage's axes.
    pub counts: &'a [u64],
}

impl Launch<'_> {
    /// A rewrite, and the numbers that it takes.
    pub fn remedy(&self) -> Option<(Rewrite, Vec<usize>)> {
        let iterations: u64 = self.counts.iter().product();
        if iterations.saturating_mul(self.ranges.inner_points.max(1)) < LEAST_WORK {
            None
        } else if self.stage.effects.parallel {
            self.divide(iterations)
        } else if self.mapping.team == Team::Unit && !self.stage.effects.declares_array {
            self.stage
                .views()
                .find_map(|view| self.privatise(view, iterations))
                .or_else(|| self.transpose())
                .or_else(|| self.peel())
        } else {
            None
        }
    }

    fn divide(&self, rows: u64) -> Option<(Rewrite, Vec<usize>)> {
        let cubes = u64::from(self.device.busy_cubes);
        let (teams, least) = match self.mapping.team {
            Team::Unit => (cubes * u64::from(self.device.cube_size), LEAST_POINTS_FOR_UNIT),
            _ => (cubes, LEAST_CHUNK as u64),
        };
        let chunks = (teams / rows).min(self.ranges.inner_points / least).min(MOST_CHUNKS as u64);
        (chunks >= LEAST_CHUNKS && is_divisible(self.stage))
            .then(|| (Rewrite::Divide, vec![chunks as usize]))
    }

    /// Legal if the stage uses the view through one kind of update alone, whose old value it never
    /// sees, so that the updates may be grouped in any way.
    fn privatise(&self, view: usize, iterations: u64) -> Option<(Rewrite, Vec<usize>)> {
        let mut updates = Vec::new();
        walk::visit(&self.stage.body, &mut |statement| {
            if let Some(&Address::View { view: used, .. }) = walk::address(statement)
                && used == view
            {
                updates.push(match *statement {
                    Statement::Atomic { op, old: None, .. }
                        if matches!(op, Atomic::Add | Atomic::Min | Atomic::Max) =>
                    {
                        Some(op)
                    }
                    _ => None,
                });
            }
        });
        updates.dedup();
        let [Some(op)] = updates[..] else { return None };
        let Argument { ty, shape, .. } = self.views[view];
        let bins = shape.iter().product::<usize>();
        let cubes = (iterations / (bins.max(1) as u64 * UPDATES_FOR_BIN))
            .min(2 * u64::from(self.device.busy_cubes));
        let suits = matches!((ty, op), (U32 | I32, _) | (F32, Atomic::Add))
            && bins <= self.device.shared_bytes / 16
            && cubes >= LEAST_CHUNKS;
        suits.then(|| (Rewrite::Privatise { view, op }, [&[cubes as usize], shape].concat()))
    }

    /// Legal if the axis steps by one, so that both parts keep to its points.
    fn peel(&self) -> Option<(Rewrite, Vec<usize>)> {
        let (stage, mapping) = (self.stage, self.mapping);
        let axis = *mapping.arrange(&stage.axes).last()?;
        if mapping.vectors.width > 1 || self.counts[axis] < LEAST_WORK || !self.steps_by_one(axis) {
            return None;
        }
        let (mut inputs, end) = (self.inputs.to_vec(), walk::variable(stage.axes[axis].end)?);
        inputs[end.0].raw &= !15;
        let vectors = Vectors::choose(
            stage,
            (mapping, self.device),
            (self.views, &inputs),
            self.ranges.may_fault,
        );
        (vectors.width > 1).then(|| (Rewrite::Peel { axis }, vec![inputs[end.0].get()]))
    }

    fn steps_by_one(&self, axis: usize) -> bool {
        matches!(self.stage.axes[axis].step, Operand::Constant(step) if step.raw == 1)
    }

    /// The long axis of the stage along which an access is dense, if its index is just counters.
    fn dense_axis(&self, statement: &Statement) -> Option<usize> {
        let Some(Address::View { view, index }) = walk::address(statement) else { return None };
        let axis_of =
            |at: Operand| self.stage.axes.iter().position(|axis| Operand::Var(axis.counter) == at);
        let is_given =
            |at: Operand| walk::variable(at).is_none_or(|var| var.0 < self.stage.inputs.len());
        let is_long = |&axis: &usize| {
            self.steps_by_one(axis) && self.counts[axis] >= TRANSPOSED_SIDE as u64 / 2
        };
        let dense = index
            .iter()
            .zip(self.views[*view].strides)
            .filter(|(_, stride)| stride.unsigned_abs() == 1);
        let found = dense.filter_map(|(&at, _)| axis_of(at)).find(is_long);
        found.filter(|_| index.iter().all(|&at| is_given(at) || axis_of(at).is_some()))
    }

    /// The loads move ahead of the whole body. That is legal if nothing writes their views, and
    /// every iteration is sure to reach them.
    fn transpose(&self) -> Option<(Rewrite, Vec<usize>)> {
        let (body, effects) = (&self.stage.body, &self.stage.effects);
        let mut stores = body.iter().filter(|it| matches!(it, Statement::Store { .. }));
        let written = stores.find_map(|store| self.dense_axis(store))?;
        let counter = Operand::Var(self.stage.axes[written].counter);
        let read_axis = |position: usize| {
            let Statement::Load { from: Address::View { view, index }, .. } = &body[position]
            else {
                return None;
            };
            let is_scattered = index
                .iter()
                .zip(self.views[*view].strides)
                .any(|(&at, stride)| at == counter && stride.unsigned_abs() > 1);
            self.dense_axis(&body[position]).filter(|&axis| {
                axis != written && is_scattered && !effects.views_written.contains(view)
            })
        };
        let read = (0..body.len()).find_map(read_axis)?;
        let loads = (0..body.len()).filter(|&position| read_axis(position) == Some(read));
        let rewrite = Rewrite::Transpose {
            axes: [read, written],
            loads: loads.take(MOST_TRANSPOSED_LOADS).collect(),
        };
        (!self.ranges.may_fault && !effects.may_not_end).then(|| (rewrite, Vec::new()))
    }
}
