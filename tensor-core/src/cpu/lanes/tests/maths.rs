//! The functions that are held to the manual's bounds.

use super::case::{Case, agree, binary, cases, unary};
use super::table::TABLES;
use super::values::{crossed, float_rows, floats};
use crate::element::Bits;
use crate::ops::op;
use crate::ops::tests::accuracy::{argument_count, stated_bound, ulps, worst};
use crate::{Float, bf16, f16};

/// A function in `f64`, from outside this library.
type Exact = fn([f64; 3]) -> f64;

fn of_one<T: Float>() -> Vec<(Case, Exact)> {
    macro_rules! each {
        ($($name:ident)*) => {
            vec![$((unary::<T, _>(op::$name), |[x, ..]| Float::$name(x))),*]
        };
    }
    each!(recip sqrt rsqrt to_degrees to_radians cbrt exp exp2 exp_m1 ln ln_1p log2 log10 sin cos
        tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc)
}

fn of_two<T: Float>() -> Vec<(Case, Exact)> {
    macro_rules! each {
        ($($name:ident)*) => {
            vec![$((binary::<T, T, _>(op::$name), |[x, y, _]| x.$name(y))),*]
        };
    }
    each!(hypot powf log atan2)
}

/// Also checks that every level gives the bits that a single value gets.
fn check_bounds<T: Float>(count: usize) {
    let count = argument_count(count);
    let pairs = float_rows::<T>(count);
    let groups = [(of_one::<T>(), floats::<T>(count)), (of_two::<T>(), pairs)];
    let mut excesses = Vec::new();
    for (cases, rows) in &groups {
        for (case, reference) in cases {
            agree(std::slice::from_ref(case), rows);
            let name = case.name.rsplit("::").next().unwrap();
            let exact: Vec<_> =
                rows.iter().map(|row| reference(row.map(|x| T::__from_raw(x).cast()))).collect();
            let tables = TABLES.iter().filter(|table| table.has(T::TYPE));
            let (error, (row, level)) = worst(tables.map(|table| {
                let found = case.results(table, rows);
                let error = |i: usize| (ulps(T::__from_raw(found[i]), exact[i]), (i, &table.name));
                worst((0..rows.len()).map(error))
            }));
            let at = &rows[row].map(T::__from_raw)[..case.operands.len()];
            let line = format!("{name} in {}: {error:.2} ULPs at {at:?} on {level}", T::TYPE);
            println!("{line}");
            if error > stated_bound::<T>(name) {
                excesses.push(line);
            }
        }
    }
    assert!(excesses.is_empty(), "{excesses:#?}");
}

#[test]
fn single_functions_keep_their_stated_bounds() {
    check_bounds::<f32>(400);
}

#[test]
fn double_functions_keep_their_stated_bounds() {
    check_bounds::<f64>(200);
}

#[test]
fn half_functions_keep_their_stated_bounds() {
    check_bounds::<f16>(64);
    check_bounds::<bf16>(64);
}

#[test]
fn integer_powers_lose_an_ulp_for_each_factor() {
    fn check<T: Float>() {
        let [case] = cases!(binary(T, i32): powi);
        let bases = [0.0, -0.0, 1.0, -1.0, 0.9, -1.3, 2.0, f64::NEG_INFINITY, f64::NAN];
        let exponents = [0, 1, -1, 2, 3, 7, 8, -9, 13, i32::MAX, i32::MIN];
        let rows = crossed(&bases.map(|x| T::of(x).__to_raw()), &exponents.map(Bits::__to_raw));
        for table in TABLES.iter().filter(|table| table.has(T::TYPE)) {
            for (row, found) in rows.iter().zip(case.results(table, &rows)) {
                let (x, n) = (T::__from_raw(row[0]), f64::from(i32::__from_raw(row[1])));
                let error = ulps(T::__from_raw(found), x.cast::<f64>().powf(n));
                assert!(error <= n.abs().min(16.0), "{x}^{n} in {} on {}", T::TYPE, table.name);
            }
        }
    }
    check::<f16>();
    check::<bf16>();
    check::<f32>();
    check::<f64>();
}
