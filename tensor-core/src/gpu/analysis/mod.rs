//! What the arguments of one launch allow a stage to assume, and how it is then laid on the device.

mod interval;
mod mapping;
mod placement;
mod ranges;

pub use mapping::{Mapping, Stride, Team};
pub use placement::{Place, Placement};
pub use ranges::{Fact, Facts, Ranges, fit_of_constant};
