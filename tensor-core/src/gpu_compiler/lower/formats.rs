//! How values are held in registers, and their bits in memory.
//!
//! An integer of up to 32 bits is a `u32`, extended as its type's sign asks. A 64-bit one is a
//! `u64`, or its low word where that is known to suffice. `f16` and `bf16` are `f32`s.

use crate::element::ElementType::{self, Bf16, Bool, F16, F32, F64, I64, U16, U32, U64};
use crate::element::Scalar;
use crate::gpu_compiler::capabilities::Capabilities;
use crate::gpu_compiler::shader::{Builder, Value, word};
use crate::program::Primitive;

const F32_INFINITY: u64 = 0x7f80_0000;
const F16_INFINITY: u64 = 0x7c00;
/// The difference between the exponent biases, in an `f32`'s exponent field.
const REBIAS: u64 = (127 - 15) << 23;
/// The least normal `f16`, as the bits of an `f32`.
const F16_NORMAL: u64 = REBIAS + (1 << 23);
/// The steps of an `f16` subnormal in one.
const F16_SUBNORMAL_STEPS: f32 = (1 << 24) as f32;

impl Builder {
    pub fn join(&self, low: Value, high: Value) -> Value {
        self.or(self.cast(low, U64), self.shl(self.cast(high, U64), 32))
    }

    /// Truncates or extends an integer to a `u32` or a `u64`.
    pub fn resize(&self, value: Value, ty: ElementType, signed: bool) -> Value {
        if signed && (value.ty(), ty) == (U32, U64) {
            self.cast(self.cast(self.signed(value), I64), U64)
        } else {
            self.cast(value, ty)
        }
    }

    pub fn zero(&self, ty: ElementType) -> Value {
        Value::Constant(Scalar { ty, raw: 0 })
    }

    /// Wraps a `u32` to an integer type that may be narrower. Other types stay as they are.
    pub fn wrap(&self, ty: ElementType, value: Value) -> Value {
        let unused = 32u32.saturating_sub(ty.size() as u32 * 8);
        if unused == 0 || ty == Bool || ty.is_float() {
            value
        } else if ty.is_signed_integer() {
            self.with_sign(Primitive::Shr, true, self.shl(value, word(unused)), word(unused))
        } else {
            self.and(value, word(u32::MAX >> unused))
        }
    }

    /// The bits of any register, the low word first.
    pub fn words(&self, value: Value) -> Vec<Value> {
        match value.ty() {
            Bool => vec![self.select(value, word(1), 0)],
            U64 | F64 => {
                let bits = self.bit_cast(value, U64);
                vec![self.cast(bits, U32), self.cast(self.shr(bits, 32), U32)]
            }
            _ => vec![self.bit_cast(value, U32)],
        }
    }

    /// Undoes [`Self::words`].
    pub fn assemble(&self, ty: ElementType, mut next_word: impl FnMut() -> Value) -> Value {
        match ty {
            Bool => self.not(self.eq(next_word(), 0)),
            U64 | F64 => self.bit_cast(self.join(next_word(), next_word()), ty),
            _ => self.bit_cast(next_word(), ty),
        }
    }

    /// The `ty` in the low bits of a `u32` or a `u64`.
    pub fn decode(&self, ty: ElementType, bits: Value, device: &Capabilities) -> Value {
        match ty {
            Bool => self.not(self.eq(self.and(bits, 0xff), 0)),
            F32 | F64 => self.bit_cast(bits, ty),
            Bf16 => self.bit_cast(self.shl(bits, 16), F32),
            F16 if device.small_types => self.cast(self.bit_cast(self.cast(bits, U16), F16), F32),
            F16 => self.decode_f16(bits),
            _ => self.wrap(ty, bits),
        }
    }

    /// The bits of a `ty`, extended with zeros to a `u32` or a `u64`.
    pub fn encode(&self, ty: ElementType, value: Value, device: &Capabilities) -> Value {
        match ty {
            Bool => self.select(value, word(1), 0),
            F32 => self.bit_cast(value, U32),
            F64 => self.bit_cast(value, U64),
            Bf16 => {
                let bits = self.bit_cast(value, U32);
                self.select(self.holds_nan(bits), word(0x7fc0), self.drop_bits(bits, 16))
            }
            F16 if device.small_types => self.cast(self.bit_cast(self.cast(value, F16), U16), U32),
            F16 => self.encode_f16(self.bit_cast(value, U32)),
            _ if ty.size() < 4 && ty.is_signed_integer() => {
                self.and(value, (1 << (ty.size() * 8)) - 1)
            }
            _ => value,
        }
    }

    /// The nearest `ty` to a float in that type's register.
    pub fn round(&self, ty: ElementType, value: Value, device: &Capabilities) -> Value {
        match ty {
            F16 | Bf16 => self.decode(ty, self.encode(ty, value, device), device),
            _ => value,
        }
    }

    /// By its bits: drivers may assume that no float is NaN, and CubeCL's own test misses `f64`s.
    pub fn is_nan(&self, value: Value) -> Value {
        self.holds_nan(self.bit_cast(value, if value.ty() == F64 { U64 } else { U32 }))
    }

    fn holds_nan(&self, bits: Value) -> Value {
        let infinity = if bits.ty() == U64 { f64::INFINITY.to_bits() } else { F32_INFINITY };
        let unsigned = u64::MAX >> (65 - 8 * bits.ty().size());
        self.not(self.le(self.and(bits, unsigned), infinity))
    }

    /// Shifts right, rounding to the nearest and ties to even.
    fn drop_bits(&self, bits: Value, count: u64) -> Value {
        let odd = self.and(self.shr(bits, count), 1);
        self.shr(self.add(self.add(bits, (1 << (count - 1)) - 1), odd), count)
    }

    fn decode_f16(&self, bits: Value) -> Value {
        let magnitude = self.and(bits, 0x7fff);
        let shifted = self.shl(magnitude, 13);
        let step = Value::Constant(Scalar::new(1.0 / F16_SUBNORMAL_STEPS));
        let subnormal = self.bit_cast(self.mul(self.cast(magnitude, F32), step), U32);
        let is_finite = self.lt(magnitude, F16_INFINITY);
        let large =
            self.select(is_finite, self.add(shifted, REBIAS), self.or(shifted, F32_INFINITY));
        let unsigned = self.select(self.lt(magnitude, 0x400), subnormal, large);
        self.bit_cast(self.or(unsigned, self.shl(self.and(bits, 0x8000), 16)), F32)
    }

    fn encode_f16(&self, bits: Value) -> Value {
        let magnitude = self.and(bits, 0x7fff_ffff);
        let normal = self.min(self.drop_bits(self.sub(magnitude, REBIAS), 13), F16_INFINITY);
        let small = self.bit_cast(self.min(magnitude, F16_NORMAL), F32);
        let steps = self.mul(small, Value::Constant(Scalar::new(F16_SUBNORMAL_STEPS)));
        let subnormal = self.cast(self.compute(Primitive::RoundTiesEven, F32, &[steps]), U32);
        let number = self.select(self.lt(magnitude, F16_NORMAL), subnormal, normal);
        let unsigned = self.select(self.holds_nan(bits), word(0x7e00), number);
        self.or(unsigned, self.and(self.shr(bits, 16), 0x8000))
    }
}
