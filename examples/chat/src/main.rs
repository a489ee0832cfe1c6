//! Answers a question with a Llama-family model, holds a conversation, or measures the model.

mod conversation;
mod measure;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use chat::{BlockFormat, Model, Opened, Sampling, Sequence};
use clap::Parser;
use conversation::Conversation;
use pretrained::{DeviceOption, Speed};

/// Streams a Llama-family model's answer, and then gives the speed on standard error.
#[derive(Parser)]
struct Options {
    /// Without one, each line of standard input is a turn of a conversation
    #[arg(group = "task")]
    question: Option<String>,
    /// A name on the Hugging Face hub, a folder, or a GGUF file
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// Rounds each matrix to this block format as it loads
    #[arg(long, alias = "quantize", value_name = "FORMAT", ignore_case = true)]
    quantise: Option<BlockFormat>,
    /// The most tokens in an answer
    #[arg(long, value_name = "N", default_value_t = 1024)]
    tokens: usize,
    /// 0 always takes the likeliest token [default: the model's own, or else 0]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    temperature: Option<f64>,
    /// Makes the draws repeatable [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Instructions that come before the first question
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Also prints the tokens of each prompt and answer on standard error
    #[arg(long)]
    ids: bool,
    #[command(flatten)]
    device: DeviceOption,
    /// Prints the perplexity of a text, over the second half of each passage
    #[arg(long, value_name = "FILE", group = "task", help_heading = "Measuring")]
    perplexity: Option<PathBuf>,
    /// Times reading one passage, and decoding --tokens from an empty cache
    #[arg(long, group = "task", help_heading = "Measuring")]
    bench: bool,
    /// The tokens in a passage
    #[arg(long, value_name = "N", default_value_t = 512, help_heading = "Measuring")]
    passage: usize,
}

fn run(options: &Options) -> Result<()> {
    // Mistakes in the options come before a download.
    ensure!(
        options.question.as_ref().is_none_or(|it| !it.trim().is_empty()),
        "the question is empty"
    );
    Sampling::GREEDY.at_temperature(options.temperature.unwrap_or(0.0))?;
    let device = options.device.get()?;
    // SAFETY: a model's files are not changed while it loads. The hub's client writes new files.
    let opened = unsafe { Opened::at(&options.model)? };
    let model = opened.load(options.quantise, &device)?;
    if let Some(path) = &options.perplexity {
        return measure::perplexity(&model, path, options.passage);
    }
    if options.bench {
        return measure::speeds(&model, options.passage, options.tokens);
    }
    let mut conversation = Conversation::new(&model, options)?;
    match &options.question {
        Some(question) => conversation.answer(question),
        None => conversation.hold(),
    }
}

fn report(model: &Model, sequence: &Sequence, prompt: Speed, decoding: Speed) -> String {
    let [weights, cache] =
        [model.weights.bytes(), sequence.cache_bytes()].map(|it| it as f64 / 1e6);
    let (device, speeds) = (model.weights.device(), pretrained::speeds(prompt, decoding));
    format!("{device}: {speeds}; weights {weights:.1} MB, cache {cache:.1} MB")
}

fn main() -> ExitCode {
    pretrained::exit_code(run(&Options::parse()))
}
