//! Fetches a model's files into the cache that all Hugging Face clients share.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError};
use indicatif::{ProgressBar, ProgressStyle};

struct Bar(ProgressBar);

impl Bar {
    fn new(name: &str) -> Self {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")
                .expect("the template is valid");
        Self(ProgressBar::no_length().with_style(style).with_message(name.to_owned()))
    }
}

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|it| self.0.set_position(it.bytes_completed))
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                self.0.set_position(*bytes_completed)
            }
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}

pub fn fetch(repository: &str, name: &str) -> Result<PathBuf> {
    download(repository, name).map_err(|error| failure(repository, name, &error))
}

pub fn fetch_if_present(repository: &str, name: &str) -> Result<Option<PathBuf>> {
    match download(repository, name) {
        Ok(path) => Ok(Some(path)),
        // With no connection, a model is what the cache has of it.
        Err(HFError::EntryNotFound { .. } | HFError::Request { .. }) => Ok(None),
        Err(error) => Err(failure(repository, name, &error)),
    }
}

fn failure(repository: &str, name: &str, error: &HFError) -> anyhow::Error {
    anyhow!("cannot fetch {name} of {repository}: {error}")
}

fn download(repository: &str, name: &str) -> Result<PathBuf, HFError> {
    let (owner, model) = hf_hub::split_id(repository);
    let client = HFClientSync::new()?;
    let model = client.model(owner, model);
    let file = || model.download_file().filename(name);
    match file().local_files_only(true).send() {
        // The cache also records which files a model lacks.
        known @ (Ok(_) | Err(HFError::EntryNotFound { .. })) => known,
        Err(_) => file().progress(Bar::new(name)).send(),
    }
}
