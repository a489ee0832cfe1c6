//! The Rust half of `round_trip.py`: a library that takes a tensor from NumPy and hands it back.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

use tensor_core::prelude::*;

/// Doubles a matrix of `f32` in place if it may be written, and returns its transpose with the rows
/// reversed. Prints the error and returns null if it cannot.
///
/// # Safety
/// As for `DynTensor::from_dlpack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn double_and_rotate(managed: *mut c_void) -> *mut c_void {
    // SAFETY: the caller makes the same promises.
    let imported = unsafe { DynTensor::from_dlpack(managed) };
    let exported = imported.and_then(|mut matrix| {
        if !matrix.is_read_only() {
            matrix.view_mut::<f32, 2>()?.iter_mut().for_each(|x| *x *= 2.0);
        }
        let rotated = matrix.transpose(0, 1)?.slice(s![..;-1, ..])?;
        // Only the sole owner of the storage is exported as writable.
        drop(matrix);
        rotated.into_dlpack()
    });
    exported.inspect_err(|error| eprintln!("refused: {error}")).map_or(null_mut(), NonNull::as_ptr)
}
