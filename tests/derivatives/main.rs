//! Derivatives against finite differences and known values, in the reference form, at each SIMD level and on each GPU.

mod calls;
mod compare;
mod control;
mod memory;
mod narrow;
mod operations;
mod products;
mod reductions;
#[allow(unused, reason = "the behaviour tests use the rest")]
#[path = "../behaviour/support.rs"]
mod support;
mod values;
