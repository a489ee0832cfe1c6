//! How the units of a team take turns, pass values round, and agree to stop.
//!
//! A team is divided into groups, inside which a unit can read any other's value: planes where the
//! device has them, and otherwise one group that goes through shared memory.

use super::Lowering;
use crate::element::ElementType::{Bool, U32};
use crate::element::Scalar;
use crate::gpu_compiler::shader::{Builder, Cell, Input, Instruction, Memory, Target, Value, word};

pub const ALWAYS: Value = Value::Constant(Scalar { ty: Bool, raw: 1 });

pub struct Members {
    pub size: u32,
    pub group_size: u32,
    pub has_planes: bool,
    /// The team's position in the launch.
    pub team: Value,
    /// The unit's position in its team, and in its group.
    pub member: Value,
    pub lane: Value,
    /// Set in a unit that has faulted while apart from its team.
    faulted: Option<Cell>,
    /// Whether that can have happened since the team last agreed to go on.
    may_have_faulted: bool,
    /// Positions among the shared arrays.
    exchange: Option<usize>,
    fault_flag: Option<usize>,
}

impl Members {
    pub fn new(c: &Builder, size: u32, teams: u32, plane_size: Option<u32>) -> Self {
        let group_size = plane_size.map_or(size, |plane| plane.min(size));
        let (unit, cube) = (c.input(Input::Unit), c.input(Input::Cube));
        let member = if teams == 1 { unit } else { c.rem(unit, word(size)) };
        let in_cube = if teams == 1 { word(0) } else { c.div(unit, word(size)) };
        Self {
            size,
            group_size,
            has_planes: plane_size == Some(group_size),
            team: c.add(c.mul(cube, word(teams)), in_cube),
            member,
            lane: if group_size == size { member } else { c.rem(member, word(group_size)) },
            faulted: None,
            may_have_faulted: false,
            exchange: None,
            fault_flag: None,
        }
    }

    pub fn groups(&self) -> u32 {
        self.size / self.group_size
    }

    pub fn group(&self, c: &Builder) -> Value {
        c.div(self.member, word(self.group_size))
    }

    pub fn unit_in_launch(&self, c: &Builder) -> Value {
        c.add(c.mul(self.team, word(self.size)), self.member)
    }

    /// The cell that a unit sets when it faults apart from its team.
    pub fn mark_fault(&mut self, c: &Builder) -> Cell {
        self.may_have_faulted = true;
        *self.faulted.get_or_insert_with(|| c.in_prologue(|| c.cell(c.not(ALWAYS))))
    }
}

impl Lowering<'_> {
    /// Code that cannot fault, and must run once however many units are here.
    pub(super) fn once(&mut self, body: impl FnOnce(&mut Self)) {
        let c = self.code;
        if self.together {
            c.apart(true, || c.when(c.eq(self.members.member, 0), || body(self)));
        } else {
            body(self);
        }
    }

    /// Code that the units for which `active` holds run separately. A fault leads to its end.
    pub(super) fn apart(&mut self, active: Value, body: impl FnOnce(&mut Self)) {
        let c = self.code;
        let faulted = self.members.faulted.filter(|_| self.members.may_have_faulted);
        let active = faulted.map_or(active, |faulted| c.and(active, c.not(c.get(faulted))));
        self.together = false;
        c.apart(false, || c.when(active, || c.labelled(Target::Fault, || body(self))));
        self.together = true;
    }

    /// The whole team stops if one of its units has faulted.
    pub(super) fn rejoin(&mut self) {
        let c = self.code;
        let may_have_faulted = std::mem::take(&mut self.members.may_have_faulted);
        let Some(faulted) = self.members.faulted.filter(|_| may_have_faulted) else { return };
        let value = c.get(faulted);
        if self.members.has_planes && self.members.groups() == 1 {
            return c.return_if(c.define(Bool, |to| Instruction::Any { to, value }));
        }
        let flag = *self.members.fault_flag.get_or_insert_with(|| {
            self.shader.shared.push((U32, 1));
            let flag = self.shader.shared.len() - 1;
            c.in_prologue(|| c.apart(false, || c.store(Memory::Shared(flag), word(0), word(0))));
            flag
        });
        c.apart(false, || c.when(value, || c.store(Memory::Shared(flag), word(0), word(1))));
        c.return_if(c.eq(c.load(U32, Memory::Shared(flag), word(0)), 1));
    }

    /// The values of the unit at `lane` in this one's group.
    pub(super) fn read_lane(&mut self, values: &[Value], lane: Value) -> Vec<Value> {
        let c = self.code;
        if !self.members.has_planes {
            self.publish(values, ALWAYS, self.members.lane, self.members.size);
            return self.published(values, lane, self.members.size);
        }
        let shuffle = |&whole: &Value| {
            let words = c.words(whole).into_iter();
            let mut moved = words.map(|value| match value {
                Value::Constant(_) => value,
                Value::Register(_) => c.define(U32, |to| Instruction::Shuffle { to, value, lane }),
            });
            c.assemble(whole.ty(), || moved.next().expect("a value has as many words as before"))
        };
        values.iter().map(shuffle).collect()
    }

    /// The value that the unit which runs [`Self::once`] holds.
    pub(super) fn tell_team(&mut self, value: Value) -> Value {
        if !self.together {
            value
        } else if self.members.has_planes && self.members.groups() == 1 {
            self.read_lane(&[value], word(0))[0]
        } else {
            self.publish(&[value], self.code.eq(self.members.member, 0), word(0), 1);
            self.published(&[value], word(0), 1)[0]
        }
    }

    /// Where `active` holds, writes one of `rows` tuples to shared memory.
    pub(super) fn publish(&mut self, values: &[Value], active: Value, row: Value, rows: u32) {
        let (c, shared) = (self.code, &mut self.shader.shared);
        let words: Vec<Value> = values.iter().flat_map(|&value| c.words(value)).collect();
        let array = *self.members.exchange.get_or_insert_with(|| {
            shared.push((U32, 1));
            shared.len() - 1
        });
        shared[array].1 = shared[array].1.max(words.len() * rows as usize);
        c.apart(false, || {
            c.when(active, || {
                for (column, value) in (0..).zip(words) {
                    c.store(Memory::Shared(array), c.add(row, word(column * rows)), value);
                }
            });
        });
    }

    /// Reads one of the tuples that were last published. It has the types of `like`.
    pub(super) fn published(&self, like: &[Value], row: Value, rows: u32) -> Vec<Value> {
        let (c, array) = (self.code, self.exchange().expect("something was published"));
        let mut starts = (0..).step_by(rows as usize);
        let mut next = || c.load(U32, array, c.add(row, word(starts.next().unwrap_or(0))));
        like.iter().map(|value| c.assemble(value.ty(), &mut next)).collect()
    }

    pub(super) fn exchange(&self) -> Option<Memory> {
        self.members.exchange.map(Memory::Shared)
    }
}
