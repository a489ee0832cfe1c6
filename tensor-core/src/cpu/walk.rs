//! Steps through the iterations of a lane loop: whole vectors of its interior, then all the rest.

use std::ops::Range;

use super::lanes::{Lanes, Mask};
use super::{Context, Vector};

/// A page of `f32`.
const SHORTEST_STREAM: usize = 1024;

pub struct Walk {
    /// What is left of the whole loop.
    rest: Range<usize>,
    /// The iterations that `next_partial` skips.
    interior: Range<usize>,
}

impl Context {
    /// A walk whose interior is everything, until requirements narrow it.
    #[inline(always)]
    pub fn walk(&self, start: usize, end: usize) -> Walk {
        let end = end.max(start);
        Walk { rest: start..end, interior: start..end }
    }
}

impl Walk {
    #[inline(always)]
    pub fn require(&mut self, condition: bool) {
        if !condition {
            self.interior.end = 0;
        }
    }

    /// Keeps the iterations for which `slope * counter + plus - minus >= 0`.
    #[inline(always)]
    pub fn require_linear(&mut self, slope: i64, plus: usize, minus: usize) {
        let (steepness, Range { start, end }) = (slope.unsigned_abs() as usize, &mut self.interior);
        if slope > 0 {
            *start = minus.saturating_sub(plus).div_ceil(steepness).max(*start);
        } else if plus < minus {
            *end = 0;
        } else if slope < 0 {
            *end = ((plus - minus) / steepness).saturating_add(1).min(*end);
        }
    }

    /// Makes the interior, and what precedes it, a multiple of `width` long. An iteration is then in
    /// it or not however threads share the loop.
    #[inline(always)]
    pub fn trim_interior(&mut self, width: usize) {
        let unfilled = self.rest.start.wrapping_sub(self.interior.start) % width;
        let start = self.interior.start.saturating_add(unfilled);
        let len = self.interior.end.saturating_sub(start) / width * width;
        let start = if len == 0 { self.rest.end } else { start };
        self.interior = start..start + len;
    }

    /// The interior if it comes next, and otherwise an empty range.
    #[inline(always)]
    pub fn take_interior(&mut self) -> (usize, usize) {
        let start = self.rest.start;
        if start == self.interior.start {
            self.rest.start = self.interior.end;
        }
        (start, self.rest.start)
    }

    /// Deals `start..stop` out as streams, since memory serves several quicker than one. Gives the step
    /// from each vector to the next, and the end of those that a round starts from.
    #[inline(always)]
    pub fn streams(
        &self,
        is_large: bool,
        start: usize,
        stop: usize,
        width: usize,
        streams: usize,
    ) -> (usize, usize) {
        let is_long =
            is_large && stop - start >= streams * SHORTEST_STREAM && stop <= usize::MAX / 2;
        // An odd number of vectors, so that the streams fall in different cache sets.
        let step =
            if is_long { (((stop - start) / width).div_ceil(streams) | 1) * width } else { width };
        (step, start.saturating_add(step).min(stop))
    }

    /// Makes the next iterations outside the interior the active lanes, and gives the first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next_partial<L: Lanes>(&mut self, vector: &mut Vector<'_, L>) -> Option<usize> {
        let first = self.rest.start;
        let stop = if first < self.interior.start { self.interior.start } else { self.rest.end };
        if first >= stop {
            return None;
        }
        let count = (stop - first).min(L::WIDTH);
        self.rest.start += count;
        vector.mask = Mask::first(vector.lanes, count);
        Some(first)
    }
}
