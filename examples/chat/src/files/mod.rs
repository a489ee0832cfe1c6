//! Loads a model from the files of transformers or from a GGUF file.

mod folder;
mod gguf;
mod gguf_text;
mod tensors;

use std::path::Path;

use anyhow::{Result, ensure};
use pretrained::Files;
use tensor_core::Device;

use crate::{BlockFormat, Config, Sampling, Text, Weights};
pub use tensors::{Format, Name, Stored, Tensors};

pub struct Model {
    pub weights: Weights,
    pub text: Text,
    /// What the model's makers recommend.
    pub sampling: Sampling,
}

/// A model whose files have been found, and whose weights have not been read.
pub struct Opened {
    config: Config,
    tensors: Tensors,
    text: Text,
    sampling: Sampling,
}

impl Opened {
    /// `place` is a folder, a GGUF file, or else a name on the hub.
    ///
    /// # Safety
    /// Nothing may change the model's files while the result is alive.
    pub unsafe fn at(place: &Path) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { if place.is_file() { gguf::open(place) } else { folder::open(&files_at(place)?) } }
    }

    /// The model keeps no view of a file.
    pub fn load(self, quantise: Option<BlockFormat>, device: &Device) -> Result<Model> {
        let Self { config, tensors, text, sampling } = self;
        Ok(Model { weights: Weights::load(config, &tensors, quantise, device)?, text, sampling })
    }
}

fn files_at(place: &Path) -> Result<Files> {
    if place.is_dir() {
        return Ok(Files::Folder(place.into()));
    }
    let is_word = |it: &str| {
        it.starts_with(|c: char| c.is_ascii_alphanumeric())
            && it.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let name = place.to_string_lossy();
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model))
            && !name.ends_with(".gguf"),
        "`{name}` is no file or folder, and no name on the hub, which is written owner/model"
    );
    Ok(Files::Hub(name.into()))
}
