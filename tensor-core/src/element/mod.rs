//! Numbers and `bool`, and the values that are made of them.

mod convert;
mod float;
mod number;
#[allow(missing_docs, reason = "only generated code uses it")]
mod packing;
pub mod same;
#[allow(missing_docs, reason = "only generated code uses it")]
mod scalar;
mod value;
pub mod widening;

use std::fmt::{self, Debug, Display};

use half::{bf16, f16};

pub(crate) use convert::{EXCESS_OF_DOUBLE, concretely, convert, retype};
pub use float::{Float, OrderedFloat, Real};
pub(crate) use number::unless_nan;
pub use number::{Integer, Number, Ordered, OrderedByReference, Unsigned};
pub use packing::Packing;
pub use scalar::Scalar;
pub(crate) use value::for_tuples;
pub use value::{Field, NotArray, Structure, Value, zeroed};

/// A [`Value`] that has no parts: a primitive number, [`struct@f16`], [`bf16`] or `bool`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or a `bool`",
    note = "the element types are the primitive numbers up to 64 bits, `f16`, `bf16` and `bool`"
)]
pub trait Element: Bits + NotArray + Default + PartialOrd + Debug + Display {
    /// This type as a value.
    const TYPE: ElementType;
}

/// An element's bit pattern, zero-extended. Users cannot name this trait, so it seals [`Element`].
pub trait Bits: Sized {
    #[doc(hidden)]
    fn __to_raw(self) -> u64;
    #[doc(hidden)]
    fn __from_raw(raw: u64) -> Self;
}

macro_rules! elements {
    ($($variant:ident $type:ident: |$value:ident| $to_raw:expr, |$raw:ident| $from_raw:expr;)*) => {
        /// An [`Element`] type as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        impl ElementType {
            /// The bytes that one element takes.
            #[must_use]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>(),)*
                }
            }
        }

        impl Display for ElementType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => stringify!($type),)*
                })
            }
        }

        $(
            impl Element for $type {
                const TYPE: ElementType = ElementType::$variant;
            }

            #[allow(clippy::unnecessary_cast)]
            impl Bits for $type {
                #[inline(always)]
                fn __to_raw(self) -> u64 {
                    let $value = self;
                    $to_raw as u64
                }

                #[inline(always)]
                fn __from_raw($raw: u64) -> Self {
                    $from_raw
                }
            }
        )*
    };
}

elements! {
    F16 f16: |x| x.to_bits(), |raw| f16::from_bits(raw as u16);
    Bf16 bf16: |x| x.to_bits(), |raw| bf16::from_bits(raw as u16);
    F32 f32: |x| x.to_bits(), |raw| f32::from_bits(raw as u32);
    F64 f64: |x| x.to_bits(), |raw| f64::from_bits(raw);
    I8 i8: |x| x.cast_unsigned(), |raw| raw as i8;
    I16 i16: |x| x.cast_unsigned(), |raw| raw as i16;
    I32 i32: |x| x.cast_unsigned(), |raw| raw as i32;
    I64 i64: |x| x.cast_unsigned(), |raw| raw as i64;
    Isize isize: |x| x.cast_unsigned(), |raw| raw as isize;
    U8 u8: |x| x, |raw| raw as u8;
    U16 u16: |x| x, |raw| raw as u16;
    U32 u32: |x| x, |raw| raw as u32;
    U64 u64: |x| x, |raw| raw;
    Usize usize: |x| x, |raw| raw as usize;
    Bool bool: |x| x, |raw| raw != 0;
}

impl ElementType {
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Whether `mma` gives what `*` and `sum()` do. It would widen a narrow factor, and wrap an index.
    pub(crate) const fn multiplies_plainly(self) -> bool {
        self.size() >= 4 && !matches!(self, Self::Usize | Self::Isize)
    }

    pub(crate) const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    /// What its elements need in another library's memory.
    #[cfg(feature = "dlpack")]
    pub(crate) fn layout(self) -> std::alloc::Layout {
        std::alloc::Layout::from_size_align(self.size(), self.size()).expect("it is a power of two")
    }

    /// The unsigned integer of its size.
    pub(crate) const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// Whether overflow is a fault. Other integers wrap.
    pub(crate) const fn is_index(self) -> bool {
        matches!(self, Self::Usize | Self::Isize)
    }
}

#[cfg(not(target_pointer_width = "64"))]
compile_error!("tensor-core needs a 64-bit target: `usize` is 64 bits wide on every device");
