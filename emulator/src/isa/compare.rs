//! Comparisons and selection.

use super::rounding::{Mode, Rounding, round};
use crate::error::Result;
use crate::lower::Decoder;
use crate::machine::registers::{Lane, each_lane, lanes};
use crate::ptx::Type;

/// The outcomes for which a comparison holds: less, equal, greater and unordered.
#[derive(Clone, Copy)]
struct Relation([bool; 4]);

impl Relation {
    fn named(name: &str) -> Option<Self> {
        let (stem, unordered) = match name {
            "nan" => return Some(Self([false, false, false, true])),
            _ => name.strip_suffix('u').map_or((name, false), |stem| (stem, true)),
        };
        let [less, equal, greater] = match stem {
            "eq" => [false, true, false],
            "ne" => [true, false, true],
            "lt" | "lo" => [true, false, false],
            "le" | "ls" => [true, true, false],
            "gt" | "hi" => [false, false, true],
            "ge" | "hs" => [false, true, true],
            "num" => [true; 3],
            _ => return None,
        };
        Some(Self([less, equal, greater, unordered]))
    }

    /// Has no branches, so that it vectorises.
    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let ([less, equal, greater, unordered], is) = (self.0, [a < b, a == b, a > b]);
        is[0] & less | is[1] & equal | is[2] & greater | !(is[0] | is[1] | is[2]) & unordered
    }

    fn on_host<T: Lane + PartialOrd>(self, decoder: &mut Decoder) -> Result {
        match self.0 {
            [false, true, false, false] => decoder.binary(|a: T, b: T| a == b),
            [true, false, false, false] => decoder.binary(|a: T, b: T| a < b),
            [false, false, true, false] => decoder.binary(|a: T, b: T| a > b),
            [false, true, true, false] => decoder.binary(|a: T, b: T| a >= b),
            _ => decoder.binary(move |a: T, b: T| self.holds(a, b)),
        }
    }
}

pub fn compare(decoder: &mut Decoder) -> Result {
    let relation = decoder.take(Relation::named).ok_or_else(|| decoder.unknown())?;
    let to = if decoder.name == "set" { decoder.ty()? } else { Type::Pred };
    let (ty, mode, logic) =
        (decoder.ty()?, Mode::take(decoder), decoder.one_of(&["and", "or", "xor"]));
    let is_plain =
        to == Type::Pred && decoder.items(0)?.len() == 1 && logic.is_none() && !mode.flushes;
    if is_plain && !matches!(ty.element(), Type::F16 | Type::Bf16) {
        return with_integer!(decoder, ty, T => relation.on_host::<T>(decoder);
            U16 u16, S16 i16, U32 u32, S32 i32, U64 u64, S64 i64, F32 f32, F64 f64);
    }
    let (results, a, b) = (decoder.results(to)?, decoder.source(1, ty)?, decoder.source(2, ty)?);
    let other = logic.map(|_| decoder.source(3, Type::Pred)).transpose()?;
    let combine: fn(bool, bool) -> bool = match logic {
        Some("and") => |a, b| a & b,
        Some("or") => |a, b| a | b,
        _ => |a, b| a ^ b,
    };
    let (element, is_pair) = (ty.element(), ty != ty.element());
    let truth =
        if to.is_float() { round(to.element(), 1.0.into(), Rounding::Nearest) } else { u64::MAX };
    let test = move |a, b| {
        if ty.is_float() {
            relation.holds(mode.read(element, a), mode.read(element, b))
        } else {
            relation.holds(ty.integer(a), ty.integer(b))
        }
    };
    decoder.compute(move |file, mask| {
        for lane in lanes(mask) {
            let (a, b) = (file.lane(a, lane), file.lane(b, lane));
            let other = other.is_some_and(|it| file.lane(it, lane) != 0);
            // The second result is for the upper half of a pair, or else is the opposite of the first.
            let outcomes = [test(a, b), if is_pair { test(a >> 16, b >> 16) } else { !test(a, b) }];
            let [mut first, second] = outcomes.map(|it| if combine(it, other) { truth } else { 0 });
            if is_pair && to != Type::Pred {
                first = first & 0xffff | second << 16;
            }
            results
                .iter()
                .zip([first, second])
                .for_each(|(&row, bits)| file.set_lane(row, lane, bits));
        }
    });
    Ok(())
}

pub fn select(decoder: &mut Decoder) -> Result {
    let ty = decoder.ty()?;
    let (d, a, b) = (decoder.result(ty)?, decoder.source(1, ty)?, decoder.source(2, ty)?);
    let condition = decoder.source(3, Type::Pred)?;
    macro_rules! select {
        ($raw:ty) => {
            decoder.compute(move |file, mask| {
                let (a, b, condition) =
                    (file.get::<$raw>(a), file.get::<$raw>(b), file.get::<u32>(condition));
                file.put(
                    d,
                    mask,
                    each_lane(|i| b[i] ^ (a[i] ^ b[i]) & condition[i] as i32 as $raw),
                );
            })
        };
    }
    if ty.is_wide() {
        select!(u64)
    } else {
        select!(u32)
    }
    Ok(())
}
