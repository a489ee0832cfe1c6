//! Takes questions and streams answers.

use std::io::{self, IsTerminal};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use chat::{Message, Model, Sampling, Sequence};
use fastrand::Rng;
use pretrained::{Speed, remark};

use crate::{Options, report};

pub struct Conversation<'a> {
    model: &'a Model,
    options: &'a Options,
    sampling: Sampling,
    random: Rng,
    sequence: Sequence<'a>,
    messages: Vec<Message>,
}

impl<'a> Conversation<'a> {
    pub fn new(model: &'a Model, options: &'a Options) -> Result<Self> {
        if !model.text.has_template() {
            remark("the model has no chat template, so it continues the text\n");
        }
        let system = options.system.clone().map(|content| Message { role: "system", content });
        Ok(Self {
            model,
            options,
            sampling: options
                .temperature
                .map_or(Ok(model.sampling), |it| model.sampling.at_temperature(it))?,
            random: options.seed.map_or_else(Rng::new, Rng::with_seed),
            sequence: Sequence::new(&model.weights)?,
            messages: Vec::from_iter(system),
        })
    }

    /// Answers each line of standard input, until that ends.
    pub fn hold(&mut self) -> Result<()> {
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            remark("Ask a question. Ctrl-C ends the conversation.\n");
        }
        loop {
            if is_typed {
                remark("> ");
            }
            let mut line = String::new();
            if io::stdin().read_line(&mut line).context("standard input")? == 0 {
                return Ok(());
            }
            let question = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            if !question.trim().is_empty() {
                self.answer(question)?;
            }
        }
    }

    pub fn answer(&mut self, question: &str) -> Result<()> {
        let (Model { text, weights, .. }, limit) = (self.model, self.options.tokens);
        self.messages.push(Message { role: "user", content: question.into() });
        let (prompt, context) = (text.prompt(&self.messages)?, weights.config.context);
        ensure!(
            prompt.len() <= context,
            "the conversation has {} tokens, and the model's context is {context}",
            prompt.len()
        );
        // The last token is read in any case, for its logits.
        let pairs = self.sequence.tokens().iter().zip(&prompt).take(prompt.len().saturating_sub(1));
        let kept = pairs.take_while(|(old, new)| old == new).count();
        self.sequence.truncate(kept);

        let start = Instant::now();
        let mut token = self.after(&prompt[kept..])?;
        let reading = Speed::since(start, prompt.len() - kept);

        let (start, mut answer, mut stream) =
            (Instant::now(), Vec::new(), text.stream(io::stdout()));
        while answer.len() < limit && !text.is_end(token) {
            answer.push(token);
            if !text.is_special(token) {
                stream.push(token)?;
            }
            if answer.len() == limit || self.sequence.tokens().len() == context {
                break;
            }
            token = self.after(&[token])?;
        }
        let decoding = Speed::since(start, self.sequence.tokens().len() - prompt.len());
        self.messages.push(Message { role: "assistant", content: stream.finish()? });

        if self.options.ids {
            let (cached, read) = prompt.split_at(kept);
            remark(format_args!("cached: {cached:?}\nread: {read:?}\nanswer: {answer:?}\n"));
        }
        let note = if answer.len() == limit { "; --tokens ended the answer" } else { "" };
        remark(format_args!("{}{note}\n", report(self.model, &self.sequence, reading, decoding)));
        ensure!(
            answer.len() == limit || text.is_end(token),
            "the answer is cut short: the model's context of {context} tokens is full"
        );
        Ok(())
    }

    fn after(&mut self, ids: &[u32]) -> Result<u32> {
        self.sampling.choose(self.sequence.extend(ids)?, &mut self.random)
    }
}
