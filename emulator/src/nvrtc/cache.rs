//! Keeps the real compiler's output on disk, under a hash of all that it was given.

use super::{Output, Request, real};
use crate::image::checksum;
use crate::settings::variable;
use std::ffi::CString;
use std::fs;
use std::path::PathBuf;

pub struct Entry(PathBuf);

impl Entry {
    /// Gives nothing when there is no cache.
    pub fn of(request: &Request, options: &[CString]) -> Option<Self> {
        let folder: PathBuf = variable("CUDA_EMULATOR_CACHE").ok()??;
        // Headers on disk are too many to read, so their folders' times stand for them.
        let folders = options.iter().filter_map(|option| {
            let option = option.to_str().ok()?;
            let path = option.strip_prefix("--include-path=").or(option.strip_prefix("-I"))?;
            fs::metadata(path).ok()?.modified().ok()
        });
        let compiler = fs::metadata(real::path().ok()?).ok()?.len();
        let key = (request, options, compiler, folders.collect::<Vec<_>>());
        Some(Self(folder.join(format!("{:016x}{:016x}", checksum((0, &key)), checksum((1, &key))))))
    }

    pub fn read(&self) -> Option<Output> {
        let text = fs::read_to_string(&self.0).ok()?;
        let (sum, body) = text.split_once('\n')?;
        let (log, ptx) = body.split_once('\0')?;
        (sum.parse() == Ok(checksum(body))).then(|| Output {
            status: 0,
            log: log.into(),
            ptx: ptx.into(),
        })
    }

    /// The entry appears whole or not at all.
    pub fn write(&self, output: &Output) -> std::io::Result<()> {
        let body = format!("{}\0{}", output.log, output.ptx);
        let writer = checksum((std::process::id(), std::thread::current().id()));
        let draft = self.0.with_extension(format!("{writer:x}"));
        self.0.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&draft, format!("{}\n{body}", checksum(&body)))?;
        fs::rename(draft, &self.0)
    }
}
