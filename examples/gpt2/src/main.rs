//! Prints GPT-2's greedy continuation of a prompt, or fine-tunes the model.

mod training;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use gpt2::{Config, Sequence, Weights};
use pretrained::{DeviceOption, Files, Speed, TextStream, Tokenizer};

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
    #[command(flatten)]
    device: DeviceOption,
}

impl Model {
    fn file(&self, name: &str) -> Result<PathBuf> {
        let on_the_hub = || Files::Hub("openai-community/gpt2".into());
        self.model.clone().map_or_else(on_the_hub, Files::Folder).get(name)
    }

    fn tokenizer(&self) -> Result<Tokenizer> {
        pretrained::read_tokenizer(&self.file("tokenizer.json")?)
    }

    fn weights(&self, config: Config) -> Result<Weights> {
        // SAFETY: a model's files are not changed while it loads. The hub's client writes new files.
        unsafe { Weights::read(config, &self.file("model.safetensors")?, &self.device.get()?) }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(Command::Train(training)) = &options.command {
        return training.run();
    }
    let (model, text) = (&options.model, options.prompt.as_deref().unwrap_or_default());
    ensure!(!text.is_empty(), "the prompt is empty");
    let (device, config) = (model.device.get()?, Config::read(&model.file("config.json")?)?);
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
    let reading = Speed::since(start, prompt.len());
    if let Some(path) = &options.logits {
        sequence.logits().save_npy(path)?;
    }

    let (start, mut steps, mut added) = (Instant::now(), 0, 0);
    let mut stream = TextStream::new(&tokenizer, io::stdout().lock());
    while added < options.tokens && Some(token) != weights.config.end_of_text {
        stream.push(token)?;
        added += 1;
        if added < options.tokens {
            (token, steps) = (sequence.extend(&[token])?, steps + 1);
        }
    }
    let decoding = Speed::since(start, steps);
    stream.finish()?;
    pretrained::remark(format_args!("{device}: {}\n", pretrained::speeds(reading, decoding)));
    Ok(())
}

fn main() -> ExitCode {
    pretrained::exit_code(run(&Options::parse()))
}
