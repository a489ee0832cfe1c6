//! Makes kernels into NumPy functions and PyTorch operators. Put [`#[module]`](module) on a module
//! of a `cdylib`, and build that with maturin.
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `cuda` (default) | arrays on NVIDIA's GPUs |
//!
//! The manual is `docs/python.md` in the repository.

#![warn(missing_docs)]

mod arguments;
mod array;
mod call;
mod choice;
mod description;
mod dtype;
mod errors;
mod formula;
mod native;
mod openmp;
mod outputs;
mod overlap;
mod place;
mod source;
mod values;

pub use tensor_python_macros::module;

/// What generated code calls. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use crate::arguments::Arguments;
    pub use crate::description::{Function, Instance, Kernel, Parameter, Role, Type};
    pub use crate::formula::{Formula, Op};
    pub use crate::native::install;
    pub use crate::values::{Plain, Returned};
    pub use pyo3;
    pub use tensor_core::__private::describe;
    pub use tensor_core::Element;
    pub use tensor_python_macros::bind;
}
