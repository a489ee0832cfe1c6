//! Writes the batch of kernels that `tests/forms` compares: `FUZZ_COUNT` of them, whose seeds start
//! at `FUZZ_FIRST`.

#[path = "src/lib.rs"]
mod generator;

use std::path::Path;
use std::{env, fs};

use generator::{Generator, setting};

const PARAMETERS: &str = "p: u32, #[shape(h, w)] a: Slice<u32, 2>, #[shape(w)] b: Slice<i32, 1>,
    #[shape(h, w)] f: Slice<f32, 2>, #[shape(h, w)] mut grid: SliceMut<u32, 2>,
    #[shape(h)] mut rows: SliceMut<u32, 1>, #[shape(w)] mut cols: SliceMut<u32, 1>,
    #[shape(8)] mut bins: SliceMut<u32, 1>";

fn main() {
    println!("cargo::rerun-if-env-changed=FUZZ_FIRST");
    println!("cargo::rerun-if-env-changed=FUZZ_COUNT");
    let first = setting("FUZZ_FIRST", 0);
    let seeds = first..first + setting("FUZZ_COUNT", 24);
    let mut generator = Generator::new(include_str!("kernels.grammar"));
    let modules: String = seeds.clone().map(|seed| module(&mut generator, seed)).collect();
    let cases: String = seeds.map(|seed| format!("case!({seed}, seed_{seed}),\n")).collect();
    let counts: Vec<_> = generator.counts.into_iter().collect();
    let batch = format!(
        "{modules}
        pub const CASES: &[Case] = &[{cases}];
        pub const COUNTS: &[(&str, usize)] = &{counts:?};"
    );
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("batch.rs"), batch).unwrap();
}

/// A kernel, and the same source as ordinary Rust.
fn module(generator: &mut Generator, seed: u64) -> String {
    let body = generator.write("kernel", 16 + seed as usize % 4 * 8, seed).replace("; ", ";\n");
    let mut helper = String::new();
    if body.contains("helper(") {
        let body = generator.write("helper", 12, seed);
        helper = format!("fn helper(p: u32, state: &mut u32) -> u32 {{ {body} }}");
    }
    let inline = if helper.is_empty() { "" } else { "#[kernel(inline)]" };
    let plain = ["h, w", "h", "w", "8"]
        .iter()
        .fold(PARAMETERS.to_owned(), |text, shape| text.replace(&format!("#[shape({shape})]"), ""));
    let long_loops = [
        "par(w",
        "par(h",
        "par([h",
        "par([w",
        "par([1",
        "..w",
        "shape()",
        "_unchecked",
        "a.at(",
        "add_to",
    ];
    let long_loops: usize = long_loops.iter().map(|start| body.matches(start).count()).sum();
    format!(
        "mod seed_{seed} {{
            pub const LONG_LOOPS: usize = {long_loops};
            use crate::library::{{*, compiled::*}};
            {inline} {helper}
            #[kernel]
            pub fn compiled({PARAMETERS}) -> u32 {{\n{body}\n}}

            pub mod plain {{
                use crate::library::{{*, plain::*}};
                {helper}
                pub fn run({plain}) -> u32 {{ let [h, w] = a.shape();\n{body}\n}}
            }}
        }}\n"
    )
}
