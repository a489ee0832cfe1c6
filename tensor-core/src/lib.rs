//! A kernel language for Rust.

mod cpu;
mod device;
mod element;
mod error;
mod fault;
mod geometry;
mod gpu;
mod ops;
mod program;
mod tensor;
mod view;

pub use device::Device;
pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind};
pub use geometry::{MAX_RANK, Order};
pub use half::{bf16, f16};
pub use tensor::Tensor;
pub use view::{Const, Dyn, Extent, HasAxis, Location, OneAbove, Rank, Shape, Slice, SliceMut};

/// Everything that a kernel and its caller need.
pub mod prelude {
    pub use crate::{Element, Error, bf16, f16};

    pub use crate::{Device, Slice, SliceMut, Tensor, shape};
}

/// What generated code and this workspace's tests call. It changes without notice.
#[doc(hidden)]
pub mod __private {}
