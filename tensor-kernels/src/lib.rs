//! Common tensor operations, written in `tensor-core`'s public kernel language.
//!
//! Each takes views with any strides, runs where they live, and writes into an output that the
//! caller owns, which comes last. Results are as PyTorch gives them. An operation on floats has
//! its gradient in the module of its name, as in [`softmax::backward`], or says how to get it.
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
mod axes;
mod bitwise;
mod blocks;
mod channels;
mod convolution;
mod copies;
mod elementwise;
mod gradient;
mod heads;
mod indexing;
mod keys;
mod lines;
mod loss;
mod masks;
mod maths;
mod normalise;
mod pooling;
mod products;
mod quantised;
mod random;
mod reduce;
mod reshaping;
mod resizing;
mod rotary;
mod sorting;
mod vectors;

pub use activation::{Activation, gelu, gelu_tanh, relu, sigmoid, silu};
pub use axes::Axes;
pub use bitwise::{
    Bits, Shifts, bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift,
    bitwise_xor,
};
pub use channels::{batch_norm, batch_norm_training, group_norm};
pub use convolution::{
    Conv, Conv1d, Conv2d, Conv3d, ConvWithBias, conv_transpose1d, conv_transpose2d,
    conv_transpose3d, conv1d, conv2d, conv3d,
};
pub use copies::{cast, copy, transpose};
pub use elementwise::{
    abs, add, axpy, clamp, div, eq, fmod, ge, gt, isinf, isnan, le, lt, maximum, minimum, mul, ne,
    neg, remainder, select, sign, sub,
};
pub use heads::attention;
pub use indexing::{gather, histogram, scatter, scatter_add};
pub use loss::{CrossEntropy, Reduction, cross_entropy};
pub use masks::{Attention, Mask};
pub use maths::*;
pub use normalise::{layer_norm, log_softmax, rms_norm, softmax};
pub use pooling::{Pool2d, avg_pool2d, max_pool2d};
pub use products::{gemm, linear, matmul};
pub use quantised::{Block, Q4Block, Q8Block, Quantised, quantise};
pub use random::{Philox, philox};
pub use reduce::{argmax, argmin, cumsum, logsumexp, max, mean, min, product, sum, variance};
pub use resizing::{Interpolation, resize};
pub use rotary::rotary_embedding;
pub use sorting::{First, sort, topk};
pub use vectors::{dot, gemv};
