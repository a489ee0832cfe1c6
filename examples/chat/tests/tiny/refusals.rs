//! What it cannot run gets one line that names the cause.

use std::fs;

use serde_json::json;
use tensor_core::Device;

use crate::command::run;
use crate::files::Saved;
use crate::load;
use crate::model::{HIDDEN, Tiny, WIDTH, Weight};

#[track_caller]
fn refused(saved: &Saved, arguments: &[&str], cause: &str) {
    let ran = run(saved, arguments, "why");
    let message = ran.errors;
    assert_eq!((ran.code, ran.out.len(), message.lines().count()), (Some(1), 0, 1), "{message}");
    assert!(message.contains(cause), "`{cause}` is missing from: {message}");
}

#[test]
fn settings_of_a_folder() {
    let tiny = Tiny::new(true);
    let config = [
        (json!({ "model_type": "qwen2" }), "architecture `qwen2`"),
        (
            json!({ "architectures": ["LlamaForTokenClassification"] }),
            "LlamaForTokenClassification",
        ),
        (json!({ "hidden_act": "gelu" }), "`hidden_act` is \"gelu\""),
        (json!({ "attention_bias": true }), "`attention_bias` is true"),
        (json!({ "sliding_window": 4 }), "`sliding_window` is 4"),
        (json!({ "quantization_config": { "quant_method": "awq" } }), "awq"),
        (json!({ "rope_scaling": { "rope_type": "yarn" } }), "rope scaling `yarn`"),
        (json!({ "rope_parameters": { "partial_rotary_factor": 0.5 } }), "`partial_rotary_factor`"),
        (json!({ "rope_theta": 0 }), "above zero"),
        (json!({ "num_attention_heads": 0 }), "number of heads is 0"),
        (json!({ "num_key_value_heads": 3 }), "3 key-value heads do not divide 4"),
        (json!({ "head_dim": 1u64 << 60 }), "width of a head"),
        (json!({ "hidden_size": "wide" }), "`hidden_size`"),
        (json!({ "intermediate_size": 64 }), "has the shape [96, 64], and must have [64, 64]"),
        (json!({ "num_hidden_layers": 1 }), "`model.layers.1.input_layernorm.weight`"),
        (json!({ "num_hidden_layers": 1 << 20 }), "`model.layers.2.input_layernorm.weight`"),
        (json!({ "tie_word_embeddings": false }), "`lm_head.weight`"),
    ];
    let template = |source: &str| json!({ "chat_template": source });
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let others = [
        ("generation_config.json", json!({ "repetition_penalty": 1.1 }), "`repetition_penalty`"),
        (
            "tokenizer.json",
            json!({ "model": { "type": "Unigram", "vocab": [["a", 0]] } }),
            "`Unigram`",
        ),
        (
            "tokenizer.json",
            json!({ "model": { "vocab": { "a": 0 }, "merges": ["a a"] } }),
            "\"aa\"",
        ),
        ("tokenizer.json", json!({ "model": { "vocab": { "a": 7 } } }), "count up from zero"),
        ("tokenizer_config.json", template("{% for %}"), "syntax error"),
        ("tokenizer_config.json", template(endless), "fuel"),
        ("tokenizer_config.json", template(""), "template is empty"),
        ("tokenizer_config.json", template("{{ '' }}"), "no tokens"),
    ];
    for (file, changes, cause) in
        config.map(|(it, cause)| ("config.json", it, cause)).into_iter().chain(others)
    {
        let saved = Saved::folder(&tiny, &["F32"], 1);
        saved.set(file, changes);
        refused(&saved, &[], cause);
    }
    let sharded = Saved::folder(&tiny, &["F32"], 2);
    sharded.set("model.safetensors.index.json", json!({ "weight_map": { "a": "../b" } }));
    refused(&sharded, &[], "`../b` is no file in its own folder");
}

#[test]
fn settings_of_a_gguf_file() {
    let tiny = Tiny::new(true);
    for (key, value, cause) in [
        ("general.architecture", json!("gemma2"), "architecture `gemma2`"),
        ("split.count", json!(3), "one of 3 parts"),
        ("llama.expert_count", json!(8), "`llama.expert_count`"),
        ("llama.rope.scaling.type", json!("yarn"), "rope scaling `yarn`"),
        ("llama.rope.dimension_count", json!(4), "`llama.rope.dimension_count` is 4"),
        ("llama.block_count", json!(-1), "`llama.block_count` has the wrong type"),
        ("llama.context_length", json!(null), "`llama.context_length` is missing"),
        ("general.sampling.min_p", json!(0.5), "`general.sampling.min_p` is 0.5"),
        ("tokenizer.ggml.model", json!("bert"), "tokenizer `bert`"),
        ("tokenizer.ggml.pre", json!("falcon"), "pre-tokenizer `falcon`"),
        ("tokenizer.ggml.token_type", json!([1]), "has 1 entries for 40 tokens"),
        ("tokenizer.ggml.eos_token_id", json!(40), "is 40, which is no token"),
    ] {
        refused(&Saved::gguf(&tiny, &["F16"], json!({ key: value })), &[], cause);
    }
}

#[test]
fn tensors() {
    let mut tiny = Tiny::new(true);
    refused(&Saved::gguf(&tiny, &["Q8_0", "Q5_0"], json!({})), &[], "block type Q5_0");
    refused(&Saved::folder(&tiny, &["F64"], 1), &[], "holds f64");
    refused(&Saved::gguf(&tiny, &["Q4_0"], json!({})), &["--quantise", "q8_0"], "already Q4_0");
    tiny.weights.get_mut("model.norm").unwrap().numbers[3] = f32::NAN;
    refused(&Saved::folder(&tiny, &["F32"], 1), &[], "a logit is NaN");
    let extra = Weight { shape: vec![WIDTH], numbers: vec![1.0; WIDTH] };
    tiny.weights.insert("model.layers.0.self_attn.q_norm".into(), extra);
    refused(&Saved::gguf(&tiny, &["F16"], json!({})), &[], "`blk.0.attn_q_norm.weight`");
}

#[test]
fn rows_that_are_not_whole_blocks() {
    let mut tiny = Tiny::new(true);
    for weight in tiny.weights.values_mut() {
        weight.shape.iter_mut().filter(|it| **it == HIDDEN).for_each(|it| *it = 40);
        weight.numbers.truncate(weight.shape.iter().product());
    }
    let saved = Saved::folder(&tiny, &["F32"], 1);
    saved.set("config.json", json!({ "intermediate_size": 40 }));
    refused(&saved, &["--quantise", "q4_0"], "down_proj.weight` cannot be Q4_0: its rows of 40");
}

#[test]
fn options() {
    let mut saved = Saved::folder(&Tiny::new(true), &["F32"], 1);
    refused(&saved, &[" "], "the question is empty");
    refused(&saved, &["--temperature", "-1"], "must be zero or more");
    refused(&saved, &["--system", "be brief"], "no system turns");
    refused(&saved, &["--perplexity", "input", "--passage", "8"], "has 3 tokens");
    saved.path = saved.file("absent");
    refused(&saved, &[], "is no file or folder");
}

#[test]
fn files_that_are_cut_short() {
    let tiny = Tiny::new(true);
    let cut = |saved: &Saved, name: &str| {
        let whole = fs::read(saved.file(name)).unwrap();
        fs::write(saved.file(name), &whole[..whole.len() - 40]).unwrap();
        refused(saved, &[], name);
    };
    let folder = Saved::folder(&tiny, &["F32"], 1);
    for name in ["model.safetensors", "tokenizer_config.json", "tokenizer.json", "config.json"] {
        cut(&folder, name);
    }
    cut(&Saved::gguf(&tiny, &["Q4_0"], json!({})), "tiny.gguf");
}

#[test]
fn damage_to_a_gguf_header_never_panics() {
    let saved = Saved::gguf(&Tiny::new(true), &["F16"], json!({}));
    let (whole, mut random) = (fs::read(&saved.path).unwrap(), fastrand::Rng::with_seed(5));
    let refusals = (0..100).filter(|_| {
        let mut damaged = whole.clone();
        damaged[random.usize(..2500)] = random.u8(..);
        fs::write(&saved.path, damaged).unwrap();
        load(&saved, None, &Device::cpu()).is_err()
    });
    assert!(refusals.count() > 50);
}
