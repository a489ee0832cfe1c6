//! Walks a file's header. `gguf-rs-lib` parses its values and knows the formats, but its own walk
//! refuses keys that llama.cpp writes, such as `gpt-oss.block_count`, and tensors of rank 0.

use std::collections::BTreeMap;
use std::io;

use gguf_rs_lib::format::GGUFValueType;
use gguf_rs_lib::prelude::{
    GGUF_DEFAULT_ALIGNMENT, GGUF_VERSION, GGUFError, GGUFHeader, GGUFTensorType, MetadataValue,
};

use super::{Entry, GgufValue};
use crate::Error;
use crate::convert::decode::format_error;

/// The format's own limit.
const MOST_AXES: u32 = 4;

pub struct Header {
    pub metadata: BTreeMap<String, GgufValue>,
    /// Each is whole blocks, inside the file.
    pub tensors: BTreeMap<String, Entry>,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self, Error> {
        Self::walk(file).map_err(|error| malformed(&error, file.len()))
    }

    fn walk(file: &[u8]) -> Result<Self, GGUFError> {
        let (rest, mut metadata, mut tensors) = (&mut { file }, BTreeMap::new(), BTreeMap::new());
        let GGUFHeader { metadata_kv_count, tensor_count, .. } = GGUFHeader::read_from(rest)?;
        for _ in 0..metadata_kv_count {
            let (key, ty) = (text(rest)?, GGUFValueType::from_u32(word(rest)?)?);
            insert(&mut metadata, key, value(MetadataValue::read_from(rest, ty)?))?;
        }
        for _ in 0..tensor_count {
            let (name, rank) = (text(rest)?, word(rest)?);
            if rank > MOST_AXES {
                return Err(GGUFError::Format(format!("`{name}` has {rank} axes")));
            }
            let mut shape = (0..rank).map(|_| length(rest)).collect::<Result<Vec<_>, _>>()?;
            shape.reverse();
            let (format, position) = (GGUFTensorType::from_u32(word(rest)?)?, length(rest)?);
            insert(&mut tensors, name, Entry { format, shape, position })?;
        }
        let alignment = match metadata.get("general.alignment") {
            None => GGUF_DEFAULT_ALIGNMENT,
            Some(&GgufValue::Integer(it @ 1..=0xffff_ffff)) => it as usize,
            Some(other) => return Err(GGUFError::Format(format!("its alignment is {other:?}"))),
        };
        let data_start = (file.len() - rest.len()).next_multiple_of(alignment);
        for (name, entry) in &mut tensors {
            let len = bytes_of(entry).filter(|_| entry.position.is_multiple_of(alignment));
            let len = len.ok_or_else(|| {
                let Entry { format, shape, position } = entry;
                let format = format.name();
                GGUFError::Format(format!(
                    "`{name}` cannot be {format} of shape {shape:?} at {position}"
                ))
            })?;
            entry.position = entry.position.saturating_add(data_start);
            if entry.position.saturating_add(len) > file.len() {
                return Err(GGUFError::UnexpectedEof);
            }
        }
        Ok(Self { metadata, tensors })
    }
}

/// `None` unless its rows are whole blocks, and can be counted even if they are empty.
fn bytes_of(Entry { format, shape, .. }: &Entry) -> Option<usize> {
    let (len, others) = shape.split_last().unwrap_or((&1, &[]));
    let blocks = len.is_multiple_of(format.block_size()).then(|| len / format.block_size())?;
    let rows = others.iter().try_fold(1, |rows: usize, it| rows.checked_mul(*it))?;
    rows.checked_mul(blocks)?.checked_mul(format.block_size_bytes()?)
}

fn insert<T>(map: &mut BTreeMap<String, T>, name: String, value: T) -> Result<(), GGUFError> {
    if map.contains_key(&name) {
        return Err(GGUFError::Format(format!("it has `{name}` twice")));
    }
    map.insert(name, value);
    Ok(())
}

fn bytes<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], GGUFError> {
    let (first, after) = rest.split_first_chunk().ok_or(GGUFError::UnexpectedEof)?;
    *rest = after;
    Ok(*first)
}

fn word(rest: &mut &[u8]) -> Result<u32, GGUFError> {
    bytes(rest).map(u32::from_le_bytes)
}

fn length(rest: &mut &[u8]) -> Result<usize, GGUFError> {
    bytes(rest).map(|it| usize::try_from(u64::from_le_bytes(it)).unwrap_or(usize::MAX))
}

fn text(rest: &mut &[u8]) -> Result<String, GGUFError> {
    let len = length(rest)?;
    let text = rest.split_off(..len).ok_or(GGUFError::UnexpectedEof)?;
    String::from_utf8(text.into()).map_err(|_| GGUFError::Format("a name is not UTF-8".into()))
}

fn malformed(error: &GGUFError, len: usize) -> Error {
    match error {
        GGUFError::InvalidMagic { .. } => {
            format_error("this is not a GGUF file: it does not start as one does")
        }
        GGUFError::UnexpectedEof => {
            format_error(format_args!("the file is cut short: it has {len} bytes"))
        }
        GGUFError::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            malformed(&GGUFError::UnexpectedEof, len)
        }
        GGUFError::UnsupportedVersion(version) if version.swap_bytes() <= GGUF_VERSION => {
            format_error("the file is big-endian, or its version is damaged")
        }
        other => format_error(format_args!("bad GGUF header: {other}")),
    }
}

fn value(own: MetadataValue) -> GgufValue {
    use GgufValue::{Bool, Float, Integer, List, Text};

    match own {
        MetadataValue::U8(it) => Integer(it.into()),
        MetadataValue::I8(it) => Integer(it.into()),
        MetadataValue::U16(it) => Integer(it.into()),
        MetadataValue::I16(it) => Integer(it.into()),
        MetadataValue::U32(it) => Integer(it.into()),
        MetadataValue::I32(it) => Integer(it.into()),
        MetadataValue::U64(it) => Integer(it.into()),
        MetadataValue::I64(it) => Integer(it.into()),
        MetadataValue::F32(it) => Float(it.into()),
        MetadataValue::F64(it) => Float(it),
        MetadataValue::Bool(it) => Bool(it),
        MetadataValue::String(it) => Text(it),
        MetadataValue::Array(it) => List(it.values.into_iter().map(value).collect()),
    }
}
