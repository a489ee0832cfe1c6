//! All contact with CubeCL.

mod client;
mod control;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "hip")]
pub mod hip;
#[cfg(feature = "unstable-cube")]
pub mod interop;
mod tiles;
mod translate;
#[cfg(feature = "wgpu")]
pub mod wgpu;

#[cfg(feature = "cuda")]
pub use self::cuda::Source as CudaSource;
