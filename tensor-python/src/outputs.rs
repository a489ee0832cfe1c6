//! Allocates the outputs that a caller has left out, as the caller's kind of array.

use dlpark::Managed;
use dlpark::ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use tensor_core::__private::MAX_EXTENT;
use tensor_core::{DynTensor, MAX_RANK, Spec};

use crate::arguments::Slot;
use crate::array::Array;
use crate::description::Type;
use crate::errors::{Subject, raised};
use crate::place::{Memory, Place};
use crate::{dtype, source};

pub struct Allocator<'py> {
    /// The array whose library and device an output gets, or `None` for NumPy.
    pub like: Bound<'py, PyAny>,
}

impl<'py> Allocator<'py> {
    /// There is no Python array yet if its library has none that can be written.
    pub fn allocate(
        &self,
        subject: Subject,
        (ty, is_zeroed): (&Type, bool),
        slots: &[Slot],
        place: &mut Place,
    ) -> PyResult<(Array, Option<Bound<'py, PyAny>>)> {
        let (py, element, mut shape) = (self.like.py(), ty.elements[0], [0; MAX_RANK]);
        for (axis, formula) in ty.shape.iter().enumerate() {
            shape[axis] = formula
                .evaluate(slots)
                .filter(|it| *it <= MAX_EXTENT)
                .ok_or_else(|| no_extent(subject, axis, slots))?;
        }
        let shape = &shape[..ty.rank];
        let request = (&self.like, PyTuple::new(py, shape)?, dtype::name(element), is_zeroed);
        let made = source::arrays(py).call_method1(intern!(py, "allocate"), request)?;
        if made.is_none() {
            let tensor = Spec::new(element, shape).and_then(|it| place.zeros(it));
            return Ok((Array::owning(tensor.map_err(|it| raised(&it))?), None));
        }
        let array = Array::import(subject, &made, place)?;
        if (array.dtype, array.shape()) != (dtype::name(element), shape) {
            return Err(subject.error::<PyValueError>("was allocated with another type or shape"));
        }
        Ok((array, Some(made)))
    }

    /// Gives the library an output that a kernel has written in our own memory.
    pub fn hand_over(
        &self,
        subject: Subject,
        tensor: DynTensor,
        memory: Memory,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (element, output) = (tensor.element_type(), Output { tensor: Some(tensor), memory });
        let array = source::arrays(self.like.py()).call_method1("adopt", (&self.like, output))?;
        let size = array.getattr("dtype").and_then(|it| it.getattr("itemsize")?.extract::<usize>());
        if size.is_ok_and(|it| it != element.size()) {
            return Err(subject.error::<PyTypeError>(format_args!(
                "is {}, which the library of the first array would narrow; in JAX, set `jax_enable_x64`",
                dtype::name(element)
            )));
        }
        Ok(array)
    }
}

#[cold]
fn no_extent(subject: Subject, axis: usize, slots: &[Slot]) -> PyErr {
    let shapes: Vec<_> = slots.iter().filter_map(Slot::array).map(Array::shape).collect();
    subject.error::<PyValueError>(format_args!(
        "has no extent for axis {axis}: its formula is negative, overflows or divides by zero, \
         for these values and the shapes {shapes:?}"
    ))
}

/// An output, which any library's `from_dlpack` can take once.
#[pyclass]
struct Output {
    tensor: Option<DynTensor>,
    memory: Memory,
}

#[pymethods]
impl Output {
    fn __dlpack_device__(&self) -> (u32, i32) {
        match self.memory {
            Memory::Host => (DLDeviceType::CPU.0, 0),
            Memory::Cuda(index) => (DLDeviceType::CUDA.0, index),
        }
    }

    /// An export is ready on every stream, and has no other owner, so the other options change nothing.
    #[pyo3(signature = (*, max_version = None, **_options))]
    fn __dlpack__(
        &mut self,
        py: Python<'_>,
        max_version: Option<(u32, u32)>,
        _options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let taken = || PyBufferError::new_err("this output has been handed over already");
        let tensor = self.tensor.take().ok_or_else(taken)?;
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        let managed = if is_versioned { tensor.into_dlpack() } else { tensor.into_dlpack_legacy() };
        let (managed, valid) =
            (managed.map_err(|it| raised(&it))?.as_ptr(), "we have just made it");
        // SAFETY: it is a valid managed tensor of that structure, and we own it.
        unsafe {
            if is_versioned {
                Managed::<DLManagedTensorVersioned>::from_raw(managed.cast())
                    .expect(valid)
                    .into_py_any(py)
            } else {
                Managed::<DLManagedTensor>::from_raw(managed.cast()).expect(valid).into_py_any(py)
            }
        }
    }
}
