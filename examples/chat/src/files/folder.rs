//! Reads the files that Hugging Face transformers saves. Each default is that of its `LlamaConfig`.

use std::collections::{BTreeMap, BTreeSet};
use std::f32::consts::TAU;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pretrained::{Files, Tokenizer, read_json, read_tokenizer};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tensor_core::SafeTensors;
use tokenizers::NormalizerWrapper;
use tokenizers::pre_tokenizers::metaspace::{Metaspace, PrependScheme};

use super::{Opened, Tensors};
use crate::config::frequencies;
use crate::text::{Pieces, Template};
use crate::{Config, Sampling, Text};

const WEIGHTS: &str = "model.safetensors";

/// # Safety
/// Nothing may change the files while the result is alive.
pub unsafe fn open(files: &Files) -> Result<Opened> {
    let settings = Settings::read(files.get("config.json")?)?;
    let config = config(&settings).with_context(|| settings.place())?;
    let is_tied = settings.get("tie_word_embeddings").with_context(|| settings.place())?;
    let generation = files.find("generation_config.json")?.map(Settings::read).transpose()?;
    let generation = generation.as_ref().unwrap_or(&settings);
    let sampling = sampling(generation).with_context(|| generation.place())?;
    let mut ends = end_tokens(generation).with_context(|| generation.place())?;
    if ends.is_empty() {
        ends = end_tokens(&settings).with_context(|| settings.place())?;
    }
    let text = text(files, ends)?;
    // SAFETY: the caller's promise.
    let file = unsafe { SafeTensors::map(weights(files)?)? };
    Ok(Opened {
        config,
        tensors: Tensors::of_safetensors(file, is_tied == Some(true)),
        text,
        sampling,
    })
}

#[derive(Default)]
struct Settings {
    path: PathBuf,
    entries: Map<String, Value>,
}

impl Settings {
    fn read(path: PathBuf) -> Result<Self> {
        Ok(Self { entries: read_json(&path)?, path })
    }

    fn place(&self) -> String {
        self.path.display().to_string()
    }

    /// `null` counts as absent.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.entries.get(key).unwrap_or(&Value::Null);
        serde::Deserialize::deserialize(value).with_context(|| format!("`{key}`"))
    }

    fn need<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.with_context(|| format!("`{key}` is missing"))
    }

    /// Refuses each key that is set to anything but the value beside it.
    fn allow_only(&self, neutral: &[(&str, Value)]) -> Result<()> {
        for (key, neutral) in neutral {
            let Some(value) = self.get::<Value>(key)? else { continue };
            let is_same_number = value.is_number() && value.as_f64() == neutral.as_f64();
            ensure!(
                value == *neutral || is_same_number,
                "`{key}` is {value}, which is not supported"
            );
        }
        Ok(())
    }
}

fn config(settings: &Settings) -> Result<Config> {
    let architecture: String = settings.need("model_type")?;
    let classes: Vec<String> = settings.get("architectures")?.unwrap_or_default();
    if architecture != "llama"
        || classes.iter().any(|it| !it.eq_ignore_ascii_case("LlamaForCausalLM"))
    {
        let classes: String = classes.iter().map(|it| format!(" ({it})")).collect();
        bail!(
            "the architecture `{architecture}`{classes} is not supported; only `llama` (LlamaForCausalLM) is"
        );
    }
    settings.allow_only(&[
        ("hidden_act", json!("silu")),
        ("attention_bias", json!(false)),
        ("mlp_bias", json!(false)),
        ("partial_rotary_factor", json!(1)),
        ("rope_interleaved", json!(false)),
        ("is_causal", json!(true)),
        ("sliding_window", Value::Null),
        ("attention_chunk_size", Value::Null),
        ("quantization_config", Value::Null),
    ])?;
    let (width, heads): (usize, usize) =
        (settings.need("hidden_size")?, settings.need("num_attention_heads")?);
    let depth = settings.get("head_dim")?.unwrap_or(width / heads.max(1));
    let context = settings.get("max_position_embeddings")?.unwrap_or(2048);
    Config {
        layers: settings.need("num_hidden_layers")?,
        width,
        hidden: settings.need("intermediate_size")?,
        heads,
        shared_heads: settings.get("num_key_value_heads")?.unwrap_or(heads),
        depth,
        context,
        vocabulary: settings.need("vocab_size")?,
        epsilon: settings.get("rms_norm_eps")?.unwrap_or(1e-6),
        frequencies: scaled_frequencies(settings, depth, context)?,
    }
    .checked()
}

fn scaled_frequencies(settings: &Settings, depth: usize, context: usize) -> Result<Vec<f32>> {
    let older = settings.get::<Map<_, _>>("rope_scaling")?.filter(|it| !it.is_empty());
    let entries = older.or(settings.get("rope_parameters")?).unwrap_or_default();
    if let Some((key, _)) = entries.iter().find(|(_, it)| it.is_object()) {
        bail!("a rope for each kind of layer, such as `{key}`, is not supported");
    }
    let rope = Settings { entries, ..Settings::default() };
    rope.allow_only(&[("partial_rotary_factor", json!(1))])?;
    let base = rope.get("rope_theta")?.or(settings.get("rope_theta")?).unwrap_or(10_000.0);
    let plain = frequencies(base, depth)?.into_iter();
    match rope.get::<String>("rope_type")?.or(rope.get("type")?).as_deref() {
        None | Some("default") => Ok(plain.collect()),
        Some("linear") => {
            let factor: f32 = rope.need("factor")?;
            Ok(plain.map(|it| it / factor).collect())
        }
        Some("llama3") => {
            let factor: f32 = rope.need("factor")?;
            let (low, high): (f32, f32) =
                (rope.need("low_freq_factor")?, rope.need("high_freq_factor")?);
            let key = "original_max_position_embeddings";
            let trained = settings.get(key)?.or(rope.get(key)?).unwrap_or(context as f32);
            // A pair that turned often within the first context is kept, and a slow one is slowed.
            let kept =
                |frequency: f32| ((trained * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
            Ok(plain.map(|it| it * kept(it) + it * (1.0 - kept(it)) / factor).collect())
        }
        Some(other) => {
            bail!("the rope scaling `{other}` is not supported; only `linear` and `llama3` are")
        }
    }
}

fn sampling(generation: &Settings) -> Result<Sampling> {
    generation.allow_only(&[
        ("repetition_penalty", json!(1)),
        ("no_repeat_ngram_size", json!(0)),
        ("num_beams", json!(1)),
        ("min_length", json!(0)),
        ("min_new_tokens", json!(0)),
        ("min_p", json!(0)),
        ("typical_p", json!(1)),
        ("epsilon_cutoff", json!(0)),
        ("eta_cutoff", json!(0)),
        ("guidance_scale", json!(1)),
        ("bad_words_ids", json!([])),
        ("suppress_tokens", json!([])),
        ("begin_suppress_tokens", json!([])),
        ("sequence_bias", json!([])),
        ("stop_strings", json!([])),
        ("forced_bos_token_id", Value::Null),
        ("forced_eos_token_id", Value::Null),
        ("exponential_decay_length_penalty", Value::Null),
    ])?;
    let samples = generation.get("do_sample")? == Some(true);
    let temperature = if samples { generation.get("temperature")?.unwrap_or(1.0) } else { 0.0 };
    Sampling::new(temperature, generation.get("top_k")?, generation.get("top_p")?)
}

fn end_tokens(settings: &Settings) -> Result<Vec<u32>> {
    let key = "eos_token_id";
    settings.need(key).or_else(|_| Ok(Vec::from_iter(settings.get::<u32>(key)?)))
}

fn text(files: &Files, mut ends: Vec<u32>) -> Result<Text> {
    let mut tokenizer = read_tokenizer::<Pieces>(&files.get("tokenizer.json")?)?;
    let settings = files.find("tokenizer_config.json")?.map(Settings::read).transpose()?;
    let settings = settings.unwrap_or_default();
    place_spaces(&mut tokenizer, &settings).with_context(|| settings.place())?;
    let named = settings.entries.iter().filter(|(key, _)| key.ends_with("_token"));
    let named: BTreeMap<_, _> = named
        .filter_map(|(key, it)| {
            Some((key.clone(), it.get("content").unwrap_or(it).as_str()?.to_owned()))
        })
        .collect();
    // Some instruction-tuned models name the end of a turn only here.
    ends.extend(named.get("eos_token").and_then(|it| tokenizer.token_to_id(it)));

    let template = match files.find("chat_template.jinja")? {
        Some(path) => {
            let read = || Template::new(&fs::read_to_string(&path)?, named);
            Some(read().with_context(|| path.display().to_string())?)
        }
        None => {
            let read =
                || template_source(&settings)?.map(|it| Template::new(&it, named)).transpose();
            read().with_context(|| settings.place())?
        }
    };
    let start = start_token(&json!(tokenizer.get_post_processor()))
        .and_then(|it| tokenizer.token_to_id(&it));
    Text::new(tokenizer, template, start, ends)
}

/// For SentencePiece, these settings overrule `tokenizer.json` on where a space is put before text.
fn place_spaces(tokenizer: &mut Tokenizer<Pieces>, settings: &Settings) -> Result<()> {
    let class: String = settings.get("tokenizer_class")?.unwrap_or_default();
    if !class.starts_with("LlamaTokenizer") || tokenizer.token_to_id("▁").is_none() {
        return Ok(());
    }
    let scheme = match (settings.get("add_prefix_space")?, settings.get("legacy")?) {
        (Some(false), _) => PrependScheme::Never,
        (_, Some(true)) => PrependScheme::Always,
        _ => PrependScheme::First,
    };
    tokenizer.with_normalizer(None::<NormalizerWrapper>).map_err(anyhow::Error::msg)?;
    tokenizer.with_pre_tokenizer(Some(Metaspace::new('▁', scheme, false)));
    Ok(())
}

/// The token that a tokenizer's post-processor puts before a text.
fn start_token(processor: &Value) -> Option<String> {
    match processor["processors"].as_array() {
        Some(steps) => steps.iter().find_map(start_token),
        None => processor["single"][0]["SpecialToken"]["id"].as_str().map(String::from),
    }
}

fn template_source(settings: &Settings) -> Result<Option<String>> {
    let key = "chat_template";
    let Ok(choices) = settings.need::<Vec<Value>>(key) else { return settings.get(key) };
    let source =
        choices.iter().find(|it| it["name"] == "default").and_then(|it| it["template"].as_str());
    Ok(Some(source.context("none of its chat templates is named `default`")?.into()))
}

/// The one file, or the index of several, which are then all present.
fn weights(files: &Files) -> Result<PathBuf> {
    if let Some(path) = files.find(WEIGHTS)? {
        return Ok(path);
    }
    let Some(path) = files.find("model.safetensors.index.json")? else { return files.get(WEIGHTS) };
    let index = Settings::read(path)?;
    let places: BTreeMap<String, String> =
        index.need("weight_map").with_context(|| index.place())?;
    for shard in places.values().collect::<BTreeSet<_>>() {
        let is_beside = Path::new(shard).file_name().is_some_and(|it| it == shard.as_str());
        ensure!(is_beside, "{}: `{shard}` is no file in its own folder", index.place());
        files.get(shard)?;
    }
    Ok(index.path)
}
