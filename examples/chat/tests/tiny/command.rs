//! The command, as a user runs it.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::files::Saved;
use crate::model::{CONTEXT, SPECIAL, Tiny, ids, tokens};

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub errors: String,
}

pub fn run(saved: &Saved, arguments: &[&str], input: &str) -> Ran {
    fs::write(saved.file("input"), input).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_chat"))
        .current_dir(saved.file(""))
        .args(["--device", "cpu", "--model"])
        .arg(&saved.path)
        .args(arguments)
        .stdin(Stdio::from(fs::File::open(saved.file("input")).unwrap()))
        .output()
        .unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { code: output.status.code(), out, errors }
}

impl Ran {
    /// The lists that `--ids` printed with this label.
    fn lists(&self, label: &str) -> Vec<Vec<u32>> {
        let lists = self.errors.lines().filter_map(|it| it.strip_prefix(label));
        lists.map(|it| serde_json::from_str(it).unwrap()).collect()
    }
}

/// A model that answers in letters from `d` on, which are their own tokens and never merge.
fn lettered() -> Tiny {
    let mut tiny = Tiny::new(false);
    let output = tiny.weights.get_mut("lm_head").unwrap();
    for (row, token) in output.numbers.chunks_mut(output.shape[1]).zip(tokens()) {
        if token.len() > 1 || !("d"..="z").contains(&token.as_str()) {
            row.fill(0.0);
        }
    }
    tiny
}

fn line(answer: &[u32]) -> String {
    answer.iter().map(|it| tokens().swap_remove(*it as usize)).collect::<String>() + "\n"
}

#[test]
fn it_prints_the_greedy_answer() {
    let tiny = lettered();
    let expected = line(&tiny.continuation(&ids("<s> <u> w h y <a>"), 12));
    for saved in [Saved::folder(&tiny, &["BF16"], 1), Saved::gguf(&tiny, &["F16"], json!({}))] {
        let ran = run(&saved, &["--tokens", "12", "why"], "");
        assert_eq!((ran.code, &ran.out), (Some(0), &expected));
        assert!(ran.errors.contains("decoding") && ran.errors.contains("--tokens ended"));
        assert_eq!(run(&saved, &["--tokens", "0", "why"], "").out, "\n");
    }
}

#[test]
fn any_of_the_end_tokens_stops_it() {
    let tiny = lettered();
    let answer = tiny.continuation(&ids("<s> <u> w h y <a>"), 12);
    let end = answer.iter().position(|it| *it != answer[0]).unwrap();
    let folder = Saved::folder(&tiny, &["F32"], 1);
    folder.set("generation_config.json", json!({ "eos_token_id": [3, answer[end]] }));
    let changes =
        json!({ "tokenizer.ggml.eos_token_id": 3, "tokenizer.ggml.eot_token_id": answer[end] });
    for saved in [folder, Saved::gguf(&tiny, &["F32"], changes)] {
        let ran = run(&saved, &["why"], "");
        assert_eq!((ran.code, ran.out), (Some(0), line(&answer[..end])));
    }
}

#[test]
fn a_conversation_reads_only_what_is_new() {
    let tiny = lettered();
    let ran = run(&Saved::folder(&tiny, &["F32"], 1), &["--tokens", "4", "--ids"], "why\r\n\nso\n");
    let prompt = ids("<s> <u> w h y <a>");
    let first = tiny.continuation(&prompt, 4);
    let whole = [&prompt[..], &first, &ids("<u> s o <a>")].concat();
    assert_eq!(
        (ran.code, &ran.out),
        (Some(0), &(line(&first) + &line(&tiny.continuation(&whole, 4))))
    );
    assert_eq!(ran.lists("read: "), [&prompt[..], &whole[prompt.len() + 3..]]);
}

#[test]
fn a_template_that_rewrites_the_past_drops_it_from_the_cache() {
    let tiny = lettered();
    let saved = Saved::folder(&tiny, &["F32"], 1);
    fs::write(saved.file("chat_template.jinja"), "<u>{{ messages[-1].content }}<a>").unwrap();
    let ran = run(&saved, &["--tokens", "5", "--ids"], "why\nwho\nwho\n");
    assert_eq!(ran.lists("cached: ")[1..], [ids("<u> w h"), ids("<u> w h o")]);
    let expected = tiny.continuation(&ids("<u> w h o <a>"), 5);
    assert_eq!(ran.lists("answer: ")[1..], [expected.clone(), expected]);
}

#[test]
fn a_full_context_ends_it_with_a_message() {
    let saved = Saved::folder(&lettered(), &["F32"], 1);
    saved.set("config.json", json!({ "max_position_embeddings": 9 }));
    let ran = run(&saved, &["why"], "");
    assert_eq!((ran.code, ran.out.len()), (Some(1), 5));
    assert!(ran.errors.contains("context of 9 tokens is full"), "{}", ran.errors);
    let ran = run(&saved, &["--tokens", "2"], "why\nso\n");
    assert_eq!((ran.code, ran.out.len()), (Some(1), 3));
    assert!(ran.errors.contains("has 12 tokens, and the model's context is 9"), "{}", ran.errors);
}

#[test]
fn a_seed_repeats_the_draws() {
    let saved = Saved::folder(&lettered(), &["F32"], 1);
    let draw =
        |options: &[&str]| run(&saved, &[&["--tokens", "12", "why"], options].concat(), "").out;
    let (greedy, drawn) = (draw(&[]), draw(&["--temperature", "2", "--seed", "1"]));
    assert_ne!(drawn, greedy);
    assert_ne!(drawn, draw(&["--temperature", "2", "--seed", "2"]));
    saved.set("generation_config.json", json!({ "do_sample": true, "temperature": 2.0 }));
    assert_eq!(draw(&["--seed", "1"]), drawn);
    assert_eq!(draw(&["--temperature", "0"]), greedy);
}

#[test]
fn perplexity_is_over_the_second_half_of_each_whole_passage() {
    let (tiny, length, mut random) = (Tiny::new(true), 80, fastrand::Rng::with_seed(2));
    let text: String = (0..2 * length + 9).map(|_| random.char('d'..='z')).collect();
    let all: Vec<_> = text.bytes().map(|it| u32::from(it - b'a') + SPECIAL.len() as u32).collect();
    let mut surprises = Vec::new();
    for passage in all.chunks_exact(length) {
        for (logits, next) in tiny.logits(passage).iter().zip(&passage[1..]).skip(length / 2) {
            surprises
                .push(logits.iter().map(|it| it.exp()).sum::<f64>().ln() - logits[*next as usize]);
        }
    }
    let expected = (surprises.iter().sum::<f64>() / 78.0).exp();
    let ran = run(
        &Saved::folder(&tiny, &["F32"], 1),
        &["--perplexity", "input", "--passage", "80"],
        &text,
    );
    let words: Vec<_> = ran.out.split(' ').collect();
    assert!((words[1].parse::<f64>().unwrap() / expected - 1.0).abs() < 1e-4, "{}", ran.out);
    assert_eq!(words[3], "78");
}

#[test]
fn a_bench_gives_both_speeds_within_the_context() {
    let saved = Saved::folder(&Tiny::new(true), &["F32"], 1);
    let ran = run(&saved, &["--bench", "--passage", "8", "--tokens", "2"], "");
    assert_eq!(ran.out.matches("tokens/s").count(), 2, "{}", ran.errors);
    assert!(run(&saved, &["--bench"], "").errors.contains(&format!("context of {CONTEXT}")));
}
