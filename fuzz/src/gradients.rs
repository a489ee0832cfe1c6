//! Writes random kernels of floats that have derivatives.

use super::Generator;

const GRAMMAR: &str = include_str!("../grammar/gradients.grammar");
/// How many there are unless a count is given.
const HANDFUL: u64 = 12;

/// The source of `count` kernels from the seed `first`, each with the `Case` that calls it.
pub fn gradient_batch(first: u64, count: Option<u64>) -> String {
    let (mut generator, seeds) = (Generator::new(GRAMMAR), first..first + count.unwrap_or(HANDFUL));
    let kernels = seeds.clone().map(|seed| {
        let body = generator.write("kernel", 6 + seed as usize % 4 * 4, seed).replace("; ", ";\n");
        format!(
            "#[kernel(grad(a, b, s))]
            fn seed_{seed}(
                #[shape(h, w)] a: Slice<f64, 2>, #[shape(w)] b: Slice<f64, 1>, s: f64,
                #[shape(h, w)] picks: Slice<u32, 2>,
                #[shape(h, w)] mut grid: SliceMut<f64, 2>, #[shape(h, h)] mut square: SliceMut<f64, 2>,
                #[shape(h)] mut rows: SliceMut<f64, 1>, #[shape(w)] mut cols: SliceMut<f64, 1>,
            ) -> f64 {{\n{body}\n}}\n"
        )
    });
    let kernels: String = kernels.collect();
    let cases: String = seeds.map(|seed| format!("case!({seed}, seed_{seed}),\n")).collect();
    let counts: Vec<_> = generator.counts.into_iter().collect();
    format!(
        "{kernels}
        pub const CASES: &[Case] = &[{cases}];
        pub const COUNTS: &[(&str, usize)] = &{counts:?};"
    )
}
