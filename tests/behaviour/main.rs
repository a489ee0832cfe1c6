//! What kernels compute. Each test runs in the reference form, at each SIMD level and on each GPU.

mod examples;
mod support;
