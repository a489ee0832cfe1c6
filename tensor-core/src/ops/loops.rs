//! What loops and reductions are lowered to.

use super::define::operations;
use super::op;
use crate::Number;
use crate::element::{Integer, convert, unless_nan};

/// The identity of `nan_max`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn lowest<T: Number>() -> T {
    if const { T::TYPE.is_float() } { convert(f32::NEG_INFINITY) } else { T::MIN }
}

/// The identity of `nan_min`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn highest<T: Number>() -> T {
    if const { T::TYPE.is_float() } { convert(f32::INFINITY) } else { T::MAX }
}

operations! {
    /// The larger, or NaN if either is.
    fn nan_max<T: Number>(a: T, b: T) -> T {
        scalar: Ok(unless_nan(b, if a < b { b } else { a }, b)),
        on: if const { T::TYPE.is_float() } { a.unless(a.lt(b) | b.is_nan(), b) } else { a.max(b) },
    }

    /// The smaller, or NaN if either is.
    fn nan_min<T: Number>(a: T, b: T) -> T {
        scalar: Ok(unless_nan(b, if b < a { b } else { a }, b)),
        on: if const { T::TYPE.is_float() } { a.unless(b.lt(a) | b.is_nan(), b) } else { a.min(b) },
    }

    /// The length of `start..end`.
    fn span<T: Integer>(start: T, end: T) -> usize {
        scalar: Ok(if start < end { end.cast::<usize>().wrapping_sub(start.cast()) } else { 0 }),
        on: (end.max(start) - start).cast::<T::__Unsigned>().cast::<usize>(),
    }

    /// The length of `start..=end`, or `usize::MAX` if that is more.
    fn span_inclusive<T: Integer>(start: T, end: T) -> usize {
        scalar: Ok(if start <= end { span::scalar(start, end)?.saturating_add(1) } else { 0 }),
        on: {
            let mut gap = (end.max(start) - start).cast::<T::__Unsigned>().cast::<usize>();
            if const { T::__WIDTH == usize::BITS } {
                gap = gap.min(usize::MAX - 1);
            }
            (gap + 1).unless(end.lt(start), 0)
        },
    }

    fn advance<T: Integer>(from: T, steps: usize) -> T {
        scalar: op::wrapping_add::scalar(from, steps.cast()),
        on(m): m.add::<T>(from, m.cast::<usize, T>(steps)),
    }

    fn retreat<T: Integer>(from: T, steps: usize) -> T {
        scalar: op::wrapping_sub::scalar(from, steps.cast()),
        on(m): m.sub::<T>(from, m.cast::<usize, T>(steps)),
    }
}
