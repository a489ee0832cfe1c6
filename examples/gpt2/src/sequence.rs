//! The forward pass, with a cache of the keys and values of the tokens so far.

use anyhow::{Result, ensure};
use tensor_core::prelude::*;
use tensor_kernels::{self as k, Activation, Mask};

use crate::weights::{Affine, Layer, Weights};

/// A text that the model reads, a few tokens at a time.
pub struct Sequence<'a> {
    weights: &'a Weights,
    /// For each layer, the keys and the values as `[2, heads, positions, depth]`.
    caches: Vec<Tensor<f32, 4>>,
    logits: Tensor<f32, 1>,
    len: usize,
    capacity: usize,
}

#[kernel]
fn embed(
    #[shape(n)] ids: Slice<u32, 1>,
    #[shape(_, width)] tokens: Slice<f32, 2>,
    #[shape(n, width)] positions: Slice<f32, 2>,
    #[shape(n, width)] mut x: SliceMut<f32, 2>,
) {
    for [i, j] in par([n, width]) {
        x[[i, j]] = tokens[[ids[[i]] as usize, j]] + positions[[i, j]];
    }
}

impl<'a> Sequence<'a> {
    /// An empty one, with room for `capacity` tokens.
    pub fn new(weights: &'a Weights, capacity: usize) -> Result<Self> {
        let (config, device) = (&weights.config, weights.tokens.device());
        ensure!(
            capacity <= config.context,
            "{capacity} tokens are more than the model's context of {}",
            config.context
        );
        let shape = [2, config.heads, capacity, config.width / config.heads];
        let caches = weights
            .layers
            .iter()
            .map(|_| Tensor::zeros(shape, &device))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            weights,
            caches,
            logits: Tensor::zeros([config.vocabulary], &device)?,
            len: 0,
            capacity,
        })
    }

    /// Reads more tokens, and gives the likeliest next one.
    pub fn extend(&mut self, ids: &[u32]) -> Result<u32> {
        let (Weights { config, tokens, positions, layers, last_norm }, n) =
            (self.weights, ids.len());
        let (device, end, width) = (tokens.device(), self.len + n, config.width);
        ensure!(n > 0, "there are no tokens to read");
        ensure!(end <= self.capacity, "{end} tokens are more than the room for {}", self.capacity);
        let zeros = |width| Tensor::zeros([n, width], &device);
        let (mut x, mut y) = (zeros(width)?, zeros(width)?);
        let (mut narrow, mut triple, mut wide) =
            (zeros(width)?, zeros(3 * width)?, zeros(4 * width)?);

        let positions = positions.view::<f32, 2>()?.narrow(0, self.len..end)?;
        embed(&Slice::from(ids).to(&device)?, tokens.view()?, positions, &mut x)?;
        for (layer, cache) in layers.iter().zip(&mut self.caches) {
            let Layer {
                attention_norm,
                queries_keys_values,
                attention_out,
                mlp_norm,
                mlp_in,
                mlp_out,
            } = layer;
            attention_norm.normalise(x.view(), config.epsilon, &mut y)?;
            queries_keys_values.apply(&y, Activation::Identity, &mut triple)?;
            attend(triple.view(), cache.view_mut().narrow(2, 0..end)?, narrow.view_mut())?;
            attention_out.apply(&narrow, Activation::Identity, &mut y)?;
            k::axpy(1.0, &y, &mut x)?;

            mlp_norm.normalise(x.view(), config.epsilon, &mut y)?;
            mlp_in.apply(&y, Activation::GeluTanh, &mut wide)?;
            mlp_out.apply(&wide, Activation::Identity, &mut y)?;
            k::axpy(1.0, &y, &mut x)?;
        }
        let (mut last, mut best) =
            (Tensor::zeros([1, width], &device)?, Tensor::zeros([1], &device)?);
        last_norm.normalise(x.view().narrow(0, n - 1..n)?, config.epsilon, &mut last)?;
        k::gemv(1.0, tokens.view()?, last.view().at(0), 0.0, &mut self.logits)?;
        k::argmax(&self.logits, 0, &mut best)?;
        self.len = end;
        Ok(u32::try_from(best.to_vec()?[0])?)
    }

    /// Those for the token after the last one read.
    pub fn logits(&self) -> Slice<'_, f32, 1> {
        self.logits.view()
    }
}

/// Stores the new keys and values at the end of `cache`, and lets the new queries see all of it.
fn attend(
    triple: Slice<f32, 2>,
    mut cache: SliceMut<f32, 4>,
    out: SliceMut<f32, 2>,
) -> Result<(), Error> {
    let (n, [_, heads, end, depth]) = (triple.dim(0), cache.shape());
    let (queries, fresh) =
        triple.reshape([n, 3, heads, depth])?.permute([1, 2, 0, 3])?.split_at(0, 1)?;
    k::copy(fresh, cache.reborrow().narrow(2, end - n..end)?)?;
    let (keys, values) = cache.view().split_at(0, 1)?;
    let out = out.reshape([1, n, heads, depth])?.transpose(1, 2)?;
    k::attention(queries, keys, values, Mask::CausalFromEnd, out)
}

impl Affine {
    fn normalise(
        &self,
        x: Slice<f32, 2>,
        epsilon: f64,
        out: &mut Tensor<f32, 2>,
    ) -> Result<(), Error> {
        k::layer_norm(x, self.weight.view()?, self.bias.view()?, epsilon, out)
    }

    fn apply(
        &self,
        x: &Tensor<f32, 2>,
        activation: Activation,
        out: &mut Tensor<f32, 2>,
    ) -> Result<(), Error> {
        k::linear(x, self.weight.view()?, self.bias.view()?, activation, out)
    }
}
