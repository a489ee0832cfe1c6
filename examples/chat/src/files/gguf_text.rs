//! Builds a tokenizer and a chat template from a GGUF file's metadata.

use std::collections::BTreeMap;

use anyhow::{Context, Error, Result, bail, ensure};
use pretrained::Tokenizer;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokenizers::{AddedToken, DecoderWrapper, NormalizerWrapper, PreTokenizerWrapper};

use super::gguf::{Entry, Metadata};
use crate::Text;
use crate::text::{Pieces, Template, Vocabulary};

// The entries of `tokenizer.ggml.token_type`.
const NORMAL: usize = 1;
const UNKNOWN: usize = 2;
const CONTROL: usize = 3;
const USER_DEFINED: usize = 4;

/// A file has no list of end tokens, so llama.cpp knows these by their text.
const ENDS: [&str; 6] =
    ["<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>"];

const LLAMA_3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

pub fn read(metadata: &mut Metadata) -> Result<Text> {
    let tokens: Vec<String> = metadata.need("tokenizer.ggml.tokens")?;
    let kinds: Vec<usize> = per_token(metadata, "tokenizer.ggml.token_type", tokens.len(), NORMAL)?;
    let added: Vec<_> = (tokens.iter().zip(&kinds))
        .filter(|(_, kind)| [UNKNOWN, CONTROL, USER_DEFINED].contains(kind))
        .map(|(text, kind)| {
            AddedToken::from(text.as_str(), *kind != USER_DEFINED).normalized(false)
        })
        .collect();
    let vocabulary = Vocabulary::new(tokens.iter().map(String::as_str))?;
    drop(tokens);

    let Kind { mut tokenizer, adds_start, usual_ids } =
        match metadata.need::<String>("tokenizer.ggml.model")?.as_str() {
            "gpt2" => byte_level(metadata, vocabulary)?,
            "llama" => sentence_piece(metadata, vocabulary, &kinds)?,
            other => bail!("the tokenizer `{other}` is not supported; only `gpt2` and `llama` are"),
        };
    tokenizer.add_tokens(added).map_err(Error::msg)?;

    let mut named = BTreeMap::new();
    let mut special = |key: &str, name: &str, usual: Option<usize>| -> Result<Option<u32>> {
        let key = format!("tokenizer.ggml.{key}_token_id");
        let Some(id) = metadata.take(&key)?.or(usual) else { return Ok(None) };
        let text = u32::try_from(id).ok().and_then(|it| tokenizer.id_to_token(it));
        named.insert(
            format!("{name}_token"),
            text.with_context(|| format!("`{key}` is {id}, which is no token"))?,
        );
        Ok(Some(id as u32))
    };
    let start = special("bos", "bos", usual_ids.map(|[start, _]| start))?;
    let end = special("eos", "eos", usual_ids.map(|[_, end]| end))?;
    let ends = [end, special("eot", "eot", None)?, special("eom", "eom", None)?];
    let ends = ends.into_iter().chain(ENDS.map(|it| tokenizer.token_to_id(it))).flatten().collect();

    let adds_start = metadata.take("tokenizer.ggml.add_bos_token")?.unwrap_or(adds_start);
    let template =
        metadata.take("tokenizer.chat_template")?.map(|it: String| Template::new(&it, named));
    Text::new(tokenizer, template.transpose()?, start.filter(|_| adds_start), ends)
}

/// A tokenizer, and what holds for its kind where the file does not say.
struct Kind {
    tokenizer: Tokenizer<Pieces>,
    adds_start: bool,
    /// Of the start and the end.
    usual_ids: Option<[usize; 2]>,
}

fn byte_level(metadata: &mut Metadata, vocabulary: Vocabulary) -> Result<Kind> {
    let bytes = |splits: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits});
    let name: String = metadata.need("tokenizer.ggml.pre")?;
    let is_llama_3 = ["llama3", "llama-v3", "llama-bpe"].contains(&name.as_str());
    let steps = match name.as_str() {
        "gpt-2" => json!([bytes(true)]),
        "smollm" => json!([{"type": "Digits", "individual_digits": true}, bytes(true)]),
        _ if is_llama_3 => json!([
            {"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated", "invert": false},
            bytes(false),
        ]),
        other => bail!(
            "the pre-tokenizer `{other}` is not supported; only `gpt-2`, `smollm` and `llama-bpe` are"
        ),
    };
    let merges: Vec<String> = metadata.need("tokenizer.ggml.merges")?;
    let pieces = Pieces::with_merges(vocabulary, merges.iter().map(|it| Pieces::halves(it)))?;
    let mut tokenizer = Tokenizer::new(pieces.preferring_whole_words(is_llama_3));
    tokenizer.with_pre_tokenizer(Some(step::<PreTokenizerWrapper>(
        json!({"type": "Sequence", "pretokenizers": steps}),
    )?));
    tokenizer.with_decoder(Some(step::<DecoderWrapper>(bytes(true))?));
    Ok(Kind { tokenizer, adds_start: is_llama_3, usual_ids: None })
}

fn sentence_piece(
    metadata: &mut Metadata,
    vocabulary: Vocabulary,
    kinds: &[usize],
) -> Result<Kind> {
    let scores = per_token(metadata, "tokenizer.ggml.scores", kinds.len(), 0.0)?;
    // Text must not merge into a control token.
    let scores =
        scores.iter().zip(kinds).map(|(score, kind)| (*kind == NORMAL).then_some(*score as f32));
    let unknown = kinds.iter().position(|it| *it == UNKNOWN).map(|it| it as u32);
    let mut tokenizer = Tokenizer::new(Pieces::with_scores(vocabulary, scores.collect(), unknown));

    let replace = |from, to| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    let mut normalizers = vec![replace(" ", "▁")];
    let mut decoders =
        vec![replace("▁", " "), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})];
    if metadata.take("tokenizer.ggml.add_space_prefix")?.unwrap_or(true) {
        normalizers.push(json!({"type": "Prepend", "prepend": "▁"}));
        decoders.push(json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
    }
    let normalizer: NormalizerWrapper =
        step(json!({"type": "Sequence", "normalizers": normalizers}))?;
    tokenizer.with_normalizer(Some(normalizer)).map_err(Error::msg)?;
    tokenizer.with_decoder(Some(step::<DecoderWrapper>(
        json!({"type": "Sequence", "decoders": decoders}),
    )?));
    Ok(Kind { tokenizer, adds_start: true, usual_ids: Some([1, 2]) })
}

/// One step of a tokenizer, as `tokenizer.json` would have it.
fn step<T: DeserializeOwned>(description: Value) -> Result<T> {
    Ok(serde_json::from_str(&description.to_string())?)
}

fn per_token<T: Entry + Clone>(
    metadata: &mut Metadata,
    key: &str,
    tokens: usize,
    usual: T,
) -> Result<Vec<T>> {
    let entries = metadata.take(key)?.unwrap_or_else(|| vec![usual; tokens]);
    ensure!(entries.len() == tokens, "`{key}` has {} entries for {tokens} tokens", entries.len());
    Ok(entries)
}
