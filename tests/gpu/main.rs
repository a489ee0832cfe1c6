//! What only a GPU can get wrong: its limits, its late faults, and the drivers around it.

#![cfg(any(feature = "wgpu", feature = "cuda", feature = "hip"))]

#[cfg(feature = "cuda")]
mod cuda;
mod drivers;
mod faults;
#[cfg(feature = "wgpu")]
mod foreign_wgpu;
#[cfg(any(feature = "wgpu", feature = "hip"))]
mod interop;
mod load;
mod support;
mod tuning;
mod uploads;
#[cfg(feature = "wgpu")]
mod wgpu_quirks;
