//! GGUF files.

use tensor_core::ErrorKind::{Format, Shape, Unsupported};
use tensor_core::Gguf;
use tensor_core::GgufValue::{Float, Integer, List, Text};
use tensor_core::prelude::*;

use crate::support::{assert_refused, assert_table, fixture};

#[test]
fn what_the_gguf_package_wrote_loads() -> Result<(), Error> {
    let path = fixture("model.gguf");
    // SAFETY: nothing writes the fixtures.
    for mut model in [unsafe { Gguf::map(&path) }?, Gguf::load(&path)?] {
        assert_eq!(model.names().collect::<Vec<_>>(), ["f16", "f32", "i32", "weight"]);
        assert_table::<f16>(&model.get("f16")?);
        assert_table::<f32>(&model.get("f32")?);
        assert_table::<i32>(&model.get("i32")?);
        assert_eq!(model.metadata("llama.block_count"), Some(&Integer(30)));
        assert_eq!(model.metadata("llama.rope.freq_base"), Some(&Float(0.5)));
        assert_eq!(
            model.metadata("tokenizer.ggml.tokens"),
            Some(&List(vec![Text("a".into()), Text("é".into())]))
        );

        let weight = model.blocks("weight")?;
        assert_eq!(
            (weight.format, &weight.shape[..], weight.bytes.shape()),
            ("Q8_0", &[3, 64][..], &[3, 2, 34][..])
        );
        assert_eq!(
            weight.bytes.to_vec::<u8>()?,
            [&f16::ONE.to_le_bytes()[..], &[127; 32]].concat().repeat(6)
        );
        assert_refused(model.get("weight"), Unsupported, &["model.gguf", "`weight`", "Q8_0"]);
        assert_refused(model.blocks("bias"), Format, &["model.gguf", "`bias`"]);

        let mut part = [0; 3];
        model.read_bytes("weight", 34, &mut part)?;
        assert_eq!(part, [0, 0x3c, 127]);
        assert_refused(
            model.read_bytes("weight", 202, &mut part),
            Shape,
            &["`weight`", "204 bytes"],
        );
        assert_eq!(model.take_metadata("llama.block_count"), Some(Integer(30)));
        assert_eq!(
            model.keys().filter(|it| it.starts_with("llama.")).collect::<Vec<_>>(),
            ["llama.rope.freq_base"]
        );
    }
    assert_refused(Gguf::load(fixture("model.safetensors")), Format, &["not a GGUF file"]);
    Ok(())
}

#[test]
fn damage_is_an_error_or_leaves_tensors_inside_the_file() {
    let (whole, file) =
        (std::fs::read(fixture("model.gguf")).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let load = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Gguf::load(&file)
    };
    let data_end = whole.iter().rposition(|it| *it != 0).unwrap();
    for at in 0..=data_end {
        assert_refused(load(&whole[..at]), Format, &["cut short"]);
        for byte in [0, 1, 0x7f, 0xff] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            let Ok(model) = load(&damaged) else { continue };
            for name in model.names() {
                let blocks = model.blocks(name).map_or(0, |it| it.bytes.len());
                assert!(blocks < whole.len() && model.get(name).map_or(0, |it| it.len()) <= blocks);
            }
        }
    }
}

#[test]
fn any_key_loads_and_so_does_a_tensor_of_rank_0() -> Result<(), Error> {
    let long = |it: u64| it.to_le_bytes().to_vec();
    let word = |it: u32| it.to_le_bytes().to_vec();
    let text = |it: &str| [long(it.len() as u64), it.into()].concat();
    let start = [b"GGUF".to_vec(), word(3), long(1), long(1)];
    let entries = [text("gpt-oss.RAG"), word(4), word(7), text("one"), word(0), word(0), long(0)];
    let mut bytes = [start.concat(), entries.concat()].concat();
    bytes.resize(bytes.len().next_multiple_of(32), 0);
    bytes.extend(1.5f32.to_le_bytes());

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let model = Gguf::load(&file)?;
    assert_eq!(model.metadata("gpt-oss.RAG"), Some(&Integer(7)));
    assert_eq!(model.get("one")?.view::<f32, 0>()?[[]], 1.5);

    bytes[4..8].reverse();
    std::fs::write(&file, &bytes).unwrap();
    assert_refused(Gguf::load(&file), Format, &["big-endian"]);
    Ok(())
}
