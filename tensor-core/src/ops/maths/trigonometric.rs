//! Sine, cosine and tangent, accurate for every finite argument.

use std::f64::consts::FRAC_2_PI;

use super::format::Format;
use super::pair::{Constant, Pair, head};
use super::{outlined, polynomials};
use crate::element::Integer;
use crate::ops::Machine;
use crate::ops::integer_algorithms::high_product;
use crate::ops::val::Val;

/// `quarters` right angles and `rest`, which is at most a little over half of one.
#[derive(Clone, Copy)]
struct Angle<M: Machine, T: Format> {
    quarters: Val<M, i32>,
    rest: Val<M, T>,
}

/// π/2 in parts, and the argument up to which subtracting their multiples loses nothing (Cody and
/// Waite). Without a fused multiply-add the parts are short, so that their products are exact.
#[allow(clippy::approx_constant)]
const fn right_angle_parts(single: bool, fused: bool) -> (&'static [f64], f64) {
    match (single, fused) {
        (true, true) => (&[1.5707963705062866, -4.371138828673793e-8, -1.7151245e-15], 1.3e5),
        (true, false) => {
            (&[1.57080078125, -4.453584551811218e-6, -8.706138032721356e-10, 6.223372e-14], 6e3)
        }
        (false, true) => {
            (&[1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33], 1e9)
        }
        (false, false) => (
            &[
                1.5707963267341256,
                6.077100506303966e-11,
                2.0222662487111665e-21,
                8.4784276603689e-32,
            ],
            1.6e6,
        ),
    }
}

const RIGHT_ANGLE: Constant = Constant(
    [1.570_800_781_25, -4.454_455_103_380_769e-6],
    [1.570_796_340_703_964_2, -1.390_906_761_416_711_6e-8],
);

/// The binary fraction of 1 / 2π, far enough for the largest `f64`.
#[rustfmt::skip]
const TURNS_PER_RADIAN: [u64; 19] = [
    0x28be_60db_9391_054a, 0x7f09_d5f4_7d4d_3770, 0x36d8_a566_4f10_e410, 0x7f94_58ea_f7ae_f158,
    0x6dc9_1b8e_9093_74b8, 0x0192_4bba_8274_6487, 0x3f87_7ac7_2c4a_69cf, 0xba20_8d7d_4bae_d121,
    0x3a67_1c09_ad17_df90, 0x4e64_758e_60d4_ce7d, 0x2721_17e2_ef7e_4a0e, 0xc7fe_25ff_f781_6603,
    0xfbcb_c462_d682_9b47, 0xdb4d_9fb3_c9f2_c26d, 0xd3d1_8fd9_a797_fa8b, 0x5d49_eeb1_faf9_7c5e,
    0xcf41_ce7d_e294_a4ba, 0x9afe_d7ec_47e3_5742, 0x1580_cc11_bf1e_daea,
];

/// 1 / 2π in words of `T`'s size, in the low bits of the result. Word 0 is its whole part.
const fn turns_word<T: Format>(index: u32) -> u64 {
    let Some(index) = (index as usize).checked_sub(1) else { return 0 };
    if T::SINGLE {
        TURNS_PER_RADIAN[index / 2] >> (32 * (1 - index % 2))
    } else {
        TURNS_PER_RADIAN[index]
    }
}

/// Reduces a large `a` in integers (Payne and Hanek). Its significand is multiplied by the three
/// words of 1 / 2π that follow those which would only add whole turns.
#[cfg_attr(not(debug_assertions), inline(always))]
fn reduce_large<M: Machine, T: Format>(a: Val<M, T>) -> Angle<M, T> {
    let width = T::Int::__WIDTH;
    let bits = a.bit_cast::<<T::Int as Integer>::__Unsigned>();
    let significand = (bits & T::FRACTION_MASK) | (T::FRACTION_MASK + 1);
    let lowest = T::BIAS.cast_unsigned() + T::FRACTION_BITS - width;
    let position = (bits >> T::FRACTION_BITS).cast::<u32>() - lowest;
    let (word, shift) = (position >> width.ilog2(), position & (width - 1));

    let mut words = [bits.like(0); 4];
    for first in 0..=(2 * T::BIAS.cast_unsigned() - lowest) / width {
        let here = word.eq(first);
        for (index, word) in (first..).zip(&mut words) {
            *word = word.unless(here, turns_word::<T>(index));
        }
    }
    let back = shift ^ (width - 1);
    for index in 0..3 {
        words[index] = (words[index] << shift) | (words[index + 1] >> 1 >> back);
    }

    // The fraction of a turn, in two words.
    let middle = significand * words[1];
    let low = middle + high_product(significand, words[2]);
    let high = significand * words[0] + high_product(significand, words[1]) + low.lt(middle).cast();

    // Read as signed, the bits below the top two are the distance to the nearest right angle.
    let fine = (low << 2).cast::<T::Int>();
    let coarse = ((high << 2) | (low >> (width - 2))).cast::<T::Int>();
    let quarters = ((high >> (width - 2)) + coarse.lt(0).cast()).cast::<i32>();
    let leading = head(coarse.cast::<T>());
    let trailing = (coarse - leading.cast::<T::Int>() + fine.lt(0).cast()).cast::<T>();
    let unit = const { 0.5 / (1u64 << (T::Int::__WIDTH - 1)) as f64 };
    let fraction = Pair { head: leading, tail: fine.cast::<T>().mul_add(unit, trailing) };
    Angle { quarters, rest: fraction.times_constant(RIGHT_ANGLE).value() * unit }
}

/// `function` of the angle `|x|`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn of_angle<M: Machine, T: Format>(
    x: Val<M, T>,
    function: impl Fn(Angle<M, T>) -> Val<M, T>,
) -> Val<M, T> {
    let (parts, limit) = const { right_angle_parts(T::SINGLE, M::FUSED) };
    let a = x.abs();
    let quarters = (a * FRAC_2_PI).round_ties_even();
    let mut rest = a;
    for part in parts {
        rest = quarters.mul_add(-part, rest);
    }
    function(Angle { quarters: quarters.to_i32_in_range(), rest }).unless_rarely(
        a.gt(limit),
        #[inline(always)]
        || function(reduce_large_once(a)).unless(!a.is_finite(), f64::NAN),
    )
}

/// One copy of [`reduce_large`] serves all three functions.
#[cfg_attr(not(debug_assertions), inline(always))]
fn reduce_large_once<M: Machine, T: Format>(a: Val<M, T>) -> Angle<M, T> {
    a.m.function(
        #[inline(always)]
        move |_| reduce_large(a),
    )
}

impl<M: Machine, T: Format> Angle<M, T> {
    /// The sine and the cosine of `rest`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn series(self) -> (Val<M, T>, Val<M, T>) {
        let square = self.rest * self.rest;
        (self.rest.odd_series(square, &polynomials::SIN), square.evaluate(&polynomials::COS))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sine(self) -> Val<M, T> {
        let (sine, cosine) = self.series();
        let magnitude = cosine.unless((self.quarters & 1).eq(0), sine);
        (-magnitude).unless((self.quarters & 2).eq(0), magnitude)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cosine(self) -> Val<M, T> {
        Self { quarters: self.quarters + 1, ..self }.sine()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tangent(self) -> Val<M, T> {
        let (sine, cosine) = self.series();
        let even = (self.quarters & 1).eq(0);
        (-cosine).unless(even, sine) / sine.unless(even, cosine)
    }
}

outlined! {
    pub fn sin(x) {
        of_angle(x, #[inline(always)] |angle| angle.sine()).times_sign_of(x)
    }

    pub fn cos(x) {
        of_angle(x, #[inline(always)] |angle| angle.cosine())
    }

    pub fn tan(x) {
        of_angle(x, #[inline(always)] |angle| angle.tangent()).times_sign_of(x)
    }
}
