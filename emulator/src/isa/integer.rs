//! Integer arithmetic.

use crate::error::Result;
use crate::lower::Decoder;
use crate::machine::registers::lanes;
use crate::ptx::Type;

pub fn decode(decoder: &mut Decoder, ty: Type) -> Result {
    let part = decoder.one_of(&["lo", "hi", "wide"]);
    let sets_carry = decoder.flag("cc");
    if sets_carry || matches!(decoder.name, "addc" | "subc" | "madc") {
        return with_carry(decoder, ty, part == Some("hi"), sets_carry);
    }
    let product = move |a, b| ty.integer(a).wrapping_mul(ty.integer(b));
    let high = move |a, b| (product(a, b) >> ty.bits()) as u64;
    match (decoder.name, part) {
        ("add", None) if decoder.flag("sat") => decoder.binary(i32::saturating_add),
        ("sub", None) if decoder.flag("sat") => decoder.binary(i32::saturating_sub),
        ("add", None) => with_integer!(decoder, ty, T => decoder.binary(T::wrapping_add)),
        ("sub", None) => with_integer!(decoder, ty, T => decoder.binary(T::wrapping_sub)),
        ("neg", None) => {
            with_integer!(decoder, ty, T => decoder.unary(T::wrapping_neg); S16 i16, S32 i32, S64 i64)
        }
        ("abs", None) => {
            with_integer!(decoder, ty, T => decoder.unary(T::wrapping_abs); S16 i16, S32 i32, S64 i64)
        }
        ("min", None) => with_integer!(decoder, ty, T => decoder.binary(<T as Ord>::min)),
        ("max", None) => with_integer!(decoder, ty, T => decoder.binary(<T as Ord>::max)),
        ("mul", Some("lo")) => with_integer!(decoder, ty, T => decoder.binary(T::wrapping_mul)),
        ("mad", Some("lo")) => {
            with_integer!(decoder, ty, T => decoder.ternary(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)))
        }
        ("mul", Some("hi")) if ty == Type::U32 => {
            decoder.binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        ("mul", Some("hi")) => decoder.by_lane(ty, [ty; 2], move |[a, b]| high(a, b)),
        ("mad", Some("hi")) => {
            decoder.by_lane(ty, [ty; 3], move |[a, b, c]| high(a, b).wrapping_add(c))
        }
        ("mul" | "mad", Some("wide")) => widening(decoder, ty),
        ("div" | "rem", None) => divide(decoder, ty),
        ("sad", None) => decoder.by_lane(ty, [ty; 3], move |[a, b, c]| {
            c.wrapping_add(ty.integer(a).abs_diff(ty.integer(b)) as u64)
        }),
        ("mul24" | "mad24", Some(part)) => {
            let shift = if part == "hi" { 16 } else { 0 };
            let low_24 = move |bits: u64| ty.integer(bits << 8) >> 8;
            let product = move |a, b| ((low_24(a) * low_24(b)) >> shift) as u64;
            match decoder.name {
                "mul24" => decoder.by_lane(ty, [ty; 2], move |[a, b]| product(a, b)),
                _ => decoder.by_lane(ty, [ty; 3], move |[a, b, c]| product(a, b).wrapping_add(c)),
            }
        }
        _ => Err(decoder.unknown()),
    }
}

/// `dp4a` and `dp2a`, whose two types give the signs of the parts. The latter takes two halves
/// of `a`, and two of the bytes of `b`.
pub fn dot(decoder: &mut Decoder) -> Result {
    decoder.needs(61)?;
    let terms = if decoder.name == "dp2a" { 2 } else { 4 };
    let first = if terms == 2 && !decoder.flag("lo") && decoder.flag("hi") { 2 } else { 0 };
    let types = [decoder.ty()?, decoder.ty()?];
    let part = move |side: usize, word: u64, bits: u32, at: u32| {
        let raised = word << (64 - bits * (at + 1));
        if types[side] == Type::S32 {
            raised.cast_signed() >> (64 - bits)
        } else {
            (raised >> (64 - bits)).cast_signed()
        }
    };
    decoder.by_lane(Type::U32, [Type::U32; 3], move |[a, b, total]| {
        let products = (0..terms).map(|at| part(0, a, 32 / terms, at) * part(1, b, 8, first + at));
        total.wrapping_add_signed(products.sum())
    })
}

fn widening(decoder: &mut Decoder, ty: Type) -> Result {
    macro_rules! widen {
        ($narrow:ty, $wide:ty) => {{
            let product = |a: $narrow, b: $narrow| <$wide>::from(a) * <$wide>::from(b);
            match decoder.name {
                "mul" => decoder.binary(product),
                _ => decoder.ternary(move |a, b, c: $wide| product(a, b).wrapping_add(c)),
            }
        }};
    }
    match ty {
        Type::U16 => widen!(u16, u32),
        Type::S16 => widen!(i16, i32),
        Type::U32 => widen!(u32, u64),
        Type::S32 => widen!(i32, i64),
        _ => Err(decoder.unknown()),
    }
}

/// Division by zero is unspecified, and gives all ones.
fn divide(decoder: &mut Decoder, ty: Type) -> Result {
    decoder.charge(16);
    if decoder.name == "div" {
        with_integer!(decoder, ty, T => decoder.binary(|a: T, b: T| if b == 0 { !0 } else { a.wrapping_div(b) }))
    } else {
        with_integer!(decoder, ty, T => decoder.binary(|a: T, b: T| if b == 0 { !0 } else { a.wrapping_rem(b) }))
    }
}

fn with_carry(decoder: &mut Decoder, ty: Type, high: bool, sets_carry: bool) -> Result {
    let (uses_carry, subtracts) = (decoder.name.ends_with('c'), decoder.name.starts_with("sub"));
    let (d, a, b) = (decoder.result(ty)?, decoder.source(1, ty)?, decoder.source(2, ty)?);
    let addend = decoder.name.starts_with("mad").then(|| decoder.source(3, ty)).transpose()?;
    let carry = decoder.rows.carry();
    let unsigned = move |bits: u64| i128::from(bits & (u64::MAX >> (64 - ty.bits())));
    decoder.compute(move |file, mask| {
        for lane in lanes(mask) {
            let (mut a, mut b) = (file.lane(a, lane), file.lane(b, lane));
            if let Some(addend) = addend {
                let product = ty.integer(a).wrapping_mul(ty.integer(b));
                (a, b) = (
                    (if high { product >> ty.bits() } else { product }) as u64,
                    file.lane(addend, lane),
                );
            }
            let b = unsigned(b) + i128::from(uses_carry && file.lane(carry, lane) == 1);
            let total = if subtracts { unsigned(a) - b } else { unsigned(a) + b };
            file.set_lane(d, lane, total as u64);
            if sets_carry {
                file.set_lane(carry, lane, u64::from(total >> ty.bits() != 0));
            }
        }
    });
    Ok(())
}
