//! A model's sizes, whichever kind of file they came from.

use anyhow::{Result, ensure};

/// Above any real model's sizes, and low enough that their products cannot overflow.
const LARGEST: usize = 1 << 24;

pub struct Config {
    pub layers: usize,
    pub width: usize,
    /// The width inside a layer's MLP.
    pub hidden: usize,
    pub heads: usize,
    /// The heads of keys and values, each of which serves a group of query heads.
    pub shared_heads: usize,
    /// The width of a head.
    pub depth: usize,
    pub context: usize,
    pub vocabulary: usize,
    pub epsilon: f64,
    /// For each pair of a head's features, the angle that one position turns it by.
    pub frequencies: Vec<f32>,
}

impl Config {
    pub(crate) fn checked(self) -> Result<Self> {
        let Self { heads, shared_heads, epsilon, .. } = self;
        for (name, size) in [
            ("number of layers", self.layers),
            ("width", self.width),
            ("width of the MLP", self.hidden),
            ("number of heads", heads),
            ("number of key-value heads", shared_heads),
            ("context", self.context),
            ("size of the vocabulary", self.vocabulary),
        ] {
            check_size(name, size)?;
        }
        ensure!(
            heads.is_multiple_of(shared_heads),
            "{shared_heads} key-value heads do not divide {heads} heads"
        );
        ensure!(epsilon.is_finite() && epsilon >= 0.0, "the norms' epsilon is {epsilon}");
        ensure!(
            self.frequencies.iter().all(|it| it.is_finite() && *it >= 0.0),
            "the rope's base and its factors must be above zero"
        );
        Ok(self)
    }
}

fn check_size(name: &str, size: usize) -> Result<()> {
    ensure!((1..=LARGEST).contains(&size), "the {name} is {size}, and must be from 1 to {LARGEST}");
    Ok(())
}

/// Those of a rotary embedding with no scaling.
pub fn frequencies(base: f32, depth: usize) -> Result<Vec<f32>> {
    check_size("width of a head", depth)?;
    ensure!(depth.is_multiple_of(2), "the width of a head is {depth}, and must be even");
    Ok((0..depth).step_by(2).map(|it| base.powf(it as f32 / depth as f32).recip()).collect())
}
