//! A value whose type is known only at run time.

use std::any::TypeId;
use std::mem::MaybeUninit;

/// Like `dyn Any`, but `Copy`, as a machine's values must be.
#[derive(Clone, Copy)]
pub struct Blob<const SIZE: usize = 640> {
    ty: TypeId,
    bytes: MaybeUninit<[u8; SIZE]>,
}

/// Enough for any mask.
pub type MaskBlob = Blob<64>;

#[repr(C)]
union Either<T: Copy, const SIZE: usize> {
    value: T,
    bytes: MaybeUninit<[u8; SIZE]>,
}

impl<const SIZE: usize> Blob<SIZE> {
    pub fn new<T: Copy + Send + Sync + 'static>(value: T) -> Self {
        const { assert!(size_of::<T>() <= SIZE) };
        // SAFETY: any bytes are a valid `MaybeUninit`.
        Self { ty: const { TypeId::of::<T>() }, bytes: unsafe { Either { value }.bytes } }
    }

    pub fn get<T: Copy + 'static>(&self) -> T {
        assert!(self.ty == const { TypeId::of::<T>() });
        // SAFETY: the bytes came from a `T`.
        unsafe { Either { bytes: self.bytes }.value }
    }
}
