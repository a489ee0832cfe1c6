//! The library and the command, on a model that needs no download.

mod command;
mod files;
mod logits;
mod model;
mod refusals;
#[allow(unused, reason = "the workspace's other tests use the rest")]
#[path = "../../../../tests/behaviour/support.rs"]
mod support;
mod text;

use chat::{BlockFormat, Model, Opened};
use tensor_core::Device;

fn load(
    saved: &files::Saved,
    quantise: Option<BlockFormat>,
    device: &Device,
) -> anyhow::Result<Model> {
    // SAFETY: only the test that made the files knows of them.
    unsafe { Opened::at(&saved.path) }?.load(quantise, device)
}
