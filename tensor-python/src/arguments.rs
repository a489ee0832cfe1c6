//! Hands the checked arguments of a call to a kernel, as the types that it takes.
#![allow(missing_docs, reason = "only generated code uses it")]

use tensor_core::{Device, Element, Error, Slice, SliceMut};

use crate::array::Array;
use crate::description::Parameter;
use crate::dtype;
use crate::values::{Number, Plain};

pub(crate) enum Slot {
    Absent,
    Array(Array),
    Value(Vec<Number>),
}

impl Slot {
    pub fn array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}

/// Each method takes the next argument, so no output is viewed twice.
pub struct Arguments<'a> {
    function: &'static str,
    device: &'a Device,
    rest: std::iter::Zip<std::slice::Iter<'a, Parameter>, std::slice::Iter<'a, Slot>>,
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// Each array must be on `device` and ready in its order. Each output must be writable, and
    /// share no byte with another array. Nothing else may write them, or read an output, for `'a`.
    pub(crate) unsafe fn new(
        function: &'static str,
        device: &'a Device,
        parameters: &'a [Parameter],
        slots: &'a [Slot],
    ) -> Self {
        Self { function, device, rest: parameters.iter().zip(slots) }
    }

    #[must_use]
    pub fn device(&self) -> &'a Device {
        self.device
    }

    pub fn value<V: Plain>(&mut self) -> V {
        let Some((_, Slot::Value(numbers))) = self.rest.next() else {
            unreachable!("the parameter is a value")
        };
        V::from_numbers(numbers)
    }

    /// # Errors
    /// If the memory cannot be viewed.
    pub fn view<T: Element, const R: usize>(&mut self) -> Result<Option<Slice<'a, T, R>>, Error> {
        self.next::<T, R, _>(false, |_device, address, shape, strides| {
            #[cfg(feature = "cuda")]
            if _device.is_gpu() {
                // SAFETY: an `Array` keeps its elements, `next` checks their type, and `new` has
                // the promise of their order.
                return unsafe { Slice::from_cuda_ptr(_device, address as u64, shape, strides) };
            }
            let origin = std::ptr::with_exposed_provenance(address);
            // SAFETY: as above, on the host.
            unsafe { Slice::from_raw_parts_with_strides(origin, shape, strides) }
        })
    }

    /// # Errors
    /// If the memory cannot be viewed, or may overlap itself.
    pub fn view_mut<T: Element, const R: usize>(
        &mut self,
    ) -> Result<Option<SliceMut<'a, T, R>>, Error> {
        self.next::<T, R, _>(true, |_device, address, shape, strides| {
            #[cfg(feature = "cuda")]
            if _device.is_gpu() {
                // SAFETY: as in `view`. It is an output, which `new` has the promise is ours alone.
                return unsafe { SliceMut::from_cuda_ptr(_device, address as u64, shape, strides) };
            }
            let origin = std::ptr::with_exposed_provenance_mut(address);
            // SAFETY: as above, on the host. A new output is left as it was allocated only if the
            // kernel is proved to read no element before it has written it.
            unsafe { SliceMut::from_raw_parts_with_strides(origin, shape, strides) }
        })
    }

    fn next<T: Element, const R: usize, V>(
        &mut self,
        is_output: bool,
        view: impl FnOnce(&Device, usize, [usize; R], [isize; R]) -> Result<V, Error>,
    ) -> Result<Option<V>, Error> {
        let (parameter, slot) = self.rest.next().expect("each parameter has a slot");
        let Some(array) = slot.array() else { return Ok(None) };
        assert!(parameter.is_output() == is_output && array.dtype == dtype::name(T::TYPE));
        let shape = array.shape().try_into().expect("the instance was chosen by its ranks");
        let strides = array.strides().try_into().expect("each axis has a stride");
        view(self.device, array.address, shape, strides).map(Some).map_err(|error| {
            Error::new(error.kind(), format!("{}(): `{}`: {error}", self.function, parameter.name))
        })
    }
}
