//! Measures a model as llama.cpp's `llama-perplexity` and `llama-bench` do.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use chat::{Model, Sampling, Sequence};
use fastrand::Rng;
use pretrained::Speed;

use crate::report;

/// Each passage is read alone, and its first half is only context for its second.
pub fn perplexity(model: &Model, path: &Path, length: usize) -> Result<()> {
    let context = model.weights.config.context;
    ensure!(
        (3..=context).contains(&length),
        "--passage must be from 3 to the model's context of {context}"
    );
    let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let mut ids = model.text.plain(text.strip_suffix('\n').unwrap_or(&text))?;
    let (path, count) = (path.display(), ids.len());
    ensure!(count >= length, "{path} has {count} tokens, and a passage takes {length}");
    let vocabulary = model.weights.config.vocabulary;
    ensure!(
        ids.iter().all(|it| (*it as usize) < vocabulary),
        "the tokenizer has more tokens than the model's {vocabulary}"
    );

    let (mut sequence, mut surprises) = (Sequence::new(&model.weights)?, Vec::new());
    for passage in ids.chunks_exact_mut(length) {
        passage[0] = model.text.start().unwrap_or(passage[0]);
        let (before, scored) = passage.split_at(length / 2);
        sequence.truncate(0);
        sequence.extend(before)?;
        let mut followers = scored[1..].iter();
        sequence.extend_showing(&scored[..scored.len() - 1], |logits| {
            surprises.extend(followers.next().map(|it| surprise(logits, *it)));
        })?;
    }
    let perplexity = (surprises.iter().sum::<f64>() / surprises.len() as f64).exp();
    ensure!(
        !perplexity.is_nan(),
        "the model's logits are not numbers, so its weights may be damaged"
    );
    Ok(writeln!(io::stdout(), "perplexity {perplexity:.4} over {} tokens", surprises.len())?)
}

/// Minus the logarithm of a token's probability.
fn surprise(logits: &[f32], token: u32) -> f64 {
    let peak = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f64 = logits.iter().map(|it| f64::from((it - peak).exp())).sum();
    total.ln() - f64::from(logits[token as usize] - peak)
}

/// The tokens are random, and each timing follows a run that warms the caches.
pub fn speeds(model: &Model, prompt: usize, decoded: usize) -> Result<()> {
    let (config, mut random) = (&model.weights.config, Rng::with_seed(0));
    ensure!(
        (1..=config.context).contains(&prompt.max(decoded)),
        "the larger of --passage and --tokens must be from 1 to the model's context of {}",
        config.context
    );
    let mut sequence = Sequence::new(&model.weights)?;
    let mut time = |count: usize, step: usize| -> Result<Speed> {
        let ids: Vec<_> = (0..count).map(|_| random.u32(..config.vocabulary as u32)).collect();
        sequence.truncate(0);
        let start = Instant::now();
        for part in ids.chunks(step) {
            Sampling::GREEDY.choose(sequence.extend(part)?, &mut random)?;
        }
        Ok(Speed::since(start, count))
    };
    time(prompt.max(decoded), usize::MAX)?;
    let reading = time(prompt, usize::MAX)?;
    time(1, 1)?;
    let decoding = time(decoded, 1)?;
    Ok(writeln!(io::stdout(), "{}", report(model, &sequence, reading, decoding))?)
}
