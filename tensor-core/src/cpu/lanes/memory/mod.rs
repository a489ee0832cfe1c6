//! Loads and stores of raw bits, in the cheapest form that their offsets allow.
//!
//! Every function here asks that each lane in its mask addresses a unit that may be read or
//! written, and touches no other byte. The address of a lane outside the mask may be anything.

pub mod by_lane;

use std::hint::cold_path;
use std::mem::MaybeUninit;

use super::index::{Index, Line};
use super::mask::Mask;
use super::primitives::{Lanes, Long};
use super::register::{lanes32, lanes32_mut, lanes64, lanes64_mut, out_of_line};
use super::twice::Twice;

/// An unsigned integer that stands for every element of its size.
pub trait Unit: Copy + Default + 'static {
    /// The register that holds one in each lane, zero-extended.
    type Register<L: Lanes>: Copy;

    fn splat<L: Lanes>(l: L, value: Self) -> Self::Register<L>;
    fn reverse<L: Lanes>(l: L, of: Self::Register<L>) -> Self::Register<L>;
    fn lane<L: Lanes>(of: &Self::Register<L>, lane: usize) -> Self;
    fn set_lane<L: Lanes>(of: &mut Self::Register<L>, lane: usize, value: Self);

    unsafe fn load<L: Lanes>(l: L, from: *const Self) -> Self::Register<L>;
    unsafe fn store<L: Lanes>(l: L, to: *mut Self, value: Self::Register<L>);
    unsafe fn load_masked<L: Lanes>(l: L, on: L::Flags, from: *const Self) -> Self::Register<L>;
    unsafe fn store_masked<L: Lanes>(l: L, on: L::Flags, to: *mut Self, value: Self::Register<L>);
    unsafe fn gather<L: Lanes>(
        l: L,
        on: L::Flags,
        base: *const Self,
        at: Index<L>,
    ) -> Self::Register<L>;
}

/// A unit that fits a 32-bit lane.
pub trait ShortUnit: Copy + Default + Into<u32> + 'static {
    fn truncate(lane: u32) -> Self;
}

macro_rules! short_units {
    ($($type:ty)*) => {$(
        impl ShortUnit for $type {
            #[inline(always)]
            fn truncate(lane: u32) -> Self {
                lane as Self
            }
        }
    )*};
}

short_units!(u8 u16 u32);

impl<U: ShortUnit> Unit for U {
    type Register<L: Lanes> = L::Word;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat<L: Lanes>(l: L, value: Self) -> L::Word {
        l.splat32(value.into())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reverse<L: Lanes>(l: L, of: L::Word) -> L::Word {
        l.reverse(of)
    }

    #[inline(always)]
    fn lane<L: Lanes>(of: &L::Word, lane: usize) -> Self {
        Self::truncate(lanes32::<L>(of)[lane])
    }

    #[inline(always)]
    fn set_lane<L: Lanes>(of: &mut L::Word, lane: usize, value: Self) {
        lanes32_mut::<L>(of)[lane] = value.into();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load<L: Lanes>(l: L, from: *const Self) -> L::Word {
        // SAFETY: the caller's promise.
        unsafe { l.load(from) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store<L: Lanes>(l: L, to: *mut Self, value: L::Word) {
        // SAFETY: the caller's promise.
        unsafe { l.store(to, value) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_masked<L: Lanes>(l: L, on: L::Flags, from: *const Self) -> L::Word {
        // SAFETY: the caller's promise.
        unsafe { l.load_masked(on, from) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_masked<L: Lanes>(l: L, on: L::Flags, to: *mut Self, value: L::Word) {
        // SAFETY: the caller's promise.
        unsafe { l.store_masked(on, to, value) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather<L: Lanes>(l: L, on: L::Flags, base: *const Self, at: Index<L>) -> L::Word {
        if let Some(Line { base: first, step: 2 }) = at.line() {
            let (first, zero, one) =
                (base.wrapping_offset(first as isize), l.splat32(0), l.splat32(1));
            let [low, high] = l.interleave(l.select(on, one, zero), zero);
            let spaced = [l.i32_eq(low, one), l.i32_eq(high, one)].into();
            // SAFETY: the even lanes have the caller's addresses, and the odd ones are inactive.
            return l.low_halves(unsafe { Twice(l).load_masked(spaced, first) });
        }
        if const { size_of::<U>() < 4 } {
            // SAFETY: the caller's promise. A gather instruction would read the neighbours too.
            return unsafe { by_lane::gather(l, on, base, at.lanes(l)) };
        }
        if let Some(Line { base: first, step }) = at.line() {
            let (first, steps) = (base.wrapping_offset(first as isize), Line { base: 0, step });
            if steps.is_small() {
                // SAFETY: these are the caller's addresses, counted from that of lane 0.
                return unsafe { l.gather_near(on, first.cast(), steps.low_halves(l)) };
            }
        }
        // SAFETY: the caller's promise.
        unsafe { l.gather(on, base.cast(), at.lanes(l)) }
    }
}

impl Unit for u64 {
    type Register<L: Lanes> = Long<L>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat<L: Lanes>(l: L, value: Self) -> Long<L> {
        Twice(l).splat64(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reverse<L: Lanes>(l: L, of: Long<L>) -> Long<L> {
        l.join_halves(l.reverse(l.low_halves(of)), l.reverse(l.high_halves(of)))
    }

    #[inline(always)]
    fn lane<L: Lanes>(of: &Long<L>, lane: usize) -> Self {
        lanes64::<L>(of)[lane]
    }

    #[inline(always)]
    fn set_lane<L: Lanes>(of: &mut Long<L>, lane: usize, value: Self) {
        lanes64_mut::<L>(of)[lane] = value;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load<L: Lanes>(l: L, from: *const Self) -> Long<L> {
        // SAFETY: the caller's promise, for the same bytes.
        unsafe { Twice(l).load(from.cast::<u32>()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store<L: Lanes>(l: L, to: *mut Self, value: Long<L>) {
        // SAFETY: the caller's promise, for the same bytes.
        unsafe { Twice(l).store(to.cast::<u32>(), value) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn load_masked<L: Lanes>(l: L, on: L::Flags, from: *const Self) -> Long<L> {
        // SAFETY: the caller's promise.
        unsafe { l.load_long_masked(on, from) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn store_masked<L: Lanes>(l: L, on: L::Flags, to: *mut Self, value: Long<L>) {
        // SAFETY: the caller's promise.
        unsafe { l.store_long_masked(on, to, value) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn gather<L: Lanes>(l: L, on: L::Flags, base: *const Self, at: Index<L>) -> Long<L> {
        // SAFETY: the caller's promise.
        unsafe { l.gather_long(on, base, at.lanes(l)) }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn reverse_flags<L: Lanes>(l: L, on: L::Flags) -> L::Flags {
    let (zero, one) = (l.splat32(0), l.splat32(1));
    l.i32_eq(l.reverse(l.select(on, one, zero)), one)
}

/// Loads consecutive units.
///
/// # Safety
///
/// As the module says.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn load_part<U: Unit, L: Lanes>(l: L, mask: Mask<L>, from: *const U) -> U::Register<L> {
    // SAFETY: the caller's promise.
    unsafe {
        if const { !L::MASKS_ARE_FREE && (size_of::<U>() < 4 || L::WIDTH < 8) } && mask.is_full() {
            U::load(l, from)
        } else {
            U::load_masked(l, mask.flags(), from)
        }
    }
}

/// Copies `len` units, which are fewer than the lanes, in pieces that are powers of two.
#[inline]
unsafe fn copy_short<U, L: Lanes>(from: *const U, to: *mut U, len: usize) {
    let (mut done, mut piece) = (0, L::WIDTH / 2);
    while piece > 0 {
        if len & piece != 0 {
            // SAFETY: the caller's promise, since the pieces add up to `len`.
            unsafe { to.add(done).copy_from_nonoverlapping(from.add(done), piece) };
            done += piece;
        }
        piece /= 2;
    }
}

/// Stores consecutive units. With `IS_TAIL`, `mask` has the lowest lanes.
///
/// # Safety
///
/// As the module says.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn store_part<U: Unit, L: Lanes, const IS_TAIL: bool>(
    l: L,
    mask: Mask<L>,
    to: *mut U,
    value: U::Register<L>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { !L::MASKS_ARE_FREE } && mask.is_full() {
            U::store(l, to, value);
        } else if const { IS_TAIL && !L::MASKS_ARE_FREE } {
            // A masked store takes a dozen cycles on some CPUs, and a loop's tails are all alike.
            let mut whole = MaybeUninit::<Long<L>>::uninit();
            U::store(l, whole.as_mut_ptr().cast(), value);
            copy_short::<U, L>(whole.as_ptr().cast(), to, mask.bits().trailing_ones() as usize);
        } else {
            U::store_masked(l, mask.flags(), to, value);
        }
    }
}

/// # Safety
///
/// As the module says, and `mask` is not empty unless the offsets are consecutive.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn load_at<U: Unit, L: Lanes>(
    l: L,
    mask: Mask<L>,
    base: *const U,
    at: Index<L>,
) -> U::Register<L> {
    let on = mask.flags();
    if let Some(line) = at.line() {
        let first = base.wrapping_offset(line.base as isize);
        // SAFETY: these are the addresses of the lanes in `mask`. With a step of 0 there is at least one.
        unsafe {
            match line.step {
                1 => return load_part(l, mask, first),
                0 => return U::splat(l, first.read()),
                _ => {}
            }
        }
    }
    cold_path();
    out_of_line(
        l,
        #[inline(always)]
        move || match at.line() {
            Some(Line { base: first, step: -1 }) => {
                let last = base.wrapping_offset(first as isize).wrapping_sub(L::WIDTH - 1);
                // SAFETY: these are the addresses of the lanes in `mask`, from the other end.
                U::reverse(l, unsafe { U::load_masked(l, reverse_flags(l, on), last) })
            }
            // SAFETY: the caller's promise.
            _ => unsafe { U::gather(l, on, base, at) },
        },
    )
}

/// # Safety
///
/// As the module says.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn store_at<U: Unit, L: Lanes>(
    l: L,
    mask: Mask<L>,
    base: *mut U,
    at: Index<L>,
    value: U::Register<L>,
) {
    let on = mask.flags();
    if let Some(Line { base: first, step: 1 }) = at.line() {
        let first = base.wrapping_offset(first as isize);
        // SAFETY: these are the addresses of the lanes in `mask`.
        return unsafe { store_part::<U, L, false>(l, mask, first, value) };
    }
    cold_path();
    out_of_line(
        l,
        #[inline(always)]
        move || match at.line() {
            Some(Line { base: first, step: -1 }) => {
                let last = base.wrapping_offset(first as isize).wrapping_sub(L::WIDTH - 1);
                // SAFETY: these are the addresses of the lanes in `mask`, from the other end.
                unsafe { U::store_masked(l, reverse_flags(l, on), last, U::reverse(l, value)) }
            }
            // SAFETY: the caller's promise.
            _ => unsafe { by_lane::scatter(l, on, base, at.lanes(l), value) },
        },
    );
}
