use std::array;
use std::ops::{BitOr, Shl, Shr};

use crate::{Float, Integer, Value, bf16, f16};

/// Lets rustc check generic code that calls what each integer has of its own.
pub trait Inherent:
    Integer + BitOr<Output = Self> + Shl<usize, Output = Self> + Shr<usize, Output = Self>
{
    fn overflowing_add(self, other: Self) -> (Self, bool);
    fn overflowing_sub(self, other: Self) -> (Self, bool);
    fn overflowing_mul(self, other: Self) -> (Self, bool);
}

/// A number of `N` bytes.
pub trait Bytes<const N: usize> {}

macro_rules! inherent {
    (@each $($name:ident)*) => {$(
        fn $name(self, other: Self) -> (Self, bool) {
            self.$name(other)
        }
    )*};
    ($($type:ty)*) => {$(
        impl Inherent for $type {
            inherent!(@each overflowing_add overflowing_sub overflowing_mul);
        }
    )*};
}

macro_rules! bytes {
    ($($type:ty)*) => { $(impl Bytes<{ size_of::<$type>() }> for $type {})* };
}

inherent!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
bytes!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64);

#[crate::kernel(inline)]
fn checked<T: Value>((value, overflows): (T, bool)) -> Option<T> {
    if overflows { None } else { Some(value) }
}

/// Whether `a / b` has no value.
#[crate::kernel(inline)]
fn cannot_divide<T: Integer + Inherent>(a: T, b: T) -> bool {
    b == T::ZERO || (T::MIN < T::ZERO && a == T::MIN && b.overflowing_add(T::ONE).0 == T::ZERO)
}

#[crate::kernel(inline)]
fn bytes_of<T: Integer + Inherent, const N: usize>(value: T, is_reversed: bool) -> [u8; N] {
    array::from_fn(|at| (value >> (8 * if is_reversed { N - 1 - at } else { at })).cast())
}

#[crate::kernel(inline)]
fn of_bytes<T: Integer + Inherent, const N: usize>(bytes: [u8; N], is_reversed: bool) -> T {
    (0..N).fold(T::ZERO, |low, at| {
        low | bytes[if is_reversed { N - 1 - at } else { at }].cast::<T>() << (8 * at)
    })
}

methods! {
    OfIntegers[] for [T: Integer + Inherent] T as OfIntegers {
        fn __overflowing_add(self, other: Self) -> (Self, bool) { self.overflowing_add(other) }
        fn __overflowing_sub(self, other: Self) -> (Self, bool) { self.overflowing_sub(other) }
        fn __overflowing_mul(self, other: Self) -> (Self, bool) { self.overflowing_mul(other) }
        fn __checked_add(self, other: Self) -> Option<Self> { checked(self.overflowing_add(other)) }
        fn __checked_sub(self, other: Self) -> Option<Self> { checked(self.overflowing_sub(other)) }
        fn __checked_mul(self, other: Self) -> Option<Self> { checked(self.overflowing_mul(other)) }
        fn __checked_neg(self) -> Option<Self> { checked(T::ZERO.overflowing_sub(self)) }
        fn __checked_abs(self) -> Option<Self> {
            if self < T::ZERO { checked(T::ZERO.overflowing_sub(self)) } else { Some(self) }
        }
        fn __checked_div(self, other: Self) -> Option<Self> {
            if cannot_divide(self, other) { None } else { Some(self / other) }
        }
        fn __checked_rem(self, other: Self) -> Option<Self> {
            if cannot_divide(self, other) { None } else { Some(self % other) }
        }
        fn __checked_shl(self, by: u32) -> Option<Self> { checked((self << by as usize, by >= T::__WIDTH)) }
        fn __checked_shr(self, by: u32) -> Option<Self> { checked((self >> by as usize, by >= T::__WIDTH)) }
        fn __checked_pow(self, exponent: u32) -> Option<Self> {
            let (mut power, mut base, mut left) = (T::ONE, self, exponent);
            while left > 0 {
                if left % 2 == 1 {
                    power = checked(power.overflowing_mul(base))?;
                }
                left /= 2;
                if left > 0 {
                    base = checked(base.overflowing_mul(base))?;
                }
            }
            Some(power)
        }
    }

    OfUnsigned[S: Value] for [T: Integer<__Signed = S> + Inherent, S: Integer] T as OfUnsigned<S> {
        fn __wrapping_add_signed(self, offset: S) -> Self { self.overflowing_add(offset.cast()).0 }
        fn __checked_add_signed(self, offset: S) -> Option<Self> {
            let (sum, carries) = self.overflowing_add(offset.cast());
            checked((sum, carries != (offset < S::ZERO)))
        }
        fn __saturating_add_signed(self, offset: S) -> Self {
            let (sum, carries) = self.overflowing_add(offset.cast());
            if carries == (offset < S::ZERO) { sum } else if carries { T::MAX } else { T::ZERO }
        }
    }

    OfIntegerBytes[const N: usize] for [T: Integer + Inherent + Bytes<N>, const N: usize] T as OfIntegerBytes<N> {
        fn __to_le_bytes(self) -> [u8; N] { bytes_of(self, false) }
        fn __to_be_bytes(self) -> [u8; N] { bytes_of(self, true) }
        fn __from_le_bytes(bytes: [u8; N]) -> Self { of_bytes(bytes, false) }
        fn __from_be_bytes(bytes: [u8; N]) -> Self { of_bytes(bytes, true) }
    }

    OfFloatBytes[const N: usize] for [T: Float<__Bits: Inherent> + Bytes<N>, const N: usize] T as OfFloatBytes<N> {
        fn __to_le_bytes(self) -> [u8; N] { bytes_of(self.to_bits(), false) }
        fn __to_be_bytes(self) -> [u8; N] { bytes_of(self.to_bits(), true) }
        fn __from_le_bytes(bytes: [u8; N]) -> Self { T::from_bits(of_bytes(bytes, false)) }
        fn __from_be_bytes(bytes: [u8; N]) -> Self { T::from_bits(of_bytes(bytes, true)) }
    }
}
