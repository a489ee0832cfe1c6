//! A kernel in the form that runs.

use super::registers::{Mask, Registers, Row};
use super::{Machine, Warp};
use crate::error::Result;
use crate::ptx::{Space, Type};
use std::ops::Range;

pub struct Kernel {
    pub name: String,
    /// The first is the entry.
    pub blocks: Vec<BasicBlock>,
    pub rows: u32,
    pub presets: Vec<(Preset, Row)>,
    pub layout: Layout,
    pub footprint: Footprint,
}

#[derive(Default)]
pub struct BasicBlock {
    pub steps: Vec<Step>,
    pub end: End,
    /// Where lanes go when `end` lets them pass.
    pub next: usize,
    pub rank: u32,
    /// The modelled time, in units of a plain instruction.
    pub cost: u64,
    /// Of the last instruction, in the PTX.
    pub line: u32,
}

pub type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;
pub type Effect<T = ()> = Box<dyn Fn(&mut Machine, &mut Warp, Mask) -> Result<T> + Send + Sync>;

pub enum Step {
    Compute(Compute),
    /// With its line in the PTX.
    Effect(Effect, u32),
}

#[derive(Default)]
pub enum End {
    #[default]
    Exit,
    Jump(usize),
    Branch {
        condition: Row,
        negated: bool,
        target: usize,
    },
    Table {
        index: Row,
        targets: Vec<usize>,
    },
    /// Waits for every thread of the block. They must meet at this very place if it is `aligned`.
    Barrier {
        aligned: bool,
        vote: Option<BlockVote>,
    },
    /// Waits for the lanes in `members` to reach any such barrier.
    WarpBarrier {
        members: Row,
    },
    /// Waits for the lanes in `members` to come here, and acts on them together.
    Collective {
        members: Row,
        action: Effect,
    },
    /// Lets pass the lanes that it returns, and is asked again for the others.
    Wait(Effect<Mask>),
}

pub struct BlockVote {
    pub result: Row,
    pub predicate: Row,
    /// Gives the result from the number of threads in favour, and of all threads.
    pub outcome: fn(u32, u32) -> u32,
}

impl BasicBlock {
    pub fn successors(&self) -> Vec<usize> {
        match self.end {
            End::Exit => Vec::new(),
            End::Jump(target) => vec![target],
            End::Branch { target, .. } => vec![target, self.next],
            End::Table { ref targets, .. } => targets.clone(),
            _ => vec![self.next],
        }
    }
}

/// A value that is in its row before a block starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Preset {
    Constant(u64),
    Parameter { offset: u64, ty: Type },
    Special(Special),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockExtent(usize),
    Block(usize),
    GridExtent(usize),
    Lane,
    Warp,
    /// Whether the mask has the lanes below this one, this one, and those above.
    LaneMask([bool; 3]),
    DynamicSharedBytes,
    Clock,
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|it| *it == axis);
        Some(match stem {
            "%tid" => Self::Thread(axis?),
            "%ntid" => Self::BlockExtent(axis?),
            "%ctaid" => Self::Block(axis?),
            "%nctaid" => Self::GridExtent(axis?),
            "%laneid" => Self::Lane,
            "%warpid" => Self::Warp,
            "%lanemask_lt" => Self::LaneMask([true, false, false]),
            "%lanemask_le" => Self::LaneMask([true, true, false]),
            "%lanemask_eq" => Self::LaneMask([false, true, false]),
            "%lanemask_ge" => Self::LaneMask([false, true, true]),
            "%lanemask_gt" => Self::LaneMask([false, false, true]),
            "%dynamic_smem_size" => Self::DynamicSharedBytes,
            "%clock" | "%clock64" | "%globaltimer" => Self::Clock,
            _ => return None,
        })
    }
}

/// Where a kernel's variables lie in their state spaces.
#[derive(Default)]
pub struct Layout {
    pub parameters: Vec<Range<u64>>,
    pub static_shared: Vec<Range<u64>>,
    /// The static variables' size, packed as on a card.
    pub static_shared_bytes: u64,
    pub dynamic_shared_start: u64,
    pub local_bytes: u64,
}

/// Dynamic shared memory comes first and has this much room, which is more than any card's.
const DYNAMIC_SHARED_ROOM: u64 = 256 << 10;
/// Unmapped bytes before each shared variable.
const SHARED_GAP: u64 = 1024;

/// An address from `start` on that is aligned as declared, and by no luck any better.
fn barely_aligned(start: u64, align: u64) -> u64 {
    let align = align.max(16);
    start.next_multiple_of(2 * align) + align
}

impl Layout {
    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.last().map_or(0, |it| it.end)
    }

    pub fn add_parameter(&mut self, bytes: u64, align: u64) -> u64 {
        let start = self.parameter_bytes().next_multiple_of(align);
        self.parameters.push(start..start + bytes);
        start
    }

    pub fn place_dynamic_shared(&mut self, align: u64) {
        self.dynamic_shared_start = barely_aligned(SHARED_GAP, align);
    }

    /// Places a variable. All that have no size name the dynamic memory.
    pub fn add_shared(&mut self, bytes: u64, align: u64) -> u64 {
        if bytes == 0 {
            return self.dynamic_shared_start;
        }
        let top = self.static_shared.last().map_or(DYNAMIC_SHARED_ROOM, |it| it.end);
        let start = barely_aligned(top + SHARED_GAP, align);
        self.static_shared.push(start..start + bytes);
        self.static_shared_bytes = self.static_shared_bytes.next_multiple_of(align) + bytes;
        start
    }
}

/// What the race detector needs to know of a kernel beforehand.
#[derive(Default)]
pub struct Footprint {
    /// The size of the smallest store, which is how finely memory must be watched.
    pub least_shared_store: Option<u64>,
    pub least_global_store: Option<u64>,
    /// Fences and atomics together can order accesses in ways that the detector does not follow.
    pub has_fence: bool,
    pub has_atomic: bool,
}

impl Footprint {
    pub fn note_store(&mut self, space: Space, bytes: u64) {
        for (least, own) in [
            (&mut self.least_shared_store, Space::Shared),
            (&mut self.least_global_store, Space::Global),
        ] {
            if space == own || space == Space::Generic {
                *least = Some(least.unwrap_or(16).min(bytes));
            }
        }
    }
}
