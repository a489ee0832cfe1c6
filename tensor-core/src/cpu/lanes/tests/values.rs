//! Operands on which vector code tends to go wrong.

use super::case::Row;
use crate::element::Bits;
use crate::ops::tests::accuracy::{Source, argument_pairs, arguments};
use crate::{ElementType, Float, bf16, f16};

pub fn is_nan(ty: ElementType, raw: u64) -> bool {
    match ty {
        ElementType::F16 => f16::__from_raw(raw).is_nan(),
        ElementType::Bf16 => bf16::__from_raw(raw).is_nan(),
        ElementType::F32 => f32::__from_raw(raw).is_nan(),
        ElementType::F64 => f64::__from_raw(raw).is_nan(),
        _ => false,
    }
}

pub fn pick<T: Copy>(source: &mut Source, from: &[T]) -> T {
    from[(source.bits() >> 32) as usize % from.len()]
}

/// Of any magnitude and either sign.
pub fn any_integer(source: &mut Source, ty: ElementType) -> u64 {
    let width = 8 * ty.size() as u64;
    let magnitude = source.bits() >> (64 - width) >> ((source.bits() >> 32) % width);
    if source.bits() >> 62 == 0 { magnitude.wrapping_neg() } else { magnitude }
}

/// The neighbours of zero, of the middle of the bits, and of the sign bit.
pub fn edges(ty: ElementType) -> Vec<u64> {
    let width = 8 * ty.size();
    let centres = [0u64, 1 << (width / 2 - 1), 1 << (width / 2), 1 << (width - 1)];
    let near = centres.into_iter().flat_map(|x| [x.wrapping_sub(1), x, x + 1]);
    near.chain([2, 7, 2u64.wrapping_neg(), u64::MAX << (width / 2)]).collect()
}

/// The neighbours of each power of two, of some squares and of ties in floats, and any others.
pub fn integers(ty: ElementType) -> Vec<Row> {
    let mut source = Source(3);
    let width = 8 * ty.size();
    let powers = (0..width).map(|bit| 1u64 << bit);
    let ties = [24, 53].map(|digits| (1u64 << (width - 2)) + (1 << (width - 2) >> digits));
    let squares = [1, 3, 7].map(|part| (((1u64 << (width / 2)) - 1) / part).pow(2));
    let near = |x: u64| [x - 1, x, x + 1, x.wrapping_neg()];
    let edges = powers.chain(ties).chain(squares).flat_map(near);
    edges.chain((0..64).map(|_| any_integer(&mut source, ty))).map(|x| [x, 0, 0]).collect()
}

/// Every pair of edges, each with some third operand, and then any others.
pub fn integer_rows(ty: ElementType) -> Vec<Row> {
    let (mut source, edges) = (Source(4), edges(ty));
    let mut rows = crossed(&edges, &edges);
    for row in &mut rows {
        row[2] = pick(&mut source, &edges);
    }
    rows.extend((0..128).map(|_| [(); 3].map(|()| any_integer(&mut source, ty))));
    rows
}

pub fn crossed(first: &[u64], second: &[u64]) -> Vec<Row> {
    first.iter().flat_map(|&a| second.iter().map(move |&b| [a, b, 0])).collect()
}

pub fn floats<T: Float>(count: usize) -> Vec<Row> {
    arguments::<T>(count).into_iter().map(|x| [x.__to_raw(), 0, 0]).collect()
}

/// Adds the values around which rounding and conversion to an integer change their behaviour.
pub fn floats_near_integers<T: Float>() -> Vec<Row> {
    let mut rows = floats::<T>(64);
    for exponent in [7, 8, 15, 16, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64] {
        let power = 2f64.powi(exponent);
        for x in [power, -power] {
            let raw = T::of(x).__to_raw();
            let near = [x - 0.5, x + 0.5, x - 1.0, x + 1.0].map(|x| T::of(x).__to_raw());
            rows.extend([raw - 1, raw, raw + 1].into_iter().chain(near).map(|raw| [raw, 0, 0]));
        }
    }
    rows
}

/// Every pair of special values, each with some third operand, and then `count` others.
pub fn float_rows<T: Float>(count: usize) -> Vec<Row> {
    let (mut source, thirds) = (Source(5), arguments::<T>(64));
    let row = |(x, y): (T, T)| [x, y, pick(&mut source, &thirds)].map(Bits::__to_raw);
    argument_pairs(count).into_iter().map(row).collect()
}
