//! Accesses for which there is no instruction, one lane at a time and under the same contract.

use super::Unit;
use crate::cpu::lanes::mask::set_bits;
use crate::cpu::lanes::primitives::{Lanes, Long};
use crate::cpu::lanes::register::{lanes64, out_of_line};

#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn read<U: Unit, L: Lanes>(
    l: L,
    on: L::Flags,
    address: impl Fn(usize) -> *const U,
) -> U::Register<L> {
    let (bits, mut loaded) = (l.flags_bits(on), U::splat(l, U::default()));
    for lane in 0..L::WIDTH {
        if bits >> lane & 1 != 0 {
            // SAFETY: the lane is on.
            U::set_lane::<L>(&mut loaded, lane, unsafe { address(lane).read() });
        }
    }
    loaded
}

#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn write<U: Unit, L: Lanes>(
    l: L,
    on: L::Flags,
    address: impl Fn(usize) -> *mut U,
    value: U::Register<L>,
) {
    for lane in set_bits(l.flags_bits(on)) {
        // SAFETY: the lane is on.
        unsafe { address(lane).write(U::lane::<L>(&value, lane)) };
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn load_masked<U: Unit, L: Lanes>(l: L, on: L::Flags, from: *const U) -> U::Register<L> {
    out_of_line(
        l,
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            // Of several registers in flight, most are full even in a tail.
            if l.flags_all(on) { U::load(l, from) } else { read(l, on, |k| from.wrapping_add(k)) }
        },
    )
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn store_masked<U: Unit, L: Lanes>(
    l: L,
    on: L::Flags,
    to: *mut U,
    value: U::Register<L>,
) {
    out_of_line(
        l,
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            if l.flags_all(on) {
                U::store(l, to, value);
            } else {
                write(l, on, |k| to.wrapping_add(k), value);
            }
        },
    );
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn gather<U: Unit, L: Lanes>(
    l: L,
    on: L::Flags,
    base: *const U,
    at: Long<L>,
) -> U::Register<L> {
    // SAFETY: the caller's promise.
    unsafe { read(l, on, |k| base.wrapping_offset(lanes64::<L>(&at)[k] as isize)) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn scatter<U: Unit, L: Lanes>(
    l: L,
    on: L::Flags,
    base: *mut U,
    at: Long<L>,
    value: U::Register<L>,
) {
    // SAFETY: the caller's promise.
    unsafe { write(l, on, |k| base.wrapping_offset(lanes64::<L>(&at)[k] as isize), value) }
}
