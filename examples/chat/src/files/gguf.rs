//! Reads a GGUF file's settings, with llama.cpp's defaults.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tensor_core::{Gguf, GgufValue};

use super::{Name, Opened, Tensors, gguf_text};
use crate::config::frequencies;
use crate::{Config, Sampling};

/// # Safety
/// Nothing may change the file while the result is alive.
pub unsafe fn open(path: &Path) -> Result<Opened> {
    // SAFETY: the caller's promise.
    let file = unsafe { Gguf::map(path)? };
    let read = || {
        let mut metadata = Metadata(file);
        let (mut config, sampling) = (config(&mut metadata)?, sampling(&mut metadata)?);
        let text = gguf_text::read(&mut metadata)?;
        let (tensors, name) = (Tensors::of_gguf(metadata.0), Name("", "rope_freqs"));
        if tensors.has(name) {
            let divisors = tensors.get(None, name, &[config.depth / 2])?.to_vec()?;
            config.frequencies.iter_mut().zip(divisors).for_each(|(it, divisor)| *it /= divisor);
        }
        anyhow::Ok(Opened { config: config.checked()?, tensors, text, sampling })
    };
    read().with_context(|| path.display().to_string())
}

/// Each entry is removed as it is read, so what is left is what nothing has understood.
pub struct Metadata(Gguf);

impl Metadata {
    pub fn take<T: Entry>(&mut self, key: &str) -> Result<Option<T>> {
        let typed = |it| T::of(it).with_context(|| format!("`{key}` has the wrong type or range"));
        self.0.take_metadata(key).map(typed).transpose()
    }

    pub fn need<T: Entry>(&mut self, key: &str) -> Result<T> {
        self.take(key)?.with_context(|| format!("`{key}` is missing"))
    }

    /// Refuses the key if it is set to any other number.
    fn allow_only(&mut self, key: &str, neutral: f64) -> Result<()> {
        let value = self.take(key)?.unwrap_or(neutral);
        ensure!(value == neutral, "`{key}` is {value}, which is not supported");
        Ok(())
    }
}

pub trait Entry: Sized {
    fn of(value: GgufValue) -> Option<Self>;
}

impl Entry for usize {
    fn of(value: GgufValue) -> Option<Self> {
        if let GgufValue::Integer(it) = value { it.try_into().ok() } else { None }
    }
}

impl Entry for f64 {
    fn of(value: GgufValue) -> Option<Self> {
        match value {
            GgufValue::Float(it) => Some(it),
            GgufValue::Integer(it) => Some(it as f64),
            _ => None,
        }
    }
}

impl Entry for bool {
    fn of(value: GgufValue) -> Option<Self> {
        if let GgufValue::Bool(it) = value { Some(it) } else { None }
    }
}

impl Entry for String {
    fn of(value: GgufValue) -> Option<Self> {
        if let GgufValue::Text(it) = value { Some(it) } else { None }
    }
}

impl<T: Entry> Entry for Vec<T> {
    fn of(value: GgufValue) -> Option<Self> {
        if let GgufValue::List(it) = value { it.into_iter().map(T::of).collect() } else { None }
    }
}

fn config(metadata: &mut Metadata) -> Result<Config> {
    let architecture: String = metadata.need("general.architecture")?;
    ensure!(
        architecture == "llama",
        "the architecture `{architecture}` is not supported; only `llama` is"
    );
    let parts: usize = metadata.take("split.count")?.unwrap_or(1);
    ensure!(parts <= 1, "it is one of {parts} parts; join them with `llama-gguf-split --merge`");

    let width: usize = metadata.need("llama.embedding_length")?;
    let heads: usize = metadata.need("llama.attention.head_count")?;
    let depth = metadata.take("llama.attention.key_length")?.unwrap_or(width / heads.max(1));
    metadata.allow_only("llama.attention.value_length", depth as f64)?;
    metadata.allow_only("llama.rope.dimension_count", depth as f64)?;
    let config = Config {
        layers: metadata.need("llama.block_count")?,
        width,
        hidden: metadata.need("llama.feed_forward_length")?,
        heads,
        shared_heads: metadata.take("llama.attention.head_count_kv")?.unwrap_or(heads),
        depth,
        context: metadata.need("llama.context_length")?,
        vocabulary: metadata.0.blocks("token_embd.weight")?.shape.first().copied().unwrap_or(0),
        epsilon: metadata.need("llama.attention.layer_norm_rms_epsilon")?,
        frequencies: scaled_frequencies(metadata, depth)?,
    };

    let harmless = ["vocab_size", "rope.scaling.original_context_length", "rope.scaling.finetuned"];
    for key in metadata.0.keys() {
        let is_off = metadata.0.metadata(key) == Some(&GgufValue::Integer(0));
        let is_unknown = key.strip_prefix("llama.").is_some_and(|it| !harmless.contains(&it));
        ensure!(is_off || !is_unknown, "the setting `{key}` is not supported");
    }
    Ok(config)
}

fn scaled_frequencies(metadata: &mut Metadata, depth: usize) -> Result<Vec<f32>> {
    let base: f64 = metadata.take("llama.rope.freq_base")?.unwrap_or(10_000.0);
    let factor =
        metadata.take("llama.rope.scaling.factor")?.or(metadata.take("llama.rope.scale_linear")?);
    let factor: f64 = match metadata.take::<String>("llama.rope.scaling.type")?.as_deref() {
        None | Some("linear") => factor.filter(|it| *it != 0.0).unwrap_or(1.0),
        Some("none") => 1.0,
        Some(other) => bail!("the rope scaling `{other}` is not supported; only `linear` is"),
    };
    Ok(frequencies(base as f32, depth)?.into_iter().map(|it| it / factor as f32).collect())
}

fn sampling(metadata: &mut Metadata) -> Result<Sampling> {
    for (key, neutral) in
        [("penalty_repeat", 1.0), ("min_p", 0.0), ("xtc_probability", 0.0), ("mirostat", 0.0)]
    {
        metadata.allow_only(&format!("general.sampling.{key}"), neutral)?;
    }
    Sampling::new(
        metadata.take("general.sampling.temp")?.unwrap_or(0.0),
        metadata.take("general.sampling.top_k")?,
        metadata.take("general.sampling.top_p")?,
    )
}
