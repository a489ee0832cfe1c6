use super::machine::{agree, binary, unary};
use crate::element::{Integer, Unsigned, retype};
use crate::fault::Problem;
use crate::ops::{Binary, Ternary, Unary, op};

/// Small numbers, the ends of the range, and the neighbours of some powers of two and squares.
fn edges<T: Integer>() -> Vec<T> {
    let half = T::__WIDTH / 2;
    let root = (1u64 << half) - 1;
    let centres =
        [0, 3, 10, 1 << (half - 1), 1 << half, 1 << (T::__WIDTH - 2), 1 << (T::__WIDTH - 1)];
    let others = [root * root, (root / 3).pow(2), 0x9e37_79b9_7f4a_7c15];
    let near = |x: u64| [x.wrapping_sub(1), x, x + 1, x.wrapping_neg()];
    centres.into_iter().chain(others).flat_map(near).map(retype::<u64, T>).collect()
}

fn check<T: Integer>() {
    for a in edges::<T>() {
        agree!(unary(a): neg not abs signum widen wrapping_neg wrapping_abs unsigned_abs is_positive
            is_negative count_ones count_zeros leading_zeros trailing_zeros reverse_bits swap_bytes
            ilog2 isqrt cast_signed cast_unsigned);
        for n in (0..10).chain([15, 16, 31, 32, 33, 40, 62, 63, 64, 65, 256, 1 << 31, u32::MAX]) {
            agree!(binary(a, n): shl shr wrapping_shl wrapping_shr rotate_left rotate_right pow);
            agree!(binary(a, n as usize): advance retreat);
        }
        for b in edges::<T>() {
            agree!(binary(a, b): add sub mul div rem and or xor shl shr eq ne lt le gt ge min max
                nan_min nan_max wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub
                saturating_mul abs_diff div_euclid rem_euclid midpoint span span_inclusive);
            if b > T::ZERO {
                agree!(binary(a, b): unchecked_div unchecked_rem);
            }
            for c in [T::MIN, T::ONE, T::MAX] {
                agree!(ternary(a, b, c): clamp product_plus product_minus minus_product);
            }
        }
    }
}

fn check_unsigned<T: Unsigned>() {
    check::<T>();
    check::<T::__Signed>();
    for a in edges::<T>() {
        agree!(unary(a): is_power_of_two next_power_of_two);
        for b in edges::<T>() {
            agree!(binary(a, b): div_ceil next_multiple_of is_multiple_of);
        }
    }
}

#[test]
fn machines_agree_with_rust_at_every_width() {
    check_unsigned::<u8>();
    check_unsigned::<u16>();
    check_unsigned::<u32>();
    check_unsigned::<u64>();
    check_unsigned::<usize>();
}

#[test]
fn booleans_have_logic_and_order() {
    for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
        agree!(binary(a, b): and or xor eq ne lt le gt ge);
        assert_eq!(unary(op::not, a), [Ok(!a); 3]);
        assert_eq!(unary(op::cast::<f32>::NEW, a), [Ok(f32::from(a)); 3]);
    }
}

#[test]
fn only_index_types_fault_on_overflow() {
    assert_eq!(op::add::scalar(u64::MAX, 1), Ok(0));
    assert_eq!(op::abs::scalar(i64::MIN), Ok(i64::MIN));
    assert_eq!(op::next_power_of_two::scalar(200u8), Ok(0));
    assert_eq!(op::add::scalar(usize::MAX, 1), Err(Problem::Overflow));
    assert_eq!(op::sub::scalar(0usize, 1), Err(Problem::Overflow));
    assert_eq!(op::abs::scalar(isize::MIN), Err(Problem::Overflow));
    assert_eq!(op::pow::scalar(2usize, 64), Err(Problem::Overflow));
    assert_eq!(op::wrapping_sub::scalar(0usize, 1), Ok(usize::MAX));
}

#[test]
fn what_panics_in_rust_is_a_fault() {
    assert_eq!(op::div::scalar(1u8, 0), Err(Problem::DivisionByZero));
    assert_eq!(op::rem::scalar(i16::MIN, -1), Err(Problem::Overflow));
    assert_eq!(op::clamp::scalar(0, 2, 1), Err(Problem::BadArgument));
    assert_eq!(op::isqrt::scalar(-1), Err(Problem::BadArgument));
    assert_eq!(op::unchecked_div::scalar(1u8, 0), Ok(0));
}

#[test]
fn loops_count_across_the_whole_range() {
    assert_eq!(binary(op::span, i8::MIN, i8::MAX), [Ok(255); 3]);
    assert_eq!(binary(op::span, 5, 2), [Ok(0); 3]);
    assert_eq!(binary(op::span_inclusive, 0, u32::MAX), [Ok(1 << 32); 3]);
    assert_eq!(binary(op::span_inclusive, i64::MIN, i64::MAX), [Ok(usize::MAX); 3]);
    assert_eq!(binary(op::advance, i8::MIN, 255), [Ok(i8::MAX); 3]);
    assert_eq!(unary(op::signed, -1i32), [Ok(usize::MAX); 3]);
}
