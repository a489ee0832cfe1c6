//! The operators and number methods of the kernel language.
//!
//! Each is a unit struct with two definitions: `scalar`, which the reference form and uniform CPU
//! code run, and `on`, which builds it from a [`Machine`]'s primitives for vectors and for GPUs.
//! Where Rust leaves a function's bits to the platform, `scalar` runs `on` too.
//!
//! Whatever `on` calls is inlined, so that it gets the target features of the kernel. Debug builds
//! are exempt: unoptimised copies would only slow the build.

mod bit_methods;
mod conversions;
mod define;
mod derivatives;
mod float_methods;
mod integer_algorithms;
mod integer_methods;
mod loops;
mod machine;
mod maths;
mod number_methods;
mod operators;
mod single;
mod slopes;
#[cfg(test)]
pub mod tests;
mod val;

use crate::Element;
use crate::fault::Problem;

pub use conversions::Coordinate;
pub use loops::{highest, lowest};
pub use machine::Machine;
pub use slopes::Slopes;

/// Every operation, under the name of its method or of its operator's trait method.
pub mod op {
    pub use super::bit_methods::*;
    pub use super::conversions::*;
    pub use super::derivatives::*;
    pub use super::float_methods::*;
    pub use super::integer_methods::*;
    pub use super::loops::*;
    pub use super::number_methods::*;
    pub use super::operators::*;
}

pub trait Unary<A: Element>: Copy {
    type Out: Element;
    fn scalar(a: A) -> Result<Self::Out, Problem>;
    fn on<M: Machine>(m: M, a: M::Of<A>) -> M::Of<Self::Out>;
}

pub trait Binary<A: Element, B: Element>: Copy {
    type Out: Element;
    fn scalar(a: A, b: B) -> Result<Self::Out, Problem>;
    fn on<M: Machine>(m: M, a: M::Of<A>, b: M::Of<B>) -> M::Of<Self::Out>;
}

pub trait Ternary<A: Element, B: Element, C: Element>: Copy {
    type Out: Element;
    fn scalar(a: A, b: B, c: C) -> Result<Self::Out, Problem>;
    fn on<M: Machine>(m: M, a: M::Of<A>, b: M::Of<B>, c: M::Of<C>) -> M::Of<Self::Out>;
}
