//! What the file readers share: bytes to elements, and the wording of their errors.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;

use crate::tensor::Storage;
use crate::{Device, DynTensor, ElementType, Error, ErrorKind, Order, Spec};

/// Reads `spec.len()` elements into new host storage. The caller has checked that they are there.
pub fn read_dense(
    mut reader: impl Read,
    spec: Spec,
    order: Order,
    big_endian: bool,
) -> Result<DynTensor, Error> {
    let ty = spec.element_type();
    let storage = Storage::zeros(ty, spec.len(), &Device::cpu())?;
    let base = storage.host_base().expect("it is on the host");
    // SAFETY: the storage is this long, zeroed, and not yet part of a tensor: invariants 2 and 4.
    let bytes = unsafe { std::slice::from_raw_parts_mut(base.as_ptr(), spec.len() * ty.size()) };
    reader.read_exact(bytes).map_err(io_error)?;
    if big_endian != cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(ty.units().0.size()).for_each(<[u8]>::reverse);
    }
    if ty == ElementType::Bool {
        // NumPy and PyTorch take any other byte for true. In Rust it would be undefined behaviour.
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    // SAFETY: every bit pattern is a valid number, and each `bool` is now 0 or 1: invariant 3.
    Ok(unsafe { DynTensor::from_dense(storage, spec, order) })
}

pub fn io_error(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}

pub fn format_error(message: impl Display) -> Error {
    Error::new(ErrorKind::Format, message.to_string())
}

/// Puts the file's name in front of an error.
pub fn naming(path: &Path) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// The same with a tensor's name.
#[cfg(any(feature = "gguf", feature = "npz", feature = "safetensors"))]
pub fn naming_tensor(path: &Path, name: &str) -> impl Fn(Error) -> Error {
    move |error| naming(path)(Error::new(error.kind(), format!("tensor `{name}`: {error}")))
}

#[cfg(any(feature = "gguf", feature = "npz", feature = "safetensors"))]
pub fn no_such_tensor(path: &Path, count: usize, name: &str) -> Error {
    naming(path)(format_error(format_args!("none of its {count} tensors is named `{name}`")))
}
