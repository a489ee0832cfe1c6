//! Arguments that try a maths function, and the measure of its error.
//!
//! The behaviour tests include this file too, so it uses only the public interface.

use std::f64::consts::FRAC_PI_2;

use super::{Float, Number};

/// The bound in ULPs that the manual states for `function` in `T`.
pub fn stated_bound<T: Float>(function: &str) -> f64 {
    let manual = include_str!("../../../../docs/numbers.md");
    let table = manual.split_once("| Function | `f32` | `f64` |").expect("the table of bounds").1;
    let row =
        table.lines().find(|row| row.starts_with('|') && row.contains(&format!("`{function}`")));
    let cells: Vec<_> =
        row.unwrap_or_else(|| panic!("no bound for {function}")).split('|').collect();
    match size_of::<T>() {
        2 => 0.51,
        4 => cells[2].trim().parse().unwrap(),
        _ => cells[3].trim().parse().unwrap(),
    }
}

/// How far `found` is from `exact`, in ULPs of `T`. A wrong NaN or sign is infinitely far.
pub fn ulps<T: Float>(found: T, exact: f64) -> f64 {
    if found.is_nan() || exact.is_nan() {
        return if found.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if found.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    if found.is_infinite() && T::of(exact).is_infinite() {
        return 0.0;
    }
    let magnitude = exact.abs().clamp(T::MIN_POSITIVE.cast(), T::MAX.cast());
    let unit = f64::from_bits(magnitude.to_bits() >> 52 << 52) * T::EPSILON.cast::<f64>();
    if found.is_infinite() {
        return (T::MAX.cast::<f64>() - exact.abs()) / unit + 1.0;
    }
    (found.cast::<f64>() - exact).abs() / unit
}

/// The values at which functions change their behaviour, with both signs.
pub fn special_values<T: Float>() -> Vec<T> {
    let smallest = T::MIN_POSITIVE * T::EPSILON;
    let limits = [smallest, T::MIN_POSITIVE - smallest, T::MIN_POSITIVE, T::MAX, T::INFINITY];
    let near_one =
        [T::ONE + T::EPSILON, T::ONE - T::EPSILON / T::of(2.0), T::ONE / T::EPSILON + T::ONE];
    let below_half = T::of(0.5) - T::EPSILON / T::of(4.0);
    let plain = [0.0, 1e-20, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 50.0, 88.5, 89.2, 100.0, 710.0, 1e30];
    // The `f32` that comes closest to a multiple of π/2.
    let hardest = [16_367_173.0 * 2f64.powi(72)];
    let values = plain
        .into_iter()
        .chain(hardest)
        .map(T::of)
        .chain(limits)
        .chain(near_one)
        .chain([below_half]);
    values.flat_map(|x| [x, -x]).chain([T::NAN]).collect()
}

/// A seeded stream of awkward numbers.
pub struct Source(pub u64);

impl Source {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ (mixed >> 29)).wrapping_mul(0x94d0_49bb_1331_11eb)
    }

    /// Uniform in `-limit..limit`.
    fn within(&mut self, limit: f64) -> f64 {
        self.bits().cast_signed() as f64 / i64::MAX as f64 * limit
    }

    fn number<T: Float>(&mut self) -> T {
        T::of(match self.bits() >> 61 {
            0 | 1 => {
                // C libraries disagree about signalling NaNs.
                let any = T::from_bits((self.bits() >> (64 - 8 * size_of::<T>())).cast());
                return if any.is_nan() { T::NAN } else { any };
            }
            2 => self.within(1.1),
            3 => self.within(5.0),
            4 => self.within(exponent_range::<T>() * 0.7),
            5 => self.within(1.0) * self.within(34.0).exp2(),
            6 => 1.0 + self.within(1.0) * (self.within(12.0) - 12.0).exp2(),
            _ => (self.within(12.0) + 12.0).exp2().round() * FRAC_PI_2,
        })
    }
}

/// A little beyond the binary exponent of the smallest subnormal.
fn exponent_range<T: Float>() -> f64 {
    f64::from(T::MAX_EXP) + f64::from(T::MANTISSA_DIGITS)
}

/// `usual`, unless the environment asks for a longer search.
pub fn argument_count(usual: usize) -> usize {
    std::env::var("TENSOR_TEST_ARGUMENTS").map_or(usual, |count| count.parse().expect("a count"))
}

pub fn arguments<T: Float>(count: usize) -> Vec<T> {
    let mut source = Source(1);
    special_values().into_iter().chain((0..count).map(|_| source.number())).collect()
}

pub fn argument_pairs<T: Float>(count: usize) -> Vec<(T, T)> {
    let special = special_values::<T>();
    let mut pairs: Vec<_> =
        special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
    let mut source = Source(2);
    pairs.extend((0..count).map(|turn| {
        let x = source.number::<T>();
        let y = match turn % 4 {
            // A power anywhere in the type's range, a similar magnitude, or a whole number.
            0 => T::of(source.within(exponent_range::<T>()) / x.abs().cast::<f64>().log2()),
            1 => x * T::of(source.within(2.0)),
            2 => T::of(source.within(20.0).round()),
            _ => source.number(),
        };
        (x, y)
    }));
    pairs
}

/// The largest of some errors, and the arguments that gave it.
pub fn worst<A>(errors: impl Iterator<Item = (f64, A)>) -> (f64, A) {
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("some arguments")
}
