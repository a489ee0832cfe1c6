//! Appends statements to a block.

use std::mem;

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote};

use super::{
    Action, Applied, Axis, Block, Dispatch, Expr, Kind, Memory, MemoryId, Needs, Op, Origin, Place,
    Problem, Safety, Statement, Step, Var, Variables, Versions,
};
use crate::source::literal_len;

pub struct Builder<'a> {
    pub variables: &'a mut Variables,
    /// Where new statements come from in the source.
    pub span: Span,
    pub source: Option<TokenStream>,
    pub optimisations: Vec<Applied>,
    block: Block,
}

impl<'a> Builder<'a> {
    pub fn new(variables: &'a mut Variables, span: Span) -> Self {
        Self { variables, span, source: None, optimisations: Vec::new(), block: Block::new() }
    }

    pub fn note(&mut self, optimisation: &'static str) {
        self.optimisations.push((optimisation, self.span));
    }

    /// Starts an inner block, and gives the outer one for `close`.
    pub fn open(&mut self) -> Block {
        mem::take(&mut self.block)
    }

    /// Gives the inner block, and goes back to the outer one.
    pub fn close(&mut self, outer: Block) -> Block {
        mem::replace(&mut self.block, outer)
    }

    pub fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = self.open();
        fill(self);
        self.close(outer)
    }

    pub fn finish(self) -> Block {
        self.block
    }

    pub fn push(&mut self, action: Action) {
        self.block.push(Statement { action, span: self.span, source: self.source.clone() });
    }

    /// Replaces each statement of `block` by what `replace` pushes for it.
    pub fn rewrite(&mut self, block: Block, mut replace: impl FnMut(&mut Self, Action)) -> Block {
        let origin = (self.span, self.source.take());
        let rewritten = self.nested(|b| {
            for Statement { action, span, source } in block {
                (b.span, b.source) = (span, source);
                replace(b, action);
            }
        });
        (self.span, self.source) = origin;
        rewritten
    }

    pub fn extend(&mut self, block: Block) {
        self.block.extend(block);
    }

    /// A variable that a loop or a lambda will define.
    pub fn fresh(&mut self, kind: Kind) -> Var {
        self.variables.add(kind, self.span)
    }

    pub fn define(&mut self, kind: Kind, value: Expr) -> Var {
        let var = self.fresh(kind);
        if let Expr::Repeat { value, len } = &value {
            let each = self.variables[*value].least_numbers;
            self.variables[var].least_numbers = each.saturating_mul(literal_len(len).unwrap_or(1));
        }
        self.push(Action::Let { var, value });
        var
    }

    /// Defines `var`, which exists already, as a copy of `value`.
    pub fn alias(&mut self, var: Var, value: Var) {
        self.push(Action::Let { var, value: Expr::Read(value.into()) });
    }

    pub fn read(&mut self, place: impl Into<Place>) -> Var {
        let place = place.into();
        let kind =
            if place.path.is_empty() { self.variables[place.var].kind } else { Kind::Unknown };
        self.define(kind, Expr::Read(place))
    }

    /// An element of an array of `usize`, at an index that is known to be inside.
    pub fn coordinate(&mut self, array: Var, axis: Var) -> Var {
        self.define(Kind::Usize, Expr::Read(Place::from(array).then(Step::Index(axis))))
    }

    pub fn mutable(&mut self, initial: Var) -> Var {
        let var = self.read(initial);
        self.variables[var].mutable = true;
        var
    }

    pub fn assign(&mut self, place: impl Into<Place>, value: Var) {
        self.push(Action::Assign { place: place.into(), value });
    }

    pub fn constant(&mut self, kind: Kind, tokens: TokenStream) -> Var {
        let var = self.define(kind, Expr::Constant(tokens.clone()));
        self.variables[var].constant = Some(tokens);
        var
    }

    pub fn boolean(&mut self, value: bool) -> Var {
        self.constant(Kind::Unknown, quote!(#value))
    }

    pub fn index(&mut self, value: usize) -> Var {
        let var = self.constant(Kind::Usize, Literal::usize_suffixed(value).into_token_stream());
        self.variables[var].literal = Some(value as i128);
        var
    }

    pub fn op(&mut self, op: Op, operands: &[Var]) -> Var {
        self.op_with(op, operands, Safety::Unknown)
    }

    /// An operation that cannot fault where its value is used.
    pub fn exact(&mut self, op: Op, operands: &[Var]) -> Var {
        self.op_with(op, operands, Safety::Proved)
    }

    fn op_with(&mut self, op: Op, operands: &[Var], safety: Safety) -> Var {
        let kind = op.kind(self.variables[operands[0]].kind);
        self.define(kind, Expr::of_numbers(op, operands.to_vec(), safety))
    }

    pub fn convert(&mut self, op: Op, target: syn::Type, value: Var) -> Var {
        self.conversion((op, Dispatch::Number), target, value)
    }

    pub fn conversion(
        &mut self,
        (op, dispatch): (Op, Dispatch),
        target: syn::Type,
        value: Var,
    ) -> Var {
        let (target, operands) = (Some(Box::new(target)), vec![value]);
        self.define(
            Kind::Unknown,
            Expr::Op { op, target, operands, safety: Safety::Unknown, dispatch },
        )
    }

    pub fn is_zero(&self, var: Var) -> bool {
        self.variables[var].literal == Some(0)
    }

    /// How many `usize` values are in `start..end`.
    pub fn count(&mut self, start: Var, end: Var) -> Var {
        if self.is_zero(start) { end } else { self.op(Op::Span, &[start, end]) }
    }

    pub fn when(&mut self, condition: Var, fill: impl FnOnce(&mut Self)) {
        let then = self.nested(fill);
        self.push(Action::If { condition, then, otherwise: Block::new() });
    }

    pub fn choose(&mut self, condition: Var, [then, otherwise]: [Var; 2]) -> Var {
        let chosen = self.mutable(otherwise);
        self.when(condition, |b| b.assign(chosen, then));
        self.read(chosen)
    }

    pub fn versions(&mut self, needs: Needs, then: Block, otherwise: Block) {
        self.push(Action::Versions(Box::new(Versions { needs, then, otherwise })));
    }

    pub fn require(&mut self, condition: Var, problem: Problem, message: String) {
        let otherwise = self.nested(|b| b.push(Action::Fail { problem, message }));
        self.push(Action::If { condition, then: Block::new(), otherwise });
    }

    /// Declares scratch memory of one axis.
    pub fn scratch(&mut self, memories: &mut Vec<Memory>, name: &str, len: Var) -> MemoryId {
        let (memory, name) = (MemoryId(memories.len()), syn::Ident::new(name, self.span));
        memories.push(Memory::local(name, Origin::Scratch, vec![len]));
        self.push(Action::Scratch { memory, extents: vec![len], element: None });
        memory
    }

    pub fn tile(&mut self, memories: &mut Vec<Memory>, extents: [Var; 2]) -> MemoryId {
        let (memory, name) = (MemoryId(memories.len()), syn::Ident::new("tile", self.span));
        memories.push(Memory::local(name, Origin::Tile, extents.into()));
        self.push(Action::Scratch { memory, extents: extents.into(), element: None });
        memory
    }

    /// A new name for a type, which `same_type` ties to those of variables.
    pub fn witness(&mut self) -> Var {
        let witness = self.fresh(Kind::Unknown);
        self.push(Action::Witness(witness));
        witness
    }

    pub fn same_type(&mut self, witness: Var, var: Var) {
        self.push(Action::SameType { witness, var });
    }

    /// A new axis over `0..end`.
    pub fn axis_below(&mut self, end: Var) -> Axis {
        Axis { counter: self.fresh(Kind::Usize), start: self.index(0), end }
    }

    pub fn repeat(&mut self, axis: Axis, fill: impl FnOnce(&mut Self)) {
        let body = self.nested(fill);
        self.push(Action::For { axis, body });
    }
}
