//! Branches, loops and faults under a mask.

use std::cell::Cell;

use super::at_every_level;
use super::blob::Blob;
use super::erased::Erased;
use super::table::{TABLES, Table};
use crate::ElementType;
use crate::cpu::lanes::{Active, Lanes, Mask, Twice, Wide, Widen};
use crate::fault::Problem;
use crate::ops::{Binary, Machine, Unary, op};

/// Lane `k` holds `k`, as a `u32`.
fn lane_numbers(table: &Table) -> Blob {
    table.form(ElementType::U32).pack(&Vec::from_iter(0..table.width as u128))
}

#[test]
fn the_first_fault_of_an_active_lane_is_kept() {
    for table in TABLES.iter() {
        for lane in 0..table.width {
            let problem = Cell::new(None);
            let m = Erased(table.context(1 << lane, &problem));
            m.fail_if(table.mask(!(1 << lane)), Problem::Overflow);
            assert_eq!(problem.get(), None, "{}", table.name);
            m.function(|m| m.fail_if(table.mask(!(1 << lane)), Problem::Overflow));
            m.function(|m| m.fail_if(table.mask(1 << lane), Problem::Assertion));
            m.fail_if(table.mask(u64::MAX), Problem::Race);
            assert_eq!(problem.get(), Some(Problem::Assertion), "{}", table.name);
        }
    }
}

#[test]
fn a_branch_runs_only_for_the_active_lanes_that_take_it() {
    for table in TABLES.iter() {
        let (problem, numbers) = (Cell::new(None), lane_numbers(table));
        let m = Erased(table.context(0b0110, &problem));
        m.when::<u32>(table.mask(!0b0110), numbers, |_| panic!("no active lane takes it"));
        let found = m.when::<u32>(table.mask(0b1100), numbers, |m| {
            m.fail_if(table.mask(!0b0100), Problem::Assertion);
            m.constant(77u32)
        });
        let found = table.form(ElementType::U32).unpack(&found);
        assert_eq!((&found[1..3], problem.get()), (&[1, 77][..], None), "{}", table.name);
    }
}

#[test]
fn each_lane_leaves_a_loop_in_its_own_time() {
    for table in TABLES.iter() {
        let problem = Cell::new(None);
        let m = Erased(table.context(table.every_lane() & !0b10, &problem));
        let (zero, one) = (m.constant(0u32), m.constant(1u32));
        let [_, sums] = m.repeat::<u32, 2>(
            [lane_numbers(table), zero],
            |m, [left, _]| m.lt::<u32>(zero, left),
            |m, [left, sum]| {
                m.fail_if(m.eq::<u32>(left, zero), Problem::Assertion);
                [m.sub::<u32>(left, one), m.add::<u32>(sum, left)]
            },
        );
        let mut expected: Vec<_> = (0..table.width as u128).map(|k| k * (k + 1) / 2).collect();
        expected[1] = 0;
        assert_eq!(table.form(ElementType::U32).unpack(&sums), expected, "{}", table.name);
        assert_eq!(problem.get(), None, "{}", table.name);
    }
}

/// As generated code does it: with no table, and inlined into a function with the target features.
#[test]
fn operations_run_directly_on_the_lanes() {
    fn check<L: Lanes>(l: L) {
        let problem = Cell::new(None);
        let found = l.enter(
            #[inline(always)]
            || {
                let m = Active { lanes: l, mask: Mask::first(l, 5), problem: &problem };
                let (four, lane) = (m.constant(4), Wide::linear(l, 0, 1));
                let left = <op::sub as Binary<usize, usize>>::on(m, four, lane);
                <op::exp2 as Unary<f32>>::on(m, m.cast::<usize, f32>(left))
            },
        );
        assert_eq!([0, 1, 2, 3, 4].map(|k| f32::__lane(l, &found, k)), [16.0, 8.0, 4.0, 2.0, 1.0]);
        assert_eq!(problem.get(), None);
    }
    at_every_level!(l => check(Twice(l)));
}
