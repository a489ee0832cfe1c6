//! Each module imports only those that come before it in its list. Test code is exempt.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[test]
fn tensor_core() {
    let layers = "error fault scoped switch optimisations geometry
        element allocation ops par tile
        program cpu record dispatch
        gpu_compiler gpu_driver gpu
        device view tensor
        launch standard layout derivative interop convert";
    // The supertrait of `Value` gives each value its form in SIMD lanes.
    let expected = ["element::value imports cpu::lanes"];
    assert_eq!(upward_imports("tensor-core/src/lib.rs", layers), expected);
}

#[test]
fn the_gpu_compiler() {
    let layers = "capabilities plan shader analysis lower explain";
    assert_eq!(upward_imports("tensor-core/src/gpu_compiler/mod.rs", layers), [""; 0]);
}

#[test]
fn tensor_macros() {
    let layers =
        "errors source attributes items ir signature parse analyse loops schedule differentiate lower emit
        pipeline describe methods derive";
    assert_eq!(upward_imports("tensor-macros/src/lib.rs", layers), [""; 0]);
}

/// `layers` lists the modules that `root` declares. A name that `root` re-exports counts as an
/// import of the module that it comes from.
fn upward_imports(root: &str, layers: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let layers: Vec<&str> = layers.split_whitespace().collect();
    let rank = |name: &String| layers.iter().position(|layer| layer == name);
    let mut source = Source::default();
    source.read(&root, root.parent().unwrap(), &[]);
    let listed: BTreeSet<String> = layers.iter().map(|&layer| layer.into()).collect();
    assert_eq!(source.layers, listed, "the list must have each module of {}", root.display());

    let is_in_root = |module: &[String]| module.first().and_then(rank).is_none();
    let mut exports = HashMap::new();
    for (_, path) in source.imports.iter().filter(|(module, _)| is_in_root(module)) {
        if let [layer, .., name] = &path[..]
            && rank(layer).is_some()
        {
            exports.entry(name).or_insert(&path[..]);
        }
    }
    let mut found = BTreeSet::new();
    for (module, path) in source.imports.iter().filter(|(module, _)| !is_in_root(module)) {
        assert_ne!(path, &["*"], "{} imports every layer", module.join("::"));
        // Leading segments may be modules of re-exports, such as `prelude`.
        let origin = (0..path.len()).find_map(|at| match rank(&path[at]) {
            Some(_) => Some(&path[at..]),
            None => exports.get(&path[at]).copied(),
        });
        if let Some(origin) = origin.filter(|origin| rank(&origin[0]) > rank(&module[0])) {
            let origin = origin[..origin.len().min(2)].join("::");
            found.insert(format!("{} imports {origin}", module.join("::")));
        }
    }
    found.into_iter().collect()
}

#[derive(Default)]
struct Source {
    /// The root's modules that have files of their own.
    layers: BTreeSet<String>,
    /// A module and a path that it names, both from the root.
    imports: Vec<(Vec<String>, Vec<String>)>,
}

impl Source {
    fn read(&mut self, file: &Path, folder: &Path, module: &[String]) {
        self.scan(std::fs::read_to_string(file).unwrap().parse().unwrap(), folder, module);
    }

    /// It works on tokens, so that it sees the paths in macros too.
    fn scan(&mut self, tokens: TokenStream, folder: &Path, module: &[String]) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            let from_first = std::mem::replace(&mut rest, after);
            match (first, after) {
                (TokenTree::Group(group), _) if is_for_tests(group.stream()) => {
                    rest = &after[after.iter().position(ends_item).map_or(0, |end| end + 1)..];
                }
                (TokenTree::Group(group), _) => self.scan(group.stream(), folder, module),
                (TokenTree::Ident(word), [TokenTree::Ident(name), body, more @ ..])
                    if word == "mod" =>
                {
                    let name = name.to_string();
                    let (inner, folder) =
                        ([module, std::slice::from_ref(&name)].concat(), folder.join(&name));
                    if let TokenTree::Group(body) = body {
                        self.scan(body.stream(), &folder, &inner);
                    } else {
                        let flat = folder.with_extension("rs");
                        let file = if flat.exists() { flat } else { folder.join("mod.rs") };
                        self.read(&file, &folder, &inner);
                        self.layers.extend(module.is_empty().then_some(name));
                    }
                    rest = more;
                }
                (TokenTree::Ident(word), _) if word == "use" && module.is_empty() => {
                    rest = self.path(after, Vec::new(), module);
                }
                (TokenTree::Ident(word), [_, ..]) if word == "crate" || word == "super" => {
                    rest = self.path(from_first, module.to_vec(), module);
                }
                _ => {}
            }
        }
    }

    /// Notes the path or the tree of paths that starts `tokens`, and gives the tokens after it.
    fn path<'a>(
        &mut self,
        tokens: &'a [TokenTree],
        mut path: Vec<String>,
        module: &[String],
    ) -> &'a [TokenTree] {
        let [first, rest @ ..] = tokens else { return tokens };
        match first {
            TokenTree::Group(group) => {
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                for branch in inner.split(|token| is(token, ',')) {
                    self.path(branch, path.clone(), module);
                }
                return rest;
            }
            TokenTree::Ident(word) if word == "crate" => path.clear(),
            TokenTree::Ident(word) if word == "super" => drop(path.pop()),
            TokenTree::Ident(word) if word == "self" => {}
            _ => path.push(first.to_string()),
        }
        match rest {
            [a, b, rest @ ..] if is(a, ':') && is(b, ':') => self.path(rest, path, module),
            _ => {
                self.imports.push((module.to_vec(), path));
                rest
            }
        }
    }
}

fn is_for_tests(attribute: TokenStream) -> bool {
    let text = attribute.to_string().replace(' ', "");
    text == "cfg(test)" || text.starts_with("cfg(all(test,")
}

fn ends_item(token: &TokenTree) -> bool {
    is(token, ';') || matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace)
}

fn is(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == symbol)
}
