//! The `train` command.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use gpt2::{Config, Trainer};
use tensor_core::Slice;

use crate::Model;

/// Fine-tunes the model on a text with AdamW, prints each step's loss, and saves the result.
#[derive(clap::Args)]
pub struct Training {
    /// A text file; the steps read it in order, and start again at its end
    file: PathBuf,
    /// The folder for the new model, which must not have one
    #[arg(long, value_name = "DIR", default_value = "gpt2-trained")]
    out: PathBuf,
    /// How many steps to take
    #[arg(long, default_value_t = 10)]
    steps: usize,
    /// The passages in one step
    #[arg(long, default_value_t = 4)]
    batch: usize,
    /// The tokens in one passage
    #[arg(long, default_value_t = 128)]
    length: usize,
    /// The learning rate
    #[arg(long, default_value_t = 1e-4)]
    rate: f32,
    #[command(flatten)]
    model: Model,
}

/// Past this, one step's logits alone would take over 13 GB.
const MOST_TOKENS: usize = 1 << 16;
const WEIGHTS: &str = "model.safetensors";
const COPIED: [&str; 2] = ["config.json", "tokenizer.json"];

impl Training {
    pub fn run(&self) -> Result<()> {
        let &Self { ref file, ref out, steps, batch, length, rate, ref model } = self;
        let config = Config::read(&model.file("config.json")?)?;
        ensure!(
            (1..=config.context).contains(&length),
            "--length must be from 1 to the model's context of {}",
            config.context
        );
        ensure!(
            (1..=MOST_TOKENS / length).contains(&batch),
            "--batch must be from 1 to {} at this length",
            MOST_TOKENS / length
        );
        ensure!(rate.is_finite() && rate > 0.0, "--rate must be above zero");
        let text = self.text().with_context(|| file.display().to_string())?;
        let encoding = model.tokenizer()?.encode(text, false).map_err(anyhow::Error::msg)?;
        let ids = encoding.get_ids();
        ensure!(
            ids.len() > length,
            "{} has {} tokens, and --length {length} needs one more than that length",
            file.display(),
            ids.len()
        );
        if let Some(taken) =
            COPIED.iter().chain([&WEIGHTS]).map(|it| out.join(it)).find(|it| it.exists())
        {
            anyhow::bail!("{} exists; choose another folder with --out", taken.display());
        }
        // Before the work, so that a folder that cannot be made loses none.
        fs::create_dir_all(out).with_context(|| out.display().to_string())?;

        let mut trainer = Trainer::new(model.weights(config)?)?;
        // Each passage starts with the token that the one before ends with, which that only predicts.
        let mut passages = ids.windows(length + 1).step_by(length).cycle();
        for step in 1..=steps {
            let (start, ids) =
                (Instant::now(), passages.by_ref().take(batch).collect::<Vec<_>>().concat());
            let loss = trainer.step(Slice::new(&ids, [batch, length + 1])?, rate)?;
            ensure!(loss.is_finite(), "the loss is {loss} at step {step}; lower --rate");
            // A reader that has gone is no reason to lose the model.
            _ = writeln!(
                io::stdout(),
                "step {step}: loss {loss:.6}, {:.3} s",
                start.elapsed().as_secs_f64()
            );
        }
        trainer.save(&out.join(WEIGHTS)).with_context(|| out.display().to_string())?;
        for name in COPIED {
            fs::write(out.join(name), fs::read(model.file(name)?)?)
                .with_context(|| out.display().to_string())?;
        }
        pretrained::remark(format_args!("saved; run it with --model {}\n", out.display()));
        Ok(())
    }

    /// Editors save the same text with a byte-order mark, as UTF-16, or with other line ends.
    fn text(&self) -> Result<String> {
        let bytes = fs::read(&self.file)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed && !text.contains('\0'), "this is not UTF-8 text; save it as that");
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}
