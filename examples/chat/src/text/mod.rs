//! Turns a conversation into tokens.

mod pieces;
mod saved;
mod template;
mod vocabulary;

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::{Error, Result, ensure};
use pretrained::{TextStream, Tokenizer};
use tokenizers::{Model, OffsetReferential, OffsetType, PreTokenizer};

pub use pieces::Pieces;
pub use template::Template;
pub use vocabulary::Vocabulary;

/// Unicode reserves these for a program's own use.
const DISGUISES: RangeInclusive<char> = '\u{fdd0}'..='\u{fdef}';

pub struct Message {
    /// `system`, `user` or `assistant`.
    pub role: &'static str,
    pub content: String,
}

pub struct Text {
    tokenizer: Tokenizer<Pieces>,
    template: Option<Template>,
    start: Option<u32>,
    ends: Vec<u32>,
    special: Vec<String>,
    /// Each character that starts a special token, and what stands for it in a message until the
    /// template's own special tokens have been found.
    disguises: Vec<(char, char)>,
}

impl Text {
    pub(crate) fn new(
        tokenizer: Tokenizer<Pieces>,
        template: Option<Template>,
        start: Option<u32>,
        ends: Vec<u32>,
    ) -> Result<Self> {
        let added = tokenizer.get_added_tokens_decoder().into_values();
        let special: Vec<_> = added.filter(|it| it.special).map(|it| it.content).collect();
        let firsts: BTreeSet<_> = special.iter().filter_map(|it| it.chars().next()).collect();
        ensure!(firsts.len() <= DISGUISES.count(), "the special tokens start in too many ways");
        let disguises = firsts.into_iter().zip(DISGUISES).collect();
        Ok(Self { tokenizer, template, start, ends, special, disguises })
    }

    pub fn has_template(&self) -> bool {
        self.template.is_some()
    }

    /// The token that comes before a plain text, if the model has one.
    pub fn start(&self) -> Option<u32> {
        self.start
    }

    pub fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    pub fn is_special(&self, token: u32) -> bool {
        self.tokenizer
            .get_added_vocabulary()
            .get_added_tokens_decoder()
            .get(&token)
            .is_some_and(|it| it.special)
    }

    /// The tokens of a text, of which none but the start is special.
    pub fn plain(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.start.into_iter().chain(self.encode(&self.disguised(text))?).collect())
    }

    /// The tokens that the next answer follows. With no template, the messages make one plain text.
    pub fn prompt(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let Some(template) = &self.template else {
            return self.plain(&messages.iter().map(|it| it.content.as_str()).collect::<String>());
        };
        let disguised =
            |it: &Message| Message { role: it.role, content: self.disguised(&it.content) };
        self.encode(&template.render(&messages.iter().map(disguised).collect::<Vec<_>>())?)
    }

    pub fn stream<W: Write>(&self, out: W) -> TextStream<'_, impl Model, W> {
        TextStream::new(&self.tokenizer, out)
    }

    fn disguised(&self, text: &str) -> String {
        let starts_special = |at: usize| self.special.iter().any(|it| text[at..].starts_with(it));
        let characters = text.char_indices().map(|(at, character)| {
            match self.disguises.iter().find(|(first, _)| *first == character) {
                Some((_, disguise)) if starts_special(at) => *disguise,
                _ if DISGUISES.contains(&character) => char::REPLACEMENT_CHARACTER,
                _ => character,
            }
        });
        characters.collect()
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let tokenizer = &self.tokenizer;
        let revealed = |character| {
            self.disguises.iter().find(|(_, it)| *it == character).map_or(character, |it| it.0)
        };
        let mut parts = tokenizer
            .get_added_vocabulary()
            .extract_and_normalize(tokenizer.get_normalizer(), text);
        let reveal = |part: &mut tokenizers::NormalizedString| {
            part.map(revealed);
            Ok(())
        };
        parts.normalize(reveal).map_err(Error::msg)?;
        if let Some(splitter) = tokenizer.get_pre_tokenizer() {
            splitter.pre_tokenize(&mut parts).map_err(Error::msg)?;
        }
        parts.tokenize(|word| tokenizer.get_model().tokenize(word.get())).map_err(Error::msg)?;
        let words = parts.get_splits(OffsetReferential::Original, OffsetType::None);
        Ok(words
            .into_iter()
            .flat_map(|(_, _, tokens)| tokens.iter().flatten())
            .map(|it| it.id)
            .collect())
    }
}
