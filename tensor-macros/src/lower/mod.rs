//! The passes that take the checked IR to what each emitter needs. `pipeline` puts them in order.

mod accumulate;
mod cost;
mod flight;
mod fuse;
mod hoist;
mod jam;
mod lanes;
mod operands;
mod prefetch;
mod reuse;
mod scan;
mod serial;
mod stage;
mod sweep;
mod whole;
mod work;

pub use cost::{has_long_array, has_long_loops};
pub use fuse::fuse_products;
pub use lanes::plan;
pub use prefetch::ask_ahead;
pub use serial::{Purpose, serialise, serialise_for_lanes};
