//! `#[kernel(inline)]` functions.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;
use tensor_workspace::helpers::{self as library, Complex, dot, hash as scramble};

use crate::support::{
    AWKWARD, as_in_rust, assert_each, assert_fails, compare_each, everywhere, iota, poisoned,
};

#[kernel(inline)]
fn smallest_factor(x: u32) -> u32 {
    if x < 2 {
        return 1;
    }
    let mut factor = 2;
    loop {
        if factor * factor > x {
            return x;
        } else if x.is_multiple_of(factor) {
            return factor;
        }
        factor += 1;
    }
}

#[kernel(inline)]
fn order<T: Number>(a: &mut T, b: &mut T) {
    if *a <= *b {
        return;
    }
    (*a, *b) = (*b, *a);
}

#[kernel(inline)]
fn push<const N: usize>(stack: &mut ([u32; N], usize), value: u32) {
    stack.0[stack.1] = value;
    stack.1 += 1;
}

#[kernel(inline)]
fn iterate<T: Value>(mut x: T, times: u32, step: impl Fn(T) -> T) -> T {
    for _ in 0..times {
        x = step(x);
    }
    x
}

#[kernel(inline)]
fn twice<F>(x: u32, step: F) -> u32
where
    F: Fn(u32) -> u32,
{
    iterate(x, 2, step)
}

#[kernel(inline)]
fn larger<T: Number>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[kernel(inline)]
fn answer() -> u32 {
    42
}

#[kernel(inline)]
fn width_of<const N: usize, T: Number>() -> T {
    N.cast()
}

#[kernel(inline)]
fn times<const N: u32>(x: u32) -> u32 {
    x * N
}

#[kernel(inline)]
fn median_of_three(values: &[u32; 3], pick: &impl Fn(u32, u32) -> u32) -> u32 {
    let [mut a, mut b, mut c] = *values;
    let (low, high) = (&mut a, &mut b);
    order(low, high);
    order(high, &mut c);
    pick(low.abs_diff(0), *high)
}

#[kernel(inline)]
fn reversed_digits(x: u32) -> u32 {
    let digits = par(3).map(|place| x / 10u32.pow(place as u32) % 10).collect();
    par(3).map(|place| digits.read(2 - place) * 10u32.pow(place as u32)).sum()
}

#[kernel(inline)]
fn fill_from(#[shape(n)] mut to: SliceMut<i32, 1>, value: impl Fn(usize) -> i32) {
    for i in par(n) {
        to[[i]] = value(i);
    }
}

#[kernel(inline)]
fn centre(#[shape(n)] row: &mut SliceMut<i32, 1>) {
    let lowest = par(n).map(|j| row[[j]]).min();
    for j in par(n) {
        row[[j]] -= lowest;
    }
}

#[kernel(inline)]
fn count(bins: &mut SliceMut<u32, 1>, key: usize) {
    bins.atomic_add([key], 1);
}

#[kernel(inline)]
fn trace(#[shape(n, n)] square: Slice<i32, 2>) -> i32 {
    dot(par(n).map(|i| square[[i, i]]), par(n).map(|_| 1))
}

// Here ordinary Rust calls the same helpers, so `helpers_are_right_on_the_host` anchors these.
as_in_rust! {
    fn a_helper_returns_early_in_some_lanes(v: u32) -> u32 {
        if v % 5 == 0 { answer() } else { smallest_factor(v) + 1000 * smallest_factor(91) }
    }

    fn a_helper_changes_only_the_lanes_that_call_it(v: u32) -> u32 {
        let (mut a, mut parts) = (v % 7, [v % 5, 3]);
        if v % 2 == 0 {
            order(&mut a, &mut parts[v as usize / 2 % 2]);
        }
        let mut stack = ([0; 8], 0);
        for bit in 0..8 {
            if v >> bit & 1 == 1 {
                push(&mut stack, bit);
            }
        }
        a + 10 * parts[0] + 100 * parts[1] + 1000 * stack.0[stack.1 / 2]
    }

    fn a_helper_takes_closures_and_names(v: u32) -> u32 {
        let shift = v % 3;
        let fibonacci = iterate((0, 1), v % 8, |(a, b)| (b, a + b + shift)).0;
        fibonacci + twice(v + 2, smallest_factor) + iterate(v, 2, u32::isqrt) + twice(1, |x| x + v)
    }

    fn a_helper_is_generic(v: u32) -> f32 {
        let width = width_of::<3, f32>();
        larger(v, 100) as f32 + larger::<f32>(v as f32 / 4.0, width)
    }

    fn a_helper_takes_references_and_a_turbofish(v: u32) -> u32 {
        median_of_three(&[v % 10, 4, v % 7], &larger) + 10 * twice(v, times::<3>)
    }

    fn a_helper_collects_in_each_lane(v: u32) -> u32 {
        if v % 3 == 0 { v } else { reversed_digits(v) }
    }

    fn a_helper_comes_from_another_crate(v: u32) -> u32 {
        let z = Complex { re: v as f32, im: 2.0 };
        scramble(v) ^ library::product(z, z).im as u32
    }
}

#[test]
fn helpers_are_right_on_the_host() {
    assert_eq!([0, 2, 91, 97].map(smallest_factor), [1, 2, 7, 97]);
    let (mut a, mut b, mut stack) = (2.0f32, 1.0, ([0; 2], 0));
    order(&mut a, &mut b);
    push(&mut stack, 9);
    assert_eq!((a, b, stack), (1.0, 2.0, ([9, 0], 1)));
    assert_eq!((twice(3, |x| x * x), larger(2, -3), width_of::<3, u8>()), (81, 2, 3));
    assert_eq!((median_of_three(&[9, 1, 4], &larger), reversed_digits(125)), (4, 521));
    let x = 0x7feb_352du32;
    let x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    assert_eq!(scramble(1), x ^ x >> 16);

    let mut x = Tensor::from_vec(vec![5, 3, 4, 9], [4]).unwrap();
    centre(&mut x.view_mut());
    assert_eq!(x.to_vec().unwrap(), [2, 0, 1, 6]);
    assert_eq!(trace(x.view().reshape([2, 2]).unwrap()), 8);
}

#[test]
#[should_panic = "index [2] is out of bounds for `stack.0` of shape [2]"]
fn a_fault_in_a_helper_is_a_panic_on_the_host() {
    push(&mut ([0; 2], 2), 1);
}

#[test]
fn a_name_is_an_element_or_an_operation() {
    #[kernel]
    fn each(#[shape(n)] x: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<u32, 1>) {
        for i in par(n) {
            let factors = par(3).map(|k| x[[i]] + k as u32).map(smallest_factor);
            out[[i]] = factors.reduce(0, larger) + factors.reduce(u32::MAX, u32::min);
        }
    }

    compare_each(
        |x, out| each(x, out),
        |v| {
            let factors = || (v..v + 3).map(smallest_factor);
            factors().max().unwrap() + factors().min().unwrap()
        },
    );
}

#[test]
fn a_helper_writes_the_row_that_it_is_lent() {
    #[kernel]
    fn rows(#[shape(h, _)] mut out: SliceMut<i32, 2>) {
        for i in par(h) {
            fill_from(out.at_mut(i), |j| (i + 1) as i32 * (5 - j as i32));
            if i % 2 == 1 {
                centre(&mut out.at_mut(i));
            }
        }
    }

    everywhere(|device| {
        for w in AWKWARD {
            let mut out = poisoned([19, w], device)?;
            rows(&mut out)?;
            assert_each(&out, |[i, j]| {
                (i as i32 + 1) * (if i % 2 == 1 { w as i32 - 1 } else { 5 } - j as i32)
            });
        }
        Ok(())
    });
}

#[test]
fn a_helper_holds_whole_stages() {
    #[kernel]
    fn stages(mut x: SliceMut<i32, 1>, mut bins: SliceMut<u32, 1>) -> i32 {
        fill_from(x.reborrow(), |i| i as i32 % 3 + 7);
        centre(&mut x);
        count(&mut bins, 1);
        dot(&x, x.view().flip(0).unwrap())
    }

    everywhere(|device| {
        let (mut x, mut bins) = (poisoned([3000], device)?, Tensor::zeros([2], device)?);
        assert_eq!(stages(&mut x, &mut bins)?, 1000);
        assert_each(&x, |[i]| i as i32 % 3);
        assert_eq!(bins.to_vec()?, [0, 1]);
        Ok(())
    });
}

#[test]
fn a_helper_reads_views_and_computed_tensors() {
    #[kernel]
    fn traces(#[shape(b, n, n)] x: Slice<i32, 3>, #[shape(b)] mut out: SliceMut<i32, 1>) {
        for i in par(b) {
            out[[i]] = trace(x.at(i)) + dot(x.at(i).at(0), par(n).map(|j| (j == 1) as i32));
        }
    }

    everywhere(|device| {
        let mut out = poisoned([21], device)?;
        traces(&iota([21, 3, 3], device)?, &mut out)?;
        assert_each(&out, |[i]| (27 * i + 12 + 9 * i + 1) as i32);
        Ok(())
    });
}

#[test]
fn a_helper_checks_its_contract_and_names_its_own_file() {
    #[kernel]
    fn mismatched(a: Slice<i32, 1>, b: Slice<i32, 1>) -> i32 {
        dot(a, b)
    }

    everywhere(|device| {
        let launch = mismatched(&iota([3], device)?, &iota([4], device)?);
        let parts = ["`mismatched`", "src/helpers.rs", "axis 0 of `b` is not `n`"];
        assert_fails(launch, device, ErrorKind::Assertion, &parts);
        Ok(())
    });
}

#[test]
fn a_helper_is_lent_elements_and_views_of_any_rank() {
    #[kernel(inline)]
    fn negate<const R: usize>(#[shape(..dims)] x: &mut SliceMut<i32, R>) {
        for p in par(dims) {
            x[p] = -x[p];
        }
    }

    #[kernel]
    fn change(#[shape(h, w)] mut x: SliceMut<i32, 2>, #[shape(h)] mut bound: SliceMut<i32, 1>) {
        negate(&mut x);
        for i in par(h) {
            order(&mut bound[[i]], &mut x[[i, w - 1]]);
            negate(&mut x.window_mut([i, 0], [1, 2]));
        }
    }

    everywhere(|device| {
        let (mut x, mut bound) = (iota([20, 3], device)?, iota([20], device)?);
        change(&mut x, &mut bound)?;
        assert_each(&x, |[i, j]| if j == 2 { i } else { 3 * i + j } as i32);
        assert_each(&bound, |[i]| -3 * i as i32 - 2);
        Ok(())
    });
}
