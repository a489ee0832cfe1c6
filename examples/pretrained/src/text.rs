//! Reads tokenizers, and prints tokens as they come.

use std::io::Write;
use std::path::Path;

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;
use tokenizers::{
    DecoderWrapper, Model, ModelWrapper, NormalizerWrapper, PostProcessorWrapper,
    PreTokenizerWrapper, TokenizerImpl,
};

use crate::read_json;

pub type Tokenizer<M = ModelWrapper> =
    TokenizerImpl<M, NormalizerWrapper, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;

pub fn read_tokenizer<M: Model + DeserializeOwned>(path: &Path) -> Result<Tokenizer<M>> {
    let mut tokenizer: Tokenizer<M> = read_json(path)?;
    // A file that was saved after training may still ask for these.
    tokenizer.with_padding(None).with_truncation(None).map_err(Error::msg)?;
    Ok(tokenizer)
}

/// Writes the text of tokens, and holds back a character until its last byte has come.
pub struct TextStream<'a, M, W> {
    tokenizer: &'a Tokenizer<M>,
    out: W,
    /// The tokens of the last piece written, since a decoder may strip a first token's space.
    previous: Vec<u32>,
    pending: Vec<u32>,
    written: String,
}

impl<'a, M: Model, W: Write> TextStream<'a, M, W> {
    pub fn new(tokenizer: &'a Tokenizer<M>, out: W) -> Self {
        Self { tokenizer, out, previous: Vec::new(), pending: Vec::new(), written: String::new() }
    }

    pub fn push(&mut self, token: u32) -> Result<()> {
        self.pending.push(token);
        let text = self.pending_text()?;
        if !text.is_empty() && !text.ends_with(char::REPLACEMENT_CHARACTER) {
            write!(self.out, "{text}").and_then(|()| self.out.flush())?;
            self.written += &text;
            self.previous = std::mem::take(&mut self.pending);
        }
        Ok(())
    }

    /// Ends the line, and gives the whole text.
    pub fn finish(mut self) -> Result<String> {
        let rest = self.pending_text()?;
        writeln!(self.out, "{rest}")?;
        Ok(self.written + &rest)
    }

    fn pending_text(&self) -> Result<String> {
        let decode = |ids: &[u32]| self.tokenizer.decode(ids, false).map_err(Error::msg);
        let both = decode(&[&self.previous[..], &self.pending].concat())?;
        // One stray byte makes a decoder replace the bytes before it too.
        let added = both.strip_prefix(&decode(&self.previous)?);
        added.map_or_else(|| decode(&self.pending), |it| Ok(it.to_owned()))
    }
}
