//! The library and the command, on a model that needs no download.

mod model;
#[allow(unused, reason = "the workspace's other tests use the rest")]
#[path = "../../../../tests/behaviour/support.rs"]
mod support;

use std::fs;
use std::process::{Command, Output};

use gpt2::{Config, Sequence, Trainer, Weights};
use model::{CONTEXT, LETTERS, Model};
use tensor_core::prelude::*;

#[test]
fn cached_logits_match_a_plain_forward_pass() {
    let (model, ids) = (Model::new("transformer."), [3, 25, 0, 7, 7, 19, 4, 11, 2, 9, 1, 14]);
    support::everywhere(|device| {
        let folder = model.folder.path();
        let config = Config::read(&folder.join("config.json")).unwrap();
        // SAFETY: nothing else knows of the folder.
        let weights =
            unsafe { Weights::read(config, &folder.join("model.safetensors"), device) }.unwrap();
        let mut sequence = Sequence::new(&weights, CONTEXT).unwrap();
        for part in [0..5, 5..6, 6..11, 11..CONTEXT] {
            let seen = &ids[..part.end];
            assert_eq!(sequence.extend(&ids[part]).unwrap(), model.likeliest(seen));
            let expected = model.logits(seen);
            support::assert_close(&sequence.logits().to_contiguous()?, 1e-4, |[id]| expected[id]);
        }
        assert!(sequence.extend(&[0]).is_err());
        Ok(())
    });
}

/// AdamW's first step moves each weight by the rate, against the sign of its gradient.
#[test]
fn a_step_gives_the_loss_and_moves_each_weight_downhill() {
    let (mut model, ids) = (Model::new(""), [[3, 25, 0, 7, 7, 19], [4, 11, 2, 9, 1, 14]]);
    let (expected, slopes) = (model.loss(&ids), model.some_slopes(&ids));
    support::everywhere(|device| {
        let (folder, rate) = (model.folder.path(), 1e-2);
        let config = Config::read(&folder.join("config.json")).unwrap();
        // SAFETY: nothing else knows of the folder.
        let weights =
            unsafe { Weights::read(config, &folder.join("model.safetensors"), device) }.unwrap();
        let mut trainer = Trainer::new(weights).unwrap();
        let loss = trainer.step(Slice::new(ids.as_flattened(), [2, 6])?, rate).unwrap();
        assert!((f64::from(loss) - expected).abs() < 1e-4, "{loss} is not {expected}");
        trainer.save(&folder.join("after.safetensors")).unwrap();
        let after = tensor_core::SafeTensors::load(folder.join("after.safetensors"))?;
        for (name, position, slope) in &slopes {
            let moved = f64::from(after.get(name)?.to_vec::<f32>()?[*position])
                - model.get(name, *position);
            assert!(
                (moved / f64::from(rate) + slope.signum()).abs() < 0.05,
                "`{name}` moved {moved} on a slope of {slope}"
            );
        }
        Ok(())
    });
}

fn train(model: &Model, text: &[u8], out: &str) -> Output {
    let folder = model.folder.path();
    fs::write(folder.join("text.txt"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpt2"));
    command
        .current_dir(folder)
        .args(["train", "text.txt", "--model", ".", "--device", "cpu", "--out", out]);
    command
        .args(["--steps", "30", "--batch", "2", "--length", "6", "--rate", "0.02"])
        .output()
        .unwrap()
}

#[test]
fn the_command_learns_a_text_and_saves_the_model() {
    let (model, text) = (Model::new(""), "kernelsgradwx");
    assert!(train(&model, text.as_bytes(), "after").status.success());
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpt2"));
    command
        .current_dir(model.folder.path())
        .args(["--model", "after", "--device", "cpu", "--tokens", "4", "ker"]);
    assert_eq!(command.output().unwrap().stdout, b"nels\n");

    let wide: Vec<_> =
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert!(train(&model, &wide, "wide").status.success());
    let saved = |folder: &str| {
        fs::read(model.folder.path().join(folder).join("model.safetensors")).unwrap()
    };
    assert!(saved("wide") == saved("after"));
    for (text, out, cause) in [
        (text.as_bytes(), ".", "exists"),
        (b"short", "new", "has 5 tokens"),
        (b"caf\xe9 au lait", "new", "not UTF-8"),
    ] {
        let message = String::from_utf8(train(&model, text, out).stderr).unwrap();
        assert!(message.contains(cause), "`{cause}` is missing from: {message}");
    }
}

fn run(model: &Model, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_gpt2"))
        .arg("--model")
        .arg(model.folder.path())
        .args(arguments)
        .output()
        .unwrap()
}

#[test]
fn the_command_prints_the_greedy_continuation() {
    let (model, mut ids) = (Model::new(""), vec![2, 0, 1]);
    while ids.len() <= CONTEXT {
        ids.push(model.likeliest(&ids));
    }
    let expected: String =
        ids[3..].iter().filter_map(|id| LETTERS.chars().nth(*id as usize)).collect();
    let output = run(&model, &["--device", "cpu", "--tokens", "10", "cab"]);
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected + "\n");
    assert!(
        output.status.success() && String::from_utf8(output.stderr).unwrap().contains("tokens/s")
    );
}

#[test]
fn the_end_of_text_stops_it() {
    let model = Model::new("");
    let (path, end) = (model.folder.path().join("config.json"), model.likeliest(&[2, 0, 1]));
    let config =
        fs::read_to_string(&path).unwrap().replacen('{', &format!("{{\"eos_token_id\":{end},"), 1);
    fs::write(path, config).unwrap();
    assert_eq!(run(&model, &["--device", "cpu", "--tokens", "5", "cab"]).stdout, b"\n");
}

#[test]
fn bad_input_gets_one_line() {
    let model = Model::new("");
    let refused = |arguments: &[&str], cause: &str| {
        let Output { status, stdout, stderr } = run(&model, arguments);
        let message = String::from_utf8(stderr).unwrap();
        assert_eq!(
            (status.code(), stdout.len(), message.lines().count()),
            (Some(1), 0, 1),
            "{message}"
        );
        assert!(message.contains(cause), "`{cause}` is missing from: {message}");
    };
    refused(&[""], "the prompt is empty");
    refused(&[&LETTERS[..=CONTEXT]], "has 13 tokens, and the model's context is 12");
    refused(&["--tokens", "11", "cab"], "at most 10");
    refused(&["--device", "abacus", "cab"], "\"abacus\" matches no device");

    let (path, short) = (|name| model.folder.path().join(name), &["--tokens", "1", "cab"]);
    let config = fs::read_to_string(path("config.json")).unwrap();
    fs::write(path("config.json"), config.replace("\"n_embd\":24", "\"n_embd\":48")).unwrap();
    refused(short, "`wte.weight` is f32[26, 24], and must be f32[26, 48]");
    fs::write(path("config.json"), config).unwrap();
    for name in ["model.safetensors", "tokenizer.json", "config.json"] {
        let whole = fs::read(path(name)).unwrap();
        fs::write(path(name), &whole[..whole.len() - 9]).unwrap();
        refused(short, name);
        fs::remove_file(path(name)).unwrap();
        refused(short, name);
    }
}
