//! Memory, launches and waiting on one device. It knows of shaders, and of no view or tensor.
//!
//! `backend` hands a shader to CubeCL, which prints it. CubeCL runs it too, except on CUDA, where
//! `cuda` does.

pub mod backend;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod disk;
pub mod interface;
pub mod sync;
