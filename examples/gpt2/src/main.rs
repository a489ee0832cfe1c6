//! Prints GPT-2's greedy continuation of a prompt, or fine-tunes the model.

#[cfg(feature = "hub")]
mod hub;
mod training;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use gpt2::{Config, Sequence, Weights};
use tensor_core::Device;
use tokenizers::Tokenizer;

/// Prints GPT-2's greedy continuation of a prompt, and then the speed on standard error.
#[derive(Parser)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// The text to continue
    #[arg(required = true)]
    prompt: Option<String>,
    /// The most tokens to add; the end-of-text token stops it sooner
    #[arg(long, default_value_t = 32)]
    tokens: usize,
    /// Saves the logits that follow the prompt, as a .npy file
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
    #[command(flatten)]
    model: Model,
}

#[derive(clap::Subcommand)]
enum Command {
    Train(training::Training),
}

#[derive(clap::Args)]
struct Model {
    /// A folder with config.json, tokenizer.json and model.safetensors [default: fetch openai-community/gpt2]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// cpu, gpu, cuda, hip or wgpu, with an optional index as in cuda:1 [default: the fastest]
    #[arg(long)]
    device: Option<String>,
}

impl Model {
    fn file(&self, name: &str) -> Result<PathBuf> {
        match &self.model {
            Some(folder) => Ok(folder.join(name)),
            #[cfg(feature = "hub")]
            None => hub::fetch(name),
            #[cfg(not(feature = "hub"))]
            None => anyhow::bail!("this build has no `hub` feature, so it needs --model"),
        }
    }

    fn tokenizer(&self) -> Result<Tokenizer> {
        let path = self.file("tokenizer.json")?;
        let mut tokenizer = Tokenizer::from_file(&path)
            .map_err(anyhow::Error::msg)
            .with_context(|| path.display().to_string())?;
        // A file that was saved after training may still ask for these.
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::msg)?;
        Ok(tokenizer)
    }

    fn device(&self) -> Result<Device> {
        Ok(self.device.as_deref().map_or_else(|| Ok(Device::best()), str::parse)?)
    }

    fn weights(&self, config: Config) -> Result<Weights> {
        // SAFETY: a model's files are not changed while it runs. The hub's client writes new files.
        unsafe { Weights::map(config, &self.file("model.safetensors")?, &self.device()?) }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(Command::Train(training)) = &options.command {
        return training.run();
    }
    let (model, text) = (&options.model, options.prompt.as_deref().unwrap_or_default());
    ensure!(!text.is_empty(), "the prompt is empty");
    let (device, config) = (model.device()?, Config::read(&model.file("config.json")?)?);
    let tokenizer = model.tokenizer()?;
    let encoding = tokenizer.encode(text, false).map_err(anyhow::Error::msg)?;
    let (prompt, context) = (encoding.get_ids(), config.context);
    // The last token that it adds is never read.
    let capacity = prompt.len().saturating_add(options.tokens.saturating_sub(1));
    ensure!(
        prompt.len() <= context,
        "the prompt has {} tokens, and the model's context is {context}",
        prompt.len()
    );
    ensure!(
        capacity <= context,
        "the prompt has {} tokens and the model's context is {context}, so --tokens can be at most {}",
        prompt.len(),
        context + 1 - prompt.len()
    );
    let weights = model.weights(config)?;
    let mut sequence = Sequence::new(&weights, capacity)?;

    let start = Instant::now();
    let mut token = sequence.extend(prompt)?;
    let reading = prompt.len() as f64 / start.elapsed().as_secs_f64();
    if let Some(path) = &options.logits {
        sequence.logits().save_npy(path)?;
    }

    let (start, mut steps, mut out) = (Instant::now(), 0, io::stdout().lock());
    let (mut decoder, mut added, mut printed) = (tokenizer.decode_stream(false), Vec::new(), 0);
    while added.len() < options.tokens && Some(token) != weights.config.end_of_text {
        added.push(token);
        let text = decoder.step(token).map_err(anyhow::Error::msg)?.unwrap_or_default();
        printed += text.len();
        write!(out, "{text}").and_then(|()| out.flush())?;
        if added.len() < options.tokens {
            (token, steps) = (sequence.extend(&[token])?, steps + 1);
        }
    }
    let decoding = f64::from(steps) / start.elapsed().as_secs_f64();
    // The stream holds back a character that the last tokens leave unfinished.
    let whole = tokenizer.decode(&added, false).map_err(anyhow::Error::msg)?;
    writeln!(out, "{}", whole.get(printed..).unwrap_or_default())?;
    let decoding =
        if steps > 0 { format!(", decoding {decoding:.1} tokens/s") } else { String::new() };
    eprintln!("{device}: prompt {reading:.1} tokens/s{decoding}");
    Ok(())
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match run(&Options::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
