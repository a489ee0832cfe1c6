//! Borrows another library's array through DLPack.

use std::ops::Range;

use dlpark::DlpackFlags;
use dlpark::python::{ImportRequest, ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyType};
use tensor_core::{DynTensor, MAX_RANK, Slice};

use crate::errors::Subject;
use crate::place::{Memory, Place};
use crate::{dtype, source};

/// Its elements are aligned, and stay allocated for as long as it lives. On the host each `bool` is 0 or 1.
pub struct Array {
    /// Of index `[0, 0, ..]`.
    pub address: usize,
    pub dtype: &'static str,
    pub element_size: usize,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    pub owner: Owner,
}

pub enum Owner {
    Library(ImportedDlpack),
    Ours(Box<DynTensor>),
}

impl Array {
    #[inline]
    pub fn import(subject: Subject, given: &Bound<'_, PyAny>, place: &mut Place) -> PyResult<Self> {
        let imported = if is_numpy(given) {
            let imported = from_numpy(given).map_err(|cause| unshared(subject, given, cause))?;
            let device = imported.validate().map_err(|it| malformed(subject, it))?.device();
            place.admit(subject, given, Memory::of(subject, device)?)?;
            imported
        } else {
            let refuse = |cause| unshared(subject, given, cause);
            let request = ImportRequest::new(given.as_borrowed()).map_err(refuse)?;
            place.admit(subject, given, Memory::of(subject, request.device().map_err(refuse)?)?)?;
            let imported = request.import(Some(&*place), None);
            imported.or_else(|refusal| from_older(given, place, refusal)).map_err(refuse)?
        };
        let array = Self::of(subject, imported)?;
        if place.memory == Memory::Host && array.dtype == "bool" {
            array.check_bools(subject)?;
        }
        Ok(array)
    }

    #[inline]
    fn of(subject: Subject, imported: ImportedDlpack) -> PyResult<Self> {
        let tensor = imported.validate().map_err(|it| malformed(subject, it))?;
        let (rank, dtype) = (tensor.ndim(), tensor.dtype());
        if rank > MAX_RANK {
            let problem = format_args!("must have at most {MAX_RANK} dimensions, but has {rank}");
            return Err(subject.error::<PyValueError>(problem));
        }
        let (mut shape, mut strides) = ([1; MAX_RANK], [0; MAX_RANK]);
        let given = tensor.strides_or_compact().map_err(|it| malformed(subject, it))?;
        for (axis, (&extent, &stride)) in tensor.shape().iter().zip(&*given).enumerate() {
            (shape[axis], strides[axis]) = (extent as usize, stride as isize);
        }
        let (data, element_size) = (tensor.data_ptr(), usize::from(dtype.bits).div_ceil(8));
        let address = data.expose_provenance().wrapping_add(tensor.byte_offset() as usize);
        if tensor.num_elements() > 0 && (data.is_null() || !address.is_multiple_of(element_size)) {
            let problem = format_args!(
                "must be in memory that is aligned to {element_size} bytes, but is at {address:#x}"
            );
            return Err(subject.error::<PyValueError>(problem));
        }
        let (dtype, owner) = (dtype::of_dlpack(dtype), Owner::Library(imported));
        Ok(Self { address, dtype, element_size, rank, shape, strides, owner })
    }

    pub fn owning(tensor: DynTensor) -> Self {
        let (rank, mut shape, mut strides) = (tensor.rank(), [1; MAX_RANK], [0; MAX_RANK]);
        shape[..rank].copy_from_slice(tensor.shape());
        strides[..rank].copy_from_slice(tensor.strides());
        let address = tensor.as_ptr().map(<*const u8>::expose_provenance);
        #[cfg(feature = "cuda")]
        let address = address.or(tensor.cuda_ptr().map(|it| it as usize));
        let address = address.expect("it is on the host or on CUDA");
        let (dtype, element_size) = (dtype::name(tensor.element_type()), tensor.element_size());
        Self {
            address,
            dtype,
            element_size,
            rank,
            shape,
            strides,
            owner: Owner::Ours(tensor.into()),
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// From the lowest element to the end of the highest.
    pub fn bytes(&self) -> Range<i128> {
        let (origin, size) = (self.address as i128, self.element_size as i128);
        if self.shape().contains(&0) {
            return 0..0;
        }
        self.shape().iter().zip(self.strides()).fold(
            origin..origin + size,
            |bytes, (&n, &stride)| {
                let far = ((n - 1) as i128 * stride as i128).saturating_mul(size);
                bytes.start.saturating_add(far.min(0))..bytes.end.saturating_add(far.max(0))
            },
        )
    }

    /// Whether a write is allowed, and reaches the caller's array.
    pub fn is_writable(&self, given: &Bound<'_, PyAny>) -> PyResult<bool> {
        let Owner::Library(imported) = &self.owner else { return Ok(true) };
        if imported.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED) {
            return Ok(false);
        }
        let has_flags = matches!(imported, ImportedDlpack::Versioned(_));
        Ok(is_numpy(given)
            || source::arrays(given.py())
                .call_method1("is_mutable", (given, has_flags))?
                .is_truthy()?)
    }

    /// NumPy can view any byte as a `bool`, and Rust cannot.
    fn check_bools(&self, subject: Subject) -> PyResult<()> {
        // One look is enough along a broadcast axis.
        let shape = std::array::from_fn(|axis| match self.strides[axis] {
            0 => self.shape[axis].min(1),
            _ => self.shape[axis],
        });
        let origin = std::ptr::with_exposed_provenance::<u8>(self.address);
        // SAFETY: the owner keeps these bytes of the host allocated, and any byte is a `u8`.
        let bytes = unsafe { Slice::from_raw_parts_with_strides(origin, shape, self.strides) };
        let bytes = bytes.map_err(|it| malformed(subject, it))?;
        let most = match bytes.as_slice() {
            Some(dense) => dense.iter().copied().max(),
            None => bytes.iter().copied().max(),
        };
        match most {
            Some(byte @ 2..) => {
                let problem = format_args!("must hold only the bytes 0 and 1, but has {byte}");
                Err(subject.error::<PyValueError>(problem))
            }
            _ => Ok(()),
        }
    }
}

/// A subclass takes the general way. NumPy is not imported for the test.
fn is_numpy(given: &Bound<'_, PyAny>) -> bool {
    static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let (py, ty) = (given.py(), given.get_type());
    if let Some(known) = NDARRAY.get(py) {
        return ty.is(known);
    }
    let is_it = ty.fully_qualified_name().is_ok_and(|name| name == "numpy.ndarray");
    is_it && NDARRAY.get_or_init(py, || ty.clone().unbind()).is(&ty)
}

/// It asks neither for the device nor for a version, since each question takes as long as a small kernel.
fn from_numpy(given: &Bound<'_, PyAny>) -> PyResult<ImportedDlpack> {
    let py = given.py();
    let method = intern!(py, "__dlpack__");
    // The first version of DLPack has no flags, so NumPy refuses it for an array that is read-only.
    let capsule = given.call_method0(method).or_else(|refusal| {
        let options = [(intern!(py, "max_version"), (1, 0))].into_py_dict(py)?;
        given.call_method(method, (), Some(&options)).map_err(|_| refusal)
    })?;
    from_dlpack(capsule.as_borrowed(), None, None)
}

/// A library from before DLPack 1.0 refuses to be asked for a version.
#[cold]
fn from_older(given: &Bound<'_, PyAny>, place: &Place, refusal: PyErr) -> PyResult<ImportedDlpack> {
    let py = given.py();
    if !refusal.is_instance_of::<PyTypeError>(py) {
        return Err(refusal);
    }
    let options = [("stream", place.stream_argument())].into_py_dict(py)?;
    let capsule = given.call_method("__dlpack__", (), Some(&options))?;
    from_dlpack(capsule.as_borrowed(), None, None)
}

#[cold]
fn unshared(subject: Subject, given: &Bound<'_, PyAny>, cause: PyErr) -> PyErr {
    let py = given.py();
    if !cause.is_instance_of::<PyException>(py) {
        return cause;
    }
    if !given.hasattr("__dlpack__").unwrap_or(false) {
        return subject.wrong_type("an array", given);
    }
    let dtype = given.getattr("dtype").map(|it| format!(" of {it}")).unwrap_or_default();
    let problem = format_args!("is an array{dtype} that DLPack cannot share: {}", cause.value(py));
    let error = subject.error::<PyTypeError>(problem);
    error.set_cause(py, Some(cause));
    error
}

#[cold]
fn malformed(subject: Subject, cause: impl std::fmt::Display) -> PyErr {
    subject.error::<PyValueError>(format_args!("is a malformed array: {cause}"))
}
