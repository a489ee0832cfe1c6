//! What the arguments of one launch allow a stage to assume, and how it is then laid on the device.

mod interval;
mod mapping;
mod placement;
mod ranges;
mod remedy;
mod tiles;
mod vectors;

pub use mapping::{Mapping, Stride, Team};
pub use placement::{Place, Placement, SHARED_ALIGNMENT};
pub use ranges::{Fact, Facts, Ranges, fit_of_constant};
pub use remedy::Launch;
pub use tiles::{Padding, tensor_core};
pub use vectors::{Vectors, nested_strides};

use crate::element::ElementType;

/// All that the compiler knows of a view.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub ty: ElementType,
    /// Of index `[0, 0, ..]`, in elements, as the strides are.
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
    pub needs_wide_addresses: bool,
    /// One binding can serve the views that have the same number here.
    pub buffer: Option<usize>,
}

impl Argument<'_> {
    pub fn shares_binding(&self, other: &Self) -> bool {
        self.buffer.is_some() && self.buffer == other.buffer
    }
}
