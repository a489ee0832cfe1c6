//! One operation on one set of types, and how its lanes are compared with its scalar definition.

use std::any::type_name;
use std::cell::Cell;

use super::blob::Blob;
use super::erased::Erased;
use super::table::{Context, TABLES, Table};
use super::values::is_nan;
use crate::element::Bits;
use crate::fault::Problem;
use crate::ops::{Binary, Ternary, Unary};
use crate::{Element, ElementType};

/// The bits of one lane's operands.
pub type Row = [u64; 3];
pub type Outcome = Result<u64, Problem>;
type On = fn(Context, &[Blob]) -> Blob;

pub struct Case {
    pub name: &'static str,
    pub operands: Vec<ElementType>,
    pub out: ElementType,
    pub scalar: fn(&Row) -> Outcome,
    pub on: On,
}

macro_rules! constructors {
    ($($name:ident $trait:ident($($T:ident $at:tt),+);)*) => {$(
        pub fn $name<$($T: Element,)+ O: $trait<$($T),+>>(_: O) -> Case {
            Case {
                name: type_name::<O>(),
                operands: vec![$($T::TYPE),+],
                out: O::Out::TYPE,
                scalar: |row| Ok(O::scalar($($T::__from_raw(row[$at])),+)?.__to_raw()),
                on: |m, operands| O::on(Erased(m), $(operands[$at]),+),
            }
        }
    )*};
}

constructors! {
    unary Unary(A 0);
    binary Binary(A 0, B 1);
    ternary Ternary(A 0, B 1, C 2);
}

/// An array of the cases for some operations of `op`.
macro_rules! cases {
    ($arity:ident $types:tt: $($name:ident)+) => { [$(cases!(@one $arity $types $name)),+] };
    (@one $arity:ident ($($type:ty),+) $name:ident) => {
        $crate::cpu::lanes::tests::case::$arity::<$($type,)+ _>($crate::ops::op::$name)
    };
}
pub(super) use cases;

/// Asserts that each case gives the scalar outcome for each row, at every level.
pub fn agree(cases: &[Case], rows: &[Row]) {
    agree_where(|_| true, cases, rows);
}

pub fn agree_where(wanted: fn(&Table) -> bool, cases: &[Case], rows: &[Row]) {
    let rows = whole_vectors(rows);
    let expected: Vec<Vec<_>> =
        cases.iter().map(|case| rows.iter().map(case.scalar).collect()).collect();
    for table in TABLES.iter().filter(|table| wanted(table) && cases[0].has_operands_in(table)) {
        for (vector, rows) in rows.chunks(table.width).enumerate() {
            let operands = cases[0].pack(table, rows);
            for (case, expected) in cases.iter().zip(&expected) {
                if table.has(case.out) {
                    case.check(table, &operands, rows, &expected[vector * table.width..]);
                }
            }
        }
    }
}

/// Repeats some rows, so that they fill whole vectors of any width.
fn whole_vectors(rows: &[Row]) -> Vec<Row> {
    assert!(!rows.is_empty());
    rows.iter().copied().cycle().take(rows.len().next_multiple_of(64)).collect()
}

impl Case {
    pub fn has_operands_in(&self, table: &Table) -> bool {
        self.operands.iter().all(|&ty| table.has(ty))
    }

    pub fn pack(&self, table: &Table, rows: &[Row]) -> Vec<Blob> {
        let column = |at: usize| rows.iter().map(|row| row[at].into()).collect::<Vec<_>>();
        self.operands.iter().enumerate().map(|(at, &ty)| table.form(ty).pack(&column(at))).collect()
    }

    fn run(&self, table: &Table, active: u64, operands: &[Blob]) -> Result<Blob, Problem> {
        let problem = Cell::new(None);
        let result = (self.on)(table.context(active, &problem), operands);
        problem.get().map_or(Ok(result), Err)
    }

    /// The result for each row, none of which may fault.
    pub fn results(&self, table: &Table, rows: &[Row]) -> Vec<u64> {
        let mut results = Vec::new();
        for rows in whole_vectors(rows).chunks(table.width) {
            let found = self.run(table, table.every_lane(), &self.pack(table, rows)).unwrap();
            results.extend(table.form(self.out).unpack(&found).into_iter().map(|raw| raw as u64));
        }
        results.truncate(rows.len());
        results
    }

    /// Runs one vector with only the lanes that should not fault, then with one that should.
    pub fn check(&self, table: &Table, operands: &[Blob], rows: &[Row], expected: &[Outcome]) {
        let what = || format!("{} of {:?} on {}", self.name, self.operands, table.name);
        let mut faulting = 0u64;
        for (lane, expected) in expected[..table.width].iter().enumerate() {
            faulting |= u64::from(expected.is_err()) << lane;
        }
        let found = match self.run(table, table.every_lane() & !faulting, operands) {
            Ok(found) => table.form(self.out).unpack(&found),
            Err(problem) => panic!("{}: a false {problem:?} in {rows:x?}", what()),
        };
        for lane in 0..table.width {
            let (Ok(expected), found) = (expected[lane], found[lane] as u64) else { continue };
            assert!(
                found == expected || is_nan(self.out, found) && is_nan(self.out, expected),
                "{}: lane {lane} gave {found:#x} for {:x?}, not {expected:#x}",
                what(),
                rows[lane],
            );
        }
        if faulting != 0 {
            for lane in [faulting.trailing_zeros() as usize, faulting.ilog2() as usize] {
                let found = self.run(table, 1 << lane, operands).err();
                assert_eq!(found, expected[lane].err(), "{}: {:x?}", what(), rows[lane]);
            }
        }
    }
}
