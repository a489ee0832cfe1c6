//! The one error type of the crate.

use std::fmt;
use std::sync::Arc;

/// Why a call failed. `Display` gives one line that names the arguments and values at fault.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Arc<(ErrorKind, String)>);

/// The broad cause of an [`Error`], for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Extents that disagree, a bad axis or range, or strides that do not fit their memory.
    Shape,
    /// Arguments on different devices, or a device that failed.
    Device,
    /// An element type or an operation that the device cannot run.
    Unsupported,
    /// A request past what the device or the address space can hold.
    Limit,
    /// A kernel used an index outside its view or array.
    OutOfBounds,
    /// A kernel overflowed a `usize` or an `isize`, or divided an integer by zero.
    Arithmetic,
    /// An `assert!` in a kernel failed, or a built-in was given a value that it refuses.
    Assertion,
    /// A check at the start of a `par` found that its iterations may conflict, or the reference form
    /// saw those of a `par_unchecked` do so.
    Race,
    /// A tensor whose element type or rank is not the one that was asked for.
    Type,
    /// A write to storage that is shared, or was lent for reading only.
    ReadOnly,
    /// A file that could not be opened, read or written.
    Io,
    /// A file or a foreign tensor that is malformed, cut short, or lacks what was asked for.
    Format,
}

impl Error {
    /// An error of one's own, for a function that checks its arguments before it calls a kernel.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new((kind, message.into())))
    }

    /// The broad cause.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

// `main` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
