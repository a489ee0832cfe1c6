//! Writes statements, to go just before a loop, that compute polynomials in what the loop does not
//! change.
//!
//! Nothing that it writes can fault. An atom that only the loop's body computes is right if the
//! body gets as far as computing it, and otherwise has some harmless value.

use std::collections::HashMap;

use proc_macro2::Span;

use super::atoms::{Atoms, Definition, Rule, USIZE_MAX};
use super::polynomial::{Atom, Poly};
use super::walk::Walker;
use crate::ir::{Action, Block, Builder, Expr, Kind, Memory, Op, Place, Point, Safety, Step, Var};

/// Recomputing a longer chain would cost more than the answer is worth.
const MAX_DEPTH: usize = 6;

/// The variables that hold atoms at one place in the function.
pub struct Holders(HashMap<Atom, Var>);

impl Walker<'_> {
    pub fn holders(&self) -> Holders {
        let held = self.in_scope.iter().rev().filter_map(|&var| {
            // Other iterations may be writing parts of a mutable array.
            let variable = &self.variables[var];
            let is_readable = !variable.mutable || variable.kind != Kind::Unknown;
            let atom = self.known_value(var)?.as_atom().filter(|_| is_readable)?;
            Some((atom, var))
        });
        Holders(held.collect())
    }

    pub fn recomputer(&mut self, holders: Holders, span: Span) -> Recomputer<'_> {
        Recomputer {
            b: Builder::new(self.variables, span),
            atoms: &self.prover.atoms,
            memories: self.memories,
            holders,
            computed: HashMap::new(),
        }
    }
}

impl Holders {
    pub fn can_compute(&self, atoms: &Atoms, value: &Poly) -> bool {
        self.within(atoms, value, MAX_DEPTH)
    }

    fn within(&self, atoms: &Atoms, value: &Poly, depth: usize) -> bool {
        let mut needed: Vec<_> = value.atoms().collect();
        for _ in 0..depth {
            needed.retain(|atom| !self.0.contains_key(atom) && atoms[*atom].tokens.is_none());
            needed.sort_unstable();
            needed.dedup();
            let mut operands = Vec::new();
            for atom in needed {
                match &atoms[atom].definition {
                    Some(definition) if can_repeat(atoms, definition) => {
                        operands.extend(definition.operands.iter().flat_map(Poly::atoms));
                    }
                    _ => return false,
                }
            }
            needed = operands;
        }
        needed.is_empty() && !value.is_lost()
    }
}

fn can_repeat(atoms: &Atoms, definition: &Definition) -> bool {
    match &definition.rule {
        Rule::Op(op, kind) => op.is_division() || !op.can_fault(*kind),
        Rule::Load(_) => definition.operands.iter().all(|it| atoms.is_number(it)),
        Rule::Extent(..) | Rule::Wrapped | Rule::Cast | Rule::Element | Rule::Field(_) => true,
        _ => false,
    }
}

pub struct Recomputer<'a> {
    pub b: Builder<'a>,
    atoms: &'a Atoms,
    memories: &'a [Memory],
    holders: Holders,
    computed: HashMap<Atom, Var>,
}

impl Recomputer<'_> {
    pub fn finish(self) -> Block {
        self.b.finish()
    }

    /// Two `usize` values whose difference is `value`, unless one has saturated.
    pub fn sides(&mut self, value: &Poly) -> (Var, Var) {
        let mut sums = [None, None];
        for &(monomial, coefficient) in value.terms() {
            let size = coefficient.abs().min(USIZE_MAX);
            let is_implicit = size == 1 && monomial.factors().next().is_some();
            let first = (!is_implicit).then(|| self.b.index(size as usize));
            // The products that make up this term, each with the side that it goes to.
            let mut products = vec![(first, usize::from(coefficient < 0))];
            for factor in monomial.factors() {
                let parts = self.unsigned_parts(factor);
                products = (products.iter())
                    .flat_map(|&(so_far, side)| {
                        parts.iter().enumerate().map(move |(flip, it)| (so_far, *it, side ^ flip))
                    })
                    .map(|(so_far, it, side)| (self.fold(Op::SaturatingMul, so_far, it), side))
                    .collect();
            }
            for (product, side) in products {
                sums[side] = product.and_then(|it| self.fold(Op::SaturatingAdd, sums[side], it));
            }
        }
        sums.map(|sum| sum.unwrap_or_else(|| self.b.index(0))).into()
    }

    /// A `bool` that is true only if `value >= 0`, and is so unless the terms outgrow `usize`.
    pub fn is_non_negative(&mut self, value: &Poly) -> Var {
        let (plus, minus) = self.sides(value);
        let unsaturated = self.b.index(usize::MAX - 1);
        let plus = self.b.op(Op::Min, &[plus, unsaturated]);
        self.b.op(Op::Ge, &[plus, minus])
    }

    pub fn fold(&mut self, op: Op, so_far: Option<Var>, next: Var) -> Option<Var> {
        Some(so_far.map_or(next, |so_far| self.b.op(op, &[so_far, next])))
    }

    /// The positive part of an atom, and for an `isize` the size of its negative part too.
    fn unsigned_parts(&mut self, atom: Atom) -> Vec<Var> {
        let value = self.atom(atom);
        if self.atoms[atom].kind != Kind::Isize {
            return vec![value];
        }
        let zero = self.wrapping(&Poly::default(), Kind::Isize);
        vec![self.b.op(Op::Span, &[zero, value]), self.b.op(Op::Span, &[value, zero])]
    }

    fn cast(&mut self, value: Var, kind: Kind) -> Var {
        if self.b.variables[value].kind == kind {
            return value;
        }
        let target = match kind {
            Kind::Isize => syn::parse_quote!(::core::primitive::isize),
            _ => syn::parse_quote!(::core::primitive::usize),
        };
        let cast = self.b.convert(Op::Cast, target, value);
        self.b.variables[cast].kind = kind;
        cast
    }

    /// `value` modulo 2^64, or the thing that it stands for if it is no number.
    fn wrapping(&mut self, value: &Poly, kind: Kind) -> Var {
        if let Some(atom) = value.as_atom().filter(|_| !self.atoms.is_number(value)) {
            return self.atom(atom);
        }
        let mut sum = None;
        for &(monomial, coefficient) in value.terms() {
            let is_implicit = coefficient == 1 && monomial.factors().next().is_some();
            let mut product = (!is_implicit).then(|| self.b.index(coefficient as usize));
            for factor in monomial.factors() {
                let factor = self.atom(factor);
                let factor = self.cast(factor, Kind::Usize);
                product = self.fold(Op::WrappingMul, product, factor);
            }
            sum = product.and_then(|product| self.fold(Op::WrappingAdd, sum, product));
        }
        let sum = sum.unwrap_or_else(|| self.b.index(0));
        self.cast(sum, kind)
    }

    fn atom(&mut self, atom: Atom) -> Var {
        if let Some(known) = self.computed.get(&atom) {
            return *known;
        }
        let meaning = &self.atoms[atom];
        let var = match (self.holders.0.get(&atom), &meaning.tokens, &meaning.definition) {
            (Some(&holder), ..) => self.b.define(meaning.kind, Expr::Read(holder.into())),
            (_, Some(tokens), _) => self.b.constant(meaning.kind, tokens.clone()),
            (.., Some(definition)) => self.repeat(meaning.kind, definition),
            _ => unreachable!("`can_compute` refuses an atom that has no source"),
        };
        self.computed.insert(atom, var);
        var
    }

    fn repeat(&mut self, kind: Kind, definition: &Definition) -> Var {
        let from = match definition.rule {
            Rule::Op(_, from) => from,
            _ => Kind::Usize,
        };
        let mut operands: Vec<_> =
            definition.operands.iter().map(|it| self.wrapping(it, from)).collect();
        match &definition.rule {
            Rule::Wrapped | Rule::Cast => self.cast(operands[0], kind),
            Rule::Extent(memory, axis) => {
                self.b.define(kind, Expr::Extent { memory: *memory, axis: *axis })
            }
            &Rule::Op(op, _) => {
                let mut safety = Safety::Unknown;
                if op.is_division() {
                    let one = self.wrapping(&Poly::from(1), from);
                    (operands[1], safety) =
                        (self.b.op(Op::Max, &[operands[1], one]), Safety::Proved);
                }
                self.b.define(kind, Expr::of_numbers(op, operands, safety))
            }
            Rule::Field(member) => {
                let place = Place::from(operands[0]).then(Step::Field(member.clone()));
                self.b.define(kind, Expr::Read(place))
            }
            Rule::Element => {
                let (array, index) = (Place::from(operands[0]), operands[1]);
                let len = self.b.define(Kind::Usize, Expr::Len(array.clone()));
                let inside = self.b.op(Op::Lt, &[index, len]);
                self.if_inside(inside, kind, Expr::Read(array.then(Step::Index(index))))
            }
            Rule::Load(memory) => {
                let extent = |axis| Expr::Extent { memory: *memory, axis: Some(axis) };
                let axes = 0..self.memories[memory.0].extents.vars().len();
                let extents = axes.map(|axis| self.b.define(Kind::Usize, extent(axis))).collect();
                let (index, extents) = (Point::Axes(operands), Point::Axes(extents));
                let test =
                    Expr::Contains { index: index.clone(), extents, safety: Safety::Unknown };
                let inside = self.b.define(Kind::Unknown, test);
                self.if_inside(inside, kind, Expr::load(*memory, index))
            }
            _ => unreachable!("`can_compute` refuses the other rules"),
        }
    }

    fn if_inside(&mut self, inside: Var, kind: Kind, access: Expr) -> Var {
        let result = self.b.fresh(kind);
        self.b.variables[result].mutable = true;
        self.b.push(Action::Let { var: result, value: Expr::Blank });
        self.b.when(inside, |b| {
            let value = b.define(kind, access);
            b.assign(result, value);
        });
        self.b.read(result)
    }
}
