//! A kernel language for Rust.

mod cpu;
mod element;
mod error;
mod fault;
mod gpu;
mod ops;
mod program;

pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind};
pub use half::{bf16, f16};

/// Everything that a kernel and its caller need.
pub mod prelude {
    pub use crate::{Element, Error, bf16, f16};
}

/// What generated code and this workspace's tests call. It changes without notice.
#[doc(hidden)]
pub mod __private {}
