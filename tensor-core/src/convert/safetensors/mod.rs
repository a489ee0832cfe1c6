//! `.safetensors` files. The `safetensors` crate parses, checks and writes the header.

mod saving;
mod shard;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use safetensors::Dtype;

use super::contents::Contents;
use super::decode::{format_error, io_error, naming, no_such_tensor};
use crate::{DynTensor, ElementType, Error};
use shard::Shard;

/// A reader takes the first type that matches.
const TYPES: [(ElementType, Dtype); 18] = [
    (ElementType::Bool, Dtype::BOOL),
    (ElementType::F8E4M3, Dtype::F8_E4M3),
    (ElementType::F8E5M2, Dtype::F8_E5M2),
    (ElementType::F16, Dtype::F16),
    (ElementType::Bf16, Dtype::BF16),
    (ElementType::F32, Dtype::F32),
    (ElementType::F64, Dtype::F64),
    (ElementType::ComplexF32, Dtype::C64),
    (ElementType::I8, Dtype::I8),
    (ElementType::I16, Dtype::I16),
    (ElementType::I32, Dtype::I32),
    (ElementType::I64, Dtype::I64),
    (ElementType::Isize, Dtype::I64),
    (ElementType::U8, Dtype::U8),
    (ElementType::U16, Dtype::U16),
    (ElementType::U32, Dtype::U32),
    (ElementType::U64, Dtype::U64),
    (ElementType::Usize, Dtype::U64),
];

/// The named tensors of a `.safetensors` file, or of all the files that an index such as
/// `model.safetensors.index.json` lists.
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
    shards: Vec<Shard>,
    /// The shard that has each name.
    places: BTreeMap<String, usize>,
}

impl SafeTensors {
    /// Maps a file into memory, and reads only its header. A path that ends in `.json` is an index.
    ///
    /// # Errors
    /// If a file cannot be mapped, is malformed, or is not the length that its header gives.
    ///
    /// # Safety
    /// Nothing may change or truncate the files while this value, or a tensor from it, is alive.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        Self::open(path.as_ref(), |file| unsafe { Contents::map(file) })
    }

    /// Reads whole files into memory. [`map`](Self::map) avoids that, at the price of a promise.
    ///
    /// # Errors
    /// If a file cannot be read, is malformed, or is not the length that its header gives.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open(path.as_ref(), Contents::load)
    }

    fn open(path: &Path, read: fn(File) -> Result<Contents, Error>) -> Result<Self, Error> {
        if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            let shard = Shard::open(path.into(), read)?;
            let places = shard.header.offset_keys().into_iter().map(|name| (name, 0)).collect();
            return Ok(Self { path: path.into(), shards: vec![shard], places });
        }
        let (mut shards, mut places) = (Vec::new(), BTreeMap::new());
        for (file, names) in read_index(path).map_err(naming(path))? {
            let shard = Shard::open(path.with_file_name(file), read)?;
            if let Some(name) = names.iter().find(|it| shard.header.info(it).is_none()) {
                let message = format!(
                    "it puts `{name}` in {}, which has no such tensor",
                    shard.path.display()
                );
                return Err(naming(path)(format_error(message)));
            }
            places.extend(names.into_iter().map(|name| (name, shards.len())));
            shards.push(shard);
        }
        Ok(Self { path: path.into(), shards, places })
    }

    /// The name of each tensor, in alphabetical order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.places.keys().map(String::as_str)
    }

    /// An entry of the free-form `__metadata__`, from the first file that has it.
    #[must_use]
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.shards
            .iter()
            .find_map(|it| it.header.metadata().as_ref()?.get(key))
            .map(String::as_str)
    }

    /// A tensor on the host. It is a read-only view of the file's bytes, which it keeps alive. Only
    /// data that Rust cannot view in place, such as a misaligned tensor, is copied.
    ///
    /// # Errors
    /// If there is no such name, or no tensor has its type or rank.
    pub fn get(&self, name: &str) -> Result<DynTensor, Error> {
        self.shard(name)?.get(name)
    }

    /// Fills `out` with a tensor's little-endian bytes from `start` on. No page of a mapped file
    /// becomes resident.
    ///
    /// # Errors
    /// If there is no such name, the file cannot be read, or the tensor ends before `out` is full.
    pub fn read_bytes(&self, name: &str, start: usize, out: &mut [u8]) -> Result<(), Error> {
        self.shard(name)?.read_bytes(name, start, out)
    }

    fn shard(&self, name: &str) -> Result<&Shard, Error> {
        let place = self
            .places
            .get(name)
            .ok_or_else(|| no_such_tensor(&self.path, self.places.len(), name))?;
        Ok(&self.shards[*place])
    }
}

impl fmt::Debug for SafeTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SafeTensors")
            .field("path", &self.path)
            .field("names", &self.places.keys())
            .finish()
    }
}

/// The names of the tensors in each file.
fn read_index(path: &Path) -> Result<BTreeMap<String, Vec<String>>, Error> {
    let bytes = std::fs::read(path).map_err(io_error)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let index: serde_json::Value = serde_json::from_slice(text)
        .map_err(|error| format_error(format_args!("an index is JSON in UTF-8: {error}")))?;
    let Some(entries) = index["weight_map"].as_object() else {
        return Err(format_error("this is no index of safetensors files: it has no `weight_map`"));
    };
    let is_inside = |file: &&str| {
        let path = Path::new(file);
        path.file_name().is_some()
            && path.components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
    };
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (name, file) in entries {
        let own = file.as_str().filter(is_inside).ok_or_else(|| {
            format_error(format_args!(
                "it puts `{name}` in {file}, which is no file in its own folder"
            ))
        })?;
        files.entry(own.into()).or_default().push(name.clone());
    }
    Ok(files)
}
