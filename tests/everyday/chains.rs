//! Iterator chains, and what computed tensors have of them.

#![allow(clippy::needless_range_loop, clippy::double_ended_iterator_last, clippy::iter_count)]

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{
    AWKWARD, as_in_rust, assert_each, assert_fails, everywhere, integers, iota, poisoned, vector,
};

#[kernel(inline)]
fn digits(v: u32) -> [u32; 5] {
    [v % 3, v % 7, v / 40, v % 7, v % 2]
}

as_in_rust! {
    fn sums_and_products(v: u32) -> u32 {
        let squares: u32 = (0..v % 9).map(|k| k * k).sum();
        squares + (1..=v % 5).product::<u32>() + digits(v).iter().sum::<u32>()
    }

    fn an_empty_sum_of_floats_is_minus_zero(v: u32) -> u32 {
        (0..v % 3).map(|k| k as f32).sum::<f32>().to_bits()
    }

    fn floats_are_added_in_order(v: u32) -> f32 {
        [1e8, v as f32, -1e8, 0.25].into_iter().sum::<f32>()
    }

    fn stages_in_any_order(v: u32) -> u32 {
        let hash = |all: u32, it: u32| all.wrapping_mul(31).wrapping_add(it + 1);
        let (few, some) = (v as usize % 4, v as usize % 7);
        (0..v % 13).rev().skip(few).take(some).fold(0, hash)
            ^ (2..20).skip(few).step_by(some + 1).rev().fold(1, hash)
            ^ (0..v % 17).filter(|k| k % 3 != 0).skip(few).take(some).fold(2, hash)
            ^ (0..v % 17).take(some).map(|k| k * 2).filter(|k| k % 3 != 0).rev().fold(3, hash)
            ^ (v..).step_by(3).take(few).chain(digits(v)).fold(4, hash)
            ^ (0..12).skip_while(|&k| k < v % 5).take_while(|k| k * k < v).fold(5, hash)
            ^ (0..v % 4).flat_map(|k| k..3).filter_map(|k| k.checked_sub(1)).fold(6, hash)
    }

    fn zip_and_enumerate(v: u32) -> u32 {
        let mut total = 0;
        for (at, (&a, b)) in digits(v).iter().zip(v % 4..6).enumerate().rev() {
            total = total * 7 + at as u32 * a + b;
        }
        for (at, digit) in digits(v).into_iter().filter(|&digit| digit > 1).enumerate() {
            total += at as u32 * digit;
        }
        total
    }

    fn searches(v: u32) -> usize {
        let digits = digits(v);
        usize::from(digits.iter().any(|&it| it > 4)) + 2 * usize::from(digits.iter().all(|&it| it < 4))
            + 4 * digits.iter().position(|&it| it > 2).unwrap_or(7)
            + 32 * digits.iter().filter(|&&it| it % 2 == 0).count()
            + 256 * (2..v).find(|k| v % k == 0).unwrap_or(0) as usize
            + 65536 * usize::from(digits.contains(&3) && (3..99).contains(&v))
    }

    fn a_search_stops_before_a_fault(v: u32) -> u32 {
        u32::from((0..9).any(|k| 60 / (5 - k) > v % 60))
    }

    fn the_first_least_and_the_last_greatest(v: u32) -> u32 {
        let digits = digits(v);
        let least = (0..5).min_by_key(|&at| digits[at]).unwrap();
        let greatest = (0..5).max_by(|&a, &b| (digits[a] as f32).total_cmp(&(digits[b] as f32))).unwrap();
        let ends = digits.iter().min().unwrap() + 10 * digits.iter().copied().max().unwrap();
        (least + 10 * greatest) as u32 + 100 * ends + 10_000 * (0..v % 3).max().unwrap_or(9)
    }

    fn tuples_are_ordered(v: u32) -> u32 {
        let (digit, at) = digits(v).into_iter().zip(0..).max().unwrap();
        10 * digit + at
    }

    fn other_consumers(v: u32) -> u32 {
        (0..v % 5).last().unwrap_or(9) + 10 * (v..99).nth(3).unwrap_or(1)
            + 1000 * digits(v).into_iter().reduce(|a, b| 2 * a + b).unwrap()
    }

    fn elements_are_changed_through_an_iterator(v: u32) -> u32 {
        let mut own = digits(v);
        for (digit, by) in own.iter_mut().zip(1..) {
            *digit *= by;
        }
        own.iter_mut().skip(2).for_each(|digit| *digit += v);
        for digit in &mut own {
            *digit += 1;
        }
        own.iter().fold(0, |all, it| all * 5 + it)
    }

    fn a_closure_in_a_chain_may_write_what_it_captures(v: u32) -> u32 {
        let mut calls = 0;
        let found = (0..20).map(|k| { calls += 1; k * k }).any(|square| square > v);
        calls + 100 * u32::from(found)
    }

    fn a_loop_over_a_chain_is_left(v: u32) -> u32 {
        let mut total = 0;
        'outer: for a in (0..9).filter(|a| a % 2 == v % 2) {
            for b in (0..a).chain(5..7) {
                if b == v % 4 {
                    continue 'outer;
                }
                if total > v {
                    break;
                }
                total += a + b;
            }
        }
        total
    }
}

#[test]
fn chains_run_over_views() {
    #[kernel]
    fn weigh(
        #[shape(m, n)] x: Slice<u32, 2>,
        #[shape(n)] by: Slice<u32, 1>,
        #[shape(m, n)] mut out: SliceMut<u32, 2>,
    ) {
        for i in par(m) {
            let total: u32 = x.at(i).iter().zip(by.iter()).map(|(a, b)| a * b).sum();
            for (out, own) in out.at_mut(i).iter_mut().zip(x.at(i)) {
                *out = total - own;
            }
        }
    }

    everywhere(|device| {
        let mut out = poisoned([19, 3], device)?;
        weigh(&iota([19, 3], device)?, &vector([1, 2, 3], device)?, &mut out)?;
        assert_each(&out, |[i, j]| (18 * i + 8 - 3 * i - j) as u32);
        Ok(())
    });
}

#[test]
fn computed_tensors_are_tested_and_filtered() {
    #[kernel]
    fn survey(limit: u32, #[shape(n)] x: Slice<u32, 1>) -> (bool, bool, usize, u32) {
        let values = par(n).map(|i| x[[i]]);
        let divisors = values.filter(|&v| v > 0).map(|v| 1000 / v);
        (
            values.any(|v| v == limit),
            par(n).all(|i| x[[i]] < limit),
            divisors.count(),
            divisors.sum(),
        )
    }

    everywhere(|device| {
        for (n, limit) in AWKWARD.into_iter().flat_map(|n| [(n, 19), (n, 20)]) {
            let x = integers(n, 20, n as u64);
            let divisors = || x.iter().filter_map(|&v| 1000u32.checked_div(v));
            let expected = (
                x.contains(&limit),
                x.iter().all(|&v| v < limit),
                divisors().count(),
                divisors().sum(),
            );
            assert_eq!(survey(limit, &vector(x.clone(), device)?)?, expected);
        }
        Ok(())
    });
}

#[test]
fn the_first_of_equals_wins() {
    #[kernel]
    fn extremes(#[shape(n)] x: Slice<f32, 1>) -> [usize; 2] {
        let values = par(n).map(|i| x[[i]]);
        [values.argmax(), values.argmin()]
    }

    #[kernel]
    fn in_rows(
        #[shape(m, n)] x: Slice<u32, 2>,
        #[shape(m)] mut out: SliceMut<usize, 1>,
    ) -> [usize; 2] {
        for i in par(m) {
            out[[i]] = par(1..n).map(|j| x[[i, j]]).argmax();
        }
        par([m, n]).map(|p| x[p]).argmin()
    }

    everywhere(|device| {
        for n in [1, 3, 17, 131, 40_000] {
            let mut x: Vec<f32> =
                integers(n, 9, n as u64).into_iter().map(|it| it as f32).collect();
            let first = |best: f32| x.iter().position(|&it| it == best).unwrap();
            let expected =
                [f32::max, f32::min].map(|pick| first(x.iter().copied().reduce(pick).unwrap()));
            assert_eq!(extremes(&vector(x.clone(), device)?)?, expected);
            (x[n / 2], x[n - 1]) = (f32::NAN, f32::NAN);
            assert_eq!(extremes(&vector(x, device)?)?, [n / 2; 2]);
        }
        assert_eq!(extremes(&vector([f32::NEG_INFINITY; 40], device)?)?, [0, 0]);
        assert_fails(
            extremes(&vector([], device)?),
            device,
            ErrorKind::Assertion,
            &["no elements"],
        );

        let x = Tensor::from_fn([5, 40], |[i, j]| (i + j + 1) as u32 % 9)?.to(device)?;
        let mut out = poisoned([5], device)?;
        assert_eq!(in_rows(&x, &mut out)?, [0, 8]);
        assert_each(&out, |[i]| 7 - i);
        Ok(())
    });
}

#[test]
fn a_collection_is_indexed_and_written() {
    #[kernel]
    fn smooth(#[shape(m, n)] x: Slice<u32, 2>, #[shape(m, n)] mut out: SliceMut<u32, 2>) {
        let mut doubled = par([m, n]).map(|p| 2 * x[p]).collect();
        for i in par(m) {
            doubled[[i, 0]] = 1;
        }
        for i in par(m) {
            let mut row = par(n).map(|j| (doubled[[i, j]], 0)).collect();
            for j in 1..n {
                row[[j]].1 = row[[j - 1]].0 + row[[j - 1]].1;
            }
            for j in par(n) {
                out[[i, j]] = row[[j]].1;
            }
        }
    }

    everywhere(|device| {
        let mut out = poisoned([5, 19], device)?;
        smooth(&iota([5, 19], device)?, &mut out)?;
        assert_each(&out, |[i, j]| {
            (0..j).map(|k| if k == 0 { 1 } else { 2 * (19 * i + k) as u32 }).sum()
        });
        Ok(())
    });
}

#[test]
fn a_view_is_read_backwards() {
    #[kernel]
    fn number(digits: Slice<u32, 1>) -> u32 {
        digits.iter().rev().fold(0, |so_far, digit| so_far * 10 + digit)
    }

    everywhere(|device| {
        assert_eq!(number(&vector([1, 2, 3], device)?)?, 321);
        Ok(())
    });
}
