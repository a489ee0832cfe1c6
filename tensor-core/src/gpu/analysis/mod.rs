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
