//! Chooses who runs an iteration, and along which axis neighbouring units lie.

use std::collections::BTreeMap;

use super::Argument;
use super::{Ranges, Vectors};
use crate::element::Scalar;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::plan::{Stage, walk};
use crate::program::{Address, Array, Axis, Operand, Primitive, Statement, Var};

/// Units this many elements apart share no memory transaction, so farther costs no more.
const FAR: u64 = 32;
/// Inner loops up to this length cost less than the exchanges that sharing them would need.
const SERIAL_POINTS: u64 = 16;
/// Iterations that keep a large GPU busy with a unit each, and with a plane each.
const MANY_FOR_UNITS: u64 = 1 << 14;
const MANY_FOR_PLANES: u64 = 1 << 10;
/// Arrays of more elements than this would not stay in one unit's registers.
pub const REGISTER_ELEMENTS: u64 = 256;

/// Who runs one iteration of a stage's loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Team {
    Unit,
    /// A small cube stands in where planes are missing or would need a barrier.
    Plane,
    Cube,
}

/// As much of a stride as code is specialised to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Zero,
    One,
    Other,
}

/// All that a compiled stage depends on, apart from its facts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub team: Team,
    /// The counters of each parallel construct, with the one that neighbours differ in last.
    pub order: Vec<Var>,
    /// Empty for a view that the stage does not use.
    pub strides: Vec<Vec<Stride>>,
    /// For each view, the one whose binding it uses. A buffer that is written is bound once.
    pub owners: Vec<usize>,
    pub vectors: Vectors,
    /// The views whose elements lie in the order of the iterations, and so need no coordinates.
    pub flat: Vec<usize>,
    /// Whether there can be a unit for every iteration, so that none needs a loop.
    pub has_unit_each: bool,
    pub wide_addresses: bool,
}

impl Mapping {
    /// `counts` has the number of iterations along each of the stage's axes.
    pub fn choose(
        stage: &Stage,
        device: &Capabilities,
        (views, inputs): (&[Argument<'_>], &[Scalar]),
        ranges: &Ranges,
        counts: &[u64],
    ) -> Self {
        let mut survey = Survey { views, ..Survey::default() };
        survey.counters(&stage.axes);
        survey.block(&stage.body, Place { weight: 1, inner: None });

        let mut order = Vec::new();
        for axes in std::iter::once(&stage.axes[..]).chain(survey.inner.iter().copied()) {
            let first = order.len();
            order.extend(axes.iter().map(|axis| axis.counter));
            order[first..]
                .sort_by_key(|&counter| std::cmp::Reverse(survey.cost(counter, |_| true)));
        }
        let mut mapping = Self {
            team: survey.team(stage, device, ranges, counts.iter().product()),
            order,
            strides: vec![Vec::new(); views.len()],
            owners: (0..views.len()).collect(),
            vectors: Vectors::none(views.len()),
            flat: Vec::new(),
            has_unit_each: false,
            wide_addresses: device.always_wide
                || stage.views().any(|view| views[view].needs_wide_addresses),
        };
        for view in stage.views() {
            let class = |&stride| match stride {
                0 => Stride::Zero,
                1 => Stride::One,
                _ => Stride::Other,
            };
            mapping.strides[view] = views[view].strides.iter().map(class).collect();
            let shares = |&other: &usize| views[other].shares_binding(&views[view]);
            if stage.effects.views_written.iter().any(shares) {
                mapping.owners[view] = stage.views().find(shares).unwrap_or(view);
            }
        }
        mapping.vectors =
            Vectors::choose(stage, (&mapping, device), (views, inputs), ranges.may_fault);
        if mapping.team == Team::Unit && !stage.axes.is_empty() {
            let order = mapping.arrange(&stage.axes);
            let is_flat = |access: &Access<'_>| {
                is_flat(access.index, views[access.view].strides, (stage, &order, counts))
            };
            let all_flat =
                |&view: &usize| survey.accesses.iter().all(|it| it.view != view || is_flat(it));
            mapping.flat = stage.views().filter(all_flat).collect();
            let units = counts.iter().product::<u64>() / mapping.vectors.width as u64;
            mapping.has_unit_each = !stage.effects.declares_array
                && units <= device.most_teams(device.cube_size, device.cube_size);
        }
        mapping
    }

    /// Which side of a tile of `view` lies along memory: 0 for its columns, 1 for its rows.
    pub fn dense_side(&self, view: usize) -> usize {
        match self.strides[view][..] {
            [.., Stride::One, Stride::Zero | Stride::Other] => 0,
            _ => 1,
        }
    }

    /// The positions of `axes`, with the one that neighbours differ in last.
    pub fn arrange(&self, axes: &[Axis]) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..axes.len()).collect();
        positions.sort_by_key(|&at| self.order.iter().position(|&var| var == axes[at].counter));
        positions
    }
}

/// Whether `index` reaches consecutive elements as the stage's axes advance in `order`.
fn is_flat(
    index: &[Operand],
    strides: &[isize],
    (stage, order, counts): (&Stage, &[usize], &[u64]),
) -> bool {
    let is = |bound: Operand, value| matches!(bound, Operand::Constant(it) if it.raw == value);
    let mut dense = 1;
    index.len() == order.len()
        && order.iter().rev().all(|&position| {
            let Axis { counter, start, step, .. } = stage.axes[position];
            let stride =
                index.iter().position(|&at| at == Operand::Var(counter)).map(|at| strides[at]);
            let is_next =
                stride.is_some_and(|it| counts[position] == 1 || u64::try_from(it) == Ok(dense));
            dense *= counts[position];
            is_next && is(start, 0) && is(step, 1)
        })
}

/// About how far a value moves when each counter takes one step.
type Slopes = BTreeMap<Var, u64>;

#[derive(Clone, Copy)]
struct Place {
    /// Greater inside loops.
    weight: u64,
    /// A position in [`Survey::inner`].
    inner: Option<usize>,
}

struct Access<'a> {
    view: usize,
    index: &'a [Operand],
    place: Place,
    statement: &'a Statement,
}

#[derive(Default)]
struct Survey<'a> {
    views: &'a [Argument<'a>],
    slopes: BTreeMap<Var, Slopes>,
    accesses: Vec<Access<'a>>,
    /// The axes of the parallel constructs directly inside the stage's loop.
    inner: Vec<&'a [Axis]>,
    /// Whether it has work that only a team with shared memory does well.
    has_tiles: bool,
    has_bins: bool,
    declared: Vec<Array>,
}

impl<'a> Survey<'a> {
    fn slope(&self, operand: Operand, counter: Var) -> u64 {
        let slopes = walk::variable(operand).and_then(|var| self.slopes.get(&var));
        slopes.and_then(|slopes| slopes.get(&counter)).copied().unwrap_or(0)
    }

    fn derive(&mut self, to: Var, from: Operand, factor: u64) {
        let Some(from) = walk::variable(from).and_then(|var| self.slopes.get(&var).cloned()) else {
            return;
        };
        for (counter, slope) in from {
            let entry = self.slopes.entry(to).or_default().entry(counter).or_default();
            *entry = (slope * factor).clamp(*entry, FAR);
        }
    }

    fn counters(&mut self, axes: &[Axis]) {
        for axis in axes {
            self.slopes.entry(axis.counter).or_default().insert(axis.counter, factor(axis.step));
            self.derive(axis.counter, axis.start, 1);
        }
    }

    fn block(&mut self, block: &'a [Statement], place: Place) {
        for statement in block {
            self.has_tiles |= place.inner.is_none() && walk::tile_points(statement).is_some();
            match statement {
                Statement::DeclareArray { array, .. } => self.declared.push(*array),
                Statement::Atomic { to: Address::Array { array, .. }, .. } => {
                    self.has_bins |= self.declared.contains(array)
                }
                _ => {}
            }
            let mut inside = place;
            match statement {
                Statement::Let {
                    to, op: Primitive::Mul | Primitive::CheckedMul, inputs, ..
                } => {
                    self.derive(*to, inputs[0], factor(inputs[1]));
                    self.derive(*to, inputs[1], factor(inputs[0]));
                }
                Statement::Let { to, .. }
                | Statement::Declare { var: to, .. }
                | Statement::Assign { var: to, .. }
                | Statement::For { counter: to, .. } => {
                    walk::reads(statement).for_each(|var| self.derive(*to, Operand::Var(var), 1));
                }
                Statement::Load { to, .. } => {
                    walk::reads(statement).for_each(|var| self.derive(*to, Operand::Var(var), FAR));
                }
                _ => {}
            }
            if let Some(Address::View { view, index }) = walk::address(statement) {
                self.accesses.push(Access { view: *view, index, place, statement });
            }
            let axes = walk::axes(statement);
            if let Some(axes) = axes {
                self.counters(axes);
                if inside.inner.is_none() {
                    inside.inner = Some(self.inner.len());
                    self.inner.push(axes);
                }
            }
            if axes.is_some() || matches!(statement, Statement::Loop(_) | Statement::For { .. }) {
                inside.weight = (place.weight * 8).min(1 << 24);
            }
            walk::blocks(statement).into_iter().for_each(|inner| self.block(inner, inside));
        }
    }

    /// The memory traffic of the chosen accesses if neighbouring units differ in `counter`.
    fn cost(&self, counter: Var, chosen: impl Fn(&Access<'_>) -> bool) -> u64 {
        let cost = |access: &Access<'_>| {
            let strides = self.views[access.view].strides;
            let distance = (access.index.iter().zip(strides))
                .map(|(&at, stride)| {
                    self.slope(at, counter) * FAR.min(stride.unsigned_abs() as u64)
                })
                .sum::<u64>();
            // A scattered store also makes the device read what it does not cover.
            let kind = if matches!(access.statement, Statement::Load { .. }) { 1 } else { 2 };
            distance.min(FAR) * kind * access.place.weight
        };
        self.accesses.iter().filter(|access| chosen(access)).map(cost).sum()
    }

    fn team(&self, stage: &Stage, device: &Capabilities, ranges: &Ranges, iterations: u64) -> Team {
        if self.inner.is_empty() && !self.has_tiles {
            return Team::Unit;
        }
        let least = |axes: &[Axis], chosen: &dyn Fn(&Access<'_>) -> bool| {
            axes.iter().map(|axis| self.cost(axis.counter, chosen)).min()
        };
        let across = least(&stage.axes, &|access| access.place.inner.is_some()).unwrap_or(0);
        let along: u64 = (self.inner.iter().enumerate())
            .filter_map(|(at, axes)| least(axes, &|access| access.place.inner == Some(at)))
            .sum();
        let plane = u64::from(device.plane_size.unwrap_or(32));
        let points = ranges.inner_points;
        // A bound that comes from memory says little. Such rows are usually short and uneven.
        let unknown = points >= i32::MAX as u64 && iterations >= MANY_FOR_PLANES;
        let large_arrays = ranges.array_lens.values().any(|&len| len > REGISTER_ELEMENTS);

        let prefers_units = points <= SERIAL_POINTS
            || (across < along && iterations >= plane)
            || (across == along && iterations >= MANY_FOR_UNITS);
        if self.has_bins {
            Team::Cube
        } else if self.has_tiles && points > SERIAL_POINTS {
            if points <= 4 * plane { Team::Plane } else { Team::Cube }
        } else if prefers_units && !large_arrays {
            Team::Unit
        } else if unknown
            || points <= 4 * plane
            || (points <= 32 * plane && iterations >= MANY_FOR_PLANES && !large_arrays)
        {
            Team::Plane
        } else {
            Team::Cube
        }
    }
}

fn factor(operand: Operand) -> u64 {
    match operand {
        Operand::Constant(value) => value.raw.clamp(1, FAR),
        Operand::Var(_) => FAR,
    }
}
