//! What one thread of a kernel carries, and the operations on single values.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use super::lanes::Lanes;
use super::watch::Detector;
use crate::element::{Integer, zeroed};
use crate::fault::{Cause, Fault, Problem, Site};
use crate::ops::{Binary, Ternary, Unary, highest, lowest, op};
use crate::{Element, Error, Number, Value};

/// Even what needs no state is a method. After a mistake in the kernel as written, the context has
/// rustc's error type, and so does everything computed from it, which silences follow-on errors.
pub struct Context {
    fault: Cell<Option<Fault>>,
    pub(super) detector: RefCell<Detector>,
    pub(super) mode: Cell<Mode>,
    /// The stack that the large values of the running functions may take.
    pub(super) stack_bytes: Cell<usize>,
    pub(super) is_large: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Reference,
    /// The caller's thread, outside every parallel loop.
    TopLevel,
    /// In a parallel loop that no other thread shares.
    Alone,
    Shared,
}

/// Defines a method that cannot fault and one that can, for each number of operands.
macro_rules! operations {
    ($($total:ident $fallible:ident: $trait:ident($($operand:ident: $type:ident),*);)*) => {$(
        #[inline(always)]
        pub fn $total<Op: $trait<$($type),*>, $($type: Element),*>(
            &self,
            _: Op,
            $($operand: $type),*
        ) -> Op::Out {
            match Op::scalar($($operand),*) {
                Ok(value) => value,
                Err(_) => zeroed(),
            }
        }

        #[inline(always)]
        pub fn $fallible<Op: $trait<$($type),*>, $($type: Element),*>(
            &self,
            _: Op,
            $($operand: $type,)*
            site: &'static Site,
        ) -> Option<Op::Out> {
            match Op::scalar($($operand),*) {
                Ok(value) => Some(value),
                Err(problem) => {
                    self.fail(problem, site);
                    None
                }
            }
        }
    )*};
}

impl Context {
    #[inline]
    pub(super) fn new(mode: Mode) -> Self {
        Self {
            fault: Cell::new(None),
            detector: RefCell::default(),
            mode: Cell::new(mode),
            stack_bytes: Cell::new(0),
            is_large: Cell::new(false),
        }
    }

    #[inline]
    #[must_use]
    pub fn cpu() -> Self {
        Self::new(Mode::TopLevel)
    }

    #[inline]
    #[must_use]
    pub fn reference() -> Self {
        Self::new(Mode::Reference)
    }

    /// For a part of a loop with enough work for several threads.
    pub(super) fn for_part(mode: Mode, stack_bytes: usize) -> Self {
        Self { stack_bytes: Cell::new(stack_bytes), is_large: Cell::new(true), ..Self::new(mode) }
    }

    /// Whether the data is likely to come from memory rather than from a cache.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.is_large.get()
    }

    #[inline]
    pub fn is_reference(&self) -> bool {
        self.mode.get() == Mode::Reference
    }

    #[inline]
    pub fn finish<T>(&self, kernel: &str, outcome: Option<T>) -> Result<T, Error> {
        outcome.ok_or_else(|| self.take_fault().into_error(kernel))
    }

    /// As `finish`, for a helper that ordinary Rust has called.
    #[inline]
    #[track_caller]
    pub fn finish_or_panic<T>(&self, helper: &str, outcome: Option<T>) -> T {
        match outcome {
            Some(value) => value,
            None => panic!("{}", self.take_fault().into_error(helper)),
        }
    }

    #[cold]
    pub(super) fn take_fault(&self) -> Fault {
        self.fault.take().expect("a kernel stops early only after a fault")
    }

    #[cold]
    #[inline(never)]
    pub(super) fn raise(&self, fault: Fault) {
        self.fault.set(Some(fault));
    }

    #[cold]
    #[inline(never)]
    pub fn fail(&self, problem: Problem, site: &'static Site) {
        self.raise(Fault { site, cause: Cause::Problem(problem) });
    }

    #[cold]
    #[inline(never)]
    pub fn out_of_bounds(&self, index: &[usize], shape: &[usize], site: &'static Site) {
        let cause = Cause::OutOfBounds { index: index.to_vec(), shape: shape.to_vec() };
        self.raise(Fault { site, cause });
    }

    operations! {
        op1 try1: Unary(a: A);
        op2 try2: Binary(a: A, b: B);
        op3 try3: Ternary(a: A, b: B, c: C);
    }

    #[inline(always)]
    pub fn constant<T>(&self, value: T) -> T {
        value
    }

    /// Keeps LLVM from unrolling or vectorising a loop that is short or seldom runs, which would take
    /// longer than building its lanes. Where there are no lanes it is the only loop, and may gain
    /// unless it has a costly function.
    #[inline(always)]
    pub fn leave_as_written<L: Lanes, const IS_COSTLY: bool>(&self) {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if const { L::RUNS_KERNELS || IS_COSTLY } {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
        }
    }

    #[inline(always)]
    pub fn blank<T: Value>(&self) -> T {
        zeroed()
    }

    #[inline(always)]
    pub fn zero<T: Number>(&self) -> T {
        T::ZERO
    }

    #[inline(always)]
    pub fn lowest<T: Number>(&self) -> T {
        lowest()
    }

    #[inline(always)]
    pub fn highest<T: Number>(&self) -> T {
        highest()
    }

    #[inline(always)]
    pub fn successor<T: Integer>(&self, counter: T) -> T {
        self.op2(op::wrapping_add, counter, T::ONE)
    }

    #[inline(always)]
    pub fn range<T: Integer>(&self, start: T, end: T) -> Counter<T> {
        Counter { next: start, end }
    }

    #[inline(always)]
    pub fn contains<const R: usize>(&self, index: [usize; R], extents: [usize; R]) -> bool {
        (0..R).all(|axis| index[axis] < extents[axis])
    }

    #[inline(always)]
    pub fn with_last<const R: usize>(&self, mut array: [usize; R], last: usize) -> [usize; R] {
        if let Some(element) = array.last_mut() {
            *element = last;
        }
        array
    }

    #[inline(always)]
    pub fn type_of<T>(&self, _: &T) -> PhantomData<T> {
        PhantomData
    }

    #[inline(always)]
    pub fn same_type<T>(&self, _: PhantomData<T>, _: PhantomData<T>) {}

    /// The length of the array that `_part` would take from a `W`.
    #[inline(always)]
    pub fn len<W, T, const N: usize>(&self, _: PhantomData<W>, _part: fn(W) -> [T; N]) -> usize {
        N
    }
}

/// A range of any integer type, which `std` cannot loop over generically.
pub struct Counter<T> {
    next: T,
    end: T,
}

impl<T: Integer> Iterator for Counter<T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        (self.next < self.end).then(|| {
            let successor = self.next + T::ONE;
            std::mem::replace(&mut self.next, successor)
        })
    }
}
