//! Writes the small model as a folder and as a GGUF file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use tensor_core::SafeTensors;
use tensor_core::prelude::*;

use crate::model::*;

/// It has what real ones do: blocks that are trimmed, a method of Python's, and a refusal.
pub const TEMPLATE: &str = "{{ bos_token }}{% for message in messages %}
  {% if message.role == 'system' %}{{ raise_exception('no system turns') }}{% endif %}
{{ '<' + message['role'][0] + '>' + message.content.strip() }}{% endfor %}
{% if add_generation_prompt %}<a>{% endif %}";

pub struct Saved {
    folder: TempDir,
    /// What `--model` takes.
    pub path: PathBuf,
}

impl Saved {
    /// The tensors take turns at `formats`, and are dealt out among `shards` files.
    pub fn folder(tiny: &Tiny, formats: &[&str], shards: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let saved = Self { path: folder.path().into(), folder };
        let (mut files, mut places) = (HashMap::<_, HashMap<_, _>>::new(), HashMap::new());
        for (number, (name, weight)) in tiny.weights.iter().enumerate() {
            let tensor = match formats[number % formats.len()] {
                "F16" => typed(weight, f16::from_f32),
                "BF16" => typed(weight, bf16::from_f32),
                "F64" => typed(weight, f64::from),
                _ => typed(weight, f32::from),
            };
            let part = if shards == 1 { String::new() } else { format!("-{}", number % shards) };
            let (name, file) = (format!("{name}.weight"), format!("model{part}.safetensors"));
            places.insert(name.clone(), file.clone());
            files.entry(file).or_default().insert(name, tensor);
        }
        for (file, tensors) in files {
            SafeTensors::save(saved.file(&file), &tensors, &[]).unwrap();
        }
        if shards > 1 {
            saved.set("model.safetensors.index.json", json!({ "weight_map": places }));
        }
        let config = json!({
            "model_type": "llama", "num_hidden_layers": LAYERS, "hidden_size": WIDTH,
            "intermediate_size": HIDDEN, "num_attention_heads": HEADS, "head_dim": DEPTH,
            "num_key_value_heads": SHARED_HEADS, "max_position_embeddings": CONTEXT,
            "vocab_size": VOCABULARY, "rms_norm_eps": EPSILON, "rope_theta": BASE,
            "tie_word_embeddings": !tiny.weights.contains_key("lm_head"),
        });
        saved.set("config.json", config);
        saved.set("tokenizer.json", tokenizer());
        let settings = json!({ "bos_token": { "content": "<s>" }, "chat_template": TEMPLATE });
        saved.set("tokenizer_config.json", settings);
        saved
    }

    /// The matrices take turns at `formats`. `changes` replaces entries of the metadata.
    pub fn gguf(tiny: &Tiny, formats: &[&str], changes: Value) -> Self {
        let kinds: Vec<_> =
            (0..VOCABULARY).map(|it| if it < SPECIAL.len() { 3 } else { 1 }).collect();
        let mut metadata = json!({
            "general.architecture": "llama", "llama.block_count": LAYERS,
            "llama.embedding_length": WIDTH, "llama.feed_forward_length": HIDDEN,
            "llama.attention.head_count": HEADS, "llama.attention.head_count_kv": SHARED_HEADS,
            "llama.attention.key_length": DEPTH, "llama.context_length": CONTEXT,
            "llama.attention.layer_norm_rms_epsilon": EPSILON, "llama.rope.freq_base": BASE,
            "general.quantization_version": 2,
            "tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "smollm",
            "tokenizer.ggml.tokens": tokens(), "tokenizer.ggml.token_type": kinds,
            "tokenizer.ggml.merges": MERGES, "tokenizer.ggml.bos_token_id": 0,
            "tokenizer.chat_template": TEMPLATE,
        });
        merge(&mut metadata, changes);
        let mut tensors = Vec::new();
        for (number, (name, Weight { shape, numbers })) in tiny.weights.iter().enumerate() {
            let format = if shape.len() == 1 { "F32" } else { formats[number % formats.len()] };
            let is_turned = name.ends_with("q_proj") || name.ends_with("k_proj");
            let numbers = if is_turned { interleaved(numbers) } else { numbers.clone() };
            tensors.push((gguf_name(name), shape.clone(), encoded(&numbers, format)));
        }
        if tiny.divisors != [1.0; DEPTH / 2] {
            let divisors = encoded(&tiny.divisors.map(|it| it as f32), "F32");
            tensors.push(("rope_freqs".into(), vec![DEPTH / 2], divisors));
        }

        let entries = metadata.as_object().unwrap();
        let (mut header, mut data) = (b"GGUF\x03\0\0\0".to_vec(), Vec::new());
        header.extend([tensors.len(), entries.len()].into_iter().flat_map(long));
        for (key, value) in entries {
            let (kind, bytes) = entry(value);
            header.extend([string(key), kind.to_le_bytes().into(), bytes].concat());
        }
        for (name, shape, (kind, bytes)) in tensors {
            header.extend(string(&format!("{name}.weight")));
            header.extend((shape.len() as u32).to_le_bytes());
            header.extend(shape.into_iter().rev().flat_map(long));
            header.extend(kind.to_le_bytes().into_iter().chain(long(data.len())));
            data.extend(bytes);
            data.resize(data.len().next_multiple_of(32), 0);
        }
        header.resize(header.len().next_multiple_of(32), 0);
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("tiny.gguf");
        fs::write(&path, [header, data].concat()).unwrap();
        Self { folder, path }
    }

    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces entries of a JSON file, which it makes if need be.
    pub fn set(&self, name: &str, changes: Value) {
        let mut whole =
            fs::read(self.file(name)).map_or(json!({}), |it| serde_json::from_slice(&it).unwrap());
        merge(&mut whole, changes);
        fs::write(self.file(name), whole.to_string()).unwrap();
    }
}

/// `null` removes an entry.
fn merge(whole: &mut Value, changes: Value) {
    let entries = whole.as_object_mut().unwrap();
    entries.extend(changes.as_object().unwrap().clone());
    entries.retain(|_, it| !it.is_null());
}

fn typed<T: tensor_core::Stored>(weight: &Weight, convert: fn(f32) -> T) -> DynTensor {
    let flat = Tensor::from_fn([weight.numbers.len()], |[at]| convert(weight.numbers[at]));
    DynTensor::from(flat.unwrap()).reshape(&weight.shape).unwrap()
}

fn tokenizer() -> Value {
    let added = SPECIAL.iter().enumerate().map(|(id, text)| {
        json!({
            "id": id, "content": text, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    let vocabulary: HashMap<_, _> = tokens().into_iter().zip(0..).collect();
    json!({
        "version": "1.0", "added_tokens": added.collect::<Vec<_>>(), "pre_tokenizer": bytes,
        "decoder": bytes, "model": { "type": "BPE", "vocab": vocabulary, "merges": MERGES },
    })
}

fn gguf_name(name: &str) -> String {
    let spellings = [
        ("model.embed_tokens", "token_embd"),
        ("model.norm", "output_norm"),
        ("lm_head", "output"),
        ("model.layers", "blk"),
        ("input_layernorm", "attn_norm"),
        ("post_attention_layernorm", "ffn_norm"),
        ("self_attn.o", "attn_output"),
        ("self_attn.", "attn_"),
        ("mlp.", "ffn_"),
        ("_proj", ""),
    ];
    spellings.iter().fold(name.into(), |name, (from, to)| name.replace(from, to))
}

/// The rows of each head, with its two halves shuffled together.
fn interleaved(numbers: &[f32]) -> Vec<f32> {
    let halves = numbers.chunks(DEPTH * WIDTH).map(|head| head.split_at(head.len() / 2));
    let pairs = halves.flat_map(|(first, second)| first.chunks(WIDTH).zip(second.chunks(WIDTH)));
    pairs.flat_map(|(a, b)| [a, b].concat()).collect()
}

/// The number of the format, and the bytes.
fn encoded(numbers: &[f32], format: &str) -> (u32, Vec<u8>) {
    let blocks = |pack: fn(Vec<i8>) -> Vec<u8>| {
        let block = |run: &[f32]| {
            let scale = run.iter().copied().fold(0.0, f32::min) / -8.0;
            let integers = run.iter().map(|it| (it / scale) as i8).collect();
            [f16::from_f32(scale).to_le_bytes().into(), pack(integers)].concat()
        };
        numbers.chunks(32).flat_map(block).collect()
    };
    match format {
        "F32" => (0, numbers.iter().flat_map(|it| it.to_le_bytes()).collect()),
        "F16" => (1, numbers.iter().flat_map(|it| f16::from_f32(*it).to_le_bytes()).collect()),
        "BF16" => (30, numbers.iter().flat_map(|it| bf16::from_f32(*it).to_le_bytes()).collect()),
        "Q8_0" => (8, blocks(|it| it.into_iter().map(i8::cast_unsigned).collect())),
        "Q4_0" => (
            2,
            blocks(|it| (0..16).map(|k| (it[k] + 8) as u8 + 16 * (it[k + 16] + 8) as u8).collect()),
        ),
        "Q5_0" => (6, blocks(|_| vec![0; 20])),
        _ => unreachable!(),
    }
}

/// The number of the type, and the bytes.
fn entry(value: &Value) -> (u32, Vec<u8>) {
    match value {
        Value::Bool(it) => (7, vec![u8::from(*it)]),
        Value::Number(it) if it.is_f64() => (6, (it.as_f64().unwrap() as f32).to_le_bytes().into()),
        Value::Number(it) => (5, (it.as_i64().unwrap() as i32).to_le_bytes().into()),
        Value::String(it) => (8, string(it)),
        Value::Array(items) => {
            let start = entry(&items[0]).0.to_le_bytes().into_iter().chain(long(items.len()));
            (9, start.chain(items.iter().flat_map(|it| entry(it).1)).collect())
        }
        _ => unreachable!(),
    }
}

fn string(text: &str) -> Vec<u8> {
    [&long(text.len()), text.as_bytes()].concat()
}

fn long(number: usize) -> [u8; 8] {
    (number as u64).to_le_bytes()
}
