//! Reductions and scans along the lanes.

use super::Vector;
use super::lanes::{Lanes, Twice, Wide};
use crate::Value;

/// An associative operation on vectors.
pub trait Combine<T: Value, L: Lanes>:
    Fn(Vector<'_, L>, (Wide<T, L>, Wide<T, L>)) -> Option<Wide<T, L>>
{
}

impl<T: Value, L: Lanes, F> Combine<T, L> for F where
    F: Fn(Vector<'_, L>, (Wide<T, L>, Wide<T, L>)) -> Option<Wide<T, L>>
{
}

/// Keeps a running result for each vector in flight, or each of several reductions, so that none waits for another.
pub struct Fold<'a, T: Value, L: Lanes, F> {
    vector: Vector<'a, L>,
    identity: T,
    totals: [Wide<T, L>; 4],
    combine: F,
}

impl<'a, L: Lanes> Vector<'a, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fold<T: Value, F>(self, identity: T, combine: F) -> Fold<'a, T, L, F>
    where
        F: Fn(Vector<'_, L>, (Wide<T, L>, Wide<T, L>)) -> Option<Wide<T, L>>,
    {
        Fold { vector: self, identity, totals: [self.splat(identity); 4], combine }
    }
}

impl<T: Value, L: Lanes, F: Combine<T, L>> Fold<'_, T, L, F> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add1(&mut self, total: usize, values: Wide<T, L>) -> Option<()> {
        self.totals[total] = (self.combine)(self.vector, (self.totals[total], values))?;
        Some(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn or_identity(&self, active: Vector<'_, L>, values: Wide<T, L>) -> Wide<T, L> {
        T::__select(active.lanes, active.mask, values, active.splat(self.identity))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add_partial(
        &mut self,
        total: usize,
        active: Vector<'_, L>,
        values: Wide<T, L>,
    ) -> Option<()> {
        self.add1(total, self.or_identity(active, values))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add2(&mut self, first: usize, values: Wide<T, Twice<L>>) -> Option<()> {
        let [low, high] = T::__split(self.vector.lanes, values);
        self.add1(first, low)?;
        self.add1(first + 1, high)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add4(&mut self, first: usize, values: Wide<T, Twice<Twice<L>>>) -> Option<()> {
        let [lower, upper] = T::__split(Twice(self.vector.lanes), values);
        self.add2(first, lower)?;
        self.add2(first + 2, upper)
    }

    /// Brings the running results of the vectors in flight into the first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn merge<const IN_FLIGHT: usize>(&mut self) -> Option<()> {
        if const { IN_FLIGHT > 2 } {
            self.add1(0, self.totals[2])?;
            self.add1(1, self.totals[3])?;
        }
        if const { IN_FLIGHT > 1 } {
            self.add1(0, self.totals[1])?;
        }
        Some(())
    }

    /// The inclusive prefix within one vector, by Sklansky's scan. Each run of lanes goes on from the
    /// very value that ends the run before it, so rounding cannot make a rising sum fall.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn prefixes(&self, mut values: Wide<T, L>) -> Option<Wide<T, L>> {
        // Written out, since each distance must be a constant.
        macro_rules! steps {
            ($($by:literal)*) => {$(
                if const { $by < L::WIDTH } {
                    let earlier = T::__hand_up(self.vector.lanes, values, $by, self.identity);
                    values = (self.combine)(self.vector, (earlier, values))?;
                }
            )*};
        }
        const { assert!(L::WIDTH <= 16) };
        steps!(1 2 4 8);
        Some(values)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn total(&self, position: usize) -> Option<T> {
        Some(self.vector.lane(&self.prefixes(self.totals[position])?, L::WIDTH - 1))
    }

    /// Gives the prefix at each lane, and moves `carry` past this vector.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn scan(
        &self,
        carry: &mut T,
        active: Vector<'_, L>,
        values: Wide<T, L>,
    ) -> Option<Wide<T, L>> {
        let own = self.prefixes(self.or_identity(active, values))?;
        let totals = (self.combine)(self.vector, (self.vector.splat(*carry), own))?;
        *carry = self.vector.lane(&totals, L::WIDTH - 1);
        Some(totals)
    }
}
