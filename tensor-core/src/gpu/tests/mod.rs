//! Hand-made programs, run on every device and compared with their sequential meaning.

mod elements;
mod harness;
mod nesting;
mod oracle;
mod tiles;
mod writer;
