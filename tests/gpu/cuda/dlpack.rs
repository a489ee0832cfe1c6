//! CUDA tensors through DLPack.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::result;
use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::examples::axpy;

use super::{Owner, assert_says};
use crate::support::{counting, gather, total};

/// A `DLManagedTensorVersioned`, as dlpack.h has it.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    data: u64,
    device: [i32; 2],
    rank: i32,
    ty: [u8; 4],
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

const CUDA: i32 = 2;
static DELETED: AtomicUsize = AtomicUsize::new(0);

/// Three `u32`s from the second one on. The deleter overwrites them at once, as a caching
/// allocator's next user would.
fn produce(data: u64, device: i32, flags: u64) -> *mut c_void {
    unsafe extern "C" fn delete(managed: *mut Managed) {
        // SAFETY: `produce` made the box, and the tests keep its four elements alive.
        unsafe {
            let Managed { data, .. } = *Box::from_raw(managed);
            result::memset_d8_sync(data, 0xff, 16)
                .and(result::stream::synchronize(std::ptr::null_mut()))
                .unwrap();
        }
        DELETED.fetch_add(1, Ordering::Relaxed);
    }
    let managed = Managed {
        version: [1, 0],
        context: std::ptr::null_mut(),
        deleter: delete,
        flags,
        data,
        device: [CUDA, device],
        rank: 1,
        ty: [1, 32, 1, 0],
        shape: &3,
        strides: &1,
        byte_offset: 4,
    };
    Box::into_raw(Box::new(managed)).cast()
}

#[test]
fn an_import_waits_for_its_producer_and_its_deleter_for_us() {
    Owner::test(|owner| {
        for (turn, chosen) in [None, Some(&owner.device)].into_iter().enumerate() {
            let (mut memory, source) = (counting(4, &owner.device)?, counting(4, &owner.device)?);
            axpy(9, &source, &mut memory)?;
            let managed = produce(memory.cuda_ptr().unwrap(), 0, 0);
            // SAFETY: it is valid and handed over once, and its writer is on the chosen stream.
            let mut imported = unsafe {
                chosen.map_or_else(
                    || DynTensor::from_dlpack(managed),
                    |it| DynTensor::from_dlpack_on(managed, it),
                )
            }?;
            assert_eq!(imported.device(), chosen.cloned().unwrap_or("cuda:0".parse()?));
            assert_eq!(imported.cuda_ptr(), memory.cuda_ptr().map(|it| it + 4));
            axpy(1, &counting(3, &imported.device())?, imported.view_mut::<u32, 1>()?)?;
            let copy = imported.to_contiguous()?;
            assert_eq!(DELETED.load(Ordering::Relaxed), turn);
            drop(imported);
            assert_eq!(DELETED.load(Ordering::Relaxed), turn + 1);
            assert_eq!(copy.to_vec::<u32>()?, [10, 21, 32]);
        }
        Ok(())
    });
}

#[test]
fn an_import_keeps_its_flag_and_its_faults_and_a_refused_one_is_deleted() {
    Owner::test(|owner| {
        let (device, memory) = (&owner.device, counting(4, &owner.device)?);
        // SAFETY: each is valid and handed over once.
        let import = |card, flags, on: &Device| unsafe {
            DynTensor::from_dlpack_on(produce(memory.cuda_ptr().unwrap(), card, flags), on)
        };
        assert_eq!(
            import(0, 1, device)?.view_mut::<u32, 1>().unwrap_err().kind(),
            ErrorKind::ReadOnly
        );
        assert_says(import(1, 0, device), "is on cuda:1");
        assert_says(import(0, 0, &Device::cpu()), "is on cuda:0");
        assert_eq!(DELETED.load(Ordering::Relaxed), 3);

        let mut imported = import(0, 0, device)?.into_tensor::<u32, 1>()?;
        gather(&counting(2, device)?, &counting(3, device)?, &mut imported)?;
        assert_says(device.sync(), "index [2]");
        assert_says(total(&imported), "index [2]");
        imported.fill(5)?;
        assert_eq!(total(&imported)?, 15);
        Ok(())
    });
}

#[test]
fn an_export_is_ready_for_any_stream_and_outlasts_its_work() {
    Owner::test(|owner| {
        let device: Device = "cuda".parse()?;
        let (x, mut y) = (counting(4, &device)?, counting(4, &device)?);
        axpy(1, &x, &mut y)?;
        let managed = DynTensor::from(y).narrow(0, 1..4)?.into_dlpack()?.cast::<Managed>().as_ptr();
        let copy = owner.stream.alloc_zeros::<u32>(3)?;
        // SAFETY: the export is ours, and has three elements.
        unsafe {
            assert_eq!(((*managed).device, *(*managed).shape), ([CUDA, 0], 3));
            let (from, stream) =
                ((*managed).data + (*managed).byte_offset, owner.stream.cu_stream());
            result::memcpy_dtod_async(owner.pointer(&copy), from, 12, stream)?;
            ((*managed).deleter)(managed);
        }
        drop(counting(4, &device)?);
        device.sync()?;
        assert_eq!(owner.read(&copy)?, [2, 4, 6]);

        let mut spoiled = counting(4, &device)?;
        gather(x.view().narrow(0, 0..3)?, &x, &mut spoiled)?;
        assert_says(DynTensor::from(spoiled).into_dlpack(), "index [3]");
        Ok(())
    });
}
