//! Asks for memory before a loop comes to it. Any address may be asked for.

use super::lanes::Lanes;
use super::{Context, Vector};

pub const LINE: usize = 64;
/// About as much as a loop gets through while memory answers.
const BYTES_AHEAD: usize = 2048;

impl Context {
    #[inline(always)]
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(unused_variables, reason = "stable Rust has no hint here")
    )]
    pub(super) fn prefetch<T>(&self, at: *const T) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE, and a hint reads nothing.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(at.cast());
        }
    }
}

impl<L: Lanes> Vector<'_, L> {
    /// Asks for a vector at `first`, or further along its row for a loop that goes on that way.
    #[inline(always)]
    pub fn prefetch<T>(self, first: Option<*mut T>, is_along: bool) {
        let Some(first) = first else { return };
        let ahead = if is_along { BYTES_AHEAD } else { 0 };
        for line in 0..(L::WIDTH * size_of::<T>()).div_ceil(LINE) {
            self.context.prefetch(first.wrapping_byte_add(ahead + line * LINE));
        }
    }
}
