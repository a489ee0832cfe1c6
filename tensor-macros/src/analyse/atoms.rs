//! What each atom stands for. Two computations of one value get one atom.

use std::collections::HashMap;
use std::rc::Rc;

use proc_macro2::TokenStream;

use super::polynomial::{Atom, Level, Poly};
use super::prover::Fact;
use crate::ir::{Kind, MemoryId, Op};

/// A pure function of the operands of a [`Definition`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Rule {
    /// A constant or an array's length, by a name that fixes its value.
    Named(String),
    Extent(MemoryId, Option<usize>),
    /// An operation on operands of this kind. A divisor is positive.
    Op(Op, Kind),
    /// The operand modulo 2^64.
    Wrapped,
    /// The operand, which has no index kind, after `as`.
    Cast,
    /// An element of a view that nothing writes.
    Load(MemoryId),
    Array,
    Element,
    Record(Vec<syn::Member>),
    Field(syn::Member),
    Payload(u64),
    NonNegative,
    Zero,
    /// A coordinate is below an extent, or a whole point is inside whole extents.
    Inside,
    Not,
    All,
    Any,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Definition {
    pub rule: Rule,
    pub operands: Vec<Poly>,
}

/// One of the values that an atom may have, and what holds when it does.
pub struct Case {
    pub value: Poly,
    pub given: Vec<Fact>,
}

pub struct Meaning {
    pub kind: Kind,
    pub definition: Option<Rc<Definition>>,
    pub cases: Option<Rc<[Case; 2]>>,
    /// How to write it, if it is a constant.
    pub tokens: Option<TokenStream>,
}

pub struct Atoms {
    meanings: Vec<Meaning>,
    defined: HashMap<(Rc<Definition>, Kind), Atom>,
    /// Set once atoms can no longer be told apart, after which nothing may be concluded.
    pub is_exhausted: bool,
}

impl Atoms {
    pub fn new() -> Self {
        let mut atoms = Self { meanings: Vec::new(), defined: HashMap::new(), is_exhausted: false };
        atoms.opaque(Kind::Unknown, 0);
        atoms
    }

    pub fn opaque(&mut self, kind: Kind, level: Level) -> Atom {
        if level >= Atom::LEVELS || self.meanings.len() == Atom::NUMBERS {
            self.is_exhausted = true;
            return Atom::new(0, self.meanings.len() - 1);
        }
        self.meanings.push(Meaning { kind, definition: None, cases: None, tokens: None });
        Atom::new(level, self.meanings.len() - 1)
    }

    /// No operand may be lost, since all lost polynomials look alike.
    pub fn defined(&mut self, kind: Kind, rule: Rule, operands: Vec<Poly>) -> Atom {
        let level = operands.iter().map(Poly::level).max().unwrap_or(0);
        let key = (Rc::new(Definition { rule, operands }), kind);
        if let Some(known) = self.defined.get(&key) {
            return *known;
        }
        let atom = self.opaque(kind, level);
        self[atom].definition = Some(key.0.clone());
        self.defined.insert(key, atom);
        atom
    }

    /// The definition of `value`, if it is a lone atom that has one.
    pub fn definition_of(&self, value: &Poly) -> Option<Rc<Definition>> {
        self[value.as_atom()?].definition.clone()
    }

    /// A polynomial that equals `value` modulo 2^64.
    pub fn unwrapped(&self, value: &Poly) -> Poly {
        match self.definition_of(value) {
            Some(definition) if definition.rule == Rule::Wrapped => definition.operands[0].clone(),
            _ => value.clone(),
        }
    }

    /// Whether `value` is a `usize` or an `isize`, rather than a stand-in for something else.
    pub fn is_number(&self, value: &Poly) -> bool {
        value.as_atom().is_none_or(|atom| self[atom].kind.is_index())
    }

    /// Whether each term of `sign * value` is non-negative by the types alone.
    pub fn has_sign(&self, value: &Poly, sign: i128) -> bool {
        for &(monomial, coefficient) in value.terms() {
            if coefficient.signum() != sign {
                return false;
            }
            for factor in monomial.factors() {
                if !matches!(self[factor].kind, Kind::Usize) {
                    return false;
                }
            }
        }
        !value.is_lost()
    }
}

impl std::ops::Index<Atom> for Atoms {
    type Output = Meaning;

    fn index(&self, atom: Atom) -> &Meaning {
        &self.meanings[atom.number()]
    }
}

impl std::ops::IndexMut<Atom> for Atoms {
    fn index_mut(&mut self, atom: Atom) -> &mut Meaning {
        &mut self.meanings[atom.number()]
    }
}

pub const USIZE_MAX: i128 = u64::MAX as i128;
pub const ISIZE_MAX: i128 = i64::MAX as i128;

/// The least and the greatest value of an index kind.
pub fn limits(kind: Kind) -> (i128, i128) {
    if kind == Kind::Isize { (-ISIZE_MAX - 1, ISIZE_MAX) } else { (0, USIZE_MAX) }
}

/// Two polynomials that are non-negative exactly when `value` fits an index kind.
pub fn fits(value: &Poly, kind: Kind) -> [Poly; 2] {
    let (least, greatest) = limits(kind);
    [value.clone() - least, -value + greatest]
}
