//! What is worth keeping between runs, in the platform's cache folder.
//!
//! Each entry is one file, named by the digest of its key, that starts with a checksum. It appears
//! whole or not at all, so processes need no lock. An entry that is missing, damaged or cannot be
//! written is only computed again.

use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

pub struct Entry {
    key: [u8; 32],
    path: Option<PathBuf>,
}

impl Entry {
    /// `key` holds all that the content depends on.
    pub fn new(folder: &str, key: &[&str]) -> Self {
        let mut hasher = Sha256::new();
        for part in key {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        let key: [u8; 32] = hasher.finalize().into();
        let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        Self { key, path: root().map(|root| root.join(folder).join(name)) }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let file = std::fs::read(self.path.as_ref()?).ok()?;
        let (checksum, content) = file.split_first_chunk()?;
        (*checksum == self.checksum(content)).then(|| content.to_vec())
    }

    pub fn write(&self, content: &[u8]) {
        let attempt = || {
            let path = self.path.as_ref()?;
            let folder = path.parent()?;
            std::fs::create_dir_all(folder).ok()?;
            let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
            file.write_all(&[&self.checksum(content), content].concat()).ok()?;
            file.persist(path).ok()
        };
        attempt();
    }

    /// It covers the key, so that a file under another's name is damaged too.
    fn checksum(&self, content: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.key).chain_update(content).finalize().into()
    }
}

fn root() -> Option<PathBuf> {
    let chosen = std::env::var_os("TENSOR_CACHE_DIR").filter(|it| !it.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tensor")))
}
