//! Helpers, the closures and views that they take, and derivatives by hand.

use tensor_core::prelude::*;
use tensor_workspace::helpers::{Complex, product};

use crate::compare::{checked, each_checked, view};
use crate::support::{random, vector};

#[kernel(inline, grad)]
fn softplus<T: Float>(v: T, sharpness: T) -> T {
    if v * sharpness > T::of(20.0) {
        return v;
    }
    (v * sharpness).exp().ln_1p() / sharpness
}

#[kernel(inline, grad)]
fn step(place: &mut f64, speed: &mut f64, dt: f64, count: u32) {
    for _ in 0..count {
        *speed -= dt * place.sin();
        *place += dt * *speed;
    }
}

#[kernel(inline, grad)]
fn twice(v: f64, change: impl Fn(f64) -> f64, keeps: impl Fn(f64) -> bool) -> f64 {
    if keeps(v) { v } else { change(change(v) * v) }
}

#[kernel(inline, grad)]
fn square(v: f64) -> f64 {
    v * v
}

#[kernel(inline, grad)]
fn is_small(v: f64) -> bool {
    v.abs() < 0.2
}

#[kernel(inline, grad)]
fn dot<T: Float>(#[shape(n)] a: impl View<T, 1>, #[shape(n)] b: impl View<T, 1>) -> T::Acc {
    par(n).map(|i| a.read([i]) * b.read([i])).sum()
}

#[kernel(inline, grad)]
fn normalise(
    #[shape(n)] x: Slice<f64, 1>,
    gain: impl Fn(usize) -> f64,
    #[shape(n)] mut out: SliceMut<f64, 1>,
) {
    let length = dot(x, x).sqrt();
    for i in par(n) {
        out[[i]] = x[[i]] / length * gain(i);
    }
}

/// Newton's method, whose derivative needs none of its steps.
#[kernel(inline, grad(backward = root_backward))]
fn root(a: f64, b: f64) -> f64 {
    let mut x = 1.0;
    while (x * x - a * b).abs() > 1e-14 {
        x = 0.5 * (x + a * b / x);
    }
    x
}

#[kernel(inline, grad)]
fn root_backward(a: f64, b: f64, dy: f64) -> (f64, f64) {
    let half = dy * 0.5 / root(detach(a), detach(b));
    (half * b, half * a)
}

#[kernel(inline, grad(tangent = angle_tangent))]
fn angle<T: Float>(v: T) -> T {
    v.atan()
}

#[kernel(inline, grad)]
fn angle_tangent<T: Float>(v: T, dv: T) -> T {
    dv / (T::ONE + v * v)
}

each_checked! {
    fn values(v) { softplus(v, v + 2.0) * softplus(0.5, 1.0) }
    fn references(v) {
        let mut state = [v, 0.5];
        let [place, speed] = &mut state;
        step(place, speed, v * 0.3, 3);
        state[0] * state[1]
    }
    fn closures(v) {
        let gain = v.cos();
        twice(v, |u| (u * gain).sin() + v, |u| u > 0.8) + twice(v, square, is_small) + twice(v, f64::sin, is_small)
    }
    fn by_hand(v) { root(v + 1.5, 2.0 - v) * angle(v) }
}

checked! {
    #[kernel(grad(x, w))]
    fn a_costly_term_of_two_outer_values(#[shape(m)] x: Slice<f64, 1>, #[shape(n)] w: Slice<f64, 1>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        let shared = w[[0]];
        for i in par(m) {
            let own = x[[i]];
            let term = |j: usize| if j > 0 { own.abs() / (2.0 + shared.cos()) } else { 0.0 };
            out[[i]] = dot(w, par(n).map(term)) + par(n).map(term).sum();
        }
    }
    |d| (view!(d, 3), view!(d, 5), view!(d, 3));

    #[kernel(grad(x, w))]
    fn views(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n)] w: Slice<f64, 1>, #[shape(m)] mut out: SliceMut<f64, 1>) {
        for i in par(m) {
            out[[i]] = dot(x.at(i), w) * dot(par(n).map(|k| x[[i, k]].sin() * w[[0]]), w.flip(0).unwrap());
        }
    }
    |d| (view!(d, 3, 9), view!(d, 9), view!(d, 3));

    #[kernel(grad(x, w, gain))]
    fn outputs(#[shape(m, n)] x: Slice<f64, 2>, #[shape(n)] w: Slice<f64, 1>, gain: f64, #[shape(m, n)] mut out: SliceMut<f64, 2>) {
        for i in par(m) {
            normalise(x.at(i), |k| w[[k]] * gain, out.at_mut(i));
        }
    }
    |d| (view!(d, 3, 9), view!(d, 9), 1.5, view!(d, 3, 9));

    #[kernel(grad(x))]
    fn a_call_at_the_top(#[shape(n)] x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) -> f64 {
        normalise(x, |k| k as f64, out.reborrow());
        dot(out.view(), x)
    }
    |d| (view!(d, 19), view!(d, 19));

    #[kernel(grad(x))]
    fn a_helper_of_another_crate(#[shape(n)] x: Slice<f32, 1>, #[shape(n)] mut out: SliceMut<f32, 1>) {
        for i in par(n) {
            let noise = tensor_kernels::philox([i as u32, 0, 0, 0], [1, 2])[0] % 7;
            let z = Complex { re: x[[i]], im: noise as f32 };
            out[[i]] = product(z, z * x[[i]].sin()).im;
        }
    }
    |d| (&random([19], 1).to(d)?, &random([19], 2).to(d)?);
}

#[derive(Clone, Copy, Value)]
struct Sparse<'a> {
    starts: Slice<'a, u32, 1>,
    columns: Slice<'a, u32, 1>,
    values: Slice<'a, f64, 1>,
}

#[kernel(inline, grad)]
impl Sparse<'_> {
    fn row_times(&self, row: usize, x: Slice<f64, 1>) -> f64 {
        let entries = self.starts[[row]] as usize..self.starts[[row + 1]] as usize;
        entries.map(|at| self.values[[at]] * x[[self.columns[[at]] as usize]]).sum()
    }
}

checked! {
    #[kernel(grad(x))]
    fn a_method_of_four_views(a: Sparse<'_>, x: Slice<f64, 1>, #[shape(n)] mut out: SliceMut<f64, 1>) {
        for i in par(n) { out[[i]] = a.row_times(i, x); }
    }
    |d| (
        Sparse { starts: vector([0, 1, 3], d)?.view(), columns: vector([2, 0, 2], d)?.view(), values: (view!(d, 3)).view() },
        view!(d, 3),
        view!(d, 2)
    );
}
