//! Spells the elements of one array as NumPy does: in one style, and at one width.

use half::{bf16, f16};

use crate::ElementType;
use crate::element::Scalar;

/// The element of a tensor of rank 0.
pub fn lone(scalar: Scalar, precision: Option<usize>) -> String {
    match (Real::of(scalar), precision) {
        (Some(real), _) if !real.value.is_finite() => real.special(),
        (Some(real), Some(precision)) => format!("{:.precision$}", real.value),
        (Some(real), None) => real.alone(),
        (None, _) => whole(scalar),
    }
}

/// Words of equal width for elements of one type.
pub fn aligned(scalars: &[Scalar], precision: usize) -> Vec<String> {
    let reals: Option<Vec<Real>> = scalars.iter().copied().map(Real::of).collect();
    let words = match reals {
        Some(reals) => floats(&reals, precision),
        None => scalars.iter().copied().map(whole).collect(),
    };
    let least = if scalars[0].ty == ElementType::Bool { "False".len() } else { 0 };
    let width = words.iter().map(String::len).fold(least, usize::max);
    words.iter().map(|word| format!("{word:>width$}")).collect()
}

/// The same for complex numbers, whose two parts take turns in `scalars`.
pub fn complex(scalars: &[Scalar], precision: usize) -> Vec<String> {
    let [real, imaginary] = [0, 1].map(|part| {
        let parts: Vec<_> =
            scalars[part..].iter().step_by(2).copied().filter_map(Real::of).collect();
        floats(&parts, precision)
    });
    let signed = |word: &String| {
        let (number, sign) = (word.trim_end(), if word.starts_with('-') { "" } else { "+" });
        format!("{sign}{number}j{}", &word[number.len()..])
    };
    let imaginary: Vec<_> = imaginary.iter().map(signed).collect();
    let [left, right] =
        [&real, &imaginary].map(|it| it.iter().map(String::len).fold(0, usize::max));
    real.iter().zip(&imaginary).map(|(re, im)| format!("{re:>left$}{im:>right$}")).collect()
}

fn whole(scalar: Scalar) -> String {
    match scalar.ty {
        ElementType::Bool => if scalar.get() { "True" } else { "False" }.into(),
        ty if ty.is_signed_integer() => {
            let unused = 64 - 8 * ty.size();
            (scalar.raw.cast_signed() << unused >> unused).to_string()
        }
        _ => scalar.raw.to_string(),
    }
}

/// Words whose points line up once they are aligned on the right.
fn floats(reals: &[Real], precision: usize) -> Vec<String> {
    let finite = || reals.iter().filter(|real| real.value.is_finite());
    let sizes = || finite().map(|real| real.value.abs()).filter(|&size| size > 0.0);
    let (least, most) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
    let first = reals[0];
    let scientific = most >= first.positional_limit()
        || least < first.round(1e-4)
        || first.round(most / least) > 1000.0;

    let places = finite().map(|real| real.places(scientific, precision)).max().unwrap_or(0);
    let exponent_digits = finite().map(|real| real.scientific(places).1.unsigned_abs());
    let exponent_width = exponent_digits.map(|n| n.to_string().len()).fold(2, usize::max) + 1;
    let word = |real: &Real| {
        if !real.value.is_finite() {
            real.special()
        } else if scientific {
            let (mantissa, exponent) = real.scientific(places);
            let point = if places == 0 { "." } else { "" };
            format!("{mantissa}{point}e{exponent:+0exponent_width$}")
        } else {
            let text = real.digits(false, precision);
            let (before, after) = text.split_once('.').unwrap_or((&text, ""));
            format!("{before}.{:<places$}", after.trim_end_matches('0'))
        }
    };
    reals.iter().map(word).collect()
}

/// A float of any width.
#[derive(Clone, Copy)]
struct Real {
    ty: ElementType,
    value: f64,
}

impl Real {
    fn of(scalar: Scalar) -> Option<Self> {
        let value = match scalar.ty {
            ElementType::F16 => scalar.get::<f16>().to_f64(),
            ElementType::Bf16 => scalar.get::<bf16>().to_f64(),
            ElementType::F32 => scalar.get::<f32>().into(),
            ElementType::F64 => scalar.get(),
            _ => return None,
        };
        Some(Self { ty: scalar.ty, value })
    }

    /// The nearest value of this type.
    fn round(self, value: f64) -> f64 {
        match self.ty {
            ElementType::F16 => f16::from_f64(value).to_f64(),
            ElementType::Bf16 => bf16::from_f64(value).to_f64(),
            ElementType::F32 => (value as f32).into(),
            _ => value,
        }
    }

    /// From here up, positional notation would show digits that the type does not hold.
    fn positional_limit(self) -> f64 {
        match self.ty {
            ElementType::F16 | ElementType::Bf16 => 1e3,
            ElementType::F32 => 1e6,
            _ => 1e8,
        }
    }

    /// The decimal with the fewest digits that this type reads back as the same value.
    fn shortest(self) -> f64 {
        let decimals =
            (0..17).filter_map(|places| format!("{:.places$e}", self.value).parse().ok());
        decimals.into_iter().find(|&near| self.round(near) == self.value).unwrap_or(self.value)
    }

    /// The shortest spelling, or a rounded one if that has more than `precision` places.
    fn digits(self, scientific: bool, precision: usize) -> String {
        let (value, shortest) = (self.value, self.shortest());
        let (full, rounded) = if scientific {
            (format!("{shortest:e}"), format!("{value:.precision$e}"))
        } else {
            (format!("{shortest}"), format!("{value:.precision$}"))
        };
        if fraction(&full).len() <= precision { full } else { rounded }
    }

    fn places(self, scientific: bool, precision: usize) -> usize {
        fraction(&self.digits(scientific, precision)).len()
    }

    /// The mantissa with exactly `places` places, and the exponent.
    fn scientific(self, places: usize) -> (String, i32) {
        let text = format!("{:.places$e}", self.value);
        let (mantissa, exponent) = text.split_once('e').expect("the value is finite");
        (mantissa.into(), exponent.parse().expect("an exponent is an integer"))
    }

    /// The shortest spelling of a finite value with no neighbours to line up with.
    fn alone(self) -> String {
        let limit = if self.ty == ElementType::F64 { 1e16 } else { self.positional_limit() };
        if self.value == 0.0 || (1e-4..limit).contains(&self.value.abs()) {
            return format!("{:?}", self.shortest());
        }
        let shortest = Self { value: self.shortest(), ..self };
        let (mantissa, exponent) = shortest.scientific(self.places(true, f64::DIGITS as usize + 1));
        format!("{mantissa}e{exponent:+03}")
    }

    fn special(self) -> String {
        self.value.to_string().to_ascii_lowercase()
    }
}

/// The digits after the point, less any zeros at the end.
fn fraction(number: &str) -> &str {
    let after = number.split_once('.').map_or("", |(_, after)| after);
    after.split('e').next().unwrap_or(after).trim_end_matches('0')
}
