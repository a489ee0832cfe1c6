//! Fine-tunes the model with AdamW.

mod kernels;
mod tape;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use tensor_core::SafeTensors;
use tensor_core::prelude::*;
use tensor_kernels as k;

use crate::weights::{Config, Weights};
use kernels::{adamw, affine, causal_softmax, cross_entropy, embed, mix, products};
use tape::{Node, Tape};

pub struct Trainer {
    config: Config,
    /// By the names that they are saved under.
    parameters: BTreeMap<String, Parameter>,
    steps: i32,
}

struct Parameter {
    /// A vector is one row.
    node: Node,
    shape: Vec<usize>,
    mean: Tensor<f32, 2>,
    square: Tensor<f32, 2>,
}

/// A forward pass over `texts` texts of `n` tokens, whose matrices have a row for each token.
struct Pass<'a> {
    trainer: &'a Trainer,
    tape: Tape,
    texts: usize,
    n: usize,
}

/// A view with a row for each token, as `[texts, heads, tokens, depth]`.
macro_rules! by_heads {
    ($view:expr, $shape:expr) => {
        $view.reshape($shape)?.transpose(1, 2)?
    };
}

/// The same for one third of its columns: the queries, the keys or the values.
macro_rules! third {
    ($view:expr, $part:expr, $shape:expr) => {{
        let width = $shape[2] * $shape[3];
        by_heads!($view.narrow(1, $part * width..($part + 1) * width)?, $shape)
    }};
}

impl Trainer {
    pub fn new(weights: Weights) -> Result<Self> {
        let mut parameters = BTreeMap::new();
        for (name, tensor) in weights.named() {
            let shape = tensor.shape().to_vec();
            let matrix = [shape[..shape.len() - 1].iter().product(), shape[shape.len() - 1]];
            let node = Node::new(tensor.reshape(&matrix)?.view::<f32, 2>()?.to_contiguous()?);
            let zeros = || Tensor::zeros(matrix, &tensor.device());
            parameters.insert(name, Parameter { node, shape, mean: zeros()?, square: zeros()? });
        }
        Ok(Self { config: weights.config, parameters, steps: 0 })
    }

    /// Learns from texts of one length, each a row, and gives their loss before that.
    pub fn step(&mut self, ids: Slice<'_, u32, 2>, rate: f32) -> Result<f32> {
        let ([texts, len], context) = (ids.shape(), self.config.context);
        ensure!(
            texts > 0 && (2..=context + 1).contains(&len),
            "a step takes texts of 2 to {} tokens",
            context + 1
        );
        let mut pass = Pass { trainer: self, tape: Tape::default(), texts, n: len - 1 };
        let device = &pass.get("wte.weight").value().device();
        let logits = pass.logits(ids.narrow(1, 0..len - 1)?.to_contiguous()?.to(device)?)?;
        let next = ids.narrow(1, 1..len)?.to_contiguous()?.to(device)?;
        let next = next.view().reshape([texts * (len - 1)])?;
        let loss = cross_entropy(&*logits.value(), next)?;
        cross_entropy::backward((&*logits.value(), &mut *logits.gradient()?), next, 1.0)?;
        drop(logits);
        pass.tape.run_backwards()?;

        self.steps += 1;
        for Parameter { node, mean, square, .. } in self.parameters.values_mut() {
            let mut gradient = node.gradient()?;
            adamw((rate, self.steps), &mut *node.value_mut(), &mut *gradient, mean, square)?;
        }
        Ok(loss)
    }

    /// Writes the weights as a safetensors file.
    pub fn save(self, path: &Path) -> Result<()> {
        let all = self.parameters.into_iter().map(|(name, Parameter { node, shape, .. })| {
            Ok((name, DynTensor::from(node.value().to(&Device::cpu())?).reshape(&shape)?))
        });
        let all = all.collect::<Result<Vec<_>>>()?;
        Ok(SafeTensors::save(path, all.iter().map(|(name, it)| (name, it)), &[("format", "pt")])?)
    }
}

impl<'a> Pass<'a> {
    fn get(&self, name: &str) -> &'a Node {
        &self.trainer.parameters[name].node
    }

    fn logits(&mut self, ids: Tensor<u32, 2>) -> Result<Node, Error> {
        let (Config { width, layers, vocabulary, .. }, rows) =
            (&self.trainer.config, self.texts * self.n);
        let (tokens, shape, again) =
            (self.get("wte.weight"), [self.texts, self.n, *width], ids.to_contiguous()?);
        let mut x = self.tape.call(
            [tokens, self.get("wpe.weight")],
            [rows, *width],
            |[tokens, positions], out| embed(&ids, tokens, positions, out.reshape(shape)?),
            move |[tokens, positions], out| {
                embed::backward(&again, tokens, positions, out.reshape(shape)?)
            },
        )?;
        for layer in 0..*layers {
            let part = |name| format!("h.{layer}.{name}");
            let y = self.normalise(&x, &part("ln_1"))?;
            let y = self.affine(&y, &part("attn.c_attn"))?;
            let y = self.attend(&y)?;
            let y = self.affine(&y, &part("attn.c_proj"))?;
            x = self.add(&x, &y)?;

            let y = self.normalise(&x, &part("ln_2"))?;
            let y = self.affine(&y, &part("mlp.c_fc"))?;
            let y = self.tape.call(
                [&y],
                [rows, 4 * width],
                |[y], out| k::gelu_tanh(y, out),
                |[y], out| k::gelu_tanh::backward(y, out),
            )?;
            let y = self.affine(&y, &part("mlp.c_proj"))?;
            x = self.add(&x, &y)?;
        }
        let x = self.normalise(&x, "ln_f")?;
        let [of_x, of_tokens, of_out] =
            [[rows, *width], [*vocabulary, *width], [rows, *vocabulary]].map(|[m, n]| [1, 1, m, n]);
        self.tape.call(
            [&x, tokens],
            [rows, *vocabulary],
            |[x, tokens], out| {
                products(x.reshape(of_x)?, tokens.reshape(of_tokens)?, out.reshape(of_out)?)
            },
            move |[x, tokens], out| {
                let x = (x.0.reshape(of_x)?, x.1.reshape(of_x)?);
                products::backward(
                    x,
                    (tokens.0.reshape(of_tokens)?, tokens.1.reshape(of_tokens)?),
                    out.reshape(of_out)?,
                )
            },
        )
    }

    fn add(&mut self, a: &Node, b: &Node) -> Result<Node, Error> {
        let shape = a.value().shape();
        self.tape.call(
            [a, b],
            shape,
            |[a, b], out| k::add(a, b, out),
            |[a, b], out| k::add::backward(a, b, out),
        )
    }

    fn weight_and_bias(&self, name: &str) -> [&'a Node; 2] {
        ["weight", "bias"].map(|part| self.get(&format!("{name}.{part}")))
    }

    fn normalise(&mut self, x: &Node, name: &str) -> Result<Node, Error> {
        let ([weight, bias], shape, epsilon) =
            (self.weight_and_bias(name), x.value().shape(), self.trainer.config.epsilon);
        self.tape.call(
            [x, weight, bias],
            shape,
            |[x, weight, bias], out| k::layer_norm(x, weight.at(0), bias.at(0), epsilon, out),
            move |[x, mut weight, mut bias], out| {
                k::layer_norm::backward(
                    x,
                    (weight.0.at(0), weight.1.at_mut(0)),
                    (bias.0.at(0), bias.1.at_mut(0)),
                    epsilon,
                    out,
                )
            },
        )
    }

    fn affine(&mut self, x: &Node, name: &str) -> Result<Node, Error> {
        let [weight, bias] = self.weight_and_bias(name);
        let shape = [self.texts * self.n, bias.value().len()];
        self.tape.call(
            [x, weight, bias],
            shape,
            |[x, weight, bias], out| affine(x, weight, bias, out),
            |[x, weight, bias], out| affine::backward(x, weight, bias, out),
        )
    }

    /// Each row of `triple` has a token's query, key and value.
    fn attend(&mut self, triple: &Node) -> Result<Node, Error> {
        let (&Config { heads, width, .. }, texts, n) = (&self.trainer.config, self.texts, self.n);
        let (shape, square, rows) =
            ([texts, n, heads, width / heads], [texts, heads, n, n], [texts * heads * n, n]);
        let scores = self.tape.call(
            [triple],
            rows,
            |[all], out| {
                products(third!(all, 0, shape), third!(all, 1, shape), out.reshape(square)?)
            },
            move |[(all, gradient)], out| {
                let (queries, rest) = gradient.split_at(1, width)?;
                let queries = (third!(all, 0, shape), by_heads!(queries, shape));
                products::backward(
                    queries,
                    (third!(all, 1, shape), third!(rest, 0, shape)),
                    out.reshape(square)?,
                )
            },
        )?;
        let scale = (shape[3] as f32).sqrt().recip();
        let weights = self.tape.call(
            [&scores],
            rows,
            |[scores], out| causal_softmax(scores, scale, out),
            move |[scores], out| causal_softmax::backward(scores, scale, out),
        )?;
        self.tape.call(
            [&weights, triple],
            [texts * n, width],
            |[weights, all], out| {
                mix(weights.reshape(square)?, third!(all, 2, shape), by_heads!(out, shape))
            },
            move |[weights, all], out| {
                let weights = (weights.0.reshape(square)?, weights.1.reshape(square)?);
                mix::backward(
                    weights,
                    (third!(all.0, 2, shape), third!(all.1, 2, shape)),
                    by_heads!(out, shape),
                )
            },
        )
    }
}
