//! The run time of the CPU form and of the reference form.
//!
//! Generated code computes single values through a [`Context`], and a value in each SIMD lane
//! through a [`Vector`]. Whatever can fault gives `None`, and leaves the cause in the context.

pub mod atomic;
mod context;
mod crew;
mod dots;
mod fold;
pub mod lanes;
mod laws;
mod memory;
mod narrow_product;
mod pool;
mod prefetch;
mod private;
mod product;
mod queue;
mod relay;
mod scratch;
mod stack;
mod threads;
mod tiles;
mod vector;
mod walk;
mod watch;

pub use context::Context;
pub(crate) use dots::pack;
pub use memory::{HostView, Updater, Write};
pub(crate) use pool::thread_count;
pub use pool::{Team, TeamJob, with_team};
pub use product::{Operand, STRIP, Strips};
pub use stack::with_room_for;
pub(crate) use stack::with_stack;
pub use threads::Grain;
pub use tiles::if_same_type;
pub use vector::Vector;
