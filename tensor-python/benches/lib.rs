//! The template's module, with a way to time its kernels from Rust on the same memory.

use std::time::Instant;

use tensor_core::prelude::*;

include!("../../examples/python/src/lib.rs");

/// The seconds that one RMS norm takes. With a null `out` it allocates and frees one too.
///
/// # Safety
/// `x` and `out` must be dense matrices of this shape, and `weight` one row of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn time_rms_norm(
    x: *const f32,
    weight: *const f32,
    out: *mut f32,
    rows: usize,
    columns: usize,
) -> f64 {
    // SAFETY: the caller promises these shapes.
    let call = || unsafe {
        let x = Slice::from_raw_parts(x, [rows, columns])?;
        let weight = Slice::from_raw_parts(weight, [columns])?;
        if out.is_null() {
            return my_ops::rms_norm(x, weight, 1e-5, &mut Tensor::zeros(x.shape(), &x.device())?);
        }
        my_ops::rms_norm(x, weight, 1e-5, SliceMut::from_raw_parts(out, x.shape())?)
    };
    let start = Instant::now();
    call().expect("the shapes agree");
    start.elapsed().as_secs_f64()
}
