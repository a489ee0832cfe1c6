//! Views, tensors and conversions, outside kernels.

mod access;
mod allocations;
mod chain;
mod construction;
mod dlpack;
mod dynamic;
mod iteration;
mod ndarray_views;
mod npy;
mod placement;
mod printing;
mod random_chains;
mod safetensors;
mod storage;
mod support;
mod transforms;
