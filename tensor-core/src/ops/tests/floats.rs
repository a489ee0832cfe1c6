use std::ops::Div;

use super::accuracy::{
    argument_count, argument_pairs, arguments, special_values, stated_bound, ulps, worst,
};
use super::machine::{agree, binary, ternary, unary};
use crate::fault::Problem;
use crate::ops::{Binary, highest, lowest, op};
use crate::{Float, Number, bf16, f16};

/// Prints the worst error of the three machines, and gives that line back if it is beyond the bound.
fn judge<T: Float, A: Copy + std::fmt::Debug>(
    name: &str,
    arguments: impl Iterator<Item = A>,
    run: impl Fn(A) -> ([Result<T, Problem>; 3], f64),
) -> Option<String> {
    let (error, at) = worst(arguments.map(|argument| {
        let (outcomes, exact) = run(argument);
        (outcomes.map(|it| ulps(it.unwrap(), exact)).into_iter().fold(0.0, f64::max), argument)
    }));
    let line = format!("{name} in {}: {error:.2} ULPs at {at:?}", T::TYPE);
    println!("{line}");
    (error > stated_bound::<T>(name)).then_some(line)
}

fn check_bounds<T: Float>(count: usize) {
    let count = argument_count(count);
    let (singles, pairs) = (arguments::<T>(count), argument_pairs::<T>(count));
    let mut excesses = Vec::new();
    macro_rules! unary {
        ($($name:ident)*) => {$(
            excesses.extend(judge(stringify!($name), singles.iter().copied(), |x| {
                (unary(op::$name, x), Float::$name(x.cast::<f64>()))
            }));
        )*};
    }
    macro_rules! binary {
        ($($name:ident $label:literal $exact:path,)*) => {$(
            excesses.extend(judge($label, pairs.iter().copied(), |(x, y)| {
                (binary(op::$name, x, y), $exact(x.cast::<f64>(), y.cast::<f64>()))
            }));
        )*};
    }
    unary!(recip sqrt rsqrt to_degrees to_radians cbrt exp exp2 exp_m1 ln ln_1p log2 log10 sin cos
        tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc);
    binary!(div "/" Div::div, hypot "hypot" f64::hypot, powf "powf" f64::powf, log "log" f64::log,
        atan2 "atan2" f64::atan2,);
    assert!(excesses.is_empty(), "{excesses:#?}");
}

#[test]
fn functions_keep_their_stated_bounds() {
    check_bounds::<f32>(4000);
    check_bounds::<f64>(4000);
    check_bounds::<f16>(500);
    check_bounds::<bf16>(500);
}

fn check_exact<T: Float>() {
    for x in arguments::<T>(2000) {
        agree!(unary(x): neg abs signum floor ceil round round_ties_even trunc fract widen to_bits
            is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative);
    }
    for (x, y) in argument_pairs::<T>(2000) {
        agree!(binary(x, y): add sub mul rem eq ne lt le gt ge min max nan_min nan_max copysign
            div_euclid rem_euclid midpoint);
        agree!(ternary(x, y, T::of(2.0)): clamp);
    }
}

#[test]
fn exact_operations_agree_with_rust() {
    check_exact::<f32>();
    check_exact::<f64>();
    check_exact::<f16>();
    check_exact::<bf16>();
}

#[test]
fn integer_powers_lose_an_ulp_for_each_factor() {
    for x in arguments::<f32>(200) {
        for n in (-9..=17).chain([100, -1000, i32::MAX, i32::MIN]) {
            let exact = f64::from(x).powi(n);
            // A negative power is a reciprocal, and so needs the positive one to be in range.
            if n < 0 && x.is_normal() && !(exact.recip() as f32).is_normal() {
                continue;
            }
            for found in &binary(op::powi, x, n)[1..] {
                assert!(ulps(found.unwrap(), exact) <= f64::from(n).abs(), "{x}^{n} is {found:?}");
            }
        }
    }
}

#[test]
fn results_that_people_compare_with_are_exact() {
    for n in 0..=10u8 {
        let n = f32::from(n);
        assert_eq!(unary(op::log10, 10f64.powf(n.into()) as f32), [Ok(n); 3]);
        assert_eq!(unary(op::log2, n.exp2()), [Ok(n); 3]);
        assert_eq!(unary(op::exp2, -n), [Ok((-n).exp2()); 3]);
        assert_eq!(unary(op::cbrt, n * n * n), [Ok(n); 3]);
        assert_eq!(binary(op::powf, 2.0, n), [Ok(n.exp2()); 3]);
    }
    assert_eq!(unary(op::exp, 0.0f32), [Ok(1.0); 3]);
    assert_eq!(unary(op::exp, f32::NEG_INFINITY), [Ok(0.0); 3]);
    assert_eq!(unary(op::cos, 0.0f32), [Ok(1.0); 3]);
    for x in [4.0f32, 12.0, 50.0, f32::INFINITY] {
        assert_eq!(unary(op::erf, -x), [Ok(-1.0); 3]);
        assert_eq!(unary(op::tanh, 3.0 * x), [Ok(1.0); 3]);
    }
}

/// The expected value is from mpmath: glibc is 8 ULPs out here.
#[test]
fn the_double_nearest_to_a_right_angle_has_an_accurate_cosine() {
    for found in &unary(op::cos, 6_381_956_970_095_103.0 * 2f64.powi(797))[1..] {
        assert!(ulps(found.unwrap(), -4.687_165_924_254_628e-19) <= 1.0, "{found:?}");
    }
}

#[test]
fn only_machines_fuse() {
    let (x, square) = (1.0 + f32::EPSILON, 1.0 + 2.0 * f32::EPSILON);
    let lost = f32::EPSILON * f32::EPSILON;
    assert_eq!(ternary(op::product_plus, x, x, -square), [Ok(0.0), Ok(lost), Ok(0.0)]);
    assert_eq!(ternary(op::product_minus, x, x, square), [Ok(0.0), Ok(lost), Ok(0.0)]);
    assert_eq!(ternary(op::minus_product, x, x, square), [Ok(0.0), Ok(-lost), Ok(0.0)]);
    assert_eq!(ternary(op::mul_add, x, x, -square), [Ok(lost), Ok(lost), Ok(0.0)]);
}

#[test]
fn reductions_pass_nan_on_and_methods_ignore_it() {
    for x in special_values::<f32>().into_iter().filter(|x| !x.is_nan()) {
        assert_eq!(op::nan_max::scalar(lowest(), x), Ok(x));
        assert_eq!(op::nan_min::scalar(highest(), x), Ok(x));
        for (a, b) in [(x, f32::NAN), (f32::NAN, x)] {
            assert!(op::nan_max::scalar(a, b).unwrap().is_nan());
            assert!(op::nan_min::scalar(a, b).unwrap().is_nan());
            assert_eq!([op::max::scalar(a, b), op::min::scalar(a, b)], [Ok(x); 2]);
        }
    }
}

#[test]
fn casts_are_those_of_rust() {
    macro_rules! check {
        ($($type:ty)*) => { check!(@from [$($type)*] $($type)*) };
        (@from $all:tt $($from:ty)*) => { $(check!(@to $from $all);)* };
        (@to $from:ty [$($to:ty)*]) => {
            for x in arguments::<f64>(100) {
                let x = x as $from;
                $(assert_eq!(x.cast::<$to>().to_string(), (x as $to).to_string(), "{x}");)*
            }
        };
    }
    check!(f32 f64 i8 i32 i64 u8 u32 u64);
    assert_eq!(f16::of(300.0).cast::<u8>(), 255);
    assert_eq!((-70_000).cast::<f16>(), f16::NEG_INFINITY);
    assert_eq!(f16::of(1.5).cast::<bf16>(), bf16::from_f32(1.5));
}
