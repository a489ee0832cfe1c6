//! Branches, jumps and serial loops.

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::compare::{checked, each_checked, view};
use crate::support::{assert_close, assert_fails, everywhere, poisoned, vector};

each_checked! {
    fn branches(v) {
        let mut y = v * 2.0;
        if v > 0.3 { y *= y.sin(); } else if v < -0.5 { y = 1.0; }
        match (v * 3.0) as i32 { 0 => y * v, 1 | 2 => y.exp(), _ => -y }
    }
    fn a_product_in_a_loop(v) {
        let mut y = v;
        for k in 0..5 { y = y * v + f64::from(k) * 0.1; }
        y
    }
    fn a_count_that_depends_on_the_value(v) {
        let (mut a, mut b) = (v, 1.0);
        for _ in 0..((v + 1.0) * 4.0) as usize { (a, b) = ((a * b).sin(), a + b); }
        a * b
    }
    fn a_bounded_while(v) {
        let mut y = v.abs() + 0.1;
        #[max_iters(20)]
        while y < 4.0 { y = y * 1.5 + v * v; }
        y
    }
    fn jumps(v) {
        let mut y = v;
        'outer: for a in 0..4 {
            for b in (0..6).step_by(2).rev() {
                if (a + b) % 3 == 1 { continue; }
                y = y.cos() + v * y;
                if y > 1.4 { break 'outer; }
                if y < 0.5 { continue 'outer; }
                y *= 0.9;
            }
            y += v;
        }
        y
    }
    fn a_loop_that_gives_a_value(v) {
        let mut y = v;
        #[max_iters(50)]
        loop {
            y = y * y + 0.6;
            if y > 1.2 { break y * v; }
        }
    }
    fn an_array_that_is_overwritten(v) {
        let mut a = [v, v * v, 1.0, 2.0];
        for k in 0..6usize {
            a[k % 4] = a[(k + 1) % 4] * a[k % 4] + v;
            a.swap(0, 3);
        }
        a[((v + 1.0) * 1.9) as usize] + a.iter().map(|it| it * it).sum::<f64>()
    }
    fn chains(v) {
        let taps = [v, v.sin(), 0.3, -v];
        let best = taps.iter().copied().fold(-9.0, f64::max);
        best + taps.iter().zip(taps.iter().rev()).filter(|(a, _)| **a > -0.4).map(|(a, b)| a + b + 1.0).product::<f64>()
    }
}

checked! {
    #[kernel(grad(x, decay))]
    fn a_recurrence_along_each_row(#[shape(m, n)] x: Slice<f64, 2>, decay: f64, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for i in par(m) {
            let mut state = 0.0;
            for t in 0..n {
                state = (state * decay + x[[i, t]]).tanh();
                out[[i, t]] = state;
            }
        }
    }
    |d| (view!(d, 18, 4), 0.8, view!(d, 18, 4));

    #[kernel(grad(x))]
    fn a_count_from_memory(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] counts: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) {
            let mut y = 0.5;
            for _ in 0..counts[[i]] { y += 0.01 * (y * x[[i]]).cos(); }
            out[[i]] = y;
        }
    }
    |d| (view!(d, 5), &vector([0, 1, 256, 257, 700], d)?, view!(d, 5));

    #[kernel(grad(x))]
    fn an_early_return_and_a_continue(#[shape(n)] x: Slice<f64, 1>, stop: bool, #[shape(n)] mut out: SliceMut<f64, 1>) -> f64 {
        for i in par(n) {
            if x[[i]] < 0.0 { continue; }
            out[[i]] = x[[i]].sqrt();
        }
        if stop { return x[[0]] * x[[1]]; }
        x[[2]]
    }
    |d| (view!(d, 19), true, view!(d, 19));

    #[kernel(grad(x))]
    fn a_loop_at_the_top_with_stages(#[shape(n)] x: Slice<f64, 1>) -> f64 {
        let mut level = 1.0;
        #[max_iters(30)]
        while level < 20.0 {
            level += par(n).map(|i| (x[[i]] * level).cos().abs()).sum();
        }
        level
    }
    |d| (view!(d, 9));
}

#[test]
fn passing_the_bound_is_a_fault() {
    #[kernel(grad(x))]
    fn doubled(#[shape(n)] x: Slice<f32, 1>, most: usize, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let mut y = x[[i]];
            #[max_iters(most)]
            while y < 8.0 {
                y *= 2.0;
            }
            out[[i]] = y;
        }
    }

    everywhere(|device| {
        let (x, mut out, mut dx) =
            (vector([1.0, 9.0], device)?, poisoned([2], device)?, Tensor::zeros([2], device)?);
        doubled(&x, 3, &mut out)?;
        doubled::backward((&x, &mut dx), 3, &x)?;
        assert_eq!((out.to_vec()?, dx.to_vec()?), (vec![8.0, 9.0], vec![8.0, 9.0]));
        let words = ["#[max_iters(most)]"];
        assert_fails(doubled(&x, 2, &mut out), device, ErrorKind::Assertion, &words);
        let mut dx = Tensor::zeros([2], device)?;
        assert_fails(doubled::backward((&x, &mut dx), 2, &x), device, ErrorKind::Assertion, &words);
        Ok(())
    });
}

/// A tool that runs only the last state backwards gives 32, 8 and 2.
#[test]
fn a_running_product_has_each_of_its_factors() {
    #[kernel(grad(x))]
    fn product(#[shape(n)] x: Slice<f32, 1>) -> f32 {
        let mut total = 1.0;
        for i in 0..n {
            total *= x[[i]];
        }
        total
    }

    everywhere(|device| {
        let mut dx = Tensor::zeros([3], device)?;
        product::backward((&vector([2.0; 3], device)?, &mut dx), 1.0)?;
        assert_close(&dx, 0.0, |_| 4.0);
        Ok(())
    });
}
