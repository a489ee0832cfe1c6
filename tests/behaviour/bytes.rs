//! Sums of products of bytes are exact, however they are grouped.

use std::array::from_fn;

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{Outcome, assert_each, assert_fails, everywhere, poisoned};

/// The extremes come in long runs, where an instruction that saturates would show.
fn bytes<T: Number, const R: usize>(shape: [usize; R], seed: u64) -> Tensor<T, R> {
    let (mut random, mut position) = (fastrand::Rng::with_seed(seed), 0);
    let next = |_| {
        position += 1;
        [random.u8(..), 0x80, 0xff, 0x7f, random.u8(..)][(position / 64 + seed as usize / 8) % 5]
            .cast()
    };
    Tensor::from_fn(shape, next).unwrap()
}

#[kernel]
fn rows<A: Number, B: Number>(
    zero: i32,
    #[shape(m, n)] a: Slice<A, 2>,
    #[shape(n)] x: Slice<B, 1>,
    #[shape(m)] mut y: SliceMut<i32, 1>,
) {
    for i in par(m) {
        let mut total = 7;
        for k in 0..n {
            total += (a[[i, k]].cast::<i32>() - zero) * (3 + x[[k]].cast::<i32>());
        }
        y[[i]] = total;
    }
}

#[kernel]
fn dot(#[shape(n)] a: Slice<u8, 1>, #[shape(n)] b: Slice<i8, 1>) -> i32 {
    par(n).map(|k| i32::from(a[[k]]) * i32::from(b[[k]])).sum()
}

#[test]
fn long_sums_of_every_pair_of_signs() {
    fn check<A: Number, B: Number>(device: &Device) -> Outcome {
        for n in [0, 5, 128, 1300] {
            let (a, x, mut y) =
                (bytes::<A, 2>([3, n], 1), bytes::<B, 1>([n], 2), poisoned([3], device)?);
            rows(-100, &a.to(device)?, &x.to(device)?, &mut y)?;
            let term = |i, k| (a[[i, k]].cast::<i32>() + 100) * (3 + x[[k]].cast::<i32>());
            assert_each(&y, |[i]| 7 + (0..n).map(|k| term(i, k)).sum::<i32>());
        }
        Ok(())
    }
    everywhere(|device| {
        check::<i8, i8>(device)?;
        check::<i8, u8>(device)?;
        check::<u8, u8>(device)?;
        check::<i16, i8>(device)?;
        let (a, b) = (bytes::<u8, 1>([70_001], 17), bytes::<i8, 1>([70_001], 9));
        let expected: i32 = (0..a.len()).map(|k| i32::from(a[[k]]) * i32::from(b[[k]])).sum();
        assert_eq!(dot(&a.to(device)?, &b.to(device)?)?, expected);
        Ok(())
    });
}

/// Each lane has bytes of its own, which are signed, unsigned and nibbles in turn.
#[kernel]
fn columns(x: [i8; 10], #[shape(3, n)] words: Slice<u32, 2>, #[shape(n)] mut y: SliceMut<i32, 1>) {
    for j in par(n) {
        let own = [words[[0, j]], words[[1, j]], words[[2, j]]];
        let (mut total, mut squares) = (0, 0u32);
        for k in 0..10 {
            let byte = (own[k / 4] >> (k % 4 * 8)) as u8;
            total += byte as i8 as i32 * x[k] as i32 + ((byte >> 4) as i32 - 8) * x[9 - k] as i32;
            squares += byte as u32 * byte as u32;
        }
        y[[j]] = total ^ squares as i32;
    }
}

#[test]
fn short_sums_in_each_lane() {
    everywhere(|device| {
        let (raw, mut y) = (bytes::<u8, 2>([75, 12], 3), poisoned([75], device)?);
        let words = Tensor::from_fn([3, 75], |[w, j]| {
            u32::from_le_bytes(from_fn(|k| raw[[j, 4 * w + k]]))
        })?;
        let x = [-128, -128, -128, 127, 127, -1, 0, 5, -128, 77];
        columns(x, &words.to(device)?, &mut y)?;
        assert_each(&y, |[j]| {
            let sum = |term: &dyn Fn(usize, u8) -> i32| {
                (0..10).map(|k| term(k, raw[[j, k]])).sum::<i32>()
            };
            let total = sum(&|k, it| {
                it as i8 as i32 * x[k] as i32 + (it as i32 / 16 - 8) * x[9 - k] as i32
            });
            total ^ sum(&|_, it| it as i32 * it as i32)
        });
        Ok(())
    });
}

/// The totals are seen, or reset, before the loop ends.
#[kernel]
#[allow(unused_assignments, reason = "an addition that is lost must stay lost")]
fn watched(n: usize, a: Slice<i8, 1>, b: Slice<i8, 1>) -> [i32; 3] {
    let (mut total, mut peak, mut last) = (0, 0, 0);
    for k in 0..n {
        total += a[[k]] as i32 * b[[k]] as i32;
        peak = peak.max(total);
        let before = last;
        last += a[[k]] as i32 * a[[k]] as i32;
        last = before + b[[k]] as i32 * b[[k]] as i32;
    }
    [total, peak, last]
}

#[kernel]
fn unproved(n: usize, a: Slice<i8, 1>, #[shape(m)] mut y: SliceMut<i32, 1>) {
    for i in par(m) {
        y[[i]] = (0..n).map(|k| a[[k]] as i32 * a[[k]] as i32).sum();
    }
}

/// Adding a number to it counts the additions too.
#[derive(Clone, Copy, Value)]
struct Tally {
    sum: i32,
    terms: i32,
}

#[kernel(inline)]
impl std::ops::Add<Tally> for i32 {
    type Output = Tally;

    fn add(self, so_far: Tally) -> Tally {
        Tally { sum: self + so_far.sum, terms: so_far.terms + 1 }
    }
}

#[kernel]
#[allow(clippy::assign_op_pattern, reason = "the spelling is what is tested")]
fn on_the_right(#[shape(n)] a: Slice<i8, 1>) -> [i32; 3] {
    let (mut total, mut tally) = (0, Tally { sum: 0, terms: 0 });
    for k in 0..n {
        total = a[[k]] as i32 * a[[k]] as i32 + total;
    }
    for k in 0..n {
        tally = a[[k]] as i32 * a[[k]] as i32 + tally;
    }
    [total, tally.sum, tally.terms]
}

#[test]
fn a_total_on_the_right_may_be_of_any_type() {
    everywhere(|device| {
        let a = bytes::<i8, 1>([300], 4);
        let squares = (0..300).map(|k| (a[[k]] as i32).pow(2)).sum();
        assert_eq!(on_the_right(&a.to(device)?)?, [squares, squares, 300]);
        Ok(())
    });
}

#[test]
fn a_total_that_is_seen_and_an_index_that_faults() {
    everywhere(|device| {
        let (a, b) = (bytes::<i8, 1>([300], 4), bytes::<i8, 1>([300], 12));
        let prefix = |n| (0..n).map(|k| a[[k]] as i32 * b[[k]] as i32).sum::<i32>();
        let squares = (0..300).map(|k| (b[[k]] as i32).pow(2)).sum();
        let expected = [prefix(300), (0..=300).map(prefix).max().unwrap(), squares];
        assert_eq!(watched(300, &a.to(device)?, &b.to(device)?)?, expected);
        let past_the_end = unproved(400, &a.to(device)?, &mut poisoned([1], device)?);
        assert_fails(past_the_end, device, ErrorKind::OutOfBounds, &["[300]"]);
        Ok(())
    });
}

#[kernel]
fn tiled<T: Number>(
    #[shape(m, k)] a: Slice<T, 2>,
    #[shape(k, n)] b: Slice<T, 2>,
    #[shape(m, n)] mut c: SliceMut<i32, 2>,
) {
    for [i, j] in par([m, n]).step_by([16, 32]) {
        let mut total = Tile::<i32, 16, 32>::zeros();
        let (down, across) = (a.transpose(0, 1).unwrap(), b.transpose(0, 1).unwrap());
        for p in (0..k).step_by(40) {
            total.mma(&a.tile::<16, 40>([i, p]), &b.tile::<40, 32>([p, j]));
            total.mma(&down.tile::<40, 16>([p, i]).t(), &across.tile::<32, 40>([j, p]).t());
        }
        c.store_tile([i, j], &total);
    }
}

#[kernel]
fn plain(
    #[shape(m, k)] a: Slice<i8, 2>,
    #[shape(k, n)] b: Slice<i8, 2>,
    #[shape(m, n)] mut c: SliceMut<i32, 2>,
) {
    for [i, j] in par([m, n]) {
        c[[i, j]] = 2 * par(k).map(|l| a[[i, l]] as i32 * b[[l, j]] as i32).sum();
    }
}

#[test]
fn products_of_matrices() {
    type Product<T> = fn(Slice<T, 2>, Slice<T, 2>, SliceMut<i32, 2>) -> Result<(), Error>;
    fn check<T: Number>(device: &Device, product: Product<T>) -> Outcome {
        for [m, n, k] in [[1, 1, 1], [16, 32, 80], [25, 35, 151], [7, 9, 42]] {
            let (a, b, mut c) =
                (bytes::<T, 2>([m, k], 5), bytes([k, n], 6), poisoned([m, n], device)?);
            product(a.to(device)?.view(), b.to(device)?.view(), c.view_mut())?;
            assert_each(&c, |[i, j]| {
                (0..k).map(|l| 2 * a[[i, l]].cast::<i32>() * b[[l, j]].cast::<i32>()).sum()
            });
        }
        Ok(())
    }
    everywhere(|device| {
        check::<i8>(device, |a, b, c| tiled(a, b, c))?;
        check::<u8>(device, |a, b, c| tiled(a, b, c))?;
        check::<i8>(device, |a, b, c| plain(a, b, c))
    });
}
