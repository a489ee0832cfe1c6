//! CubeCL writes the source for every back end, and runs it on HIP and wgpu.

#[cfg(any(feature = "hip", feature = "wgpu"))]
pub mod client;
mod control;
#[cfg(feature = "cuda")]
mod cuda;
mod fast_maths;
mod floats;
#[cfg(feature = "hip")]
pub mod hip;
mod planes;
#[cfg(any(feature = "hip", feature = "wgpu"))]
mod swaps;
mod target;
#[cfg(any(feature = "hip", feature = "wgpu"))]
mod task;
mod tiles;
mod translate;
#[cfg(feature = "wgpu")]
pub mod wgpu;

#[cfg(feature = "cuda")]
pub use self::cuda::Source as CudaSource;

/// CubeCL's optimiser recurses from block to block, which a long `match` takes past a thread's stack.
const COMPILER_STACK: usize = 256 << 20;
