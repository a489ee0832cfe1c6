//! The forward pass against plain arithmetic, and the choice of a token.

use chat::{BlockFormat, Sampling, Sequence};
use serde_json::json;
use tensor_core::__private::with_candidate;
use tensor_core::prelude::*;

use crate::files::Saved;
use crate::model::{BASE, CONTEXT, Tiny, VOCABULARY};
use crate::{load, support};

const EXACT: f64 = 2e-4;
/// A product with blocks rounds its input to 8 bits. The logits spread over about 5.
const ROUNDED: f64 = 0.15;
/// Both kinds of product, each with an empty cache or a used one.
const SHORT: [usize; 4] = [6, 1, 7, 2];

/// Reads so many tokens at a time, and compares the logits after each part.
fn compare(
    tiny: &Tiny,
    saved: &Saved,
    quantise: Option<BlockFormat>,
    parts: &[usize],
    tolerance: f64,
    device: &Device,
) {
    let mut random = fastrand::Rng::with_seed(1);
    let ids: Vec<_> =
        (0..parts.iter().sum()).map(|_: usize| random.u32(..VOCABULARY as u32)).collect();
    let (expected, model) = (tiny.logits(&ids), load(saved, quantise, device).unwrap());
    let mut sequence = Sequence::new(&model.weights).unwrap();
    for len in parts {
        let start = sequence.tokens().len();
        let logits = sequence.extend(&ids[start..start + len]).unwrap().to_contiguous().unwrap();
        support::assert_close(&logits, tolerance, |[id]| expected[start + len - 1][id]);
    }
}

fn on_each_device(test: impl Fn(&Device)) {
    test(&Device::cpu());
    // Timing every candidate at every size would take most of the run.
    support::gpus().iter().for_each(|gpu| with_candidate(0, || test(gpu)));
}

#[test]
fn shards_of_each_float_match_a_plain_forward_pass() {
    let tiny = Tiny::new(false);
    let saved = Saved::folder(&tiny, &["BF16", "F16", "F32"], 2);
    on_each_device(|device| compare(&tiny, &saved, None, &SHORT, EXACT, device));
}

#[test]
fn a_prompt_of_several_chunks_grows_the_cache_to_the_context() {
    let tiny = Tiny::new(true);
    let saved = Saved::folder(&tiny, &["F32"], 1);
    on_each_device(|device| compare(&tiny, &saved, None, &[9, CONTEXT - 10, 1], EXACT, device));
}

#[test]
fn gguf_files_match_it_in_each_format() {
    let tiny = Tiny::new(true);
    let mixed = ["Q4_0", "F16", "Q8_0", "BF16", "F32"];
    for (formats, tolerance) in
        [(&["F16"][..], EXACT), (&["Q8_0"], ROUNDED), (&["Q4_0"], ROUNDED), (&mixed, ROUNDED)]
    {
        let saved = Saved::gguf(&tiny, formats, json!({}));
        on_each_device(|device| compare(&tiny, &saved, None, &SHORT, tolerance, device));
    }
}

#[test]
fn quantising_as_it_loads_gives_the_size_of_the_blocks() {
    let (tiny, cpu) = (Tiny::new(false), Device::cpu());
    let size = |saved: &Saved, quantise| load(saved, quantise, &cpu).unwrap().weights.bytes();
    for (format, saved) in [
        (BlockFormat::Q8_0, Saved::folder(&tiny, &["BF16"], 1)),
        (BlockFormat::Q4_0, Saved::gguf(&tiny, &["F16"], json!({}))),
    ] {
        compare(&tiny, &saved, Some(format), &SHORT, ROUNDED, &cpu);
        let in_blocks = Saved::gguf(&tiny, &[&format.to_string()], json!({}));
        assert_eq!(size(&saved, Some(format)), size(&in_blocks, None));
        assert!(size(&saved, Some(format)) < size(&saved, None) * 6 / 10);
    }
}

#[test]
fn each_spelling_of_a_scaled_rope_is_followed() {
    let (mut tiny, cpu) = (Tiny::new(true), Device::cpu());
    let check = |tiny: &Tiny, saved: &Saved| compare(tiny, saved, None, &[16], EXACT, &cpu);
    let with = |tiny: &Tiny, changes| {
        let saved = Saved::folder(tiny, &["F32"], 1);
        saved.set("config.json", changes);
        saved
    };
    let linear = Saved::gguf(&tiny, &["F32"], json!({ "llama.rope.scaling.factor": 4.0 }));
    tiny.divisors = [4.0; 4];
    check(&tiny, &linear);
    check(&tiny, &with(&tiny, json!({ "rope_scaling": { "type": "linear", "factor": 4 } })));

    // Within 64 positions the four pairs turn 10.2, 2.154, 0.46 and 0.10 times.
    let kept = (2.154_06 - 1.0) / (4.0 - 1.0);
    tiny.divisors = [1.0, 1.0 / (kept + (1.0 - kept) / 8.0), 8.0, 8.0];
    let rope = json!({
        "rope_type": "llama3", "rope_theta": BASE, "factor": 8.0, "low_freq_factor": 1.0,
        "high_freq_factor": 4.0, "original_max_position_embeddings": 64,
    });
    check(&tiny, &with(&tiny, json!({ "rope_theta": null, "rope_parameters": rope })));
    check(&tiny, &Saved::gguf(&tiny, &["F32"], json!({})));
}

#[test]
fn draws_follow_the_temperature_and_the_cuts() {
    let logits = [0.1f32, 0.4, 0.2, 0.3].map(f32::ln);
    for (temperature, top_k, top_p, weights) in [
        (0.0, None, None, [0.0, 1.0, 0.0, 0.0]),
        (1.0, None, None, [1.0, 4.0, 2.0, 3.0]),
        (0.5, None, None, [1.0, 16.0, 4.0, 9.0]),
        (1.0, Some(3), None, [0.0, 4.0, 2.0, 3.0]),
        (1.0, None, Some(0.6), [0.0, 4.0, 0.0, 3.0]),
    ] {
        let sampling = Sampling::new(temperature, top_k, top_p).unwrap();
        let (mut shares, mut random) = ([0.0; 4], fastrand::Rng::with_seed(3));
        for _ in 0..4000 {
            shares[sampling.choose(Slice::from(&logits), &mut random).unwrap() as usize] +=
                1.0 / 4000.0;
        }
        let expected = weights.map(|it| it / weights.iter().sum::<f64>());
        let is_close = shares.iter().zip(expected).all(|(a, b): (&f64, f64)| (a - b).abs() < 0.025);
        assert!(is_close, "{shares:?} is not {expected:?}");
    }
}

#[test]
fn each_device_takes_the_first_peak_and_refuses_damaged_logits() {
    on_each_device(|device| {
        let choose = |sampling: Sampling, peaks: &[(usize, f32)]| {
            let mut logits = vec![-50.0; 5003];
            peaks.iter().for_each(|&(id, logit)| logits[id] = logit);
            let logits = Tensor::from_vec(logits, [5003]).unwrap().to(device).unwrap();
            sampling.choose(logits.view(), &mut fastrand::Rng::with_seed(5))
        };
        assert_eq!(choose(Sampling::GREEDY, &[(4100, 2.0), (77, 2.0), (3, 1.0)]).unwrap(), 77);
        assert_eq!(choose(Sampling::new(1.0, None, None).unwrap(), &[(5002, 2.0)]).unwrap(), 5002);
        for damaged in [f32::NAN, f32::INFINITY] {
            let error = choose(Sampling::GREEDY, &[(3, 1.0), (4999, damaged)]).unwrap_err();
            assert!(error.to_string().contains("damaged"), "{error}");
        }
    });
}
