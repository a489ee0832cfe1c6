//! A kernel language for Rust.

// Generated code names this crate by its absolute path.
extern crate self as tensor_core;

mod convert;
mod cpu;
mod device;
mod element;
mod error;
mod fault;
mod geometry;
mod gpu;
mod launch;
pub mod layout;
mod ops;
mod par;
mod print;
#[cfg_attr(not(feature = "_gpu"), expect(dead_code, reason = "only a back end reads a program"))]
mod program;
mod record;
mod switch;
mod tensor;
mod tile;
mod value;
mod view;

#[cfg(feature = "safetensors")]
pub use convert::SafeTensors;
pub use device::Device;
pub use element::{Element, ElementType, Float, Number};
pub use error::{Error, ErrorKind};
pub use geometry::{MAX_RANK, NewAxis, Order, Selection};
#[cfg(feature = "_gpu")]
pub use gpu::cube;
pub use half::{bf16, f16};
pub use launch::{Input, LayoutInput, Output, reference};
pub use layout::{Injective, Layout};
pub use par::{Computed, Domain, Par, Point, Points, par, par_unchecked};
pub use tensor::{DynTensor, Spec, Tensor};
pub use tensor_macros::{Value, kernel};
pub use tile::Tile;
pub use value::Value;
pub use view::{
    Const, Dyn, Extent, HasAxis, Iter, IterMut, Location, OneAbove, Rank, Region, Shape, Slice,
    SliceMut, View,
};

/// Everything that a kernel and its caller need.
pub mod prelude {
    pub use crate::element::OrderedFloat as _;
    pub use crate::{
        Device, DynTensor, Element, Error, Float, Number, Slice, SliceMut, Tensor, Tile, Value,
        View, bf16, f16, kernel, par, par_unchecked, reference, s, shape,
    };
}

/// The bounds that refuse a kernel's mistakes. They are apart from `__private` because rustc's
/// messages show their paths.
#[doc(hidden)]
pub mod rules {
    pub use crate::launch::{
        AxisOf, Helper, NotAHelper, Operand, SameDim, SameShape, check_element, check_helper,
        check_value, operand, updated, value,
    };
}

/// What generated code and this workspace's tests call. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use std::marker::PhantomData;
    pub use std::option::Option::{self, None, Some};

    pub type Usize = usize;

    pub use crate::__with_lanes as with_lanes;
    pub use crate::Dyn;
    pub use crate::cpu::lanes::{self, Lanes, Mask, Twice, Wide, Widen};
    pub use crate::cpu::{Context, HostView, Operand, Vector, Write};
    pub use crate::element::{Ordered, Scalar};
    pub use crate::fault::{Problem, Site};
    pub use crate::launch::{Form, Gated, Launch, StaticShape, accessors, any};
    pub use crate::layout::forms::{Forms, IsStored, Locate, LocateInjectively, ShapeOf};
    pub use crate::ops::{Coordinate, op};
    pub use crate::program::BuiltIn;
    pub use crate::record::{Recorder, Symbol};
    pub use crate::rules;
    pub use crate::value::{Field, Structure};

    /// Gives a kernel's body every number method, whatever its module imports.
    pub mod traits {
        pub use crate::element::{Float as _, Number as _, OrderedByReference as _};
        pub use crate::{Layout as _, View as _};
    }
}
