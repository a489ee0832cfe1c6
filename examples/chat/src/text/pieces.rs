//! Byte-pair encoding, in the place of the `tokenizers` crate's own.
//!
//! That one keeps two hash maps of strings, which for a small quantised model are a tenth of the
//! weights. It also cannot merge by SentencePiece's scores.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokenizers::Token;
use tokenizers::models::bpe::BpeTrainer;

use super::Vocabulary;

pub struct Pieces {
    vocabulary: Vocabulary,
    rule: Rule,
    prefers_whole_words: bool,
    unknown: Unknown,
}

/// What stands for a character that is no token. If nothing does, it is dropped.
#[derive(Clone, Copy, Default)]
pub struct Unknown {
    pub is_spelt_in_bytes: bool,
    pub token: Option<u32>,
    /// Whether one such token stands for a whole run.
    pub is_fused: bool,
}

/// Which neighbours merge, and which first.
enum Rule {
    /// Sorted by their pairs.
    Merges(Vec<Merge>),
    /// For each token that two neighbours may make, its place in the order of scores.
    Ranks(Vec<Option<u32>>),
}

struct Merge {
    pair: [u32; 2],
    rank: u32,
    merged: u32,
}

/// A part of a word, in a linked list. One that has been merged into another is empty.
#[derive(Clone, Copy)]
struct Symbol {
    id: Option<u32>,
    start: usize,
    end: usize,
    previous: Option<usize>,
    next: usize,
}

impl Pieces {
    /// The earlier merges are made first.
    pub fn with_merges<'a>(
        vocabulary: Vocabulary,
        pairs: impl ExactSizeIterator<Item = [&'a str; 2]>,
    ) -> Result<Self> {
        let mut merges = Vec::with_capacity(pairs.len());
        for (rank, [left, right]) in (0..).zip(pairs) {
            let id = |text: &str| {
                vocabulary.id(text).with_context(|| {
                    format!("the merge of {left:?} and {right:?} needs a token {text:?}")
                })
            };
            merges.push(Merge {
                pair: [id(left)?, id(right)?],
                rank,
                merged: id(&[left, right].concat())?,
            });
        }
        merges.sort_unstable_by_key(|it| it.pair);
        Ok(Self {
            vocabulary,
            rule: Rule::Merges(merges),
            prefers_whole_words: false,
            unknown: Unknown::default(),
        })
    }

    /// Neighbours merge if they make a token that has a score, the highest first.
    pub fn with_scores(
        vocabulary: Vocabulary,
        scores: Vec<Option<f32>>,
        unknown: Option<u32>,
    ) -> Self {
        let mut sorted: Vec<_> = scores.iter().flatten().copied().collect();
        sorted.sort_unstable_by(|a, b| b.total_cmp(a));
        let rank = |score: f32| sorted.partition_point(|it| *it > score) as u32;
        let rule = Rule::Ranks(scores.into_iter().map(|it| it.map(rank)).collect());
        let unknown = Unknown { is_spelt_in_bytes: true, token: unknown, is_fused: true };
        Self { vocabulary, rule, prefers_whole_words: false, unknown }
    }

    /// Whether a word that is a token stays whole, even if no merges lead to it.
    pub fn preferring_whole_words(self, prefers_whole_words: bool) -> Self {
        Self { prefers_whole_words, ..self }
    }

    pub fn with_unknown(self, unknown: Unknown) -> Self {
        Self { unknown, ..self }
    }

    /// The two sides of a merge that is written with a space between them.
    pub fn halves(merge: &str) -> [&str; 2] {
        merge.split_once(' ').unwrap_or((merge, "")).into()
    }

    /// The rank and the result of merging two neighbours.
    fn merge_of(&self, word: &str, left: Symbol, right: Symbol) -> Option<(u32, u32)> {
        match &self.rule {
            Rule::Merges(merges) => {
                let found =
                    merges.binary_search_by_key(&[left.id?, right.id?], |it| it.pair).ok()?;
                Some((merges[found].rank, merges[found].merged))
            }
            Rule::Ranks(ranks) => {
                let merged = self.vocabulary.id(&word[left.start..right.end])?;
                Some((ranks[merged as usize]?, merged))
            }
        }
    }

    fn characters(&self, word: &str) -> Vec<Symbol> {
        let has_stand_in = self.unknown.is_spelt_in_bytes || self.unknown.token.is_some();
        let characters = word.char_indices().filter_map(|(start, it)| {
            let end = start + it.len_utf8();
            let id = self.vocabulary.id(&word[start..end]);
            (id.is_some() || has_stand_in).then_some((id, start, end))
        });
        let linked = |(place, (id, start, end)): (usize, _)| Symbol {
            id,
            start,
            end,
            previous: place.checked_sub(1),
            next: place + 1,
        };
        characters.enumerate().map(linked).collect()
    }

    fn merged(&self, word: &str) -> Vec<Symbol> {
        let mut symbols = self.characters(word);
        let candidate = |symbols: &[Symbol], place: usize| {
            let left = Some(symbols[place]).filter(|it| it.start < it.end)?;
            let (rank, merged) = self.merge_of(word, left, *symbols.get(left.next)?)?;
            Some(Reverse((rank, place, merged)))
        };
        let mut queue: BinaryHeap<_> =
            (0..symbols.len()).filter_map(|it| candidate(&symbols, it)).collect();
        while let Some(best @ Reverse((_, place, merged))) = queue.pop() {
            // An earlier merge may have taken either side.
            if candidate(&symbols, place) != Some(best) {
                continue;
            }
            let taken = symbols[place].next;
            let Symbol { start, end, next, .. } = symbols[taken];
            symbols[taken].end = start;
            symbols[place] = Symbol { id: Some(merged), end, next, ..symbols[place] };
            if let Some(after) = symbols.get_mut(next) {
                after.previous = Some(place);
            }
            let changed = symbols[place].previous.into_iter().chain([place]);
            queue.extend(changed.filter_map(|it| candidate(&symbols, it)));
        }
        symbols.retain(|it| it.start < it.end);
        symbols
    }

    fn in_bytes(&self, text: &str) -> Option<Vec<u32>> {
        let ids = text.bytes().map(|byte| self.vocabulary.id(&format!("<0x{byte:02X}>")));
        self.unknown.is_spelt_in_bytes.then(|| ids.collect()).flatten()
    }
}

impl tokenizers::Model for Pieces {
    type Trainer = BpeTrainer;

    fn tokenize(&self, word: &str) -> tokenizers::Result<Vec<Token>> {
        let token = |id, offsets| Token::new(id, self.id_to_token(id).unwrap_or_default(), offsets);
        if self.prefers_whole_words
            && let Some(id) = self.vocabulary.id(word)
        {
            return Ok(vec![token(id, (0, word.len()))]);
        }
        let mut tokens: Vec<Token> = Vec::new();
        for Symbol { id, start, end, .. } in self.merged(word) {
            let ids = id.map(|it| vec![it]).or_else(|| self.in_bytes(&word[start..end]));
            let is_in_a_run =
                self.unknown.is_fused && tokens.last().map(|it| it.id) == self.unknown.token;
            let ids =
                ids.unwrap_or_else(|| Vec::from_iter(self.unknown.token.filter(|_| !is_in_a_run)));
            tokens.extend(ids.into_iter().map(|id| token(id, (start, end))));
        }
        Ok(tokens)
    }

    fn token_to_id(&self, token: &str) -> Option<u32> {
        self.vocabulary.id(token)
    }

    fn id_to_token(&self, id: u32) -> Option<String> {
        self.vocabulary.text(id).map(String::from)
    }

    fn get_vocab(&self) -> HashMap<String, u32> {
        (0..).map_while(|id| Some((self.id_to_token(id)?, id))).collect()
    }

    fn get_vocab_size(&self) -> usize {
        self.vocabulary.len()
    }

    fn save(&self, _: &Path, _: Option<&str>) -> tokenizers::Result<Vec<PathBuf>> {
        Err("this tokenizer cannot be saved".into())
    }

    fn get_trainer(&self) -> BpeTrainer {
        BpeTrainer::default()
    }
}
