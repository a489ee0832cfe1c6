//! What only a GPU can get wrong: its limits, its late faults, and the drivers around it.

#![cfg(any(feature = "wgpu", feature = "cuda", feature = "hip"))]

mod drivers;
mod faults;
#[cfg(feature = "wgpu")]
mod foreign_wgpu;
mod interop;
mod load;
mod support;
mod uploads;
#[cfg(feature = "wgpu")]
mod wgpu_quirks;
