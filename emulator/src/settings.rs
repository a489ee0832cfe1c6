//! What the environment asks the emulator to pose as.

use crate::error::{Result, error, require};
use std::str::FromStr;

pub const MULTIPROCESSORS: u64 = 4;
const DEVICES: usize = 2;

/// Which memory is watched for races.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum RaceChecks {
    None,
    Shared,
    All,
}

pub struct Settings {
    /// The compute capability, as in 90.
    pub arch: u32,
    pub memory: u64,
    pub pools: bool,
    pub races: RaceChecks,
    /// How many warp instructions a block may run before it counts as hung.
    pub patience: u64,
    /// The physical number of each visible device.
    pub visible: Vec<usize>,
}

/// The value of a variable, unless it is unset or empty.
pub fn variable<T: FromStr>(name: &str) -> Result<Option<T>> {
    let Some(text) = std::env::var(name).ok().filter(|it| !it.is_empty()) else { return Ok(None) };
    text.parse().map(Some).map_err(|_| error!(INVALID_VALUE, "{name} cannot be `{text}`"))
}

pub fn driver_version() -> Result<u32> {
    Ok(variable("CUDA_EMULATOR_DRIVER")?.unwrap_or(13000))
}

impl Settings {
    pub fn read() -> Result<Self> {
        let arch = variable("CUDA_EMULATOR_ARCH")?.unwrap_or(90);
        require!(
            matches!(arch, 75 | 80 | 90),
            INVALID_VALUE,
            "CUDA_EMULATOR_ARCH is not 75, 80 or 90"
        );
        let races = match variable::<String>("CUDA_EMULATOR_RACES")?.as_deref() {
            None | Some("all") => RaceChecks::All,
            Some("shared") => RaceChecks::Shared,
            Some("none") => RaceChecks::None,
            _ => {
                return Err(error!(
                    INVALID_VALUE,
                    "CUDA_EMULATOR_RACES is not all, shared or none"
                ));
            }
        };
        Ok(Self {
            arch,
            memory: variable("CUDA_EMULATOR_MEMORY")?.unwrap_or(16 << 30),
            pools: variable::<u8>("CUDA_EMULATOR_POOLS")? != Some(0),
            races,
            patience: variable("CUDA_EMULATOR_PATIENCE")?.unwrap_or(1 << 32),
            visible: visible_devices(),
        })
    }

    /// The most shared memory that a block can opt in to.
    pub fn shared_limit(&self) -> u32 {
        match self.arch {
            75 => 64 << 10,
            80 => 163 << 10,
            _ => 227 << 10,
        }
    }

    /// The shared memory that the system takes for each block.
    pub fn reserved_shared(&self) -> u32 {
        if self.arch == 75 { 0 } else { 1024 }
    }

    pub fn threads_per_multiprocessor(&self) -> u32 {
        if self.arch == 75 { 1024 } else { 2048 }
    }

    pub fn blocks_per_multiprocessor(&self) -> u32 {
        if self.arch == 75 { 16 } else { 32 }
    }
}

/// The list ends at its first invalid entry, and one that repeats a device is void.
fn visible_devices() -> Vec<usize> {
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else { return (0..DEVICES).collect() };
    let valid = |entry: &str| entry.trim().parse().ok().filter(|&it| it < DEVICES);
    let devices: Vec<usize> = list.split(',').map_while(valid).collect();
    let repeats = (0..devices.len()).any(|at| devices[..at].contains(&devices[at]));
    if repeats { Vec::new() } else { devices }
}
