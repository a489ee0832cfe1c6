//! The error function and its complement.

use std::f64::consts::LOG2_E;

use super::exponential::ln_2_parts;
use super::format::{Format, pick};
use super::pair::head;
use super::{outlined, polynomials};
use crate::ops::Machine;
use crate::ops::val::Val;

outlined! {
    pub fn erf(x) {
        let a = x.abs();
        let near_zero = x.mul_add((x * x).evaluate(&polynomials::ERF), x);
        let near_one = if const { T::SINGLE } {
            // An eighth root of the tail is nearly a low polynomial, which spares an exponential.
            let eighth = a.min(4.0).evaluate(&polynomials::ERFC_ROOT);
            let fourth = eighth * eighth;
            let half = fourth * fourth;
            (-half).mul_add(half, 1.0)
        } else {
            a.like(1.0) - erfc(a)
        };
        near_zero.unless(a.gt(1.0), near_one.times_sign_of(x))
    }

    pub fn erfc(x) {
        // The result has underflowed by this limit.
        let a = x.abs().min_keeping_nan(pick::<T>(10.1, 27.3));
        let slow_part = ((a - 3.0) / (a + 3.0)).evaluate(&polynomials::ERFC) / a.mul_add(2.0, 1.0);

        // Rounding a² would cost e^(-a²) as many ULPs as a² is large.
        let a_head = head(a);
        let (large, small) = (-a_head * a_head, (a_head - a) * (a_head + a));
        let (ln_2_head, ln_2_tail) = const { ln_2_parts::<T>() };
        let n = ((large + small) * LOG2_E).round_ties_even();
        let r = n.mul_add(-ln_2_head, large) + n.mul_add(-ln_2_tail, small);
        let tail = (r.evaluate(&polynomials::EXP) * slow_part).scaled(n);

        let near_zero = a.like(1.0) - x.mul_add((x * x).evaluate(&polynomials::ERF), x);
        tail.unless(x.lt(0.0), a.like(2.0) - tail).unless(a.lt(0.5), near_zero)
    }
}
