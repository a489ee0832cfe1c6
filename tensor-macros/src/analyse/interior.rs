//! Finds the iterations of a lane loop in which its remaining checks are sure to pass.
//!
//! It assumes that lane loops do not nest. Each requirement is linear in the counter, and its
//! other terms are computed before the loop. Whatever it marks `InInterior` passes in every
//! iteration that meets them all, even if their sums have saturated.

use proc_macro2::Span;

use super::atoms::USIZE_MAX;
use super::polynomial::{Atom, Poly};
use super::prover::Basis;
use super::recompute::Holders;
use super::walk::{Counter, Walker};
use crate::ir::{Block, Requirement};

const MAX_SLOPE: i128 = 1 << 16;
const MAX_REQUIREMENTS: usize = 24;
/// The length that a loop is taken to have at least, when its typical iteration is pictured.
const TYPICAL_LENGTH: i128 = 64;

pub struct Interior {
    counter: Atom,
    holders: Holders,
    /// The facts from outside the loop end here.
    mark: usize,
    /// The loop's own counter, and those around it.
    counters: Vec<Counter>,
    /// Each is non-negative in the interior.
    conditions: Vec<Poly>,
}

impl Walker<'_> {
    pub fn open_interior(&mut self, counter: &Counter) {
        self.interior = counter.range.is_some().then(|| Interior {
            counter: counter.atom,
            holders: self.holders(),
            mark: self.prover.mark(),
            counters: self.counters.iter().chain([counter]).cloned().collect(),
            conditions: Vec::new(),
        });
    }

    /// Narrows the interior, if that is enough to make all `goals` non-negative in it.
    pub fn holds_in_interior(&mut self, goals: &[Poly]) -> bool {
        let Some(mut interior) = self.interior.take() else { return false };
        let needed: Option<Vec<_>> =
            goals.iter().map(|goal| self.condition_for(goal, &interior)).collect();
        let needed = needed.filter(|_| interior.conditions.len() < MAX_REQUIREMENTS);
        let holds = needed.is_some();
        for condition in needed.into_iter().flatten() {
            let is_alike = |known: &&mut Poly| known.varying_terms() == condition.varying_terms();
            match interior.conditions.iter_mut().find(is_alike) {
                Some(known) if known.offset() <= condition.offset() => {}
                Some(known) => *known = condition,
                None => interior.conditions.push(condition),
            }
        }
        self.interior = Some(interior);
        holds
    }

    fn condition_for(&mut self, goal: &Poly, interior: &Interior) -> Option<Poly> {
        let counter = interior.counter;
        for candidate in self.prover.conditions(goal, counter) {
            // Under a guard on the counter, only the iterations that pass the guard need meet it.
            let slope = candidate.coefficient(counter).as_constant();
            let keeps_counter = slope.is_some_and(|slope| {
                slope.abs() <= MAX_SLOPE && !self.prover.is_guarded(counter, slope.signum())
            });
            let condition = if keeps_counter {
                Some(candidate)
            } else {
                let outside = Atom::new(counter.level(), 0);
                self.prover.conditions(&candidate, outside).into_iter().next()
            };
            if let Some(condition) = condition
                && interior.holders.can_compute(&self.prover.atoms, &rest_of(&condition, counter))
                && !self.usually_fails(&condition, interior)
            {
                return Some(condition);
            }
        }
        None
    }

    /// Whether `condition` is false in the middle of long loops, which would empty the interior.
    fn usually_fails(&mut self, condition: &Poly, interior: &Interior) -> bool {
        let inner_facts = self.prover.forget(interior.mark);
        for counter in &interior.counters {
            let Some((start, end)) = &counter.range else { continue };
            let middle = Poly::from(counter.atom);
            let off_centre = &(&middle - start) - &(end - &middle) + 1;
            let long = end - start - TYPICAL_LENGTH;
            for typical in [long, off_centre.clone(), -&off_centre + 1] {
                if !self.prover.refutes(&typical) {
                    self.prover.assume(typical, Basis::Guard);
                }
            }
        }
        let fails = !self.prover.is_absurd() && self.prover.refutes(condition);
        self.prover.forget(interior.mark);
        inner_facts.into_iter().for_each(|fact| self.prover.record(fact));
        fails
    }

    /// Gives the statements that compute the requirements.
    pub fn close_interior(&mut self, requirements: &mut Vec<Requirement>, span: Span) -> Block {
        let Some(Interior { counter, holders, conditions, .. }) = self.interior.take() else {
            return Block::new();
        };
        let parts: Vec<_> = (conditions.iter())
            .map(|condition| {
                let rest = rest_of(condition, counter);
                (condition.coefficient(counter).offset() as i64, self.may_saturate(&rest), rest)
            })
            .collect();
        let mut code = self.recomputer(holders, span);
        for (slope, may_saturate, rest) in parts {
            let (plus, minus) = code.sides(&rest);
            requirements.push(Requirement { slope, plus, minus });
            // A saturated `minus` would widen the interior, so it must empty it.
            if may_saturate {
                let plus = code.b.index(usize::MAX - 1);
                requirements.push(Requirement { slope: 0, plus, minus });
            }
        }
        code.finish()
    }

    /// Whether what `value` subtracts may add up to more than a `usize` holds.
    fn may_saturate(&mut self, value: &Poly) -> bool {
        let mut room = Poly::from(USIZE_MAX);
        for &(monomial, coefficient) in value.terms() {
            let product = monomial.factors().fold(Poly::from(1), |it, next| &it * &next.into());
            if !self.prover.atoms.has_sign(&product, 1) {
                return true;
            }
            room = room.plus_product(1, &coefficient.min(0).into(), &product);
        }
        !self.prover.proves(&room)
    }
}

fn rest_of(condition: &Poly, counter: Atom) -> Poly {
    condition.plus_product(-1, &condition.coefficient(counter), &counter.into())
}
