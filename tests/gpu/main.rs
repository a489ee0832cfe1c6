//! What only a GPU can get wrong: its limits, its late faults, and the drivers around it.

#![cfg(any(feature = "wgpu", feature = "cuda", feature = "hip"))]

mod drivers;
mod faults;
mod interop;
mod load;
mod support;
