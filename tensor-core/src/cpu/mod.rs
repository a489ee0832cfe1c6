//! The run time of the CPU form.

pub mod atomic;
pub mod lanes;
