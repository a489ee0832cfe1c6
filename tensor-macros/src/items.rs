//! Moves the items of inner blocks to the top of a function's body, where every form can see them.

use std::mem;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Ident, Item, ItemFn, Result, Stmt, UseTree};

use crate::source::names_in;

/// An item gets another name if its own is also used outside its block.
pub fn hoist(function: &mut ItemFn) -> Result<()> {
    let mut hoister = Hoister { function, items: Vec::new(), errors: Vec::new() };
    let mut body = (*function.block).clone();
    visit_mut::visit_block_mut(&mut hoister, &mut body);
    let Hoister { items, errors, .. } = hoister;
    body.stmts.splice(..0, items);
    *function.block = body;
    crate::errors::all(errors)
}

struct Hoister<'a> {
    function: &'a ItemFn,
    items: Vec<Stmt>,
    errors: Vec<Error>,
}

impl VisitMut for Hoister<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let mut names = Vec::new();
        for statement in &mut block.stmts {
            if let Stmt::Item(item) = statement {
                self.names_of(item, &mut names);
            }
        }
        let count = |all: &[Ident], name| all.iter().filter(|it| *it == name).count();
        if !names.is_empty() {
            let (inside, anywhere) = (names_in(block), names_in(self.function));
            for name in names.iter().filter(|it| count(&inside, *it) < count(&anywhere, *it)) {
                let other = format_ident!("{name}_{}", self.items.len());
                *block = syn::parse2(renamed(block.to_token_stream(), name, &other))
                    .unwrap_or_else(|_| block.clone());
            }
        }
        let (items, rest) =
            mem::take(&mut block.stmts).into_iter().partition(|it| matches!(it, Stmt::Item(_)));
        self.items.extend::<Vec<_>>(items);
        block.stmts = rest;
        visit_mut::visit_block_mut(self, block);
    }

    // These go to rustc as they are.
    fn visit_item_mut(&mut self, _: &mut Item) {}
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
}

impl Hoister<'_> {
    fn names_of(&mut self, item: &mut Item, names: &mut Vec<Ident>) {
        match item {
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Fn(ItemFn { sig: syn::Signature { ident, .. }, .. })
            | Item::Mod(syn::ItemMod { ident, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => names.push(ident.clone()),
            Item::Use(import) => self.imported(&mut import.tree, names),
            Item::Impl(_) => {}
            other => self.refuse(other),
        }
    }

    /// Writes each name as `name as name`, so that only the second is renamed.
    fn imported(&mut self, tree: &mut UseTree, names: &mut Vec<Ident>) {
        match tree {
            UseTree::Path(path) => self.imported(&mut path.tree, names),
            UseTree::Group(group) => group.items.iter_mut().for_each(|it| self.imported(it, names)),
            UseTree::Name(syn::UseName { ident }) if ident != "self" => {
                names.push(ident.clone());
                *tree = syn::parse_quote!(#ident as #ident);
            }
            UseTree::Rename(it) => names.extend((it.rename != "_").then(|| it.rename.clone())),
            other => self.refuse(other),
        }
    }

    fn refuse(&mut self, at: &impl ToTokens) {
        let message = "in an inner block, this could change what a name means; move it to the top of the function";
        self.errors.push(Error::new_spanned(at, message));
    }
}

/// Leaves alone a field, a method, a later segment of a path, and what `as` renames.
fn renamed(tokens: TokenStream, name: &Ident, other: &Ident) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is = |at: usize, mark: char| matches!(tokens.get(at), Some(TokenTree::Punct(it)) if it.as_char() == mark);
    let is_word =
        |at: usize, word: &str| matches!(tokens.get(at), Some(TokenTree::Ident(it)) if it == word);
    let changed = tokens.iter().enumerate().map(|(at, token)| match token {
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), renamed(group.stream(), name, other));
            inner.set_span(group.span());
            inner.into()
        }
        TokenTree::Ident(found) if found == name => {
            let [last, before] = [1, 2].map(|back| at.wrapping_sub(back));
            let is_member =
                (is(last, '.') && !is(before, '.')) || (is(last, ':') && is(before, ':'));
            let is_imported = is_word(at + 1, "as") && is_word(at + 2, &name.to_string());
            let mut other = if is_member || is_imported { found } else { other }.clone();
            other.set_span(found.span());
            other.into()
        }
        _ => token.clone(),
    });
    changed.collect::<TokenStream>()
}
