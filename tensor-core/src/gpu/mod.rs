//! The run time of the GPU form.

mod absent;

pub use absent::{Buffer, Gpu, copy, fill, launch};

/// A view of device memory. Every index below `shape` reaches an element of `buffer`.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub buffer: &'a Buffer,
    /// Of index `[0, 0, ..]`, in elements, as the strides are.
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}
