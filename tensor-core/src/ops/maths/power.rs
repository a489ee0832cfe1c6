//! Powers and roots.

use super::exponential::vanishing_exponent;
use super::format::{Format, pick};
use super::logarithm::precise_log2;
use super::pair::head;
use super::{outlined, polynomials, recip};
use crate::ops::Machine;
use crate::ops::integer_algorithms::power_by_squaring;
use crate::ops::val::Val;

/// Not outlined, so that a constant `n` leaves only its multiplications.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn powi<M: Machine, T: Format>(x: Val<M, T>, n: Val<M, i32>) -> Val<M, T> {
    let power = power_by_squaring(
        x.bits(),
        n.max(-n).cast(),
        x.like(1.0).bits(),
        #[inline(always)]
        |a, b| (a.bit_cast::<T>() * b.bit_cast::<T>()).bits(),
    )
    .bit_cast::<T>();
    power.unless_rarely(
        n.lt(0),
        #[inline(always)]
        || recip(power),
    )
}

outlined! {
    pub fn powf(x, y) {
        let a = x.abs();
        let (normal, shift) = a.normalised();
        let (m, n) = normal.split();
        let log = precise_log2(m, n + shift);

        let y_head = head(y);
        let (large, small) = (y_head * log.head, (y - y_head).mul_add(log.head, y * log.tail));
        let rough_log = log.value().unless(!a.is_finite(), a).unless(a.eq(0.0), f64::NEG_INFINITY);
        let exponent = y * rough_log;
        let n = exponent.round_ties_even();
        let magnitude = ((large - n) + small)
            .evaluate(&polynomials::EXP2)
            .scaled(n)
            .unless(exponent.gt(T::MAX_EXP + 1), f64::INFINITY)
            .unless(exponent.lt(vanishing_exponent::<T>()), 0.0);

        let whole = y.trunc().eq(y);
        let odd = whole & !(y * 0.5).trunc().eq(y * 0.5);
        let unit = y.eq(0.0) | x.eq(1.0) | (a.eq(1.0) & !y.is_nan());
        let magnitude = magnitude.unless(x.is_nan() | y.is_nan(), f64::NAN).unless(unit, 1.0);
        magnitude
            .unless(odd, magnitude.times_sign_of(x))
            .unless(x.lt(0.0) & a.is_finite() & !whole, f64::NAN)
    }

    pub fn cbrt(x) {
        let (normal, shift) = x.abs().normalised();
        let (m, n) = normal.split();
        let third = ((n + shift) * (1.0 / 3.0)).round_ties_even();
        let cube = m * third.mul_add(-3.0, n + shift).power_of_two();
        let mut root = cube.evaluate(&polynomials::CBRT);
        // Each of Newton's steps doubles the guess's nine good bits.
        for _ in 0..if T::SINGLE { 2 } else { 3 } {
            root = (cube / (root * root) - root).mul_add(1.0 / 3.0, root);
        }
        (root * third.power_of_two()).times_sign_of(x).unless(x.eq(0.0) | !x.is_finite(), x)
    }

    pub fn hypot(x, y) {
        let (a, b) = (x.abs(), y.abs());
        // Powers of two that keep the squares in range.
        let limit = const { pick::<T>(two_to(50), two_to(500)) };
        let factor = const { pick::<T>(two_to(90), two_to(600)) };
        let (large, small) = ((a + b).gt(limit), (a + b).lt(1.0 / limit));
        let scale = a.like(1.0).unless(large, 1.0 / factor).unless(small, factor);
        let unscale = a.like(1.0).unless(large, factor).unless(small, 1.0 / factor);
        let (p, q) = (a * scale, b * scale);
        let length = p.mul_add(p, q * q).sqrt() * unscale;
        length.unless(a.eq(f64::INFINITY) | b.eq(f64::INFINITY), f64::INFINITY)
    }
}

const fn two_to(exponent: u64) -> f64 {
    f64::from_bits((1023 + exponent) << 52)
}
