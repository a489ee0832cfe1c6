//! Sizes the teams of a stage, and finds room for the arrays that it declares.

use std::collections::BTreeMap;

use super::mapping::REGISTER_ELEMENTS;
use super::{Padding, Ranges, Team, tiles};
use crate::element::ElementType;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::plan::walk::{self, Effects};
use crate::gpu_compiler::plan::{Plan, Stage};
use crate::gpu_compiler::shader::stored_type;
use crate::program::{Address, Array, Operand, Statement};

/// A smaller cube would leave most of a real GPU's lanes idle.
const SMALL_CUBE: u32 = 32;
/// Drivers reserve a unit's own arrays for every unit that could be running, so they stay small.
const MOST_PRIVATE_ELEMENTS: u64 = 1024;
/// What tensor cores and copy engines ask of an array in shared memory.
pub const SHARED_ALIGNMENT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Each unit has a copy of this length.
    Private(usize),
    Shared {
        /// With the padding.
        len: usize,
        stored: ElementType,
        padding: Padding,
        /// Whether there is a second copy, so that one can be filled while the other is read.
        doubled: bool,
    },
    /// In a buffer, with a copy for each team or for each unit.
    Scratch { per_unit: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The units that share one iteration if they need a cube to themselves. A power of two.
    pub team_size: u32,
    pub arrays: BTreeMap<Array, Place>,
}

impl Placement {
    /// The error says why the device cannot run the stage.
    pub fn choose(
        (plan, stage): (&Plan, &Stage),
        device: &Capabilities,
        team: Team,
        ranges: &Ranges,
    ) -> Result<Self, String> {
        let mut team_size = match team {
            Team::Unit => 1,
            Team::Plane => device.plane_size.unwrap_or(0).max(SMALL_CUBE).min(device.cube_size),
            Team::Cube => device.cube_size,
        };
        let mut survey = Survey::default();
        survey.block(&stage.body, team == Team::Unit);

        // A field takes at most two words, and two more serve for a flag and an atomic's result.
        let exchange = |size: u32| {
            size.div_ceil(device.plane_size.unwrap_or(1)) as usize * (survey.fields + 1) * 8
        };
        while team_size > 2 && exchange(team_size) > device.shared_bytes / 2 {
            team_size /= 2;
        }
        // The flag and the exchange are aligned too, and so are a copy engine's two signals a tile.
        let signals = if device.copies_tiles { 2 * survey.reloaded.len() } else { 0 };
        let reserved = exchange(team_size) + (2 + signals) * SHARED_ALIGNMENT;
        let mut room = Room(device.shared_bytes.saturating_sub(reserved));

        let products = if team == Team::Unit { Vec::new() } else { tiles::products(&stage.body) };
        if let Some(why) = tiles::refusal(device, &plan.arrays, &stage.body) {
            return Err(why);
        }
        let wishes = tiles::wishes(device, &plan.arrays, &products);
        // Operands come first, since an accumulator spends its loop in registers.
        survey.arrays.sort_by_key(|(array, ..)| {
            wishes.get(array).map_or(1, |it| if it.is_operand { 0 } else { 2 })
        });

        let mut place = |&(array, len, per_unit): &(Array, Operand, bool)| {
            // Rounding up lets one shader serve many lengths.
            let len = match len {
                Operand::Constant(len) => len.raw.max(1),
                Operand::Var(_) => {
                    let len = ranges.array_lens.get(&array).copied().unwrap_or(1);
                    len.max(16).checked_next_power_of_two().unwrap_or(u64::MAX)
                }
            };
            let is_copied = !survey.written_apart.contains(&array) && len <= REGISTER_ELEMENTS;
            if is_copied || (per_unit && len <= MOST_PRIVATE_ELEMENTS) {
                return (array, Place::Private(len as usize));
            }
            let wish = wishes.get(&array).map(|wish| (wish.stored, wish.padding));
            let stored = match plan.arrays[array.0] {
                // Not every device updates floats there atomically, but all swap words.
                ElementType::F32 if survey.bins.contains(&array) => ElementType::U32,
                ElementType::I32 if survey.bins.contains(&array) => ElementType::I32,
                ty => stored_type(ty),
            };
            let (stored, padding) = wish.unwrap_or((stored, Padding::NONE));
            let shared = [padding, Padding::NONE].into_iter().find_map(|padding| {
                let len = padding.len(len.min(u32::MAX.into()) as usize);
                let fits = !per_unit && room.take(len, stored);
                fits.then_some(Place::Shared { len, stored, padding, doubled: false })
            });
            (array, shared.unwrap_or(Place::Scratch { per_unit }))
        };
        let mut arrays: BTreeMap<_, _> = survey.arrays.iter().map(&mut place).collect();
        for array in &survey.reloaded {
            if let Some(Place::Shared { len, stored, doubled, .. }) = arrays.get_mut(array) {
                *doubled = room.take(*len, *stored);
            }
        }
        Ok(Self { team_size, arrays })
    }
}

/// The bytes of shared memory that are left.
struct Room(usize);

impl Room {
    fn take(&mut self, len: usize, ty: ElementType) -> bool {
        let left = self.0.checked_sub((len * ty.size()).next_multiple_of(SHARED_ALIGNMENT));
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}

#[derive(Default)]
struct Survey {
    /// Each array, its length, and whether a single unit declares it.
    arrays: Vec<(Array, Operand, bool)>,
    /// The arrays that a team declares and its units write separately.
    written_apart: Vec<Array>,
    /// The tiles that each turn of a team's loop loads afresh.
    reloaded: Vec<Array>,
    /// The arrays that are updated atomically.
    bins: Vec<Array>,
    /// The most values that a team combines at once.
    fields: usize,
}

impl Survey {
    fn block(&mut self, block: &[Statement], apart: bool) {
        for statement in block {
            let is_parallel =
                walk::axes(statement).is_some() || walk::tile_points(statement).is_some();
            if is_parallel && !apart {
                self.written_apart.extend(Effects::of_one(statement).arrays_written);
            }
            match statement {
                Statement::DeclareArray { array, len, .. } => {
                    self.arrays.push((*array, *len, apart));
                }
                Statement::Atomic { to: Address::Array { array, .. }, .. } => {
                    self.bins.push(*array)
                }
                Statement::For { body, .. } if !apart => {
                    let declares = |array| body.iter().any(|it| declared(it) == Some(array));
                    self.reloaded.extend(body.iter().filter_map(|it| match *it {
                        Statement::LoadTile { to, .. } if declares(to) => Some(to),
                        _ => None,
                    }));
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

fn declared(statement: &Statement) -> Option<Array> {
    if let Statement::DeclareArray { array, .. } = *statement { Some(array) } else { None }
}
