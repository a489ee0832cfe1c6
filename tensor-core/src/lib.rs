//! A kernel language for Rust.

mod convert;
mod cpu;
mod device;
mod element;
mod error;
mod fault;
mod geometry;
mod gpu;
mod ops;
mod print;
mod program;
mod tensor;
mod view;

#[cfg(feature = "safetensors")]
pub use convert::SafeTensors;
pub use device::Device;
pub use element::{Element, ElementType, Float, Number};
pub use error::{Error, ErrorKind};
pub use geometry::{MAX_RANK, NewAxis, Order, Selection};
pub use half::{bf16, f16};
pub use tensor::{DynTensor, Spec, Tensor};
pub use view::{
    Const, Dyn, Extent, HasAxis, Iter, IterMut, Location, OneAbove, Rank, Region, Shape, Slice,
    SliceMut,
};

/// Everything that a kernel and its caller need.
pub mod prelude {
    pub use crate::element::OrderedFloat as _;
    pub use crate::{
        Device, DynTensor, Element, Error, Float, Number, Slice, SliceMut, Tensor, bf16, f16, s,
        shape,
    };
}

/// What generated code and this workspace's tests call. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use crate::cpu::lanes;
    pub use crate::ops::{Coordinate, highest, lowest, op};

    /// Gives a kernel's body every number method, whatever its module imports.
    pub mod traits {
        pub use crate::element::{Float as _, Number as _, OrderedByReference as _};
    }
}
