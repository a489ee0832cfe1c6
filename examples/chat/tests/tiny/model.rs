//! A small random model, and its logits in plain `f64` arithmetic.

use std::collections::BTreeMap;

pub const LAYERS: usize = 2;
pub const WIDTH: usize = 64;
pub const HIDDEN: usize = 96;
pub const HEADS: usize = 4;
pub const SHARED_HEADS: usize = 2;
/// Not `WIDTH / HEADS`, which is only its default.
pub const DEPTH: usize = 8;
pub const CONTEXT: usize = 150;
pub const BASE: f64 = 500.0;
pub const EPSILON: f64 = 1e-3;

/// The first tokens. The letters follow, and then `ORDINARY`.
pub const SPECIAL: [&str; 4] = ["<s>", "<u>", "<a>", "<e>"];
/// As byte-level BPE writes them: a space is `Ġ`, and the last two are the bytes of `é`.
pub const ORDINARY: [&str; 10] = ["<", ">", "{", "}", "Ġ", "bc", "ab", "abc", "Ã", "©"];
pub const MERGES: [&str; 3] = ["b c", "a b", "ab c"];
pub const VOCABULARY: usize = SPECIAL.len() + 26 + ORDINARY.len();

pub fn tokens() -> Vec<String> {
    let letters = ('a'..='z').map(String::from);
    SPECIAL.map(String::from).into_iter().chain(letters).chain(ORDINARY.map(String::from)).collect()
}

/// The ids of tokens that are written with spaces between them.
pub fn ids(text: &str) -> Vec<u32> {
    let tokens = tokens();
    text.split(' ').map(|word| tokens.iter().position(|it| it == word).unwrap() as u32).collect()
}

pub struct Weight {
    pub shape: Vec<usize>,
    pub numbers: Vec<f32>,
}

pub struct Tiny {
    /// By their names in transformers, less `.weight`.
    pub weights: BTreeMap<String, Weight>,
    /// What each of the rope's frequencies is divided by.
    pub divisors: [f64; DEPTH / 2],
}

impl Tiny {
    /// Each run of 32 numbers is a power of two times integers from -8 to 7, so all formats hold it.
    pub fn new(is_tied: bool) -> Self {
        let mut shapes = vec![
            ("model.embed_tokens".to_owned(), vec![VOCABULARY, WIDTH]),
            ("model.norm".to_owned(), vec![WIDTH]),
        ];
        for layer in 0..LAYERS {
            let parts = [
                ("input_layernorm", vec![WIDTH]),
                ("self_attn.q_proj", vec![HEADS * DEPTH, WIDTH]),
                ("self_attn.k_proj", vec![SHARED_HEADS * DEPTH, WIDTH]),
                ("self_attn.v_proj", vec![SHARED_HEADS * DEPTH, WIDTH]),
                ("self_attn.o_proj", vec![WIDTH, HEADS * DEPTH]),
                ("post_attention_layernorm", vec![WIDTH]),
                ("mlp.gate_proj", vec![HIDDEN, WIDTH]),
                ("mlp.up_proj", vec![HIDDEN, WIDTH]),
                ("mlp.down_proj", vec![WIDTH, HIDDEN]),
            ];
            shapes
                .extend(parts.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
        }
        shapes.extend((!is_tied).then(|| ("lm_head".to_owned(), vec![VOCABULARY, WIDTH])));
        let mut random = fastrand::Rng::with_seed(7);
        let weights = shapes.into_iter().map(|(name, shape)| {
            let mut numbers = Vec::new();
            while numbers.len() < shape.iter().product() {
                let (scale, peak) = (0.5f32.powi(random.i32(5..7)), random.usize(..32));
                let offset = if shape.len() == 1 { 1.0 } else { 0.0 };
                let integers = (0..32).map(|it| if it == peak { -8 } else { random.i8(-7..8) });
                numbers.extend(integers.map(|it| offset + scale * f32::from(it)));
            }
            (name, Weight { shape, numbers })
        });
        Self { weights: weights.collect(), divisors: [1.0; DEPTH / 2] }
    }

    /// Those that follow each token.
    pub fn logits(&self, ids: &[u32]) -> Vec<Vec<f64>> {
        let table = &self.weights["model.embed_tokens"].numbers;
        let output =
            if self.weights.contains_key("lm_head") { "lm_head" } else { "model.embed_tokens" };
        let mut seen = vec![Vec::new(); LAYERS];
        let after = |(position, id): (usize, &u32)| {
            let mut x: Vec<f64> =
                table[*id as usize * WIDTH..][..WIDTH].iter().map(|it| f64::from(*it)).collect();
            for (layer, seen) in seen.iter_mut().enumerate() {
                let name = |part| format!("model.layers.{layer}.{part}");
                let y = self.norm(&name("input_layernorm"), &x);
                let [q, k, v] = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]
                    .map(|it| self.apply(&name(it), &y));
                seen.push((self.turned(&k, position), v));
                let mixed = attend(&self.turned(&q, position), seen);
                x = sum(&x, &self.apply(&name("self_attn.o_proj"), &mixed));

                let y = self.norm(&name("post_attention_layernorm"), &x);
                let [gates, ups] =
                    ["mlp.gate_proj", "mlp.up_proj"].map(|it| self.apply(&name(it), &y));
                let gated: Vec<_> =
                    gates.iter().zip(ups).map(|(g, up)| g / (1.0 + (-g).exp()) * up).collect();
                x = sum(&x, &self.apply(&name("mlp.down_proj"), &gated));
            }
            self.apply(output, &self.norm("model.norm", &x))
        };
        ids.iter().enumerate().map(after).collect()
    }

    /// The greedy tokens after a prompt.
    pub fn continuation(&self, prompt: &[u32], count: usize) -> Vec<u32> {
        let mut ids = prompt.to_vec();
        for _ in 0..count {
            let logits = self.logits(&ids).pop().unwrap();
            ids.push((0..).zip(logits).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0);
        }
        ids.split_off(prompt.len())
    }

    fn apply(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let rows = self.weights[name].numbers.chunks(x.len());
        rows.map(|row| row.iter().zip(x).map(|(w, x)| f64::from(*w) * x).sum()).collect()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let size = (dot(x, x) / WIDTH as f64 + EPSILON).sqrt();
        x.iter().zip(&self.weights[name].numbers).map(|(x, w)| x / size * f64::from(*w)).collect()
    }

    fn turned(&self, heads: &[f64], position: usize) -> Vec<f64> {
        let feature = |at: usize| {
            let (pair, half) = (at % (DEPTH / 2), DEPTH / 2);
            let angle =
                position as f64 / BASE.powf(pair as f64 / half as f64) / self.divisors[pair];
            let partner = if at % DEPTH < half { -heads[at + half] } else { heads[at - half] };
            heads[at] * angle.cos() + partner * angle.sin()
        };
        (0..heads.len()).map(feature).collect()
    }
}

fn attend(queries: &[f64], seen: &[(Vec<f64>, Vec<f64>)]) -> Vec<f64> {
    let mut mixed = Vec::new();
    for (head, query) in queries.chunks(DEPTH).enumerate() {
        let start = head / (HEADS / SHARED_HEADS) * DEPTH;
        let weight = |keys: &[f64]| (dot(query, &keys[start..]) / (DEPTH as f64).sqrt()).exp();
        let weights: Vec<_> = seen.iter().map(|(keys, _)| weight(keys)).collect();
        for feature in start..start + DEPTH {
            let values: Vec<_> = seen.iter().map(|(_, values)| values[feature]).collect();
            mixed.push(dot(&weights, &values) / weights.iter().sum::<f64>());
        }
    }
    mixed
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sum(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}
