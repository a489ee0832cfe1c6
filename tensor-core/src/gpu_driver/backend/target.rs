//! The languages that CubeCL writes, and the faults of their compilers.

#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "the back ends that are built decide which are used")]
pub enum Dialect {
    Cuda,
    Hip,
    Wgsl,
    SpirV,
}

impl Dialect {
    pub fn is_cpp(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }

    /// The others' compilers are told not to fuse or regroup. If so, a launch passes a zero after
    /// the shader's parameters.
    pub fn hides_floats(self) -> bool {
        !self.is_cpp()
    }
}

/// A dialect, and what a shader must work round on one device.
#[derive(Clone, Copy)]
pub struct Target {
    pub dialect: Dialect,
    /// The shader's plane size, if the device's own planes may be larger.
    pub least_plane: Option<u32>,
    /// Whether the compiler also assumes that no float is NaN or infinite.
    pub has_fast_maths: bool,
    /// Whether a compare-and-swap may fail although it found what it expected.
    #[cfg_attr(not(any(feature = "hip", feature = "wgpu")), expect(dead_code))]
    pub has_weak_swaps: bool,
}

impl From<Dialect> for Target {
    fn from(dialect: Dialect) -> Self {
        Self { dialect, least_plane: None, has_fast_maths: false, has_weak_swaps: false }
    }
}
