//! Fetches the model's files into the cache that all Hugging Face clients share.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use hf_hub::HFClientSync;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};

const OWNER: &str = "openai-community";
const MODEL: &str = "gpt2";

struct Bar(ProgressBar);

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

pub fn fetch(name: &str) -> Result<PathBuf> {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_message(name.to_owned());
    let fetched = HFClientSync::new().and_then(|client| {
        let model = client.model(OWNER, MODEL);
        let file = || model.download_file().filename(name);
        file().local_files_only(true).send().or_else(|_| file().progress(Bar(bar)).send())
    });
    fetched.map_err(|error| anyhow!("cannot fetch {name} of {OWNER}/{MODEL}: {error}"))
}
