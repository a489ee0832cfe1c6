//! Reads one file.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use safetensors::tensor::Metadata;

use super::TYPES;
use crate::convert::contents::Contents;
use crate::convert::decode::{format_error, io_error, naming, naming_tensor};
use crate::{DynTensor, Error, ErrorKind, Spec};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

pub struct Shard {
    pub path: PathBuf,
    pub header: Metadata,
    contents: Contents,
    data_start: usize,
}

impl Shard {
    pub fn open(path: PathBuf, read: fn(File) -> Result<Contents, Error>) -> Result<Self, Error> {
        let open = || {
            let file = File::open(&path).map_err(io_error)?;
            refuse_long_header(&file)?;
            let contents = read(file)?;
            Ok((read_header(contents.bytes())?, contents))
        };
        let ((header, data_start), contents) = open().map_err(naming(&path))?;
        Ok(Self { path, header, contents, data_start })
    }

    /// The header has this name, and its parser has checked the tensor's length.
    pub fn get(&self, name: &str) -> Result<DynTensor, Error> {
        let info = self.header.info(name).expect("the names are the header's");
        let tensor = || {
            let (ty, _) = TYPES.into_iter().find(|(_, it)| *it == info.dtype).ok_or_else(|| {
                Error::new(ErrorKind::Unsupported, format!("no tensor holds {}", info.dtype))
            })?;
            self.contents.tensor(Spec::new(ty, &info.shape)?, self.data_start + info.data_offsets.0)
        };
        tensor().map_err(naming_tensor(&self.path, name))
    }

    /// The header has this name.
    pub fn read_bytes(&self, name: &str, start: usize, out: &mut [u8]) -> Result<(), Error> {
        let (first, end) = self.header.info(name).expect("the names are the header's").data_offsets;
        let tensor = self.data_start + first..self.data_start + end;
        self.contents.read(tensor, start, out).map_err(naming_tensor(&self.path, name))
    }
}

/// A claim that is past the file's end more likely means another kind of file, which `read_header` says.
fn refuse_long_header(mut file: &File) -> Result<(), Error> {
    let (mut length, held) = ([0; 8], file.metadata().map_err(io_error)?.len().saturating_sub(8));
    if held > LONGEST_HEADER {
        file.read_exact(&mut length).map_err(io_error)?;
    }
    match u64::from_le_bytes(length) {
        length if length > LONGEST_HEADER && length <= held => Err(Error::new(
            ErrorKind::Limit,
            format!("the header claims {length} bytes, and the most is {LONGEST_HEADER}"),
        )),
        _ => Ok(()),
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
