//! Reads that iterations share, and outputs that are read or written again.

use std::mem;

use tensor_core::ErrorKind;
use tensor_core::prelude::*;

use crate::compare::{checked, sample, view};
use crate::support::{assert_fails, everywhere, random, vector};

checked! {
    #[kernel(grad(x))]
    fn a_stencil(#[shape(m, n)] x: Slice<f64, 2>, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for [i, j] in par([1..m - 1, 1..n - 1]) {
            out[[i, j]] = x[[i, j]] * (x[[i - 1, j]] + x[[i + 1, j]] + x[[i, j - 1]] + x[[i, j + 1]]);
        }
    }
    |d| (view!(d, 4, 19), view!(d, 4, 19));

    #[kernel(grad(x))]
    fn borders(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) {
            let (wrapped, clamped) = (x[[(i + n - 1) % n]], x[[(i + 2).min(n - 1)]]);
            out[[i]] = wrapped * clamped + x.read_checked([i as isize - 3]) * x[[n - 1 - i]] + x[[i / 2]];
        }
    }
    |d| (view!(d, 19), view!(d, 19));

    #[kernel(grad(x, taps, bias))]
    fn a_strided_convolution(#[shape(c, _)] x: Slice<f64, 2>, #[shape(f, c, k)] taps: Slice<f64, 3>, #[shape(f)] bias: Slice<f64, 1>, #[shape(f, n)] mut out: SliceMut<f64, 2>) {
        for [o, i] in par([f, n]) {
            out[[o, i]] = (bias[[o]] + par([c, k]).map(|[p, q]| x.read_checked([p, 2 * i + q]) * taps[[o, p, q]]).sum()).tanh();
        }
    }
    |d| (view!(d, 2, 14), view!(d, 2, 2, 3), view!(d, 2), view!(d, 2, 7));

    #[kernel(grad(place, mass))]
    fn forces(#[shape(n, 3)] place: Slice<f64, 2>, #[shape(n)] mass: Slice<f64, 1>, #[shape(n, 3)] mut out: SliceMut<f64, 2>) {
        for i in par(n) {
            let mut total = [0.0; 3];
            for j in 0..n {
                let d = [place[[j, 0]] - place[[i, 0]], place[[j, 1]] - place[[i, 1]], place[[j, 2]] - place[[i, 2]]];
                let inverse = (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.1).rsqrt();
                for axis in 0..3 { total[axis] += d[axis] * mass[[j]] * inverse * inverse * inverse; }
            }
            out.store::<3>([i, 0], total);
        }
    }
    |d| (view!(d, 9, 3), view!(d, 9), view!(d, 9, 3));

    #[kernel(grad(x, weight))]
    fn more_rows_than_chunks(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n)] weight: Slice<f64, 1>, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for i in par(1..m) {
            let level = par(n).map(|j| x[[i, j]].exp()).sum();
            for j in par(n) { out[[i, j]] = x[[i, j]].exp() * weight[[j]] / level; }
        }
    }
    |d| (view!(d, 262, 2), view!(d, 2), view!(d, 262, 2));

    #[kernel(grad(x))]
    fn additions_that_cannot_wait(#[shape(n)] x: Slice<f64, 1>) -> f64 {
        let mut held = par(n).map(|i| x[[i]].sin()).collect();
        let first = par(n).map(|i| held[[i]] * x[[n - 1 - i]]).sum();
        for i in par(n) { held[[i]] = held[[i]] * first + x[[i]]; }
        let second = par(n - 1).map(|i| held[[i]] * held[[i]]).sum();
        second * par(n).map(|i| held[[i]] * x[[i]]).sum()
    }
    |d| (view!(d, 19));

    #[kernel(grad(table, x))]
    fn gathers_and_atomics(table: Slice<f64, 2>, #[shape(n)] at: Slice<u32, 1>, #[shape(n)] x: Slice<f64, 1>, #[shape(_, width)] mut out: SliceMut<f64, 2>) {
        for [i, k] in par([n, width]) {
            out.atomic_add([at[[n - 1 - i]] as usize % 2, k], table[[at[[i]] as usize, k]] * x[[i]]);
        }
    }
    |d| (view!(d, 4, 5), &vector([3, 0, 3, 3, 1, 2, 0], d)?, view!(d, 7), view!(d, 2, 5));

    #[kernel(grad(x))]
    fn gathers_from_collections(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] at: Slice<u32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        let table = par(n).map(|i| x[[i]].sin()).collect();
        for i in par(n) {
            let own = par(n).map(|k| x[[k]] * table[[at[[i]] as usize]]).collect();
            out[[i]] = par(n).map(|k| own[[at[[k]] as usize]].powi(2)).sum();
        }
    }
    |d| (&random([7], 1).to(d)?, &vector([3, 0, 3, 3, 1, 2, 0], d)?, &random([7], 2).to(d)?);

    #[kernel(grad(x))]
    fn bins_that_are_read_again(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] at: Slice<u32, 1>, #[shape(4)] mut bins: SliceMut<f32, 1>) -> f32 {
        for k in par(4) { bins[[k]] = 0.5; }
        for i in par(n) { bins.atomic_add([at[[i]] as usize], x[[i]]); }
        par(4).map(|k| bins[[k]].sin()).sum()
    }
    |d| (&random([7], 1).to(d)?, &vector([3, 0, 3, 3, 1, 2, 0], d)?, &random([4], 2).to(d)?);

    #[kernel(grad(values, x))]
    fn sparse_rows(starts: Slice<u32, 1>, columns: Slice<u32, 1>, values: Slice<f64, 1>, x: Slice<f64, 1>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        for i in par(m) {
            out[[i]] = par(starts[[i]] as usize..starts[[i + 1]] as usize).map(|k| values[[k]] * x[[columns[[k]] as usize]]).sum();
        }
    }
    |d| (&vector([0, 2, 2, 6], d)?, &vector([0, 3, 0, 1, 2, 3], d)?, view!(d, 6), view!(d, 4), view!(d, 3));

    #[kernel(grad(x))]
    fn views_of_views(#[shape(4, 6)] x: Slice<f64, 2>, #[shape(6, 4)] mut out: SliceMut<f64, 2>) {
        let (turned, flat) = (x.transpose(0, 1).unwrap().flip(0).unwrap(), x.reshape([3, 8]).unwrap());
        let first = x.at(1).broadcast_to([4, 6]).unwrap();
        for i in par(6) {
            let mut row = out.at_mut(i);
            for j in par(4) { row[[j]] = turned[[i, j]] * flat[[i / 2, j * 2]] + first[[j, i]] * x.window([1, 2], [2, 4])[[j % 2, j]]; }
        }
    }
    |d| (view!(d, 4, 6), view!(d, 6, 4));

    #[kernel(grad(x))]
    fn a_triangle(#[shape(n, n)] x: Slice<f64, 2>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) { out[[i]] = par(0..=i).map(|j| x[[i, j]] * x[[j, i]] * x[[j, j]]).sum(); }
    }
    |d| (view!(d, 5, 5), view!(d, 5));

    #[kernel(grad(x))]
    fn an_output_that_is_added_to(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in 0..m {
            for j in par(n) { out[[j]] += x[[i, j]].sin(); }
        }
    }
    |d| (view!(d, 3, 19), view!(d, 19));

    #[kernel(grad(x))]
    fn an_output_that_is_read_again(#[shape(m, n)] x: Slice<f64, 2>, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for i in par(m) {
            for j in par(n) { out[[i, j]] = x[[i, j]].exp(); }
            let total = par(n).map(|j| out[[i, j]]).sum();
            for j in par(n) { out[[i, j]] /= total; }
        }
    }
    |d| (view!(d, 2, 19), view!(d, 2, 19));

    #[kernel(grad(x))]
    fn a_recurrence_through_the_output(#[shape(m, n)] x: Slice<f64, 2>, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for j in par(n) { out[[0, j]] = x[[0, j]]; }
        for t in 1..m {
            for j in par(n) { out[[t, j]] = (out[[t - 1, j]] * out[[t - 1, (j + 1) % n]] + x[[t, j]]).sin(); }
        }
    }
    |d| (view!(d, 4, 9), view!(d, 4, 9));

    #[kernel(grad(x))]
    fn ping_pong(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut now: SliceMut<f64, 1>, #[shape(n)] mut next: SliceMut<f64, 1>) {
        for i in par(n) { now[[i]] = x[[i]]; }
        for _ in 0..3 {
            for i in par(n) { next[[i]] = now[[i]] * now.read_checked([i + 1]) + 0.5; }
            mem::swap(&mut now, &mut next);
        }
    }
    |d| (view!(d, 9), view!(d, 9), view!(d, 9));

    #[kernel(grad(x))]
    fn an_array_that_iterations_share(#[shape(m, 8)] x: Slice<f64, 2>, #[shape(m, 8)] mut out: SliceMut<f64, 2>) {
        for i in par(m) {
            let mut shared = [0.0; 8];
            for j in par(8) { shared[j] = x[[i, j]].cos(); }
            for j in par(8) { out[[i, j]] = shared[j] * shared[7 - j] + shared[0]; }
        }
    }
    |d| (view!(d, 3, 8), view!(d, 3, 8));

    #[kernel(grad(x))]
    fn integer_outputs_and_optional_views(#[shape(m)] mut best: SliceMut<u32, 1>, mut unnamed: SliceMut<u32, 1>, #[shape(m, n)] x: Slice<f64, 2>, #[shape(m)] gain: Option<Slice<f64, 1>>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        for i in par(m) {
            best[[i]] = par(n).map(|j| x[[i, j]]).argmax() as u32;
            unnamed[[i]] = 1;
            out[[i]] = x[[i, best[[i]] as usize]] * if let Some(gain) = gain { gain[[i]] } else { 1.0 };
        }
    }
    |d| (&vector([0; 3], d)?, &vector([0; 3], d)?, view!(d, 3, 5), Some(view!(d, 3)).map(Tensor::view), view!(d, 3));
}

#[test]
fn needing_what_an_output_held_before_is_a_fault() {
    #[kernel(grad(x))]
    fn steps(#[shape(n)] x: Slice<f64, 1>, first: usize, #[shape(n)] mut out: SliceMut<f64, 1>) {
        out[[0]] = 1.0;
        for t in first..n {
            out[[t]] = out[[t - 1]] * x[[t]];
        }
    }

    everywhere(|device| {
        let (x, mut dx) = (sample([5], 1, device)?, sample([5], 2, device)?);
        steps::check(&x, 1, &dx)?;
        let launch = steps::backward((&x, &mut dx), 2, &x);
        assert_fails(
            launch,
            device,
            ErrorKind::Assertion,
            &["`out[[t - 1]]` held before the call"],
        );
        Ok(())
    });
}

#[test]
fn an_index_that_the_kernel_would_fault_on_is_a_fault() {
    #[kernel(grad(x))]
    fn shifted(x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) {
            out[[i]] = x[[i]] + x[[i + 1]];
        }
    }

    everywhere(|device| {
        let (x, mut dx) = (sample([5], 1, device)?, sample([5], 2, device)?);
        assert_fails(
            shifted::backward((&x, &mut dx), &x),
            device,
            ErrorKind::OutOfBounds,
            &["[5]", "`x`"],
        );
        Ok(())
    });
}
