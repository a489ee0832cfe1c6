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

struct Opened {
    config: Config,
    tensors: Tensors,
    text: Text,
    sampling: Sampling,
}

impl Model {
    /// `place` is a folder, a GGUF file, or else a name on the hub.
    ///
    /// # Safety
    /// Nothing may change the model's files during the call.
    pub unsafe fn load(
        place: &Path,
        quantise: Option<BlockFormat>,
        device: &Device,
    ) -> Result<Self> {
        let Opened { config, tensors, text, sampling } = if place.is_file() {
            // SAFETY: the caller's promise, since the weights keep no view of a file.
            unsafe { gguf::open(place)? }
        } else {
            // SAFETY: as above.
            unsafe { folder::open(&files_at(place)?)? }
        };
        Ok(Self { weights: Weights::load(config, &tensors, quantise, device)?, text, sampling })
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
