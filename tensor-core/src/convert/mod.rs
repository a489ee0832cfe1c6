//! The ways in from other libraries and from files, each behind a feature.

#[cfg(any(feature = "npy", feature = "safetensors"))]
mod decode;
#[cfg(feature = "dlpack")]
mod dlpack;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "safetensors")]
mod safetensors;

#[cfg(feature = "safetensors")]
pub use safetensors::SafeTensors;
