//! The `s![..]` macro, and what it builds: one range or index for each axis.

use std::ops::{Bound, RangeBounds};

use super::{Axes, Geometry, OneAbove, Rank, shape_error, step};
use crate::Error;

/// Selects part of a view, with the meaning of ndarray's `s!`. Pass it to
/// [`slice`](crate::Slice::slice).
///
/// | Entry | Meaning |
/// | --- | --- |
/// | `a..b`, `a..=b`, `a..`, `..b`, `..` | a range; a negative bound counts from the end |
/// | `a..b;step` | every `step`th index of the range, from its far end if `step` is negative |
/// | `i` | one index, which drops the axis |
/// | [`NewAxis`] | a new axis of extent 1 |
///
/// Numbers may be `usize`, `isize` or `i32`. The number of entries is checked at compile time.
///
/// ```
/// use tensor_core::prelude::*;
///
/// let table = Tensor::from_fn([4, 5], |[i, j]| 10 * i + j)?;
/// assert_eq!(table.view().slice(s![-1, 0..5;-2])?.to_vec()?, [34, 32, 30]);
/// assert_eq!(table.view().slice(s![1..-1, ..;2])?.shape(), [2, 3]);
/// # Ok::<(), Error>(())
/// ```
#[macro_export]
macro_rules! s {
    ($($entry:expr $(;$step:expr)?),* $(,)?) => {{
        // `1..-1` is not empty here.
        #[allow(clippy::reversed_empty_ranges)]
        let selection = $crate::Selection::__START $(.__then($crate::__entry!($entry $(;$step)?)))*;
        selection
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    ($entry:expr) => {
        $entry
    };
    ($range:expr;$step:expr) => {
        $crate::Selection::__step($range, $step)
    };
}

/// In [`s!`](crate::s), adds an axis of extent 1.
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

/// What [`s!`](crate::s) builds. It takes a view of rank `FROM` to one of rank `TO`.
#[derive(Clone, Copy, Debug)]
pub struct Selection<const FROM: usize, const TO: usize> {
    picks: [Pick; FROM],
    /// A bit for each axis of the result that is new.
    new_axes: u8,
}

/// Positions are wide enough for any `usize` or `isize`.
#[derive(Clone, Copy, Debug)]
enum Pick {
    Index(i128),
    Range { start: i128, end: Bound<i128>, step: i128 },
}

impl Selection<0, 0> {
    #[doc(hidden)]
    pub const __START: Self = Self { picks: [], new_axes: 0 };

    #[doc(hidden)]
    #[inline(always)]
    pub fn __step(range: impl AxisRange, step: impl Position) -> Stepped {
        range.step(step)
    }
}

impl<const FROM: usize, const TO: usize> Selection<FROM, TO> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __then<const F: usize, const T: usize>(
        self,
        entry: impl Entry<FROM, TO, F, T>,
    ) -> Selection<F, T> {
        entry.append(self)
    }

    #[inline(always)]
    fn pick<const F: usize, const T: usize>(self, pick: Pick) -> Selection<F, T>
    where
        Rank<F>: OneAbove<FROM>,
    {
        Selection { picks: Rank::<F>::__insert(self.picks, FROM, pick), new_axes: self.new_axes }
    }

    /// The distance that the origin moves, and the new geometry, as the functions in `change` give.
    /// `from` must have rank `FROM`.
    #[inline]
    pub(crate) fn apply(self, from: Axes<'_>) -> Result<(isize, Geometry<TO>), Error> {
        let mut to = Geometry { shape: [1; TO], strides: [1; TO] };
        let (mut distance, mut place) = (0_isize, 0);
        for (axis, pick) in self.picks.into_iter().enumerate() {
            let (extent, stride) = (from.shape[axis], from.strides[axis]);
            // Counts a negative position from the end, adds `past`, and checks the result.
            let resolve = |position: i128, past: i128, last: i128| {
                let resolved = position + past + if position < 0 { extent as i128 } else { 0 };
                if (0..=last).contains(&resolved) {
                    return Ok(resolved as usize);
                }
                Err(outside(position, axis, extent))
            };
            let first = match pick {
                Pick::Index(index) => resolve(index, 0, extent as i128 - 1)?,
                Pick::Range { step: 0, .. } => return Err(zero_step(axis)),
                Pick::Range { start, end, step: by } => {
                    let start = resolve(start, 0, extent as i128)?;
                    let end = match end {
                        Bound::Excluded(end) => resolve(end, 0, extent as i128)?,
                        Bound::Included(end) => resolve(end, 1, extent as i128)?,
                        Bound::Unbounded => extent,
                    };
                    while self.new_axes >> place & 1 == 1 {
                        place += 1;
                    }
                    (to.shape[place], to.strides[place]) = (end.saturating_sub(start), stride);
                    let by = isize::try_from(by).unwrap_or(isize::MAX);
                    let turned = step(&mut to.shape[place], &mut to.strides[place], by);
                    distance = distance.wrapping_add(turned);
                    place += 1;
                    start
                }
            };
            distance = distance.wrapping_add(first.cast_signed().wrapping_mul(stride));
        }
        Ok((distance, to))
    }
}

#[cold]
fn outside(position: i128, axis: usize, extent: usize) -> Error {
    shape_error!("position {position} is out of bounds for axis {axis}, whose extent is {extent}")
}

#[cold]
fn zero_step(axis: usize) -> Error {
    shape_error!("the step for axis {axis} is 0")
}

/// Takes a `Selection<FROM, TO>` to a `Selection<F, T>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an entry of `s![..]`",
    label = "expected a range, an index or `NewAxis`, in `usize`, `isize` or `i32`"
)]
pub trait Entry<const FROM: usize, const TO: usize, const F: usize, const T: usize> {
    fn append(self, selection: Selection<FROM, TO>) -> Selection<F, T>;
}

#[diagnostic::do_not_recommend]
impl<P: Position, const FROM: usize, const TO: usize, const F: usize> Entry<FROM, TO, F, TO> for P
where
    Rank<F>: OneAbove<FROM>,
{
    #[inline(always)]
    fn append(self, selection: Selection<FROM, TO>) -> Selection<F, TO> {
        selection.pick(Pick::Index(self.wide()))
    }
}

impl<const FROM: usize, const TO: usize, const T: usize> Entry<FROM, TO, FROM, T> for NewAxis
where
    Rank<T>: OneAbove<TO>,
{
    #[inline(always)]
    fn append(self, selection: Selection<FROM, TO>) -> Selection<FROM, T> {
        Selection { picks: selection.picks, new_axes: selection.new_axes | 1 << TO }
    }
}

/// A range with a step.
#[derive(Clone, Copy)]
pub struct Stepped(Pick);

impl<const FROM: usize, const TO: usize, const F: usize, const T: usize> Entry<FROM, TO, F, T>
    for Stepped
where
    Rank<F>: OneAbove<FROM>,
    Rank<T>: OneAbove<TO>,
{
    #[inline(always)]
    fn append(self, selection: Selection<FROM, TO>) -> Selection<F, T> {
        selection.pick(self.0)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot have a step in `s![..]`",
    label = "expected a range of `usize`, `isize` or `i32`"
)]
pub trait AxisRange {
    fn step(self, step: impl Position) -> Stepped;
}

macro_rules! ranges {
    ($([$($P:ident)?] $Range:ty, $Bounds:ty;)*) => {$(
        impl<$($P: Position)?> AxisRange for $Range {
            #[inline(always)]
            fn step(self, step: impl Position) -> Stepped {
                let start = match RangeBounds::<$Bounds>::start_bound(&self) {
                    Bound::Included(start) => start.wide(),
                    _ => 0,
                };
                let end = RangeBounds::<$Bounds>::end_bound(&self).map(|end| end.wide());
                Stepped(Pick::Range { start, end, step: step.wide() })
            }
        }

        impl<$($P: Position,)? const FROM: usize, const TO: usize, const F: usize, const T: usize>
            Entry<FROM, TO, F, T> for $Range
        where
            Rank<F>: OneAbove<FROM>,
            Rank<T>: OneAbove<TO>,
        {
            #[inline(always)]
            fn append(self, selection: Selection<FROM, TO>) -> Selection<F, T> {
                AxisRange::step(self, 1).append(selection)
            }
        }
    )*};
}

ranges! {
    [P] std::ops::Range<P>, P;
    [P] std::ops::RangeInclusive<P>, P;
    [P] std::ops::RangeFrom<P>, P;
    [P] std::ops::RangeTo<P>, P;
    [P] std::ops::RangeToInclusive<P>, P;
    [] std::ops::RangeFull, usize;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a position or a step in `s![..]`",
    label = "expected `usize`, `isize` or `i32`"
)]
pub trait Position: Copy {
    fn wide(self) -> i128;
}

macro_rules! positions {
    ($($type:ty),*) => {$(
        impl Position for $type {
            #[inline(always)]
            fn wide(self) -> i128 {
                self as i128
            }
        }
    )*};
}

positions!(usize, isize, i32);
