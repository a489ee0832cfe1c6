//! Rust's `as`, lane by lane.

use std::hint::cold_path;

use super::element::kind::{BOOL, DOUBLE, INDEX, LONG, SHORT, SINGLE};
use super::element::{kind_of, same};
use super::emulated::SIGN32;
use super::primitives::{Lanes, Long};
use super::register::{lanes32_mut, lanes64, lanes64_mut, out_of_line};
use super::twice::Twice;
use super::wide::Wide;
use crate::element::{EXCESS_OF_DOUBLE, convert};
use crate::{Element, bf16};

const TWO_TO_31: f64 = SIGN32 as f64;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn cast<T: Element, U: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Wide<U, L> {
    match const { kind_of::<U>() } {
        SINGLE if const { same::<U, f32>() || same::<T, U>() } => Wide::from_word(to_single(l, a)),
        SINGLE => rounded(l, towards_half::<T, U, L>(l, a)),
        DOUBLE => Wide::from_plain_long(to_double(l, a)),
        SHORT => to_short(l, a),
        BOOL => Wide::from_mask(a.mask()),
        _ if const { kind_of::<T>() == INDEX && kind_of::<U>() == INDEX } => {
            Wide::from_index(a.index())
        }
        _ => Wide::from_long(to_long::<T, U, L>(l, a)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn bit_cast<T: Element, U: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Wide<U, L> {
    if const { !T::TYPE.is_float() && !U::TYPE.is_float() } {
        cast(l, a)
    } else if const { size_of::<T>() == 8 } {
        Wide::from_long(a.long(l))
    } else if const { same::<T, i16>() } {
        Wide::decode(l, l.and(a.word(), l.splat32(0xffff)))
    } else {
        Wide::decode(l, a.encode(l))
    }
}

/// The nearest `T` to each `f32`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn rounded<T: Element, L: Lanes>(l: L, single: L::Word) -> Wide<T, L> {
    let unrounded = Wide::from_word(single);
    if const { same::<T, f32>() } { unrounded } else { Wide::decode(l, unrounded.encode(l)) }
}

/// An `f32` that rounds to the same `U` as `a` does. An integer that `f32` rounds is beyond `f16`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn towards_half<T: Element, U: Element, L: Lanes>(l: L, a: Wide<T, L>) -> L::Word {
    if const {
        kind_of::<T>() == DOUBLE
            || (same::<U, bf16>() && kind_of::<T>() == SHORT && size_of::<T>() == 4)
    } {
        // Rounded to odd, as a single value is.
        let (long, bits) = (Twice(l), to_double(l, a));
        let excess = long.splat64(EXCESS_OF_DOUBLE);
        let marked = long.or(bits, long.i64_add(long.and(bits, excess), excess));
        l.f64_to_f32(long.and(marked, long.splat64(!EXCESS_OF_DOUBLE)))
    } else if const { same::<U, bf16>() && size_of::<T>() == 8 } {
        out_of_line(
            l,
            #[inline(always)]
            move || {
                let (long, mut single) = (a.long(l), l.splat32(0));
                for (to, &from) in lanes32_mut::<L>(&mut single).iter_mut().zip(lanes64::<L>(&long))
                {
                    *to = convert::<T, bf16>(T::__from_raw(from)).to_f32().to_bits();
                }
                single
            },
        )
    } else {
        to_single(l, a)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn to_single<T: Element, L: Lanes>(l: L, a: Wide<T, L>) -> L::Word {
    match const { kind_of::<T>() } {
        SINGLE => a.word(),
        DOUBLE => l.f64_to_f32(a.plain_long()),
        SHORT | BOOL if const { same::<T, u32>() } => l.u32_to_f32(a.word()),
        SHORT | BOOL => l.i32_to_f32(a.encode(l)),
        _ => {
            if let Some(small) = small_line(l, a) {
                return l.i32_to_f32(small);
            }
            out_of_line(
                l,
                #[inline(always)]
                move || {
                    let (long, mut single) = (a.long(l), l.splat32(0));
                    if l.flags_all(l.i32_eq(l.high_halves(long), single)) {
                        return l.u32_to_f32(l.low_halves(long));
                    }
                    let pairs = lanes32_mut::<L>(&mut single).iter_mut().zip(lanes64::<L>(&long));
                    for (to, &from) in pairs {
                        let signed = const { T::TYPE.is_signed_integer() };
                        *to = if signed { from as i64 as f32 } else { from as f32 }.to_bits();
                    }
                    single
                },
            )
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn to_double<T: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Long<L> {
    match const { kind_of::<T>() } {
        SINGLE => l.f32_to_f64(a.word()),
        DOUBLE => a.plain_long(),
        SHORT | BOOL => short_to_double::<T, L>(l, a.encode(l)),
        _ => {
            // Both halves convert exactly, so only their sum rounds.
            let (long, a) = (Twice(l), a.long(l));
            let high = if const { T::TYPE.is_signed_integer() } {
                l.i32_to_f64(l.high_halves(a))
            } else {
                short_to_double::<u32, L>(l, l.high_halves(a))
            };
            let low = short_to_double::<u32, L>(l, l.low_halves(a));
            long.f64_mul_add(high, long.splat64((2.0 * TWO_TO_31).to_bits()), low)
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn to_short<T: Element, U: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Wide<U, L> {
    match const { kind_of::<T>() } {
        SINGLE => Wide::from_word(single_to_short::<U, L>(l, a.word())),
        DOUBLE => Wide::from_word(double_to_short::<U, L>(l, a.plain_long())),
        LONG => Wide::wrapped(l, l.low_halves(a.plain_long())),
        INDEX => Wide::wrapped(l, a.index().low_halves(l)),
        _ if const { same::<T, U>() } => Wide::from_word(a.word()),
        _ => Wide::wrapped(l, a.encode(l)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn to_long<T: Element, U: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Long<L> {
    match const { kind_of::<T>() } {
        LONG | INDEX => a.long(l),
        SINGLE | DOUBLE => out_of_line(
            l,
            #[inline(always)]
            move || double_to_long::<U, L>(l, to_double(l, a)),
        ),
        _ if const { T::TYPE.is_signed_integer() } => sign_extend(l, a.word()),
        _ => l.join_halves(a.encode(l), l.splat32(0)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sign_extend<L: Lanes>(l: L, a: L::Word) -> Long<L> {
    l.join_halves(a, l.i32_shr(a, l.splat32(31)))
}

/// The lanes as `i32`, if `a` is a linear index whose values are seen to fit.
#[cfg_attr(not(debug_assertions), inline(always))]
fn small_line<T: Element, L: Lanes>(l: L, a: Wide<T, L>) -> Option<L::Word> {
    if const { kind_of::<T>() == INDEX } {
        if let Some(line) = a.index().line()
            && line.is_small()
            && (T::TYPE.is_signed_integer() || line.base | line.at(L::WIDTH - 1) >= 0)
        {
            return Some(line.low_halves(l));
        }
        cold_path();
    }
    None
}

/// The least and the greatest value of an integer type of up to 32 bits.
const fn range_of<T: Element>() -> (f64, f64) {
    let count = (1u128 << (8 * size_of::<T>())) as f64;
    if T::TYPE.is_signed_integer() { (-count / 2.0, count / 2.0 - 1.0) } else { (0.0, count - 1.0) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn single_to_short<U: Element, L: Lanes>(l: L, a: L::Word) -> L::Word {
    let (least, greatest) = const { range_of::<U>() };
    let (least, limit) = ((least as f32).to_bits(), (greatest as f32).to_bits());
    let a = l.select(l.f32_eq(a, a), a, l.splat32(0));
    if const { size_of::<U>() < 4 } {
        return l.f32_to_i32(l.f32_min(l.f32_max(a, l.splat32(least)), l.splat32(limit)));
    }
    let in_range = if const { same::<U, u32>() } {
        let (a, half) = (l.f32_max(a, l.splat32(0)), l.splat32((TWO_TO_31 as f32).to_bits()));
        let upper = l.xor(l.f32_to_i32(l.f32_sub(a, half)), l.splat32(SIGN32));
        l.select(l.f32_lt(a, half), l.f32_to_i32(a), upper)
    } else {
        l.f32_to_i32(a)
    };
    // As an `f32`, the greatest value has rounded up to the first that does not fit.
    l.select(l.f32_lt(a, l.splat32(limit)), in_range, l.splat32(greatest as u32))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn short_to_double<T: Element, L: Lanes>(l: L, a: L::Word) -> Long<L> {
    if const { same::<T, u32>() } {
        let centred = l.i32_to_f64(l.xor(a, l.splat32(SIGN32)));
        Twice(l).f64_add(centred, Twice(l).splat64(TWO_TO_31.to_bits()))
    } else {
        l.i32_to_f64(a)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn double_to_short<U: Element, L: Lanes>(l: L, a: Long<L>) -> L::Word {
    let long = Twice(l);
    let (least, greatest) = const { range_of::<U>() };
    let a = l.select_long(l.f64_eq(a, a), a, long.splat64(0));
    let a = long.f64_max(a, long.splat64(least.to_bits()));
    let a = long.f64_min(a, long.splat64(greatest.to_bits()));
    if const { same::<U, u32>() } {
        let centred = long.f64_sub(long.f64_floor(a), long.splat64(TWO_TO_31.to_bits()));
        l.xor(l.f64_to_i32(centred), l.splat32(SIGN32))
    } else {
        l.f64_to_i32(a)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn double_to_long<U: Element, L: Lanes>(l: L, mut a: Long<L>) -> Long<L> {
    let signed = const { U::TYPE.is_signed_integer() };
    let least = Twice(l).splat64(if signed { -TWO_TO_31 } else { 0.0 }.to_bits());
    let limit = Twice(l).splat64(TWO_TO_31.to_bits());
    if l.flags_all(l.flags_and(l.f64_le(least, a), l.f64_lt(a, limit))) {
        return sign_extend(l, l.f64_to_i32(a));
    }
    for lane in lanes64_mut::<L>(&mut a) {
        let double = f64::from_bits(*lane);
        *lane = if signed { (double as i64).cast_unsigned() } else { double as u64 };
    }
    a
}
