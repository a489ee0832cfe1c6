//! Reads GGUF files.

mod header;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use gguf_rs_lib::prelude::GGUFTensorType;

use super::contents::Contents;
use super::decode::{io_error, naming, naming_tensor, no_such_tensor};
use crate::{DynTensor, ElementType, Error, ErrorKind, Spec};
use header::Header;

/// The tensors and the metadata of a GGUF file, as llama.cpp writes it.
///
/// Shapes are in row-major order, as PyTorch has them, which is the reverse of the file's.
///
/// ```no_run
/// let model = tensor_core::Gguf::load("model.gguf")?;
/// let norm = model.get("output_norm.weight")?;
/// let embeddings = model.blocks("token_embd.weight")?;
/// assert_eq!(embeddings.format, "Q8_0");
/// # Ok::<(), tensor_core::Error>(())
/// ```
pub struct Gguf {
    path: PathBuf,
    contents: Contents,
    metadata: BTreeMap<String, GgufValue>,
    tensors: BTreeMap<String, Entry>,
}

struct Entry {
    format: GGUFTensorType,
    shape: Vec<usize>,
    position: usize,
}

/// A value in the metadata of a [`Gguf`].
#[derive(Clone, Debug, PartialEq)]
pub enum GgufValue {
    /// An integer of any width.
    Integer(i128),
    /// A float of either width.
    Float(f64),
    /// A `bool`.
    Bool(bool),
    /// A string.
    Text(String),
    /// An array.
    List(Vec<GgufValue>),
}

/// A tensor of a [`Gguf`] as it is stored, whatever its format.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GgufBlocks {
    /// The name of its format, such as `Q4_0` or `F16`.
    pub format: &'static str,
    /// The shape of the numbers that it stands for.
    pub shape: Vec<usize>,
    /// Read-only `u8`s of shape `[rows, blocks in a row, bytes in a block]`.
    pub bytes: DynTensor,
}

impl Gguf {
    /// Maps a file into memory, and reads only its header.
    ///
    /// # Errors
    /// If the file cannot be mapped, is malformed or cut short, or is not little-endian version 3.
    ///
    /// # Safety
    /// Nothing may change or truncate the file while this value, or a tensor from it, is alive.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        Self::open(path.as_ref(), |file| unsafe { Contents::map(file) })
            .map_err(naming(path.as_ref()))
    }

    /// Reads a whole file into memory. [`map`](Self::map) avoids that, at the price of a promise.
    ///
    /// # Errors
    /// As for `map`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open(path.as_ref(), Contents::load).map_err(naming(path.as_ref()))
    }

    fn open(path: &Path, read: fn(File) -> Result<Contents, Error>) -> Result<Self, Error> {
        let contents = read(File::open(path).map_err(io_error)?)?;
        let Header { metadata, tensors } = Header::read(contents.bytes())?;
        Ok(Self { path: path.into(), contents, metadata, tensors })
    }

    /// The name of each tensor, in alphabetical order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// An entry of the metadata, such as `general.architecture`.
    #[must_use]
    pub fn metadata(&self, key: &str) -> Option<&GgufValue> {
        self.metadata.get(key)
    }

    /// The key of each entry of the metadata, in alphabetical order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.metadata.keys().map(String::as_str)
    }

    /// Removes an entry of the metadata, so that a large one, such as a vocabulary, can be freed.
    pub fn take_metadata(&mut self, key: &str) -> Option<GgufValue> {
        self.metadata.remove(key)
    }

    /// A tensor of plain numbers, on the host. It is a read-only view of the file's bytes, which it keeps alive.
    ///
    /// # Errors
    /// If the file has no such name, or the tensor is quantised.
    pub fn get(&self, name: &str) -> Result<DynTensor, Error> {
        let Entry { format, shape, position } = self.entry(name)?;
        let tensor = || self.contents.tensor(Spec::new(element_type(*format)?, shape)?, *position);
        tensor().map_err(naming_tensor(&self.path, name))
    }

    /// The same for the bytes of any tensor.
    ///
    /// # Errors
    /// If the file has no such name.
    pub fn blocks(&self, name: &str) -> Result<GgufBlocks, Error> {
        let Entry { format, shape, position } = self.entry(name)?;
        let (len, others) = shape.split_last().unwrap_or((&1, &[]));
        let size = format.block_size_bytes().expect("`Header` has found each tensor's size");
        let spec = Spec::new(
            ElementType::U8,
            &[others.iter().product(), len / format.block_size(), size],
        )?;
        Ok(GgufBlocks {
            format: format.name(),
            shape: shape.clone(),
            bytes: self.contents.tensor(spec, *position)?,
        })
    }

    /// Fills `out` with a tensor's bytes from `start` on. No page of a mapped file becomes resident.
    ///
    /// # Errors
    /// If the file has no such name or cannot be read, or the tensor ends before `out` is full.
    pub fn read_bytes(&self, name: &str, start: usize, out: &mut [u8]) -> Result<(), Error> {
        let (position, len) = (self.entry(name)?.position, self.blocks(name)?.bytes.len());
        self.contents
            .read(position..position + len, start, out)
            .map_err(naming_tensor(&self.path, name))
    }

    fn entry(&self, name: &str) -> Result<&Entry, Error> {
        self.tensors.get(name).ok_or_else(|| no_such_tensor(&self.path, self.tensors.len(), name))
    }
}

impl fmt::Debug for Gguf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gguf")
            .field("path", &self.path)
            .field("names", &self.tensors.keys())
            .finish()
    }
}

fn element_type(format: GGUFTensorType) -> Result<ElementType, Error> {
    Ok(match format {
        GGUFTensorType::F16 => ElementType::F16,
        GGUFTensorType::BF16 => ElementType::Bf16,
        GGUFTensorType::F32 => ElementType::F32,
        GGUFTensorType::F64 => ElementType::F64,
        GGUFTensorType::I8 => ElementType::I8,
        GGUFTensorType::I16 => ElementType::I16,
        GGUFTensorType::I32 => ElementType::I32,
        GGUFTensorType::I64 => ElementType::I64,
        other => {
            let message = format!("it is quantised as {}; `blocks` gives its bytes", other.name());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    })
}
