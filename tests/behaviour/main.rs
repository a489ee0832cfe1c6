//! What kernels compute. Each test runs in the reference form, at each SIMD level and on each GPU.

#![allow(clippy::manual_is_multiple_of, reason = "the operator is under test")]

mod bytes;
mod closures;
mod control;
mod examples;
mod failures;
mod helpers;
mod layouts;
mod memory;
mod numbers;
mod pitfalls;
mod programs;
mod races;
mod reductions;
mod schedules;
mod stages;
mod support;
mod threads;
mod tiles;
mod values;
mod versions;
mod windows;
