//! The small parts of `std` and of Rust's syntax that first drafts use.

use std::{array, mem};

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::support::{
    as_in_rust, assert_each, assert_fails, everywhere, integers, iota, poisoned, vector,
};

as_in_rust! {
    fn arrays_are_made_swapped_and_filled(v: u32) -> u32 {
        let mut a: [u32; 4] = array::from_fn(|k| v + k as u32);
        let mut b = array::from_fn::<_, 4, _>(|k| a[3 - k] * 2);
        a.swap(v as usize % 4, 1);
        if v % 3 == 0 {
            b.fill(5);
        } else {
            b.reverse();
        }
        mem::swap(&mut a[0], &mut b[2]);
        let old = mem::replace(&mut a[3], 9) + mem::take(&mut b[0]);
        a.iter().chain(&b).fold(old, |all, it| all.wrapping_mul(13).wrapping_add(*it))
    }

    fn tuples_and_arrays_are_compared(v: u32) -> u32 {
        let (a, b) = ((v % 3, [v % 2, v % 5]), (1, [1, 2]));
        let floats = (if v % 4 == 0 { f32::NAN } else { v as f32 % 3.0 }, v);
        let tests = [a == b, a != b, a < b, a <= b, a > b, a >= b, floats < (1.0, 99), floats >= (1.0, 99)];
        tests.iter().fold(a.min(b).1[1], |all, &it| 2 * all + it as u32)
    }

    fn signed_offsets(v: u32) -> u32 {
        let by = v as i32 % 7 - 3;
        (v % 4).wrapping_add_signed(by) ^ (v % 4).saturating_add_signed(by) << 8
            ^ (v as usize + 3).wrapping_add_signed(by as isize) as u32
    }

    fn the_high_half_of_a_product(v: u32) -> u64 {
        let (short, long) = (v.wrapping_mul(0x9e37_79b9), (v as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let whole = long as u128 * 0xd134_2543_de82_ef95;
        let (low, high) = short.carrying_mul(0xd251_1f53, v);
        (whole >> 64) as u64 ^ whole as u64 ^ (short as u64 * 0xcd9e_8d57) >> 32 ^ (low ^ high) as u64
            ^ long.carrying_mul(long, u64::MAX).1
    }

    fn numbers_as_bytes(v: u32) -> u64 {
        let [a, b, c, d] = (v as f32 * 1.1).to_le_bytes();
        let (signed, long) = (i16::from_le_bytes([a, c]), u64::from_be_bytes([a, b, c, d, 1, 2, a, b]));
        let half = f16::from_le_bytes([a, 0x3c]).to_f32();
        long ^ signed.to_be_bytes()[0] as u64 ^ (signed as i64 as u64) << 3 ^ f32::from_le_bytes([b, a, c, d]).to_bits() as u64
            ^ (half * 1024.0) as u64
    }

    fn sizes_of_types(v: u32) -> usize {
        v as usize * size_of::<(u8, f32)>() + mem::size_of::<u16>() + align_of::<[u16; 3]>()
    }

    fn items_in_inner_blocks(v: u32) -> u32 {
        const STEP: u32 = 2;
        let inner = if v % 2 == 0 {
            const STEP: u32 = 30;
            type Small = u8;
            (v * STEP) as Small as u32
        } else {
            use std::f32::consts::PI;
            const STEP: f32 = PI * 2.0;
            (v as f32 * STEP) as u32
        };
        inner + STEP
    }
}

#[test]
fn two_views_swap_for_ping_pong() {
    #[kernel]
    fn diffuse(
        steps: usize,
        #[shape(n)] mut now: SliceMut<u32, 1>,
        #[shape(n)] mut next: SliceMut<u32, 1>,
    ) -> u32 {
        for _ in 0..steps {
            for i in par(n) {
                next[[i]] = now[[i]] + now[[(i + 1) % n]];
            }
            mem::swap(&mut now, &mut next);
        }
        now[[0]]
    }

    everywhere(|device| {
        let mut expected: Vec<u32> = (0..37).collect();
        for steps in 0..4 {
            let mut both = [iota([37], device)?, poisoned([37], device)?];
            let [now, next] = &mut both;
            assert_eq!(diffuse(steps, now, next)?, expected[0]);
            assert_eq!(both[steps % 2].to_vec()?, expected);
            expected = (0..37).map(|i| expected[i] + expected[(i + 1) % 37]).collect();
        }
        Ok(())
    });
}

#[test]
fn a_view_is_sliced_and_filled() {
    #[kernel]
    fn pick(
        from: usize,
        #[shape(m, _)] x: Slice<u32, 2>,
        #[shape(m, k)] mut out: SliceMut<u32, 2>,
    ) {
        out.fill(7).unwrap();
        for i in par(m) {
            let (row, last) = (x.slice(s![i, from..;2]).unwrap(), x.slice(s![..;-1, -1]).unwrap());
            let mut own = out.at_mut(i);
            for j in par(row.len().min(k - 1)) {
                own[[j]] = row[[j]] * 1000 + last[[i]];
            }
        }
    }

    everywhere(|device| {
        let (x, mut out) = (iota([3, 10], device)?, poisoned([3, 6], device)?);
        pick(3, &x, &mut out)?;
        assert_each(
            &out,
            |[i, j]| if j < 4 { (10 * i + 3 + 2 * j) * 1000 + 29 - 10 * i } else { 7 } as u32,
        );
        assert_fails(
            pick(11, &x, &mut out),
            device,
            ErrorKind::Assertion,
            &["outside axis 1 of `x`"],
        );
        Ok(())
    });
}

#[test]
fn bits_are_set_and_cleared_atomically() {
    #[kernel]
    fn mark<T: tensor_core::Integer>(
        #[shape(n)] masks: Slice<(T, T), 1>,
        mut set: SliceMut<T, 1>,
        mut cleared: SliceMut<T, 1>,
    ) {
        for i in par(n) {
            set.atomic_or([i % 3], masks[[i]].0);
            cleared.atomic_and([i % 3], masks[[i]].1);
        }
    }

    everywhere(|device| {
        let bit = |i: u32| 1 << (i % 3 + i % 2 * 3);
        let (mut set, mut cleared) = (vector([128u8; 3], device)?, vector([255u8; 3], device)?);
        mark(
            &vector((0..999).map(|i| (bit(i) as u8, !bit(i) as u8)), device)?,
            &mut set,
            &mut cleared,
        )?;
        assert_eq!((set.to_vec()?, cleared.to_vec()?), (vec![137, 146, 164], vec![246, 237, 219]));
        let (mut set, mut cleared) = (vector([0; 3], device)?, vector([-1; 3], device)?);
        mark(&vector((0..999).map(|i| (bit(i), !bit(i))), device)?, &mut set, &mut cleared)?;
        assert_eq!((set.to_vec()?, cleared.to_vec()?), (vec![9, 18, 36], vec![!9, !18, !36]));
        Ok(())
    });
}

#[test]
fn compare_and_exchange_fills_a_hash_set() {
    /// Gives how many keys were new, and how many were the first to set their bit.
    #[kernel]
    fn insert(
        #[shape(n)] keys: Slice<u32, 1>,
        #[shape(slots)] mut table: SliceMut<u32, 1>,
        mut seen: SliceMut<u32, 1>,
        mut counts: SliceMut<u32, 1>,
    ) {
        for i in par(n) {
            let (key, mut at) = (keys[[i]] + 1, keys[[i]] as usize * 7 % 16);
            loop {
                let found = table.compare_exchange([at], 0, key);
                if found == 0 {
                    counts.atomic_add([0], 1);
                }
                if found == 0 || found == key {
                    break;
                }
                at = (at + 1) % slots;
            }
            let bit = 1 << (key % 32);
            counts.atomic_add([1], u32::from(seen.fetch_or([key as usize / 32], bit) & bit == 0));
        }
    }

    let keys = integers(5000, 50, 1);
    everywhere(|device| {
        let [mut table, mut seen, mut counts] =
            [64, 2, 2].map(|n| Tensor::zeros([n], device).unwrap());
        insert(&vector(keys.clone(), device)?, &mut table, &mut seen, &mut counts)?;
        let mut held = table.to_vec()?;
        held.sort_unstable();
        assert_eq!(held[13..], (0..=50).collect::<Vec<_>>());
        assert_eq!(counts.to_vec()?, [50, 50]);
        Ok(())
    });
}

#[test]
fn a_batch_stands_for_the_leading_axes() {
    #[kernel]
    fn centre<const R: usize>(
        #[shape(..batch, n)] x: Slice<f32, R>,
        #[shape(..batch, n)] mut out: SliceMut<f32, R>,
    ) {
        for b in par(batch) {
            let (line, mut own) = (x.last_axes::<1>(b), out.last_axes_mut::<1>(b));
            let mean = par(n).map(|j| line[[j]]).sum() / n as f32;
            for j in par(n) {
                own[[j]] = line[[j]] - mean;
            }
        }
    }

    #[kernel]
    fn row_sums(
        #[shape(..batch, n)] x: Slice<f32, 3>,
        #[shape(..batch)] mut out: SliceMut<f32, 2>,
    ) {
        for [i, j] in par(batch) {
            out[[i, j]] = par(n).map(|k| x[[i, j, k]]).sum();
        }
    }

    everywhere(|device| {
        let (x, mut out) = (iota([2, 3, 19], device)?, poisoned([2, 3, 19], device)?);
        centre(&x, &mut out)?;
        assert_each(&out, |[.., k]| k as f32 - 9.0);
        let mut line = poisoned([5], device)?;
        centre(&iota([5], device)?, &mut line)?;
        assert_each(&line, |[k]| k as f32 - 2.0);
        assert_fails(
            centre(&x, &mut poisoned([3, 2, 19], device)?),
            device,
            ErrorKind::Shape,
            &["`x`", "`out`"],
        );

        let mut sums = poisoned([2, 3], device)?;
        row_sums(&x, &mut sums)?;
        assert_each(&sums, |[i, j]| (361 * (3 * i + j) + 171) as f32);
        Ok(())
    });
}

#[test]
fn a_formula_may_come_before_its_name_is_bound() {
    #[kernel]
    fn differences(#[shape(n + 1)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            out[[i]] = x[[i + 1]] - x[[i]];
        }
    }

    everywhere(|device| {
        let mut out = poisoned([20], device)?;
        differences(&iota([21], device)?, &mut out)?;
        assert_each(&out, |_| 1);
        assert_fails(
            differences(&iota([20], device)?, &mut out),
            device,
            ErrorKind::Shape,
            &["n + 1", "21"],
        );
        Ok(())
    });
}

#[test]
fn a_red_black_sweep_is_free_of_races() {
    #[kernel]
    fn sweep(#[shape(m, n)] mut u: SliceMut<u32, 2>) {
        for colour in 0..2 {
            for [i, j] in par([1..m - 1, 1..n - 1]) {
                if (i + j) % 2 == colour {
                    u[[i, j]] = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
                }
            }
        }
    }

    let mut expected = iota::<u32, 2>([9, 70], &Device::cpu()).unwrap();
    for colour in 0..2 {
        for [i, j] in par([1..8, 1..69]).into_iter().filter(|[i, j]| (i + j) % 2 == colour) {
            let around = [[i - 1, j], [i + 1, j], [i, j - 1], [i, j + 1]];
            expected[[i, j]] = around.map(|p| expected[p]).iter().sum();
        }
    }
    everywhere(|device| {
        let mut u = iota([9, 70], device)?;
        sweep(&mut u)?;
        assert_each(&u, |p| expected[p]);
        Ok(())
    });
}

#[test]
fn a_bitonic_sort_exchanges_by_xor() {
    #[kernel]
    fn sort(#[shape(n)] mut x: SliceMut<u32, 1>) {
        for stage in 1..=n.trailing_zeros() {
            for pass in (0..stage).rev() {
                let (run, bit) = (1usize << stage, 1usize << pass);
                for i in par(n) {
                    if i < i ^ bit && (x[[i]] > x[[i ^ bit]]) == (i & run == 0) {
                        (x[[i]], x[[i ^ bit]]) = (x[[i ^ bit]], x[[i]]);
                    }
                }
            }
        }
    }

    let mut sorted = integers(128, 1000, 4);
    sorted.sort_unstable();
    everywhere(|device| {
        let mut x = vector(integers(128, 1000, 4), device)?;
        sort(&mut x)?;
        assert_eq!(x.to_vec()?, sorted);
        Ok(())
    });
}
