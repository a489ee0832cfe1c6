//! Floating-point formats, and rounding into them exactly once.

use crate::lower::Decoder;
use crate::ptx::Type;

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Rounding {
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "rn" => Self::Nearest,
            "rz" => Self::Zero,
            "rm" => Self::Down,
            "rp" => Self::Up,
            _ => return None,
        })
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A real number, as the nearest `f64` and something with the sign of what that leaves over.
#[derive(Clone, Copy)]
pub struct Exact {
    pub value: f64,
    pub rest: f64,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        Self { value, rest: 0.0 }
    }
}

impl Exact {
    /// An infinity made from finite operands stands for a finite number.
    fn new(value: f64, rest: f64, operands_are_finite: bool) -> Self {
        let rest = if value.is_infinite() { -value } else { rest };
        Self { value, rest: if operands_are_finite && !rest.is_nan() { rest } else { 0.0 } }
    }

    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        // Rounding down makes an exact zero negative.
        let value = if rounding == Rounding::Down { -(-a - b) } else { a + b };
        let part = value - a;
        Self::new(value, (a - (value - part)) + (b - part), a.is_finite() && b.is_finite())
    }

    pub fn product(a: f64, b: f64) -> Self {
        Self::new(a * b, a.mul_add(b, -(a * b)), a.is_finite() && b.is_finite())
    }

    /// The rest is found by Boldo and Muller's method.
    pub fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> Self {
        let product = Self::product(a, b);
        if product.rest == 0.0 {
            return Self::sum(product.value, c, rounding);
        }
        let value = a.mul_add(b, c);
        let low = Self::sum(c, product.rest, rounding);
        let high = Self::sum(product.value, low.value, rounding);
        Self::new(value, (high.value - value) + high.rest + low.rest, c.is_finite())
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        Self::new(
            a / b,
            (-(a / b)).mul_add(b, a) * b.signum(),
            a.is_finite() && b.is_finite() && b != 0.0,
        )
    }

    pub fn root(a: f64) -> Self {
        let value = a.sqrt();
        Self::new(value, (-value).mul_add(value, a), a.is_finite())
    }

    pub fn integer(value: i128) -> Self {
        Self { value: value as f64, rest: (value - value as f64 as i128) as f64 }
    }

    fn neighbour(self) -> f64 {
        if self.rest > 0.0 { self.value.next_up() } else { self.value.next_down() }
    }
}

/// The numbers of fraction bits and the least normal exponent.
fn format(ty: Type) -> (i32, i32) {
    match ty {
        Type::F16 => (10, -14),
        Type::Bf16 => (7, -126),
        Type::F64 => (52, -1022),
        _ => (23, -126),
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline]
pub fn value_of(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F64 => f64::from_bits(bits),
        Type::Bf16 => f32::from_bits((bits as u32) << 16).into(),
        Type::F16 => half_to_single(bits as u16).into(),
        _ => f32::from_bits(bits as u32).into(),
    }
}

#[inline]
pub fn half_to_single(bits: u16) -> f32 {
    let (sign, rest) = (u32::from(bits >> 15) << 31, u32::from(bits & 0x7fff));
    let magnitude = match rest {
        ..0x400 => (rest as f32 / 16_777_216.0).to_bits(),
        0x7c00.. => rest << 13 | 0x7f80_0000,
        _ => (rest << 13) + ((127 - 15) << 23),
    };
    f32::from_bits(sign | magnitude)
}

pub fn is_subnormal(ty: Type, value: f64) -> bool {
    value != 0.0 && value.abs() < power_of_two(format(ty).1)
}

pub fn round(ty: Type, exact: Exact, rounding: Rounding) -> u64 {
    let Exact { value, rest } = exact;
    if ty == Type::F64 {
        let moves = match rounding {
            Rounding::Nearest => false,
            Rounding::Zero => rest != 0.0 && (rest < 0.0) != (value < 0.0),
            Rounding::Down => rest < 0.0,
            Rounding::Up => rest > 0.0,
        };
        return (if moves { exact.neighbour() } else { value }).to_bits();
    }
    let ((fraction_bits, least), sign_bit) = (format(ty), 1u64 << (ty.bits() - 1));
    if value.is_nan() {
        return sign_bit - 1;
    }
    let sign = if value.is_sign_negative() { sign_bit } else { 0 };
    let infinity = (sign_bit - 1) >> fraction_bits << fraction_bits;
    if value.is_infinite() {
        return sign | infinity;
    }
    // Rounding to odd first keeps the second rounding from erring.
    let value =
        if rest != 0.0 && value.to_bits().is_multiple_of(2) { exact.neighbour() } else { value };
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
    let steps = rounding.to_integer(value * power_of_two(fraction_bits - exponent)).abs() as u64;
    let magnitude = (((exponent - least) as u64) << fraction_bits) + steps;
    let outward = if sign == 0 { Rounding::Up } else { Rounding::Down };
    let reaches_infinity = rounding == Rounding::Nearest || rounding == outward;
    sign | magnitude.min(infinity - u64::from(!reaches_infinity))
}

/// The modifiers that say how an instruction reads and writes floating-point numbers.
#[derive(Clone, Copy, PartialEq, Default)]
pub struct Mode {
    pub rounding: Rounding,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Mode {
    pub fn take(decoder: &mut Decoder) -> Self {
        Self {
            rounding: decoder.take(Rounding::named).unwrap_or_default(),
            flushes: decoder.flag("ftz"),
            saturates: decoder.flag("sat"),
            rectifies: decoder.flag("relu"),
        }
    }

    #[inline]
    pub fn read(self, ty: Type, bits: u64) -> f64 {
        let value = value_of(ty, bits);
        if self.flushes && is_subnormal(ty, value) { 0f64.copysign(value) } else { value }
    }

    #[inline]
    pub fn write(self, ty: Type, mut exact: Exact) -> u64 {
        if (self.saturates || self.rectifies) && exact.value <= 0.0
            || self.saturates && exact.value.is_nan()
        {
            exact = 0.0.into();
        } else if self.saturates && (exact.value, exact.rest) > (1.0, 0.0) {
            exact = 1.0.into();
        }
        let bits = round(ty, exact, self.rounding);
        if self.flushes && is_subnormal(ty, value_of(ty, bits)) {
            bits & 1 << (ty.bits() - 1)
        } else {
            bits
        }
    }
}

/// Applies `f` to the operands' bits, or to each half of packed pairs.
#[inline]
pub fn per_element<const N: usize>(ty: Type, bits: [u64; N], f: impl Fn([u64; N]) -> u64) -> u64 {
    if ty == ty.element() {
        f(bits)
    } else {
        f(bits.map(|it| it & 0xffff)) | f(bits.map(|it| it >> 16)) << 16
    }
}
