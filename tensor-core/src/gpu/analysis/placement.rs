//! Sizes the teams of a stage, and finds room for the arrays that it declares.

use std::collections::BTreeMap;

use super::mapping::REGISTER_ELEMENTS;
use super::{Ranges, Team};
use crate::gpu::capabilities::Capabilities;
use crate::gpu::plan::walk::{self, Effects};
use crate::gpu::plan::{Plan, Stage};
use crate::program::{Array, Operand, Statement};

/// A smaller cube would leave most of a real GPU's lanes idle.
const SMALL_CUBE: u32 = 32;
/// Drivers reserve a unit's own arrays for every unit that could be running, so they stay small.
const MOST_PRIVATE_ELEMENTS: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Each unit has a copy of this length.
    Private(usize),
    Shared(usize),
    /// In a buffer, with a copy for each team or for each unit.
    Scratch {
        per_unit: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The units that share one iteration if they need a cube to themselves. A power of two.
    pub team_size: u32,
    pub arrays: BTreeMap<Array, Place>,
}

impl Placement {
    pub fn choose(
        (plan, stage): (&Plan, &Stage),
        device: &Capabilities,
        team: Team,
        ranges: &Ranges,
    ) -> Self {
        let mut team_size = match team {
            Team::Unit => 1,
            Team::Plane => device.plane_size.unwrap_or(0).max(SMALL_CUBE).min(device.cube_size),
            Team::Cube => device.cube_size,
        };
        let mut survey = Survey::default();
        survey.block(&stage.body, team == Team::Unit);

        // A field takes at most two words, and two more serve for a flag and for an atomic's result.
        let exchange = |size: u32| {
            size.div_ceil(device.plane_size.unwrap_or(1)) as usize * (survey.fields + 1) * 8
        };
        while team_size > 2 && exchange(team_size) > device.shared_bytes / 2 {
            team_size /= 2;
        }
        let mut room = device.shared_bytes.saturating_sub(exchange(team_size)) as u64;

        let mut place = |&(array, len, per_unit): &(Array, Operand, bool)| {
            // Rounding up lets one shader serve many lengths.
            let len = match len {
                Operand::Constant(len) => len.raw.max(1),
                Operand::Var(_) => {
                    let len = ranges.array_lens.get(&array).copied().unwrap_or(1);
                    len.max(16).checked_next_power_of_two().unwrap_or(u64::MAX)
                }
            };
            let bytes = len.saturating_mul(plan.arrays[array.0].size().max(4) as u64);
            let is_copied = !survey.written_apart.contains(&array) && len <= REGISTER_ELEMENTS;
            let place = if is_copied || (per_unit && len <= MOST_PRIVATE_ELEMENTS) {
                Place::Private(len as usize)
            } else if !per_unit && bytes <= room {
                room -= bytes.next_multiple_of(16).min(room);
                Place::Shared(len as usize)
            } else {
                Place::Scratch { per_unit }
            };
            (array, place)
        };
        Self { team_size, arrays: survey.arrays.iter().map(&mut place).collect() }
    }
}

#[derive(Default)]
struct Survey {
    /// Each array, its length, and whether a single unit declares it.
    arrays: Vec<(Array, Operand, bool)>,
    /// The arrays that a team declares and its units write separately.
    written_apart: Vec<Array>,
    /// The most values that a team combines at once.
    fields: usize,
}

impl Survey {
    fn block(&mut self, block: &[Statement], apart: bool) {
        for statement in block {
            let is_parallel = walk::axes(statement).is_some();
            if is_parallel && !apart {
                self.written_apart.extend(Effects::of_one(statement).arrays_written);
            }
            match statement {
                Statement::DeclareArray { array, len, .. } => {
                    self.arrays.push((*array, *len, apart));
                }
                Statement::Reduce { combiner, .. } | Statement::Scan { combiner, .. } if !apart => {
                    self.fields = self.fields.max(combiner.left.len());
                }
                _ => {}
            }
            for inner in walk::blocks(statement) {
                self.block(inner, apart || is_parallel);
            }
        }
    }
}
