//! NumPy's `.npz` archives. The `zip` crate finds and inflates their members.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use zip::{CompressionMethod, ZipArchive};

use super::decode::{format_error, io_error, naming, naming_tensor, no_such_tensor};
use super::npy::read_array;
use crate::{DynTensor, Error};

/// Deflate gives no more bytes than this for each that it takes.
const MOST_INFLATED: u64 = 1032;

/// The named arrays of an `.npz` file, compressed or not.
///
/// ```no_run
/// let arrays = tensor_core::Npz::open("arrays.npz")?;
/// let weight = arrays.get("weight")?.into_tensor::<f32, 2>()?;
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Npz {
    path: PathBuf,
    len: u64,
    archive: Mutex<ZipArchive<BufReader<File>>>,
    /// Sorted.
    names: Vec<String>,
}

impl Npz {
    /// Reads the archive's list of arrays.
    ///
    /// # Errors
    /// If the file cannot be read, or is not a whole zip archive.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let open = |path: &Path| {
            let file = File::open(path).map_err(io_error)?;
            let len = file.metadata().map_err(io_error)?.len();
            let archive = ZipArchive::new(BufReader::new(file)).map_err(|error| {
                format_error(format_args!(
                    "the file is cut short, or is not an `.npz` archive: {error}"
                ))
            })?;
            let members =
                archive.file_names().collect::<Result<Vec<_>, _>>().map_err(format_error)?;
            let mut names: Vec<_> =
                members.iter().filter_map(|it| it.strip_suffix(".npy")).map(String::from).collect();
            names.sort_unstable();
            Ok(Self { path: path.into(), len, archive: Mutex::new(archive), names })
        };
        open(path.as_ref()).map_err(naming(path.as_ref()))
    }

    /// The name of each array, in alphabetical order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Reads one array into host memory.
    ///
    /// # Errors
    /// If the archive has no such name or the array is damaged, and as [`DynTensor::load_npy`].
    pub fn get(&self, name: &str) -> Result<DynTensor, Error> {
        if self.names.binary_search_by_key(&name, String::as_str).is_err() {
            return Err(no_such_tensor(&self.path, self.names.len(), name));
        }
        let mut archive = self.archive.lock().unwrap_or_else(PoisonError::into_inner);
        let mut read = || {
            let mut member = archive.by_name(&format!("{name}.npy")).map_err(format_error)?;
            let growth =
                if member.compression() == CompressionMethod::Stored { 1 } else { MOST_INFLATED };
            let most =
                member.size().min(member.compressed_size().min(self.len).saturating_mul(growth));
            let array = read_array((&mut member).take(most))?;
            // The checksum is compared at the end.
            io::copy(&mut member, &mut io::sink()).map_err(format_error)?;
            Ok(array)
        };
        read().map_err(naming_tensor(&self.path, name))
    }
}
