//! Turns a function's body into the IR, and refuses what the language does not have.
//!
//! It is an interpreter over [`Val`]s: whatever has no run-time form, such as a closure or a view
//! of a view, stays symbolic and is expanded where it is used.

mod batch;
mod call;
mod callee;
mod chain;
mod choice;
mod consumers;
mod control;
mod derived;
mod expression;
mod extents;
mod fold;
mod late;
mod layout;
mod location;
mod long_product;
mod macros;
mod method;
mod numbers;
mod option;
mod parallel;
mod pattern;
mod product;
mod prologue;
mod reduction;
mod search;
mod selection;
mod sequence;
mod standard;
mod swap;
mod tile;
mod value;
mod view;
mod view_methods;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;

use crate::ir::{
    Block, Builder, Expr, Function, Guess, Kind, Memory, MemoryId, Named, Point, Var, Variables,
};
use crate::signature::contract::{Comparison, Expected, Extents};
use crate::signature::{Signature, is_number_parameter};
use crate::source::Spot;
use control::Frame;
use late::Change;
pub use numbers::arity_of;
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

/// What an earlier reading of the same source has shown.
#[derive(Clone, Default)]
pub struct Hints {
    /// The methods whose receivers may not have the built-in of that name.
    pub not_built_in: HashSet<Spot>,
    /// The receivers that would race if their methods changed them.
    pub only_read: HashSet<Spot>,
    /// The helpers that have their positions already.
    pub helpers: Vec<syn::Path>,
    /// Whether a `collect` keeps its axes, so that a derivative can solve for its indices.
    pub keeps_axes: bool,
}

struct Parser<'a> {
    hints: &'a Hints,
    signature: &'a Signature,
    own_name: &'a syn::Ident,
    b: Builder<'a>,
    memories: Vec<Memory>,
    helpers: Vec<syn::Path>,
    built_ins: Vec<Named>,
    declared: Vec<(Var, syn::Type)>,
    guesses: Vec<(Span, Guess)>,
    receivers: Vec<Span>,
    /// The values that Rust could change in place and a kernel cannot, each with what holds it.
    frozen: HashMap<Var, &'static str>,
    claimed: Vec<Span>,
    tries: Vec<Span>,
    indexed: Vec<Span>,
    swaps: swap::Swaps,
    batches: HashMap<Var, batch::Batch>,
    /// The extents that a contract names at the end of each shape of generic rank.
    named_last_axes: HashMap<Var, Vec<Var>>,
    /// Whether only the reference form runs what is being read.
    is_printing: bool,
    scope: Scope,
    frames: Vec<Frame>,
    /// Inside a closure: the variables and the memories below these are captured.
    captured_below: Option<(Var, MemoryId)>,
    /// Inside a closure: the variables that its caller has passed by `&mut`.
    lent: Vec<Var>,
    /// Every write so far, in the order of the source.
    changes: Vec<Change>,
    /// The elements of each array that was written out.
    parts: HashMap<Var, Vec<Var>>,
    /// For each variable that is known to be an array: its length, its elements' length, and so on.
    lengths: HashMap<Var, Vec<Len>>,
    /// The values that follow from shapes and scalar parameters alone.
    fixed_at_launch: HashSet<Var>,
    /// The extents below which each point of a `par` of generic rank stays.
    whole_points: HashMap<Var, Var>,
    /// Where each name in a contract gets its value.
    named_extents: HashMap<Var, Extents>,
    comparisons: Vec<Comparison>,
    /// The shape of each parameter that a kernel sees through a layout.
    laid_shapes: HashMap<MemoryId, Var>,
    /// The element types that `let`s and closures give to tiles.
    tile_elements: HashMap<MemoryId, syn::Type>,
    /// Whether the result is for the launcher, which words a broken contract better.
    is_for_launcher: bool,
    /// How many closures are being expanded inside each other.
    inlining: usize,
    errors: Vec<syn::Error>,
}

pub fn parse(item: &syn::ItemFn, signature: &Signature, hints: &Hints) -> syn::Result<Function> {
    let (mut function, _) =
        run(item, signature, hints, false, |parser| parser.function_body(&item.block))?;
    for path in signature.grad.iter().flat_map(|it| &it.by_hand).flatten() {
        function.helpers.extend((!function.helpers.contains(path)).then(|| path.clone()));
    }
    function.declared.push((function.result, signature.output.clone()));
    Ok(function)
}

/// What a kernel's launcher must compare. The function gives the expected values, in order: an
/// array of those that are extents, and a tuple of those that are shapes.
pub fn contracts(
    item: &syn::ItemFn,
    signature: &Signature,
    hints: &Hints,
) -> syn::Result<(Function, Vec<Comparison>)> {
    run(item, signature, hints, true, |parser| {
        let (mut extents, mut shapes) = (Vec::new(), Vec::new());
        for comparison in &parser.comparisons {
            if let Expected::Value(var) = comparison.expected {
                if comparison.actual.axis.is_some() { &mut extents } else { &mut shapes }.push(var);
            }
        }
        let extents = parser.point_as_array(&Point::Axes(extents));
        let shapes = parser.b.define(Kind::Unknown, Expr::Tuple(shapes));
        Ok(parser.b.define(Kind::Unknown, Expr::Tuple(vec![extents, shapes])))
    })
}

fn run(
    item: &syn::ItemFn,
    signature: &Signature,
    hints: &Hints,
    is_for_launcher: bool,
    body: impl FnOnce(&mut Parser<'_>) -> Parsed<Var>,
) -> syn::Result<(Function, Vec<Comparison>)> {
    let mut variables = Variables::default();
    let mut parser = Parser {
        signature,
        own_name: &item.sig.ident,
        b: Builder::new(&mut variables, item.sig.ident.span()),
        memories: Vec::new(),
        helpers: hints.helpers.clone(),
        hints,
        built_ins: Vec::new(),
        declared: Vec::new(),
        guesses: Vec::new(),
        receivers: Vec::new(),
        claimed: Vec::new(),
        tries: Vec::new(),
        indexed: Vec::new(),
        swaps: swap::Swaps::in_body(&item.block),
        batches: HashMap::new(),
        named_last_axes: HashMap::new(),
        is_printing: false,
        scope: Scope::default(),
        frames: Vec::new(),
        captured_below: None,
        lent: Vec::new(),
        changes: Vec::new(),
        frozen: HashMap::new(),
        parts: HashMap::new(),
        lengths: HashMap::new(),
        fixed_at_launch: HashSet::new(),
        whole_points: HashMap::new(),
        named_extents: HashMap::new(),
        comparisons: Vec::new(),
        laid_shapes: HashMap::new(),
        tile_elements: HashMap::new(),
        is_for_launcher,
        inlining: 0,
        errors: crate::attributes::check_function(item),
    };
    let parsed = parser.prologue().and_then(|inputs| Ok((inputs, body(&mut parser)?)));
    let Parser {
        mut b, memories, helpers, built_ins, comparisons, tile_elements, mut errors, ..
    } = parser;
    let Parser { declared, guesses, receivers, claimed, tries, indexed, swaps, .. } = parser;
    let body = b.open();
    let mut body = if errors.is_empty() { swaps.resolve(&mut b, body, &mut errors) } else { body };
    crate::errors::all(errors)?;
    let Ok((inputs, result)) = parsed else {
        unreachable!("a body that does not parse has reported why");
    };
    let parameters = signature.generics.type_params().map(|it| it.ident.clone());
    let number_types =
        parameters.filter(|it| is_number_parameter(it, &signature.generics)).collect();
    tile::declare_elements(&mut body, &tile_elements);
    let may_fuse = signature.may_fuse;
    let function = Function {
        variables,
        memories,
        inputs,
        helpers,
        built_ins,
        declared,
        number_types,
        guesses,
        receivers,
        claimed,
        tries,
        indexed,
        body,
        result,
        may_fuse,
        optimisations: Vec::new(),
        skeleton: None,
    };
    Ok((function, comparisons))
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

    fn note_built_in(&mut self, name: Named) {
        if !self.built_ins.contains(&name) {
            self.built_ins.push(name);
        }
    }

    fn bind(&mut self, name: &syn::Ident, value: Val) {
        self.scope = self.scope.with(name.clone(), value);
    }

    /// A name that no source can bind marks the scope of an `unsafe` block, closures included.
    fn unsafe_block(&mut self, block: &syn::ExprUnsafe) -> Parsed<Val> {
        self.scoped(|p| {
            p.bind(&syn::Ident::new("unsafe", block.unsafe_token.span), Val::UNIT);
            p.block(&block.block)
        })
    }

    /// rustc would check this too, but a user's own item of the same name could be safe to call.
    fn require_unsafe(&mut self, name: &syn::Ident) -> Parsed<()> {
        if self.scope.bindings().any(|(bound, _)| bound == "unsafe") {
            return Ok(());
        }
        self.error(name, format!("`{name}` is unsafe; write `unsafe {{ .. }}` around the call"))
    }
}
