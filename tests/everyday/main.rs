//! Users' own types and everyday Rust in kernels, in the reference form, at each SIMD level and on each GPU.

#![allow(clippy::manual_is_multiple_of, reason = "the operator is under test")]

mod chains;
mod complex;
mod drafts;
mod enums;
mod methods;
mod records;
mod resolution;
mod small;
mod stored;
#[allow(unused, reason = "the behaviour tests use the rest")]
#[path = "../behaviour/support.rs"]
mod support;
mod traits;
