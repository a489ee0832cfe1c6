//! The options, the reports and the endings that the commands have in common.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use tensor_core::Device;

#[derive(clap::Args)]
pub struct DeviceOption {
    /// cpu, gpu, cuda, hip or wgpu, with an optional index as in cuda:1 [default: the fastest]
    #[arg(long)]
    device: Option<String>,
}

impl DeviceOption {
    pub fn get(&self) -> Result<Device> {
        Ok(self.device.as_deref().map_or_else(|| Ok(Device::best()), str::parse)?)
    }
}

/// Tokens in a second, or nothing if there were none.
#[derive(Clone, Copy)]
pub struct Speed(Option<f64>);

impl Speed {
    pub fn since(start: Instant, tokens: usize) -> Self {
        Self((tokens > 0).then(|| tokens as f64 / start.elapsed().as_secs_f64()))
    }
}

pub fn speeds(prompt: Speed, decoding: Speed) -> String {
    let parts = [("prompt", prompt), ("decoding", decoding)]
        .into_iter()
        .filter_map(|(name, speed)| Some(format!("{name} {:.1} tokens/s", speed.0?)));
    parts.collect::<Vec<_>>().join(", ")
}

/// Writes to standard error. Unlike `eprint!`, it carries on if that is closed or full.
pub fn remark(text: impl Display) {
    _ = write!(io::stderr(), "{text}");
}

/// Prints any error on one line. A reader that has closed the pipe is no failure.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            remark(format_args!("error: {error:#}\n"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
