//! What a collision says of values that `^` gave. Any two of `a`, `b` and `a ^ b` fix the third,
//! so the partner of an iteration's partner is that iteration.

use super::pins::Pins;
use crate::analyse::atoms::Rule;
use crate::analyse::polynomial::{Atom, Poly};
use crate::analyse::prover::Prover;
use crate::ir::Op;

/// Each is set against each other one.
const MAX_OPERATIONS: usize = 16;

/// What else is zero if `equations` are.
pub fn consequences(prover: &Prover, equations: &[Poly], pins: Pins<'_>) -> Vec<Poly> {
    let triples = |op| -> Vec<[Poly; 3]> {
        let found = operations(prover, equations, op).into_iter();
        found.map(|triple| triple.map(|it| pins.apply(&prover.atoms, &it))).collect()
    };
    let xors = triples(Op::Xor);
    if xors.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (position, own) in xors.iter().enumerate() {
        for other in &xors[..position] {
            for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
                let gaps = own.iter().zip(order).map(|(it, at)| it - &other[at]);
                let open: Vec<_> = gaps.filter(|it| !is_among(it, equations)).collect();
                if open.len() == 1 {
                    found.extend(open);
                }
            }
        }
    }
    // This is what orders a pair under `i & bit == 0`.
    for [both, c, d] in triples(Op::And) {
        let alike = xors.iter().filter(|[_, a, b]| [a, b] == [&c, &d] || [b, a] == [&c, &d]);
        found.extend(alike.map(|[xor, a, b]| (&(a + b) - xor).plus_product(-1, &2.into(), &both)));
    }
    found.retain(|it| !it.is_lost() && !is_among(it, equations));
    found
}

fn is_among(value: &Poly, equations: &[Poly]) -> bool {
    let is_same = |it: &Poly| (it - value).is_zero() || (it + value).is_zero();
    value.is_zero() || equations.iter().any(is_same)
}

/// The result and the operands of each use of `op` that the equations or the facts mention.
fn operations(prover: &Prover, equations: &[Poly], op: Op) -> Vec<[Poly; 3]> {
    let facts = prover.facts().iter().rev().map(|fact| &*fact.value);
    let mut found: Vec<(Atom, [Poly; 3])> = Vec::new();
    for atom in equations.iter().chain(facts).flat_map(Poly::atoms) {
        if let Some(definition) = &prover.atoms[atom].definition
            && let (Rule::Op(own, _), [a, b]) = (&definition.rule, &definition.operands[..])
            && *own == op
            && found.len() < MAX_OPERATIONS
            && found.iter().all(|(known, _)| *known != atom)
        {
            let level = prover.twin_level_of(atom);
            found.push((atom, [atom.into(), a.twin(level), b.twin(level)]));
        }
    }
    found.into_iter().map(|(_, triple)| triple).collect()
}
