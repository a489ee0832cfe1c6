//! Chooses the next token.

use anyhow::{Result, ensure};
use fastrand::Rng;
use tensor_core::Slice;

use crate::kernels;

#[derive(Clone, Copy)]
pub struct Sampling {
    temperature: f64,
    top_k: Option<usize>,
    top_p: Option<f64>,
}

impl Sampling {
    pub const GREEDY: Self = Self { temperature: 0.0, top_k: None, top_p: None };

    /// A draw is among the `top_k` likeliest tokens, and among the fewest of those that have `top_p`
    /// of their probability.
    pub fn new(temperature: f64, top_k: Option<usize>, top_p: Option<f64>) -> Result<Self> {
        ensure!(
            temperature.is_finite() && temperature >= 0.0,
            "the temperature is {temperature}, and must be zero or more"
        );
        ensure!(top_p.is_none_or(|it| (0.0..=1.0).contains(&it)), "`top_p` must be from 0 to 1");
        Ok(Self {
            temperature,
            top_k: top_k.filter(|it| *it > 0),
            top_p: top_p.filter(|it| *it < 1.0),
        })
    }

    pub fn at_temperature(self, temperature: f64) -> Result<Self> {
        Self::new(temperature, self.top_k, self.top_p)
    }

    pub fn choose(&self, logits: Slice<f32, 1>, random: &mut Rng) -> Result<u32> {
        let (likeliest, peak) = kernels::peak(logits)?;
        ensure!(peak.is_finite(), "a logit is {peak}, so the model's weights are damaged");
        if self.temperature == 0.0 {
            return Ok(likeliest);
        }
        let weight = |logit: f32| (f64::from(logit - peak) / self.temperature).exp() as f32;
        let mut candidates: Vec<(u32, f32)> =
            (0..).zip(logits.to_vec()?.into_iter().map(weight)).collect();
        if self.top_k.is_some() || self.top_p.is_some() {
            candidates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
            candidates.truncate(self.top_k.unwrap_or(usize::MAX));
        }
        if let Some(share) = self.top_p {
            candidates.truncate(reaching(&candidates, share) + 1);
        }
        Ok(candidates[reaching(&candidates, random.f64())].0)
    }
}

/// The place of the candidate with which the weights pass this share of their total.
fn reaching(candidates: &[(u32, f32)], share: f64) -> usize {
    let mut weights = candidates.iter().map(|it| f64::from(it.1));
    let mut left = share * weights.clone().sum::<f64>();
    let passes = |weight| {
        left -= weight;
        left < 0.0
    };
    weights.position(passes).unwrap_or(candidates.len() - 1)
}
