//! The `model` of a `tokenizer.json`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::pieces::Unknown;
use super::{Pieces, Vocabulary};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Saved {
    #[serde(rename = "type")]
    kind: Option<String>,
    vocab: Option<Ids>,
    merges: Vec<Merge>,
    unk_token: Option<String>,
    fuse_unk: Option<bool>,
    byte_fallback: Option<bool>,
    ignore_merges: Option<bool>,
    dropout: Option<f64>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Ids {
    ByText(HashMap<String, u32>),
    /// Another kind of model's, which is then refused by its name.
    Other(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(Box<str>),
    Pair([Box<str>; 2]),
}

impl<'de> Deserialize<'de> for Pieces {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Saved::deserialize(deserializer)?.into_pieces().map_err(D::Error::custom)
    }
}

impl Saved {
    fn into_pieces(self) -> Result<Pieces> {
        let kind = self.kind.as_deref().unwrap_or("BPE");
        ensure!(kind == "BPE", "the tokenizer `{kind}` is not supported; only `BPE` is");
        for (key, is_set) in [
            ("dropout", self.dropout.is_some_and(|it| it != 0.0)),
            (
                "continuing_subword_prefix",
                self.continuing_subword_prefix.is_some_and(|it| !it.is_empty()),
            ),
            ("end_of_word_suffix", self.end_of_word_suffix.is_some_and(|it| !it.is_empty())),
        ] {
            ensure!(!is_set, "`{key}` is not supported");
        }
        let Some(Ids::ByText(ids)) = self.vocab else { bail!("`vocab` must give each token's id") };
        let mut tokens: Vec<_> = ids.iter().map(|(text, id)| (*id, text.as_str())).collect();
        tokens.sort_unstable();
        ensure!(
            tokens.iter().map(|(id, _)| *id as usize).eq(0..tokens.len()),
            "the ids in `vocab` must count up from zero"
        );
        let vocabulary = Vocabulary::new(tokens.into_iter().map(|(_, text)| text))?;
        let id = |text: String| {
            vocabulary
                .id(&text)
                .with_context(|| format!("`unk_token` is {text:?}, which is no token"))
        };
        let unknown = Unknown {
            is_spelt_in_bytes: self.byte_fallback == Some(true),
            token: self.unk_token.map(id).transpose()?,
            is_fused: self.fuse_unk == Some(true),
        };
        let pairs = self.merges.iter().map(|it| match it {
            Merge::Joined(text) => Pieces::halves(text),
            Merge::Pair([left, right]) => [&**left, &**right],
        });
        let pieces = Pieces::with_merges(vocabulary, pairs)?.with_unknown(unknown);
        Ok(pieces.preferring_whole_words(self.ignore_merges == Some(true)))
    }
}
