//! The forward pass.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use tensor_core::prelude::*;
use tensor_kernels::{self as k, Mask};

use crate::cache::Cache;
use crate::weights::Layer;
use crate::{Config, Weights, kernels};

/// The most tokens that go through the layers together, which bounds the scratch.
const CHUNK: usize = 128;
/// The most tokens whose logits are held together.
const SCORED: usize = 32;

/// A text that the model reads, a few tokens at a time.
pub struct Sequence<'a> {
    weights: &'a Weights,
    tokens: Vec<u32>,
    cache: Cache,
    scratch: Scratch,
    logits: Tensor<f32, 2>,
}

/// A row for each token of a chunk.
struct Scratch {
    ids: Tensor<u32, 1>,
    turns: Tensor<f32, 3>,
    turns_on_host: Vec<f32>,
    x: Tensor<f32, 2>,
    normed: Tensor<f32, 2>,
    queries: Tensor<f32, 2>,
    /// The queries, keys and values, or the gates and ups.
    wide: Tensor<f32, 1>,
    /// What attention or the gate makes of those.
    narrow: Tensor<f32, 1>,
}

impl<'a> Sequence<'a> {
    pub fn new(weights: &'a Weights) -> Result<Self> {
        let (config, device) = (&weights.config, weights.device());
        Ok(Self {
            weights,
            tokens: Vec::new(),
            cache: Cache::new(config, &device)?,
            scratch: Scratch::new(config, 1, &device)?,
            logits: Tensor::zeros([1, config.vocabulary], &device)?,
        })
    }

    /// Those that it has read.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn cache_bytes(&self) -> usize {
        self.cache.bytes()
    }

    /// Forgets all but the first `len` tokens.
    pub fn truncate(&mut self, len: usize) {
        self.tokens.truncate(len);
    }

    /// Reads more tokens, and gives the logits for the one after them.
    pub fn extend(&mut self, ids: &[u32]) -> Result<Slice<'_, f32, 1>> {
        self.prepare(ids)?;
        let mut chunks = ids.chunks(CHUNK).peekable();
        while let Some(chunk) = chunks.next() {
            self.read(chunk, usize::from(chunks.peek().is_none()))?;
        }
        let last = (ids.len() - 1) % CHUNK;
        self.scratch.predict(self.weights, last, self.logits.view_mut())?;
        Ok(self.logits.view().at(0))
    }

    /// Reads more tokens, and shows `each` the logits that follow each one.
    pub fn extend_showing(&mut self, ids: &[u32], mut each: impl FnMut(&[f32])) -> Result<()> {
        self.prepare(ids)?;
        let vocabulary = self.weights.config.vocabulary;
        let mut logits =
            Tensor::zeros([SCORED.min(ids.len()), vocabulary], &self.weights.device())?;
        for chunk in ids.chunks(CHUNK) {
            self.read(chunk, chunk.len())?;
            for first in (0..chunk.len()).step_by(SCORED) {
                let mut logits = logits.view_mut().narrow(0, 0..SCORED.min(chunk.len() - first))?;
                self.scratch.predict(self.weights, first, logits.reborrow())?;
                logits.to_vec()?.chunks(vocabulary).for_each(&mut each);
            }
        }
        Ok(())
    }

    fn prepare(&mut self, ids: &[u32]) -> Result<()> {
        let (config, used) = (&self.weights.config, self.tokens.len());
        let (needed, context, rows) = (used + ids.len(), config.context, ids.len().min(CHUNK));
        ensure!(!ids.is_empty(), "there are no tokens to read");
        ensure!(
            needed <= context,
            "the text has {needed} tokens, and the model's context is {context}"
        );
        if let Some(id) = ids.iter().find(|it| **it as usize >= config.vocabulary) {
            bail!("the text has token {id}, and the model has only {}", config.vocabulary);
        }
        self.cache.reserve(used, needed, context)?;
        if self.scratch.ids.len() < rows {
            self.scratch = Scratch::new(config, rows, &self.weights.device())?;
        }
        Ok(())
    }

    /// Adds a chunk to the cache. Only the last `wanted` of its rows of `x` pass the last layer.
    fn read(&mut self, ids: &[u32], wanted: usize) -> Result<(), Error> {
        let (Weights { config, layers, .. }, scratch) = (self.weights, &mut self.scratch);
        let (n, end) = (ids.len(), self.tokens.len() + ids.len());
        scratch.start(self.weights, ids, self.tokens.len())?;
        for (number, (layer, cache)) in layers.iter().zip(&mut self.cache.layers).enumerate() {
            scratch.store(config, layer, cache.view_mut().narrow(2, end - n..end)?)?;
            let first = if number + 1 == layers.len() { n - wanted } else { 0 };
            if first < n {
                scratch.attend(config, layer, first..n, cache.view().narrow(2, 0..end)?)?;
                scratch.transform(config, layer, first..n)?;
            }
        }
        self.tokens.extend(ids);
        Ok(())
    }
}

impl Scratch {
    fn new(config: &Config, rows: usize, device: &Device) -> Result<Self, Error> {
        let &Config { width, hidden, heads, shared_heads, depth, .. } = config;
        Ok(Self {
            ids: Tensor::zeros([rows], device)?,
            turns: Tensor::zeros([rows, 2, depth / 2], device)?,
            turns_on_host: Vec::new(),
            x: Tensor::zeros([rows, width], device)?,
            normed: Tensor::zeros([rows, width], device)?,
            queries: Tensor::zeros([rows, heads * depth], device)?,
            wide: Tensor::zeros(
                [rows * (2 * hidden).max((heads + 2 * shared_heads) * depth)],
                device,
            )?,
            narrow: Tensor::zeros([rows * hidden.max(heads * depth)], device)?,
        })
    }

    /// Embeds the tokens, and finds the turns of their positions, which all layers share.
    fn start(&mut self, weights: &Weights, ids: &[u32], position: usize) -> Result<(), Error> {
        let (n, frequencies) = (ids.len(), &weights.config.frequencies);
        self.turns_on_host.clear();
        for position in position..position + n {
            let angles = frequencies.iter().map(|it| position as f32 * it);
            self.turns_on_host.extend(angles.clone().map(f32::cos).chain(angles.map(f32::sin)));
        }
        let turns = Slice::new(&self.turns_on_host, [n, 2, frequencies.len()])?;
        self.turns.view_mut().narrow(0, 0..n)?.copy_from(turns)?;
        let mut own_ids = self.ids.view_mut().narrow(0, 0..n)?;
        own_ids.copy_from(Slice::from(ids))?;
        weights.tokens.look_up(own_ids.view(), self.x.view_mut().narrow(0, 0..n)?)
    }

    /// Makes the queries, and fills `cache`, which has just the chunk's positions.
    fn store(
        &mut self,
        config: &Config,
        layer: &Layer,
        cache: SliceMut<f32, 4>,
    ) -> Result<(), Error> {
        let ([_, shared, n, depth], heads) = (cache.shape(), config.heads);
        let mut normed = self.normed.view_mut().narrow(0, 0..n)?;
        k::rms_norm(
            self.x.view().narrow(0, 0..n)?,
            &layer.attention_norm,
            config.epsilon,
            &mut normed,
        )?;
        let mut fresh = matrix_in(&mut self.wide, [n, (heads + 2 * shared) * depth])?;
        layer.queries_keys_values.multiply(normed.view(), fresh.reborrow())?;
        kernels::rotate_and_store(
            self.turns.view().narrow(0, 0..n)?,
            fresh.view().reshape([n, heads + 2 * shared, 2, depth / 2])?,
            self.queries.view_mut().narrow(0, 0..n)?.reshape([
                n,
                shared,
                heads / shared,
                2,
                depth / 2,
            ])?,
            cache.reshape([2, shared, n, 2, depth / 2])?,
        )
    }

    /// Adds attention to some rows of `x`, of which the last has the last position of `cache`.
    fn attend(
        &mut self,
        config: &Config,
        layer: &Layer,
        rows: Range<usize>,
        cache: Slice<f32, 4>,
    ) -> Result<(), Error> {
        let by_heads = [1, rows.len(), config.heads, config.depth];
        let queries =
            self.queries.view().narrow(0, rows.clone())?.reshape(by_heads)?.transpose(1, 2)?;
        let (keys, values) = cache.split_at(0, 1)?;
        let mut mixed = matrix_in(&mut self.narrow, [rows.len(), config.heads * config.depth])?;
        let out = mixed.reborrow().reshape(by_heads)?.transpose(1, 2)?;
        k::attention(queries, keys, values, Mask::CausalFromEnd, out)?;
        layer.attention_out.multiply_add(mixed.view(), self.x.view_mut().narrow(0, rows)?)
    }

    /// Adds the MLP to some rows of `x`.
    fn transform(
        &mut self,
        config: &Config,
        layer: &Layer,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        let (n, hidden) = (rows.len(), config.hidden);
        let (x, mut normed) =
            (self.x.view_mut().narrow(0, rows)?, self.normed.view_mut().narrow(0, 0..n)?);
        k::rms_norm(x.view(), &layer.mlp_norm, config.epsilon, &mut normed)?;
        let mut both = matrix_in(&mut self.wide, [n, 2 * hidden])?;
        layer.gates_ups.multiply(normed.view(), both.reborrow())?;
        let mut gated = matrix_in(&mut self.narrow, [n, hidden])?;
        kernels::gate(both.view().reshape([n, 2, hidden])?, &mut gated)?;
        layer.mlp_out.multiply_add(gated.view(), x)
    }

    /// Fills `logits` from the rows of `x` that start at `first`.
    fn predict(
        &mut self,
        weights: &Weights,
        first: usize,
        logits: SliceMut<f32, 2>,
    ) -> Result<(), Error> {
        let n = logits.dim(0);
        let (x, mut normed) =
            (self.x.view().narrow(0, first..first + n)?, self.normed.view_mut().narrow(0, 0..n)?);
        k::rms_norm(x, &weights.last_norm, weights.config.epsilon, &mut normed)?;
        weights.output().multiply(normed.view(), logits)
    }
}

fn matrix_in(
    buffer: &mut Tensor<f32, 1>,
    shape: [usize; 2],
) -> Result<SliceMut<'_, f32, 2>, Error> {
    buffer.view_mut().narrow(0, 0..shape[0] * shape[1])?.reshape(shape)
}
