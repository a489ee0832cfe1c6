//! The value of each expression, and what a condition or a bounds test says when it holds.
//!
//! A `usize` or an `isize` is a polynomial that equals it. Any other value is a lone atom, which
//! says only what it is the same as.

use proc_macro2::TokenStream;

use super::atoms::{ISIZE_MAX, Rule, fits, limits};
use super::polynomial::Poly;
use super::prover::Basis;
use super::walk::Walker;
use crate::ir::{Dispatch, Expr, Kind, Place, Point, Safety, Step, Var, Variant};

/// How many parts of a condition are looked at. Conditions share parts, so they can be vast.
const MAX_CONDITION_PARTS: usize = 64;

impl Walker<'_> {
    pub fn derive(&mut self, kind: Kind, rule: Rule, operands: Vec<Poly>) -> Poly {
        if operands.iter().any(Poly::is_lost) {
            return self.unknown(kind);
        }
        self.prover.atoms.defined(kind, rule, operands).into()
    }

    /// Makes a number of a value whose type has turned out to be an index kind.
    pub fn as_kind(&mut self, value: Poly, kind: Kind) -> Poly {
        if value.is_lost() {
            self.unknown(kind)
        } else if kind.is_index() && !self.prover.atoms.is_number(&value) {
            self.derive(kind, Rule::Cast, vec![value])
        } else {
            value
        }
    }

    pub fn number(&mut self, var: Var, kind: Kind) -> Poly {
        let value = self.value(var);
        self.as_kind(value, kind)
    }

    /// `a - b`, for two values of one type, if that is an index kind.
    pub fn difference(&mut self, a: Var, b: Var) -> Option<Poly> {
        let kind = self.kind(a).max(self.kind(b));
        kind.is_index().then(|| &self.number(a, kind) - &self.number(b, kind))
    }

    pub fn coordinates(&mut self, point: &Point) -> Vec<Poly> {
        match point {
            Point::Axes(axes) => axes.iter().map(|it| self.number(*it, Kind::Usize)).collect(),
            Point::Whole(array) => vec![self.value(*array)],
        }
    }

    pub fn evaluate(&mut self, var: Var, expr: &mut Expr) -> Poly {
        let kind = self.kind(var);
        match expr {
            Expr::Op { op, operands, safety, dispatch: Dispatch::Number, .. } => {
                self.operate(kind, *op, operands, safety)
            }
            _ if kind == Kind::Float => self.unknown(kind),
            Expr::Constant(tokens) => self.constant(var, tokens),
            Expr::Read(place) => {
                let whole = self.value(place.var);
                self.read(kind, whole, &place.path)
            }
            Expr::Array(elements) => self.compose(Rule::Array, elements),
            Expr::Tuple(fields) => {
                self.compose(Rule::Record((0..fields.len()).map(Into::into).collect()), fields)
            }
            // A variant's fields are only ever used as those of the variant that it is.
            Expr::Variant(Variant::Payload, name, whole) => {
                let whole = self.value(*whole);
                match self.prover.atoms.definition_of(&whole).as_deref().map(|it| &it.rule) {
                    Some(Rule::Record(_)) => whole,
                    _ => self.derive(kind, Rule::Payload(*name), vec![whole]),
                }
            }
            Expr::Struct { fields, .. } => {
                let (members, fields): (_, Vec<_>) = fields.iter().cloned().unzip();
                self.compose(Rule::Record(members), &fields)
            }
            Expr::Len(Place { var, path }) => self.length(&format!("#{}", var.0), path),
            Expr::PartLen { memory, path } => self.length(&format!("##{}", memory.0), path),
            Expr::Extent { memory, axis } => {
                self.derive(kind, Rule::Extent(*memory, *axis), Vec::new())
            }
            Expr::Contains { index, extents, safety } => {
                let open = self.test_bounds(index, extents, safety);
                if self.races.is_none() && !open.is_empty() {
                    self.keep_open_axes([index, extents], &open);
                }
                let open = open.into_iter();
                let tests =
                    open.map(|(at, extent)| self.derive(kind, Rule::Inside, vec![at, extent]));
                let tests = tests.collect();
                self.derive(kind, Rule::All, tests)
            }
            Expr::Load { memory, index, path } if self.is_steady[memory.0] => {
                let (index, own) =
                    (self.coordinates(index), if path.is_empty() { kind } else { Kind::Unknown });
                let whole = self.derive(own, Rule::Load(*memory), index);
                self.read(kind, whole, path)
            }
            _ => self.unknown(kind),
        }
    }

    fn compose(&mut self, rule: Rule, parts: &[Var]) -> Poly {
        let parts = parts.iter().map(|part| self.value(*part)).collect();
        self.derive(Kind::Unknown, rule, parts)
    }

    fn constant(&mut self, var: Var, tokens: &TokenStream) -> Poly {
        let kind = self.kind(var);
        let (least, greatest) = limits(kind);
        if let Some(value) = self.variables[var].literal
            && kind.is_index()
            && (least..=greatest).contains(&value)
        {
            return value.into();
        }
        // Equal tokens can differ in value through an inferred type, a macro or `$crate`.
        let name = tokens.to_string();
        let is_plain = |c: char| c.is_alphanumeric() || c == '_';
        let is_path = name.chars().all(|c| is_plain(c) || (kind.is_index() && ": ".contains(c)));
        if !is_path || name.starts_with(|c: char| c.is_ascii_digit()) {
            return self.prover.atoms.opaque(kind, 0).into();
        }
        let atom = self.prover.atoms.defined(kind, Rule::Named(name), Vec::new());
        self.prover.atoms[atom].tokens.get_or_insert_with(|| tokens.clone());
        atom.into()
    }

    /// That of an array in `root`, under a name that no constant has.
    fn length(&mut self, root: &str, path: &[Step]) -> Poly {
        let steps = path.iter().map(|step| match step {
            Step::Field(member) => format!(".{}", quote::quote!(#member)),
            Step::Index(_) => "[]".into(),
        });
        self.derive(
            Kind::Usize,
            Rule::Named(format!("{root}{}", steps.collect::<String>())),
            Vec::new(),
        )
    }

    fn read(&mut self, kind: Kind, mut value: Poly, path: &[Step]) -> Poly {
        for (position, step) in path.iter().enumerate() {
            let kind = if position + 1 == path.len() { kind } else { Kind::Unknown };
            let whole = self.prover.atoms.definition_of(&value);
            let (rule, operands, known) = match step {
                Step::Field(member) => {
                    let known = match whole.as_ref().map(|it| &it.rule) {
                        Some(Rule::Record(members)) => members.iter().position(|it| it == member),
                        _ => None,
                    };
                    (Rule::Field(member.clone()), vec![value], known)
                }
                Step::Index(index) => {
                    let index = self.number(*index, Kind::Usize);
                    let is_written_out = whole.as_ref().is_some_and(|it| it.rule == Rule::Array);
                    let known = index.as_constant().filter(|_| is_written_out);
                    (Rule::Element, vec![value, index], known.and_then(|it| it.try_into().ok()))
                }
            };
            let part = known.and_then(|known| whole?.operands.get(known).cloned());
            value = part.unwrap_or_else(|| self.derive(kind, rule, operands));
        }
        value
    }

    /// Marks something that passes if all `goals` are non-negative. Gives the unproved ones.
    pub fn discharge(&mut self, mut goals: Vec<Poly>, safety: &mut Safety) -> Vec<Poly> {
        goals.retain(|goal| !self.prover.proves(goal));
        self.mark(&goals, safety);
        goals
    }

    fn mark(&mut self, unproved: &[Poly], safety: &mut Safety) {
        if *safety == Safety::Unknown && !self.prover.atoms.is_exhausted {
            if unproved.is_empty() {
                *safety = Safety::Proved;
            } else if self.holds_in_interior(unproved) {
                *safety = Safety::InInterior;
            }
        }
    }

    /// Drops the axes of a bounds test that are sure to pass.
    fn keep_open_axes(&self, points: [&mut Point; 2], open: &[(Poly, Poly)]) {
        let [Point::Axes(index), Point::Axes(extents)] = points else { return };
        let is_open = |&(at, extent): &(Var, Var)| {
            let values = self.known_value(at).zip(self.known_value(extent));
            values.is_none_or(|values| open.iter().any(|(at, extent)| (at, extent) == values))
        };
        (*index, *extents) =
            index.iter().copied().zip(extents.iter().copied()).filter(is_open).unzip();
    }

    /// Marks a bounds test. Gives each coordinate that may be outside, with its extent.
    pub fn test_bounds(
        &mut self,
        index: &Point,
        extents: &Point,
        safety: &mut Safety,
    ) -> Vec<(Poly, Poly)> {
        let (mut open, mut goals) = (Vec::new(), Vec::new());
        for (at, extent) in self.coordinates(index).into_iter().zip(self.coordinates(extents)) {
            let exact = self.prover.atoms.unwrapped(&at);
            let mut needed = if matches!(index, Point::Whole(_)) {
                vec![self.whole_inside(at.clone(), extent.clone())]
            } else if exact == at {
                vec![&extent - &at - 1]
            } else if self.prover.proves(&(&extent - &at - 1)) {
                continue;
            } else {
                vec![&extent - &exact - 1, exact]
            };
            needed.retain(|goal| !self.prover.proves(goal));
            if !needed.is_empty() {
                goals.append(&mut needed);
                open.push((at, extent));
            }
        }
        self.mark(&goals, safety);
        open
    }

    /// A polynomial that is non-negative exactly when a whole point is inside whole extents.
    pub fn whole_inside(&mut self, point: Poly, extents: Poly) -> Poly {
        self.derive(Kind::Usize, Rule::Inside, vec![point, extents]) - 1
    }

    pub fn assume_inside(&mut self, at: &Poly, extent: &Poly, basis: Basis) {
        if !self.prover.atoms.is_number(at) {
            let inside = self.whole_inside(at.clone(), extent.clone());
            return self.prover.assume(inside, basis);
        }
        self.prover.assume(extent - at - 1, basis);
        // A negative `isize` wraps to beyond such an extent, so this coordinate did not wrap.
        let exact = self.prover.atoms.unwrapped(at);
        if exact != *at
            && self.prover.proves(&(-extent + ISIZE_MAX))
            && self.prover.proves_all(&fits(&exact, Kind::Isize))
        {
            self.prover.assume_zero(&(at - &exact), basis);
        }
    }

    pub fn assume_truth(&mut self, condition: &Poly, truth: bool, basis: Basis) {
        let mut pending = vec![(condition.clone(), truth)];
        for _ in 0..MAX_CONDITION_PARTS {
            let Some((condition, truth)) = pending.pop() else { return };
            let definition = self.prover.atoms.definition_of(&condition);
            match (definition.as_deref().map(|it| (&it.rule, &it.operands[..])), truth) {
                (Some((Rule::Not, [inner])), _) => pending.push((inner.clone(), !truth)),
                (Some((Rule::All, parts)), true) | (Some((Rule::Any, parts)), false) => {
                    pending.extend(parts.iter().rev().map(|part| (part.clone(), truth)));
                }
                (Some((Rule::NonNegative, [it])), true) => self.prover.assume(it.clone(), basis),
                (Some((Rule::NonNegative, [it])), false) => self.prover.assume(-it - 1, basis),
                (Some((Rule::Zero, [it])), true) => self.prover.assume_zero(it, basis),
                (Some((Rule::Zero, [it])), false) => self.prover.assume_nonzero(it, basis),
                (Some((Rule::Inside, [at, extent])), true) => {
                    self.assume_inside(at, extent, Basis::Check);
                }
                // Two iterations agree on a flag from outside their loop.
                _ if condition.level() < self.level => {
                    let flag = self.derive(Kind::Usize, Rule::Cast, vec![condition]);
                    self.prover.assume(if truth { flag - 1 } else { -&flag }, basis);
                }
                _ => {}
            }
        }
    }
}
