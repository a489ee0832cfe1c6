//! A kernel language for Rust. Put [`#[kernel]`](kernel) on an ordinary function over [`Slice`] views,
//! and it runs with SIMD and threads on the CPU, or on a GPU, wherever its arguments live.
//!
//! ```
//! use tensor_core::prelude::*;
//!
//! #[kernel]
//! fn row_sums(#[shape(rows, cols)] x: Slice<f32, 2>, #[shape(rows)] mut out: SliceMut<f32, 1>) {
//!     for i in par(rows) {
//!         out[[i]] = par(cols).map(|j| x[[i, j]]).sum();
//!     }
//! }
//!
//! let device = Device::best();
//! let x = Tensor::from_vec(vec![1.0, 2.0, 3.0, 4.0], [2, 2])?.to(&device)?;
//! let mut sums = Tensor::zeros([2], &device)?;
//! row_sums(&x, &mut sums)?;
//! assert_eq!(sums.to_vec()?, [3.0, 7.0]);
//! # Ok::<(), Error>(())
//! ```
//!
//! | Start at | For |
//! | --- | --- |
//! | [`par()`], [`Computed`], [`Tile`] | loops, reductions and blocks inside a kernel |
//! | [`Tensor`], [`Slice`], [`SliceMut`], [`DynTensor`] | storage and views |
//! | [`Device`], [`reference()`] | where a kernel runs, and running it in order to debug it |
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `wgpu`, `cuda` (both default), `vulkan`, `hip` | GPU back ends; with none, kernels run on the CPU |
//! | `num-complex` | `num_complex::Complex` in kernels and views |
//! | `ndarray`, `dlpack`, `safetensors`, `npy` | conversions |
//! | `unstable-cube` | with `wgpu` or `hip`, passes views to hand-written CubeCL kernels; unlike the rest, it changes when CubeCL does |
//!
//! The manual is in the repository's `docs` folder.

#![warn(missing_docs)]

// Generated code names this crate by its absolute path.
extern crate self as tensor_core;

mod allocation;
mod convert;
#[allow(missing_docs, reason = "only generated code uses it")]
mod cpu;
mod derivative;
mod device;
#[allow(missing_docs, reason = "only generated code uses it")]
mod dispatch;
mod element;
mod error;
#[allow(missing_docs, reason = "only generated code uses it")]
mod fault;
mod geometry;
mod gpu;
#[cfg(feature = "_gpu")]
mod gpu_compiler;
#[cfg(feature = "_gpu")]
mod gpu_driver;
mod interop;
mod launch;
pub mod layout;
#[allow(missing_docs, reason = "only generated code uses it")]
mod ops;
#[allow(missing_docs, reason = "only generated code and tests use it")]
mod optimisations;
mod par;
#[cfg_attr(not(feature = "_gpu"), expect(dead_code, reason = "only a back end reads a program"))]
#[allow(missing_docs, reason = "only generated code uses it")]
mod program;
#[allow(missing_docs, reason = "only generated code uses it")]
mod record;
mod scoped;
#[allow(missing_docs, reason = "only generated code uses it")]
mod standard;
mod switch;
mod tensor;
mod tile;
mod view;

#[cfg(feature = "npz")]
pub use convert::Npz;
#[cfg(feature = "safetensors")]
pub use convert::SafeTensors;
#[cfg(feature = "gguf")]
pub use convert::{Gguf, GgufBlocks, GgufValue};
pub use derivative::{GradientCheck, detach};
pub use device::{Backend, Device};
pub use element::{Element, ElementType, F8E4M3, F8E5M2, Float, Integer, Number, Stored, Value};
pub use error::{Error, ErrorKind};
pub use geometry::{HasAxis, MAX_RANK, NewAxis, OneAbove, Order, Rank, Selection};
pub use half::{bf16, f16};
#[cfg(all(feature = "unstable-cube", any(feature = "wgpu", feature = "hip")))]
pub use interop::cube;
pub use launch::{Input, Output};
// For generated code alone, like `__private`, but rustc's messages show its path.
#[doc(hidden)]
pub use layout::input::LayoutInput;
pub use layout::{Injective, Layout};
pub use ops::Coordinate;
pub use par::{Computed, Domain, Filtered, Par, Point, Points, Prefixes, par, par_unchecked};
pub use scoped::reference;
pub use tensor::{DynTensor, Tensor};
pub use tensor_macros::{Value, kernel};
pub use tile::Tile;
pub use view::{
    Const, Dyn, Extent, Iter, IterMut, Location, Region, Shape, Slice, SliceMut, Spec, View,
};
#[cfg(feature = "wgpu")]
pub use {gpu::WgpuBuffer, wgpu};

/// Everything that a kernel and its caller need.
pub mod prelude {
    pub use crate::element::OrderedFloat as _;
    pub use crate::{
        Device, DynTensor, Element, Error, Float, Number, Slice, SliceMut, Tensor, Tile, Value,
        View, bf16, detach, f16, kernel, par, par_unchecked, reference, s, shape,
    };
}

/// The bounds that refuse a kernel's mistakes. They are apart from `__private` because rustc's
/// messages show their paths. They change without notice.
#[doc(hidden)]
pub mod rules {
    pub use crate::dispatch::{
        Applied, Assigning, Changes, Checked, Comparing, Compiled, Derivative, Differentiable,
        Method, Missing, OnlyReads, Unmarked, Variant, check_differentiable, derivatives_of,
    };
    pub use crate::launch::{
        Array, AxisOf, Helper, NotAHelper, Operand, SameDim, SameShape, Total, array, binary,
        built_in, check_helper, check_value, operand, tile, total, unary, updated, value,
    };
}

/// What generated code and this workspace's tests call. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use std::marker::PhantomData;
    pub use std::option::Option::{self, None, Some};

    pub type Usize = usize;
    pub type Bits = u32;
    /// The most vectors that are in flight together.
    pub type Group<L> = Twice<Twice<L>>;

    pub use crate::__with_lanes as with_lanes;
    pub use crate::cpu::lanes::{self, Lanes, Leaves, Mask, Twice, Wide, Widen, same_lanes};
    pub use crate::cpu::{
        Context, Grain, HostView, Operand, STRIP, Strips, Team, TeamJob, Updater, Vector, Write,
        if_same_type, with_room_for, with_team,
    };
    pub use crate::derivative::{Call, Sample, Sums, compare_derivatives, device_of};
    pub use crate::dispatch::*;
    pub use crate::element::same::same;
    pub use crate::element::widening::{Either, If, OrNot, Widens};
    pub use crate::element::{Field, NotArray, Ordered, Packing, Scalar, Structure, zeroed};
    pub use crate::fault::{Problem, Site};
    pub use crate::gpu::{Candidate, with_candidate};
    pub use crate::launch::{
        Explanation, FieldOf, Form, Gated, Launch, MAX_EXTENT, StaticShape, TileType, accessors,
        any, bind_optional,
    };
    pub use crate::layout::forms::{is_stored, locate, locate_injectively, shape_of};
    pub use crate::ops::{Coordinate, op};
    pub use crate::optimisations::{Hardware, Optimisation};
    pub use crate::program::BuiltIn;
    pub use crate::record::{Recorder, Symbol};
    pub use crate::rules;
    pub use crate::{Dyn, Element, ElementType, Value};
    pub use tensor_macros::{describe, impl_marked, impl_marked_with_grad, impl_unmarked};

    /// The methods of `std`'s types that are helpers.
    pub mod methods {
        pub use crate::Layout as _;
        pub use crate::dispatch::{Checked as _, TypeOf as _};
        pub use crate::standard::*;
    }

    /// Gives a kernel's body every number method, whatever its module imports.
    pub mod traits {
        pub use crate::element::{Float as _, Number as _, OrderedByReference as _};
        pub use crate::{Layout as _, View as _};
    }
}
