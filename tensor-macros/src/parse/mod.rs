//! Turns a function's body into the IR, and refuses what the language does not have.
//!
//! It is an interpreter over [`Val`]s: whatever has no run-time form, such as a closure or a view
//! of a view, stays symbolic and is expanded where it is used.

mod call;
mod control;
mod expression;
mod location;
mod macros;
mod method;
mod parallel;
mod pattern;
mod prologue;
mod sequence;
mod value;
mod view;
mod view_methods;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use quote::ToTokens;

use crate::ir::{Block, Builder, Function, Memory, Var, Variables};
use crate::signature::Signature;
use control::Frame;
use value::{Len, Scope, Val};

/// Why there is no value.
#[derive(Clone, Copy)]
enum Stop {
    /// Control never gets here.
    Diverged,
    /// An error is already on the list.
    Reported,
}

type Parsed<T> = Result<T, Stop>;

struct Parser<'a> {
    signature: &'a Signature,
    own_name: &'a syn::Ident,
    b: Builder<'a>,
    memories: Vec<Memory>,
    helpers: Vec<syn::Path>,
    scope: Scope,
    frames: Vec<Frame>,
    /// Inside a closure: the variables below this one are captured.
    captured_below: Option<Var>,
    /// The elements of each array that was written out.
    parts: HashMap<Var, Vec<Var>>,
    /// For each variable that is known to be an array: its length, its elements' length, and so on.
    lengths: HashMap<Var, Vec<Len>>,
    /// The values that follow from shapes and scalar parameters alone.
    fixed_at_launch: HashSet<Var>,
    /// The extents below which each point of a `par` of generic rank stays.
    whole_points: HashMap<Var, Var>,
    /// How many closures are being expanded inside each other.
    inlining: usize,
    errors: Vec<syn::Error>,
}

pub fn parse(item: &syn::ItemFn, signature: &Signature) -> syn::Result<Function> {
    let mut variables = Variables::default();
    let mut parser = Parser {
        signature,
        own_name: &item.sig.ident,
        b: Builder::new(&mut variables, item.sig.ident.span()),
        memories: Vec::new(),
        helpers: Vec::new(),
        scope: Scope::default(),
        frames: Vec::new(),
        captured_below: None,
        parts: HashMap::new(),
        lengths: HashMap::new(),
        fixed_at_launch: HashSet::new(),
        whole_points: HashMap::new(),
        inlining: 0,
        errors: Vec::new(),
    };
    let parsed =
        parser.prologue().and_then(|inputs| Ok((inputs, parser.function_body(&item.block)?)));
    let Parser { b, memories, helpers, errors, .. } = parser;
    crate::errors::all(errors)?;
    let Ok((inputs, result)) = parsed else {
        unreachable!("a body that does not parse has reported why");
    };
    let body = b.finish();
    Ok(Function { variables, memories, inputs, helpers, body, result })
}

impl Parser<'_> {
    fn error<T>(&mut self, at: impl ToTokens, message: impl Display) -> Parsed<T> {
        self.errors.push(syn::Error::new_spanned(at, message));
        Err(Stop::Reported)
    }

    /// Forgets the names that `parse` binds.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let parsed = parse(self);
        self.scope = outer;
        parsed
    }

    /// Gathers what `parse` emits into a block of its own.
    fn inner<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> (Block, T) {
        let (outer, span) = (self.b.open(), self.b.span);
        let parsed = self.scoped(parse);
        self.b.span = span;
        (self.b.close(outer), parsed)
    }

    fn bind(&mut self, name: &syn::Ident, value: Val) {
        self.scope = self.scope.with(name.clone(), value);
    }
}
