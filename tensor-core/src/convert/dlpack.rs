//! DLPack, both ways, for host and CUDA memory.
//!
//! `dlpark` owns the managed tensors and runs their deleters. The public calls take the pointers
//! that a Python capsule or a C caller holds, so they depend on the ABI and on no crate's version.

use std::ffi::c_void;
use std::fmt::Display;
use std::ptr::NonNull;

use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned,
};
use dlpark::metadata::Dynamic;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};

use crate::geometry::{Axes, MAX_RANK};
use crate::tensor::Storage;
use crate::{Device, DynTensor, ElementType, Error, ErrorKind, Order, Slice, Spec};

impl DynTensor {
    /// Takes over a `DLManagedTensorVersioned`, the content of a `dltensor_versioned` capsule, with
    /// no copy. Its deleter runs once: when the last tensor that shares it is dropped, or before
    /// an error is returned.
    ///
    /// A CUDA tensor goes on the device that is named `cuda:` and its index. This waits for all work
    /// on that card, whatever its stream.
    ///
    /// # Errors
    /// If the tensor is on a GPU that is not a working CUDA device, is misaligned or malformed, or has
    /// a major version, a type or a rank that is not supported.
    ///
    /// # Safety
    /// `managed` must be null or a valid managed tensor that the caller owns, with a deleter that may
    /// run on any thread. Nothing else may write its elements while a view of them is in use, or
    /// read them while a mutable one is. On a GPU, a view is in use until its launches are done. Each
    /// `bool` must stay 0 or 1.
    pub unsafe fn from_dlpack(managed: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller's promises, which give invariants 2 to 4, are passed on.
        unsafe { import::<DLManagedTensorVersioned>(managed.cast(), None) }
    }

    /// As [`from_dlpack`](Self::from_dlpack), but the tensor goes on `device`, and nothing is waited
    /// for. It is for a producer that was given the device's CUDA stream, or that shares it.
    ///
    /// # Errors
    /// As for `from_dlpack`, and if the tensor is not in that device's memory.
    ///
    /// # Safety
    /// As for `from_dlpack`. Earlier writes must be done, or ahead on the device's stream.
    pub unsafe fn from_dlpack_on(managed: *mut c_void, device: &Device) -> Result<Self, Error> {
        // SAFETY: the caller's promises, which give invariants 2 to 4, are passed on.
        unsafe { import::<DLManagedTensorVersioned>(managed.cast(), Some(device)) }
    }

    /// As [`from_dlpack`](Self::from_dlpack), for the `DLManagedTensor` in a `dltensor` capsule.
    ///
    /// # Errors
    /// As for `from_dlpack`.
    ///
    /// # Safety
    /// As for `from_dlpack`. This form has no read-only flag, so the memory must be writable if a
    /// mutable view is taken.
    pub unsafe fn from_dlpack_legacy(managed: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller's promises, which give invariants 2 to 4, are passed on.
        unsafe { import::<DLManagedTensor>(managed.cast(), None) }
    }

    /// Hands the tensor over as a `DLManagedTensorVersioned`, with no copy. The receiver must call
    /// its deleter once. It is flagged read-only unless [`view_mut`](Self::view_mut) would succeed.
    ///
    /// On CUDA this waits until the elements are written, so the receiver may use any stream.
    ///
    /// # Errors
    /// If the tensor is on a GPU that is not a CUDA device, or a kernel that wrote it faulted.
    pub fn into_dlpack(mut self) -> Result<NonNull<c_void>, Error> {
        let read_only = self.check_writable().is_err();
        let flags = if read_only { DlpackFlags::READ_ONLY } else { DlpackFlags::empty() };
        export::<DLManagedTensorVersioned>(self, flags)
    }

    /// As [`into_dlpack`](Self::into_dlpack), as a `DLManagedTensor`.
    ///
    /// # Errors
    /// As for `into_dlpack`, and if the tensor may not be written: this form has no read-only flag.
    pub fn into_dlpack_legacy(mut self) -> Result<NonNull<c_void>, Error> {
        self.check_writable()?;
        export::<DLManagedTensor>(self, DlpackFlags::empty())
    }
}

/// # Safety
/// As for `DynTensor::from_dlpack`.
unsafe fn import<M: ManagedTensorBase + 'static>(
    managed: *mut M,
    device: Option<&Device>,
) -> Result<DynTensor, Error> {
    // SAFETY: the caller owns a valid managed tensor. Dropping this runs its deleter, so holding it
    // keeps invariant 3.
    let managed = unsafe { Managed::from_raw(managed) }.map_err(malformed)?;
    let tensor = managed.validate().map_err(malformed)?;
    let place = tensor.device();
    let ty = element_type(tensor.dtype())?;
    let shape: Result<Vec<_>, _> = tensor.shape().iter().map(|&n| usize::try_from(n)).collect();
    let spec = Spec::new(ty, &shape.map_err(malformed)?)?;
    let mut strides = [0; MAX_RANK];
    match tensor.strides() {
        Some(given) => strides.iter_mut().zip(given).for_each(|(to, &from)| *to = from as isize),
        None => Order::RowMajor.write_strides(spec.shape(), &mut strides),
    }
    let axes = Axes { shape: spec.shape(), strides: &strides[..spec.rank()] };
    let data = tensor.data_ptr().cast::<u8>().cast_mut();
    let origin =
        if data.is_null() { data } else { data.wrapping_add(tensor.byte_offset() as usize) };
    let read_only = managed.flags().contains(DlpackFlags::READ_ONLY);
    let (storage, offset) = match place.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => {
            if let Some(device) = device.filter(|it| it.is_gpu()) {
                let message = format!("the DLPack tensor is on the host, not on {device}");
                return Err(Error::new(ErrorKind::Device, message));
            }
            let (base, offset) = axes.locate(origin, ty.layout())?;
            if ty == ElementType::Bool {
                // SAFETY: the caller promises readable elements (invariants 2 and 4), and any byte
                // is a `u8`.
                unsafe { check_bools(origin, axes) }?;
            }
            (Storage::lent(base, managed, read_only), offset)
        }
        #[cfg(feature = "cuda")]
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
            let (bytes, offset) =
                crate::interop::cuda::locate(axes, origin.addr() as u64, ty.size())?;
            let gpu = cuda_device(place.device_id, device)?;
            (Storage::Device(gpu.adopt_cuda(ty, bytes, Box::new(managed), read_only)?), offset)
        }
        DLDeviceType(code) => {
            let message = format!(
                "cannot view the memory of DLPack device type {code}, index {}: only host memory \
                 is shared, and CUDA's with the `cuda` feature; copy it to the host there first",
                place.device_id
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    // SAFETY: the alignment and the host's values were checked. The caller promises the rest of
    // invariants 2 and 3 until the deleter runs, and the storage holds that off.
    Ok(unsafe { DynTensor::from_parts(storage, offset, spec, &strides) })
}

/// The device for a tensor on the card with this index, on which its elements are ready.
#[cfg(feature = "cuda")]
fn cuda_device(index: i32, chosen: Option<&Device>) -> Result<crate::gpu::Gpu, Error> {
    let device = chosen.cloned().map_or_else(|| format!("cuda:{index}").parse(), Ok)?;
    let gpu = device.gpu().filter(|gpu| gpu.cuda_ordinal().is_some_and(|it| it as i32 == index));
    let gpu = gpu.ok_or_else(|| {
        let message = format!("the DLPack tensor is on cuda:{index}, not on {device}");
        Error::new(ErrorKind::Device, message)
    })?;
    if chosen.is_none() {
        gpu.wait_for_card()?;
    }
    Ok(gpu)
}

/// # Safety
/// `origin` and `axes` must describe bytes that can be read.
unsafe fn check_bools(origin: *const u8, axes: Axes<'_>) -> Result<(), Error> {
    let (mut shape, mut strides) = ([1; MAX_RANK], [0; MAX_RANK]);
    for (axis, (&extent, &stride)) in axes.shape.iter().zip(axes.strides).enumerate() {
        // One look is enough along a broadcast axis.
        (shape[axis], strides[axis]) = (if stride == 0 { extent.min(1) } else { extent }, stride);
    }
    // SAFETY: these are some of the caller's bytes, so invariants 2 to 4 hold.
    let bytes = unsafe { Slice::from_raw_parts_with_strides(origin, shape, strides) }?;
    match bytes.iter().find(|&&byte| byte > 1) {
        Some(byte) => Err(malformed(format_args!("a `bool` holds {byte}, not 0 or 1"))),
        None => Ok(()),
    }
}

/// The address of index `[0, 0, ..]` and its device, once the elements are written.
fn lend(tensor: &DynTensor) -> Result<(*mut c_void, DLDevice), Error> {
    if let Some(origin) = tensor.as_ptr() {
        return Ok((origin.cast_mut().cast(), DLDevice::CPU));
    }
    #[cfg(feature = "cuda")]
    if let Some(binding) = tensor.binding()
        && let Some(address) = binding.cuda_address()
        && let Some(index) = binding.buffer.gpu().cuda_ordinal()
    {
        binding.lend_cuda()?;
        let place = DLDevice { device_type: DLDeviceType::CUDA, device_id: index as i32 };
        return Ok((std::ptr::without_provenance_mut(address as usize), place));
    }
    let message = format!(
        "only host and CUDA memory can be handed over through DLPack, and this tensor is on {}: \
         call `to(&Device::cpu())` first",
        tensor.device()
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

fn export<M: ManagedTensorBase>(
    tensor: DynTensor,
    flags: DlpackFlags,
) -> Result<NonNull<c_void>, Error> {
    let ty = tensor.element_type();
    if ty.units().0 != ty {
        let message =
            format!("only numbers and `bool`s can be handed over through DLPack, not `{ty}`");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (origin, place) = lend(&tensor)?;
    let data = if tensor.is_empty() { std::ptr::null_mut() } else { origin };
    let dtype = data_type(ty);
    let header = Dynamic::new(tensor.shape(), tensor.strides()).prepare_as::<M>();
    let mut managed = header.map_err(malformed)?.initialize(Box::new(tensor));
    managed.set_data(data).set_dtype(dtype).set_device(place);
    managed.set_flags(flags).map_err(malformed)?;
    // SAFETY: the fields describe the tensor that the context keeps alive, so invariants 2 and 3
    // hold until the deleter runs. It is writable only if that context is the sole owner (4).
    let managed = unsafe { managed.finish() };
    Ok(NonNull::new(managed.into_raw().cast()).expect("a managed tensor is never null"))
}

fn data_type(ty: ElementType) -> DLDataType {
    let code = match ty {
        ElementType::Bool => DLDataTypeCode::BOOL,
        ElementType::Bf16 => DLDataTypeCode::BFLOAT,
        _ if ty.is_float() => DLDataTypeCode::FLOAT,
        _ if ty.is_signed_integer() => DLDataTypeCode::INT,
        _ => DLDataTypeCode::UINT,
    };
    DLDataType { code, bits: 8 * ty.size() as u8, lanes: 1 }
}

fn element_type(dtype: DLDataType) -> Result<ElementType, Error> {
    use ElementType::{Bf16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let types = [Bool, F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64];
    types.into_iter().find(|&ty| data_type(ty) == dtype).ok_or_else(|| {
        let DLDataType { code: DLDataTypeCode(code), bits, lanes } = dtype;
        let message =
            format!("no tensor holds DLPack's type code {code}, {bits} bits, {lanes} lanes");
        Error::new(ErrorKind::Unsupported, message)
    })
}

fn malformed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Format, format!("bad DLPack tensor: {cause}"))
}
