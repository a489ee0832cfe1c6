//! Devices and views that other libraries share with us.

#[cfg(all(feature = "unstable-cube", any(feature = "wgpu", feature = "hip")))]
pub mod cube;
#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "wgpu")]
mod wgpu;
