//! `usize` and `isize` lanes, which remember when they lie on a line.
//!
//! Nearly every index is `base + k * step` in lane `k`. Kept so, its arithmetic is scalar and an
//! access can see that it is contiguous. Whether an index is linear is constant after inlining, so
//! only one side of each test here is left. The other side is a call, which keeps inlining cheap.

use std::hint::cold_path;
use std::mem::MaybeUninit;

use super::arithmetic::{long_lt, map_long};
use super::cast::sign_extend;
use super::emulated::{flags_not, u32_lt};
use super::primitives::{Lanes, Long};
use super::register::{lane_numbers, lanes64, long_lane_numbers, out_of_line};
use super::twice::Twice;
use super::wide::Wide;
use crate::Element;

/// Lane `k` holds `base + k * step`, wrapping.
#[derive(Clone, Copy)]
pub struct Line {
    pub base: i64,
    pub step: i64,
}

impl Line {
    #[inline(always)]
    pub fn at(self, lane: usize) -> i64 {
        self.base.wrapping_add(self.step.wrapping_mul(lane as i64))
    }

    /// Whether the lanes, read as `T`, pass neither end of its range.
    #[inline(always)]
    fn is_straight<T: Element, L: Lanes>(self) -> bool {
        let (span, too_long) = self.step.overflowing_mul(L::WIDTH as i64 - 1);
        let wraps = if const { T::TYPE.is_signed_integer() } {
            self.base.overflowing_add(span).1
        } else {
            self.base.cast_unsigned().overflowing_add_signed(span).1
        };
        !too_long & !wraps
    }

    /// Whether each lane is the sign extension of its low half. It may say no when they are.
    #[inline(always)]
    pub fn is_small(self) -> bool {
        (-(1 << 30)..1 << 30).contains(&self.base) & (-(1 << 24)..1 << 24).contains(&self.step)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn low_halves<L: Lanes>(self, l: L) -> L::Word {
        let steps = l.i32_mul(lane_numbers::<L>(), l.splat32(self.step as u32));
        l.i32_add(l.splat32(self.base as u32), steps)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lanes<L: Lanes>(self, l: L) -> Long<L> {
        let long = Twice(l);
        let steps = long.i64_mul(long_lane_numbers::<L>(), long.splat64(self.step as u64));
        long.i64_add(long.splat64(self.base as u64), steps)
    }
}

/// Not an enum: were the scalars to overlap the vectors, LLVM would keep them in vector registers.
#[derive(Clone, Copy)]
pub struct Index<L: Lanes> {
    is_linear: bool,
    /// Meaningless unless `is_linear`.
    line: Line,
    /// Initialised unless `is_linear`.
    lanes: MaybeUninit<Long<L>>,
}

impl<L: Lanes> Wide<usize, L> {
    /// Lane `k` is `base + k * step`, wrapping.
    #[inline(always)]
    pub fn linear(_: L, base: usize, step: usize) -> Self {
        Wide(Index::linear(Line { base: base as i64, step: step as i64 }))
    }
}

impl<L: Lanes> Wide<isize, L> {
    #[inline(always)]
    pub(super) fn consecutive() -> Self {
        Wide(Index::linear(Line { base: 0, step: 1 }))
    }
}

impl<L: Lanes> Index<Twice<L>> {
    #[inline(always)]
    pub(super) fn split(self) -> [Index<L>; 2] {
        match self.line() {
            Some(line) => {
                [Index::linear(line), Index::linear(Line { base: line.at(L::WIDTH), ..line })]
            }
            None => {
                // SAFETY: it is not linear.
                let [low, high] = unsafe { self.lanes.assume_init() };
                [Index::varying(low), Index::varying(high)]
            }
        }
    }
}

impl<L: Lanes> Index<L> {
    #[inline(always)]
    pub(super) fn linear(line: Line) -> Self {
        Self { is_linear: true, line, lanes: MaybeUninit::uninit() }
    }

    #[inline(always)]
    pub(super) fn varying(lanes: Long<L>) -> Self {
        Self { is_linear: false, line: Line { base: 0, step: 0 }, lanes: MaybeUninit::new(lanes) }
    }

    #[inline(always)]
    pub(super) fn line(&self) -> Option<Line> {
        if self.is_linear { Some(self.line) } else { None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lanes(self, l: L) -> Long<L> {
        // SAFETY: it is not linear.
        if self.is_linear { self.line.lanes(l) } else { unsafe { self.lanes.assume_init() } }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lane(self, lane: usize) -> u64 {
        if self.is_linear {
            self.line.at(lane).cast_unsigned()
        } else {
            // SAFETY: it is not linear.
            lanes64::<L>(&unsafe { self.lanes.assume_init() })[lane]
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn low_halves(self, l: L) -> L::Word {
        if self.is_linear {
            self.line.low_halves(l)
        } else {
            // SAFETY: it is not linear.
            l.low_halves(unsafe { self.lanes.assume_init() })
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn wrapping<O: Operator>(l: L, a: Self, b: Self) -> Self {
        if a.is_linear & b.is_linear & O::keeps_lines(a.line, b.line) {
            return Self::linear(O::on_lines(a.line, b.line));
        }
        cold_path();
        Self::varying(out_of_line(
            l,
            #[inline(always)]
            move || O::on_lanes(l, a.lanes(l), b.lanes(l)),
        ))
    }

    /// As `wrapping`. Unless no lane can overflow `T`, it tells `overflowed` which ones do.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn checked<O: Operator, T: Element>(
        l: L,
        a: Self,
        b: Self,
        overflowed: impl FnOnce(L::Flags),
    ) -> Self {
        let is_linear = a.is_linear & b.is_linear & O::keeps_lines(a.line, b.line);
        let line = O::on_lines(a.line, b.line);
        let mut lanes = MaybeUninit::uninit();
        // The exact results lie on a line too, so they are in range if both of its ends are.
        let last = L::WIDTH - 1;
        let is_safe = is_linear
            && a.line.is_straight::<T, L>()
            && b.line.is_straight::<T, L>()
            && !O::overflows::<T>(a.line.base, b.line.base)
            && !O::overflows::<T>(a.line.at(last), b.line.at(last));
        if !is_safe {
            cold_path();
            let (wrapped, overflows) = out_of_line(
                l,
                #[inline(always)]
                move || {
                    let (a, b) = (a.lanes(l), b.lanes(l));
                    let wrapped = O::on_lanes(l, a, b);
                    (wrapped, O::overflowing_lanes::<T, L>(l, a, b, wrapped))
                },
            );
            lanes = MaybeUninit::new(wrapped);
            overflowed(overflows);
        }
        Self { is_linear, line, lanes }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn eq(l: L, a: Self, b: Self) -> L::Flags {
        let difference = Sub::on_lines(a.line, b.line);
        if a.is_linear & b.is_linear & difference.is_small() {
            return l.i32_eq(difference.low_halves(l), l.splat32(0));
        }
        cold_path();
        out_of_line(
            l,
            #[inline(always)]
            move || l.i64_eq(a.lanes(l), b.lanes(l)),
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lt<T: Element>(l: L, a: Self, b: Self) -> L::Flags {
        if a.is_linear & b.is_linear {
            let (a, b, last) = (a.line, b.line, L::WIDTH - 1);
            let lt = |a: i64, b: i64| {
                if const { T::TYPE.is_signed_integer() } { a < b } else { (a as u64) < b as u64 }
            };
            // These two have no branch inside, so a loop that does not change them can hoist them.
            if a.step == 0 && b.step == 0 {
                return l.flags_splat(lt(a.base, b.base));
            }
            if const { !T::TYPE.is_signed_integer() } && a.step == 1 && b.step == 0 {
                return run_below(l, a.base, b.base);
            }
            // A bounds check that passes takes only scalar instructions.
            if a.is_straight::<T, L>()
                && b.is_straight::<T, L>()
                && lt(a.base, b.base)
                && lt(a.at(last), b.at(last))
            {
                return l.flags_splat(true);
            }
            // Sign extension keeps both the signed and the unsigned order.
            if a.is_small() & b.is_small() {
                let (a, b) = (a.low_halves(l), b.low_halves(l));
                return if const { T::TYPE.is_signed_integer() } {
                    l.i32_lt(a, b)
                } else {
                    u32_lt(l, a, b)
                };
            }
        }
        cold_path();
        out_of_line(
            l,
            #[inline(always)]
            move || long_lt::<T, L>(l, a.lanes(l), b.lanes(l)),
        )
    }
}

/// The lanes `k` in which `first + k` is below `limit`. The sum wraps, and both are read as unsigned.
#[cfg_attr(not(debug_assertions), inline(always))]
fn run_below<L: Lanes>(l: L, first: i64, limit: i64) -> L::Flags {
    let width = L::WIDTH as u64;
    let is_near_the_top = |value: i64| value.cast_unsigned() > u64::MAX - width;
    // What is near the top of the range is near that of 32 bits too, and keeps its order.
    let base = if is_near_the_top(first) { first } else { 0 };
    let room = limit.cast_unsigned().saturating_sub(first.wrapping_sub(base).cast_unsigned());
    let limit = if is_near_the_top(first) & is_near_the_top(limit) {
        limit as u32
    } else {
        room.min(width) as u32
    };
    u32_lt(l, l.i32_add(lane_numbers::<L>(), l.splat32(base as u32)), l.splat32(limit))
}

/// An operation that can take lines to a line.
pub(super) trait Operator {
    #[inline(always)]
    fn keeps_lines(_: Line, _: Line) -> bool {
        true
    }

    fn on_lines(a: Line, b: Line) -> Line;
    fn on_lanes<L: Lanes>(l: L, a: Long<L>, b: Long<L>) -> Long<L>;
    /// Reads the bits of `a` and `b` as `T`.
    fn overflows<T: Element>(a: i64, b: i64) -> bool;
    fn overflowing_lanes<T: Element, L: Lanes>(
        l: L,
        a: Long<L>,
        b: Long<L>,
        wrapped: Long<L>,
    ) -> L::Flags;
}

pub(super) struct Add;
pub(super) struct Sub;
pub(super) struct Mul;

/// The methods that differ only in the instruction that they name.
macro_rules! instructions {
    ($vector:ident, $overflowing:ident) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn on_lanes<L: Lanes>(l: L, a: Long<L>, b: Long<L>) -> Long<L> {
            Twice(l).$vector(a, b)
        }

        #[inline(always)]
        fn overflows<T: Element>(a: i64, b: i64) -> bool {
            if const { T::TYPE.is_signed_integer() } {
                a.$overflowing(b).1
            } else {
                a.cast_unsigned().$overflowing(b.cast_unsigned()).1
            }
        }
    };
}

impl Operator for Add {
    instructions!(i64_add, overflowing_add);

    #[inline(always)]
    fn on_lines(a: Line, b: Line) -> Line {
        Line { base: a.base.wrapping_add(b.base), step: a.step.wrapping_add(b.step) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn overflowing_lanes<T: Element, L: Lanes>(
        l: L,
        a: Long<L>,
        b: Long<L>,
        wrapped: Long<L>,
    ) -> L::Flags {
        // A sum is below `a` just when `b` is negative, unless it wrapped.
        l.flags_xor(long_lt::<T, L>(l, wrapped, a), long_lt::<T, L>(l, b, Twice(l).splat64(0)))
    }
}

impl Operator for Sub {
    instructions!(i64_sub, overflowing_sub);

    #[inline(always)]
    fn on_lines(a: Line, b: Line) -> Line {
        Line { base: a.base.wrapping_sub(b.base), step: a.step.wrapping_sub(b.step) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn overflowing_lanes<T: Element, L: Lanes>(
        l: L,
        a: Long<L>,
        b: Long<L>,
        wrapped: Long<L>,
    ) -> L::Flags {
        Add::overflowing_lanes::<T, L>(l, wrapped, b, a)
    }
}

impl Operator for Mul {
    instructions!(i64_mul, overflowing_mul);

    #[inline(always)]
    fn keeps_lines(a: Line, b: Line) -> bool {
        (a.step == 0) | (b.step == 0)
    }

    #[inline(always)]
    fn on_lines(a: Line, b: Line) -> Line {
        let step = a.step.wrapping_mul(b.base).wrapping_add(a.base.wrapping_mul(b.step));
        Line { base: a.base.wrapping_mul(b.base), step }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn overflowing_lanes<T: Element, L: Lanes>(
        l: L,
        a: Long<L>,
        b: Long<L>,
        _: Long<L>,
    ) -> L::Flags {
        // Factors below 2^31 cannot overflow.
        let both = Twice(l).or(a, b);
        let low_bits = l.and(l.low_halves(both), l.splat32(i32::MAX.cast_unsigned()));
        if l.flags_all(l.i64_eq(both, sign_extend(l, low_bits))) {
            return l.flags_splat(false);
        }
        let overflows = map_long::<L>(a, b, |a, b| Self::overflows::<T>(a as i64, b as i64).into());
        flags_not(l, l.i32_eq(l.low_halves(overflows), l.splat32(0)))
    }
}
