#![allow(clippy::all, reason = "these are what it would have them call")]

use std::mem;

use crate::Value;

methods! {
    #[grad] OfOptions[T: Value] for [T: Value] Option<T> as OfOptions<T> {
        fn __is_some(&self) -> bool { matches!(self, Some(_)) }
        fn __is_none(&self) -> bool { matches!(self, None) }
        fn __is_some_and(self, test: impl Fn(T) -> bool) -> bool {
            if let Some(value) = self { test(value) } else { false }
        }
        fn __is_none_or(self, test: impl Fn(T) -> bool) -> bool {
            if let Some(value) = self { test(value) } else { true }
        }
        fn __unwrap(self) -> T {
            let Some(value) = self else { panic!("`unwrap` was given `None`") };
            value
        }
        fn __unwrap_or(self, fallback: T) -> T { if let Some(value) = self { value } else { fallback } }
        fn __unwrap_or_else(self, fallback: impl Fn() -> T) -> T {
            if let Some(value) = self { value } else { fallback() }
        }
        fn __map<U: Value>(self, change: impl Fn(T) -> U) -> Option<U> {
            if let Some(value) = self { Some(change(value)) } else { None }
        }
        fn __map_or<U: Value>(self, fallback: U, change: impl Fn(T) -> U) -> U {
            if let Some(value) = self { change(value) } else { fallback }
        }
        fn __map_or_else<U: Value>(self, fallback: impl Fn() -> U, change: impl Fn(T) -> U) -> U {
            if let Some(value) = self { change(value) } else { fallback() }
        }
        fn __and<U: Value>(self, other: Option<U>) -> Option<U> { if let Some(_) = self { other } else { None } }
        fn __and_then<U: Value>(self, next: impl Fn(T) -> Option<U>) -> Option<U> { next(self?) }
        fn __filter(self, test: impl Fn(T) -> bool) -> Option<T> { if test(self?) { self } else { None } }
        fn __or(self, other: Option<T>) -> Option<T> { if let Some(_) = self { self } else { other } }
        fn __or_else(self, other: impl Fn() -> Option<T>) -> Option<T> {
            if let Some(_) = self { self } else { other() }
        }
        fn __xor(self, other: Option<T>) -> Option<T> {
            match (self, other) {
                (_, None) => self,
                (None, _) => other,
                _ => None,
            }
        }
        fn __zip<U: Value>(self, other: Option<U>) -> Option<(T, U)> { Some((self?, other?)) }
        fn __take(&mut self) -> Option<T> { mem::replace(self, None) }
        fn __replace(&mut self, value: T) -> Option<T> { mem::replace(self, Some(value)) }
    }

    #[grad] OfDefaultOptions[T: Value] for [T: Value + Default] Option<T> as OfDefaultOptions<T> {
        fn __unwrap_or_default(self) -> T { if let Some(value) = self { value } else { T::default() } }
    }

    #[grad] OfNestedOptions[T: Value] for [T: Value] Option<Option<T>> as OfNestedOptions<T> {
        fn __flatten(self) -> Option<T> { self? }
    }

    #[grad] OfBool[] for [] bool as OfBool {
        fn __then_some<T: Value>(self, value: T) -> Option<T> { if self { Some(value) } else { None } }
        fn __then<T: Value>(self, value: impl Fn() -> T) -> Option<T> { if self { Some(value()) } else { None } }
    }
}
