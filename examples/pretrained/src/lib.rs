//! What the examples that run pretrained models share: their files, their text and their commands.

mod command;
mod files;
#[cfg(feature = "hub")]
mod hub;
mod text;

pub use command::{DeviceOption, Speed, exit_code, remark, speeds};
pub use files::{Files, read_json};
pub use text::{TextStream, Tokenizer, read_tokenizer};
