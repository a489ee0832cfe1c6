//! `cvt`.

use super::rounding::{Exact, Mode, Rounding, half_to_single};
use crate::error::Result;
use crate::lower::Decoder;
use crate::ptx::Type::{self, Bf16, F16, F32, F64, S32, Tf32, U32};

pub fn decode(decoder: &mut Decoder) -> Result {
    let (to, from) = (decoder.ty()?, decoder.ty()?);
    if to == Tf32 {
        let ties_away = decoder.require_one_of(&["rna", "rn"])? == "rna";
        return decoder.unary(move |bits: u32| round_to_tf32(bits, ties_away));
    }
    let whole = decoder.take(|it| Rounding::named(it.strip_suffix('i')?));
    let mode = Mode::take(decoder);
    if mode == Mode::default() {
        match (to, from, whole) {
            (F32, S32, None) => return decoder.unary(|a: i32| a as f32),
            (F32, U32, None) => return decoder.unary(|a: u32| a as f32),
            (F32, F64, None) => return decoder.unary(|a: f64| a as f32),
            (F64, F32, None) => return decoder.unary(|a: f32| f64::from(a)),
            (F32, F16, None) => return decoder.unary(half_to_single),
            (F32, Bf16, None) => return decoder.unary(|a: u16| u32::from(a) << 16),
            (S32, F32, Some(Rounding::Zero)) => return decoder.unary(|a: f32| a as i32),
            (U32, F32, Some(Rounding::Zero)) => return decoder.unary(|a: f32| a as u32),
            _ if !to.is_float() && !from.is_float() => return between_integers(decoder, to, from),
            _ => {}
        }
    }
    // Each `expf` has one of these.
    if (to, from, whole) == (F32, F32, None)
        && mode == (Mode { saturates: true, ..Mode::default() })
    {
        return decoder.unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 });
    }
    // Here `.ftz` concerns single precision only.
    let input = Mode { flushes: mode.flushes && from == F32, ..mode };
    let output = Mode { flushes: mode.flushes && to == F32, ..mode };
    let read = move |bits| {
        let value = input.read(from, bits);
        whole.map_or(value, |it| it.to_integer(value))
    };
    let convert = move |bits| output.write(to.element(), read(bits).into());
    match (to.is_float(), from.is_float()) {
        (true, true) if to != to.element() => {
            decoder.by_lane(to, [from; 2], move |[high, low]| convert(high) << 16 | convert(low))
        }
        (true, true) => decoder.by_lane(to, [from], move |[a]| convert(a)),
        (true, false) => decoder
            .by_lane(to, [from], move |[a]| output.write(to, Exact::integer(from.integer(a)))),
        (false, true) => decoder.by_lane(to, [from], move |[a]| match read(a) {
            value if value.is_nan() && (from == F64 || to.is_wide()) => 1 << (to.bits() - 1),
            value => to.clamp(value as i128),
        }),
        (false, false) => decoder.by_lane(to, [from], move |[a]| to.clamp(from.integer(a))),
    }
}

fn between_integers(decoder: &mut Decoder, to: Type, from: Type) -> Result {
    // Shifts by amounts chosen here serve all the narrow types, and still vectorise.
    let narrow = |ty: Type| {
        let (spare, signed) = (32u32.saturating_sub(ty.bits()), ty.is_signed());
        move |a: u32| {
            if signed { ((a << spare) as i32 >> spare) as u32 } else { a << spare >> spare }
        }
    };
    let (read, write) = (narrow(from), narrow(to));
    match (to.is_wide(), from.is_wide()) {
        (true, true) => decoder.unary(|a: u64| a),
        (true, false) if from.is_signed() => decoder.unary(move |a| i64::from(read(a) as i32)),
        (true, false) => decoder.unary(move |a| u64::from(read(a))),
        (false, true) if to.is_signed() => decoder.unary(move |a: u64| write(a as u32) as i32),
        (false, true) => decoder.unary(move |a: u64| write(a as u32)),
        (false, false) if to.is_signed() => decoder.unary(move |a| write(read(a)) as i32),
        (false, false) => decoder.unary(move |a| write(read(a))),
    }
}

/// Keeps ten bits of the fraction.
pub fn round_to_tf32(bits: u32, ties_away: bool) -> u32 {
    let half = if ties_away { 0x1000 } else { 0xfff + (bits >> 13 & 1) };
    (if f32::from_bits(bits).is_nan() { 0x7fff_ffff } else { bits + half }) & !0x1fff
}
