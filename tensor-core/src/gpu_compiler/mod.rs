//! Turns a kernel's [`Program`](crate::program::Program) into shaders. It touches no device.
//!
//! Each module imports only those before it.
//!
//! 1. `capabilities` says what a device can do.
//! 2. `plan` divides a program into steps for the host and stages for the device, once for each kernel.
//! 3. `shader` is the code that one unit runs.
//! 4. `analysis` finds what the arguments let a stage assume, and lays it on the device. If that
//!    would be slow, it names a rewrite of `plan`'s for such arguments.
//! 5. `lower` turns a stage into a shader.
//! 6. `explain` describes the outcome.

pub mod analysis;
pub mod capabilities;
pub mod explain;
pub mod lower;
pub mod plan;
pub mod shader;
