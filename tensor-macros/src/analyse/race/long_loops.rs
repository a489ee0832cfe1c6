//! What it takes for a loop to be long, when it has a step or starts elsewhere in each iteration.
//! A check that only a short loop passes would put off a plain race until run time.

use std::ops::Range;

use super::access::Access;
use crate::analyse::polynomial::{Level, Poly};
use crate::analyse::prover::{Basis, Prover};

/// Assumes what follows outside the loop at `level`, if each loop at `levels` around `access` has
/// `least` iterations. The facts from outside end at `mark`.
pub fn assume(
    prover: &mut Prover,
    access: &Access,
    (level, mark): (Level, usize),
    levels: &Range<Level>,
    least: i128,
) {
    let before = prover.mark();
    for fact in access.facts[mark..].iter().filter(|fact| fact.basis == Basis::Definition) {
        prover.record(fact.clone());
    }
    for counter in access.counters.iter().filter(|it| levels.contains(&it.atom.level())) {
        let Some((start, _)) = &counter.range else { continue };
        let beyond = &Poly::from(counter.atom) - start - (least - 1);
        if !prover.refutes(&beyond) {
            prover.assume(beyond, Basis::Guard);
        }
    }
    let is_possible = !prover.is_absurd();
    for fact in prover.forget(before) {
        if is_possible && fact.basis == Basis::Guard && fact.value.level() < level {
            prover.record(fact);
        }
    }
}
