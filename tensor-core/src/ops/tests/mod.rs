//! Checks each operation's `on` against its `scalar` and against `f64`, one value at a time.

pub mod accuracy;
mod floats;
mod inference;
mod integers;
mod machine;

use crate::{Float, Number};
