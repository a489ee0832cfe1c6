//! GPT-2 on `tensor-core` and `tensor-kernels` alone.

mod sequence;
mod weights;

pub use sequence::Sequence;
pub use weights::{Config, Weights};
