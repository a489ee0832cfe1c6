//! Proves that polynomials are non-negative, from a stack of facts.
//!
//! It replaces the latest atom of a goal by one of that atom's bounds, until a constant is left.
//! A fact is therefore filed under its latest atom. The search is incomplete and has a budget:
//! `true` is a proof, and `false` says nothing.

use std::rc::Rc;

use super::atoms::{Atoms, Case, limits};
use super::polynomial::{Atom, Level, Poly};
use crate::ir::Kind;

/// The steps that one question may take.
const STEPS_PER_QUESTION: usize = 250;
/// The steps that go into the consequences of one fact.
const STEPS_PER_FACT: usize = 60;
/// The steps that a whole pass may take: a few seconds of an unoptimised build.
pub const STEPS_PER_PASS: usize = 400_000;
const MAX_CONDITIONS: usize = 4;
/// A bound this far from zero comes from a type, and helps only to rule out overflow.
const HUGE: u128 = 1 << 48;

/// Why a fact holds. Later variants win when facts are combined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A loop's range, or the meaning of an operation.
    Definition,
    /// The program tested it, and has something else to do if it fails.
    Guard,
    /// The iteration would have faulted otherwise. It says what memory there is, not what the
    /// program means to do, so it is no ground for a condition that is tested in advance.
    Check,
}

/// `value >= 0`, or `value != 0`.
#[derive(Clone)]
pub struct Fact {
    pub value: Rc<Poly>,
    pub basis: Basis,
    pub is_disequality: bool,
}

impl Fact {
    pub fn new(value: Poly, basis: Basis) -> Self {
        Self { value: Rc::new(value), basis, is_disequality: false }
    }

    pub fn twin(&self, level: Level) -> Self {
        Self { value: Rc::new(self.value.twin(level)), ..*self }
    }

    fn slot(&self) -> usize {
        self.value.latest().map_or(0, Atom::slot)
    }
}

/// A fact as a bound on its latest atom: `value = sign * scale * atom + ..`, with `scale >= 0`.
struct Bound {
    value: Rc<Poly>,
    scale: Poly,
    sign: i128,
    basis: Basis,
    position: usize,
}

pub struct Prover {
    pub atoms: Atoms,
    facts: Vec<Fact>,
    /// By the slot of the atom. Slot zero holds contradictions.
    bounds: Vec<Vec<Rc<Bound>>>,
    /// The loop whose other iteration the twin atoms belong to.
    pub twin_level: Level,
    pub steps_left: usize,
    steps_left_in_question: usize,
}

impl Prover {
    pub fn new() -> Self {
        Self {
            atoms: Atoms::new(),
            facts: Vec::new(),
            bounds: vec![Vec::new()],
            twin_level: 0,
            steps_left: STEPS_PER_PASS,
            steps_left_in_question: 0,
        }
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    pub fn mark(&self) -> usize {
        self.facts.len()
    }

    /// Forgets the facts since `mark`, and gives them.
    pub fn forget(&mut self, mark: usize) -> Vec<Fact> {
        let forgotten = self.facts.split_off(mark);
        for fact in &forgotten {
            let bounds = &mut self.bounds[fact.slot()];
            while bounds.pop_if(|bound| bound.position >= mark).is_some() {}
        }
        forgotten
    }

    /// Whether the facts contradict each other, so that control never gets here.
    pub fn is_absurd(&self) -> bool {
        !self.bounds[0].is_empty()
    }

    /// Adds a fact without looking for its consequences.
    pub fn record(&mut self, fact: Fact) {
        self.file(fact);
    }

    /// Notes `value >= 0`, which says nothing new about the atoms before its latest.
    pub fn define(&mut self, value: Poly) {
        self.file(Fact::new(value.reduced(), Basis::Definition));
    }

    /// Notes `value >= 0`, and what follows for earlier atoms.
    pub fn assume(&mut self, value: Poly, basis: Basis) {
        self.steps_left_in_question = STEPS_PER_FACT;
        self.learn(value, basis);
    }

    pub fn assume_zero(&mut self, value: &Poly, basis: Basis) {
        self.assume(value.clone(), basis);
        self.assume(-value, basis);
    }

    pub fn assume_nonzero(&mut self, value: &Poly, basis: Basis) {
        if self.proves(value) {
            self.assume(value.clone() - 1, basis);
        } else if self.proves(&-value) {
            self.assume(-value - 1, basis);
        } else {
            self.file(Fact { is_disequality: true, ..Fact::new(value.clone(), basis) });
        }
    }

    /// Whether `goal >= 0`.
    pub fn proves(&mut self, goal: &Poly) -> bool {
        self.steps_left_in_question = STEPS_PER_QUESTION;
        self.follows_from_simplest_bounds(goal) || self.search(goal)
    }

    /// One path of the search, which many intricate facts could otherwise keep it from reaching.
    fn follows_from_simplest_bounds(&mut self, goal: &Poly) -> bool {
        if self.atoms.has_sign(goal, 1) {
            return true;
        }
        let Some(atom) = goal.latest().filter(|_| self.step()) else { return false };
        let Some((sign, slope)) = self.slope(goal, atom) else { return false };
        let bounds = self.candidates(atom, sign, is_huge(goal)).into_iter();
        let simplest = bounds.min_by_key(|bound| bound.value.varying_terms().len());
        simplest
            .is_some_and(|it| self.follows_from_simplest_bounds(&self.eliminate(goal, &slope, &it)))
    }

    pub fn proves_all(&mut self, goals: &[Poly]) -> bool {
        goals.iter().all(|goal| self.proves(goal))
    }

    /// Whether `claim < 0`.
    pub fn refutes(&mut self, claim: &Poly) -> bool {
        self.proves(&(-claim - 1))
    }

    pub fn proves_zero(&mut self, value: &Poly) -> bool {
        self.proves(value) && self.proves(&-value)
    }

    /// Polynomials with no atom after `last`, best first. `goal >= 0` if any of them is.
    pub fn conditions(&mut self, goal: &Poly, last: Atom) -> Vec<Poly> {
        self.steps_left_in_question = STEPS_PER_QUESTION;
        let mut found = Vec::new();
        self.gather_conditions(goal.clone(), last, &mut found);
        found
    }

    /// Whether a guard bounds `atom` from below, or from above if `sign` is negative.
    pub fn is_guarded(&self, atom: Atom, sign: i128) -> bool {
        self.bounds_of(atom).iter().any(|it| it.basis == Basis::Guard && it.sign == sign)
    }

    /// The level for `Poly::twin` that moves a value into the iteration that `atom` belongs to.
    pub fn twin_level_of(&self, atom: Atom) -> Level {
        if atom == atom.original() { Atom::LEVELS } else { self.twin_level }
    }

    fn step(&mut self) -> bool {
        let may = self.steps_left > 0 && self.steps_left_in_question > 0;
        if may {
            self.steps_left -= 1;
            self.steps_left_in_question -= 1;
        }
        may
    }

    fn bounds_of(&self, atom: Atom) -> &[Rc<Bound>] {
        self.bounds.get(atom.slot()).map_or(&[], Vec::as_slice)
    }

    /// Gives the bound that the fact puts on its latest atom, if that is a new one.
    fn file(&mut self, fact: Fact) -> Option<Rc<Bound>> {
        let (value, slot, position) = (fact.value.clone(), fact.slot(), self.facts.len());
        if self.bounds.len() <= slot {
            self.bounds.resize(slot + 1, Vec::new());
        }
        if fact.is_disequality {
            self.facts.push(fact);
            return None;
        }
        let is_as_strong = |known: &Rc<Bound>| {
            (known.basis != Basis::Check || fact.basis == Basis::Check)
                && known.value.offset() <= value.offset()
                && known.value.varying_terms() == value.varying_terms()
        };
        if value.is_lost()
            || self.atoms.has_sign(&value, 1)
            || self.bounds[slot].iter().any(is_as_strong)
        {
            return None;
        }
        let basis = fact.basis;
        self.facts.push(fact);
        let coefficient = value.latest().map_or_else(Poly::default, |it| value.coefficient(it));
        if slot != 0 && coefficient.latest() == value.latest() {
            return None;
        }
        let sign = [1, -1].into_iter().find(|sign| self.atoms.has_sign(&coefficient, *sign))?;
        let scale = if sign > 0 { coefficient } else { -&coefficient };
        let bound = Rc::new(Bound { value, scale, sign, basis, position });
        self.bounds[slot].push(bound.clone());
        Some(bound)
    }

    /// Files a fact, and cancels its latest atom against each bound from the other side.
    fn learn(&mut self, value: Poly, basis: Basis) {
        let Some(new) = self.file(Fact::new(value.reduced(), basis)) else { return };
        let Some(atom) = new.value.latest().filter(|_| !is_huge(&new.value)) else { return };
        for other in self.candidates(atom, -new.sign, false) {
            if self.is_absurd() || !self.step() {
                return;
            }
            let sum = if new.scale == other.scale {
                &*new.value + &other.value
            } else {
                (&other.scale * &new.value).plus_product(1, &new.scale, &other.value)
            };
            self.learn(sum, basis.max(other.basis));
        }
    }

    /// The bounds on one side of `atom`, newest first, and last the one that its type gives.
    fn candidates(&self, atom: Atom, sign: i128, with_huge: bool) -> Vec<Rc<Bound>> {
        let mut found = Vec::new();
        for bound in self.bounds_of(atom).iter().rev() {
            if bound.sign == sign && (with_huge || !is_huge(&bound.value)) {
                found.push(bound.clone());
            }
        }
        let kind = self.atoms[atom].kind;
        if kind.is_index() && (with_huge || (sign > 0 && kind == Kind::Usize)) {
            let (least, greatest) = limits(kind);
            let value = Poly::from(atom);
            let value = Rc::new(if sign > 0 { value - least } else { -&value + greatest });
            let (scale, basis) = (Poly::from(1), Basis::Definition);
            found.push(Rc::new(Bound { value, scale, sign, basis, position: usize::MAX }));
        }
        found
    }

    /// The sign and the size of the coefficient of `atom`, if it keeps one sign.
    fn slope(&mut self, goal: &Poly, atom: Atom) -> Option<(i128, Poly)> {
        let coefficient = goal.coefficient(atom);
        if self.atoms.has_sign(&coefficient, -1) {
            return Some((-1, -&coefficient));
        }
        if self.search(&coefficient) {
            return Some((1, coefficient));
        }
        let negated = -&coefficient;
        self.search(&negated).then_some((-1, negated))
    }

    /// A goal that implies `goal`, with the bound's atom cancelled.
    fn eliminate(&self, goal: &Poly, slope: &Poly, bound: &Bound) -> Poly {
        if bound.scale.as_constant() == Some(1) {
            return goal.plus_product(-1, slope, &bound.value);
        }
        let (times, rest) = slope.divide(&bound.scale);
        if rest.is_zero() && self.atoms.has_sign(&times, 1) {
            return goal.plus_product(-1, &times, &bound.value);
        }
        // Among integers, `scale * goal > -scale` is enough.
        (&bound.scale * &(goal.clone() + 1)).plus_product(-1, slope, &bound.value) - 1
    }

    fn search(&mut self, goal: &Poly) -> bool {
        if self.is_absurd() || self.atoms.has_sign(goal, 1) {
            return true;
        }
        let Some(atom) = goal.latest() else { return false };
        if !self.step() {
            return false;
        }
        if let Some((sign, slope)) = self.slope(goal, atom) {
            for bound in self.candidates(atom, sign, is_huge(goal)) {
                if self.search(&self.eliminate(goal, &slope, &bound)) {
                    return true;
                }
            }
        }
        let cases = self.atoms[atom].cases.clone();
        cases.is_some_and(|cases| cases.iter().all(|case| self.search_case(goal, atom, case)))
    }

    fn search_case(&mut self, goal: &Poly, atom: Atom, case: &Case) -> bool {
        let level = self.twin_level_of(atom);
        let (mark, value) = (self.mark(), case.value.twin(level));
        for fact in case.given.iter().filter(|fact| !fact.is_disequality) {
            self.learn(fact.value.twin(level), fact.basis);
        }
        let difference = &Poly::from(atom) - &value;
        self.learn(-&difference, Basis::Definition);
        self.learn(difference, Basis::Definition);
        let holds = self.search(&goal.substitute(|it| (it == atom).then(|| value.clone())));
        self.forget(mark);
        holds
    }

    fn gather_conditions(&mut self, goal: Poly, last: Atom, found: &mut Vec<Poly>) {
        if goal.is_lost() || found.len() == MAX_CONDITIONS || !self.step() {
            return;
        }
        let Some(atom) = goal.latest().filter(|atom| *atom > last) else {
            let condition = goal.reduced();
            let is_as_weak = |known: &Poly| {
                known.offset() >= condition.offset()
                    && known.varying_terms() == condition.varying_terms()
            };
            if condition.as_constant().is_none_or(|it| it >= 0) && !found.iter().any(is_as_weak) {
                found.push(condition);
            }
            return;
        };
        let Some((sign, slope)) = self.slope(&goal, atom) else { return };
        let mut bounds = self.candidates(atom, sign, false);
        bounds.retain(|bound| bound.basis != Basis::Check);
        bounds.sort_by_key(|bound| (bound.basis != Basis::Guard, bound.position));
        for bound in bounds {
            self.gather_conditions(self.eliminate(&goal, &slope, &bound), last, found);
        }
    }
}

fn is_huge(value: &Poly) -> bool {
    value.offset().unsigned_abs() >= HUGE
}
