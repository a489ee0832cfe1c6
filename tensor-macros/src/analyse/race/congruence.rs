//! Rules out a collision by remainders: a cell and its neighbour cannot both be red.
//!
//! A *residue* is an atom that differs from a polynomial by a multiple of a modulus. With an unknown
//! for that multiple it gives an equation, as does each test that fixes a residue.

use super::elimination::have_no_solution;
use super::pins::{Pins, gap};
use crate::analyse::atoms::{Case, Rule, USIZE_MAX};
use crate::analyse::polynomial::{Atom, Poly};
use crate::analyse::prover::{Basis, Fact, Prover};
use crate::ir::{Kind, Op};

const MAX_ATOMS: usize = 64;
/// How many values that an `if` chose are taken case by case. Each iteration's counts as one.
const MAX_CHOICES: usize = 4;

/// Whether `equations` cannot all be zero.
pub fn contradicts(prover: &mut Prover, equations: &[Poly], pins: Pins<'_>) -> bool {
    // A pinned atom has left the equations, but its two definitions still say something.
    let pinned = pins.atoms.iter().copied().map(gap);
    let equations: Vec<_> = equations.iter().cloned().chain(pinned).collect();
    contradicts_after(prover, &equations, pins, &[])
}

fn contradicts_after(
    prover: &mut Prover,
    equations: &[Poly],
    pins: Pins<'_>,
    chosen: &[Atom],
) -> bool {
    let mut system = [equations, &tested(prover)].concat();
    let atoms = add_residues(prover, &mut system);
    if system.len() > equations.len() {
        let system = system.iter().map(|it| pins.apply(&prover.atoms, it)).collect();
        if have_no_solution(system, &mut prover.steps_left) {
            return true;
        }
    }
    let is_by_residue = |case: &Case| case.given.iter().any(|it| tests_residue(prover, it));
    let choice = atoms.into_iter().filter(|atom| !chosen.contains(atom)).find_map(|atom| {
        let cases = prover.atoms[atom].cases.clone()?;
        cases.iter().all(is_by_residue).then_some((atom, cases))
    });
    let Some((atom, cases)) = choice.filter(|_| chosen.len() < MAX_CHOICES) else { return false };
    let (level, chosen) = (prover.twin_level_of(atom), [chosen, &[atom]].concat());
    cases.iter().all(|case| {
        let mark = prover.mark();
        case.given.iter().for_each(|fact| prover.record(fact.twin(level)));
        let equations = [equations, &[&Poly::from(atom) - &case.value.twin(level)]].concat();
        let is_absurd = contradicts_after(prover, &equations, pins, &chosen);
        prover.forget(mark);
        is_absurd
    })
}

/// What is zero by the tests of residues that have passed.
fn tested(prover: &mut Prover) -> Vec<Poly> {
    let tests: Vec<_> =
        prover.facts().iter().filter(|fact| tests_residue(prover, fact)).cloned().collect();
    let mut equations = Vec::new();
    for test in &tests {
        let (value, negated) = (&*test.value, -&*test.value);
        if test.is_disequality {
            // What is 1 or -1 is odd.
            if prover.proves_all(&[value.clone() + 1, negated + 1]) {
                equations.push(less_a_multiple(prover, &(value.clone() - 1), &2.into()));
            }
        } else if !equations.contains(&negated)
            && (tests.iter().any(|it| !it.is_disequality && *it.value == negated)
                // The other side may be the residue's own range, as in `i % 2 != 0`.
                || value.atoms().all(|it| residue(prover, it).is_some()) && prover.proves(&negated))
        {
            equations.push(value.clone());
        }
    }
    equations
}

fn tests_residue(prover: &Prover, fact: &Fact) -> bool {
    fact.basis != Basis::Definition && fact.value.atoms().any(|it| residue(prover, it).is_some())
}

/// Adds the equation of each residue that `system` rests on. Gives the atoms that it looked at.
fn add_residues(prover: &mut Prover, system: &mut Vec<Poly>) -> Vec<Atom> {
    let mut pending: Vec<_> = system.iter().flat_map(Poly::atoms).collect();
    let mut seen = Vec::new();
    while let Some(atom) = pending.pop().filter(|_| seen.len() < MAX_ATOMS) {
        if seen.contains(&atom) {
            continue;
        }
        seen.push(atom);
        if let Some((value, modulus)) = residue(prover, atom) {
            pending.extend(value.atoms().chain(modulus.atoms()));
            system.push(less_a_multiple(prover, &(&value - &atom.into()), &modulus));
        }
    }
    seen
}

/// Zero for some value of a new unknown, if `modulus` divides `value`.
fn less_a_multiple(prover: &mut Prover, value: &Poly, modulus: &Poly) -> Poly {
    value.plus_product(-1, modulus, &prover.atoms.opaque(Kind::Unknown, 0).into())
}

/// A value that `atom` is congruent to, and the modulus.
fn residue(prover: &Prover, atom: Atom) -> Option<(Poly, Poly)> {
    let definition = prover.atoms[atom].definition.as_ref()?;
    let (value, modulus) = match (&definition.rule, &definition.operands[..]) {
        (Rule::Op(Op::Rem | Op::RemEuclid, _), [a, b]) => (a.clone(), b.clone()),
        (Rule::Op(Op::Xor, _), [a, b]) => (a + b, 2.into()),
        (Rule::Op(Op::And, _), [a, b]) => [(a, b), (b, a)].into_iter().find_map(|(it, mask)| {
            let kept = mask.as_constant()?.trailing_ones().min(u64::BITS);
            (kept > 0).then(|| (it.clone(), Poly::from(1 << kept)))
        })?,
        (Rule::Wrapped, [exact]) => (exact.clone(), (USIZE_MAX + 1).into()),
        _ => return None,
    };
    let level = prover.twin_level_of(atom);
    Some((value.twin(level), modulus.twin(level)))
}
