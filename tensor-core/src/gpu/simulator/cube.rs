//! Runs the units of one cube in step, each instruction for all that have reached it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::memory::{Flaw, Kind, Region, Visit};
use super::tiles::Signal;
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::analysis::SHARED_ALIGNMENT;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::plan::evaluate::evaluate;
use crate::gpu_compiler::shader::{Input, Instruction, Memory, Register, Shader, Update, Value};
use crate::gpu_driver::interface::Arguments;
use crate::program::Primitive;

/// Positions in the cube, in order.
pub type Units = Vec<usize>;

pub struct Cube<'a> {
    pub device: &'a Capabilities,
    pub shader: &'a Shader,
    pub arguments: &'a Arguments<'a>,
    /// What the copy engine reads.
    pub sources: &'a [Vec<u8>],
    position: u32,
    buffers: &'a mut [Region],
    shared: Vec<Region>,
    /// For each array, every unit's copy.
    private: Vec<Vec<Region>>,
    /// By the id of a register or a cell, and then by the unit.
    variables: Vec<Vec<u64>>,
    /// How many barriers have ordered shared memory, and how many of them buffers too.
    stretches: [u32; 2],
    /// By the fragment and the plane's first unit, in row-major order.
    pub fragments: HashMap<(usize, usize), Vec<f32>>,
    pub signals: BTreeMap<Memory, Signal>,
}

impl<'a> Cube<'a> {
    pub fn new(
        device: &'a Capabilities,
        (shader, arguments): (&'a Shader, &'a Arguments<'a>),
        (buffers, sources): (&'a mut [Region], &'a [Vec<u8>]),
        position: u32,
    ) -> Self {
        let copies =
            |&(ty, len)| (0..shader.units).map(|_| Region::array(ty, len, false)).collect();
        Self {
            device,
            shader,
            arguments,
            sources,
            position,
            buffers,
            shared: shader.shared.iter().map(|&(ty, len)| Region::array(ty, len, true)).collect(),
            private: shader.private.iter().map(copies).collect(),
            variables: Vec::new(),
            stretches: [0; 2],
            fragments: HashMap::new(),
            signals: BTreeMap::new(),
        }
    }

    pub fn run(mut self) -> Result<(), Flaw> {
        let shared: usize =
            self.shared.iter().map(|it| it.bytes.len().next_multiple_of(SHARED_ALIGNMENT)).sum();
        if shared > self.device.shared_bytes {
            return Err(format!("it takes {shared} bytes of shared memory"));
        }
        self.block(
            &self.shader.body,
            &mut (0..self.shader.units as usize).collect(),
            &mut Units::new(),
        )?;
        match self.signals.values().any(|signal| signal.in_flight.is_some()) {
            true => Err("a cube ends with a copy in flight".into()),
            false => Ok(()),
        }
    }

    pub fn value(&self, value: Value, unit: usize) -> Scalar {
        match value {
            Value::Register(it) => Scalar { ty: it.ty, raw: self.variables[it.id][unit] },
            Value::Constant(it) => it,
        }
    }

    /// A variable's value in each unit.
    fn column(&mut self, id: usize) -> &mut Vec<u64> {
        if self.variables.len() <= id {
            self.variables.resize(id + 1, Vec::new());
        }
        if self.variables[id].is_empty() {
            self.variables[id] = vec![0; self.shader.units as usize];
        }
        &mut self.variables[id]
    }

    fn set(&mut self, id: usize, unit: usize, raw: u64) {
        self.column(id)[unit] = raw;
    }

    fn combine(
        &mut self,
        id: usize,
        inputs: [Value; 2],
        active: &[usize],
        op: fn(u64, u64) -> u64,
    ) {
        let mut results = std::mem::take(self.column(id));
        let [a, b] = inputs.map(|input| match input {
            Value::Register(it) => Cow::from(&self.variables[it.id]),
            Value::Constant(it) => Cow::from(vec![it.raw; results.len()]),
        });
        let (out, a, b) = (&mut results[..], &a[..], &b[..]);
        for &unit in active {
            out[unit] = op(a[unit], b[unit]);
        }
        self.variables[id] = results;
    }

    pub fn access(
        &mut self,
        (memory, index): (Memory, u64),
        (kind, unit): (Kind, usize),
        change: impl FnOnce(Scalar) -> Scalar,
    ) -> Result<Scalar, Flaw> {
        if self.signals.get(&memory).is_some_and(|signal| signal.in_flight.is_some()) {
            return Err(format!("{memory:?} is used while a copy to it is in flight"));
        }
        let Shader { units, teams, .. } = *self.shader;
        let team = self.position * teams + unit as u32 / (units / teams);
        let (region, team, stretch) = match memory {
            Memory::Buffer(buffer) => (&mut self.buffers[buffer], team, self.stretches[1]),
            Memory::Shared(array) => (&mut self.shared[array], 0, self.stretches[0]),
            Memory::Private(array) => (&mut self.private[array][unit], 0, 0),
        };
        let visit = Visit { team, unit: unit as u32, stretch };
        region.access(index, (kind, visit), change).map_err(|flaw| format!("in {memory:?}, {flaw}"))
    }

    /// Every unit has waited for these elements of a shared array, so all may read them.
    pub fn arrive(&mut self, to: Memory, elements: &[Scalar]) {
        let Memory::Shared(array) = to else { unreachable!("an engine fills shared memory") };
        self.shared[array].replace(elements);
    }

    /// Cuts `active` into planes, all of which must be whole.
    pub fn planes<'u>(&self, active: &'u [usize]) -> Result<Vec<&'u [usize]>, Flaw> {
        let size = self.device.plane_size.ok_or("it uses planes, and there are none")? as usize;
        let planes: Vec<_> = active.chunk_by(|a, b| a / size == b / size).collect();
        match planes.iter().find(|plane| plane.len() != size) {
            Some(plane) => Err(format!("{} of {size} units reach a plane operation", plane.len())),
            None => Ok(planes),
        }
    }

    pub fn require_all(&self, active: &[usize]) -> Result<(), Flaw> {
        let (here, all) = (active.len(), self.shader.units as usize);
        if here == all { Ok(()) } else { Err(format!("{here} of {all} units reach a barrier")) }
    }

    /// `active` is left with the units that reach the end, and those that break go to `left`.
    fn block(
        &mut self,
        block: &[Instruction],
        active: &mut Units,
        left: &mut Units,
    ) -> Result<(), Flaw> {
        for instruction in block {
            match instruction {
                _ if active.is_empty() => break,
                Instruction::Apart { body, .. } => self.block(body, active, left)?,
                Instruction::If { condition, then, otherwise } => {
                    let mut others;
                    (*active, others) =
                        active.iter().partition(|&&unit| self.value(*condition, unit).raw != 0);
                    self.block(then, active, left)?;
                    self.block(otherwise, &mut others, left)?;
                    active.extend(others);
                    active.sort();
                }
                Instruction::Loop { body, .. } => {
                    let mut inside = std::mem::take(active);
                    while !inside.is_empty() {
                        self.block(body, &mut inside, active)?;
                    }
                    active.sort();
                }
                Instruction::Break => left.append(active),
                Instruction::Return => active.clear(),
                _ => self.collective(instruction, active)?,
            }
        }
        Ok(())
    }

    fn collective(&mut self, instruction: &Instruction, active: &[usize]) -> Result<(), Flaw> {
        match *instruction {
            Instruction::Barrier { buffers } => {
                self.require_all(active)?;
                self.stretches[0] += 1;
                self.stretches[1] += u32::from(buffers);
            }
            Instruction::Shuffle { to, value, lane } => {
                for plane in self.planes(active)? {
                    for &unit in plane {
                        let from = plane.get(self.value(lane, unit).raw as usize);
                        let from = *from.ok_or("a shuffle reads past its plane")?;
                        self.set(to.id, unit, self.value(value, from).raw);
                    }
                }
            }
            Instruction::Any { to, value } => {
                for plane in self.planes(active)? {
                    let holds = plane.iter().any(|&unit| self.value(value, unit).raw != 0);
                    plane.iter().for_each(|&unit| self.set(to.id, unit, holds.into()));
                }
            }
            Instruction::MoveFragment { fragment, memory, index, pitch, stores } => {
                for plane in self.planes(active)? {
                    self.move_fragment(plane, fragment, (memory, index, pitch), stores)?;
                }
            }
            Instruction::MultiplyFragments(fragments) => {
                self.planes(active)?.into_iter().for_each(|plane| self.multiply(plane, fragments));
            }
            Instruction::StartCopy { copy, to, ref origin } => {
                self.start_copy(active, copy, to, origin)?
            }
            Instruction::AwaitCopy { to, parity } => self.await_copy(active, to, parity)?,
            Instruction::Compute { to, op, ref inputs } if let Some(op) = on_words(op, inputs) => {
                self.combine(to.id, [inputs[0], inputs[1]], active, op);
            }
            Instruction::Get { to, from } => {
                let cell = Value::Register(Register { id: from.id, ty: from.ty });
                self.combine(to.id, [cell; 2], active, |a, _| a);
            }
            Instruction::Set { to, value } => self.combine(to.id, [value; 2], active, |a, _| a),
            _ => active.iter().try_for_each(|&unit| self.single(instruction, unit))?,
        }
        Ok(())
    }

    fn single(&mut self, instruction: &Instruction, unit: usize) -> Result<(), Flaw> {
        match *instruction {
            Instruction::Input { to, from } => {
                let input = match from {
                    Input::Unit => unit as u32,
                    Input::Cube => self.position,
                    Input::Parameter(position) => self.arguments.parameters[position],
                };
                self.set(to.id, unit, input.into());
            }
            Instruction::Compute { to, op, ref inputs } => {
                let mut values = [self.value(inputs[0], unit); 3];
                for position in 1..inputs.len() {
                    values[position] = self.value(inputs[position], unit);
                }
                let result = evaluate(op, to.ty, &values[..inputs.len()]);
                self.set(to.id, unit, result.ok_or("it holds a checked operation")?.raw);
            }
            Instruction::Load { ref to, from, index } => {
                let first = self.value(index, unit).raw * to.len() as u64;
                for (at, register) in (first..).zip(to) {
                    let value = self.access((from, at), (Kind::Read, unit), |old| old)?;
                    self.set(register.id, unit, value.raw);
                }
            }
            Instruction::Store { to, index, ref values } => {
                let first = self.value(index, unit).raw * values.len() as u64;
                for (at, &value) in (first..).zip(values) {
                    let value = self.value(value, unit);
                    self.access((to, at), (Kind::Write, unit), |_| value)?;
                }
            }
            Instruction::Atomic { old, to, index, update } => {
                let (place, change) =
                    ((to, self.value(index, unit).raw), self.change(update, unit));
                let before = self.access(place, (Kind::Atomic, unit), change)?;
                self.set(old.id, unit, before.raw);
            }
            _ => unreachable!("{instruction:?} is not for one unit"),
        }
        Ok(())
    }

    fn change(&self, update: Update, unit: usize) -> Box<dyn FnOnce(Scalar) -> Scalar> {
        match update {
            Update::Load => Box::new(|old| old),
            Update::Swap(new) => {
                let new = self.value(new, unit);
                Box::new(move |_| new)
            }
            Update::With(op, value) => {
                let value = self.value(value, unit);
                Box::new(move |old| evaluate(op, old.ty, &[old, value]).unwrap_or(old))
            }
            Update::CompareAndSwap { expected, new } => {
                let [expected, new] = [expected, new].map(|it| self.value(it, unit));
                Box::new(move |old| if old == expected { new } else { old })
            }
        }
    }
}

/// Most instructions are these, and `evaluate` takes many times as long over them.
fn on_words(op: Primitive, inputs: &[Value]) -> Option<fn(u64, u64) -> u64> {
    const WORD: u64 = u32::MAX as u64;
    if !matches!(inputs[0].ty(), ElementType::U32 | ElementType::Bool) {
        return None;
    }
    Some(match op {
        Primitive::Add => |a, b| (a + b) & WORD,
        Primitive::Sub => |a, b| a.wrapping_sub(b) & WORD,
        Primitive::Mul => |a, b| (a * b) & WORD,
        Primitive::And => |a, b| a & b,
        Primitive::Or => |a, b| a | b,
        Primitive::Eq => |a, b| (a == b) as u64,
        Primitive::Lt => |a, b| (a < b) as u64,
        Primitive::Le => |a, b| (a <= b) as u64,
        _ => return None,
    })
}
