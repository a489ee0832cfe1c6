//! `.npy` files.

use std::fs::File;
use std::io::Cursor;

use tensor_core::ErrorKind::{Format, Io, Limit, Unsupported};
use tensor_core::Order;
use tensor_core::prelude::*;

use crate::allocations::counting_bytes;
use crate::support::{assert_refused, assert_table, fixture, iota};

fn load(name: &str) -> Result<DynTensor, Error> {
    DynTensor::load_npy(fixture(name))
}

fn read(bytes: &[u8]) -> Result<DynTensor, Error> {
    DynTensor::read_npy(Cursor::new(bytes))
}

/// A version 1 file of `u16` with no padding, so that the data may lie at any offset.
fn file_with_shape(shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '<u2', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn every_number_type_loads_in_both_byte_orders() -> Result<(), Error> {
    for name in ["little_endian.npy", "big_endian.npy"] {
        let mut file = File::open(fixture(name)).unwrap();
        macro_rules! in_turn {
            ($($T:ty),*) => {$(assert_table::<$T>(&DynTensor::read_npy(&mut file)?);)*};
        }
        in_turn!(f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);
    }
    Ok(())
}

#[test]
fn every_header_version_loads() -> Result<(), Error> {
    for major in 1..=3 {
        assert_table::<f32>(&load(&format!("version_{major}.npy"))?);
    }
    Ok(())
}

#[test]
fn fortran_order_loads_as_column_major() -> Result<(), Error> {
    let tensor = load("fortran.npy")?;
    assert!(tensor.is_contiguous_in(Order::ColumnMajor));
    assert_eq!((tensor.shape(), tensor.to_vec::<i16>()?), (&[2, 3, 4][..], (0..24).collect()));
    assert_table::<f16>(&load("from_torch.npy")?.transpose(0, 1)?);
    Ok(())
}

#[test]
fn rank_0_and_empty_arrays_load() -> Result<(), Error> {
    assert_eq!(load("rank_0.npy")?.into_tensor::<f64, 0>()?[[]], 2.5);
    assert_eq!(load("empty.npy")?.view::<f32, 3>()?.shape(), [2, 0, 3]);
    Ok(())
}

#[test]
fn any_byte_but_zero_is_true() -> Result<(), Error> {
    assert_eq!(load("bool.npy")?.to_vec::<bool>()?, [false, true, true, true]);
    Ok(())
}

#[test]
fn unaligned_data_and_python_2_headers_load() -> Result<(), Error> {
    for shape in ["(1, 2)", "(1,2)", "(1L, 2L)"] {
        let tensor = read(&file_with_shape(shape, &[1, 0, 0, 1]))?;
        assert_eq!(tensor.view::<u16, 2>()?, Slice::from(&[[1, 256]]));
    }
    Ok(())
}

#[test]
fn what_no_tensor_holds_is_refused_by_name() {
    assert_refused(load("text.npy"), Unsupported, &["text.npy", "<U1", "astype"]);
    assert_refused(load("records.npy"), Unsupported, &["describes records"]);
    assert_refused(load("rank_9.npy"), Limit, &["9 axes"]);
    assert_refused(load("archive.npz"), Format, &["zip archive"]);
    assert_refused(load("model.safetensors"), Format, &["not a `.npy` file"]);
    assert_refused(load("missing.npy"), Io, &["missing.npy"]);
    assert_refused(read(&file_with_shape("(-1,)", &[])), Format, &["shape"]);
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    for name in ["version_1.npy", "version_2.npy"] {
        let whole = std::fs::read(fixture(name)).unwrap();
        for len in 0..whole.len() {
            assert_refused(read(&whole[..len]), Format, &["cut short"]);
        }
    }
}

#[test]
fn a_false_claim_is_refused_without_allocating_it() {
    for (file, kind, part) in [
        (file_with_shape("(500000000,)", &[0; 4]), Format, "1000000000 bytes, and 4 follow"),
        (file_with_shape("(4294967296, 4294967296)", &[]), Limit, "too large"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}".to_vec(), Format, "4294967295 bytes"),
        (file_with_shape(&"(".repeat(5000), &[]), Unsupported, "nested"),
    ] {
        let (result, bytes) = counting_bytes(|| read(&file));
        assert_refused(result, kind, &[part]);
        assert!(bytes < 1 << 20, "{bytes} bytes for {part}");
    }
}

#[test]
fn a_damaged_header_never_changes_the_values() {
    let whole = std::fs::read(fixture("version_1.npy")).unwrap();
    let values = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0_f32];
    let dictionary_end = whole.iter().position(|&byte| byte == b'}').unwrap();
    for at in 0..=dictionary_end {
        for byte in [0, b' ', b'\\', b'\'', b'-', 0xff] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            match read(&damaged) {
                // Blanking an extent leaves a valid header for fewer elements.
                Ok(tensor) => assert!(values.starts_with(&tensor.to_vec().unwrap())),
                Err(error) => assert_eq!(error.to_string().lines().count(), 1, "{error}"),
            }
        }
    }
}

#[test]
fn what_is_written_is_what_numpy_wrote() -> Result<(), Error> {
    // NumPy ends its dictionary with a comma, which is optional.
    let plain = |file: &[u8]| {
        let (header, data) =
            file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
        assert!(header.len().is_multiple_of(64));
        let dictionary = String::from_utf8_lossy(&header[10..]).replace(", }", "}");
        (header[..8].to_vec(), dictionary.trim_end().to_owned(), data.to_vec())
    };
    for name in ["version_1.npy", "from_torch.npy", "rank_0.npy", "empty.npy"] {
        let mut written = Vec::new();
        load(name)?.write_npy(&mut written)?;
        assert_eq!(plain(&written), plain(&std::fs::read(fixture(name)).unwrap()));
    }
    Ok(())
}

#[test]
fn any_layout_is_saved_from_any_device() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.npy");
    for device in Device::all() {
        let tensor = iota([2, 3, 4]).to(&device)?;
        let whole = tensor.view();
        for view in [whole, whole.transpose(0, 2)?, whole.slice(s![..;-1, 1.., ..;2])?] {
            view.save_npy(&path)?;
            assert_eq!(DynTensor::load_npy(&path)?.view::<i32, 3>()?, view);
        }
    }
    Slice::from(&[usize::MAX]).save_npy(&path)?;
    assert_refused(Slice::from(&[bf16::ONE]).save_npy(&path), Unsupported, &["`bf16`"]);
    assert_eq!(DynTensor::load_npy(&path)?.to_vec::<u64>()?, [u64::MAX]);
    Ok(())
}

#[test]
fn a_write_that_fails_is_an_error() {
    assert_refused(iota([2]).write_npy(&mut [0; 130][..]), Io, &[]);
    assert_refused(iota([2]).save_npy(fixture("missing/out.npy")), Io, &["out.npy"]);
}
