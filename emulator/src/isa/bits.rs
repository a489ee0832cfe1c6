//! Logic, shifts and bit fields.

use crate::error::Result;
use crate::lower::Decoder;
use crate::ptx::Type::{self, U32};

pub fn decode(decoder: &mut Decoder) -> Result {
    let ty = decoder.ty()?;
    match decoder.name {
        "and" => {
            with_integer!(decoder, ty, T => decoder.binary(|a: T, b: T| a & b); Pred bool, U16 u16, U32 u32, U64 u64)
        }
        "or" => {
            with_integer!(decoder, ty, T => decoder.binary(|a: T, b: T| a | b); Pred bool, U16 u16, U32 u32, U64 u64)
        }
        "xor" => {
            with_integer!(decoder, ty, T => decoder.binary(|a: T, b: T| a ^ b); Pred bool, U16 u16, U32 u32, U64 u64)
        }
        "not" => {
            with_integer!(decoder, ty, T => decoder.unary(|a: T| !a); Pred bool, U16 u16, U32 u32, U64 u64)
        }
        "shl" => {
            with_integer!(decoder, ty, T => decoder.binary(T::unbounded_shl); U16 u16, U32 u32, U64 u64)
        }
        "shr" => with_integer!(decoder, ty, T => decoder.binary(T::unbounded_shr)),
        "cnot" => decoder.by_lane(ty, [ty], |[a]| u64::from(a == 0)),
        "popc" => decoder.by_lane(U32, [ty], |[a]| a.count_ones().into()),
        "clz" => decoder.by_lane(U32, [ty], move |[a]| (a.leading_zeros() + ty.bits() - 64).into()),
        "brev" => decoder.by_lane(ty, [ty], move |[a]| a.reverse_bits() >> (64 - ty.bits())),
        "bfind" => {
            let gives_shift = decoder.flag("shiftamt");
            decoder.by_lane(U32, [ty], move |[a]| {
                let highest = (if ty.integer(a) < 0 { !a } else { a }).checked_ilog2();
                highest
                    .map_or(u32::MAX, |it| if gives_shift { ty.bits() - 1 - it } else { it })
                    .into()
            })
        }
        "bfe" => decoder.by_lane(ty, [ty, U32, U32], move |[a, start, length]| {
            extract(ty, a, start as u8, length as u8)
        }),
        "bfi" => decoder.by_lane(ty, [ty, ty, U32, U32], |[field, into, start, length]| {
            let start = u32::from(start as u8);
            let mask = low_bits(length as u8).unbounded_shl(start);
            into & !mask | field.unbounded_shl(start) & mask
        }),
        "shf" => {
            let is_left = decoder.require_one_of(&["l", "r"])? == "l";
            let clamps = decoder.require_one_of(&["clamp", "wrap"])? == "clamp";
            decoder.ternary(move |low: u32, high: u32, count: u32| {
                let (both, count) = (
                    u64::from(high) << 32 | u64::from(low),
                    if clamps { count.min(32) } else { count % 32 },
                );
                (if is_left { both << count >> 32 } else { both >> count }) as u32
            })
        }
        "lop3" => decoder.by_lane(U32, [U32; 4], |[a, b, c, table]| {
            let pick = |bits: u64, wanted: u64| if wanted == 0 { !bits } else { bits };
            let rows = (0..8u64).filter(|row| table >> row & 1 == 1);
            rows.fold(0, |result, row| {
                result | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
            })
        }),
        "prmt" => decoder.by_lane(U32, [U32; 3], |[a, b, selectors]| {
            let bytes = (b << 32 | a).to_le_bytes();
            let select = |at: u32| {
                let selector = selectors >> (4 * at);
                let byte = bytes[selector as usize % 8];
                if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
            };
            u32::from_le_bytes([0, 1, 2, 3].map(select)).into()
        }),
        _ => Err(decoder.unknown()),
    }
}

fn low_bits(count: u8) -> u64 {
    !u64::MAX.unbounded_shl(count.into())
}

fn extract(ty: Type, bits: u64, start: u8, length: u8) -> u64 {
    // Bits past the top of the source copy its sign, as they do in the wide integer.
    let shifted = ty.integer(bits).unbounded_shr(start.into());
    let is_negative =
        ty.is_signed() && length > 0 && shifted.unbounded_shr(u32::from(length) - 1) & 1 == 1;
    if is_negative { shifted as u64 | !low_bits(length) } else { shifted as u64 & low_bits(length) }
}
