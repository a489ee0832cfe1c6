//! `.npz` archives.

use tensor_core::ErrorKind::{Format, Io, Unsupported};
use tensor_core::Npz;
use tensor_core::prelude::*;

use crate::support::{assert_refused, assert_table, fixture};

#[test]
fn what_numpy_saved_loads() -> Result<(), Error> {
    assert_table::<i64>(&Npz::open(fixture("archive.npz"))?.get("table")?);
    let archive = Npz::open(fixture("compressed.npz"))?;
    assert_eq!(archive.names().collect::<Vec<_>>(), ["arr_0", "table", "text"]);
    assert_refused(archive.get("text"), Unsupported, &["compressed.npz", "`text`", "<U1"]);
    assert_refused(archive.get("bias"), Format, &["compressed.npz", "`bias`"]);
    assert_table::<i64>(&archive.get("arr_0")?.transpose(0, 1)?);
    assert_refused(Npz::open(fixture("missing.npz")), Io, &["missing.npz"]);
    assert_refused(Npz::open(fixture("bool.npy")), Format, &["not an `.npz`"]);
    Ok(())
}

#[test]
fn damage_never_gives_other_numbers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Npz::open(&file)?.get("table")
    };
    for name in ["archive.npz", "compressed.npz"] {
        let whole = std::fs::read(fixture(name)).unwrap();
        for at in 0..whole.len() {
            assert_refused(read(&whole[..at]), Format, &["cut short"]);
            let mut damaged = whole.clone();
            damaged[at] ^= 0x41;
            read(&damaged).iter().for_each(assert_table::<i64>);
        }
    }
}
