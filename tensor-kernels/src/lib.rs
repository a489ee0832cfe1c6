//! Common tensor operations, written in `tensor-core`'s public kernel language.
//!
//! Each takes views with any strides, runs where they live, and writes into an output that the
//! caller owns, which comes last. Results are as PyTorch gives them. Each operation on floats has
//! a gradient in the module of its name, as in [`softmax::backward`].
//!
//! ```
//! use tensor_core::prelude::*;
//!
//! let device = Device::best();
//! let x = Tensor::from_vec(vec![1.0f32, 2.0, 3.0, 4.0], [2, 2])?.to(&device)?;
//! let (mut square, mut sums) = (Tensor::zeros([2, 2], &device)?, Tensor::<f32, 2>::zeros([2, 1], &device)?);
//! tensor_kernels::matmul(&x, &x, &mut square)?;
//! tensor_kernels::sum(&square, 1, &mut sums)?;
//! assert_eq!(sums.to_vec()?, [17.0, 37.0]);
//! # Ok::<(), Error>(())
//! ```

#![warn(missing_docs)]

mod activation;
mod arguments;
mod blocks;
mod convolution;
mod copies;
mod elementwise;
mod gradient;
mod heads;
mod indexing;
mod lines;
mod normalise;
mod pooling;
mod products;
mod random;
mod reduce;
mod vectors;

pub use activation::{Activation, gelu, gelu_tanh, relu, sigmoid, silu};
pub use convolution::{Conv2d, conv2d};
pub use copies::{cast, copy, transpose};
pub use elementwise::{
    abs, add, axpy, div, eq, ge, gt, le, lt, maximum, minimum, mul, ne, neg, select, sub,
};
pub use heads::{Mask, attention, rotary_embedding};
pub use indexing::{gather, histogram, scatter_add};
pub use normalise::{layer_norm, log_softmax, rms_norm, softmax};
pub use pooling::{Pool2d, avg_pool2d, max_pool2d};
pub use products::{gemm, linear, matmul};
pub use random::{Philox, philox};
pub use reduce::{argmax, cumsum, max, mean, min, sum, variance};
pub use vectors::{dot, gemv};
