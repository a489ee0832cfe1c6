//! Views, tensors and conversions.

mod access;
mod allocations;
mod chain;
mod construction;
mod dlpack;
mod dynamic;
mod gguf;
mod guard_pages;
mod iteration;
mod ndarray_views;
mod npy;
mod npz;
mod placement;
mod printing;
mod random_chains;
mod safetensors;
mod storage;
mod support;
mod transforms;
