//! Pointers that a C caller passed.
//!
//! These types are made only by receiving them as arguments of an entry point. They rest on one
//! invariant, the *caller's contract*: a pointer is null, or valid during the call for as many
//! elements as NVIDIA documents for that argument.

use crate::error::{Result, require};
use std::ffi::{CStr, c_char};

/// Where the caller wants a result.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn set(self, value: T) -> Result {
        self.set_all(&[value])
    }

    pub fn set_if_wanted(self, value: T) -> Result {
        if self.0.is_null() { Ok(()) } else { self.set(value) }
    }

    pub fn set_all(self, values: &[T]) -> Result {
        require!(!self.0.is_null(), INVALID_VALUE, "a result pointer is null");
        // SAFETY: the caller's contract. Copying bytes asks for no alignment.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// Reads an argument that is both an input and a result.
    pub fn get(self) -> Result<T> {
        In(self.0).get()
    }

    /// For a `void*` whose type another argument decides.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }
}

impl Out<u8> {
    /// Writes as much of a text as fits, and a zero byte.
    pub fn set_text(self, capacity: usize, text: &str) -> Result {
        require!(capacity > 0, INVALID_VALUE, "the buffer is empty");
        self.set_all(&text.bytes().take(capacity - 1).chain([0]).collect::<Vec<_>>())
    }
}

/// A value or an array that the caller lends.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T> {
        require!(!self.is_null(), INVALID_VALUE, "an argument is null");
        // SAFETY: the caller's contract.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn first(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }

    /// For a `void*` whose type another argument decides.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

/// Text that ends in a zero byte.
pub type Text = In<c_char>;

impl Text {
    pub fn text(&self) -> Result<&CStr> {
        require!(!self.is_null(), INVALID_VALUE, "a string is null");
        // SAFETY: the caller's contract.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}
