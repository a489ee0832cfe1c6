//! Devices and buffers that another library owns, and lending it ours.

#[cfg(all(feature = "unstable-cube", any(feature = "wgpu", feature = "hip")))]
mod cube;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "wgpu")]
mod wgpu;

#[cfg(feature = "wgpu")]
pub use self::wgpu::WgpuBuffer;
