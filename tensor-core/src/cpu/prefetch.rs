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
    /// Asks for a vector at `first`, or further along its row for a loop that goes on that way in
    /// this many `streams`.
    #[inline(always)]
    pub fn prefetch<T>(self, first: Option<*mut T>, streams: usize) {
        let Some(first) = first else { return };
        let ahead = BYTES_AHEAD.checked_div(streams).unwrap_or(0);
        // Written out, since LLVM would have to unroll a loop in each kernel.
        macro_rules! lines {
            ($($line:literal)*) => {$(
                if const { $line * LINE < L::WIDTH * size_of::<T>() } {
                    self.context.prefetch(first.wrapping_byte_add(ahead + $line * LINE));
                }
            )*};
        }
        lines!(0 1 2 3 4 5 6 7);
    }
}
