//! Device memory, and reading it back.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::borrowed::Marks;
use super::faults::Taint;
use super::{Binding, Gpu, transfer};
use crate::Error;
use crate::element::{ElementType, Scalar};
use crate::gpu_compiler::analysis::Argument;
use crate::gpu_driver::interface::Allocation;
use crate::gpu_driver::sync::lock;

/// Up to this many bytes, reading what lies between a view's elements costs less than a launch.
const SMALL_SPAN: usize = 1 << 16;
/// Where in foreign memory a binding may start, so that a view's offset tells its alignment.
const WINDOW_ALIGNMENT: usize = 256;

/// Whose memory a buffer is. In another library's, offsets count from address zero.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only CUDA has foreign memory"))]
pub enum Kind {
    Owned,
    /// The `len` elements that another library has handed over.
    Adopted {
        is_read_only: bool,
    },
    /// Stands for all memory of which we have only views.
    Borrowed,
}

/// An allocation on a device, with the fault of any launch that wrote it. `Send` and `Sync`.
pub struct Buffer {
    gpu: Gpu,
    pub(super) ty: ElementType,
    pub(super) len: usize,
    pub(super) allocation: Allocation,
    pub(super) kind: Kind,
    /// How many elements its tensor has, which leaves out any padding.
    pub(super) reached: usize,
    /// Made when it first has a taint.
    mark: OnceLock<Arc<Mutex<Taint>>>,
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
        Ok(Buffer { ty, len, reached: len, ..buffer })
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
        Ok(Buffer::new(self, (ty, len), Kind::Owned, allocation))
    }

    fn uninitialised(self, ty: ElementType, len: usize) -> Result<Buffer, Error> {
        let allocation = self.context()?.allocate(ty, len)?;
        Ok(Buffer::new(self, (ty, len), Kind::Owned, allocation))
    }
}

impl Buffer {
    pub(super) fn new(
        gpu: Gpu,
        (ty, len): (ElementType, usize),
        kind: Kind,
        allocation: Allocation,
    ) -> Self {
        Self { gpu, ty, len, allocation, kind, reached: len, mark: OnceLock::new() }
    }

    pub fn is_read_only(&self) -> bool {
        self.kind == Kind::Adopted { is_read_only: true }
    }

    /// Whether equal offsets, in bytes, are the same place in both.
    pub fn shares_addresses(&self, other: &Self) -> bool {
        let are_foreign = self.kind != Kind::Owned && other.kind != Kind::Owned;
        std::ptr::eq(self, other) || (are_foreign && self.gpu == other.gpu)
    }

    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// Its tensor now has this many elements, so writing them all replaces its error.
    pub fn set_reached(&mut self, elements: usize) {
        self.reached = elements;
    }

    pub fn clear_error(&self) {
        if let Ok(context) = self.gpu.context() {
            self.take_taint().excuse(context);
        }
    }

    pub(super) fn take_taint(&self) -> Taint {
        self.mark.get().map(|mark| std::mem::take(&mut *lock(mark))).unwrap_or_default()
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
        let Buffer { gpu, ty, allocation, .. } = self.buffer;
        let (context, size) = (gpu.context()?, ty.size());
        self.taint().check(context)?;
        context.log.check_strays(context)?;
        if out.is_empty() {
            return Ok(());
        }
        let span = self.span();
        let bytes = span.start * size / 16 * 16..span.end * size;
        if self.is_row_major() {
            context.driver.read_into(allocation, self.offset * size, out)?;
        } else if bytes.len() > SMALL_SPAN && out.len() / size <= self.bound().len() {
            let buffer = &gpu.uninitialised(*ty, out.len() / size)?;
            let dense =
                Binding { buffer, offset: 0, shape: self.shape, strides: &row_major(self.shape) };
            transfer::copy(dense, *self)?;
            return dense.read(out);
        } else {
            let origin = self.offset * size - bytes.start;
            context
                .driver
                .read(allocation, bytes, &mut |from| self.gather(from, origin, size, out))?;
        }
        if *ty == ElementType::Bool {
            out.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }

    /// The faults that its elements may have been computed from.
    pub(super) fn taint(&self) -> Taint {
        match self.marks() {
            Some(marks) => marks.on(self.addresses()),
            None => self.buffer.mark.get().map(|mark| lock(mark).clone()).unwrap_or_default(),
        }
    }

    pub(super) fn spoil(&self, taint: Taint) {
        let (false, Ok(context)) = (taint.is_clean(), self.buffer.gpu.context()) else { return };
        match self.marks() {
            Some(marks) => marks.add(self.addresses(), taint),
            None => lock(self.buffer.mark.get_or_init(|| context.log.new_mark())).merge(taint),
        }
    }

    fn marks(&self) -> Option<&'static Marks> {
        let Buffer { gpu, kind: Kind::Borrowed, .. } = self.buffer else { return None };
        Some(&gpu.context().ok()?.marks)
    }

    fn addresses(&self) -> Range<usize> {
        let (span, size) = (self.span(), self.buffer.ty.size());
        span.start * size..span.end * size
    }

    /// The positions that a shader is bound to.
    pub(super) fn bound(&self) -> Range<usize> {
        if self.buffer.kind == Kind::Owned {
            return 0..self.buffer.len;
        }
        let (span, step) = (self.span(), WINDOW_ALIGNMENT / self.buffer.ty.size());
        span.start / step * step..span.end
    }

    pub(super) fn as_argument(&self) -> Argument<'_> {
        let Self { buffer, offset, shape, strides } = *self;
        Argument {
            ty: buffer.ty,
            offset,
            shape,
            strides,
            needs_wide_addresses: self.bound().len() * buffer.ty.size() > u32::MAX as usize,
            buffer: self.shared_buffer(),
        }
    }

    /// One binding can serve the views for which this gives the same number.
    pub(super) fn shared_buffer(&self) -> Option<usize> {
        (self.buffer.kind == Kind::Owned).then(|| std::ptr::from_ref(self.buffer).addr())
    }

    /// A new buffer in which these strides fit at the same alignment, and the offset there.
    pub(super) fn twin(&self) -> Result<(Buffer, usize), Error> {
        let span = self.span();
        let start = span.start / 16 * 16;
        Ok((self.buffer.gpu.uninitialised(self.buffer.ty, span.end - start)?, self.offset - start))
    }

    /// From the lowest position to past the highest.
    fn span(&self) -> Range<usize> {
        if self.shape.contains(&0) {
            return self.offset..self.offset;
        }
        let reaches =
            || self.shape.iter().zip(self.strides).map(|(&n, &stride)| (n - 1) as isize * stride);
        let [below, above] =
            [isize::min, isize::max].map(|side| reaches().map(|it| side(it, 0)).sum());
        self.offset.wrapping_add_signed(below)..self.offset.wrapping_add_signed(above) + 1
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
