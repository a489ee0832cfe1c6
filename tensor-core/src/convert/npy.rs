//! NumPy's `.npy` files. `ndarray-npy` parses and writes the header.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use ndarray_npy::npy::header::{Header, Layout};
use py_literal::Value;

use super::decode::{format_error, io_error, naming, read_dense};
use crate::tensor::encode;
use crate::tensor::with_type;
use crate::{
    DynTensor, ElementType, Error, ErrorKind, Order, Slice, SliceMut, Spec, Stored, Tensor,
};

/// NumPy's own reader refuses a longer header too.
const LONGEST_HEADER: u64 = 10_000;

/// NumPy's code for each type, after the byte order. A reader takes the first type that matches.
const CODES: [(ElementType, &str); 16] = [
    (ElementType::Bool, "b1"),
    (ElementType::ComplexF32, "c8"),
    (ElementType::ComplexF64, "c16"),
    (ElementType::F16, "f2"),
    (ElementType::F32, "f4"),
    (ElementType::F64, "f8"),
    (ElementType::I8, "i1"),
    (ElementType::I16, "i2"),
    (ElementType::I32, "i4"),
    (ElementType::I64, "i8"),
    (ElementType::Isize, "i8"),
    (ElementType::U8, "u1"),
    (ElementType::U16, "u2"),
    (ElementType::U32, "u4"),
    (ElementType::U64, "u8"),
    (ElementType::Usize, "u8"),
];

impl DynTensor {
    /// Reads a `.npy` file into host memory. A file in Fortran order gives a column-major tensor.
    ///
    /// # Errors
    /// If the file cannot be read, is malformed or cut short, or holds a type or a rank that no
    /// tensor has. The error names the file.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        File::open(path).map_err(io_error).and_then(Self::read_npy).map_err(naming(path))
    }

    /// Reads one array in `.npy` format, and leaves `reader` just after it. It seeks only to learn
    /// how much there is, before it allocates anything.
    ///
    /// # Errors
    /// As for [`load_npy`](Self::load_npy).
    pub fn read_npy(mut reader: impl Read + Seek) -> Result<Self, Error> {
        let start = reader.stream_position().map_err(io_error)?;
        let end = reader.seek(SeekFrom::End(0)).map_err(io_error)?;
        reader.seek(SeekFrom::Start(start)).map_err(io_error)?;
        read_array(reader.take(end.saturating_sub(start)))
    }
}

/// The limit of `reader` is the most that it can hold.
pub(super) fn read_array(mut reader: Take<impl Read>) -> Result<DynTensor, Error> {
    let header = read_header(&mut reader)?;
    let (ty, big_endian) = element_type(&header.type_descriptor)?;
    let spec = Spec::new(ty, &header.shape)?;

    let (claimed, held) = (spec.len() as u128 * ty.size() as u128, reader.limit());
    if claimed > held.into() {
        return Err(format_error(format_args!(
            "the file is cut short: {spec} takes {claimed} bytes, and {held} follow the header"
        )));
    }
    let order = if header.layout.is_fortran() { Order::ColumnMajor } else { Order::RowMajor };
    read_dense(reader, spec, order, big_endian)
}

/// The parser allocates the length that a header claims and recurses on its brackets, so both are
/// checked first.
fn read_header(reader: &mut impl Read) -> Result<Header, Error> {
    let mut bytes = Vec::new();
    reader.take(12).read_to_end(&mut bytes).map_err(io_error)?;
    let (before, length) = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', major, _, a, b, c, d] => match major {
            1 => (10, u16::from_le_bytes([a, b]).into()),
            _ => (12, u64::from(u32::from_le_bytes([a, b, c, d]))),
        },
        [b'P', b'K', ..] => {
            return Err(format_error(
                "this is a zip archive, not a `.npy` file; `Npz` reads an `.npz`",
            ));
        }
        _ if b"\x93NUMPY".iter().zip(&bytes).all(|(magic, byte)| magic == byte) => {
            let held = bytes.len();
            return Err(format_error(format_args!("the file is cut short: {held} bytes are left")));
        }
        _ => return Err(format_error("this is not a `.npy` file: it does not start as one does")),
    };
    if length > LONGEST_HEADER {
        return Err(format_error(format_args!(
            "the header claims {length} bytes, and the most is {LONGEST_HEADER}"
        )));
    }
    reader.take((before + length).saturating_sub(12)).read_to_end(&mut bytes).map_err(io_error)?;
    let text = &mut bytes[before as usize..];
    if (text.len() as u64) < length {
        return Err(format_error(format_args!(
            "the file is cut short: the header claims {length} bytes, and {} follow",
            text.len()
        )));
    }
    // An array of numbers needs one bracket for the dictionary and one for the shape.
    if text.iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
        let message = "the header describes records or nested values, not an array of numbers";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    // Under Python 2, NumPy wrote an extent that was a long integer as `3L`.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    Header::from_reader(&mut &bytes[..]).map_err(|error| {
        // A syntax error draws the header over several lines. The first says where the fault is.
        let error = error.to_string();
        format_error(format_args!("bad `.npy` header: {}", error.lines().next().unwrap_or("")))
    })
}

/// The type, and whether it is big-endian.
fn element_type(descriptor: &Value) -> Result<(ElementType, bool), Error> {
    let parse = |text: &String| {
        let code = text.strip_prefix(['<', '>', '|', '=']).unwrap_or(text);
        let &(ty, _) = CODES.iter().find(|&&(_, known)| known == code)?;
        let native_is_big = cfg!(target_endian = "big") && !text.starts_with('<');
        Some((ty, text.starts_with('>') || native_is_big))
    };
    descriptor.as_string().and_then(parse).ok_or_else(|| {
        let message = format!(
            "no tensor holds NumPy's type {descriptor}: use `astype` to make it a boolean, an \
             integer, a float of up to 64 bits or a complex number of two"
        );
        Error::new(ErrorKind::Unsupported, message)
    })
}

/// Writes the first `rank` axes. Any others have extent 1. The writer is opened last, so that a
/// tensor that cannot be saved leaves an old file as it was.
fn write<T: Stored, const R: usize, W: Write>(
    view: Slice<'_, T, R>,
    rank: usize,
    open: impl FnOnce() -> std::io::Result<W>,
) -> Result<(), Error> {
    let Some((_, code)) = CODES.iter().find(|&&(ty, _)| ty == T::STORED_TYPE) else {
        let message =
            format!("`.npy` has no type for `{}`: convert it to `f32` first", T::STORED_TYPE);
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let byte_order = match size_of::<T>() {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    view.on_host(|view| {
        let fortran = !view.is_contiguous() && view.is_contiguous_in(Order::ColumnMajor);
        let header = Header {
            type_descriptor: Value::String(format!("{byte_order}{code}")),
            layout: if fortran { Layout::Fortran } else { Layout::Standard },
            shape: view.shape()[..rank].to_vec(),
        };
        let header = header.to_bytes().map_err(format_error)?;
        let view = view.permute(std::array::from_fn(|a| if fortran { R - 1 - a } else { a }))?;
        let write_all = || {
            let mut writer = BufWriter::new(open()?);
            writer.write_all(&header)?;
            let mut write = |elements: &[T]| {
                writer.write_all(&encode(elements).map_err(std::io::Error::other)?)
            };
            match view.as_slice() {
                Some(elements) => write(elements)?,
                None => view.iter().try_for_each(|&x| write(&[x]))?,
            }
            writer.flush()
        };
        write_all().map_err(io_error)
    })?
}

macro_rules! saving {
    ($([$($generics:tt)*] $Type:ty, |$this:ident, $open:ident| $write:expr;)*) => {$(
        impl<$($generics)*> $Type {
            /// Writes a `.npy` file, from any device. Column-major memory is saved in Fortran order,
            /// and anything else in C order. `usize` and `isize` are saved as `u64` and `i64`.
            ///
            /// # Errors
            /// If the elements cannot be read or are `bf16` or 8-bit floats, which NumPy lacks, or writing fails.
            #[inline]
            pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<(), Error> {
                let ($this, $open) = (self, || File::create(&path));
                $write.map_err(naming(path.as_ref()))
            }

            /// Writes what [`save_npy`](Self::save_npy) does, to any writer.
            ///
            /// # Errors
            /// As for `save_npy`.
            #[inline]
            pub fn write_npy(&self, writer: impl Write) -> Result<(), Error> {
                let ($this, $open) = (self, || Ok(writer));
                $write
            }
        }
    )*};
}

saving! {
    [T: Stored, const R: usize, S] Slice<'_, T, R, S>, |x, open| write(x.without_shape(), R, open);
    [T: Stored, const R: usize, S] SliceMut<'_, T, R, S>, |x, open| write(x.view().without_shape(), R, open);
    [T: Stored, const R: usize, S] Tensor<T, R, S>, |x, open| write(x.view().without_shape(), R, open);
    [] DynTensor, |x, open| with_type!(x.element_type(), T => write(x.padded::<T>(), x.rank(), open));
}
