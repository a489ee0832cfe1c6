//! A model's weights, laid out for the forward pass.

use anyhow::Result;
use tensor_core::prelude::*;

use crate::files::{Name, Stored, Tensors};
use crate::matrix::Matrix;
use crate::{BlockFormat, Config};

pub struct Weights {
    pub config: Config,
    pub(crate) tokens: Matrix,
    pub(crate) layers: Vec<Layer>,
    pub(crate) last_norm: Tensor<f32, 1>,
    /// Absent if the embeddings serve as it.
    untied_output: Option<Matrix>,
}

pub(crate) struct Layer {
    pub attention_norm: Tensor<f32, 1>,
    pub queries_keys_values: Matrix,
    pub attention_out: Matrix,
    pub mlp_norm: Tensor<f32, 1>,
    pub gates_ups: Matrix,
    pub mlp_out: Matrix,
}

impl Weights {
    pub(crate) fn load(
        config: Config,
        tensors: &Tensors,
        quantise: Option<BlockFormat>,
        device: &Device,
    ) -> Result<Self> {
        let Config { width, hidden, heads, shared_heads, depth, vocabulary, .. } = config;
        let matrix = |stored: &[Stored]| Matrix::load(stored, quantise, device);
        let norm = |layer, name| -> Result<_> {
            Ok(Slice::from(&tensors.get(layer, name, &[width])?.to_vec()?).to(device)?)
        };
        let table = |name| matrix(&[tensors.get(None, name, &[vocabulary, width])?]);
        let layer = |number| {
            let get =
                |safe, gguf, shape: [usize; 2]| tensors.get(Some(number), Name(safe, gguf), &shape);
            Ok(Layer {
                attention_norm: norm(Some(number), Name("input_layernorm", "attn_norm"))?,
                queries_keys_values: matrix(&[
                    get("self_attn.q_proj", "attn_q", [heads * depth, width])?
                        .in_rotated_heads(depth),
                    get("self_attn.k_proj", "attn_k", [shared_heads * depth, width])?
                        .in_rotated_heads(depth),
                    get("self_attn.v_proj", "attn_v", [shared_heads * depth, width])?,
                ])?,
                attention_out: matrix(&[get(
                    "self_attn.o_proj",
                    "attn_output",
                    [width, heads * depth],
                )?])?,
                mlp_norm: norm(Some(number), Name("post_attention_layernorm", "ffn_norm"))?,
                gates_ups: matrix(&[
                    get("mlp.gate_proj", "ffn_gate", [hidden, width])?,
                    get("mlp.up_proj", "ffn_up", [hidden, width])?,
                ])?,
                mlp_out: matrix(&[get("mlp.down_proj", "ffn_down", [width, hidden])?])?,
            })
        };
        let output = Name("lm_head", "output");
        // A matrix in blocks is held twice for a moment, so the largest ones come first.
        let weights = Self {
            tokens: table(Name("model.embed_tokens", "token_embd"))?,
            untied_output: (tensors.has(output) || !tensors.may_be_tied())
                .then(|| table(output))
                .transpose()?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            last_norm: norm(None, Name("model.norm", "output_norm"))?,
            config,
        };
        tensors.refuse_unread()?;
        Ok(weights)
    }

    pub fn device(&self) -> Device {
        self.last_norm.device()
    }

    pub fn bytes(&self) -> usize {
        let layers = self.layers.iter().flat_map(|it| {
            [&it.queries_keys_values, &it.attention_out, &it.gates_ups, &it.mlp_out]
        });
        let matrices = layers.chain([&self.tokens]).chain(&self.untied_output);
        let norms = (2 * self.layers.len() + 1) * self.config.width * size_of::<f32>();
        matrices.map(|it| it.bytes).sum::<usize>() + norms
    }

    pub(crate) fn output(&self) -> &Matrix {
        self.untied_output.as_ref().unwrap_or(&self.tokens)
    }
}
