//! The arithmetic that takes more than choosing a primitive.

use super::element::kind::{BOOL, DOUBLE, INDEX, LONG, SHORT, SINGLE};
use super::element::{kind_of, same};
use super::emulated::{u32_lt, u64_lt};
use super::index::{Index, Line};
use super::mask::Mask;
use super::primitives::{Lanes, Long};
use super::register::{lanes32_mut, lanes64, lanes64_mut, out_of_line};
use super::twice::Twice;
use super::wide::Wide;
use crate::Element;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn eq<T: Element, L: Lanes>(l: L, a: Wide<T, L>, b: Wide<T, L>) -> Mask<L> {
    let flags = match const { kind_of::<T>() } {
        SINGLE => l.f32_eq(a.word(), b.word()),
        DOUBLE => l.f64_eq(a.plain_long(), b.plain_long()),
        SHORT => l.i32_eq(a.word(), b.word()),
        LONG => l.i64_eq(a.plain_long(), b.plain_long()),
        INDEX => Index::eq(l, a.index(), b.index()),
        _ => (!(a.mask() ^ b.mask())).flags(),
    };
    Mask::new(l, flags)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn lt<T: Element, L: Lanes>(l: L, a: Wide<T, L>, b: Wide<T, L>) -> Mask<L> {
    let flags = match const { kind_of::<T>() } {
        SINGLE => l.f32_lt(a.word(), b.word()),
        DOUBLE => l.f64_lt(a.plain_long(), b.plain_long()),
        LONG => long_lt::<T, L>(l, a.plain_long(), b.plain_long()),
        INDEX => Index::lt::<T>(l, a.index(), b.index()),
        BOOL => (!a.mask() & b.mask()).flags(),
        _ if const { same::<T, u32>() } => u32_lt(l, a.word(), b.word()),
        _ => l.i32_lt(a.word(), b.word()),
    };
    Mask::new(l, flags)
}

/// Compares 64-bit integers, with a sign if `T` has one.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn long_lt<T: Element, L: Lanes>(l: L, a: Long<L>, b: Long<L>) -> L::Flags {
    if const { T::TYPE.is_signed_integer() } { l.i64_lt(a, b) } else { u64_lt(l, a, b) }
}

/// The integers of `a` where it is less than `b`, or where it is not, and those of `b` elsewhere.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn pick<T: Element, L: Lanes, const LESS: bool>(
    l: L,
    a: Wide<T, L>,
    b: Wide<T, L>,
) -> Wide<T, L> {
    let less = match const { kind_of::<T>() } {
        // The result is not linear, so the lanes are needed anyway.
        INDEX => Mask::new(l, long_lt::<T, L>(l, a.long(l), b.long(l))),
        _ => lt(l, a, b),
    };
    if LESS { T::__select(l, less, a, b) } else { T::__select(l, less, b, a) }
}

#[inline(always)]
pub fn map_long<L: Lanes>(mut a: Long<L>, b: Long<L>, op: impl Fn(u64, u64) -> u64) -> Long<L> {
    for (a, &b) in lanes64_mut::<L>(&mut a).iter_mut().zip(lanes64::<L>(&b)) {
        *a = op(*a, b);
    }
    a
}

/// Truncating integer division. By zero it gives some value.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn quotient<T: Element, L: Lanes>(l: L, a: Wide<T, L>, b: Wide<T, L>) -> Wide<T, L> {
    if const { same::<T, usize>() }
        && let (Some(Line { base: a, step: 0 }), Some(Line { base: b, step: 0 })) =
            (a.index().line(), b.index().line())
    {
        let base = a.cast_unsigned().checked_div(b.cast_unsigned()).unwrap_or(0).cast_signed();
        return Wide::from_index(Index::linear(Line { base, step: 0 }));
    }
    out_of_line(
        l,
        #[inline(always)]
        move || match const { kind_of::<T>() } {
            SHORT => Wide::wrapped(l, short_quotient::<T, L>(l, a.word(), b.word())),
            _ => Wide::from_long(long_quotient::<T, L>(l, a.long(l), b.long(l))),
        },
    )
}

/// The quotient or the remainder by a positive constant. LLVM turns these loops into multiplications.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn by_constant<T: Element, L: Lanes, const IS_REM: bool>(
    l: L,
    a: Wide<T, L>,
    b: u64,
) -> Wide<T, L> {
    macro_rules! each {
        ($lanes:expr, $signed:ty) => {
            for lane in $lanes {
                let (a, b) = (lane.cast_signed(), b as $signed);
                *lane = match const { (T::TYPE.is_signed_integer(), IS_REM) } {
                    (true, true) => (a % b).cast_unsigned(),
                    (true, false) => (a / b).cast_unsigned(),
                    (false, true) => *lane % b.cast_unsigned(),
                    (false, false) => *lane / b.cast_unsigned(),
                };
            }
        };
    }
    if const { kind_of::<T>() == SHORT } {
        let mut word = a.word();
        each!(lanes32_mut::<L>(&mut word), i32);
        Wide::from_word(word)
    } else {
        let mut long = a.long(l);
        each!(lanes64_mut::<L>(&mut long), i64);
        Wide::from_long(long)
    }
}

/// Floats with more than the integers' bits cannot round a quotient up to the next whole number.
#[cfg_attr(not(debug_assertions), inline(always))]
fn short_quotient<T: Element, L: Lanes>(l: L, a: L::Word, b: L::Word) -> L::Word {
    use super::cast::{double_to_short, short_to_double};

    if const { size_of::<T>() < 4 } {
        return l.f32_to_i32(l.f32_div(l.i32_to_f32(a), l.i32_to_f32(b)));
    }
    let exact = Twice(l).f64_div(short_to_double::<T, L>(l, a), short_to_double::<T, L>(l, b));
    double_to_short::<T, L>(l, exact)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn long_quotient<T: Element, L: Lanes>(l: L, a: Long<L>, b: Long<L>) -> Long<L> {
    let zero = l.splat32(0);
    if l.flags_all(l.i32_eq(l.high_halves(Twice(l).or(a, b)), zero)) {
        return l.join_halves(short_quotient::<u32, L>(l, l.low_halves(a), l.low_halves(b)), zero);
    }
    map_long::<L>(a, b, |a, b| {
        if const { T::TYPE.is_signed_integer() } {
            a.cast_signed().checked_div(b.cast_signed()).map_or(a, i64::cast_unsigned)
        } else {
            a.checked_div(b).unwrap_or(a)
        }
    })
}
