//! What one unit runs: structured code over the types and operations that every back end has.
//!
//! Integers are `u32` or `u64` and wrap. `i32` and `i64` appear only around operations that depend
//! on the sign, and smaller types only in memory and in conversions. Nothing here checks anything.

pub mod barriers;
mod builder;
mod layout;

pub use builder::{Builder, Span, Target, word};
pub use layout::{RECORD_WORDS, STOP_FLAGS, register_type, stored_type};

use std::collections::BTreeSet;

use crate::element::{ElementType, Scalar};
use crate::fault::{Problem, Site};
use crate::gpu_compiler::capabilities::TensorCore;
use crate::program::{Array, Operand, Primitive};

#[derive(Clone, Debug, Default, Hash)]
pub struct Shader {
    pub name: &'static str,
    /// The units in a cube.
    pub units: u32,
    /// How many iterations a cube runs side by side.
    pub teams: u32,
    pub wide_addresses: bool,
    pub buffers: Vec<BufferLayout>,
    /// The buffers in which several units may store to one element, where any of them may win.
    pub scattered: BTreeSet<usize>,
    /// The type and the length of each array.
    pub shared: Vec<(ElementType, usize)>,
    pub private: Vec<(ElementType, usize)>,
    pub fragments: Vec<Fragment>,
    pub tile_copies: Vec<TileCopy>,
    /// The `u32`s that a launch passes: a value, and whether this is its high half.
    pub parameters: Vec<(Parameter, bool)>,
    pub checks: Vec<Check>,
    pub body: Block,
}

impl Shader {
    /// A stage may have nothing but checks that the arguments make sure. CubeCL cannot print one for CUDA.
    pub fn is_idle(&self) -> bool {
        self.buffers.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferLayout {
    pub source: Source,
    pub ty: ElementType,
    /// How many values one access moves.
    pub lanes: usize,
    /// If so, only [`Instruction::Atomic`] reaches it.
    pub atomic: bool,
    pub written: bool,
}

/// A small matrix that the units of a plane hold between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub core: TensorCore,
    pub role: Role,
    /// Whether its columns lie along memory.
    pub by_columns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Accumulator,
    Left,
    Right,
}

impl Fragment {
    pub fn shape(self) -> [usize; 2] {
        let [m, n, k] = self.core.shape;
        match self.role {
            Role::Accumulator => [m, n],
            Role::Left => [m, k],
            Role::Right => [k, n],
        }
    }
}

/// Tells a copy engine about the tiles of one view.
#[derive(Clone, Debug, Hash)]
pub struct TileCopy {
    pub view: usize,
    pub ty: ElementType,
    /// Inputs of the stage and constants. Elements at or past them are zeros.
    pub ends: Vec<Operand>,
    /// The padding of each row is copied as more columns.
    pub shape: [usize; 2],
}

/// What a launch binds to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    View(usize),
    /// An array that outlives the stage.
    Array(Array),
    /// The copies of an array that the stage declares.
    Scratch(Array),
    Slots,
    Claims,
    Records,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Input(usize),
    Offset {
        view: usize,
    },
    Stride {
        view: usize,
        axis: usize,
    },
    /// The iterations along one of the stage's axes, and in all. A vector counts as one.
    Count {
        axis: usize,
    },
    Iterations,
    /// How many teams share the iterations.
    Teams,
    ScratchLen(Array),
    /// The call's place in the fault log.
    Record,
    /// 0 or 1, and the other in the call's next launch.
    Parity,
    /// Where the log's list of checks has the shader's first one.
    FirstCheck,
}

/// One way in which a shader can fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Problem(Problem, &'static Site),
    Index { rank: usize, site: &'static Site },
}

/// Defined once, and in scope to the end of its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub id: usize,
    pub ty: ElementType,
}

/// A variable that is in scope everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub id: usize,
    pub ty: ElementType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Register(Register),
    Constant(Scalar),
}

impl Value {
    pub fn ty(self) -> ElementType {
        match self {
            Self::Register(Register { ty, .. }) | Self::Constant(Scalar { ty, .. }) => ty,
        }
    }

    pub fn constant(self) -> Option<Scalar> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }
}

/// A position in one of the shader's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    Buffer(usize),
    Shared(usize),
    Private(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Unit,
    Cube,
    Parameter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Load,
    Swap(Value),
    /// `Add`, `Min`, `Max`, `And` or `Or`.
    With(Primitive, Value),
    CompareAndSwap {
        expected: Value,
        new: Value,
    },
}

pub type Block = Vec<Instruction>;

#[derive(Clone, Debug, Hash)]
pub enum Instruction {
    Input {
        to: Register,
        from: Input,
    },
    /// Some input is not a constant. A cast to an integer is defined only if the value fits.
    Compute {
        to: Register,
        op: Primitive,
        inputs: Vec<Value>,
    },
    Get {
        to: Register,
        from: Cell,
    },
    Set {
        to: Cell,
        value: Value,
    },
    /// With a register for each lane of the memory.
    Load {
        to: Vec<Register>,
        from: Memory,
        index: Value,
    },
    Store {
        to: Memory,
        index: Value,
        values: Vec<Value>,
    },
    Atomic {
        old: Register,
        to: Memory,
        index: Value,
        update: Update,
    },
    /// The `u32` that another unit of the plane holds. The whole plane must reach it.
    Shuffle {
        to: Register,
        value: Value,
        lane: Value,
    },
    /// Whether `value` holds for any unit of the plane. The whole plane must reach it.
    Any {
        to: Register,
        value: Value,
    },
    /// Loads or stores a fragment whose rows, or columns, are `pitch` apart. The whole plane must
    /// reach it, with one `index`.
    MoveFragment {
        fragment: usize,
        memory: Memory,
        index: Value,
        pitch: u32,
        stores: bool,
    },
    /// Adds the product of the last two fragments to the first. The whole plane must reach it.
    MultiplyFragments([usize; 3]),
    /// One unit has the engine start to fill a shared array. The coordinates are `i32`s.
    StartCopy {
        copy: usize,
        to: Memory,
        origin: Vec<Value>,
    },
    /// Waits for the copy to a shared array. `parity` is that of the copies to it before this one.
    AwaitCopy {
        to: Memory,
        parity: Value,
    },
    /// Waits for the whole cube, and orders its accesses to shared memory or to all memory.
    Barrier {
        buffers: bool,
    },
    /// Marks code in which the units of a team go their own ways, and which they all leave by its
    /// end. Everywhere else they take the same branches. It opens no scope.
    Apart {
        leader_only: bool,
        body: Block,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// No iteration conflicts with another in the memory that `independent` lists.
    Loop {
        body: Block,
        independent: Vec<Memory>,
    },
    /// Leaves the innermost loop.
    Break,
    Return,
}

impl Instruction {
    /// Whether a break in it leaves the loop around it.
    pub fn breaks(&self) -> bool {
        match self {
            Self::Break => true,
            Self::Loop { .. } => false,
            _ => self.blocks().into_iter().flatten().any(Self::breaks),
        }
    }

    /// Whether what follows it may be skipped.
    pub fn exits(&self) -> bool {
        self.breaks() || contains(std::slice::from_ref(self), &|it| matches!(it, Self::Return))
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::Apart { body, .. } | Self::Loop { body, .. } => vec![body],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            _ => Vec::new(),
        }
    }
}

/// Whether `test` holds for an instruction at any depth.
pub fn contains(block: &[Instruction], test: &impl Fn(&Instruction) -> bool) -> bool {
    block.iter().any(|it| test(it) || it.blocks().into_iter().any(|inner| contains(inner, test)))
}

/// How deep branches and loops may nest once a driver has put what follows each exit in its `else`.
pub fn nesting(block: &[Instruction]) -> usize {
    let (mut exits_passed, mut deepest) = (0, 0);
    for instruction in block {
        let inner = instruction.blocks().into_iter().map(|it| nesting(it) + 1).max();
        deepest = deepest.max(exits_passed + inner.unwrap_or(0));
        exits_passed += usize::from(instruction.exits());
    }
    deepest
}
