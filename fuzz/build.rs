//! Writes the kernels that `tests/forms` and `tests/gradients` check: `FUZZ_COUNT` for each, whose seeds
//! start at `FUZZ_FIRST`.

#[path = "src/lib.rs"]
mod generator;

use std::path::Path;
use std::{env, fs};

use generator::{batch, gradient_batch, setting};

fn main() {
    println!("cargo::rerun-if-env-changed=FUZZ_FIRST");
    println!("cargo::rerun-if-env-changed=FUZZ_COUNT");
    let count = env::var_os("FUZZ_COUNT").map(|_| setting("FUZZ_COUNT", 0));
    let (folder, first) = (env::var("OUT_DIR").unwrap(), setting("FUZZ_FIRST", 0));
    fs::write(Path::new(&folder).join("batch.rs"), batch(first, count)).unwrap();
    fs::write(Path::new(&folder).join("gradients.rs"), gradient_batch(first, count)).unwrap();
}
