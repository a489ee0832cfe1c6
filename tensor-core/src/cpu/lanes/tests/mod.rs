//! Checks the lanes against scalar code, at every level that the host has.
//!
//! Compiling each operation for each type at each level would take minutes. So a level's primitives
//! go into a [`Table`](table::Table), and the operations are compiled for one machine that calls
//! through it.

mod blob;
mod case;
mod control;
mod dots;
mod erased;
mod form;
#[cfg(unix)]
mod guarded;
mod indices;
mod levels;
mod maths;
#[cfg(unix)]
mod memory;
mod operations;
mod primitives;
mod table;
mod values;
mod widen;

/// Evaluates `$body` with `$l` bound to each instruction set of the host, and to the portable one.
macro_rules! at_every_level {
    ($l:ident => $body:expr) => {{
        for level in $crate::cpu::lanes::Level::available() {
            level.force(|| $crate::__with_lanes!($l => $body));
        }
        let $l = $crate::cpu::lanes::arch::portable::Portable;
        $body
    }};
}
use at_every_level;
