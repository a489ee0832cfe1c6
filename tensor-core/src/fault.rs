//! What can go wrong while a kernel runs, and how every device words it.

use crate::{Error, ErrorKind};

/// A place in a kernel's source that can fault.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub file: &'static str,
    pub line: u32,
    /// The view or array that is indexed, or the text of an assertion. Empty for arithmetic.
    pub subject: &'static str,
}

/// Stands in where a site is needed and no line of the source is at fault.
pub static NOWHERE: Site = Site { file: "", line: 0, subject: "" };

/// A fault that carries no values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Problem {
    /// `usize` or `isize` left its range, or a signed `MIN` was divided by -1.
    Overflow,
    DivisionByZero,
    /// A method was given what Rust's own would panic on, such as `clamp` with `min > max`.
    BadArgument,
    /// The site's subject says what did not hold.
    Assertion,
    /// The site's subject says which extent of an argument is wrong.
    Shape,
    /// The site's subject says which condition of the race proof did not hold.
    Race,
    Recursion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Problem(Problem),
    OutOfBounds {
        index: Vec<usize>,
        shape: Vec<usize>,
    },
    /// Seen by the reference form: another iteration used this element at `other`.
    Conflict {
        index: Vec<usize>,
        other: &'static Site,
    },
    /// The host has no room for a tile or for what `collect` stores.
    Allocation {
        bytes: usize,
    },
    /// A function's local values would take too much stack.
    Stack {
        bytes: usize,
        limit: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub site: &'static Site,
    pub cause: Cause,
}

impl Fault {
    #[cold]
    pub fn into_error(self, kernel: &str) -> Error {
        let Site { file, line, subject } = self.site;
        let (kind, what) = match self.cause {
            Cause::OutOfBounds { index, shape } => (
                ErrorKind::OutOfBounds,
                format!("index {index:?} is out of bounds for `{subject}` of shape {shape:?}"),
            ),
            Cause::Conflict { index, other } => (
                ErrorKind::Race,
                format!(
                    "data race on element {index:?} of `{subject}`, which another iteration uses \
                     at line {}",
                    other.line
                ),
            ),
            Cause::Allocation { bytes } => {
                (ErrorKind::Limit, format!("cannot allocate {bytes} bytes of scratch memory"))
            }
            Cause::Stack { bytes, limit } => (
                ErrorKind::Limit,
                format!(
                    "its local arrays may take {bytes} bytes of stack, and the limit is {limit}; \
                     use a tile, `collect` or a view"
                ),
            ),
            Cause::Problem(Problem::Overflow) => (ErrorKind::Arithmetic, "integer overflow".into()),
            Cause::Problem(Problem::DivisionByZero) => {
                (ErrorKind::Arithmetic, "integer division by zero".into())
            }
            Cause::Problem(Problem::BadArgument) => {
                (ErrorKind::Assertion, "a method was given an argument outside its domain".into())
            }
            Cause::Problem(Problem::Recursion) => (
                ErrorKind::Unsupported,
                "this method calls itself, which a GPU cannot; write a loop".into(),
            ),
            Cause::Problem(Problem::Assertion) => (ErrorKind::Assertion, (*subject).into()),
            Cause::Problem(Problem::Shape) => (ErrorKind::Shape, (*subject).into()),
            Cause::Problem(Problem::Race) => (ErrorKind::Race, (*subject).into()),
        };
        Error::new(kind, format!("kernel `{kernel}` at {file}:{line}: {what}"))
    }
}
