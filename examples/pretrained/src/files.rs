//! Finds a model's files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// Where a model's files are, as Hugging Face transformers saves them.
pub enum Files {
    Folder(PathBuf),
    /// A repository, as `owner/name`.
    Hub(String),
}

impl Files {
    /// The path of a file that the model must have.
    pub fn get(&self, name: &str) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => Ok(folder.join(name)),
            #[cfg(feature = "hub")]
            Self::Hub(repository) => crate::hub::fetch(repository, name),
            #[cfg(not(feature = "hub"))]
            Self::Hub(repository) => anyhow::bail!(
                "this build has no `hub` feature to fetch {repository}, so --model must be a path"
            ),
        }
    }

    /// The path of a file that only some models have.
    pub fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        match self {
            #[cfg(feature = "hub")]
            Self::Hub(repository) => crate::hub::fetch_if_present(repository, name),
            // A link to nothing counts, so that reading it fails.
            _ => Ok(Some(self.get(name)?).filter(|it| it.symlink_metadata().is_ok())),
        }
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || {
        let text = fs::read_to_string(path)?;
        anyhow::Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    };
    parse().with_context(|| path.display().to_string())
}
