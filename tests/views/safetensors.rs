//! `.safetensors` files.

use tensor_core::ErrorKind::{Format, Io, Limit, ReadOnly, Unsupported};
use tensor_core::SafeTensors;
use tensor_core::prelude::*;

use crate::allocations::counting_bytes;
use crate::support::{assert_refused, assert_table, fixture};

fn map(name: &str) -> Result<SafeTensors, Error> {
    // SAFETY: nothing writes the fixtures.
    unsafe { SafeTensors::map(fixture(name)) }
}

fn load_bytes(bytes: &[u8]) -> Result<SafeTensors, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    SafeTensors::load(&file)
}

fn file_of(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn entry(name: &str, dtype: &str, len: u64, [start, end]: [u64; 2]) -> String {
    format!(r#""{name}":{{"dtype":"{dtype}","shape":[{len}],"data_offsets":[{start},{end}]}}"#)
}

#[test]
fn what_pytorch_saved_loads() -> Result<(), Error> {
    for model in [map("model.safetensors")?, SafeTensors::load(fixture("model.safetensors"))?] {
        macro_rules! by_name {
            ($($T:ty),*) => {$(assert_table::<$T>(&model.get(stringify!($T))?);)*};
        }
        by_name!(f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);
        assert_eq!(model.get("bool")?.to_vec::<bool>()?, [false, true, false, true, false, true]);
        assert_eq!(model.get("rank_0")?.view::<f32, 0>()?[[]], 2.5);
        assert_eq!(model.get("empty")?.view::<f32, 3>()?.shape(), [2, 0, 3]);
        assert_eq!(model.names().take(3).collect::<Vec<_>>(), ["bf16", "bool", "empty"]);
        assert_eq!((model.metadata("format"), model.metadata("other")), (Some("pt"), None));
    }
    Ok(())
}

#[test]
fn a_mapped_tensor_is_read_only_and_keeps_the_file_mapped() -> Result<(), Error> {
    let model = map("model.safetensors")?;
    let mut tensor = model.get("f64")?;
    assert_eq!(tensor.as_ptr(), model.get("f64")?.as_ptr());
    drop(model);
    assert_table::<f64>(&tensor);
    assert_refused(tensor.view_mut::<f64, 2>(), ReadOnly, &["read-only", "to_contiguous"]);
    tensor.to_contiguous()?.view_mut::<f64, 2>()?.fill(0.0)
}

#[test]
fn data_that_rust_cannot_view_in_place_is_copied() -> Result<(), Error> {
    let entries = [entry("flags", "BOOL", 3, [0, 3]), entry("x", "F64", 1, [3, 11])].join(",");
    for padding in 0..8 {
        let header = format!("{{{entries}}}{}", " ".repeat(padding));
        let model =
            load_bytes(&file_of(&header, &[&[0, 1, 9], &2.5_f64.to_le_bytes()[..]].concat()))?;
        assert_eq!(model.get("flags")?.to_vec::<bool>()?, [false, true, true]);
        assert_eq!(model.get("x")?.view::<f64, 1>()?[[0]], 2.5);
        assert!(model.get("x")?.is_aligned(8));
    }
    Ok(())
}

#[test]
fn errors_name_the_file_and_the_tensor() -> Result<(), Error> {
    let model = map("model.safetensors")?;
    let other = map("sharded.safetensors.index.json")?.get("other");
    assert_refused(other, Unsupported, &["e5m2.safetensors", "`other`", "F8_E4M3FNUZ"]);
    assert_refused(model.get("bias"), Format, &["model.safetensors", "`bias`"]);
    assert_refused(map("missing.safetensors"), Io, &["missing.safetensors"]);
    assert_refused(map("archive.npz"), Format, &["not a safetensors file"]);
    Ok(())
}

#[test]
fn a_file_of_any_other_length_is_refused() {
    let whole = file_of(&format!("{{{}}}", entry("x", "U16", 2, [0, 4])), &[0; 4]);
    for len in 0..whole.len() {
        assert_refused(load_bytes(&whole[..len]), Format, &["cut short"]);
    }
    assert!(load_bytes(&whole).is_ok());
    assert_refused(load_bytes(&[whole, vec![0]].concat()), Format, &["take 4 bytes, and 5 follow"]);
}

#[test]
fn a_false_claim_is_refused_without_allocating_it() {
    let claim = |entries: &[String]| file_of(&format!("{{{}}}", entries.join(",")), &[0; 4]);
    let eighth = (1 << 61) - 1;
    let nearly_all_addresses: Vec<_> = (0..8)
        .map(|n| entry(&n.to_string(), "U8", eighth, [n * eighth, (n + 1) * eighth]))
        .collect();
    for (file, part) in [
        (claim(&[entry("x", "U8", 1 << 30, [0, 1 << 30])]), "1073741824 bytes, and 4 follow"),
        (claim(&[entry("x", "U8", 1 << 30, [0, 4])]), "bad safetensors header"),
        (claim(&[entry("x", "U8", 4, [0, 4]), entry("y", "U8", 2, [2, 4])]), "`y`"),
        (claim(&nearly_all_addresses), "and 4 follow"),
        (vec![0xff; 10], "18446744073709551615 bytes, and 2 follow"),
    ] {
        let (result, bytes) = counting_bytes(|| load_bytes(&file));
        assert_refused(result, Format, &[part]);
        assert!(bytes < 1 << 20, "{bytes} bytes for {part}");
    }
}

#[test]
fn a_header_over_the_limit_is_refused_before_the_file_is_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, 100_000_001_u64.to_le_bytes()).unwrap();
    file.as_file().set_len(200_000_000).unwrap();
    let (result, bytes) = counting_bytes(|| SafeTensors::load(&file));
    assert_refused(result, Limit, &["100000001 bytes", "the most is 100000000"]);
    assert!(bytes < 1 << 20, "{bytes} bytes");
}

#[test]
fn an_index_opens_all_its_shards() -> Result<(), Error> {
    let model = map("sharded.safetensors.index.json")?;
    assert_eq!((model.names().len(), model.metadata("format")), (10, Some("pt")));
    for name in ["e4m3.values", "e5m2.values"] {
        assert_eq!(model.get(name)?.shape(), [256]);
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(fixture("model.safetensors"), folder.path().join("a.safetensors")).unwrap();
    let open = |text: &str| {
        std::fs::write(folder.path().join("index.json"), text).unwrap();
        SafeTensors::load(folder.path().join("index.json"))
    };
    let index =
        |name: &str, file: &str| format!("\u{feff}{{\"weight_map\":\r\n{{{name:?}: {file:?}}}}}");
    assert_table::<f32>(&open(&index("f32", "a.safetensors"))?.get("f32")?);
    assert_refused(
        open(&index("bias", "a.safetensors")),
        Format,
        &["index.json", "`bias`", "a.safetensors"],
    );
    assert_refused(open(&index("f32", "b.safetensors")), Io, &["b.safetensors"]);
    assert_refused(open(&index("f32", "../a.safetensors")), Format, &["its own folder"]);
    assert_refused(open("[1]"), Format, &["`weight_map`"]);
    Ok(())
}

#[test]
fn what_is_saved_loads_again() -> Result<(), Error> {
    let (model, folder) = (map("model.safetensors")?, tempfile::tempdir().unwrap());
    let path = folder.path().join("saved.safetensors");
    let mut all: Vec<_> = model.names().map(|name| (name, model.get(name).unwrap())).collect();
    all.push(("a \"turned\" one", model.get("f32")?.to(&Device::best())?.transpose(0, 1)?));
    SafeTensors::save(&path, all.iter().map(|(name, it)| (name, it)), &[("format", "pt")])?;

    let (_, first) = &all[0];
    assert_refused(
        SafeTensors::save(&path, [("a", first), ("a", first)], &[]),
        Format,
        &["`a`", "taken"],
    );
    let wide = DynTensor::load_npy(fixture("complex_f64.npy"))?;
    assert_refused(
        SafeTensors::save(&path, [("z", &wide)], &[]),
        Unsupported,
        &["`z`", "Complex<f64>"],
    );
    assert_refused(SafeTensors::save(path.join("below"), [("a", first)], &[]), Io, &["below"]);

    let saved = SafeTensors::load(&path)?;
    assert_eq!((saved.names().len(), saved.metadata("format")), (all.len(), Some("pt")));
    all.iter().try_for_each(|(name, it)| saved.get(name).map(|found| assert_eq!(found, *it)))
}
