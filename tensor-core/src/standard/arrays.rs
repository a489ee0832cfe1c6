#![allow(clippy::all, reason = "these are what it would have them call")]

use std::array;

use crate::Value;

methods! {
    #[grad] OfArrays[T: Value, const N: usize] for [T: Value, const N: usize] [T; N] as OfArrays<T, N> {
        fn __len(&self) -> usize { N }
        fn __is_empty(&self) -> bool { N == 0 }
        fn __map<U: Value>(self, change: impl Fn(T) -> U) -> [U; N] { array::from_fn(|at| change(self[at])) }
        fn __swap(&mut self, a: usize, b: usize) { (self[a], self[b]) = (self[b], self[a]); }
        fn __get(&self, at: usize) -> Option<T> { if at < N { Some(self[at]) } else { None } }
        fn __first(&self) -> Option<T> { self.iter().copied().next() }
        fn __last(&self) -> Option<T> { self.iter().copied().rev().next() }
        fn __copy_from_slice(&mut self, from: &Self) { *self = *from; }
        fn __fill(&mut self, value: T) { *self = [value; N]; }
        fn __reverse(&mut self) { *self = array::from_fn(|at| self[N - 1 - at]); }
    }

    OfComparedArrays[T: Value] for [T: Value + PartialEq, const N: usize] [T; N] as OfComparedArrays<T> {
        fn __contains(&self, value: &T) -> bool { (0..N).any(|at| self[at] == *value) }
    }
}
