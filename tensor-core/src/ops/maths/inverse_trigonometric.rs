//! Angles from sines, cosines and tangents.

use std::f64::consts::{FRAC_PI_2, PI};

use super::format::Format;
use super::{outlined, polynomials};
use crate::ops::Machine;
use crate::ops::val::Val;

/// `asin(a)` up to a half, and `acos(a) / 2` where `steep` says that `a` is beyond it.
#[cfg_attr(not(debug_assertions), inline(always))]
fn gentle_arc<M: Machine, T: Format>(a: Val<M, T>, steep: Val<M, bool>) -> Val<M, T> {
    let square = (a * a).unless(steep, a.mul_add(-0.5, 0.5));
    let sine = a.unless(steep, square.sqrt()).unless(a.gt(1.0), f64::NAN);
    sine.odd_series(square, &polynomials::ASIN)
}

/// The angle whose tangent is `ratio`, or `1 / ratio` where `steep`. `ratio` is from 0 to 1.
#[cfg_attr(not(debug_assertions), inline(always))]
fn first_quadrant<M: Machine, T: Format>(ratio: Val<M, T>, steep: Val<M, bool>) -> Val<M, T> {
    let angle = ratio.odd_series(ratio * ratio, &polynomials::ATAN);
    angle.unless(steep, angle.like(FRAC_PI_2) - angle)
}

outlined! {
    pub fn asin(x) {
        let steep = x.abs().gt(0.5);
        let arc = gentle_arc(x.abs(), steep);
        arc.unless(steep, arc.mul_add(-2.0, FRAC_PI_2)).times_sign_of(x)
    }

    pub fn acos(x) {
        let steep = x.abs().gt(0.5);
        let arc = gentle_arc(x.abs(), steep).times_sign_of(x);
        let end = x.like(0.0).unless(x.lt(0.0), PI);
        (x.like(FRAC_PI_2) - arc).unless(steep, arc.mul_add(2.0, end))
    }

    pub fn atan(x) {
        let a = x.abs();
        let steep = a.gt(1.0);
        first_quadrant(a.unless(steep, a.like(1.0) / a), steep).times_sign_of(x)
    }

    pub fn atan2(y, x) {
        let (rise, run) = (y.abs(), x.abs());
        let steep = rise.gt(run);
        // Two zeros and two infinities have an angle, though no quotient.
        let ratio = (rise.unless(steep, run) / run.unless(steep, rise))
            .unless(rise.eq(run), x.like(1.0).unless(rise.eq(0.0), 0.0));
        let angle = first_quadrant(ratio, steep);
        angle.unless(x.bits().lt(0), x.like(PI) - angle).times_sign_of(y)
    }
}
