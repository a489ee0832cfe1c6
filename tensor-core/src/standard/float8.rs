//! The conversions of the 8-bit floats, which take only integer operations and a product.

use std::fmt;

use crate::{F8E4M3, F8E5M2, kernel};

/// The size that the seven low bits stand for, if it is finite.
#[kernel(inline)]
fn decoded<const MANTISSA: u32, const BIAS: u32>(bits: u32) -> f32 {
    let least = f32::from_bits((128 - BIAS - MANTISSA) << 23);
    let normal = f32::from_bits((bits << (23 - MANTISSA)) + ((127 - BIAS) << 23));
    if bits < 1 << MANTISSA { bits as f32 * least } else { normal }
}

/// The bits of the nearest size, as if the exponent had no end.
#[kernel(inline)]
fn encoded<const MANTISSA: u32, const BIAS: u32>(size: f32) -> u32 {
    let (bits, dropped) = (size.to_bits(), 23 - MANTISSA);
    let steps = (size * f32::from_bits((126 + BIAS + MANTISSA) << 23)).round_ties_even() as u32;
    let rounded = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    if bits < (128 - BIAS) << 23 { steps } else { rounded - ((127 - BIAS) << MANTISSA) }
}

macro_rules! float8 {
    ($($type:ident $mantissa:literal $bias:literal, up to $most:literal $overflow:literal, |$bits:ident| $special:expr;)*) => {$(
        #[kernel(inline)]
        impl $type {
            /// The float with these bits.
            #[must_use]
            pub fn from_bits(bits: u8) -> Self {
                Self { bits }
            }

            /// Its bits.
            #[must_use]
            pub fn to_bits(self) -> u8 {
                self.bits
            }

            #[doc = concat!("The nearest one, or the even of two. What is too large becomes ", $overflow, ".")]
            #[must_use]
            pub fn from_f32(value: f32) -> Self {
                let size = if value.is_nan() { 0x7f } else { encoded::<$mantissa, $bias>(value.abs()).min($most) };
                Self { bits: (size | (value.to_bits() >> 24 & 0x80)) as u8 }
            }

            /// Its value, exactly.
            #[must_use]
            pub fn to_f32(self) -> f32 {
                let $bits = u32::from(self.bits) & 0x7f;
                let special: Option<f32> = $special;
                let size = special.unwrap_or(decoded::<$mantissa, $bias>($bits));
                f32::from_bits(size.to_bits() | (u32::from(self.bits) & 0x80) << 24)
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        // SAFETY: it is a transparent byte, and every byte is one of its values.
        unsafe impl bytemuck::Zeroable for $type {}
        // SAFETY: as for `Zeroable`.
        unsafe impl bytemuck::Pod for $type {}
    )*};
}

float8! {
    F8E4M3 3 7, up to 0x7e "448", |bits| (bits == 0x7f).then_some(f32::NAN);
    F8E5M2 2 15, up to 0x7c "an infinity", |bits| (bits >= 0x7c).then_some(if bits == 0x7c { f32::INFINITY } else { f32::NAN });
}
