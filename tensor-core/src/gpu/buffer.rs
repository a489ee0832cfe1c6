//! Device memory, and reading it back.

use std::fmt;
use std::sync::Mutex;

use super::device::lock;
use super::driver::Allocation;
use super::faults::Taint;
use super::{Binding, Gpu, transfer};
use crate::Error;
use crate::element::{ElementType, Scalar};

/// Up to this many bytes, reading what lies between a view's elements costs less than a launch.
const SMALL_SPAN: usize = 1 << 16;

/// An allocation on a device, with the fault of any launch that wrote it. `Send` and `Sync`.
pub struct Buffer {
    gpu: Gpu,
    pub(super) ty: ElementType,
    pub(super) len: usize,
    pub(super) allocation: Allocation,
    pub(super) taint: Mutex<Taint>,
}

impl Gpu {
    pub fn zeros(self, ty: ElementType, len: usize) -> Result<Buffer, Error> {
        self.require(ty)?;
        // As words, it is cleared by whole vectors whatever its type and length.
        let words = self.context()?.size_for(ty, len)? / 4;
        let buffer = self.uninitialised(ElementType::U32, words)?;
        transfer::fill(
            Binding { buffer: &buffer, offset: 0, shape: &[words], strides: &[1] },
            Scalar::new(0u32),
        )?;
        Ok(Buffer { ty, len, ..buffer })
    }

    /// `bytes` holds elements as the host lays them out.
    pub fn upload(self, ty: ElementType, bytes: &[u8]) -> Result<Buffer, Error> {
        self.require(ty)?;
        let (context, len) = (self.context()?, bytes.len() / ty.size());
        if len == 0 {
            return self.uninitialised(ty, 0);
        }
        context.size_for(ty, len)?;
        let allocation = context.driver.upload(bytes)?;
        Ok(Buffer { gpu: self, ty, len, allocation, taint: Mutex::default() })
    }

    fn uninitialised(self, ty: ElementType, len: usize) -> Result<Buffer, Error> {
        let allocation = self.context()?.allocate(ty, len)?;
        Ok(Buffer { gpu: self, ty, len, allocation, taint: Mutex::default() })
    }
}

impl Buffer {
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    pub fn clear_error(&self) {
        *lock(&self.taint) = Taint::default();
    }

    pub(super) fn bytes(&self) -> usize {
        self.len * self.ty.size()
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` elements on {}", self.len, self.ty, self.gpu)
    }
}

impl Binding<'_> {
    /// Waits, then fills `out` with the elements in row-major order, as the host lays them out.
    /// Every value is valid for its type.
    pub fn read(&self, out: &mut [u8]) -> Result<(), Error> {
        let Buffer { gpu, ty, allocation, taint, .. } = self.buffer;
        let (context, size) = (gpu.context()?, ty.size());
        let mut taint = lock(taint).clone();
        taint.check(context)?;
        if out.is_empty() {
            return Ok(());
        }
        let (first, last) = self.span();
        let bytes = first * size / 16 * 16..(last + 1) * size;
        if bytes.len() > SMALL_SPAN && !self.is_row_major() && out.len() <= self.buffer.bytes() {
            let buffer = &gpu.uninitialised(*ty, out.len() / size)?;
            let dense =
                Binding { buffer, offset: 0, shape: self.shape, strides: &row_major(self.shape) };
            transfer::copy(dense, *self)?;
            return dense.read(out);
        }
        let origin = self.offset * size - bytes.start;
        context.driver.read(allocation, bytes, &mut |from| self.gather(from, origin, size, out))?;
        if *ty == ElementType::Bool {
            out.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }

    /// The lowest and the highest position of a view that is not empty.
    fn span(&self) -> (usize, usize) {
        let reaches =
            || self.shape.iter().zip(self.strides).map(|(&n, &stride)| (n - 1) as isize * stride);
        let [below, above] =
            [isize::min, isize::max].map(|side| reaches().map(|it| side(it, 0)).sum());
        (self.offset.wrapping_add_signed(below), self.offset.wrapping_add_signed(above))
    }

    fn is_row_major(&self) -> bool {
        let mut dense = 1;
        self.shape.iter().zip(self.strides).rev().all(|(&extent, &stride)| {
            let fits = extent == 1 || stride == dense;
            dense *= extent as isize;
            fits
        })
    }

    /// `origin` is the byte of `from` at which the view's first element starts.
    fn gather(&self, from: &[u8], origin: usize, size: usize, out: &mut [u8]) {
        if self.is_row_major() {
            return out.copy_from_slice(&from[origin..origin + out.len()]);
        }
        let inner = Binding { shape: &self.shape[1..], strides: &self.strides[1..], ..*self };
        for (position, part) in (0..).zip(out.chunks_mut(out.len() / self.shape[0])) {
            let start = origin.wrapping_add_signed(position * self.strides[0] * size as isize);
            inner.gather(from, start, size, part);
        }
    }
}

fn row_major(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|next| shape[next..].iter().product::<usize>() as isize).collect()
}
