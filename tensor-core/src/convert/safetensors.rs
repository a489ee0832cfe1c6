//! Reads `.safetensors` files, mapped or loaded. The `safetensors` crate parses and checks the header.

use std::fmt;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::Mmap;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::decode::{format_error, io_error, naming, read_dense};
use crate::tensor::Storage;
use crate::{DynTensor, ElementType, Error, ErrorKind, Order, Spec};

/// The named tensors of one `.safetensors` file.
///
/// ```no_run
/// use tensor_core::{SafeTensors, prelude::*};
///
/// // SAFETY: nothing changes the file while this program runs.
/// let model = unsafe { SafeTensors::map("model.safetensors")? };
/// let weight = model.get("embeddings.weight")?;
/// let on_device = weight.view::<f32, 2>()?.to(&Device::best())?;
/// # Ok::<(), Error>(())
/// ```
pub struct SafeTensors {
    path: PathBuf,
    file: Arc<dyn AsRef<[u8]> + Send + Sync>,
    /// If the file is mapped, copies are read through this, so that their pages are not held twice.
    handle: Option<Mutex<File>>,
    data_start: usize,
    header: Metadata,
    /// Sorted.
    names: Vec<String>,
}

impl SafeTensors {
    /// Maps a file into memory, and reads only its header.
    ///
    /// # Errors
    /// If the file cannot be mapped, is malformed, or is not the length that its header gives.
    ///
    /// # Safety
    /// Nothing may change or truncate the file while this value, or a tensor from it, is alive.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, failed) = (path.as_ref(), |error| naming(path.as_ref())(io_error(error)));
        let handle = File::open(path).map_err(failed)?;
        // SAFETY: the caller promises that the bytes stay as they are, which gives invariant 4.
        let mapped = unsafe { Mmap::map(&handle) };
        Ok(Self { handle: Some(Mutex::new(handle)), ..Self::parse(path, mapped)? })
    }

    /// Reads a whole file into memory. [`map`](Self::map) avoids that, at the price of a promise.
    ///
    /// # Errors
    /// If the file cannot be read, is malformed, or is not the length that its header gives.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(path.as_ref(), std::fs::read(&path))
    }

    fn parse(
        path: &Path,
        file: std::io::Result<impl AsRef<[u8]> + Send + Sync + 'static>,
    ) -> Result<Self, Error> {
        let file = file.map_err(io_error).map_err(naming(path))?;
        let (header, data_start) = read_header(file.as_ref()).map_err(naming(path))?;
        let mut names = header.offset_keys();
        names.sort_unstable();
        Ok(Self {
            path: path.into(),
            file: Arc::new(file),
            handle: None,
            data_start,
            header,
            names,
        })
    }

    /// The name of each tensor, in alphabetical order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// An entry of the file's free-form `__metadata__`.
    #[must_use]
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// A tensor on the host. It is a read-only view of the file's bytes, which it keeps alive. Only
    /// data that Rust cannot view in place, such as a misaligned tensor, is copied.
    ///
    /// # Errors
    /// If the file has no such name, or no tensor has its type or rank.
    pub fn get(&self, name: &str) -> Result<DynTensor, Error> {
        let Some(info) = self.header.info(name) else {
            let message = format!("none of its {} tensors is named `{name}`", self.names.len());
            return Err(naming(&self.path)(format_error(message)));
        };
        let (start, end) = info.data_offsets;
        let bytes = &(*self.file).as_ref()[self.data_start..][start..end];
        let spec = element_type(info.dtype).and_then(|ty| Spec::new(ty, &info.shape));
        spec.and_then(|spec| self.tensor(spec, bytes, self.data_start + start)).map_err(|error| {
            naming(&self.path)(Error::new(error.kind(), format!("tensor `{name}`: {error}")))
        })
    }

    fn tensor(&self, spec: Spec, bytes: &[u8], position: usize) -> Result<DynTensor, Error> {
        let ty = spec.element_type();
        assert_eq!(bytes.len(), spec.len() * ty.size(), "the parser checks each tensor's length");
        let usable = cfg!(target_endian = "little")
            && bytes.as_ptr().addr().is_multiple_of(ty.size())
            && (ty != ElementType::Bool || bytes.iter().all(|&byte| byte <= 1));
        if !usable {
            let Some(handle) = &self.handle else {
                return read_dense(bytes, spec, Order::RowMajor, false);
            };
            let mut file = handle.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(position as u64)).map_err(io_error)?;
            return read_dense(&*file, spec, Order::RowMajor, false);
        }
        let storage = Storage::lent(NonNull::from(bytes).cast(), Arc::clone(&self.file), true);
        // SAFETY: the length (invariant 2), the alignment and the values (3) were checked, and the
        // storage keeps the file's bytes alive and never writes them.
        Ok(unsafe { DynTensor::from_dense(storage, spec, Order::RowMajor) })
    }
}

impl fmt::Debug for SafeTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SafeTensors").field("path", &self.path).field("names", &self.names).finish()
    }
}

/// The header, and where the data starts. `Metadata` checks that the tensors tile the data. The two
/// lengths are checked here, since the crate's own errors do not give them.
fn read_header(file: &[u8]) -> Result<(Metadata, usize), Error> {
    let Some((length, rest)) = file.split_first_chunk() else {
        return Err(format_error(format_args!(
            "the file is cut short: it has {} bytes",
            file.len()
        )));
    };
    let length = u64::from_le_bytes(*length) as usize;
    let Some((text, data)) = rest.split_at_checked(length) else {
        return Err(format_error(format_args!(
            "the file is cut short, or is not a safetensors file: the header claims {length} \
             bytes, and {} follow",
            rest.len()
        )));
    };
    let header: Metadata = serde_json::from_slice(text)
        .map_err(|error| format_error(format_args!("bad safetensors header: {error}")))?;
    let (claimed, held) = (header.data_len(), data.len());
    if claimed != held {
        let fault = if claimed > held { "cut short" } else { "too long" };
        return Err(format_error(format_args!(
            "the file is {fault}: its tensors take {claimed} bytes, and {held} follow the header"
        )));
    }
    Ok((header, file.len() - held))
}

fn element_type(dtype: Dtype) -> Result<ElementType, Error> {
    Ok(match dtype {
        Dtype::BOOL => ElementType::Bool,
        Dtype::F16 => ElementType::F16,
        Dtype::BF16 => ElementType::Bf16,
        Dtype::F32 => ElementType::F32,
        Dtype::F64 => ElementType::F64,
        Dtype::I8 => ElementType::I8,
        Dtype::I16 => ElementType::I16,
        Dtype::I32 => ElementType::I32,
        Dtype::I64 => ElementType::I64,
        Dtype::U8 => ElementType::U8,
        Dtype::U16 => ElementType::U16,
        Dtype::U32 => ElementType::U32,
        Dtype::U64 => ElementType::U64,
        _ => return Err(Error::new(ErrorKind::Unsupported, format!("no tensor holds {dtype}"))),
    })
}
