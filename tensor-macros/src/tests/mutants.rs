//! Damages the workspace's kernels at random. The macro must answer each with code or with an
//! error. `FUZZ_MUTANTS` sets how many there are, and `FUZZ_FIRST` the first seed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ItemFn};
use tensor_fuzz::setting;

use super::corpus::Corpus;

/// Calls a function on each expression, the innermost first.
struct EachExpression<F>(F);

impl<F: FnMut(&mut Expr)> VisitMut for EachExpression<F> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        self.0(expr);
    }
}

fn expressions(item: &ItemFn) -> Vec<Expr> {
    let mut all = Vec::new();
    EachExpression(|expr: &mut Expr| all.push(expr.clone())).visit_item_fn_mut(&mut item.clone());
    all
}

/// Replaces one expression by one of `donor`'s.
fn graft(mut item: ItemFn, donor: &ItemFn, random: &mut Rng) -> TokenStream {
    let (mut left, graft) =
        (random.usize(..=expressions(&item).len()), random.choice(expressions(donor)));
    let replace = |expr: &mut Expr| {
        if let (0, Some(graft)) = (left, &graft) {
            *expr = graft.clone();
        }
        left = left.wrapping_sub(1);
    };
    EachExpression(replace).visit_item_fn_mut(&mut item);
    item.into_token_stream()
}

fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let with_contents = |token: TokenTree| match &token {
        TokenTree::Group(group) => [flattened(group.stream()), vec![token]].concat(),
        _ => vec![token],
    };
    tokens.into_iter().flat_map(with_contents).collect()
}

/// Replaces the token that `left` counts down to, in the order of `flattened`, and drops `extra`
/// tokens after it.
fn splice(tokens: TokenStream, left: &mut usize, with: &[TokenTree], extra: usize) -> TokenStream {
    let (mut spliced, mut tokens) = (TokenStream::new(), tokens.into_iter());
    while let Some(mut token) = tokens.next() {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), splice(group.stream(), left, with, extra)).into();
        }
        if *left == 0 {
            spliced.extend(with.iter().cloned());
            tokens.by_ref().take(extra).for_each(drop);
        } else {
            spliced.extend([token]);
        }
        *left = left.wrapping_sub(1);
    }
    spliced
}

/// A change that leaves a function which still parses, since rustc passes the macro no other.
fn mutate(item: &ItemFn, donor: &ItemFn, random: &mut Rng) -> ItemFn {
    const ODD: &str = "0 8 9 255 18446744073709551615 340282366920938463463374607431768211456 1e99 \
                       _ () [] {} [0; 0] (()) self Self crate r#fn true return break continue 'a";
    let spare = [flattened(donor.to_token_stream()), flattened(ODD.parse().unwrap())];
    loop {
        let tokens = if random.bool() {
            graft(item.clone(), donor, random)
        } else {
            let pool = &spare[usize::from(random.u8(..4) == 0)];
            let start = random.usize(..pool.len());
            let with = &pool[start..pool.len().min(start + random.usize(..3))];
            let mut left = random.usize(..flattened(item.to_token_stream()).len());
            splice(item.to_token_stream(), &mut left, with, random.usize(..4).saturating_sub(1))
        };
        if let Ok(mutant) = syn::parse2(tokens) {
            return mutant;
        }
    }
}

#[test]
fn no_mutant_makes_the_macro_panic() {
    let (Corpus(kernels), first) = (Corpus::of_workspace(), setting("FUZZ_FIRST", 0));
    let (mut findings, mut accepted) = (Vec::new(), 0);
    for seed in first..first + setting("FUZZ_MUTANTS", 300) {
        let random = &mut Rng::with_seed(seed);
        let (arguments, mut item) = kernels[random.usize(..kernels.len())].clone();
        for _ in 0..random.usize(1..3) {
            // Its own parts name what is in scope, and so get further into the compiler.
            let other = &kernels[random.usize(..kernels.len())].1;
            item = mutate(&item, if random.u8(..4) == 0 { other } else { &item }, random);
        }
        let source = item.into_token_stream();
        match catch_unwind(AssertUnwindSafe(|| crate::expand(arguments, source.clone()))) {
            Ok(Ok(code)) => {
                accepted += usize::from(
                    crate::source::mention(&code, &syn::parse_quote!(compile_error)).is_none(),
                )
            }
            Ok(Err(_)) => {}
            Err(_) => findings.push(format!("seed {seed}: {source}")),
        }
    }
    println!("{accepted} mutants of {} kernels were compiled, and the rest refused", kernels.len());
    assert!(findings.is_empty(), "\n{}", findings.join("\n\n"));
}
