//! DLPack, against the C layout written out here, so that the crate behind it is checked too.
//! `scripts/dlpack/round_trip.py` does the same against NumPy.

use std::ffi::c_void;
use std::ptr::{from_mut, null};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tensor_core::ErrorKind::{Format, Limit, ReadOnly, Shape, Unsupported};
use tensor_core::prelude::*;
use tensor_core::{ElementType, ErrorKind, Spec};

use crate::support::{assert_refused, iota};

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    code_and_bits: [u8; 2],
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *const AtomicUsize,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    header: Header,
}

#[repr(C)]
struct Legacy {
    header: Header,
    context: *const AtomicUsize,
    deleter: unsafe extern "C" fn(*mut Self),
}

const READ_ONLY: u64 = 1;

unsafe extern "C" fn count_versioned(managed: *mut Versioned) {
    // SAFETY: the test keeps the tensor and its counter alive.
    unsafe { &*(*managed).context }.fetch_add(1, SeqCst);
}

unsafe extern "C" fn count_legacy(managed: *mut Legacy) {
    // SAFETY: the test keeps the tensor and its counter alive.
    unsafe { &*(*managed).context }.fetch_add(1, SeqCst);
}

/// A row-major `[2, 3]` matrix on the host.
fn header_of(data: &mut [i32; 6]) -> Header {
    Header {
        data: data.as_mut_ptr().cast(),
        device: [1, 0],
        rank: 2,
        code_and_bits: [0, 32],
        lanes: 1,
        shape: [2, 3].as_ptr(),
        strides: [3, 1].as_ptr(),
        byte_offset: 0,
    }
}

/// Imports 0 to 5 as `edit` describes them, and checks that the deleter runs once: after `check`
/// has dropped the tensor, or before an error is returned. Gives the data as `check` left it.
fn import(
    edit: impl FnOnce(&mut Versioned),
    check: impl FnOnce(Result<DynTensor, Error>),
) -> [i32; 6] {
    let (mut data, deletions) = ([0, 1, 2, 3, 4, 5], AtomicUsize::new(0));
    let header = header_of(&mut data);
    let mut managed = Versioned {
        version: [1, 0],
        context: &deletions,
        deleter: count_versioned,
        flags: 0,
        header,
    };
    edit(&mut managed);
    // SAFETY: the header describes `data`, or is refused, and both outlive the tensor.
    let result = unsafe { DynTensor::from_dlpack(from_mut(&mut managed).cast()) };
    assert_eq!(deletions.load(SeqCst), usize::from(result.is_err()));
    check(result);
    assert_eq!(deletions.load(SeqCst), 1);
    data
}

#[track_caller]
fn assert_import_refused(edit: impl FnOnce(&mut Versioned), kind: ErrorKind, part: &str) {
    import(edit, |result| assert_refused(result, kind, &[part]));
}

#[test]
fn an_import_is_written_in_place_at_any_strides() {
    let reverse_rows = |managed: &mut Versioned| {
        (managed.header.strides, managed.header.byte_offset) = ([-3, 1].as_ptr(), 12);
    };
    let data = import(reverse_rows, |result| {
        let mut tensor = result.unwrap().into_tensor::<i32, 2>().unwrap();
        assert_eq!(tensor.to_vec().unwrap(), [3, 4, 5, 0, 1, 2]);
        tensor[[1, 0]] = 9;
    });
    assert_eq!(data, [9, 1, 2, 3, 4, 5]);
}

#[test]
fn the_deleter_waits_for_the_last_sharer() -> Result<(), Error> {
    let (mut data, deletions) = ([0, 1, 2, 3, 4, 5], AtomicUsize::new(0));
    let header = Header { strides: null(), ..header_of(&mut data) };
    let mut managed = Legacy { header, context: &deletions, deleter: count_legacy };
    // SAFETY: the header describes `data`, and both outlive the tensor.
    let whole = unsafe { DynTensor::from_dlpack_legacy(from_mut(&mut managed).cast()) }?;
    let row = whole.narrow(0, 1..2)?;
    drop(whole);
    assert_eq!((row.to_vec::<i32>()?, deletions.load(SeqCst)), (vec![3, 4, 5], 0));
    std::thread::spawn(|| drop(row)).join().unwrap();
    assert_eq!(deletions.load(SeqCst), 1);
    Ok(())
}

#[test]
fn a_read_only_or_broadcast_import_cannot_be_written() {
    import(
        |managed| managed.flags = READ_ONLY,
        |result| assert_refused(result.unwrap().view_mut::<i32, 2>(), ReadOnly, &["read-only"]),
    );
    import(
        |managed| managed.header.strides = [0, 1].as_ptr(),
        |result| assert_refused(result.unwrap().view_mut::<i32, 2>(), Shape, &["overlap"]),
    );
}

#[test]
fn the_memory_of_a_gpu_that_is_not_cudas_is_refused() {
    let part = "the memory of DLPack device type 10, index 1";
    assert_import_refused(|managed| managed.header.device = [10, 1], Unsupported, part);
}

#[test]
fn a_malformed_import_is_refused_and_deleted() {
    assert_import_refused(|managed| managed.version = [2, 0], Format, "version");
    assert_import_refused(|managed| managed.header.rank = -1, Format, "-1");
    assert_import_refused(|managed| managed.header.shape = [2, -3].as_ptr(), Format, "-3");
    assert_import_refused(|managed| managed.header.byte_offset = 1, Shape, "aligned");
    assert_import_refused(|managed| managed.header.data = std::ptr::null_mut(), Shape, "null");
    assert_import_refused(|managed| managed.header.lanes = 2, Unsupported, "2 lanes");
    assert_import_refused(|managed| managed.header.code_and_bits = [5, 64], Unsupported, "code 5");
    assert_import_refused(
        |managed| managed.header.strides = [i64::MAX, 1].as_ptr(),
        Limit,
        "spans",
    );
    let as_bools = |managed: &mut Versioned| {
        (managed.header.code_and_bits, managed.header.strides) = ([6, 8], [12, 4].as_ptr());
    };
    assert_import_refused(as_bools, Format, "holds 2");
    // SAFETY: null is allowed.
    assert_refused(unsafe { DynTensor::from_dlpack(std::ptr::null_mut()) }, Format, &["null"]);
}

#[test]
fn an_export_describes_the_tensor_and_holds_it_until_deleted() -> Result<(), Error> {
    let kept = DynTensor::from(iota([2, 3]));
    let managed = kept.slice(s![..;-1, 1..])?.into_dlpack()?.cast::<Versioned>().as_ptr();
    assert_eq!(kept.use_count(), 2);
    // SAFETY: the export is valid until its deleter is called, once.
    unsafe {
        let Versioned { version: [major, _], flags, header, deleter, .. } = *managed;
        assert_eq!((major, flags, header.device, header.rank), (1, READ_ONLY, [1, 0], 2));
        assert_eq!((header.code_and_bits, header.lanes), ([0, 32], 1));
        let [shape, strides] = [header.shape, header.strides].map(|axes| *axes.cast::<[i64; 2]>());
        assert_eq!((shape, strides), ([2, 2], [-3, 1]));
        assert_eq!(*header.data.byte_add(header.byte_offset as usize).cast::<i32>(), 4);
        deleter(managed);
    }
    assert!(kept.is_unique());
    Ok(())
}

#[test]
fn every_type_and_form_survives_a_round_trip() -> Result<(), Error> {
    use ElementType::{Bf16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    for ty in [Bool, F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64] {
        for shape in [&[][..], &[2, 0], &[2, 3]] {
            let zeros = || DynTensor::zeros(Spec::new(ty, shape)?, &Device::cpu());
            // SAFETY: each export is imported once.
            let back = unsafe {
                let back = DynTensor::from_dlpack(zeros()?.into_dlpack()?.as_ptr())?;
                DynTensor::from_dlpack_legacy(back.into_dlpack_legacy()?.as_ptr())?
            };
            assert_eq!(back, zeros()?);
        }
    }
    Ok(())
}

#[test]
fn an_export_that_cannot_be_described_is_refused() -> Result<(), Error> {
    let shared = DynTensor::from(iota([2]));
    assert_refused(shared.clone().into_dlpack_legacy(), ReadOnly, &["2 tensors share"]);
    for device in Device::all().iter().filter(|it| it.is_gpu() && it.backend() != "cuda") {
        assert_refused(shared.to(device)?.into_dlpack(), Unsupported, &["to(&Device::cpu())"]);
    }
    Ok(())
}
