//! Runs CubeCL's CUDA source through NVIDIA's driver.
//!
//! CubeCL's own CUDA run time cannot use another library's memory or stream, so this stands in for
//! it. It calls only what CUDA 12.0 has.

mod call;
mod capabilities;
mod card;
mod compiler;
mod foreign;
mod launch;
mod memory;
mod nvrtc;
mod search;
mod stream;

use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{result, sys};

pub use self::capabilities::hopper;
use self::card::Card;
pub use self::foreign::ForeignStream;
pub use self::memory::{Memory, Owner, Release};
pub use self::stream::Stream;
use super::interface::Adapter;

const DRIVER_LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A device for each card, on a stream of our own, or why there is none.
pub fn adapters() -> Result<Vec<Adapter>, String> {
    let adapter = |(ordinal, model)| Adapter {
        backend: "cuda",
        name: format!("{model} (cuda:{ordinal})"),
        is_software: false,
        start: Box::new(move || Ok(Box::new(Stream::own(Card::get(ordinal)?)))),
    };
    Ok(system()?.models.iter().enumerate().map(adapter).collect())
}

/// What the driver says of this machine.
struct System {
    /// The newest major version of CUDA whose code it loads.
    major: i32,
    /// The name of each card.
    models: Vec<String>,
}

fn system() -> Result<&'static System, String> {
    static SYSTEM: OnceLock<Result<System, String>> = OnceLock::new();
    SYSTEM.get_or_init(probe).as_ref().map_err(String::clone)
}

fn probe() -> Result<System, String> {
    // SAFETY: this is NVIDIA's own library, whose initialisers ask nothing of the caller.
    let Ok(_driver) = (unsafe { libloading::Library::new(DRIVER_LIBRARY) }) else {
        return Err(format!(
            "NVIDIA's driver ({DRIVER_LIBRARY}) was not found; if this machine has an NVIDIA card, \
             install the driver, or start the container with `--gpus all`"
        ));
    };
    let mut version = 0;
    // SAFETY: the driver is there, and it writes one integer.
    let asked = unsafe { sys::cuDriverGetVersion(&raw mut version) }.result();
    let found = asked.and_then(|()| result::init()).and_then(|()| {
        let name = |ordinal| result::device::get_name(result::device::get(ordinal)?);
        (0..result::device::get_count()?).map(name).collect::<Result<Vec<_>, _>>()
    });
    let (major, minor) = (version / 1000, version % 1000 / 10);
    let no_card = || {
        let hidden = std::env::var("CUDA_VISIBLE_DEVICES").map(|it| {
            format!(" with CUDA_VISIBLE_DEVICES={it:?}; unset that variable, or name a card in it")
        });
        let fix = hidden.unwrap_or_else(|_| "; check that `nvidia-smi` lists one".into());
        format!("NVIDIA's driver sees no card{fix}")
    };
    match found {
        Err(result::DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(no_card()),
        Err(error) => Err(format!(
            "NVIDIA's driver did not start ({}); check that `nvidia-smi` works, and restart the \
             machine if the driver was just updated",
            call::describe(error.0)
        )),
        Ok(models) if models.is_empty() => Err(no_card()),
        Ok(_) if major < 12 => Err(format!(
            "NVIDIA's driver is for CUDA {major}.{minor}; update it to one for CUDA 12 or later"
        )),
        Ok(models) => Ok(System { major, models }),
    }
}
