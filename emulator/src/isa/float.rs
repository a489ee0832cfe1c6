//! Floating-point arithmetic. Approximate forms are computed as well as the host can.

use super::rounding::{Exact, Mode, is_subnormal, per_element, value_of};
use crate::error::Result;
use crate::lower::Decoder;
use crate::ptx::Type;

pub fn decode(decoder: &mut Decoder, ty: Type) -> Result {
    let mode = Mode::take(decoder);
    let propagates_nan = decoder.flag("NaN");
    if decoder.one_of(&["approx", "full"]).is_some()
        || matches!(decoder.name, "div" | "rcp" | "sqrt")
    {
        decoder.charge(4);
    }
    macro_rules! on_host {
        ($float:ty) => {
            match decoder.name {
                "add" => return decoder.binary(|a: $float, b: $float| a + b),
                "sub" => return decoder.binary(|a: $float, b: $float| a - b),
                "mul" => return decoder.binary(|a: $float, b: $float| a * b),
                "div" => return decoder.binary(|a: $float, b: $float| a / b),
                "fma" | "mad" => return decoder.ternary(<$float>::mul_add),
                "rcp" => return decoder.unary(<$float>::recip),
                "sqrt" => return decoder.unary(<$float>::sqrt),
                "neg" => return decoder.unary(|a: $float| -a),
                "abs" => return decoder.unary(<$float>::abs),
                "min" if decoder.operands.len() == 3 => {
                    return decoder.binary(|a: $float, b: $float| {
                        if b.is_nan() | (a < b) | (a == b) & a.is_sign_negative() { a } else { b }
                    });
                }
                "max" if decoder.operands.len() == 3 => {
                    return decoder.binary(|a: $float, b: $float| {
                        if b.is_nan() | (a > b) | (a == b) & b.is_sign_negative() { a } else { b }
                    });
                }
                _ => {}
            }
        };
    }
    match ty {
        Type::F32 if decoder.name == "ex2" => {
            let least = if mode.flushes { -126.0 } else { f32::NEG_INFINITY };
            return decoder.unary(move |a: f32| if a < least { 0.0 } else { a.exp2() });
        }
        _ if mode != Mode::default() || propagates_nan => {}
        Type::F32 => on_host!(f32),
        Type::F64 => on_host!(f64),
        _ => {}
    }
    in_software(decoder, ty, mode, propagates_nan)
}

/// Serves every format and mode, a lane at a time.
fn in_software(decoder: &mut Decoder, ty: Type, mode: Mode, propagates_nan: bool) -> Result {
    let rounding = mode.rounding;
    let function: fn(f64) -> Exact = match decoder.name {
        "add" => return apply(decoder, ty, mode, move |[a, b]| Exact::sum(a, b, rounding)),
        "sub" => return apply(decoder, ty, mode, move |[a, b]| Exact::sum(a, -b, rounding)),
        "mul" => return apply(decoder, ty, mode, |[a, b]| Exact::product(a, b)),
        "div" => return apply(decoder, ty, mode, |[a, b]| Exact::quotient(a, b)),
        "fma" | "mad" => {
            return apply(decoder, ty, mode, move |[a, b, c]| Exact::fused(a, b, c, rounding));
        }
        "min" | "max" => {
            let is_min = decoder.name == "min";
            return apply(decoder, ty, mode, move |[a, b]| {
                extreme(a, b, is_min, propagates_nan).into()
            });
        }
        "copysign" => {
            let sign = 1 << (ty.bits() - 1);
            return decoder.by_lane(ty, [ty; 2], move |[a, b]| a & sign | b & !sign);
        }
        "testp" => return classify(decoder, ty),
        "neg" => |a| (-a).into(),
        "abs" => |a| a.abs().into(),
        "rcp" => |a| Exact::quotient(1.0, a),
        "sqrt" => Exact::root,
        "rsqrt" => |a| a.sqrt().recip().into(),
        "sin" => |a| a.sin().into(),
        "cos" => |a| a.cos().into(),
        "ex2" => |a| a.exp2().into(),
        "lg2" => |a| a.log2().into(),
        "tanh" => |a| a.tanh().into(),
        _ => return Err(decoder.unknown()),
    };
    apply(decoder, ty, mode, move |[a]| function(a))
}

fn apply<const N: usize>(
    decoder: &mut Decoder,
    ty: Type,
    mode: Mode,
    f: impl Fn([f64; N]) -> Exact + Send + Sync + 'static,
) -> Result {
    let element = ty.element();
    decoder.by_lane(ty, [ty; N], move |bits| {
        per_element(ty, bits, |bits| mode.write(element, f(bits.map(|it| mode.read(element, it)))))
    })
}

/// Negative zero counts as less than zero.
fn extreme(a: f64, b: f64, is_min: bool, propagates_nan: bool) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (false, false) if a.total_cmp(&b).is_lt() == is_min => a,
        (false, false) => b,
        _ if propagates_nan => f64::NAN,
        (true, _) => b,
        (_, true) => a,
    }
}

fn classify(decoder: &mut Decoder, ty: Type) -> Result {
    let test: fn(Type, f64) -> bool = match decoder.take(Some) {
        Some("finite") => |_, a| a.is_finite(),
        Some("infinite") => |_, a| a.is_infinite(),
        Some("number") => |_, a| !a.is_nan(),
        Some("notanumber") => |_, a| a.is_nan(),
        Some("normal") => |ty, a| a.is_finite() && !is_subnormal(ty, a),
        Some("subnormal") => is_subnormal,
        _ => return Err(decoder.unknown()),
    };
    decoder
        .by_lane(Type::Pred, [ty], move |[a]| u64::from(test(ty, value_of(ty, a))).wrapping_neg())
}
