//! Loads and stores that lie against a guard page, so that a byte too many is a crash.

use super::blob::Blob;
use super::form::Form;
use super::guarded::Guarded;
use super::table::{TABLES, Table};
use super::values::pick;
use super::widen::any_values;
use crate::ElementType;
use crate::cpu::lanes::mask::set_bits;
use crate::ops::tests::accuracy::Source;

/// One type at one level, and a buffer of its values.
struct Bench<'a> {
    table: &'a Table,
    form: &'a Form,
    source: Source,
    memory: Guarded,
    /// What `memory` should hold.
    model: Vec<u8>,
    /// What stores draw their values from.
    pool: Vec<u128>,
}

fn for_each_bench(test: fn(&mut Bench)) {
    for table in TABLES.iter() {
        for form in table.forms() {
            let (mut source, mut memory) = (Source(9), Guarded::new(4096));
            let pool = any_values(&mut source, form, 251);
            let period: Vec<_> = pool
                .iter()
                .flat_map(|value| value.to_le_bytes().into_iter().take(form.size))
                .collect();
            let len = memory.bytes().len();
            let mut model = period.repeat(len.div_ceil(period.len()));
            model.truncate(len);
            memory.bytes().copy_from_slice(&model);
            test(&mut Bench { table, form, source, memory, model, pool });
        }
    }
}

impl Bench<'_> {
    fn len(&self) -> i64 {
        (self.model.len() / self.form.size) as i64
    }

    /// Tails, heads, single lanes at the ends, and any others. None is empty.
    fn masks(&mut self) -> Vec<u64> {
        let (every, width) = (self.table.every_lane(), self.table.width);
        let cuts = [1, 3, width / 2, width / 2 + 1, width - 1];
        let runs = cuts.into_iter().flat_map(|cut| [every >> cut, every << cut]);
        let any = [self.source.bits() >> 8 | 2, self.source.bits() >> 8 | 4];
        runs.chain(any).chain([every, 2]).map(|bits| bits & every).collect()
    }

    fn expect(&mut self, on: u64, places: &[i64], loaded: &Blob, stored: &[u128]) {
        let (size, loaded) = (self.form.size, self.form.unpack(loaded));
        let what = || format!("{} on {}: {on:#b} of {places:?}", self.form.name, self.table.name);
        for lane in set_bits(on) {
            let held = &self.model[places[lane] as usize * size..][..size];
            assert!(held == &loaded[lane].to_le_bytes()[..size], "lane {lane} of {}", what());
        }
        // In this order, the higher of two lanes wins.
        for lane in set_bits(on) {
            let held = &mut self.model[places[lane] as usize * size..][..size];
            held.copy_from_slice(&stored[lane].to_le_bytes()[..size]);
        }
        assert!(self.memory.bytes() == self.model, "the store of {}", what());
    }

    fn values(&mut self) -> Vec<u128> {
        let start = (self.source.bits() >> 57) as usize;
        self.pool[start..][..self.table.width].to_vec()
    }

    /// Loads and then stores the lanes of `on`. `offsets` count from the element at `origin`.
    fn check(&mut self, on: u64, places: &[i64], origin: i64, offsets: &Blob) {
        assert!(set_bits(on).all(|lane| (0..self.len()).contains(&places[lane])));
        let (form, mask, values) = (self.form, self.table.mask(on), self.values());
        let base = self.memory.bytes().as_mut_ptr().wrapping_add(origin as usize * form.size);
        // SAFETY: the lanes of `on`, which is not empty, address values in the buffer.
        let loaded = unsafe {
            let loaded = form.methods.load_at(&mask, base, offsets);
            form.methods.store_at(&mask, base, offsets, &form.pack(&values));
            loaded
        };
        self.expect(on, places, &loaded, &values);
    }

    /// Checks the line that has `place` in `lane`.
    fn check_line(&mut self, on: u64, lane: usize, place: i64, step: i64) {
        let at = |k: usize| place.wrapping_add(step.wrapping_mul(k as i64 - lane as i64));
        let places: Vec<_> = (0..self.table.width).map(at).collect();
        let origin = self.len() * pick(&mut self.source, &[0, 1]);
        let first = places[0].wrapping_sub(origin) as u64;
        self.check(on, &places, origin, &self.table.linear(ElementType::Isize, first, step as u64));
    }
}

#[test]
fn whole_vectors_need_only_their_own_bytes_and_the_alignment_of_one_value() {
    for_each_bench(|bench| {
        let (form, width) = (bench.form, bench.table.width as i64);
        for first in [0, 1, bench.len() - width - 1, bench.len() - width] {
            let values = bench.values();
            let at = bench.memory.bytes()[first as usize * form.size..].as_mut_ptr();
            // SAFETY: the buffer has a value for each lane from there on.
            let loaded = unsafe {
                let loaded = form.methods.load(at);
                form.methods.store(at, &form.pack(&values));
                loaded
            };
            let places = Vec::from_iter(first..first + width);
            bench.expect(bench.table.every_lane(), &places, &loaded, &values);
        }
    });
}

#[test]
fn lines_touch_only_their_active_lanes() {
    for_each_bench(|bench| {
        for on in bench.masks() {
            let (lowest, highest) = (on.trailing_zeros() as usize, on.ilog2() as usize);
            for step in [1, -1, 0, pick(&mut bench.source, &[2, -2, 3, -3])] {
                let (bottom, top) = if step < 0 { (highest, lowest) } else { (lowest, highest) };
                bench.check_line(on, bottom, 0, step);
                bench.check_line(on, top, bench.len() - 1, step);
            }
        }
    });
}

#[test]
fn a_line_may_leave_the_address_space_in_its_inactive_lanes() {
    for_each_bench(|bench| {
        for step in [(1 << 24) - 1, -1 << 24, 1 << 24, 1 << 31, -1 << 40, i64::MAX, i64::MIN] {
            for lane in [0, bench.table.width - 1] {
                bench.check_line(1 << lane, lane, bench.len() - 1, step);
            }
        }
    });
}

#[test]
fn gathers_and_scatters_touch_only_their_active_lanes() {
    for_each_bench(|bench| {
        let len = bench.len();
        // Few enough places that lanes collide.
        let inside = [0, 1, 2, 5, len / 2, len - 3, len - 2, len - 1];
        let outside = [-1, len, 1 << 32, -1 << 40, i64::MAX, i64::MIN];
        for on in bench.masks() {
            let origin = pick(&mut bench.source, &[0, len / 2, len]);
            let place =
                |k| pick(&mut bench.source, if on >> k & 1 == 1 { &inside } else { &outside });
            let places: Vec<i64> = (0..bench.table.width).map(place).collect();
            let offsets: Vec<_> = places.iter().map(|at| at.wrapping_sub(origin) as u128).collect();
            bench.check(on, &places, origin, &bench.table.form(ElementType::Isize).pack(&offsets));
        }
    });
}

#[test]
fn a_store_with_no_active_lane_touches_nothing() {
    for_each_bench(|bench| {
        let (table, form) = (bench.table, bench.form);
        let (values, end) =
            (form.pack(&bench.values()), bench.memory.bytes().as_mut_ptr_range().end);
        let lines = [1, -1, 0, 2].map(|step: i64| table.linear(ElementType::Isize, 0, step as u64));
        let varying = table.form(ElementType::Isize).pack(&vec![0; table.width]);
        for offsets in lines.iter().chain([&varying]) {
            // SAFETY: no lane is active.
            unsafe { form.methods.store_at(&table.mask(0), end, offsets, &values) };
        }
        assert!(bench.memory.bytes() == bench.model, "{} on {}", form.name, table.name);
    });
}
