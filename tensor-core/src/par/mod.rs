//! `par` and computed tensors as ordinary Rust, in which they run in order on one thread.
//!
//! rustc checks a kernel's body against these types. The macro compiles the same calls itself.

mod filtered;

use std::ops::{Index, IndexMut, Range, RangeInclusive};

use crate::ops::{Binary, highest, lowest, op};
use crate::{Number, Value};
pub use filtered::Filtered;

/// Marks a loop whose iterations are independent, or starts a computed tensor.
///
/// It takes `n`, `a..b`, `[m, n]` or `[a..b, c..d]`. In a kernel the iterations run in parallel,
/// and the compiler proves that they do not race. In ordinary Rust they run in row-major order.
///
/// ```
/// use tensor_core::prelude::*;
///
/// assert_eq!(par([2, 3]).map(|[i, j]| i * j).sum(), 3);
/// assert_eq!(par(1..8).step_by(3).into_iter().collect::<Vec<_>>(), [1, 4, 7]);
/// ```
pub fn par<P: Point>(domain: impl Domain<Point = P>) -> Par<P> {
    let (start, end) = domain.__corners();
    let mut step = start;
    step.__axes().fill(1);
    Par { start, end, step }
}

/// [`par`] without the race proof, for a loop that the proof cannot follow. Bounds are still
/// checked, and the [reference form](crate::reference) detects a race as it runs.
///
/// # Safety
///
/// No iteration may write an element that another one reads or writes.
pub unsafe fn par_unchecked<P: Point>(domain: impl Domain<Point = P>) -> Par<P> {
    par(domain)
}

/// What [`par`] takes. Sealed.
#[diagnostic::on_unimplemented(
    message = "`par` cannot run over `{Self}`",
    label = "expected a `usize`, a range of them, or an array of either",
    note = "convert another integer with `as usize`"
)]
pub trait Domain: Sealed {
    /// What each iteration gets: a `usize`, or an array of them.
    type Point: Point;

    #[doc(hidden)]
    fn __corners(self) -> (Self::Point, Self::Point);
}

/// A `usize`, or an array of them. Sealed.
pub trait Point: Sealed + Value + std::fmt::Debug {
    /// An array with one extent for each axis.
    type Shape;

    #[doc(hidden)]
    fn __axes(&mut self) -> &mut [usize];
    #[doc(hidden)]
    fn __into_shape(self) -> Self::Shape;
}

pub trait Sealed {}

impl Point for usize {
    type Shape = [usize; 1];

    fn __axes(&mut self) -> &mut [usize] {
        std::slice::from_mut(self)
    }

    fn __into_shape(self) -> [usize; 1] {
        [self]
    }
}

impl<const R: usize> Point for [usize; R] {
    type Shape = Self;

    fn __axes(&mut self) -> &mut [usize] {
        self
    }

    fn __into_shape(self) -> Self {
        self
    }
}

macro_rules! domains {
    ($($type:ty: |$axis:ident| $bounds:expr;)*) => {$(
        impl Sealed for $type {}

        #[diagnostic::do_not_recommend]
        impl Domain for $type {
            type Point = usize;

            fn __corners(self) -> (usize, usize) {
                let $axis = self;
                $bounds
            }
        }

        impl<const R: usize> Sealed for [$type; R] {}

        #[diagnostic::do_not_recommend]
        impl<const R: usize> Domain for [$type; R] {
            type Point = [usize; R];

            fn __corners(self) -> ([usize; R], [usize; R]) {
                let axes = self.map(Domain::__corners);
                (axes.map(|(start, _)| start), axes.map(|(_, end)| end))
            }
        }
    )*};
}

domains! {
    usize: |count| (0, count);
    Range<usize>: |range| (range.start, range.end);
    RangeInclusive<usize>: |range| (*range.start(), range.end().strict_add(1));
}

/// The points of a [`par`].
#[derive(Clone, Copy, Debug)]
#[must_use = "loop over it with `for`, or `map` it"]
pub struct Par<P> {
    start: P,
    end: P,
    step: P,
}

impl<P: Point> Par<P> {
    /// Keeps every `step`th point along each axis, starting with the first.
    ///
    /// # Panics
    /// If a step is zero. In a kernel that is a fault.
    pub fn step_by(self, mut step: P) -> Self {
        assert!(!step.__axes().contains(&0), "`step_by` was given zero");
        Self { step, ..self }
    }

    /// A computed tensor, whose element at each point is `element(point)`.
    pub fn map<V: Value, F: Fn(P) -> V>(self, element: F) -> Computed<P, F> {
        Computed { points: self, elements: element }
    }

    /// The start, the step and the number of points of one axis.
    fn axis(mut self, axis: usize) -> (usize, usize, usize) {
        let (start, end, step) =
            (self.start.__axes()[axis], self.end.__axes()[axis], self.step.__axes()[axis]);
        (start, step, end.saturating_sub(start).div_ceil(step))
    }

    fn counts(self) -> P {
        let mut counts = self.start;
        for (axis, count) in counts.__axes().iter_mut().enumerate() {
            *count = self.axis(axis).2;
        }
        counts
    }

    /// Where `point` comes in row-major order.
    #[track_caller]
    fn position(self, mut point: P) -> usize {
        let position = point.__axes().iter().enumerate().try_fold(0usize, |rows, (axis, at)| {
            let (start, step, count) = self.axis(axis);
            let distance =
                at.checked_sub(start).filter(|it| it % step == 0 && it / step < count)?;
            Some(rows.wrapping_mul(count).wrapping_add(distance / step))
        });
        position.unwrap_or_else(|| panic!("{point:?} is not a point of this computed tensor"))
    }
}

impl<P: Point> IntoIterator for Par<P> {
    type Item = P;
    type IntoIter = Points<P>;

    fn into_iter(self) -> Points<P> {
        Points { of: self, next: (!self.counts().__axes().contains(&0)).then_some(self.start) }
    }
}

/// The points of a [`par`], in row-major order.
#[derive(Clone, Debug)]
pub struct Points<P> {
    of: Par<P>,
    next: Option<P>,
}

impl<P: Point> Iterator for Points<P> {
    type Item = P;

    fn next(&mut self) -> Option<P> {
        let point = self.next.take()?;
        let mut next = point;
        for axis in (0..next.__axes().len()).rev() {
            let at = &mut next.__axes()[axis];
            *at = at.saturating_add(self.of.step.__axes()[axis]);
            if *at < self.of.end.__axes()[axis] {
                self.next = Some(next);
                break;
            }
            *at = self.of.start.__axes()[axis];
        }
        Some(point)
    }
}

/// A tensor whose elements are computed from their points: `par(..).map(..)`.
///
/// It is pure, so in a kernel the compiler may cache, recompute or skip elements.
#[derive(Clone, Copy)]
#[must_use = "a computed tensor does nothing until it is read or reduced"]
pub struct Computed<P, E> {
    points: Par<P>,
    elements: E,
}

/// A closure, a change to other elements, or what `collect` has stored.
pub trait Elements<P> {
    type Item: Value;
    fn get(&self, point: P) -> Self::Item;
}

impl<P, V: Value, F: Fn(P) -> V> Elements<P> for F {
    type Item = V;

    fn get(&self, point: P) -> V {
        self(point)
    }
}

#[derive(Clone, Copy)]
pub struct Mapped<E, F>(E, F);

impl<P, E: Elements<P>, W: Value, F: Fn(E::Item) -> W> Elements<P> for Mapped<E, F> {
    type Item = W;

    fn get(&self, point: P) -> W {
        self.1(self.0.get(point))
    }
}

#[derive(Clone)]
pub struct Collected<P, V>(Par<P>, Vec<V>);

impl<P: Point, V: Value> Elements<P> for Collected<P, V> {
    type Item = V;

    fn get(&self, point: P) -> V {
        self.1[self.0.position(point)]
    }
}

macro_rules! indexed {
    ($([$($generics:tt)*] $point:ty: $index:ty, |$at:pat_param| $own:expr;)*) => {$(
        impl<V: Value, $($generics)*> Index<$index> for Computed<$point, Collected<$point, V>> {
            type Output = V;

            #[track_caller]
            fn index(&self, $at: $index) -> &V {
                &self.elements.1[self.points.position($own)]
            }
        }

        impl<V: Value, $($generics)*> IndexMut<$index> for Computed<$point, Collected<$point, V>> {
            #[track_caller]
            fn index_mut(&mut self, $at: $index) -> &mut V {
                &mut self.elements.1[self.points.position($own)]
            }
        }
    )*};
}

indexed! {
    [] usize: [usize; 1], |[at]| at;
    [const R: usize] [usize; R]: [usize; R], |at| at;
}

impl<P: Point, V: Value, E: Elements<P, Item = V>> Computed<P, E> {
    /// The number of points along each axis.
    pub fn shape(&self) -> P::Shape {
        self.points.counts().__into_shape()
    }

    /// The element at `point`.
    ///
    /// # Panics
    /// If the `par` has no such point. In a kernel that is a fault.
    #[track_caller]
    pub fn read(&self, point: P) -> V {
        self.points.position(point);
        self.elements.get(point)
    }

    /// Another computed tensor over the same points.
    pub fn map<W: Value, F: Fn(V) -> W>(self, change: F) -> Computed<P, Mapped<E, F>> {
        Computed { points: self.points, elements: Mapped(self.elements, change) }
    }

    /// Computes each element once and stores it. In a kernel its size must follow from shapes and
    /// scalar parameters. It can be indexed with `[[..]]`, and written if it is `mut`.
    pub fn collect(&self) -> Computed<P, Collected<P, V>> {
        Computed { points: self.points, elements: Collected(self.points, self.values().collect()) }
    }

    /// Combines all the elements in any order, so `op` must be associative and commutative.
    pub fn reduce(&self, identity: V, op: impl Fn(V, V) -> V) -> V {
        self.reduce_ordered(identity, op)
    }

    /// Combines all the elements in row-major order, in any grouping, so `op` must be associative.
    pub fn reduce_ordered(&self, identity: V, op: impl Fn(V, V) -> V) -> V {
        self.values().fold(identity, op)
    }

    /// Each point with the combination of the elements up to and including its own. `op` must be
    /// associative. In a kernel, a `for` over it is a `par`.
    ///
    /// It borrows nothing, so the loop may write each result over its element.
    pub fn scan(&self, identity: V, op: impl Fn(V, V) -> V) -> Prefixes<P, V> {
        let prefixes = self.points.into_iter().scan(identity, |total, point| {
            *total = op(*total, self.elements.get(point));
            Some((point, *total))
        });
        Prefixes(prefixes.collect::<Vec<_>>().into_iter())
    }

    /// The sum, in a type of at least 32 bits. It is accumulated in blocks, which keeps the
    /// rounding error small.
    ///
    /// # Panics
    /// If a sum of `usize` or `isize` overflows. In a kernel that is a fault.
    pub fn sum<Total: Number>(&self) -> Total
    where
        V: Number<Acc = Total>,
    {
        const BLOCK: usize = 1024;
        let mut values = self.values().map(Number::widen).peekable();
        let blocks = std::iter::from_fn(|| {
            values.peek()?;
            Some(values.by_ref().take(BLOCK).fold(Total::ZERO, apply::<op::add, _>))
        });
        blocks.fold(Total::ZERO, apply::<op::add, _>)
    }

    /// The largest element, or NaN if any is. With none, it is the lowest value or minus infinity.
    pub fn max(&self) -> V
    where
        V: Number,
    {
        self.reduce(lowest(), apply::<op::nan_max, V>)
    }

    /// The smallest element, or NaN if any is. With none, it is the highest value or infinity.
    pub fn min(&self) -> V
    where
        V: Number,
    {
        self.reduce(highest(), apply::<op::nan_min, V>)
    }

    fn values(&self) -> impl Iterator<Item = V> {
        self.points.into_iter().map(|point| self.elements.get(point))
    }
}

fn apply<Op: Binary<T, T, Out = T>, T: Number>(a: T, b: T) -> T {
    Op::scalar(a, b).expect("integer overflow")
}

/// The points and prefixes of [`Computed::scan`].
#[derive(Clone, Debug)]
pub struct Prefixes<P, V>(std::vec::IntoIter<(P, V)>);

impl<P, V> Iterator for Prefixes<P, V> {
    type Item = (P, V);

    fn next(&mut self) -> Option<(P, V)> {
        self.0.next()
    }
}
