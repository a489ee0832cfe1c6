//! What derivatives need beside their generated code.

mod check;
#[allow(missing_docs, reason = "only generated code uses it")]
mod sample;
#[allow(missing_docs, reason = "only generated code uses it")]
mod sums;

pub use check::{Call, GradientCheck, compare_derivatives};
pub use sample::{Sample, device_of};
pub use sums::Sums;

use crate::Value;

/// The same value, through which no derivative passes.
///
/// ```
/// use tensor_core::prelude::*;
///
/// /// Rounds, and has the slope of a function that does not.
/// #[kernel(inline, grad)]
/// fn straight_through(x: f32) -> f32 {
///     x + detach(x.round() - x)
/// }
///
/// assert_eq!(straight_through(2.25), 2.0);
/// ```
#[crate::kernel(inline)]
pub fn detach<T: Value>(value: T) -> T {
    value
}
