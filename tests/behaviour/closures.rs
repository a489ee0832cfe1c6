//! Closures, which are expanded where they are called.

use tensor_core::prelude::*;

use crate::support::{as_in_rust, assert_each, everywhere, iota, poisoned};

as_in_rust! {
    fn a_closure_sees_the_names_where_it_was_written(v: u32) -> u32 {
        let offset = v % 5;
        let shift = |x: u32| x + offset;
        let offset = 1000;
        let twice = |x| shift(shift(x));
        twice(v) + offset
    }

    fn a_move_closure_keeps_the_old_value(v: u32) -> u32 {
        let mut scale = v % 3;
        let before = move |x: u32| x * scale;
        scale += 10;
        let after = |x: u32| x * scale;
        before(v) + after(1)
    }

    fn return_leaves_only_the_closure(v: u32) -> u32 {
        let smallest_factor = |x: u32| -> u32 {
            for factor in 2..x {
                if x % factor == 0 {
                    return factor;
                }
            }
            x
        };
        smallest_factor(v) + 1000 * smallest_factor(v + 1)
    }

    fn closures_take_patterns_and_keep_their_own_variables(v: u32) -> u32 {
        let gcd = |(mut a, mut b): (u32, u32)| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        let constant = || 60;
        let ends = |[first, .., last]: [u32; 3]| (first, last);
        gcd(ends([v, 0, constant()]))
    }

    fn a_closure_writes_through_its_argument(v: u32) -> u32 {
        let bump = |counter: &mut u32, by: u32| *counter += by;
        let (mut even, mut odd) = (0, 0);
        for k in 0..v % 6 {
            if (v + k) % 2 == 0 { bump(&mut even, k) } else { bump(&mut odd, 1) }
        }
        even * 100 + odd
    }

    fn one_call_settles_the_types_of_another(v: u32) -> u32 {
        let halve = |x| x / 2;
        let (known, literal): (u32, u32) = (halve(v), halve(4_000_000_000));
        known + literal
    }
}

#[test]
fn a_closure_from_outside_a_loop_reads_views() {
    #[kernel]
    fn clamped_sum(#[shape(h, w)] x: Slice<i32, 2>, #[shape(h, w)] mut out: SliceMut<i32, 2>) {
        let clamp = |at: usize, by: isize, len: usize| {
            (at as isize + by).clamp(0, len as isize - 1) as usize
        };
        let near = |[i, j]: [usize; 2], di, dj| x[[clamp(i, di, h), clamp(j, dj, w)]];
        for p in par([h, w]) {
            out[p] = near(p, -1, 0) + near(p, 0, 2);
        }
    }

    everywhere(|device| {
        let mut out = poisoned([3, 37], device)?;
        clamped_sum(&iota([3, 37], device)?, &mut out)?;
        assert_each(&out, |[i, j]| (i.saturating_sub(1) * 37 + j + i * 37 + 36.min(j + 2)) as i32);
        Ok(())
    });
}
