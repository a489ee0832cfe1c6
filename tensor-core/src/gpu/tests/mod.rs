//! Hand-made programs, run on every device and compared with their sequential meaning.

mod barriers;
mod elements;
mod harness;
mod limits;
mod nesting;
mod oracle;
mod tiles;
mod tuning;
mod watched;
mod writer;
