//! How a shader holds what the run time also reads or allocates: values, and records of faults.

use crate::element::ElementType::{self, Bool, F32, F64, U32, U64};
use crate::geometry::MAX_RANK;

/// A record holds the check that failed, counted from one, and an index and a shape of two words an
/// axis. Then come two flags, which the launches of a call take in turns to stop the next.
pub const STOP_FLAGS: usize = 1 + 4 * MAX_RANK;
pub const RECORD_WORDS: usize = STOP_FLAGS + 2;

/// The type of a register that can hold any `ty`.
pub fn register_type(ty: ElementType) -> ElementType {
    match ty {
        Bool | F64 => ty,
        _ if ty.is_float() => F32,
        _ if ty.size() == 8 => U64,
        _ => U32,
    }
}

/// The type of an element of a kernel's own array of `ty`s.
pub fn stored_type(ty: ElementType) -> ElementType {
    if ty == Bool { U32 } else { register_type(ty) }
}
