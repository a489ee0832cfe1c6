//! A stand-in for `libcuda` and `libnvrtc` that interprets PTX, and is stricter than a card.
//!
//! `nvrtc` has NVIDIA's compiler make PTX. When `driver` loads it, `ptx` parses it and `lower` turns
//! each kernel into basic blocks of steps, whose meaning is in `isa`. `machine` runs them.

mod controls;
mod driver;
mod error;
mod ffi;
mod image;
mod isa;
mod lower;
mod machine;
mod nvrtc;
mod ptx;
mod settings;
