//! Turns the driver's status codes into errors.

use std::mem::MaybeUninit;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::{Error, ErrorKind};

pub fn describe(status: CUresult) -> String {
    let error = DriverError(status);
    match (error.error_name(), error.error_string()) {
        (Ok(name), Ok(text)) => format!("{}: {}", name.to_string_lossy(), text.to_string_lossy()),
        _ => format!("error {}", status as u32),
    }
}

/// `action` follows "cannot" in the message.
pub fn check(status: CUresult, action: impl std::fmt::Display) -> Result<(), Error> {
    let kind = match status {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::Limit,
        _ => ErrorKind::Device,
    };
    Err(Error::new(kind, format!("cannot {action}: {}", describe(status))))
}

/// What a call gives through its first argument.
///
/// # Safety
/// If `call` succeeds, it must have written a valid `T`.
pub unsafe fn output<T>(
    action: impl std::fmt::Display,
    call: impl FnOnce(*mut T) -> CUresult,
) -> Result<T, Error> {
    let mut value = MaybeUninit::uninit();
    check(call(value.as_mut_ptr()), action)?;
    // SAFETY: the call succeeded.
    Ok(unsafe { value.assume_init() })
}

/// One of the driver's opaque pointers.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub T);

// SAFETY: we never follow the pointer, and the driver's calls are thread safe.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<*mut T> {}
