//! What a device can do, as far as the compiler cares.

use crate::element::ElementType;

#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The units in a full cube. A power of two.
    pub cube_size: u32,
    /// Known only if the device has plane operations. If its planes vary, this is the least size.
    pub plane_size: Option<u32>,
    pub max_cubes: u32,
    /// About how many cubes keep the whole device at work.
    pub busy_cubes: u32,
    pub shared_bytes: usize,
    pub max_bindings: usize,
    /// In the terms of [`nesting`](super::shader::nesting).
    pub max_nesting: usize,
    pub max_buffer_bytes: usize,
    /// Whether even a buffer that 32 bits would reach gets wide addresses, so that tests reach them.
    pub always_wide: bool,
    pub int64: bool,
    pub float64: bool,
    /// Whether its own `trunc` and `round` are right for every `f64`.
    pub rounds_float64: bool,
    /// Whether its `MulAdd` rounds once.
    pub fuses: bool,
    /// Whether it has an instruction for `AddDot`.
    pub dots_bytes: bool,
    /// Whether it stores 8- and 16-bit values singly, and converts `f16`.
    pub small_types: bool,
    pub atomic_int64: bool,
    /// The float types that it can add atomically without a loop.
    pub atomic_floats: Vec<ElementType>,
    /// The best first.
    pub tensor_cores: Vec<TensorCore>,
    /// Whether it has an engine that copies tiles to shared memory, as Hopper's TMA does.
    pub copies_tiles: bool,
}

/// A product of small matrices that a plane adds to `f32`s in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorCore {
    /// `F16`, `Bf16`, or `F32` for TF32.
    pub operands: ElementType,
    /// `[m, n, k]`.
    pub shape: [usize; 3],
}

impl Capabilities {
    /// The most teams in a launch whose cubes have these many units and teams.
    pub fn most_teams(&self, units: u32, teams: u32) -> u64 {
        u64::from(self.max_cubes.min(i32::MAX as u32 / units) * teams)
    }

    /// Narrower types are emulated where they are missing. Those of 64 bits are not.
    pub fn supports(&self, ty: ElementType) -> bool {
        ty.size() < 8 || (self.int64 && (self.float64 || ty != ElementType::F64))
    }
}
