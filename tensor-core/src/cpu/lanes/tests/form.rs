//! The methods of [`Widen`] for one type at one level, behind a trait object.

use std::any::type_name;
use std::marker::PhantomData;

use super::blob::Blob;
use crate::cpu::lanes::{Lanes, Wide, Widen};

/// A value is the low bytes of a `u128`, from which the bits outside `valid` are dropped.
pub struct Form {
    pub name: &'static str,
    pub size: usize,
    /// Any subset of these bits is a value.
    pub valid: u128,
    pub methods: Box<dyn Methods>,
}

impl Form {
    /// # Safety
    ///
    /// `T` has no padding, and any subset of the bits of `ones` is a `T`.
    pub unsafe fn new<T: Widen, L: Lanes>(l: L, ones: T) -> Self {
        let valid = to_bits(ones);
        let methods = Box::new(MethodsOf::<T, L> { l, valid, ty: PhantomData });
        Self { name: type_name::<T>(), size: size_of::<T>(), valid, methods }
    }

    pub fn pack(&self, values: &[u128]) -> Blob {
        assert_eq!(values.len(), self.methods.width());
        let mut buffer = [0u128; 65];
        let start = buffer.as_mut_ptr().cast::<u8>();
        for (lane, &value) in values.iter().enumerate() {
            // SAFETY: the buffer has 16 bytes for each lane.
            unsafe {
                start.add(lane * self.size).cast::<u128>().write_unaligned(value & self.valid)
            };
        }
        // SAFETY: the buffer is aligned, and holds a value for each lane.
        unsafe { self.methods.load(start) }
    }

    pub fn unpack(&self, of: &Blob) -> Vec<u128> {
        let mut buffer = [0u128; 65];
        let start = buffer.as_mut_ptr().cast::<u8>();
        let mut values = vec![u128::MAX >> (128 - 8 * self.size); self.methods.width()];
        // SAFETY: the buffer is aligned, and has 16 bytes for each lane.
        unsafe {
            self.methods.store(start, of);
            for (lane, value) in values.iter_mut().enumerate() {
                *value &= start.add(lane * self.size).cast::<u128>().read_unaligned();
            }
        }
        values
    }
}

/// Each has the contract of the method of [`Widen`] that it calls.
pub trait Methods: Send + Sync {
    fn width(&self) -> usize;
    fn splat(&self, value: u128) -> Blob;
    fn select(&self, on: &Blob, yes: &Blob, no: &Blob) -> Blob;
    fn lane(&self, of: &Blob, lane: usize) -> u128;
    fn with_lane(&self, of: &Blob, lane: usize, value: u128) -> Blob;
    fn hand_up(&self, of: &Blob, by: usize, fill: u128) -> Blob;
    unsafe fn load(&self, from: *const u8) -> Blob;
    unsafe fn store(&self, to: *mut u8, value: &Blob);
    unsafe fn load_at(&self, mask: &Blob, base: *const u8, offsets: &Blob) -> Blob;
    unsafe fn store_at(&self, mask: &Blob, base: *mut u8, offsets: &Blob, value: &Blob);
}

struct MethodsOf<T, L> {
    l: L,
    valid: u128,
    ty: PhantomData<fn(T)>,
}

#[repr(C)]
union Either<T: Copy> {
    value: T,
    bits: u128,
}

fn to_bits<T: Copy>(value: T) -> u128 {
    let mut either = Either { bits: 0 };
    either.value = value;
    // SAFETY: the caller of `Form::new` promised that there is no padding.
    unsafe { either.bits }
}

impl<T: Widen, L> MethodsOf<T, L> {
    fn value(&self, bits: u128) -> T {
        const { assert!(size_of::<T>() <= 16) };
        // SAFETY: the caller of `Form::new` promised that these bits are a `T`.
        unsafe { Either { bits: bits & self.valid }.value }
    }
}

impl<T: Widen, L: Lanes> Methods for MethodsOf<T, L> {
    fn width(&self) -> usize {
        L::WIDTH
    }

    fn splat(&self, value: u128) -> Blob {
        Blob::new(T::__splat(self.l, self.value(value)))
    }

    fn select(&self, on: &Blob, yes: &Blob, no: &Blob) -> Blob {
        Blob::new(T::__select(self.l, on.get(), yes.get(), no.get()))
    }

    fn lane(&self, of: &Blob, lane: usize) -> u128 {
        to_bits(T::__lane(self.l, &of.get(), lane))
    }

    fn with_lane(&self, of: &Blob, lane: usize, value: u128) -> Blob {
        let mut wide: Wide<T, L> = of.get();
        T::__set_lane(self.l, &mut wide, lane, self.value(value));
        Blob::new(wide)
    }

    fn hand_up(&self, of: &Blob, by: usize, fill: u128) -> Blob {
        Blob::new(T::__hand_up(self.l, of.get(), by, self.value(fill)))
    }

    unsafe fn load(&self, from: *const u8) -> Blob {
        // SAFETY: the caller's promise.
        Blob::new(unsafe { T::__load(self.l, from.cast()) })
    }

    unsafe fn store(&self, to: *mut u8, value: &Blob) {
        // SAFETY: the caller's promise.
        unsafe { T::__store(self.l, to.cast(), value.get()) }
    }

    unsafe fn load_at(&self, mask: &Blob, base: *const u8, offsets: &Blob) -> Blob {
        // SAFETY: the caller's promise.
        Blob::new(unsafe { T::__load_at(self.l, mask.get(), base.cast(), offsets.get()) })
    }

    unsafe fn store_at(&self, mask: &Blob, base: *mut u8, offsets: &Blob, value: &Blob) {
        // SAFETY: the caller's promise.
        unsafe { T::__store_at(self.l, mask.get(), base.cast(), offsets.get(), value.get()) }
    }
}
