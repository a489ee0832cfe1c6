//! Turns a stage into a shader.
//!
//! A team of units runs each iteration. Outside inner parallel constructs they all compute the
//! same values, and the first of them writes. They share the points of each construct directly
//! inside the iteration, and anything deeper runs serially in one unit.

mod arrays;
mod atomics;
mod checks;
mod control;
mod conversions;
mod formats;
mod memory;
mod numbers;
mod padding;
mod parallel;
mod pipeline;
mod products;
mod team;
mod tiles;
mod vectors;

use std::collections::{HashMap, HashSet};

use self::products::Held;
use self::team::Members;
use self::vectors::Lanes;
use super::analysis::{Fact, Facts, Mapping, Placement, Team};
use super::capabilities::Capabilities;
use super::plan::{Plan, Stage};
use super::shader::{
    self, Builder, Cell, Input, Instruction, Memory, Parameter, Shader, Source, Span, Value,
    barriers,
};
use crate::element::ElementType::{self, U32, U64};
use crate::program::{Array, Var};
use crate::{Error, ErrorKind};

/// All that a stage's shader is specialised to.
pub struct Specialisation {
    pub facts: Facts,
    pub mapping: Mapping,
    pub placement: Placement,
    /// Whether it does nothing once an earlier launch of its call has faulted.
    pub heeds_faults: bool,
}

pub fn lower(
    (plan, stage): (&Plan, &Stage),
    device: &Capabilities,
    special: &Specialisation,
) -> Result<Shader, Error> {
    let build = |team_size, teams| build((plan, stage), device, special, team_size, teams);
    let shader = match (special.mapping.team, device.plane_size) {
        (Team::Unit, _) => build(1, device.cube_size)?,
        (Team::Plane, Some(plane)) => {
            let shader = build(plane, device.cube_size / plane)?;
            let is_barrier = |it: &Instruction| matches!(it, Instruction::Barrier { .. });
            if shader.shared.is_empty() && !shader::contains(&shader.body, &is_barrier) {
                shader
            } else {
                build(special.placement.team_size, 1)?
            }
        }
        _ => build(special.placement.team_size, 1)?,
    };
    let (nesting, most) = (shader::nesting(&shader.body), device.max_nesting);
    if nesting > most {
        let why = format!(
            "has branches, checks and early exits {nesting} deep, and the device takes {most}"
        );
        return Err(Error::new(ErrorKind::Limit, format!("kernel `{}` {why}", plan.name)));
    }
    if !device.int64 && shader::contains(&shader.body, &is_wide) {
        let why = "needs 64-bit integers for these arguments, which the device does not have";
        return Err(Error::new(ErrorKind::Unsupported, format!("kernel `{}` {why}", plan.name)));
    }
    Ok(shader)
}

fn is_wide(instruction: &Instruction) -> bool {
    match instruction {
        Instruction::Compute { to, .. } => to.ty.size() == 8,
        Instruction::Load { to, .. } => to[0].ty.size() == 8,
        Instruction::Set { value, .. } => value.ty().size() == 8,
        Instruction::Store { values, .. } => values[0].ty().size() == 8,
        _ => false,
    }
}

fn build(
    (plan, stage): (&Plan, &Stage),
    device: &Capabilities,
    special: &Specialisation,
    team_size: u32,
    teams: u32,
) -> Result<Shader, Error> {
    let code = Builder::default();
    let mut lowering = Lowering {
        plan,
        stage,
        device,
        facts: &special.facts,
        mapping: &special.mapping,
        placement: &special.placement,
        code: &code,
        shader: Shader {
            name: plan.name,
            units: team_size * teams,
            teams,
            wide_addresses: special.mapping.wide_addresses,
            ..Shader::default()
        },
        members: Members::new(&code, team_size, teams, device.plane_size),
        point: shader::word(0),
        together: team_size > 1,
        values: vec![None; stage.variables.len()],
        cells: HashMap::new(),
        parameters: HashMap::new(),
        arrays: HashMap::new(),
        second_copies: HashSet::new(),
        parities: HashMap::new(),
        held: HashMap::new(),
        lanes: Lanes::default(),
        refusal: None,
    };
    if special.heeds_faults {
        lowering.stop_after_earlier_fault();
    }
    lowering.iterations();
    let Lowering { mut shader, refusal, .. } = lowering;
    if let Some(why) = refusal {
        return Err(Error::new(ErrorKind::Unsupported, format!("kernel `{}` {why}", plan.name)));
    }
    shader.body = code.finish();
    if team_size > 1 {
        barriers::place(&mut shader);
    }
    Ok(shader)
}

struct Lowering<'a> {
    plan: &'a Plan,
    stage: &'a Stage,
    device: &'a Capabilities,
    facts: &'a Facts,
    mapping: &'a Mapping,
    placement: &'a Placement,
    code: &'a Builder,
    shader: Shader,
    members: Members,
    /// The number of the iteration. A vector counts as one.
    point: Value,
    /// Whether a team of several units runs the code that is being written in step.
    together: bool,
    /// What each variable that never changes holds.
    values: Vec<Option<Value>>,
    cells: HashMap<Var, Cell>,
    parameters: HashMap<(Parameter, ElementType), Value>,
    /// By the array, and whether it is the second copy.
    arrays: HashMap<(Array, bool), Memory>,
    /// The doubled arrays whose second copy is in use.
    second_copies: HashSet<Array>,
    /// Of the engine's copies to each copy of an array. A loop that is written out twice shares them.
    parities: HashMap<Array, [Cell; 2]>,
    held: HashMap<Array, Held>,
    lanes: Lanes,
    /// Why the device cannot run the stage.
    refusal: Option<String>,
}

impl Lowering<'_> {
    /// A parameter as a `u32` or a `u64`.
    fn parameter(&mut self, parameter: Parameter, ty: ElementType) -> Value {
        let (c, list) = (self.code, &mut self.shader.parameters);
        let mut half = |high| {
            list.push((parameter, high));
            c.input(Input::Parameter(list.len() - 1))
        };
        let read = || if ty == U64 { c.join(half(false), half(true)) } else { half(false) };
        *self.parameters.entry((parameter, ty)).or_insert_with(|| c.in_prologue(read))
    }

    /// Each team takes every so many iterations, so no launch needs more cubes than are allowed.
    fn iterations(&mut self) {
        let (c, stage) = (self.code, self.stage);
        for position in 0..stage.inputs.len() {
            let var = Var(position);
            let ty = stage.variables[position];
            let is_wide = self.held_as(var).size() == 8;
            let bits = self.parameter(Parameter::Input(position), if is_wide { U64 } else { U32 });
            self.values[position] = Some(c.decode(ty, bits, self.device));
        }
        let ty = self.counter_type(&stage.axes);
        let teams = self.parameter(Parameter::Teams, U32);
        c.return_if(c.le(teams, self.members.team));
        let counts: Vec<Value> = (0..stage.axes.len())
            .map(|axis| self.parameter(Parameter::Count { axis }, ty))
            .collect();
        let order = self.mapping.arrange(&stage.axes);
        if order.is_empty() {
            return self.block(&stage.body);
        }
        let (first, iterations) =
            (c.cast(self.members.team, ty), self.parameter(Parameter::Iterations, ty));
        let iteration = |this: &mut Self, point| {
            this.point = point;
            this.locate(&stage.axes, &order, &counts, point);
            this.in_lanes(&stage.axes, &order, |this| this.block(&stage.body));
        };
        if self.mapping.has_unit_each {
            return iteration(self, first);
        }
        let may_wrap = !self.facts.hold(stage.axes[0].counter, Fact::ShortLoop);
        c.count_with(
            Span::new(first, iterations).step_by(c.cast(teams, ty), may_wrap),
            None,
            |point| {
                iteration(self, point);
                let buffers = self.shader.buffers.iter().enumerate();
                let arguments = buffers.filter(|(_, it)| !matches!(it.source, Source::Scratch(_)));
                arguments.map(|(position, _)| Memory::Buffer(position)).collect()
            },
        );
    }
}
