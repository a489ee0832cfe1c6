//! Places a barrier between each two accesses of one team that could conflict.
//!
//! It assumes that the units of a team take the same branches outside [`Instruction::Apart`], and
//! that no accesses inside one such region conflict. Barriers go only outside them.

use std::collections::BTreeSet;

use super::{Block, Instruction, Memory, Shader, Source, Update};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    memory: Memory,
    writes: bool,
    /// A copy engine's. Whoever reads what it wrote has waited for it.
    awaited: bool,
    leader_only: bool,
}

type Accesses = BTreeSet<Access>;

pub fn place(shader: &mut Shader) {
    let watched = |buffer: &super::BufferLayout| {
        buffer.written && !matches!(buffer.source, Source::Claims | Source::Records)
    };
    let placer = Placer { watched: shader.buffers.iter().map(watched).collect() };
    placer.block(&mut shader.body, &mut Accesses::new());
}

struct Placer {
    /// For each buffer, whether accesses to it can conflict.
    watched: Vec<bool>,
}

impl Placer {
    /// `pending` holds the accesses that no barrier has ordered yet.
    fn block(&self, block: &mut Block, pending: &mut Accesses) {
        for mut instruction in std::mem::take(block) {
            match &mut instruction {
                Instruction::If { then, otherwise, .. } => {
                    let mut other = pending.clone();
                    self.block(then, pending);
                    self.block(otherwise, &mut other);
                    pending.extend(other);
                }
                Instruction::Loop { body, independent } => {
                    let all = self.accesses(body, false);
                    let mut inside = pending.clone();
                    self.block(body, &mut inside);
                    if !matches!(body.last(), Some(Instruction::Break | Instruction::Return)) {
                        // What one turn leaves pending meets the next.
                        inside.retain(|access| !independent.contains(&access.memory));
                        self.block(body, &mut inside);
                    }
                    pending.extend(all.into_iter().filter(|access| !access.awaited));
                }
                &mut Instruction::Barrier { buffers } => order(pending, buffers),
                other => {
                    let next = self.accesses(std::slice::from_ref(other), false);
                    separate(block, pending, &next);
                    pending.extend(next.into_iter().filter(|access| !access.awaited));
                }
            }
            block.push(instruction);
        }
    }

    fn accesses(&self, block: &[Instruction], leader_only: bool) -> Accesses {
        let mut found = Accesses::new();
        for instruction in block {
            let (memory, writes) = match *instruction {
                Instruction::Load { from, .. } => (from, false),
                Instruction::Store { to, .. } => (to, true),
                Instruction::Atomic { to, update, .. } => (to, update != Update::Load),
                Instruction::MoveFragment { memory, stores, .. } => (memory, stores),
                Instruction::StartCopy { to, .. } => (to, true),
                Instruction::AwaitCopy { to, .. } => (to, false),
                _ => {
                    let inside = leader_only
                        || matches!(instruction, Instruction::Apart { leader_only: true, .. });
                    let blocks = instruction.blocks().into_iter();
                    found.extend(blocks.flat_map(|inner| self.accesses(inner, inside)));
                    continue;
                }
            };
            let is_watched = match memory {
                Memory::Buffer(buffer) => self.watched[buffer],
                Memory::Shared(_) => true,
                Memory::Private(_) => false,
            };
            let awaited = matches!(instruction, Instruction::StartCopy { .. });
            found.extend(is_watched.then_some(Access { memory, writes, awaited, leader_only }));
        }
        found
    }
}

/// Ends `block` with a barrier if `next` conflicts with `pending`.
fn separate(block: &mut Block, pending: &mut Accesses, next: &Accesses) {
    let conflicts = |a: &&Access| {
        next.iter().any(|b| {
            a.memory == b.memory && (a.writes || b.writes) && !(a.leader_only && b.leader_only)
        })
    };
    if let Some(buffers) = pending.iter().filter(conflicts).map(is_buffer).max() {
        block.push(Instruction::Barrier { buffers });
        order(pending, buffers);
    }
}

fn is_buffer(access: &Access) -> bool {
    matches!(access.memory, Memory::Buffer(_))
}

/// Forgets what a barrier orders.
fn order(pending: &mut Accesses, buffers: bool) {
    pending.retain(|access| is_buffer(access) && !buffers);
}
