//! Llama-family models on `tensor-core` and `tensor-kernels` alone.

mod cache;
mod config;
mod files;
mod kernels;
mod matrix;
mod sampling;
mod sequence;
mod text;
mod weights;

pub use config::Config;
pub use files::{Model, Opened};
pub use matrix::BlockFormat;
pub use sampling::Sampling;
pub use sequence::Sequence;
pub use text::{Message, Text};
pub use weights::Weights;
