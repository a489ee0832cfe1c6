//! GPT-2 on `tensor-core` and `tensor-kernels` alone.

mod sequence;
mod train;
mod weights;

pub use sequence::Sequence;
pub use train::Trainer;
pub use weights::{Config, Weights};
