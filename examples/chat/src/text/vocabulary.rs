//! The text of each token, in one allocation.

use anyhow::{Context, Result};

pub struct Vocabulary {
    text: String,
    /// Where each token's text starts, and then where the last ends.
    bounds: Vec<u32>,
    /// The ids in the order of their texts.
    sorted: Vec<u32>,
}

impl Vocabulary {
    /// The tokens come in the order of their ids.
    pub fn new<'a>(tokens: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (mut text, mut bounds) = (String::new(), vec![0]);
        for token in tokens {
            text += token;
            bounds.push(u32::try_from(text.len()).context("the vocabulary is too large")?);
        }
        text.shrink_to_fit();
        bounds.shrink_to_fit();
        let vocabulary = Self { text, bounds, sorted: Vec::new() };
        let mut sorted: Vec<_> = (0..vocabulary.len() as u32).collect();
        sorted.sort_by_key(|id| vocabulary.text(*id));
        Ok(Self { sorted, ..vocabulary })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn text(&self, id: u32) -> Option<&str> {
        let bounds = self.bounds.get(id as usize..id as usize + 2)?;
        Some(&self.text[bounds[0] as usize..bounds[1] as usize])
    }

    /// The last id with this text.
    pub fn id(&self, text: &str) -> Option<u32> {
        let after = self.sorted.partition_point(|id| self.text(*id) <= Some(text));
        self.sorted[..after].last().copied().filter(|id| self.text(*id) == Some(text))
    }
}
