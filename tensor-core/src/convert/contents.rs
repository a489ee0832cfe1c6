//! A file's bytes, mapped or loaded, which tensors can view.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::Mmap;

use super::decode::{io_error, read_dense};
use crate::tensor::Storage;
use crate::{DynTensor, ElementType, Error, ErrorKind, Order, Spec};

pub struct Contents {
    bytes: Arc<dyn AsRef<[u8]> + Send + Sync>,
    /// If the file is mapped, copies are read through this, so that their pages are not held twice.
    handle: Option<Mutex<File>>,
}

impl Contents {
    /// # Safety
    /// Nothing may change or truncate the file while this value, or a tensor from it, is alive.
    pub unsafe fn map(file: File) -> Result<Self, Error> {
        // SAFETY: the caller promises that the bytes stay as they are, which gives invariant 4.
        let mapped = unsafe { Mmap::map(&file) }.map_err(io_error)?;
        Ok(Self { bytes: Arc::new(mapped), handle: Some(Mutex::new(file)) })
    }

    /// Reads it from its start.
    pub fn load(mut file: File) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(io_error)?;
        Ok(Self { bytes: Arc::new(bytes), handle: None })
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// Fills `out` from `start` bytes into `tensor`, which the caller has found to be in the file.
    pub fn read(&self, tensor: Range<usize>, start: usize, out: &mut [u8]) -> Result<(), Error> {
        let (wanted, len) = (out.len(), tensor.len());
        if start.checked_add(wanted).is_none_or(|end| end > len) {
            let message = format!("it has {len} bytes, so {wanted} do not follow byte {start}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let position = tensor.start + start;
        let Some(handle) = &self.handle else {
            out.copy_from_slice(&self.bytes()[position..][..wanted]);
            return Ok(());
        };
        let mut file = handle.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(position as u64)).map_err(io_error)?;
        file.read_exact(out).map_err(io_error)
    }

    /// The little-endian elements at `position`, which the caller has found to be in the file. They
    /// are copied only if Rust cannot view them in place.
    pub fn tensor(&self, spec: Spec, position: usize) -> Result<DynTensor, Error> {
        let ty = spec.element_type();
        let bytes = &self.bytes()[position..][..spec.len().strict_mul(ty.size())];
        let usable = cfg!(target_endian = "little")
            && bytes.as_ptr().addr().is_multiple_of(ty.units().0.size())
            && (ty != ElementType::Bool || bytes.iter().all(|&byte| byte <= 1));
        if !usable {
            let Some(handle) = &self.handle else {
                return read_dense(bytes, spec, Order::RowMajor, false);
            };
            let mut file = handle.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(position as u64)).map_err(io_error)?;
            return read_dense(&*file, spec, Order::RowMajor, false);
        }
        let storage = Storage::lent(NonNull::from(bytes).cast(), Arc::clone(&self.bytes), true);
        // SAFETY: the length (invariant 2), the alignment and the values (3) were checked, and the
        // storage keeps the file's bytes alive and never writes them.
        Ok(unsafe { DynTensor::from_dense(storage, spec, Order::RowMajor) })
    }
}
