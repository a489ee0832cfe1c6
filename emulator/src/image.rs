//! The container that stands in for a cubin, and the rules for which code a device accepts.

use crate::error::{Result, error, require};
use std::hash::{DefaultHasher, Hash, Hasher};

/// It begins as an ELF file does, for callers that check.
const MAGIC: &str = "\x7fELF emulated cubin ";

pub struct Cubin<'a> {
    /// As in `sm_90a`.
    pub target: &'a str,
    pub compiler: (u32, u32),
    /// The assembler's register counts, as `kernel=count` with commas between.
    pub registers: &'a str,
    pub ptx: &'a str,
}

pub fn checksum(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Cubin<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let Self { target, compiler: (major, minor), registers, ptx } = self;
        let body = format!("{target} {major} {minor} {registers}\n{ptx}");
        format!("{MAGIC}{:016x} {body}\0", checksum(&body)).into_bytes()
    }

    /// Gives nothing for a damaged or foreign image.
    pub fn decode(image: &'a str) -> Option<Self> {
        let (sum, body) = image.strip_prefix(MAGIC)?.split_once(' ')?;
        let (header, ptx) = body.split_once('\n')?;
        let [target, major, minor, registers] = header.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let compiler = (major.parse().ok()?, minor.parse().ok()?);
        (sum == format!("{:016x}", checksum(body))).then_some(Self {
            target,
            compiler,
            registers,
            ptx,
        })
    }

    /// Machine code runs on its own major architecture, under a driver of its major version or later.
    pub fn check(&self, device: u32, driver: u32) -> Result {
        let (target, (major, minor)) = (self.target, self.compiler);
        require!(
            major <= driver / 1000,
            INVALID_IMAGE,
            "a cubin from NVRTC {major}.{minor} is too new for driver {driver}"
        );
        require!(
            ptx_runs_on(target, device)? && architecture(target)? / 10 == device / 10,
            NO_BINARY_FOR_GPU,
            "a cubin for {target} does not run on sm_{device}"
        );
        Ok(())
    }

    pub fn registers_of(&self, kernel: &str) -> Option<u32> {
        self.registers
            .split(',')
            .find_map(|it| it.strip_prefix(kernel)?.strip_prefix('=')?.parse().ok())
    }
}

pub fn architecture(target: &str) -> Result<u32> {
    let number = target.trim_matches(|it: char| !it.is_ascii_digit());
    number.parse().map_err(|_| error!(INVALID_PTX, "`{target}` is no architecture"))
}

/// PTX runs on later devices too, unless its target has the suffix `a`.
pub fn ptx_runs_on(target: &str, device: u32) -> Result<bool> {
    let wanted = architecture(target)?;
    Ok(if target.ends_with('a') { wanted == device } else { wanted <= device })
}

/// The PTX version that a CUDA release writes, and is the last to read.
pub fn ptx_version((major, minor): (u32, u32)) -> (u32, u32) {
    (major.saturating_sub(4), if major == 12 && minor >= 6 { minor - 1 } else { minor })
}

pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
