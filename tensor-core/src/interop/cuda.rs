//! Sharing CUDA streams and memory with other libraries. The types are plain integers and
//! pointers, so that they suit any binding of CUDA.

use std::ffi::c_void;

use crate::geometry::{Axes, Geometry};
use crate::gpu::Gpu;
use crate::view::{Home, Raw};
use crate::{Device, DynTensor, Element, Error, ErrorKind, Slice, SliceMut, Tensor};

impl Device {
    /// A device whose work runs on the caller's `CUstream` or `cudaStream_t`, in order with the
    /// caller's own. Null is the default stream. `ordinal` is CUDA's number for the card.
    ///
    /// The same stream gives an equal device, cheaply. Another stream is another device, so a kernel
    /// takes the tensors of one stream only. What is kept for each lasts as long as the process.
    ///
    /// While the stream is being captured, launches join the graph. A call that would wait, such as a
    /// read or a kernel that returns a value, is an error that leaves the capture intact.
    ///
    /// # Errors
    /// If CUDA cannot be used on that card, with the reason. If the stream is not in the card's
    /// primary context, or is the per-thread stream.
    ///
    /// # Safety
    /// The stream must stay alive until the device has been [synced](Self::sync) and every tensor on
    /// it has been dropped. A replay of a graph counts as each of its launches, made again: their
    /// views must be valid until it is over. A tensor that is made during a capture has memory only
    /// within a replay of it, so no other graph may use it.
    pub unsafe fn from_cuda_stream(ordinal: usize, stream: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller keeps the stream alive.
        unsafe { Gpu::on_cuda_stream(ordinal, stream) }.map(Self::from_gpu)
    }

    /// The `CUstream` on which this device works, or `None` if it is not a CUDA device.
    #[must_use]
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.gpu()?.cuda_stream()
    }
}

/// The addresses from the lowest element to the end of the highest, and the origin's position among
/// all the elements of this size that the card can address.
pub(crate) fn locate(
    axes: Axes<'_>,
    origin: u64,
    size: usize,
) -> Result<(std::ops::Range<usize>, usize), Error> {
    let element = std::alloc::Layout::from_size_align(size, size).expect("it is a power of two");
    let (base, offset) = axes.locate(std::ptr::without_provenance_mut(origin as usize), element)?;
    if axes.is_empty() {
        return Ok((0..0, 0));
    }
    let start = base.addr().get();
    let end = start.checked_add(axes.span() * size).ok_or_else(|| {
        Error::new(ErrorKind::Shape, format!("a view at {origin:#x} passes the last address"))
    })?;
    Ok((start..end, start / size + offset))
}

impl<T: Element, const R: usize> Raw<'_, T, R> {
    fn on_cuda(device: &Device, origin: u64, geometry: Geometry<R>) -> Result<Self, Error> {
        let gpu = device.gpu().ok_or_else(|| {
            Error::new(ErrorKind::Device, format!("{device} is not a CUDA device"))
        })?;
        let (bytes, offset) = locate(geometry.axes(), origin, size_of::<T>())?;
        let home = Home::Device(gpu.borrow_cuda(T::TYPE, bytes)?);
        Ok(Self { home, ..Self::host(std::ptr::NonNull::dangling(), offset, geometry) })
    }
}

impl<T: Element, const R: usize> Slice<'_, T, R> {
    /// Views CUDA memory that another library owns, with index `[0, 0, ..]` at the device pointer
    /// `origin`. The strides count elements. Nothing is copied, and nothing is freed afterwards.
    ///
    /// # Errors
    /// If `device` is not a CUDA device, or the size overflows. If there are elements and `origin` is
    /// not aligned to one, or the first or the last is not in memory of that card.
    ///
    /// # Safety
    /// Every index must reach a `T` in one allocation. Launches do not wait, so this must hold in the
    /// order of [the device's stream](Device::cuda_stream): earlier writes must be done or ahead on
    /// that stream, and later writes and the freeing must come after the view's last use there.
    pub unsafe fn from_cuda_ptr(
        device: &Device,
        origin: u64,
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self, Error> {
        let raw = Raw::on_cuda(device, origin, Geometry::new(shape, strides)?)?;
        // SAFETY: invariant 1 and the alignment were checked. The caller promises 2 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

impl<T: Element, const R: usize> SliceMut<'_, T, R> {
    /// As [`Slice::from_cuda_ptr`], for writing. The owner learns of a kernel's fault from
    /// [`Device::sync`], so call that before the owner trusts the elements.
    ///
    /// # Errors
    /// As for `Slice::from_cuda_ptr`, and if two indices might reach the same element.
    ///
    /// # Safety
    /// As for `Slice::from_cuda_ptr`. The elements must be writable, and others' reads are bound by
    /// the same order as their writes. No other argument of a launch may share an element with it.
    /// An atomic on an 8- or 16-bit element touches its aligned 4 bytes, without changing the rest, so
    /// those must be in the allocation.
    pub unsafe fn from_cuda_ptr(
        device: &Device,
        origin: u64,
        shape: [usize; R],
        strides: [isize; R],
    ) -> Result<Self, Error> {
        let geometry = Geometry::new(shape, strides)?;
        geometry.axes().check_distinct()?;
        let raw = Raw::on_cuda(device, origin, geometry)?;
        // SAFETY: invariants 1 and 5 and the alignment were checked. The caller promises 2 and 4.
        Ok(unsafe { Self::from_raw(raw) })
    }
}

macro_rules! pointers {
    ($($Type:ty),*) => {$(
        impl<T: Element, const R: usize, S> $Type {
            /// The device pointer of index `[0, 0, ..]`, or `None` if this is not on a CUDA device.
            ///
            /// It does not wait. Use it on [the device's stream](Device::cuda_stream) or after
            /// [`Device::sync`], and be done with it in that order before the tensor is dropped.
            #[must_use]
            pub fn cuda_ptr(&self) -> Option<u64> {
                self.raw().binding()?.cuda_address()
            }
        }
    )*};
}

pointers!(Slice<'_, T, R, S>, SliceMut<'_, T, R, S>, Tensor<T, R, S>);

impl DynTensor {
    /// As [`Slice::cuda_ptr`].
    #[must_use]
    pub fn cuda_ptr(&self) -> Option<u64> {
        self.binding()?.cuda_address()
    }
}
