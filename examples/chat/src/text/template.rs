//! A chat template, with what transformers offers one.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, context};

use super::Message;

const NAME: &str = "chat template";
/// Enough instructions for thousands of messages. A template that never ends runs out.
const FUEL: u64 = 1_000_000;

pub struct Template(Environment<'static>);

impl Template {
    /// `tokens` has the text of `bos_token` and its kin.
    pub fn new(source: &str, tokens: BTreeMap<String, String>) -> Result<Self> {
        // Jinja reads every kind of line ending as one, whatever saved the file.
        let source =
            source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        ensure!(!source.is_empty(), "the chat template is empty");
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment
            .add_function("raise_exception", |message: String| Err::<String, _>(refusal(message)));
        environment.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now())
                .map_err(|it| refusal(it.to_string()))
        });
        tokens.into_iter().for_each(|(name, text)| environment.add_global(name, text));
        environment.add_template_owned(NAME, source).map_err(on_one_line)?;
        Ok(Self(environment))
    }

    /// The text up to where the next answer starts.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let messages: Vec<_> = messages
            .iter()
            .map(|it| context! { role => it.role, content => it.content.as_str() })
            .collect();
        let values = context! { messages => messages, add_generation_prompt => true, tools => (), documents => () };
        self.0.get_template(NAME).and_then(|it| it.render(values)).map_err(on_one_line)
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

fn on_one_line(error: Error) -> anyhow::Error {
    anyhow!("{error}")
}
