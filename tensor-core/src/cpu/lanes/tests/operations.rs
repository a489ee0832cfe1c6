//! The operations whose results are exact.

use super::case::{Case, Row, agree, agree_where, cases, unary};
use super::values::{
    crossed, edges, float_rows, floats_near_integers, integer_rows, integers, pick,
};
use crate::element::{Integer, Unsigned};
use crate::ops::op;
use crate::ops::tests::accuracy::Source;
use crate::{Element, ElementType, Float, bf16, f16};

fn check_integer<T: Integer>() {
    let (singles, mut rows) = (integers(T::TYPE), integer_rows(T::TYPE));
    agree(
        &cases!(unary(T): neg not abs signum widen wrapping_neg wrapping_abs unsigned_abs
            is_positive is_negative count_ones count_zeros leading_zeros trailing_zeros reverse_bits
            swap_bytes ilog2 isqrt cast_signed cast_unsigned),
        &singles,
    );
    agree(
        &cases!(binary(T, T): add sub mul div rem and or xor shl shr eq ne lt le gt ge min max
            nan_min nan_max wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub
            saturating_mul abs_diff div_euclid rem_euclid midpoint span span_inclusive),
        &rows,
    );
    agree(&cases!(ternary(T, T, T): clamp product_plus product_minus minus_product), &rows);

    let (mut source, edges) = (Source(6), edges(T::TYPE));
    let amounts = (0..66).chain([256, 1 << 31, u32::MAX.into()]);
    let mut shifts: Vec<Row> = amounts.map(|by| [pick(&mut source, &edges), by, 0]).collect();
    shifts.extend(crossed(&[0, 1, 2, 3, u64::MAX, u64::MAX - 1], &[0, 7, 8, 39, 40, 41, 63, 64]));
    agree(
        &cases!(binary(T, u32): shl shr wrapping_shl wrapping_shr rotate_left rotate_right pow),
        &shifts,
    );
    agree(&cases!(binary(T, usize): advance retreat), &shifts);

    rows.retain(|row| T::__from_raw(row[1]) > T::ZERO);
    agree(&cases!(binary(T, T): unchecked_div unchecked_rem), &rows);
}

fn check_both_signs<T: Unsigned>() {
    check_integer::<T>();
    check_integer::<T::__Signed>();
    agree(&cases!(unary(T): is_power_of_two next_power_of_two), &integers(T::TYPE));
    agree(&cases!(binary(T, T): div_ceil next_multiple_of is_multiple_of), &integer_rows(T::TYPE));
}

#[test]
fn short_integers_agree_with_rust() {
    check_both_signs::<u8>();
    check_both_signs::<u16>();
    check_both_signs::<u32>();
}

#[test]
fn long_integers_agree_with_rust() {
    check_both_signs::<u64>();
    check_both_signs::<usize>();
}

/// These take a faster path when every lane is small, which mixed rows would seldom reach.
#[test]
fn long_integers_that_are_all_small_agree_with_rust() {
    fn check<T: Integer>() {
        for limit in [i32::MAX as u64, u32::MAX.into()] {
            let values = [0, 1, 3, 65_537, limit / 3, limit / 2 + 1, limit - 1, limit];
            agree(&cases!(binary(T, T): mul div rem), &crossed(&values, &values));
        }
    }
    check::<i64>();
    check::<u64>();
    check::<isize>();
    check::<usize>();
}

#[test]
fn booleans_agree_with_rust() {
    // Five, so that each pair comes to each lane.
    let rows = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]];
    agree(&cases!(unary(bool): not), &rows);
    agree(&cases!(binary(bool, bool): and or xor eq ne lt le gt ge), &rows);
}

fn check_float<T: Float>() {
    let singles = floats_near_integers::<T>();
    agree(
        &cases!(unary(T): neg abs signum floor ceil round round_ties_even trunc fract widen is_nan
            is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative sqrt),
        &singles,
    );
    // A NaN may lose its payload.
    let numbers: Vec<_> = singles.into_iter().filter(|x| !T::__from_raw(x[0]).is_nan()).collect();
    agree(&cases!(unary(T): to_bits), &numbers);
    agree(&[unary::<T::__Bits, _>(op::from_bits::<T>::NEW)], &numbers);

    let rows = float_rows::<T>(400);
    agree(
        &cases!(binary(T, T): add sub mul div wrapping_add wrapping_sub wrapping_mul eq ne lt le gt
            ge min max nan_min nan_max copysign midpoint),
        &rows,
    );
    agree(&cases!(ternary(T, T, T): clamp), &rows);

    // A remainder takes a step for each bit of the quotient, so few of those are huge.
    let is_quick = |row: &Row| {
        let quotient = T::__from_raw(row[0]).cast::<f64>() / T::__from_raw(row[1]).cast::<f64>();
        quotient.abs() < 1e16 || quotient.is_nan() || T::__from_raw(row[1]) == T::ZERO
    };
    let mut quick: Vec<_> = rows.iter().copied().filter(is_quick).step_by(5).collect();
    quick.push([T::MAX, T::MIN_POSITIVE * T::EPSILON * T::of(7.0), T::ZERO].map(T::__to_raw));
    agree(&cases!(binary(T, T): rem rem_euclid div_euclid), &quick);
}

#[test]
fn floats_agree_with_rust() {
    check_float::<f32>();
    check_float::<f64>();
}

#[test]
fn half_floats_agree_with_rust() {
    check_float::<f16>();
    check_float::<bf16>();
}

#[test]
fn mul_add_rounds_once_and_other_products_do_where_the_level_fuses() {
    /// `f16` and `bf16` are computed in `f32`.
    fn sum<T: Float, const FUSED: bool>(row: &Row, signs: [f64; 2]) -> u64 {
        let [a, b, c] = row.map(|raw| T::__from_raw(raw).widen());
        let (a, c) = (a * crate::Number::of(signs[0]), c * crate::Number::of(signs[1]));
        T::of(crate::Number::cast(if FUSED { a.mul_add(b, c) } else { a * b + c })).__to_raw()
    }

    /// A narrow product is exact in `f64`. What the sum then loses only breaks a tie.
    fn rounded_once<T: Float>(row: &Row) -> u64 {
        if size_of::<T>() > 2 {
            return sum::<T, true>(row, [1.0, 1.0]);
        }
        let [a, b, c] = row.map(|raw| T::__from_raw(raw).cast::<f64>());
        let (larger, smaller) = if c.abs() > (a * b).abs() { (c, a * b) } else { (a * b, c) };
        let sum = larger + smaller;
        let nudged = match smaller.partial_cmp(&(sum - larger)) {
            Some(std::cmp::Ordering::Greater) => sum.next_up(),
            Some(std::cmp::Ordering::Less) => sum.next_down(),
            _ => sum,
        };
        T::of(nudged).__to_raw()
    }

    fn check<T: Float, const FUSED: bool>() {
        let mut cases = cases!(ternary(T, T, T): mul_add product_plus product_minus minus_product);
        cases[0].scalar = |row| Ok(rounded_once::<T>(row));
        cases[1].scalar = |row| Ok(sum::<T, FUSED>(row, [1.0, 1.0]));
        cases[2].scalar = |row| Ok(sum::<T, FUSED>(row, [1.0, -1.0]));
        cases[3].scalar = |row| Ok(sum::<T, FUSED>(row, [-1.0, 1.0]));
        let mut rows = float_rows::<T>(400);
        let x = T::ONE + T::EPSILON;
        rows.extend([[x, x, x * x], [x, x, -x * x]].map(|row| row.map(T::__to_raw)));
        agree_where(|table| table.fused == FUSED, &cases, &rows);
    }

    macro_rules! both {
        ($($type:ty)*) => { $(check::<$type, true>(); check::<$type, false>();)* };
    }
    both!(f16 bf16 f32 f64);
}

pub fn casts<T: Element>() -> Vec<Case> {
    macro_rules! to {
        ($($type:ty)*) => { vec![$(unary::<T, _>(op::cast::<$type>::NEW)),*] };
    }
    to!(f16 bf16 f32 f64 i8 u8 i16 u16 i32 u32 i64 u64 isize usize)
}

#[test]
fn casts_agree_with_rust() {
    macro_rules! from {
        ([$($float:ty)*] [$($other:ty)*]) => {
            $(agree(&casts::<$float>(), &floats_near_integers::<$float>());)*
            $(agree(&casts::<$other>(), &integers(<$other>::TYPE));)*
        };
    }
    from!([f16 bf16 f32 f64] [i8 u8 i16 u16 i32 u32 i64 u64 isize usize]);
    agree(&casts::<bool>(), &[[0; 3], [1; 3], [1; 3]]);

    // Conversions to 64 bits take a faster path when every lane fits an `i32`.
    for small in [[0.0, 0.9, 2_147_483_647.9], [-0.9, -1.0, -2_147_483_648.0]] {
        agree(&casts::<f64>(), &small.map(|x: f64| [x.to_bits(), 0, 0]));
    }

    let (coordinates, doubles) = (integers(ElementType::I32), floats_near_integers::<f64>());
    agree(&cases!(unary(i32): signed), &coordinates);
    agree(&cases!(unary(isize): signed), &coordinates);
    agree(&cases!(unary(usize): signed), &coordinates);
    agree(&[unary::<i32, _>(op::cast::<f64>::NEW)], &coordinates);
    agree(&[unary(op::of::<f16>::NEW), unary(op::of::<u8>::NEW)], &doubles);
}

#[test]
fn half_floats_convert_exactly_and_round_ties_to_even() {
    fn check<T: Float>() {
        // The ends of each binade, where a carry or a change of spacing comes in.
        let fraction = (1 << (T::MANTISSA_DIGITS - 1)) - 1;
        let halves = (0..=0xffffu64).filter(|raw| (raw + 2) & fraction < 4);
        let halves: Vec<_> = halves.map(|raw| [raw, 0, 0]).collect();
        agree(&[unary::<T, _>(op::cast::<f32>::NEW)], &halves);

        let mut ties = Vec::new();
        for &[raw, ..] in &halves {
            let [below, above] = [raw, raw + 1].map(|raw| T::__from_raw(raw).cast::<f64>());
            let tie = if above.is_infinite() {
                below + (below - T::__from_raw(raw - 1).cast::<f64>()) / 2.0
            } else {
                below.midpoint(above)
            } as f32;
            ties.extend([tie.next_down(), tie, tie.next_up()].map(|x| [x.to_bits().into(), 0, 0]));
        }
        // NaNs whose payload lies only in the bits that are dropped.
        ties.extend([0x7f80_0001, 0xff80_0001, 0x7fff_ffff, 0xffff_ffff].map(|raw| [raw, 0, 0]));
        agree(&[unary::<f32, _>(op::cast::<T>::NEW)], &ties);
    }
    check::<f16>();
    check::<bf16>();
}
