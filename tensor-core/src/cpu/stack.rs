//! Gives a function with large local values a stack that holds them.
//!
//! The macro sees no types, so generated code makes a [`Room`] for each value that may be large, and
//! rustc infers its type from the place where the value is held. Sizes are then known before the
//! frame exists. A function whose rooms are small is called as if nothing stood in between.

use std::marker::PhantomData;

use super::lanes::{Lanes, Wide};
use super::{Context, Vector};
use crate::Value;
use crate::fault::{Cause, Fault, Site};

/// Any thread is taken to have this many bytes for one function's values.
const SMALL: usize = 128 << 10;
/// For the values that are not measured, and for the run time's own frames.
const MARGIN: usize = 512 << 10;
/// A new stack has this much to spare, so that the helpers below need none of their own.
const SPARE: usize = 64 << 20;
/// More is refused. Pages that are never touched take only addresses.
const MOST: usize = 1 << 30;

/// Stands for one value of type `T` on the stack.
pub type Room<T> = PhantomData<fn() -> T>;

/// Rooms, as a tree of pairs. Each leaf says whether its code is compiled.
pub trait Rooms: Copy {
    /// If all of it is.
    const AT_MOST: Sizes;

    fn sizes(self) -> Sizes;
}

#[derive(Clone, Copy)]
pub struct Sizes {
    total: usize,
    largest: usize,
}

impl Sizes {
    const fn of(bytes: usize) -> Self {
        Self { total: bytes, largest: bytes }
    }

    const fn and(self, other: Self) -> Self {
        let largest = if self.largest > other.largest { self.largest } else { other.largest };
        Self { total: self.total.saturating_add(other.total), largest }
    }

    /// Without optimisation a value has a temporary or two beside it, and each call that it passes
    /// through in the run time copies it again.
    const fn bytes(self) -> usize {
        self.total.saturating_mul(3).saturating_add(self.largest.saturating_mul(16))
    }
}

impl<T> Rooms for (bool, Room<T>) {
    const AT_MOST: Sizes = Sizes::of(size_of::<T>());

    fn sizes(self) -> Sizes {
        if self.0 { Self::AT_MOST } else { Sizes::of(0) }
    }
}

impl<A: Rooms, B: Rooms> Rooms for (A, B) {
    const AT_MOST: Sizes = A::AT_MOST.and(B::AT_MOST);

    fn sizes(self) -> Sizes {
        self.0.sizes().and(self.1.sizes())
    }
}

impl Context {
    #[inline(always)]
    pub fn holds<T>(&self, _: Room<T>, _: &T) {}

    /// Runs `body`, whose values these `rooms` stand for.
    #[inline(always)]
    pub fn with_rooms<W: Rooms, R>(
        &self,
        rooms: W,
        site: &'static Site,
        body: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        if const { W::AT_MOST.bytes() <= SMALL } {
            body()
        } else {
            self.with_bytes(rooms.sizes().bytes(), site, body)
        }
    }

    /// As `with_rooms`, for code that needs the instruction set switched on again after a call.
    #[inline(always)]
    pub fn with_rooms_in<L: Lanes, W: Rooms, R>(
        &self,
        l: L,
        rooms: W,
        site: &'static Site,
        body: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        if const { W::AT_MOST.bytes() <= SMALL } {
            body()
        } else {
            self.with_bytes(rooms.sizes().bytes(), site, || l.enter(body))
        }
    }

    /// The callers' needs count too, since `body` may call their closures, on any thread.
    fn with_bytes<R>(
        &self,
        own: usize,
        site: &'static Site,
        body: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let callers = self.stack_bytes.get();
        let bytes = own.saturating_add(callers);
        if bytes > MOST {
            self.raise(Fault { site, cause: Cause::Stack { bytes, limit: MOST } });
            return None;
        }
        self.stack_bytes.set(bytes);
        let value = with_stack(bytes, body);
        self.stack_bytes.set(callers);
        *value
    }
}

impl<L: Lanes> Vector<'_, L> {
    /// As `splat`, for a value that may be large.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat_in<T: Value>(self, _: Room<Wide<T, L>>, value: T) -> Wide<T, L> {
        self.splat(value)
    }
}

/// Runs a launcher, which makes several copies of its `Values`: its parameters and its result.
#[inline(always)]
pub fn with_room_for<Values, R>(launch: impl FnOnce() -> R) -> R {
    if const { Sizes::of(size_of::<Values>()).bytes() <= SMALL } {
        launch()
    } else {
        *with_stack(2 * Sizes::of(size_of::<Values>()).bytes(), launch)
    }
}

/// Runs `body` with at least `bytes` of stack. The box keeps its value out of the frames on the way back.
pub(crate) fn with_stack<R>(bytes: usize, body: impl FnOnce() -> R) -> Box<R> {
    /// Inlined, its frame would be taken from the old stack.
    #[inline(never)]
    fn apart<R>(body: impl FnOnce() -> R) -> Box<R> {
        Box::new(body())
    }

    stacker::maybe_grow(bytes + MARGIN, bytes + SPARE, || apart(body))
}
