//! The rewrites of loops. Each says when it is legal, and none decides whether it pays.
//!
//! One that needs a decision has a `find`, which gives plain data, and an `apply`.

pub mod accumulate;
pub mod border;
pub mod collapse;
pub mod contract;
pub mod delay;
pub mod divide;
pub mod dots;
pub mod fuse;
pub mod hoist;
pub mod jam;
pub mod keep;
pub mod leading;
pub mod operands;
pub mod relay;
pub mod serial;
pub mod simplify;
pub mod sink;
pub mod slice;
pub mod split;
pub mod stage;
pub mod whole;
