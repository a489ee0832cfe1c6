//! Compiles the workspace's kernels and random ones, so that the verifier sees each pass on them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ItemFn;
use syn::visit::{self, Visit};
use tensor_fuzz::{batch, gradient_batch, setting};

const SOURCES: [&str; 7] = [
    "src",
    "tensor-kernels/src",
    "tests/behaviour",
    "tests/derivatives",
    "tests/everyday",
    "tests/soundness",
    "ui-tests/tests/mistakes",
];

/// Each kernel with the arguments of its attribute.
#[derive(Default)]
pub struct Corpus(pub Vec<(TokenStream, ItemFn)>);

impl Visit<'_> for Corpus {
    fn visit_item_fn(&mut self, item: &ItemFn) {
        if let Some(attribute) = item.attrs.iter().find(|it| it.path().is_ident("kernel")) {
            let arguments = attribute.meta.require_list().map(|list| list.tokens.clone());
            let bare = ItemFn { attrs: Vec::new(), ..item.clone() };
            self.0.push((arguments.unwrap_or_default(), bare));
        }
        visit::visit_item_fn(self, item);
    }

    /// Some macros make a test of each kernel, which is followed by its arguments and a semicolon.
    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let tokens: Vec<_> = item.mac.tokens.clone().into_iter().collect();
        for case in tokens.split(|it| it.to_string() == ";") {
            let end =
                case.iter().position(|it| it.to_string().starts_with('{')).map_or(0, |it| it + 1);
            syn::parse2(case[..end].iter().cloned().collect())
                .iter()
                .for_each(|it| self.visit_item_fn(it));
        }
    }
}

impl Corpus {
    fn of(files: impl IntoIterator<Item = String>) -> Self {
        let mut corpus = Self::default();
        files.into_iter().for_each(|text| corpus.visit_file(&syn::parse_file(&text).unwrap()));
        corpus
    }

    pub fn of_workspace() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let entries = SOURCES.iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|it| it == "rs"));
        paths.sort();
        Self::of(paths.iter().map(|path| std::fs::read_to_string(path).unwrap()))
    }

    fn assert_verified(self) {
        assert!(self.0.len() >= 100);
        let broken = self.0.iter().filter(|(arguments, item)| {
            let expand = || crate::expand(arguments.clone(), item.to_token_stream());
            catch_unwind(AssertUnwindSafe(expand)).is_err()
        });
        let broken: Vec<_> = broken.map(|(_, item)| item.to_token_stream().to_string()).collect();
        assert!(broken.is_empty(), "\n{}", broken.join("\n\n"));
    }
}

#[test]
fn each_pass_keeps_the_rules_on_the_workspaces_kernels() {
    Corpus::of_workspace().assert_verified();
}

#[test]
fn each_pass_keeps_the_rules_on_random_kernels() {
    Corpus::of([batch(setting("FUZZ_FIRST", 0), Some(100))]).assert_verified();
}

#[test]
fn each_pass_keeps_the_rules_on_random_derivatives_and_none_is_refused() {
    let corpus =
        Corpus::of([gradient_batch(setting("FUZZ_FIRST", 0), Some(setting("FUZZ_COUNT", 100)))]);
    let broken = corpus.0.iter().filter_map(|(arguments, item)| {
        let expand =
            || crate::expand(arguments.clone(), item.to_token_stream()).unwrap().to_string();
        let expanded =
            catch_unwind(AssertUnwindSafe(expand)).unwrap_or("compile_error: a panic".into());
        let error = expanded.split_once("compile_error")?.1.split('}').next()?;
        Some(format!("{}: {error}", item.sig.ident))
    });
    assert_eq!(broken.collect::<Vec<_>>(), [""; 0]);
}
