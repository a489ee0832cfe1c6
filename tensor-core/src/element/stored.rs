//! The types that files hold and that are no [`Element`].

use super::{Element, ElementType};
use crate::Value;

/// A type that a [`DynTensor`](crate::DynTensor) or a file can hold: an [`Element`], an 8-bit float, or, with
/// the `num-complex` feature, a `Complex` of `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "no file or `DynTensor` holds `{Self}`",
    note = "they hold numbers, `bool`s, 8-bit floats, and `Complex` with the `num-complex` feature"
)]
pub trait Stored: Sealed + Value + PartialEq {
    /// This type as a value.
    const STORED_TYPE: ElementType;
}

/// Users cannot name it. All the types of one [`ElementType`] have one layout, with no padding.
pub trait Sealed {}

impl<T: Element> Sealed for T {}

#[diagnostic::do_not_recommend]
impl<T: Element> Stored for T {
    const STORED_TYPE: ElementType = T::TYPE;
}

/// A float with 4 bits of exponent and 3 of mantissa, for storage. It reaches 448, and has no infinities.
///
/// It is PyTorch's `float8_e4m3fn`. It has no arithmetic: convert it to `f32`, in kernels too.
#[derive(Clone, Copy, Default, Value)]
#[repr(transparent)]
pub struct F8E4M3 {
    pub(crate) bits: u8,
}

/// A float with 5 bits of exponent and 2 of mantissa, for storage. It reaches 57,344.
///
/// It is PyTorch's `float8_e5m2`. It has no arithmetic: convert it to `f32`, in kernels too.
#[derive(Clone, Copy, Default, Value)]
#[repr(transparent)]
pub struct F8E5M2 {
    pub(crate) bits: u8,
}

/// Stands for `Complex`, which needs a feature.
#[derive(Clone, Copy, PartialEq, Value)]
#[repr(C)]
pub(crate) struct ComplexParts<T>([T; 2]);

macro_rules! stored {
    ($($(#[$cfg:meta])? $type:ty: $variant:ident,)*) => {$(
        $(#[$cfg])?
        impl Sealed for $type {}

        $(#[$cfg])?
        #[diagnostic::do_not_recommend]
        impl Stored for $type {
            const STORED_TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

stored! {
    F8E4M3: F8E4M3,
    F8E5M2: F8E5M2,
    ComplexParts<f32>: ComplexF32,
    ComplexParts<f64>: ComplexF64,
    #[cfg(feature = "num-complex")] num_complex::Complex<f32>: ComplexF32,
    #[cfg(feature = "num-complex")] num_complex::Complex<f64>: ComplexF64,
}
