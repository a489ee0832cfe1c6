//! The primitives that no operation exposes as they are.

use super::case::{Case, Outcome, Row, agree, agree_where};
use super::erased::Erased;
use super::table::TABLES;
use super::values::{crossed, float_rows, floats, floats_near_integers, integers, is_nan};
use crate::element::{Bits, convert};
use crate::ops::Machine;
use crate::{Element, ElementType, Float, Number, bf16, f16};

macro_rules! primitive {
    ($name:ident::<$($generic:ty),*>($($type:ty: $at:tt),+) -> $out:ty, $scalar:expr) => {
        Case {
            name: stringify!($name),
            operands: vec![$(<$type>::TYPE),+],
            out: <$out>::TYPE,
            scalar: $scalar,
            on: |m, operands| Erased(m).$name::<$($generic),*>($(operands[$at]),+),
        }
    };
}

fn first(row: &Row) -> Outcome {
    Ok(row[0])
}

#[test]
fn bit_casts_keep_every_bit() {
    fn check<T: Element, U: Element>() {
        let mut rows = integers(T::TYPE);
        for row in &mut rows {
            row[0] = T::__from_raw(row[0]).__to_raw();
        }
        // A half float is held as an `f32`, where a NaN may lose its payload.
        rows.retain(|row| size_of::<T>() != 2 || !is_nan(T::TYPE, row[0]));
        agree(&[primitive!(bit_cast::<T, U>(T: 0) -> U, first)], &rows);
    }
    macro_rules! among {
        (@from [$($from:ty)*] $to:tt) => { $(among!(@to $from, $to);)* };
        (@to $from:ty, [$($to:ty)*]) => { $(check::<$from, $to>();)* };
        ($($types:tt)*) => { $(among!(@from $types $types);)* };
    }
    among!([i8 u8] [f16 bf16 i16 u16] [f32 i32 u32] [f64 i64 u64 isize usize]);
}

fn check_float<T: Float>() {
    let value = T::__from_raw;
    let mut rows = float_rows::<T>(400);
    let extremes = [
        primitive!(min::<T>(T: 0, T: 1) -> T, first),
        primitive!(max::<T>(T: 0, T: 1) -> T, first),
    ];
    for table in TABLES.iter().filter(|table| table.has(T::TYPE)) {
        let [least, greatest] = extremes.each_ref().map(|case| case.results(table, &rows));
        for (i, row) in rows.iter().enumerate() {
            let [a, b, least, greatest] = [row[0], row[1], least[i], greatest[i]].map(value);
            let is_either = |x: T| x == a || x == b || x.is_nan() && (a.is_nan() || b.is_nan());
            let is_unordered = a.is_nan() || b.is_nan();
            let is_right = is_unordered || least == a.min(b) && greatest == a.max(b);
            assert!(
                is_either(least) && is_either(greatest) && is_right,
                "{a}, {b}: {}",
                table.name
            );
        }
    }

    rows.retain(|row| !value(row[1]).is_nan());
    let limited = primitive!(min_keeping_nan::<T>(T: 0, T: 1) -> T, |&[a, limit, _]| {
        Ok(if T::__from_raw(limit) < T::__from_raw(a) { limit } else { a })
    });
    agree(&[limited], &rows);

    let mut rows = floats_near_integers::<T>();
    rows.retain(|row| (-2f64.powi(31)..2f64.powi(31)).contains(&value(row[0]).cast()));
    let truncated = primitive!(to_i32_in_range::<T>(T: 0) -> i32, |row| {
        Ok(convert::<T, i32>(T::__from_raw(row[0])).__to_raw())
    });
    agree(&[truncated], &rows);
}

#[test]
fn float_primitives_keep_their_contracts() {
    check_float::<f16>();
    check_float::<bf16>();
    check_float::<f32>();
    check_float::<f64>();
}

#[test]
fn a_half_float_is_rounded_by_a_cast_to_it_and_by_to_bits() {
    fn check<T: Float>() {
        let product_through_bits = Case {
            name: "bit_cast",
            operands: vec![T::TYPE; 2],
            out: ElementType::F32,
            scalar: |&[a, b, _]| Ok((T::__from_raw(a) * T::__from_raw(b)).cast::<f32>().__to_raw()),
            on: |m, x| {
                let m = Erased(m);
                let bits = m.bit_cast::<T, u16>(m.mul::<T>(x[0], x[1]));
                m.cast::<T, f32>(m.bit_cast::<u16, T>(bits))
            },
        };
        agree(&[product_through_bits], &float_rows::<T>(400));

        let there_and_back = Case {
            name: "cast",
            operands: vec![ElementType::F32],
            out: ElementType::F32,
            scalar: |row| Ok(f32::__from_raw(row[0]).cast::<T>().cast::<f32>().__to_raw()),
            on: |m, x| Erased(m).cast::<T, f32>(Erased(m).cast::<f32, T>(x[0])),
        };
        agree_where(|table| table.has(T::TYPE), &[there_and_back], &floats::<f32>(400));
    }
    check::<f16>();
    check::<bf16>();
}

#[test]
fn scaling_overflows_and_underflows_gradually_where_there_is_an_instruction() {
    let scale = Case {
        name: "scale_by_power_of_two",
        operands: vec![ElementType::F32; 2],
        out: ElementType::F32,
        scalar: |&[a, n, _]| {
            Ok(libm::ldexpf(f32::__from_raw(a), f32::__from_raw(n) as i32).__to_raw())
        },
        on: |m, x| Erased(m).scale_by_power_of_two(x[0], x[1]).unwrap(),
    };
    let values: Vec<_> = floats::<f32>(20).iter().map(|row| row[0]).collect();
    let powers = [-300f32, -150.0, -149.0, -127.0, -1.0, 0.0, 127.0, 128.0, 300.0];
    let rows = crossed(&values, &powers.map(Bits::__to_raw));
    agree_where(|table| table.name.contains("Avx512"), &[scale], &rows);
}
