//! A small random model, its files, and its logits in plain `f64` arithmetic.

use std::collections::HashMap;
use std::fs;

use serde_json::json;
use tempfile::TempDir;
use tensor_core::{DynTensor, SafeTensors, Tensor};

const LAYERS: usize = 2;
const HEADS: usize = 3;
const WIDTH: usize = 24;
pub const CONTEXT: usize = 12;
/// Each letter is a token.
pub const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";

pub struct Model {
    pub folder: TempDir,
    tensors: HashMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Model {
    /// transformers puts `prefix` before each name in some files.
    pub fn new(prefix: &str) -> Self {
        let mut shapes = vec![
            ("wte.weight".into(), vec![LETTERS.len(), WIDTH]),
            ("wpe.weight".into(), vec![CONTEXT, WIDTH]),
        ];
        let mut affine = |name: String, shape: &[usize]| {
            shapes.push((format!("{name}.weight"), shape.to_vec()));
            shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
        };
        affine("ln_f".into(), &[WIDTH]);
        for layer in 0..LAYERS {
            ["ln_1", "ln_2"].iter().for_each(|name| affine(format!("h.{layer}.{name}"), &[WIDTH]));
            for (name, rows, columns) in [
                ("attn.c_attn", 1, 3),
                ("attn.c_proj", 1, 1),
                ("mlp.c_fc", 1, 4),
                ("mlp.c_proj", 4, 1),
            ] {
                affine(format!("h.{layer}.{name}"), &[rows * WIDTH, columns * WIDTH]);
            }
        }
        let mut generator = fastrand::Rng::with_seed(7);
        let tensors = shapes.into_iter().map(|(name, shape): (String, Vec<usize>)| {
            let centre = if name.contains("ln_") && name.ends_with("weight") { 0.5 } else { -0.5 };
            let values = (0..shape.iter().product()).map(|_| generator.f32() + centre).collect();
            (name, (shape, values))
        });
        let model = Self { folder: TempDir::new().unwrap(), tensors: tensors.collect() };
        model.save(prefix);
        model
    }

    fn save(&self, prefix: &str) {
        let stored = self.tensors.iter().map(|(name, (shape, values))| {
            let flat = DynTensor::from(Tensor::from_vec(values.clone(), [values.len()]).unwrap());
            (format!("{prefix}{name}"), flat.reshape(shape).unwrap())
        });
        let stored: HashMap<_, _> = stored.collect();
        SafeTensors::save(self.folder.path().join("model.safetensors"), &stored, &[]).unwrap();
        let config = json!({
            "n_layer": LAYERS, "n_head": HEADS, "n_embd": WIDTH, "n_positions": CONTEXT,
            "vocab_size": LETTERS.len(), "layer_norm_epsilon": 1e-5, "activation_function": "gelu_new",
        });
        let vocabulary: HashMap<_, _> = LETTERS.chars().zip(0..).collect();
        let tokenizer = json!({
            "truncation": { "max_length": 2, "strategy": "LongestFirst", "stride": 0 },
            "version": "1.0", "added_tokens": [], "decoder": { "type": "Fuse" },
            "model": { "type": "BPE", "vocab": vocabulary, "merges": [] },
        });
        let write = |name, bytes: &[u8]| fs::write(self.folder.path().join(name), bytes).unwrap();
        write("config.json", config.to_string().as_bytes());
        write("tokenizer.json", tokenizer.to_string().as_bytes());
    }

    pub fn get(&self, name: &str, position: usize) -> f64 {
        self.tensors[name].1[position].into()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let mean = x.iter().sum::<f64>() / WIDTH as f64;
        let spread =
            (x.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / WIDTH as f64 + 1e-5).sqrt();
        let (weight, bias) = (format!("{name}.weight"), format!("{name}.bias"));
        (0..WIDTH)
            .map(|j| (x[j] - mean) / spread * self.get(&weight, j) + self.get(&bias, j))
            .collect()
    }

    fn linear(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let (weight, bias) =
            (&self.tensors[&format!("{name}.weight")].1, &self.tensors[&format!("{name}.bias")].1);
        let column = |j: usize| {
            x.iter()
                .zip(weight[j..].iter().step_by(bias.len()))
                .map(|(x, w)| x * f64::from(*w))
                .sum::<f64>()
        };
        (0..bias.len()).map(|j| column(j) + f64::from(bias[j])).collect()
    }

    /// Those that follow `ids`, with no cache.
    pub fn logits(&self, ids: &[u32]) -> Vec<f64> {
        let embed = |(i, id): (usize, &u32)| {
            (0..WIDTH)
                .map(|j| {
                    self.get("wte.weight", *id as usize * WIDTH + j)
                        + self.get("wpe.weight", i * WIDTH + j)
                })
                .collect()
        };
        let mut rows: Vec<Vec<f64>> = ids.iter().enumerate().map(embed).collect();
        let add = |x: &mut [f64], y: Vec<f64>| x.iter_mut().zip(y).for_each(|(x, y)| *x += y);
        let gelu = |v: f64| {
            0.5 * v
                * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (v + 0.044_715 * v.powi(3))).tanh())
        };
        for layer in 0..LAYERS {
            let part = |name| format!("h.{layer}.{name}");
            let triples: Vec<_> = rows
                .iter()
                .map(|x| self.linear(&part("attn.c_attn"), &self.norm(&part("ln_1"), x)))
                .collect();
            for (i, x) in rows.iter_mut().enumerate() {
                add(x, self.linear(&part("attn.c_proj"), &attention(&triples[..=i])));
                let hidden: Vec<_> = self
                    .linear(&part("mlp.c_fc"), &self.norm(&part("ln_2"), x))
                    .into_iter()
                    .map(gelu)
                    .collect();
                add(x, self.linear(&part("mlp.c_proj"), &hidden));
            }
        }
        let last = self.norm("ln_f", rows.last().unwrap());
        (0..LETTERS.len())
            .map(|id| (0..WIDTH).map(|j| last[j] * self.get("wte.weight", id * WIDTH + j)).sum())
            .collect()
    }

    /// The mean cross-entropy of each token after the first.
    pub fn loss<const N: usize>(&self, texts: &[[u32; N]]) -> f64 {
        let each =
            texts.iter().flat_map(|ids| (1..N).map(move |at| (self.logits(&ids[..at]), ids[at])));
        let losses = each.map(|(logits, next)| {
            logits.iter().map(|it| it.exp()).sum::<f64>().ln() - logits[next as usize]
        });
        losses.sum::<f64>() / (texts.len() * (N - 1)) as f64
    }

    /// The slope of the loss along one weight of each tensor, by differences, where it is not flat.
    pub fn some_slopes<const N: usize>(&mut self, texts: &[[u32; N]]) -> Vec<(String, usize, f64)> {
        let (centre, mut slopes) = (self.loss(texts), Vec::new());
        for name in self.tensors.keys().cloned().collect::<Vec<_>>() {
            let position = 77 % self.tensors[&name].1.len();
            let own = self.tensors[&name].1[position];
            self.tensors.get_mut(&name).unwrap().1[position] = own + 1e-4;
            let slope = (self.loss(texts) - centre) / 1e-4;
            self.tensors.get_mut(&name).unwrap().1[position] = own;
            slopes.extend((slope.abs() > 1e-4).then_some((name, position, slope)));
        }
        assert!(slopes.len() > 20, "too many are flat");
        slopes
    }

    pub fn likeliest(&self, ids: &[u32]) -> u32 {
        self.logits(ids).into_iter().zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
    }
}

/// For the last of `triples`, each of which is a query, a key and a value.
fn attention(triples: &[Vec<f64>]) -> Vec<f64> {
    let (query, depth) = (triples.last().unwrap(), WIDTH / HEADS);
    let mix = |j: usize| {
        let head = j / depth * depth..(j / depth + 1) * depth;
        let weight = |seen: &Vec<f64>| {
            (head.clone().map(|d| query[d] * seen[WIDTH + d]).sum::<f64>() / (depth as f64).sqrt())
                .exp()
        };
        triples.iter().map(|it| weight(it) * it[2 * WIDTH + j]).sum::<f64>()
            / triples.iter().map(weight).sum::<f64>()
    };
    (0..WIDTH).map(mix).collect()
}
