//! Explicit SIMD: what the CPU form of a kernel is written in.
//!
//! [`Lanes`] is one instruction set's registers and primitives. [`Wide`] gives a type to a value in
//! each lane, and [`Active`] computes on those under a mask.
//!
//! Vector code is only fast once it is inlined into a function that has the target features, which
//! [`Lanes::enter`] provides. So everything between that and the primitives is `inline(always)`,
//! except in debug builds, where each inlined temporary would keep a stack slot of its own.

mod active;
mod arch;
mod arithmetic;
mod cast;
mod dots;
mod element;
mod emulated;
mod fused;
mod index;
mod level;
mod mask;
mod memory;
mod primitives;
mod records;
mod register;
// The tests take a value's bytes for the low bytes of an integer.
#[cfg(all(test, target_endian = "little"))]
mod tests;
mod transpose;
mod twice;
mod wide;

pub use active::Active;
pub use arch::Detected;
pub use arithmetic::by_constant;
pub(crate) use cast::cast;
pub(crate) use dots::{MOST_WORDS, dot};
pub use element::split;
pub use level::Level;
pub use mask::Mask;
pub use primitives::Lanes;
pub use records::is_plain;
pub use twice::Twice;
pub use wide::{Leaves, Wide, Widen, same_lanes};
