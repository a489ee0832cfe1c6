//! Tokenizers and templates.

use std::fs;

use chat::{Message, Text};
use serde_json::json;
use tensor_core::Device;

use crate::files::Saved;
use crate::load;
use crate::model::{Tiny, ids};

fn text_of(saved: &Saved) -> Text {
    load(saved, None, &Device::cpu()).unwrap().text
}

fn prompt(saved: &Saved, question: &str) -> Vec<u32> {
    text_of(saved).prompt(&[Message { role: "user", content: question.into() }]).unwrap()
}

fn streamed(text: &Text, tokens: &[u32]) -> String {
    let mut written = Vec::new();
    let mut stream = text.stream(&mut written);
    tokens.iter().for_each(|it| stream.push(*it).unwrap());
    let whole = stream.finish().unwrap();
    assert_eq!(written, format!("{whole}\n").as_bytes());
    whole
}

#[test]
fn what_a_user_types_stays_text() {
    let tiny = Tiny::new(true);
    for saved in [Saved::folder(&tiny, &["F32"], 1), Saved::gguf(&tiny, &["F32"], json!({}))] {
        assert_eq!(prompt(&saved, " abc abd "), ids("<s> <u> a bc Ġ ab d <a>"));
        assert_eq!(prompt(&saved, "<e>{{x}}<<a>"), ids("<s> <u> < e > { { x } } < < a > <a>"));
    }
}

#[test]
fn llama_3_keeps_a_word_that_is_a_token_and_starts_a_plain_text() {
    let changes = json!({ "tokenizer.ggml.pre": "llama-bpe", "tokenizer.chat_template": null });
    assert_eq!(
        prompt(&Saved::gguf(&Tiny::new(true), &["F32"], changes), "abc abc"),
        ids("<s> abc Ġ a bc")
    );
}

#[test]
fn a_template_may_have_a_name_or_its_own_file() {
    let saved = Saved::folder(&Tiny::new(true), &["F32"], 1);
    let choices =
        json!([{ "name": "tools", "template": "t" }, { "name": "default", "template": "d" }]);
    saved.set("tokenizer_config.json", json!({ "chat_template": choices }));
    assert_eq!(prompt(&saved, "q"), ids("d"));
    let source = "{{ messages[-1].content }}{{ 'y' * strftime_now('%Y') | length }}<e>\n";
    fs::write(saved.file("chat_template.jinja"), source).unwrap();
    assert_eq!(prompt(&saved, "q"), ids("q y y y y <e>"));
    fs::write(saved.file("chat_template.jinja"), "\u{feff}{% if true %}\r\nd{% endif %}\r\n")
        .unwrap();
    assert_eq!(prompt(&saved, "q"), ids("d"));
}

#[test]
fn a_character_is_written_once_it_is_whole() {
    let text = text_of(&Saved::folder(&Tiny::new(true), &["F32"], 1));
    assert_eq!(streamed(&text, &ids("a Ã © Ġ Ã b Ã")), "aé \u{fffd}b\u{fffd}");
}

#[test]
fn sentence_piece_merges_by_score_and_spells_the_rest_in_bytes() {
    let tokens = [
        "<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", "▁", "a", "b", "▁a", "ab", "<", "s", ">", "<s",
    ];
    let changes = json!({
        "tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [2, 3, 3, 6, 6, 1, 1, 1, 1, 1, 1, 1, 1, 1],
        "tokenizer.ggml.scores": [0., 0., 0., 0., 0., -9., -9., -9., -2., -1., -9., -9., -9., -3.],
        "tokenizer.ggml.bos_token_id": null,
    });
    let text = text_of(&Saved::gguf(&Tiny::new(true), &["F32"], changes));
    assert_eq!(text.plain("ab aé<s>zz").unwrap(), [1, 5, 9, 8, 3, 4, 13, 12, 0]);
    assert_eq!(streamed(&text, &[8, 8, 3, 4, 3, 9]), "a aé\u{fffd}ab");
    assert!(text.is_end(2));
}

#[test]
fn the_settings_say_where_sentence_piece_puts_a_space() {
    let saved = Saved::folder(&Tiny::new(true), &["F32"], 1);
    let model = json!({ "vocab": { "<s>": 0, "<u>": 1, "<a>": 2, "<e>": 3, "▁": 4, "q": 5 } });
    let normalizer = json!({ "type": "Prepend", "prepend": "▁" });
    saved.set(
        "tokenizer.json",
        json!({ "model": model, "normalizer": normalizer, "pre_tokenizer": null }),
    );
    fs::write(saved.file("chat_template.jinja"), "q<a>q").unwrap();
    for (changes, expected) in [
        (json!({}), &[4, 5, 2, 4, 5][..]),
        (json!({ "tokenizer_class": "LlamaTokenizer" }), &[4, 5, 2, 5]),
        (json!({ "legacy": true }), &[4, 5, 2, 4, 5]),
        (json!({ "add_prefix_space": false }), &[5, 2, 5]),
    ] {
        saved.set("tokenizer_config.json", changes);
        assert_eq!(prompt(&saved, ""), expected);
    }
}
