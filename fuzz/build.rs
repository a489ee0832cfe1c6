//! Writes the batch of kernels that `tests/forms` compares: `FUZZ_COUNT` of them, whose seeds start
//! at `FUZZ_FIRST`.

#[path = "src/lib.rs"]
mod generator;

use std::path::Path;
use std::{env, fs};

use generator::{batch, setting};

fn main() {
    println!("cargo::rerun-if-env-changed=FUZZ_FIRST");
    println!("cargo::rerun-if-env-changed=FUZZ_COUNT");
    let count = env::var_os("FUZZ_COUNT").map(|_| setting("FUZZ_COUNT", 0));
    let path = Path::new(&env::var("OUT_DIR").unwrap()).join("batch.rs");
    fs::write(path, batch(setting("FUZZ_FIRST", 0), count)).unwrap();
}
