//! Indices that lie on a line, whose arithmetic takes short cuts.

use std::cell::Cell;

use super::case::{Case, Row, cases};
use super::operations::casts;
use super::table::{TABLES, Table};
use super::values::pick;
use crate::cpu::lanes::arch::portable::Portable;
use crate::cpu::lanes::{Active, Mask, Wide};
use crate::element::Integer;
use crate::ops::Machine;
use crate::ops::tests::accuracy::Source;

/// Where a type's range ends, or a short cut stops being valid.
const CROSSINGS: [i64; 12] = [
    0,
    0,
    1000,
    1 << 24,
    1 << 30,
    -1 << 30,
    1 << 31,
    -1 << 31,
    1 << 32,
    3_037_000_500,
    1 << 62,
    i64::MIN,
];
#[rustfmt::skip]
const STEPS: [i64; 18] = [
    0, 0, 0, 0, 1, 1, 1, -1, 2, -3, (1 << 24) - 1, -1 << 24, 1 << 26, 1 << 32, 1 << 58,
    0x5555_5555_5555_5556, i64::MAX, i64::MIN,
];

/// The base and the step of a line that comes within one of `value` in some lane, or just outside.
fn line_through(source: &mut Source, value: u64, lane: u64) -> [u64; 2] {
    let (step, miss) = (pick(source, &STEPS) as u64, pick(source, &[-1, 0, 0, 1]));
    [value.wrapping_sub(step.wrapping_mul(lane)).wrapping_add_signed(miss), step]
}

fn check_lines(table: &Table, source: &mut Source, cases: &[Case]) {
    let width = table.width as u64;
    let lane = pick(source, &[0, 1, width / 2, width - 1, width - 1, width]);
    let crossing = pick(source, &CROSSINGS) as u64;
    let other = pick(source, &CROSSINGS) as u64;
    let other = pick(source, &[crossing, other]);
    let lines = [crossing, other, 0].map(|value| line_through(source, value, lane));
    let rows: Vec<Row> = (0..width)
        .map(|lane| lines.map(|[base, step]| base.wrapping_add(step.wrapping_mul(lane))))
        .collect();
    let mut operands = cases[0].pack(table, &rows);
    for ((operand, &ty), [base, step]) in operands.iter_mut().zip(&cases[0].operands).zip(lines) {
        // One in eight forgets that it is a line.
        if source.bits() >> 61 != 0 {
            *operand = table.linear(ty, base, step);
        }
    }
    for case in cases.iter().filter(|case| table.has(case.out)) {
        case.check(table, &operands, &rows, &rows.iter().map(case.scalar).collect::<Vec<_>>());
    }
}

fn check<T: Integer>() {
    let aware = cases!(binary(T, T): add sub mul wrapping_add wrapping_sub wrapping_mul eq lt le);
    let others = cases!(binary(T, T): div rem and shl shr min max saturating_add span);
    let unary = cases!(unary(T): neg not abs);
    let chained = cases!(ternary(T, T, T): product_plus product_minus minus_product);
    let groups =
        [(&aware[..], 300), (&others, 20), (&unary, 40), (&casts::<T>(), 80), (&chained, 80)];
    let mut source = Source(7);
    for table in TABLES.iter() {
        for (cases, count) in groups {
            for _ in 0..count {
                check_lines(table, &mut source, cases);
            }
        }
    }
}

#[test]
fn lines_agree_with_rust_even_where_they_wrap() {
    check::<usize>();
    check::<isize>();
}

#[test]
fn affine_arithmetic_keeps_a_line() {
    let (l, problem) = (Portable, Cell::new(None));
    let m = Active { lanes: l, mask: Mask::all(l), problem: &problem };
    let i = Wide::linear(l, 10, 1);
    let index = m.checked_sub(m.constant(100), m.checked_add(m.checked_mul(i, m.constant(3)), i));
    let line = m.cast::<usize, isize>(index).0.line().unwrap();
    assert_eq!((line.base, line.step, problem.get()), (60, -4, None));
    assert!(m.checked_mul(i, i).0.line().is_none());
}
