//! Registers as arrays of lanes, and the way out of line for code that needs them so.

use std::mem::MaybeUninit;
use std::slice;

use super::primitives::{Lanes, Long};

#[inline(always)]
pub fn lanes32<L: Lanes>(word: &L::Word) -> &[u32] {
    // SAFETY: a `Word` is `WIDTH` aligned lanes of four bytes.
    unsafe { slice::from_raw_parts((&raw const *word).cast(), L::WIDTH) }
}

#[inline(always)]
pub fn lanes32_mut<L: Lanes>(word: &mut L::Word) -> &mut [u32] {
    // SAFETY: as in `lanes32`, and any bits are a valid `Word`.
    unsafe { slice::from_raw_parts_mut((&raw mut *word).cast(), L::WIDTH) }
}

#[inline(always)]
pub fn lanes64<L: Lanes>(long: &Long<L>) -> &[u64] {
    // SAFETY: two `Word`s are `WIDTH` aligned lanes of eight bytes.
    unsafe { slice::from_raw_parts(long.as_ptr().cast(), L::WIDTH) }
}

#[inline(always)]
pub fn lanes64_mut<L: Lanes>(long: &mut Long<L>) -> &mut [u64] {
    // SAFETY: as in `lanes64`, and any bits are a valid `Word`.
    unsafe { slice::from_raw_parts_mut(long.as_mut_ptr().cast(), L::WIDTH) }
}

macro_rules! counting {
    ($type:ty) => {
        const {
            let mut numbers = [0; 64];
            let mut lane = 0;
            while lane < numbers.len() {
                numbers[lane] = lane as $type;
                lane += 1;
            }
            numbers
        }
    };
}

/// Lane `k` holds `k`.
#[inline(always)]
pub fn lane_numbers<L: Lanes>() -> L::Word {
    let numbers: &[u32; 64] = &counting!(u32);
    assert!(const { L::WIDTH <= 64 });
    // SAFETY: the array has at least `WIDTH` lanes, and any bits are a valid `Word`.
    unsafe { numbers.as_ptr().cast::<L::Word>().read_unaligned() }
}

#[inline(always)]
pub fn long_lane_numbers<L: Lanes>() -> Long<L> {
    let numbers: &[u64; 64] = &counting!(u64);
    assert!(const { L::WIDTH <= 64 });
    // SAFETY: as in `lane_numbers`.
    unsafe { numbers.as_ptr().cast::<Long<L>>().read_unaligned() }
}

/// Runs `body`, which should capture by `move`, in a function that is never inlined.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn out_of_line<L: Lanes, R: Copy>(l: L, body: impl Fn() -> R) -> R {
    // Were the operands and the result passed apart, LLVM would hand the callee the caller's own
    // variables. Those could then not live in registers, and index hints in them would not fold.
    struct Frame<F, R> {
        body: F,
        result: MaybeUninit<R>,
    }

    #[inline(never)]
    fn run<L: Lanes, R>(l: L, frame: &mut Frame<impl Fn() -> R, R>) {
        l.enter(
            #[inline(always)]
            move || frame.result = MaybeUninit::new((frame.body)()),
        );
    }

    let mut frame = Frame { body, result: MaybeUninit::uninit() };
    run(l, &mut frame);
    // SAFETY: `run` wrote it.
    unsafe { frame.result.assume_init() }
}
