//! All contact with CubeCL.

mod client;
mod control;
#[cfg(feature = "cuda")]
mod cuda;
mod floats;
#[cfg(feature = "hip")]
mod hip;
#[cfg(feature = "unstable-cube")]
pub mod interop;
mod planes;
mod swaps;
mod task;
mod tiles;
mod translate;
#[cfg(feature = "wgpu")]
mod wgpu;

#[cfg(feature = "cuda")]
pub use self::cuda::source as cuda_source;
#[cfg(feature = "wgpu")]
pub use self::wgpu::WgpuBuffer;
use super::device::Adapter;

/// The devices of every back end that has a driver here, the fastest first.
pub fn adapters() -> Vec<Adapter> {
    let probes: &[fn() -> Vec<Adapter>] = &[
        #[cfg(feature = "cuda")]
        cuda::adapters,
        #[cfg(feature = "hip")]
        || hip::adapters().unwrap_or_default(),
        #[cfg(feature = "wgpu")]
        || wgpu::adapters().unwrap_or_default(),
    ];
    probes.iter().flat_map(|probe| std::panic::catch_unwind(probe).unwrap_or_default()).collect()
}
