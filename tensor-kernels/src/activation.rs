//! The activation functions, on their own and as an epilogue.

use tensor_core::prelude::*;

use crate::elementwise::{unary, unary_gradients};

/// What [`linear`](crate::linear()) applies to each result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// The result as it is.
    Identity,
    /// As [`relu()`].
    Relu,
    /// As [`gelu()`].
    Gelu,
    /// As [`gelu_tanh()`].
    GeluTanh,
    /// As [`silu()`].
    Silu,
    /// As [`sigmoid()`].
    Sigmoid,
}

/// `activation` is an [`Activation`] as a number, since a kernel has no enums.
#[kernel(inline, grad)]
pub fn activate<T: Float>(activation: u32, v: T) -> T {
    const RELU: u32 = Activation::Relu as u32;
    const GELU: u32 = Activation::Gelu as u32;
    const GELU_TANH: u32 = Activation::GeluTanh as u32;
    const SILU: u32 = Activation::Silu as u32;
    const SIGMOID: u32 = Activation::Sigmoid as u32;
    match activation {
        RELU => relu_of(v),
        GELU => gelu_of(v),
        GELU_TANH => gelu_tanh_of(v),
        SILU => v * sigmoid_of(v),
        SIGMOID => sigmoid_of(v),
        _ => v,
    }
}

#[kernel(inline, grad)]
fn relu_of<T: Number>(v: T) -> T {
    if v <= T::ZERO { T::ZERO } else { v }
}

#[kernel(inline, grad)]
fn sigmoid_of<T: Float>(v: T) -> T {
    (T::ONE + (-v).exp()).recip()
}

#[kernel(inline, grad)]
fn gelu_of<T: Float>(v: T) -> T {
    T::of(0.5) * v * (v * T::of(-std::f64::consts::FRAC_1_SQRT_2)).erfc()
}

/// `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which is cheaper and does not cancel.
#[kernel(inline, fma, grad)]
fn gelu_tanh_of<T: Float>(v: T) -> T {
    v / (T::ONE
        + (v * (T::of(-1.595_769_121_605_730_8) - T::of(0.071_354_816_272_600_25) * v * v)).exp())
}

unary_gradients!(kernels: relu gelu gelu_tanh silu sigmoid);

unary! {
    kernels (grad(x))
    /// `max(x, 0)`. NaN stays NaN.
    fn relu<T: Number>(v) -> T = relu_of(v);
    /// The Gaussian error linear unit, in its exact form.
    fn gelu<T: Float>(v) -> T = gelu_of(v.widen()).cast();
    /// The Gaussian error linear unit, in the approximate form that GPT-2 uses.
    fn gelu_tanh<T: Float>(v) -> T = gelu_tanh_of(v.widen()).cast();
    /// `x * sigmoid(x)`.
    fn silu<T: Float>(v) -> T = (v.widen() * sigmoid_of(v.widen())).cast();
    /// `1 / (1 + exp(-x))`.
    fn sigmoid<T: Float>(v) -> T = sigmoid_of(v.widen()).cast();
}
