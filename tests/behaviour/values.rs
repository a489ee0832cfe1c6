//! Tuples, arrays and `Value` structs, as locals, parameters and results.

use tensor_core::prelude::*;

use crate::support::{as_in_rust, assert_each, everywhere, iota, poisoned};

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Interval {
    low: u32,
    high: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Pair<T>(T, T);

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Settings {
    weights: [f32; 3],
    window: Interval,
    origin: (i32, Pair<usize>),
    negate: bool,
}

impl Interval {
    const EMPTY: Self = Self { low: u32::MAX, high: 0 };
}

const PRIMES: [u32; 6] = [2, 3, 5, 7, 11, 13];
const SPANS: [Interval; 2] = [Interval { low: 1, high: 2 }, Interval { low: 3, high: 4 }];

as_in_rust! {
    fn structs_are_built_changed_and_taken_apart(v: u32) -> u32 {
        let low = v / 2;
        let mut span = if v % 3 == 0 { Interval::EMPTY } else { Interval { high: v, low } };
        if v % 2 == 0 {
            span.high += 7;
        }
        let Interval { low, high: top } = Interval { low: span.low % 100, ..span };
        let Pair(a, b) = Pair(low, top);
        match span {
            Interval { high: 0, .. } => 1,
            Interval { low: 10..=40, high } => high,
            _ => a * 1000 + b,
        }
    }

    fn a_copy_is_independent(v: u32) -> u32 {
        let mut first = ([v, 1], Pair(2, 3));
        let mut second = first;
        first.0[1] += 10;
        second.1.0 += v;
        second.0[v as usize % 2] = 5;
        first.0[0] + first.0[1] + first.1.0 + 100 * (second.0[0] + second.0[1] + second.1.0)
    }

    fn each_lane_indexes_its_own_array(v: u32) -> u32 {
        let mut counts = [0u32; 4];
        for shift in 0..4 {
            counts[(v >> (2 * shift)) as usize % counts.len()] += 1 + shift;
        }
        counts[0] + 11 * counts[v as usize % 3 + 1]
    }

    fn insertion_sort_in_a_local_array(v: u32) -> u32 {
        let mut keys = [v % 7, v % 5, v % 9, v % 4, v % 10];
        for next in 1..keys.len() {
            let mut at = next;
            while at > 0 && keys[at - 1] > keys[at] {
                (keys[at - 1], keys[at]) = (keys[at], keys[at - 1]);
                at -= 1;
            }
        }
        let mut digits = 0;
        for key in keys {
            digits = digits * 10 + key;
        }
        digits
    }

    fn arrays_nest_and_hold_structs(v: u32) -> u32 {
        let (row, column) = (v as usize % 2, v as usize % 3);
        let mut grid = [[Interval { low: 1, high: 2 }; 3]; 2];
        grid[row][column].high = v;
        grid[1 - row] = grid[row];
        grid[0][2 - column] = Interval { low: 7, high: 8 };
        let picked = grid[row];
        picked[v as usize / 100].high + 1000 * grid[0][column].low
    }

    fn a_constant_table_is_indexed_by_each_lane(v: u32) -> u32 {
        PRIMES[v as usize % PRIMES.len()] * SPANS[v as usize % 2].high
    }

    fn arrays_are_mapped(v: u32) -> u32 {
        let halves = [v, v + 1, 7].map(|it| it as f32 / 2.0).map(f32::floor);
        let rows = [[v, 1], [2, 3]].map(|row| row.map(|it| (it, it % 2 == 0)));
        assert_eq!(rows[1][0], (2, true));
        (halves[0] + halves[v as usize % 3]) as u32 + 1000 * rows[0][0].1 as u32
    }

    fn references_reach_their_variable(v: u32) -> u32 {
        let mut cells = [1, 2, 3];
        let cell = &mut cells[v as usize % 3];
        *cell += v;
        let all = &cells;
        all[0] + 2 * all[1] + 3 * all[2]
    }

    fn tuples_and_arrays_are_compared_whole(v: u32) -> u32 {
        let (a, b) = (v % 3, v % 4);
        let nested = (a, [b, 0]);
        ((a, b) == (1, 1)) as u32 + 2 * ([a, b] != [b, a]) as u32 + 4 * (nested == (1, [2, 0])) as u32
    }
}

#[test]
fn a_struct_is_passed_and_returned() {
    #[kernel]
    fn apply(settings: Settings, #[shape(n)] mut out: SliceMut<f32, 1>) -> (Settings, [usize; 2]) {
        for i in par(n) {
            let Interval { low, high } = settings.window;
            let weight =
                if (low..high).contains(&(i as u32)) { settings.weights[i % 3] } else { 0.0 };
            out[[i]] = if settings.negate { -weight } else { weight } + settings.origin.0 as f32;
        }
        (Settings { negate: !settings.negate, ..settings }, [n, settings.origin.1.1])
    }

    everywhere(|device| {
        let (weights, window) = ([1.0, 2.0, 3.0], Interval { low: 2, high: 30 });
        let settings = Settings { weights, window, origin: (-4, Pair(5, 6)), negate: true };
        let mut out = poisoned([37], device)?;
        assert_eq!(apply(settings, &mut out)?, (Settings { negate: false, ..settings }, [37, 6]));
        assert_each(&out, |[i]| if (2..30).contains(&i) { -weights[i % 3] - 4.0 } else { -4.0 });
        Ok(())
    });
}

#[test]
fn parameters_may_be_patterns_or_mutable() {
    #[kernel]
    fn affine((scale, shift): (i32, i32), mut rounds: u32, #[shape(n)] mut x: SliceMut<i32, 1>) {
        while rounds > 0 {
            for i in par(n) {
                x[[i]] = x[[i]] * scale + shift;
            }
            rounds -= 1;
        }
    }

    everywhere(|device| {
        let mut x = iota([20], device)?;
        affine((2, 1), 3, &mut x)?;
        assert_each(&x, |[i]| 8 * i as i32 + 7);
        Ok(())
    });
}

#[test]
fn inner_loops_share_an_array() {
    #[kernel]
    fn reverse_and_total<const W: usize>(
        #[shape(rows, W)] x: Slice<i32, 2>,
        #[shape(rows, W)] mut out: SliceMut<i32, 2>,
    ) {
        for i in par(rows) {
            let mut row = [0; W];
            for j in par(W) {
                row[j] = x[[i, j]];
            }
            for j in par(W) {
                out[[i, j]] = row[W - 1 - j];
            }
            let mut half = W / 2;
            while half > 0 {
                for t in par(half) {
                    row[t] += row[t + half];
                }
                half /= 2;
            }
            for j in par(W) {
                out[[i, j]] += 1000 * row[0];
            }
        }
    }

    everywhere(|device| {
        let mut out = poisoned([5, 64], device)?;
        reverse_and_total::<64>(&iota([5, 64], device)?, &mut out)?;
        assert_each(&out, |[i, j]| (64 * i + 63 - j + 1000 * (64 * 64 * i + 2016)) as i32);
        Ok(())
    });
}

#[test]
fn a_shared_array_may_nest_and_hold_structs() {
    #[kernel]
    fn transpose_blocks(#[shape(blocks, 4, 20)] mut x: SliceMut<u32, 3>) {
        for b in par(blocks) {
            let mut block = [[Interval::EMPTY; 4]; 20];
            for [i, j] in par([4, 20]) {
                block[j][i].low = x[[b, i, j]];
                block[j][i].high = j as u32;
            }
            for [i, j] in par([4, 20]) {
                let cell = block[(i * 20 + j) / 4][j % 4];
                x[[b, i, j]] = cell.low * 100 + cell.high;
            }
        }
    }

    everywhere(|device| {
        let mut x = iota([3, 4, 20], device)?;
        transpose_blocks(&mut x)?;
        assert_each(&x, |[b, i, j]| {
            let column = (i * 20 + j) / 4;
            ((b * 80 + j % 4 * 20 + column) * 100 + column) as u32
        });
        Ok(())
    });
}

#[test]
fn a_table_built_at_the_top_level_serves_later_stages() {
    #[kernel]
    fn look_up(#[shape(n)] mut x: SliceMut<u32, 1>) -> [u32; 8] {
        let mut table = [0; 8];
        for k in par(8) {
            table[k] = x[[k + 1]] * x[[k + 1]];
        }
        table[0] = 99;
        for i in par(n) {
            x[[i]] = table[x[[i]] as usize % 8];
        }
        table
    }

    everywhere(|device| {
        let mut x = iota([70], device)?;
        let table = look_up(&mut x)?;
        assert_eq!(table, [99, 4, 9, 16, 25, 36, 49, 64]);
        assert_each(&x, |[i]| table[i % 8]);
        Ok(())
    });
}
