//! Writes random kernels, each with the same source as ordinary Rust and a call of either.

use super::Generator;

const GRAMMAR: &str = concat!(
    include_str!("../grammar/statements.grammar"),
    include_str!("../grammar/values.grammar"),
    include_str!("../grammar/types.grammar"),
    include_str!("../grammar/tiles.grammar"),
    include_str!("../grammar/aimed.grammar"),
);

/// A kernel takes the first, and those that it names. Each has its `#[shape]`, its type, and the
/// pool in `tests/forms/arguments.rs` that fills it.
const VIEWS: [(&str, &str, &str, &str); 20] = [
    ("a", "h, w", "Slice<u32, 2>", "WORDS"),
    ("across", "w, h", "Slice<u32, 2>", "WORDS"),
    ("padded", "h + 1, w + 2", "impl View<u32, 2>", "WORDS"),
    ("any", "..dims", "Slice<u32, R>", "WORDS"),
    ("b", "w", "Slice<i32, 1>", "SIGNED"),
    ("f", "h, w", "Slice<f32, 2>", "QUARTERS"),
    ("g", "h, w", "Slice<f32, 2>", "REALS"),
    ("narrow", "h, w", "Slice<f16, 2>", "F16_QUARTERS"),
    ("coarse", "h, w", "Slice<bf16, 2>", "BF16_QUARTERS"),
    ("brain", "h, w", "Slice<bf16, 2>", "BF16_REALS"),
    ("pairs", "h, w", "Slice<Pair, 2>", "PAIRS"),
    ("triples", "h, w", "Slice<[u32; 3], 2>", "TRIPLES"),
    ("cells", "h, w", "SliceMut<Cell, 2>", "CELLS"),
    ("grid", "h, w", "SliceMut<u32, 2>", "WORDS"),
    ("rows", "h", "SliceMut<u32, 1>", "WORDS"),
    ("cols", "w", "SliceMut<u32, 1>", "WORDS"),
    ("bins", "8", "SliceMut<u32, 1>", "WORDS"),
    ("sums", "..dims", "SliceMut<u32, R>", "WORDS"),
    ("real", "h, w", "SliceMut<f32, 2>", "REALS"),
    ("halves", "h, w", "SliceMut<f16, 2>", "F16_QUARTERS"),
];

/// Ordinary Rust would take these from the platform.
const OWN_FUNCTIONS: &str = "exp exp2 ln ln_1p sin cos tanh erfc atan2 powf";

/// The source of `count` kernels from the seed `first`, or of one for each aimed stage and as many others.
pub fn batch(first: u64, count: Option<u64>) -> String {
    let mut generator = Generator::new(GRAMMAR);
    let seeds = first..first + count.unwrap_or(2 * generator.rules_of("aimed") as u64);
    let modules: String = seeds.clone().map(|seed| module(&mut generator, seed)).collect();
    let cases: String = seeds.map(|seed| format!("seed_{seed}::CASE,\n")).collect();
    let counts: Vec<_> = generator.counts.into_iter().collect();
    format!(
        "{modules}
        pub const CASES: &[Case] = &[{cases}];
        pub const COUNTS: &[(&str, usize)] = &{counts:?};"
    )
}

/// A kernel, the same source as ordinary Rust, and the `Case` that calls either.
///
/// In each round of seeds, the first half take the aimed stages in turn. Those of round 0 are plain.
fn module(generator: &mut Generator, seed: u64) -> String {
    let aimed = generator.rules_of("aimed");
    let (round, position) = (seed as usize / (2 * aimed), seed as usize % (2 * aimed));
    let body = if position < aimed {
        generator.force("aimed", position);
        generator.write("aimed_kernel", if round == 0 { 0 } else { 4 + round % 4 * 4 }, seed)
    } else {
        generator.write("kernel", 8 + (round + position) % 4 * 6, seed)
    };
    let (body, nests) = (body.replace("; ", ";\n"), Vec::from_iter(generator.nests.clone()));
    let (mut helper, mut inline) = (String::new(), "");
    if names(&body, "helper") {
        let body = generator.write("helper", 8, seed);
        helper = format!("fn helper(p: u32, state: &mut u32) -> u32 {{ {body} }}");
        inline = "#[kernel(inline)]";
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let [tm, tn, tk] =
        [(); 3].map(|()| if round == 0 { 16 } else { [1, 3, 8, 16, 16, 32][random.usize(..6)] });
    let rank = if round == 0 { 2 } else { random.usize(1..=4) };
    let [plain_body, plain_helper] = [&body, &helper].map(|text| {
        let own = |text: String, name| text.replace(&format!(".{name}("), &format!(".own_{name}("));
        OWN_FUNCTIONS.split(' ').fold(text.clone(), own)
    });
    let Signature { generics, parameters, plain_parameters, extents, setup, arguments, outputs } =
        signature(&body, rank);
    format!(
        "mod seed_{seed} {{
            use crate::library::{{*, compiled::*}};
            use crate::{{Case, arguments::*}};
            const TM: usize = {tm}; const TN: usize = {tn}; const TK: usize = {tk};
            {inline} {helper}
            #[kernel]
            fn compiled{generics}({parameters}) -> u32 {{\n{body}\n}}

            mod plain {{
                use super::{{TM, TN, TK}};
                use crate::library::{{*, plain::*}};
                {plain_helper}
                pub fn run{generics}({plain_parameters}) -> u32 {{ {extents}\n{plain_body}\n}}
            }}

            pub const CASE: Case = Case {{
                seed: {seed}, round: {round}, nests: &{nests:?}, thresholds: &{thresholds:?},
                run: |it| {{
                    let (p, [h, w]) = (it.p, it.shape);
                    {setup}
                    let result = if it.is_plain {{ Ok(plain::run({arguments})) }} else {{ compiled({arguments}) }};
                    it.outcome(result, &mut [{outputs}])
                }},
            }};
        }}\n",
        thresholds = thresholds(&body),
    )
}

/// Pieces of source.
#[derive(Default)]
struct Signature {
    generics: &'static str,
    parameters: String,
    plain_parameters: String,
    /// Binds what `#[shape]` would.
    extents: String,
    /// Makes the arguments.
    setup: String,
    arguments: String,
    outputs: String,
}

fn signature(body: &str, rank: usize) -> Signature {
    let (mut it, is_generic) = (Signature::default(), names(body, "dims"));
    (it.parameters, it.arguments) = ("p: u32, ".into(), "p, ".into());
    it.extents += "let [h, w] = a.shape();";
    if is_generic {
        it.generics = "<const R: usize>";
        it.parameters += "at: [usize; R], ";
        it.arguments += "at, ";
        it.extents += "let dims = any.shape();";
        it.setup += &format!("let (dims, at) = it.generic::<{rank}>();");
    }
    it.plain_parameters = it.parameters.clone();
    for (name, shape, ty, pool) in VIEWS {
        if name != "a" && !names(body, name) && !(name == "any" && is_generic) {
            continue;
        }
        let (extents, view) = match name {
            "padded" => {
                ("[h, w]".into(), "view().through(Padded { before: [1, 0], after: [0, 2] })")
            }
            _ => (
                shape.strip_prefix("..").map_or(format!("[{shape}]"), Into::into),
                if ty.starts_with("SliceMut") { "view_mut()" } else { "view()" },
            ),
        };
        let binding = if view == "view_mut()" { "mut" } else { "" };
        it.parameters += &format!("#[shape({shape})] {binding} {name}: {ty}, ");
        it.plain_parameters += &format!("{binding} {name}: {ty}, ");
        it.setup += &format!("let mut {name} = it.guarded({extents}, &{pool});");
        it.arguments += &format!("{name}.{view}, ");
        if !binding.is_empty() {
            it.outputs += &format!("({name:?}, &mut {name}), ");
        }
    }
    it
}

/// Whether `name` is a variable or a function in `body`.
fn names(body: &str, name: &str) -> bool {
    let words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| *word == name).count() > body.matches(&format!(".{name}(")).count()
}

/// The shapes that the comments in `body` list.
fn thresholds(body: &str) -> Vec<[usize; 2]> {
    let shape = |word: &str| {
        let (h, w) = word.split_once('x')?;
        Some([h.parse().ok()?, w.parse().ok()?])
    };
    body.split_whitespace().filter_map(shape).collect()
}
