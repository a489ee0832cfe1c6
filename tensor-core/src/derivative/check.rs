//! Compares a kernel's derivatives with finite differences.
//!
//! The outputs are weighted at random and summed. Each input is then moved a little each way, and its
//! derivatives must lie between the two slopes, so a kink is no mistake.

use std::fmt;

use super::sample::{Numbers, float, like};
use crate::element::Scalar;
use crate::{ElementType, Error, ErrorKind};

/// Each takes three launches, so a longer argument is sampled.
const MOST_PROBES: usize = 512;
/// How many roundings of an output may pass for noise.
const ROUNDINGS: f64 = 16.0;
/// Its multiples spread evenly over the unit interval, and have no period.
const GOLDEN: f64 = 0.618_033_988_749_894_9;

/// The input at which a kernel's derivatives agree least with finite differences.
///
/// A kernel's `check` gives it if they agree well enough for their type, and otherwise an error in the same words.
#[derive(Clone, Debug)]
pub struct GradientCheck {
    element: String,
    function: &'static str,
    derivative: f64,
    difference: f64,
    /// How far apart the two are, where one is as far as is allowed.
    excess: f64,
}

impl fmt::Display for GradientCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { element, function, derivative, difference, .. } = self;
        write!(
            f,
            "the worst element is {element}, where `{function}` gives {derivative:.6e} and finite differences give {difference:.6e}"
        )
    }
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Call {
    Plain,
    Tangent,
    Backward,
}

struct Checker<'a> {
    outputs: &'a [&'a dyn Numbers],
    run: &'a dyn Fn(Call) -> Result<(), Error>,
    /// Each number of each output, at the arguments as they were given.
    centre: Vec<f64>,
    weights: Vec<f64>,
    /// That of the least precise float.
    epsilon: f64,
}

fn epsilon(number: &Scalar) -> f64 {
    match number.ty {
        ElementType::Bf16 => 2f64.powi(-7),
        ElementType::F16 => 2f64.powi(-10),
        ElementType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

fn floats(numbers: &[Scalar]) -> impl Iterator<Item = f64> {
    numbers.iter().map(|it| float(*it).unwrap_or(0.0))
}

fn spread(count: usize) -> f64 {
    ((count + 1) as f64 * GOLDEN).fract()
}

#[doc(hidden)]
pub fn compare_derivatives(
    kernel: &str,
    inputs: &[&dyn Numbers],
    outputs: &[&dyn Numbers],
    run: &dyn Fn(Call) -> Result<(), Error>,
) -> Result<GradientCheck, Error> {
    run(Call::Plain)?;
    let mut checker =
        Checker { outputs, run, centre: Vec::new(), weights: Vec::new(), epsilon: f64::EPSILON };
    for output in outputs {
        let (numbers, first) = (output.produced()?, checker.weights.len());
        // None is near zero, where it would hide its output.
        let weight =
            |at: usize| (0.5 + spread(at)) * if spread(at * at % 1021) < 0.5 { -1.0 } else { 1.0 };
        let weights: Vec<_> =
            (first..).zip(&numbers).map(|(at, it)| like(*it, weight(at))).collect();
        checker.centre.extend(floats(&numbers));
        checker.weights.extend(floats(&weights));
        *output.given_numbers() = weights;
    }
    for sample in inputs.iter().chain(outputs) {
        checker.epsilon =
            sample.given_numbers().iter().map(epsilon).fold(checker.epsilon, f64::max);
    }
    inputs
        .iter()
        .for_each(|input| input.given_numbers().iter_mut().for_each(|it| *it = like(*it, 0.0)));
    run(Call::Backward)?;
    let gradients = inputs.iter().map(|input| input.produced()).collect::<Result<Vec<_>, _>>()?;

    let mut worst = None::<GradientCheck>;
    for (input, gradient) in inputs.iter().zip(gradients) {
        let positions: Vec<_> =
            (0..gradient.len()).filter(|at| float(gradient[*at]).is_some()).collect();
        let gradient: Vec<_> = floats(&gradient).collect();
        let finite = gradient.iter().filter(|it| it.is_finite());
        let scale = (finite.map(|it| it * it).sum::<f64>() / positions.len() as f64).sqrt();
        for position in probes(&positions) {
            let found = checker.probe(*input, position, gradient[position], scale)?;
            worst = worst.filter(|it| it.excess >= found.excess).or(Some(found));
        }
    }
    match worst {
        Some(worst) if worst.excess <= 1.0 => Ok(worst),
        Some(worst) => Err(Error::new(
            ErrorKind::Assertion,
            format!("kernel `{kernel}`: its derivatives disagree with it; {worst}"),
        )),
        None => Err(Error::new(
            ErrorKind::Shape,
            format!("kernel `{kernel}`: the arguments in `grad` have no floats to check"),
        )),
    }
}

/// Both ends, where most mistakes are, and some between.
fn probes(positions: &[usize]) -> Vec<usize> {
    if positions.len() <= MOST_PROBES {
        return positions.to_vec();
    }
    let between = (2..MOST_PROBES).map(|count| (spread(count) * positions.len() as f64) as usize);
    [0, positions.len() - 1].into_iter().chain(between).map(|at| positions[at]).collect()
}

impl Checker<'_> {
    fn outputs(&self, call: Call) -> Result<Vec<f64>, Error> {
        (self.run)(call)?;
        let each = self.outputs.iter().map(|it| it.produced()).collect::<Result<Vec<_>, _>>()?;
        Ok(floats(&each.concat()).collect())
    }

    /// `scale` is the usual size of this input's gradient.
    fn probe(
        &self,
        input: &dyn Numbers,
        position: usize,
        gradient: f64,
        scale: f64,
    ) -> Result<GradientCheck, Error> {
        let own = input.own()[position];
        input.given_numbers()[position] = like(own, 1.0);
        let tangents = self.outputs(Call::Tangent);
        input.given_numbers()[position] = like(own, 0.0);
        let tangent = tangents?.iter().zip(&self.weights).map(|(it, weight)| it * weight).sum();

        let value = float(own).expect("only floats are probed");
        let mut best = None::<GradientCheck>;
        // A long step may meet a second kink, or a curve that turns.
        for step in
            [1.0, 1.0 / 16.0, 1.0 / 256.0].map(|it| it * self.epsilon.cbrt() * value.abs().max(0.1))
        {
            let slopes =
                [-step, step].map(|step| self.slope(input, position, like(own, value + step)));
            let slopes: Vec<_> =
                slopes.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
            let Some((&(first, noise), &(last, more))) = slopes.first().zip(slopes.last()) else {
                continue;
            };
            let judged =
                [("backward", gradient), ("tangent", tangent)].map(|(function, derivative)| {
                    let allowed =
                        noise.max(more) + self.epsilon.powf(0.4) * (derivative.abs() + scale);
                    let outside = (first.min(last) - derivative).max(derivative - first.max(last));
                    let excess = if outside.is_finite() {
                        outside.max(0.0) / allowed.max(f64::MIN_POSITIVE)
                    } else {
                        f64::INFINITY
                    };
                    let difference = first.midpoint(last);
                    // Among those that lie between the slopes, the furthest from the middle is the worst.
                    let excess = excess + f64::EPSILON * (derivative - difference).abs().min(1.0);
                    GradientCheck {
                        element: input.describe(position),
                        function,
                        derivative,
                        difference,
                        excess,
                    }
                });
            let found = judged.into_iter().reduce(|a, b| if b.excess > a.excess { b } else { a });
            // A short step has so much noise that it would pass anything.
            let is_sharp = noise.max(more) <= 0.1 * (gradient.abs() + scale);
            best = if best.is_none()
                || (is_sharp && found.as_ref().is_some_and(|it| it.excess <= 1.0))
            {
                found
            } else {
                best
            };
            if best.as_ref().is_some_and(|it| it.excess <= 1.0) {
                break;
            }
        }
        let element = input.describe(position);
        Ok(best.unwrap_or(GradientCheck {
            element,
            function: "backward",
            derivative: gradient,
            difference: f64::NAN,
            excess: 0.0,
        }))
    }

    /// The slope of the weighted sum towards `moved`, and how much of that may be rounding. `None` if it
    /// has none there.
    fn slope(
        &self,
        input: &dyn Numbers,
        position: usize,
        moved: Scalar,
    ) -> Result<Option<(f64, f64)>, Error> {
        let own = std::mem::replace(&mut input.own()[position], moved);
        let outputs = self.outputs(Call::Plain);
        input.own()[position] = own;
        let step = float(moved).zip(float(own)).map_or(0.0, |(moved, own)| moved - own);
        let (mut change, mut size) = (0.0, 0.0f64);
        let all = outputs?.into_iter().zip(&self.centre).zip(&self.weights);
        for ((output, centre), weight) in all.filter(|((a, b), _)| a.to_bits() != b.to_bits()) {
            change += weight * (output - centre);
            size = size.hypot(weight * centre);
        }
        // A small output may be the difference of large values.
        let largest =
            self.centre.iter().filter(|it| it.is_finite()).fold(0.0, |most, it| it.abs().max(most));
        let slope = change / step;
        Ok(slope
            .is_finite()
            .then(|| (slope, ROUNDINGS * self.epsilon * size.max(largest) / step.abs())))
    }
}
