//! The ways in from other libraries and from files, each behind a feature.

#[cfg(any(feature = "gguf", feature = "safetensors"))]
mod contents;
#[cfg(any(feature = "gguf", feature = "npy", feature = "safetensors"))]
mod decode;
#[cfg(feature = "dlpack")]
mod dlpack;
#[cfg(feature = "gguf")]
mod gguf;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npz")]
mod npz;
#[cfg(feature = "safetensors")]
mod safetensors;

#[cfg(feature = "gguf")]
pub use gguf::{Gguf, GgufBlocks, GgufValue};
#[cfg(feature = "npz")]
pub use npz::Npz;
#[cfg(feature = "safetensors")]
pub use safetensors::SafeTensors;
