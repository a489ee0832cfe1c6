//! Tests of a computed tensor's elements, as ordinary Rust.

use super::{Computed, Elements, Par, Point};
use crate::ops::{highest, lowest};
use crate::{Number, Value};

/// The elements of a computed tensor that have passed a [`filter`](Computed::filter). It can only be
/// mapped, filtered again or reduced.
#[derive(Clone, Copy)]
#[must_use = "a computed tensor does nothing until it is read or reduced"]
pub struct Filtered<P, E>(Computed<P, E>);

impl<P: Point> Par<P> {
    /// The points that pass `test`.
    pub fn filter(
        self,
        test: impl Fn(&P) -> bool,
    ) -> Filtered<P, impl Elements<P, Item = Option<P>>> {
        self.map(|point| point).filter(test)
    }

    /// Whether any point passes `test`. Every point may be tested.
    pub fn any(self, test: impl Fn(P) -> bool) -> bool {
        self.map(|point| point).any(test)
    }

    /// Whether every point passes `test`. Every point may be tested.
    pub fn all(self, test: impl Fn(P) -> bool) -> bool {
        self.map(|point| point).all(test)
    }
}

impl<P: Point, V: Value, E: Elements<P, Item = V>> Computed<P, E> {
    /// The elements that pass `test`.
    pub fn filter(
        self,
        test: impl Fn(&V) -> bool,
    ) -> Filtered<P, impl Elements<P, Item = Option<V>>> {
        Filtered(self.map(move |value| Some(value).filter(&test)))
    }

    /// Whether any element passes `test`. Every element may be tested.
    pub fn any(&self, test: impl Fn(V) -> bool) -> bool {
        self.values().any(test)
    }

    /// Whether every element passes `test`. Every element may be tested.
    pub fn all(&self, test: impl Fn(V) -> bool) -> bool {
        self.values().all(test)
    }

    /// The point of the first largest element in row-major order, or of the first NaN.
    ///
    /// # Panics
    /// If there are no elements. In a kernel that is a fault.
    #[track_caller]
    pub fn argmax(&self) -> P
    where
        V: Number,
    {
        first_best(self.points.into_iter().zip(self.values()), V::gt)
    }

    /// As [`argmax`](Self::argmax), for the smallest.
    #[track_caller]
    pub fn argmin(&self) -> P
    where
        V: Number,
    {
        first_best(self.points.into_iter().zip(self.values()), V::lt)
    }
}

#[track_caller]
fn first_best<P, V: Number>(all: impl Iterator<Item = (P, V)>, beats: fn(&V, &V) -> bool) -> P {
    let is_nan = |value: &V| value.partial_cmp(value).is_none();
    let best = all.reduce(|best, next| {
        if beats(&next.1, &best.1) || (is_nan(&next.1) && !is_nan(&best.1)) { next } else { best }
    });
    best.expect("there are no elements to find the best of").0
}

impl<P: Point, V: Value, E: Elements<P, Item = Option<V>>> Filtered<P, E> {
    /// Changes the elements that have passed, and no others.
    pub fn map<W: Value>(
        self,
        change: impl Fn(V) -> W,
    ) -> Filtered<P, impl Elements<P, Item = Option<W>>> {
        Filtered(self.0.map(move |value| value.map(&change)))
    }

    /// Those that pass another test too.
    pub fn filter(
        self,
        test: impl Fn(&V) -> bool,
    ) -> Filtered<P, impl Elements<P, Item = Option<V>>> {
        Filtered(self.0.map(move |value| value.filter(&test)))
    }

    /// How many have passed.
    pub fn count(&self) -> usize {
        self.0.values().flatten().count()
    }

    /// As [`Computed::any`].
    pub fn any(&self, test: impl Fn(V) -> bool) -> bool {
        self.0.values().flatten().any(test)
    }

    /// As [`Computed::all`].
    pub fn all(&self, test: impl Fn(V) -> bool) -> bool {
        self.0.values().flatten().all(test)
    }

    /// As [`Computed::reduce`].
    pub fn reduce(&self, identity: V, op: impl Fn(V, V) -> V) -> V {
        self.or(identity).reduce(identity, op)
    }

    /// As [`Computed::reduce_ordered`].
    pub fn reduce_ordered(&self, identity: V, op: impl Fn(V, V) -> V) -> V {
        self.or(identity).reduce_ordered(identity, op)
    }

    fn or(&self, fallback: V) -> Computed<P, impl Elements<P, Item = V>> {
        self.0.points.map(move |point| self.0.elements.get(point).unwrap_or(fallback))
    }

    fn with_points(&self) -> impl Iterator<Item = (P, V)> {
        self.0.points.into_iter().filter_map(|point| Some((point, self.0.elements.get(point)?)))
    }
}

impl<P: Point, V: Number, E: Elements<P, Item = Option<V>>> Filtered<P, E> {
    /// As [`Computed::sum`].
    pub fn sum<Total: Number>(&self) -> Total
    where
        V: Number<Acc = Total>,
    {
        self.or(V::ZERO).sum()
    }

    /// As [`Computed::max`].
    pub fn max(&self) -> V {
        self.or(lowest()).max()
    }

    /// As [`Computed::min`].
    pub fn min(&self) -> V {
        self.or(highest()).min()
    }

    /// As [`Computed::argmax`].
    #[track_caller]
    pub fn argmax(&self) -> P {
        first_best(self.with_points(), V::gt)
    }

    /// As [`Computed::argmin`].
    #[track_caller]
    pub fn argmin(&self) -> P {
        first_best(self.with_points(), V::lt)
    }
}
