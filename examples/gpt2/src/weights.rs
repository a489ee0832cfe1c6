//! Reads a model's sizes and weights, as Hugging Face transformers saves them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tensor_core::prelude::*;
use tensor_core::{Order, SafeTensors};

/// What the model needs of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    #[serde(rename = "n_layer")]
    pub layers: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    #[serde(rename = "n_embd")]
    pub width: usize,
    #[serde(rename = "n_positions")]
    pub context: usize,
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "eos_token_id")]
    pub end_of_text: Option<u32>,
    #[serde(rename = "layer_norm_epsilon")]
    pub epsilon: f64,
    activation_function: String,
    #[serde(default)]
    scale_attn_by_inverse_layer_idx: bool,
    scale_attn_weights: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || {
            let config: Self = serde_json::from_slice(&std::fs::read(path)?)?;
            let Self { heads, width, activation_function, .. } = &config;
            ensure!(
                *heads > 0 && width.is_multiple_of(*heads),
                "{heads} heads do not divide a width of {width}"
            );
            ensure!(
                activation_function == "gelu_new",
                "the activation is `{activation_function}`, and must be `gelu_new`"
            );
            ensure!(
                !config.scale_attn_by_inverse_layer_idx && config.scale_attn_weights != Some(false),
                "attention must be scaled as in the original GPT-2"
            );
            ensure!(
                config.tie_word_embeddings != Some(false),
                "`tie_word_embeddings` must be true"
            );
            Ok(config)
        };
        parse().with_context(|| path.display().to_string())
    }
}

/// They are copies, since a mapped file has small pages, which are slower to stream.
pub struct Weights {
    pub config: Config,
    pub(crate) tokens: DynTensor,
    pub(crate) positions: DynTensor,
    pub(crate) layers: Vec<Layer>,
    pub(crate) last_norm: Affine,
}

pub(crate) struct Layer {
    pub attention_norm: Affine,
    pub queries_keys_values: Affine,
    pub attention_out: Affine,
    pub mlp_norm: Affine,
    pub mlp_in: Affine,
    pub mlp_out: Affine,
}

/// The weight is a norm's scales, or a matrix with a column for each output.
pub(crate) struct Affine {
    pub weight: DynTensor,
    pub bias: DynTensor,
}

impl Weights {
    /// # Safety
    /// Nothing may change the file during the call.
    pub unsafe fn read(config: Config, path: &Path, device: &Device) -> Result<Self> {
        // SAFETY: the caller's promise.
        let file = unsafe { SafeTensors::map(path)? };
        let prefix =
            if file.names().any(|it| it.starts_with("transformer.")) { "transformer." } else { "" };
        let get = |name: &str, shape: &[usize]| {
            let stored = format!("{prefix}{name}");
            let (found, path) = (file.get(&stored)?.spec(), path.display());
            let expected = tensor_core::Spec::new(tensor_core::ElementType::F32, shape)?;
            ensure!(found == expected, "{path}: `{name}` is {found}, and must be {expected}");
            let mut numbers = Tensor::<f32, 1>::zeros([found.len()], &Device::cpu())?;
            let all = numbers.as_mut_slice().expect("it is dense and on the host");
            file.read_bytes(&stored, 0, bytemuck::cast_slice_mut(all))?;
            let numbers = if device.is_gpu() { numbers.to(device)? } else { numbers };
            Ok(DynTensor::from(numbers).reshape(shape)?)
        };
        let affine = |name: &str, shape: &[usize]| -> Result<Affine> {
            let mut weight = get(&format!("{name}.weight"), shape)?;
            // Each output then has its weights in one run.
            if let &[rows, columns] = shape {
                let mut turned =
                    Tensor::zeros_with_order([rows, columns], Order::ColumnMajor, device)?;
                tensor_kernels::copy(weight.view::<f32, 2>()?, &mut turned)?;
                weight = turned.into();
            }
            Ok(Affine { weight, bias: get(&format!("{name}.bias"), &shape[shape.len() - 1..])? })
        };
        let (tokens, width) =
            (get("wte.weight", &[config.vocabulary, config.width])?, config.width);
        let layer = |layer| {
            let part = |name, shape: &[usize]| affine(&format!("h.{layer}.{name}"), shape);
            Ok(Layer {
                attention_norm: part("ln_1", &[width])?,
                queries_keys_values: part("attn.c_attn", &[width, 3 * width])?,
                attention_out: part("attn.c_proj", &[width, width])?,
                mlp_norm: part("ln_2", &[width])?,
                mlp_in: part("mlp.c_fc", &[width, 4 * width])?,
                mlp_out: part("mlp.c_proj", &[4 * width, width])?,
            })
        };
        Ok(Self {
            tokens,
            positions: get("wpe.weight", &[config.context, width])?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            last_norm: affine("ln_f", &[width])?,
            config,
        })
    }

    /// Each tensor with its name in a file.
    pub(crate) fn named(&self) -> Vec<(String, &DynTensor)> {
        let mut affines = vec![("ln_f".to_owned(), &self.last_norm)];
        for (number, it) in self.layers.iter().enumerate() {
            let parts = [
                ("ln_1", &it.attention_norm),
                ("attn.c_attn", &it.queries_keys_values),
                ("attn.c_proj", &it.attention_out),
                ("ln_2", &it.mlp_norm),
                ("mlp.c_fc", &it.mlp_in),
                ("mlp.c_proj", &it.mlp_out),
            ];
            affines.extend(parts.map(|(name, part)| (format!("h.{number}.{name}"), part)));
        }
        let parts = affines.into_iter().flat_map(|(name, it)| {
            [(format!("{name}.weight"), &it.weight), (format!("{name}.bias"), &it.bias)]
        });
        [("wte.weight".into(), &self.tokens), ("wpe.weight".into(), &self.positions)]
            .into_iter()
            .chain(parts)
            .collect()
    }
}
